"""Classifiers that say how like each enrolled person a row is (survey, "Classifiers")."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biofuse.ecg.methods import arrays
from biofuse.ecg.methods.arrays import TINY, Array, by_person, centred, person_means, unit
from biofuse.ecg.methods.estimators import Reducer, Scorer, ShapeScorer, similarity
from biofuse.ecg.methods.fiducial import Wavelet
from biofuse.ecg.methods.reduction import Lda, Pca
from biofuse.ecg.methods.running import RunningStatistics as RunningStatistics
from biofuse.ecg.methods.running import WhitenedStatistics as WhitenedStatistics


class NearestNeighbour(Scorer):
    """Minus the distance to each person's closest row, by a `metric` of SciPy's `cdist`."""

    metric: str = "euclidean"

    def _learn(self, rows: Array, people: Array) -> None:
        self.rows_ = by_person(rows, people)

    def _similarity(self, rows: Array) -> Array:
        return -np.column_stack([_distances(rows, own, self.metric).min(axis=1) for own in self.rows_])


class PatternMatrix(Scorer):
    """Minus the mean city-block distance to the rows of each person's pattern matrix (Singh and Singh)."""

    def _learn(self, rows: Array, people: Array) -> None:
        self.rows_ = by_person(rows, people)

    def _similarity(self, rows: Array) -> Array:
        return -np.column_stack([cdist(rows, own, "cityblock").mean(axis=1) for own in self.rows_])


class Template(Scorer):
    """Minus the distance to each person's mean, by a `metric` of SciPy's `cdist`."""

    metric: str = "euclidean"

    def _similarity(self, rows: Array) -> Array:
        return -_distances(rows, self.templates_, self.metric)


class Mahalanobis(Scorer):
    """Minus the Mahalanobis distance to each person's mean, under one covariance for all.

    Departure: the covariance is drawn towards a sphere, by a `shrinkage` from 0 to 1.
    """

    shrinkage: float = 0.05

    def _learn(self, rows: Array, people: Array) -> None:
        self.whitening_ = arrays.whitening(rows, people, self.shrinkage)
        self.templates_ = person_means(rows, people) @ self.whitening_

    def _similarity(self, rows: Array) -> Array:
        return -_distances(rows @ self.whitening_, self.templates_, "euclidean")


class GaussianBayes(Scorer):
    """The discriminant of a Gaussian for each person, with equal priors (survey, equation 9).

    Departure: with fewer beats than features, each covariance is drawn to their mean by this `shrinkage`.
    """

    shrinkage: float = 0.7

    def _learn(self, rows: Array, people: Array) -> None:
        self.templates_ = person_means(rows, people)
        self.roots_ = np.linalg.cholesky(arrays.person_covariances(rows, people, self.shrinkage))

    def _similarity(self, rows: Array) -> Array:
        costs = []
        for mean, root in zip(self.templates_, self.roots_, strict=True):
            squared = (solve_triangular(root, (rows - mean).T, lower=True) ** 2).sum(axis=0)
            costs.append(squared / 2 + np.log(root.diagonal()).sum())
        return -np.column_stack(costs)


def _distances(rows: Array, others: Array, metric: str) -> Array:
    # SciPy's cosine is undefined for a row of zeros, and far slower than one matrix product.
    return np.asarray(1 - unit(rows) @ unit(others).T if metric == "cosine" else cdist(rows, others, metric))


class MaxCorrelation(ShapeScorer):
    """The highest normalised cross-correlation within `lags` samples (Fatemian; survey, equation 10)."""

    lags: int = 5

    def _similarity(self, rows: Array) -> Array:
        padded, templates = np.pad(unit(rows), [(0, 0), (self.lags, self.lags)]), unit(self.templates_).T
        best = np.full((len(rows), len(self.templates_)), -1.0)
        for lag in range(2 * self.lags + 1):
            np.maximum(best, padded[:, lag : lag + rows.shape[1]] @ templates, out=best)
        return best


class Prd(ShapeScorer):
    """Minus the percent residual difference: the misfit over the unknown's own variation (Chan)."""

    def _similarity(self, rows: Array) -> Array:
        variation = np.linalg.norm(centred(rows), axis=1, keepdims=True)
        return np.asarray(-100 * cdist(rows, self.templates_) / (variation + TINY))


class Ccorr(ShapeScorer):
    """Pearson's correlation coefficient (Chan)."""

    def _similarity(self, rows: Array) -> Array:
        return np.asarray(unit(centred(rows)) @ unit(centred(self.templates_)).T)


class Wdist(ShapeScorer):
    """Minus the sum of the wavelet coefficients' differences, each over the unknown's own (Chan).

    `wavelet` and `levels` are as for `Wavelet`, and a coefficient under `floor` counts as that large.
    Departure: the approximation is compared too.
    """

    wavelet: str = "db3"
    levels: int = 5
    floor: float = 0.1

    def _similarity(self, rows: Array) -> Array:
        unknown, known = map(Wavelet(self.wavelet, self.levels, skip=0).transform, (rows, self.templates_))
        weights = 1 / np.maximum(np.abs(unknown), self.floor)
        return -np.column_stack([np.vecdot(np.abs(unknown - own), weights) for own in known])


class CrossParsing(ShapeScorer):
    """Minus the phrases, per symbol, needed to spell a row of `Symbols` from a person's (survey: Coutinho).

    Departure: only their first `n_rows` are kept, since a longer text would spell anything in fewer phrases.
    """

    n_rows: int = 4

    def _learn(self, rows: Array, people: Array) -> None:
        self.texts_ = [_text(own[: self.n_rows]) for own in by_person(rows, people)]

    def _similarity(self, rows: Array) -> Array:
        counts = [[phrases(unknown, known) for known in self.texts_] for unknown in map(_text, rows)]
        return np.asarray(-np.array(counts) / rows.shape[1])


def phrases(unknown: bytes, known: bytes) -> int:
    """How many pieces `unknown` falls into, each the longest that occurs in `known`, or one new symbol."""
    count = start = 0
    while start < len(unknown):
        stop, found = start + 1, 0
        # A longer piece cannot occur before the shorter one did.
        while stop < len(unknown) and (found := known.find(unknown[start : stop + 1], found)) >= 0:
            stop += 1
        count, start = count + 1, stop
    return count


def _text(rows: Array) -> bytes:
    return bytes(np.clip(np.rint(rows), 0, 255).astype(np.uint8).tobytes())


class Hierarchy(Scorer):
    """Wang's two stages (survey, "Non-conventional approaches").

    The first `n_analytic` columns, times and amplitudes, shortlist people by LDA; the nearest neighbour among
    `n_components` principal components of the others decides between them. Departure: the list is the first
    stage's best `shortlist` for each row, not fixed groups of people whom it confused in training.
    """

    n_analytic: int = 24
    shortlist: int = 5
    n_components: int = 30

    def _learn(self, rows: Array, people: Array) -> None:
        analytic, appearance = self._split(rows)
        self.first_ = make_pipeline(StandardScaler(), Lda(), Template()).fit(analytic, people)
        self.second_ = make_pipeline(Pca(self.n_components), NearestNeighbour()).fit(appearance, people)

    def _similarity(self, rows: Array) -> Array:
        analytic, appearance = self._split(rows)
        listed = (-similarity(self.first_, analytic)).argsort(axis=1).argsort(axis=1) < self.shortlist
        # Nearness lies between 0 and 1, so nobody off the list passes anyone on it.
        return np.asarray(listed + 1 / (1 - similarity(self.second_, appearance)))

    def _split(self, rows: Array) -> tuple[Array, Array]:
        """With no columns to spare, both stages see them all."""
        if rows.shape[1] <= self.n_analytic:
            return rows, rows
        return rows[:, : self.n_analytic], rows[:, self.n_analytic :]


class OneClassModels(Scorer):
    """A copy of a density or a one-class `model` for each person. Its `score_samples` is the similarity."""

    model: Any

    def _learn(self, rows: Array, people: Array) -> None:
        self.models_ = [clone(self.model, safe=False) for _ in self.classes_]
        for model, own in zip(self.models_, by_person(rows, people), strict=True):
            model.fit(own)

    def _similarity(self, rows: Array) -> Array:
        return np.column_stack([model.score_samples(rows) for model in self.models_])


class OutOfFold(Reducer):
    """A `classifier`'s probabilities as features, for a second classifier to learn from (umap-stacking).

    By default it is `n_estimators` extra trees. `fit_transform` gives each row the output of that one of the
    `folds` which did not see it, and `transform` the mean of all.
    """

    classifier: Any = None
    folds: int = 5
    n_estimators: int = 40
    random_state: int = 0

    def fit_transform(self, X: ArrayLike, y: ArrayLike) -> Array:
        rows = self.fit(X, y)._checked(X)
        outputs = np.zeros((len(rows), len(self.classes_)))
        for fold, classifier in enumerate(self.classifiers_):
            held = self.fold_of_row_ == fold
            outputs[held] = self._chances(classifier, rows[held])
        return outputs

    def _learn(self, rows: Array, people: Array) -> None:
        if len(rows) < 2:
            raise ValueError("Folds need two or more rows, not 1 sample.")
        trees = ExtraTreesClassifier(self.n_estimators, min_samples_split=4, random_state=self.random_state)
        # Rows are dealt person by person, so every fold lacks as few of a person's rows as it can.
        self.fold_of_row_ = people.argsort(kind="stable").argsort() % self.folds
        self.classifiers_ = [
            clone(trees if self.classifier is None else self.classifier).fit(rows[seen], people[seen])
            for seen in (self.fold_of_row_ != fold for fold in range(min(self.folds, len(rows))))
        ]

    def _reduce(self, rows: Array) -> Array:
        return np.asarray(np.mean([self._chances(each, rows) for each in self.classifiers_], axis=0))

    def _chances(self, classifier: Any, rows: Array) -> Array:
        chances = np.zeros((len(rows), len(self.classes_)))
        chances[:, classifier.classes_] = classifier.predict_proba(rows)
        return chances
