"""Classifiers by distance: between features, between waveforms and between strings (survey)."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from biofuse.ecg.methods.arrays import (
    TINY,
    Array,
    by_person,
    centred,
    person_covariances,
    person_means,
    unit,
    within_covariance,
)
from biofuse.ecg.methods.classifiers.scorer import Scorer, ShapeScorer
from biofuse.ecg.methods.fiducial.transforms import Wavelet


class NearestNeighbour(Scorer):
    """Minus the distance to each person's closest row. `metric` is one of SciPy's."""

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
    """Minus the distance to each person's mean. `metric` is one of SciPy's."""

    def __init__(self, metric: str = "euclidean") -> None:
        self.metric = metric

    def _learn(self, rows: Array, people: Array) -> None:
        self.templates_ = person_means(rows, people)

    def _similarity(self, rows: Array) -> Array:
        return -_distances(rows, self.templates_, self.metric)


class Mahalanobis(Scorer):
    """Minus the Mahalanobis distance to each person's mean, under one covariance for all.

    Departure: the covariance is shrunk towards a sphere.
    """

    def __init__(self, shrinkage: float = 0.05) -> None:
        self.shrinkage = shrinkage

    def _learn(self, rows: Array, people: Array) -> None:
        self.whitening_ = np.linalg.inv(np.linalg.cholesky(within_covariance(rows, people, self.shrinkage))).T
        self.templates_ = person_means(rows, people) @ self.whitening_

    def _similarity(self, rows: Array) -> Array:
        return -_distances(rows @ self.whitening_, self.templates_, "euclidean")


class GaussianBayes(Scorer):
    """The discriminant of a Gaussian for each person, with equal priors (survey, equation 9).

    Departure: each covariance is shrunk towards their mean, since a person has fewer beats than features.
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
    """The highest normalised cross-correlation within `lags` samples (Fatemian; survey, equation 10)."""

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

    A coefficient smaller than `floor` counts as that large. Departure: the approximation is compared too.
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
