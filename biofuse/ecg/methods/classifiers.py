"""Classifiers that say how like each enrolled person a row is (survey, "Classifiers").

In order: one way to ask any classifier for scores, distances, ensembles, and running statistics.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.base import ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from biofuse.ecg.methods.arrays import (
    TINY,
    Array,
    by_person,
    centred,
    column,
    covariance,
    person_covariances,
    person_means,
    unit,
    whitening,
    within_covariance,
)
from biofuse.ecg.methods.estimators import Reducer, Supervised
from biofuse.ecg.methods.fiducial import Wavelet
from biofuse.ecg.methods.reduction import Lda, Pca
from biofuse.errors import InputError, UnknownSubjectError

#: A tree may give a row no chance at all, and one beat should not veto the rest.
_LEAST_CHANCE = 1e-4


class Scorer(ClassifierMixin, Supervised):  # type: ignore[misc]
    """A classifier whose scores can be compared from one row to the next, as verification needs."""

    def similarity(self, X: ArrayLike) -> Array:
        """Score rows against each person.

        Args:
            X: An array shaped (rows, features).

        Returns:
            An array shaped (rows, `classes_`), higher for more alike.
        """
        return self._similarity(self._checked(X))

    @abstractmethod
    def _similarity(self, rows: Array) -> Array: ...

    def decision_function(self, X: ArrayLike) -> Array:
        scores = self.similarity(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        best = self.similarity(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class ShapeScorer(Scorer):
    """Compares waveforms, so it makes little of a few unrelated numbers."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


def similarity(classifier: Any, rows: Array, people: int | None = None) -> Array:
    """Scores from any fitted classifier or pipeline.

    They are its scores, its log-probabilities, or else one for the class that it predicts and zero for the
    rest.

    Args:
        classifier: Fitted already.
        rows: An array shaped (rows, features).
        people: The number of classes, counted from zero, for a classifier that does not keep them.

    Returns:
        An array shaped (rows, classes).
    """
    if isinstance(classifier, Pipeline):
        reduced = classifier[:-1].transform(rows) if len(classifier) > 1 else rows
        return similarity(classifier[-1], reduced, people)
    if isinstance(classifier, Scorer):
        return classifier.similarity(rows)
    if hasattr(classifier, "predict_proba"):
        return np.asarray(np.log(np.add(classifier.predict_proba(rows), _LEAST_CHANCE)))
    if hasattr(classifier, "decision_function"):
        margins = np.asarray(classifier.decision_function(rows))
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    classes = classifier.classes_ if people is None else np.arange(people)
    return np.asarray(column(classifier.predict(rows)) == classes, dtype=np.float64)


def votes(scores: Array) -> Array:
    """The share of voters that put each class first.

    The voters' scores break ties, and never outweigh a vote.

    Args:
        scores: An array shaped (voters, ..., classes).

    Returns:
        The same shape without the voters.
    """
    firsts = scores.argmax(axis=-1)[..., None] == np.arange(scores.shape[-1])
    return np.asarray(firsts.mean(axis=0) + unit(centred(scores)).mean(axis=0) / (2 * len(scores) + 1))


class NearestNeighbour(Scorer):
    """Minus the distance to each person's closest row.

    Args:
        metric: One of the metrics of SciPy's `cdist`.
    """

    def __init__(self, metric: str = "euclidean") -> None:
        self.metric = metric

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
    """Minus the distance to each person's mean.

    Args:
        metric: One of the metrics of SciPy's `cdist`.
    """

    def __init__(self, metric: str = "euclidean") -> None:
        self.metric = metric

    def _learn(self, rows: Array, people: Array) -> None:
        self.templates_ = person_means(rows, people)

    def _similarity(self, rows: Array) -> Array:
        return -_distances(rows, self.templates_, self.metric)


class Mahalanobis(Scorer):
    """Minus the Mahalanobis distance to each person's mean, under one covariance for all.

    Departure: the covariance is shrunk towards a sphere.

    Args:
        shrinkage: How far the covariance is drawn towards a sphere, from 0 to 1.
    """

    def __init__(self, shrinkage: float = 0.05) -> None:
        self.shrinkage = shrinkage

    def _learn(self, rows: Array, people: Array) -> None:
        self.whitening_ = whitening(rows, people, self.shrinkage)
        self.templates_ = person_means(rows, people) @ self.whitening_

    def _similarity(self, rows: Array) -> Array:
        return -_distances(rows @ self.whitening_, self.templates_, "euclidean")


class GaussianBayes(Scorer):
    """The discriminant of a Gaussian for each person, with equal priors (survey, equation 9).

    Departure: each covariance is shrunk towards their mean, since a person has fewer beats than features.

    Args:
        shrinkage: How far each person's covariance is drawn towards the mean one, from 0 to 1.
    """

    def __init__(self, shrinkage: float = 0.7) -> None:
        self.shrinkage = shrinkage

    def _learn(self, rows: Array, people: Array) -> None:
        self.templates_ = person_means(rows, people)
        self.roots_ = np.linalg.cholesky(person_covariances(rows, people, self.shrinkage))

    def _similarity(self, rows: Array) -> Array:
        return -np.column_stack(
            [
                (solve_triangular(root, (rows - mean).T, lower=True) ** 2).sum(axis=0) / 2
                + np.log(root.diagonal()).sum()
                for mean, root in zip(self.templates_, self.roots_, strict=True)
            ]
        )


def _distances(rows: Array, others: Array, metric: str) -> Array:
    # SciPy's cosine is undefined for a row of zeros, and far slower than one matrix product.
    return np.asarray(1 - unit(rows) @ unit(others).T if metric == "cosine" else cdist(rows, others, metric))


class _TemplateScorer(ShapeScorer):
    def _learn(self, rows: Array, people: Array) -> None:
        self.templates_ = person_means(rows, people)


class MaxCorrelation(_TemplateScorer):
    """The highest normalised cross-correlation within `lags` samples (Fatemian; survey, equation 10).

    Args:
        lags: The largest shift either way, in samples.
    """

    def __init__(self, lags: int = 5) -> None:
        self.lags = lags

    def _similarity(self, rows: Array) -> Array:
        padded, templates = np.pad(unit(rows), [(0, 0), (self.lags, self.lags)]), unit(self.templates_).T
        best = np.full((len(rows), len(self.templates_)), -1.0)
        for lag in range(2 * self.lags + 1):
            np.maximum(best, padded[:, lag : lag + rows.shape[1]] @ templates, out=best)
        return best


class Prd(_TemplateScorer):
    """Minus the percent residual difference: the misfit over the unknown's own variation (Chan)."""

    def _similarity(self, rows: Array) -> Array:
        variation = np.linalg.norm(centred(rows), axis=1, keepdims=True)
        return np.asarray(-100 * cdist(rows, self.templates_) / (variation + TINY))


class Ccorr(_TemplateScorer):
    """Pearson's correlation coefficient (Chan)."""

    def _similarity(self, rows: Array) -> Array:
        return np.asarray(unit(centred(rows)) @ unit(centred(self.templates_)).T)


class Wdist(_TemplateScorer):
    """Minus the sum of the wavelet coefficients' differences, each over the unknown's own (Chan).

    Departure: the approximation is compared too.

    Args:
        wavelet: One of PyWavelets' names.
        levels: How many times the row is split in two bands.
        floor: A smaller coefficient counts as this large.
    """

    def __init__(self, wavelet: str = "db3", levels: int = 5, floor: float = 0.1) -> None:
        self.wavelet = wavelet
        self.levels = levels
        self.floor = floor

    def _similarity(self, rows: Array) -> Array:
        unknown, known = map(Wavelet(self.wavelet, self.levels, skip=0).transform, (rows, self.templates_))
        weights = 1 / np.maximum(np.abs(unknown), self.floor)
        return -np.column_stack([np.vecdot(np.abs(unknown - own), weights) for own in known])


class CrossParsing(ShapeScorer):
    """Minus the phrases, per symbol, needed to spell a row from a person's rows (survey: Coutinho).

    Rows come from `Symbols`. Departure: only the first `n_rows` of a person are kept, because a longer
    text would spell anything in fewer phrases.

    Args:
        n_rows: How many of a person's rows to keep.
    """

    def __init__(self, n_rows: int = 4) -> None:
        self.n_rows = n_rows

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

    The first `n_analytic` columns, times and amplitudes, shortlist people by LDA; the nearest neighbour
    among the other columns' principal components decides between them. Departure: the shortlist is the
    first stage's best `shortlist` for each row, not fixed groups of people whom it confused in training.

    Args:
        n_analytic: How many columns the first stage sees.
        shortlist: How many people it passes on.
        n_components: The second stage's principal components.
    """

    def __init__(self, n_analytic: int = 24, shortlist: int = 5, n_components: int = 30) -> None:
        self.n_analytic = n_analytic
        self.shortlist = shortlist
        self.n_components = n_components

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
    """A copy of a density or a one-class model for each person. Its `score_samples` is the similarity.

    Args:
        model: An unfitted estimator with `score_samples`.
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def _learn(self, rows: Array, people: Array) -> None:
        self.models_ = [clone(self.model, safe=False) for _ in self.classes_]
        for model, own in zip(self.models_, by_person(rows, people), strict=True):
            model.fit(own)

    def _similarity(self, rows: Array) -> Array:
        return np.column_stack([model.score_samples(rows) for model in self.models_])


class OutOfFold(Reducer):
    """A classifier's probabilities as features, for a second classifier to learn from (umap-stacking).

    `fit_transform` gives each row the output of the fold that did not see it, and `transform` the mean of all
    folds.

    Args:
        classifier: One with `predict_proba`. With None, extra trees.
        folds: How many folds.
        n_estimators: How many of the extra trees.
        random_state: The seed.
    """

    def __init__(
        self, classifier: Any = None, folds: int = 5, n_estimators: int = 40, random_state: int = 0
    ) -> None:
        self.classifier = classifier
        self.folds = folds
        self.n_estimators = n_estimators
        self.random_state = random_state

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
        return np.asarray(
            sum(self._chances(each, rows) for each in self.classifiers_) / len(self.classifiers_)
        )

    def _chances(self, classifier: Any, rows: Array) -> Array:
        chances = np.zeros((len(rows), len(self.classes_)))
        chances[:, classifier.classes_] = classifier.predict_proba(rows)
        return chances


_WINDOW = 100
_NARROW = 10
_DIRECTIONS_SHRINKAGE = 0.03


class _Running(Scorer):
    """Each person's mean and spread, which follow the rows that are accepted."""

    def accepts(self, X: ArrayLike, person: object) -> Array:
        """Decide rows, and learn nothing from them.

        Args:
            X: The rows.
            person: One of the labels that were fitted.

        Returns:
            Whether each row passes as this person's.

        Raises:
            UnknownSubjectError: The person was not fitted.
        """
        return self._passes(self._checked(X), self._index(person))

    def update(self, X: ArrayLike, person: object) -> Array:
        """Decide each row in turn, and add it to the person's statistics by Welford's update if it passes.

        Args:
            X: The rows, in the order in which they came.
            person: One of the labels that were fitted.

        Returns:
            Whether each row passed.

        Raises:
            UnknownSubjectError: The person was not fitted.
        """
        index, accepted = self._index(person), []
        for row in self._checked(X):
            accepted.append(self._passes(row[None], index)[0])
            if accepted[-1]:
                self.counts_[index] += 1
                before = row - self.means_[index]
                self.means_[index] += before / self.counts_[index]
                self._follow(index, before, row - self.means_[index])
        return np.array(accepted)

    def _learn(self, rows: Array, people: Array) -> None:
        self.counts_ = np.bincount(people)
        self.means_ = person_means(rows, people)

    @abstractmethod
    def _passes(self, rows: Array, index: int) -> Array: ...

    @abstractmethod
    def _follow(self, index: int, before: Array, after: Array) -> None:
        """Update the spread, given a new row's deviation from the mean before and after that moved."""

    def _index(self, person: object) -> int:
        if person not in (known := self.classes_.tolist()):
            raise UnknownSubjectError(f"{person!r} is not among the people that were fitted.")
        return int(known.index(person))


class RunningStatistics(_Running):
    """Each person's mean, variance and deviation at each point of `around_r`, and the range decision.

    A row is the person's when every point of [-10, R, +10] lies within `narrow` deviations of its mean, and
    every point of [-50, R, +49] within `wide`. Departures: the paper gives no width for the ranges; no
    deviation counts as less than `floor`, in QRS heights; only accepted rows update the statistics, where
    the paper stores every one; and the paper ranks nobody, so the similarity is our own: minus the log size
    of the person's ranges once scaled to just hold the row. A noisy enrolment's wide ranges thus attract no
    one.

    Args:
        narrow: The deviations allowed at the 21 points around R.
        wide: Those allowed at the others.
        floor: The least deviation, in QRS heights.
    """

    def __init__(self, narrow: float = 3.0, wide: float = 3.5, floor: float = 0.03) -> None:
        self.narrow = narrow
        self.wide = wide
        self.floor = floor

    @property
    def deviations_(self) -> Array:
        """Each person's standard deviation at each point."""
        return np.asarray(np.sqrt(self.variances_))

    def summary(self, person: object) -> Array:
        """The paper's table 5 for one person.

        Args:
            person: One of the labels that were fitted.

        Returns:
            (mean, variance, deviation) by (narrow, wide) by (min, median, average, max).

        Raises:
            UnknownSubjectError: The person was not fitted.
        """
        index = self._index(person)
        return np.array(
            [
                [
                    [measure(points) for measure in (np.min, np.median, np.mean, np.max)]
                    for points in (own[self.is_narrow_], own)
                ]
                for own in (self.means_[index], self.variances_[index], self.deviations_[index])
            ]
        )

    def _learn(self, rows: Array, people: Array) -> None:
        super()._learn(rows, people)
        self.variances_ = np.array([own.var(axis=0) for own in by_person(rows, people)])
        self.is_narrow_ = (
            np.abs(np.arange(rows.shape[1]) % _WINDOW - min(_WINDOW, rows.shape[1]) // 2) <= _NARROW
        )

    def _similarity(self, rows: Array) -> Array:
        people = range(len(self.classes_))
        sizes = [
            np.log(self._excess(rows, index) + TINY) + np.log(self._ranges(index)).mean() for index in people
        ]
        return -np.column_stack(sizes)

    def _follow(self, index: int, before: Array, after: Array) -> None:
        self.variances_[index] += (before * after - self.variances_[index]) / self.counts_[index]

    def _passes(self, rows: Array, index: int) -> Array:
        return np.asarray(self._excess(rows, index) <= 1)

    def _excess(self, rows: Array, index: int) -> Array:
        """How far each row lies from the person, where 1 is the limit."""
        return np.asarray((np.abs(rows - self.means_[index]) / self._ranges(index)).max(axis=1))

    def _ranges(self, index: int) -> Array:
        deviations = np.maximum(np.sqrt(self.variances_[index]), self.floor + TINY)
        return np.asarray(np.where(self.is_narrow_, min(self.narrow, self.wide), self.wide) * deviations)


class WhitenedStatistics(_Running):
    """The same running statistics, with one whitened distance in place of a range for each point.

    Neighbouring points rise and fall together, which separate ranges ignore. So each person has a running
    covariance, along the few directions in which people differ most. The similarity is the log of how much
    likelier a row is under the person's mean and covariance than under everyone's, and a row is accepted
    when it is positive. Both are Student's distributions, which forgive a noisy beat.

    Args:
        n_components: How many directions to keep.
        shrinkage: How far a person's covariance is drawn towards the usual one.
        drift: How much a person changes between records, as a share of the covariance between people.
        freedom: The degrees of freedom. Fewer give heavier tails.
    """

    def __init__(
        self, n_components: int = 6, shrinkage: float = 0.5, drift: float = 0.02, freedom: float = 10.0
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.drift = drift
        self.freedom = freedom

    def _learn(self, rows: Array, people: Array) -> None:
        if people.max() < 1:
            raise InputError("Whitened statistics need two or more people, not one class.")
        super()._learn(rows, people)
        self.axes_ = Lda(self.n_components, _DIRECTIONS_SHRINKAGE).fit(rows, people).axes_
        whitened = rows @ self.axes_
        self.covariances_ = person_covariances(whitened, people, 0.0)
        self.usual_ = within_covariance(whitened, people)
        self.centre_ = whitened.mean(axis=0)
        self.between_ = covariance(self.means_ @ self.axes_ - self.centre_)

    def _follow(self, index: int, before: Array, after: Array) -> None:
        product = np.outer(before @ self.axes_, after @ self.axes_)
        self.covariances_[index] += (product - self.covariances_[index]) / self.counts_[index]

    def _passes(self, rows: Array, index: int) -> Array:
        return np.asarray(self._log_ratios(rows, [index])[:, 0] > 0)

    def _similarity(self, rows: Array) -> Array:
        return self._log_ratios(rows, range(len(self.classes_)))

    def _log_ratios(self, rows: Array, people: Iterable[int]) -> Array:
        whitened = rows @ self.axes_
        shared = self.shrinkage * self.usual_ + self.drift * self.between_
        own = [
            self._log_density(
                whitened - self.means_[index] @ self.axes_,
                (1 - self.shrinkage) * self.covariances_[index] + shared,
            )
            for index in people
        ]
        anyone = self._log_density(whitened - self.centre_, self.usual_ + self.between_)
        return np.asarray(np.column_stack(own) - column(anyone))

    def _log_density(self, deviations: Array, shape: Array) -> Array:
        """Without its constant."""
        root = np.linalg.cholesky(shape)
        squared = (solve_triangular(root, deviations.T, lower=True) ** 2).sum(axis=0)
        tail = (self.freedom + len(shape)) / 2 * np.log1p(squared / self.freedom)
        return np.asarray(-np.log(root.diagonal()).sum() - tail)


def decision_measures(is_user: ArrayLike, accepted: ArrayLike) -> dict[str, float]:
    """The paper's tables 2 and 4, for the user's class. As in Weka, the areas are those of the decisions.

    Args:
        is_user: Whether each row was the user's.
        accepted: Whether it was accepted.

    Returns:
        Each measure by its name.
    """
    truth, decided = np.asarray(is_user, dtype=int), np.asarray(accepted, dtype=int)
    measures = {
        "accuracy": metrics.accuracy_score,
        "kappa": metrics.cohen_kappa_score,
        "MAE": metrics.mean_absolute_error,
        "RMSE": metrics.root_mean_squared_error,
        "MCC": metrics.matthews_corrcoef,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "F-measure": metrics.f1_score,
        "ROC area": metrics.roc_auc_score,
        "PRC area": metrics.average_precision_score,
    }
    return {name: float(measure(truth, decided)) for name, measure in measures.items()}
