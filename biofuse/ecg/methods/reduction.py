"""Selects features, or projects them to fewer (survey, "Feature selection").

A projection gives fewer components than asked when the data hold no more.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.stats import entropy
from scipy.stats import f as f_distribution
from sklearn.base import TransformerMixin
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted, validate_data

from biofuse.ecg.methods import arrays
from biofuse.ecg.methods.arrays import TINY, Array, column, covariance, person_means, within_covariance
from biofuse.ecg.methods.estimators import Part, Reducer, library

#: A feature that the chosen ones explain but for this share of its variance adds only rounding error.
_TOLERANCE = 1e-4
_UMAPS_TRANSFORM_SEED = 42


class _Selection(Reducer):
    """Keeps some of the features as they are. `selected_` lists their columns, best first."""

    def _reduce(self, rows: Array) -> Array:
        return np.asarray(rows[:, self.selected_])


class StepwiseWilks(_Selection):
    """Adds the feature that lowers Wilks' lambda most, up to `n_features` (survey: Israel, Wang).

    After the first, a fall's p-value must be within `significance`. `lambdas_` holds lambda after each step.
    """

    n_features: int = 20
    significance: float = 0.05

    def _learn(self, rows: Array, people: Array) -> None:
        within = covariance(rows - person_means(rows, people)[people])
        total = covariance(rows - rows.mean(axis=0))
        floor, groups = _TOLERANCE * total.diagonal() + TINY**2, people.max() + 1
        chosen: list[int] = []
        ratios = []
        for step in range(min(self.n_features, rows.shape[1])):
            partial = (within.diagonal() + floor * _TOLERANCE) / np.maximum(total.diagonal(), floor)
            partial = np.where(total.diagonal() > floor, partial, 1.0)
            best, freedom = int(partial.argmin()), max(1, len(rows) - groups - step)
            statistic = (1 / partial[best] - 1) * freedom / max(1, groups - 1)
            if chosen and f_distribution.sf(statistic, max(1, groups - 1), freedom) > self.significance:
                break
            chosen.append(best)
            ratios.append(partial[best])
            for scatter in (within, total):
                pivot = max(scatter[best, best], floor[best] * _TOLERANCE)
                scatter -= np.outer(scatter[best], scatter[best]) / pivot
        self.selected_, self.lambdas_ = np.array(chosen), np.cumprod(ratios)


class GainRatio(_Selection):
    """Adds features by information gain ratio while accuracy holds (survey, equations 6 and 7).

    Departures: a feature is cut into `bins` of equal count. The accuracy of matching the halves of each
    person's rows is followed up to `n_features` and cut back to its last best, not stopped at its first dip.
    """

    n_features: int = 20
    bins: int = 8

    def _learn(self, rows: Array, people: Array) -> None:
        self.ratios_ = np.array([self._ratio(values, people) for values in rows.T])
        ranked = np.argsort(-self.ratios_, kind="stable")[: self.n_features]
        earlier, later = arrays.halves(rows[:, ranked] / (rows[:, ranked].std(axis=0) + TINY), people)
        distances, correct = np.zeros((len(earlier), len(earlier))), []
        for known, unknown in zip(earlier.T, later.T, strict=True):
            distances += (column(unknown) - known) ** 2
            correct.append(np.count_nonzero(distances.argmin(axis=1) == np.arange(len(earlier))))
        self.selected_ = ranked[: len(ranked) - int(np.argmax(correct[::-1]))]

    def _ratio(self, values: Array, people: Array) -> float:
        bins = np.searchsorted(np.quantile(values, np.linspace(0, 1, self.bins + 1)[1:-1]), values)
        split = entropy(np.bincount(bins))
        gain = entropy(np.bincount(people)) + split - entropy(np.bincount(people * self.bins + bins))
        return float(gain / max(split, TINY))


class SignificantCoefficients(_Selection):
    """The DFT, DWT or DCT coefficients that are "significantly different from zero" (survey).

    The text names no test. These are the largest ones, which together hold this share of the `energy`.
    """

    energy: float = 0.999

    def _learn(self, rows: Array, people: Array) -> None:
        power = (rows**2).mean(axis=0)
        ranked = np.argsort(-power, kind="stable")
        self.selected_ = ranked[: np.searchsorted(power[ranked].cumsum(), self.energy * power.sum()) + 1]


class Pca(TransformerMixin, Part):  # type: ignore[misc]
    """scikit-learn's PCA (survey, equation 5) with at most `n_components`, for a gallery of any size."""

    n_components: int = 30
    random_state: int = 0

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        self.pca_: Any = PCA(min(self.n_components, *rows.shape), random_state=self.random_state).fit(rows)
        return self

    def transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(self.pca_.transform(validate_data(self, X, reset=False, dtype=np.float64)))


class _Projection(Reducer):
    def _reduce(self, rows: Array) -> Array:
        return np.asarray((rows - self.mean_) @ self.axes_)

    def _fisher_axes(self, rows: Array, people: Array, shrinkage: float) -> Array:
        """All of them, best first, scaled so that one person's rows have unit variance along each."""
        self.mean_ = rows.mean(axis=0)
        within = within_covariance(rows, people)
        between = covariance(rows - self.mean_) - within
        return np.asarray(eigh(between, within_covariance(rows, people, shrinkage))[1][:, ::-1])


class Lda(_Projection):
    """At most `n_components` leading eigenvectors of inv(Sw) Sb (survey). A person may have a single row.

    Departure: one visit understates how a person varies, so Sw is drawn to a sphere by this `shrinkage`.
    """

    n_components: int = 30
    shrinkage: float = 0.1

    def _learn(self, rows: Array, people: Array) -> None:
        count = min(self.n_components, max(1, people.max()))
        self.axes_ = self._fisher_axes(rows, people, self.shrinkage)[:, :count]


class HeteroscedasticLda(_Projection):
    """LDA for people whose covariances differ (survey: Li), by Kumar and Andreou's maximum likelihood.

    It keeps `n_components` after so many `iterations` of Gales' updates. Departure: each covariance is drawn
    towards their mean, by a `shrinkage` from 0 to 1.
    """

    n_components: int = 20
    shrinkage: float = 0.5
    iterations: int = 10

    def _learn(self, rows: Array, people: Array) -> None:
        axes = self._fisher_axes(rows, people, 0.0).T
        own = arrays.person_covariances(rows, people, self.shrinkage)
        shares = np.bincount(people) / len(people)
        total = covariance(rows - self.mean_) + 1e-6 * within_covariance(rows, people)
        # Fisher's order overlooks an axis along which people differ only in spread.
        gains = np.log(np.vecdot(axes @ total, axes)) - shares @ np.log(np.vecdot(axes @ own, axes))
        axes, kept = axes[np.argsort(-gains)], min(self.n_components, len(axes))
        for _ in range(self.iterations):
            for index, axis in enumerate(axes):
                if index < kept:
                    weighted = np.tensordot(shares / (own @ axis @ axis), own, 1)
                else:
                    weighted = total / (total @ axis @ axis)
                cofactors = np.linalg.inv(axes)[:, index]
                direction = np.linalg.solve(weighted, cofactors)
                axes[index] = direction / np.sqrt(abs(direction @ cofactors))
        self.axes_ = axes[:kept].T


class Umap(Reducer):
    """umap-learn's UMAP (umap-stacking), seeded and on one thread. The text gives no settings.

    `n_components`, `n_neighbors` and `epochs` are the library's, and `supervised` lets the labels shape it. A
    row's place depends a little on the rows that are transformed with it.
    """

    n_components: int = 10
    n_neighbors: int = 5
    supervised: bool = False
    epochs: int = 90
    random_state: int = 0

    def _learn(self, rows: Array, people: Array) -> None:
        self.umap_: Any = library("umap").UMAP(
            n_components=self.n_components,
            n_neighbors=max(2, min(self.n_neighbors, len(rows) - 1)),
            n_epochs=self.epochs,
            init="random",  # a spectral start handles a graph in many pieces badly
            random_state=self.random_state,
            transform_seed=_UMAPS_TRANSFORM_SEED + self.random_state,
            n_jobs=1,
            compatibility_layout=True,  # the algorithm as it was when the paper was written
        )
        self.umap_.fit(rows, people if self.supervised else None)

    def _reduce(self, rows: Array) -> Array:
        return np.asarray(self.umap_.transform(rows), dtype=np.float64)


class NearestUmap(Umap):
    """`Umap` that gives a new row the place of the nearest fitted row.

    UMAP's own placement averages the places of several neighbours. When they belong to different people, the
    row lands in nobody's cluster. Here a row's place also does not depend on the rows that come with it.
    The settings are those of `Umap`.
    """

    def _learn(self, rows: Array, people: Array) -> None:
        super()._learn(rows, people)
        self.rows_ = rows

    def _reduce(self, rows: Array) -> Array:
        nearest = pairwise_distances_argmin(rows, self.rows_)
        return np.asarray(self.umap_.embedding_[nearest], dtype=np.float64)
