"""The method of running-statistics: a range for each point around R, kept up to date."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from biofuse.ecg.methods.arrays import TINY, Array, by_person
from biofuse.ecg.methods.classifiers.scorer import Scorer
from biofuse.errors import UnknownSubjectError

_WINDOW = 100
_NARROW = 10


class RunningStatistics(Scorer):
    """Each person's mean, variance and deviation at each point of `around_r`, and the range decision.

    A row is the person's when every point of [-10, R, +10] lies within `narrow` deviations of its mean, and
    every point of [-50, R, +49] within `wide`. Departures: the paper gives no width for the ranges; no
    deviation counts as less than `floor`, in QRS heights; only accepted rows update the statistics, where
    the paper stores every one; and the paper ranks nobody, so the similarity is our own: minus the log size
    of the person's ranges once scaled to just hold the row. A noisy enrolment's wide ranges thus attract no
    one.
    """

    def __init__(self, narrow: float = 3.0, wide: float = 3.5, floor: float = 0.03) -> None:
        self.narrow = narrow
        self.wide = wide
        self.floor = floor

    @property
    def deviations_(self) -> Array:
        return np.asarray(np.sqrt(self.variances_))

    def accepts(self, X: ArrayLike, person: object) -> Array:
        """The range decision for each row."""
        return np.asarray(self._excess(self._checked(X), self._index(person)) <= 1)

    def update(self, X: ArrayLike, person: object) -> Array:
        """Decide each row in turn, and add it by Welford's update if accepted. Returns the decisions."""
        index, accepted = self._index(person), []
        for row in self._checked(X):
            accepted.append(self._excess(row[None], index)[0] <= 1)
            if accepted[-1]:
                self.counts_[index] += 1
                step = row - self.means_[index]
                self.means_[index] += step / self.counts_[index]
                self.variances_[index] += (
                    step * (row - self.means_[index]) - self.variances_[index]
                ) / self.counts_[index]
        return np.array(accepted)

    def summary(self, person: object) -> Array:
        """Table 5: (mean, variance, deviation) by (narrow, wide) by (min, median, average, max)."""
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
        groups = by_person(rows, people)
        self.counts_ = np.bincount(people)
        self.means_ = np.array([own.mean(axis=0) for own in groups])
        self.variances_ = np.array([own.var(axis=0) for own in groups])
        self.is_narrow_ = (
            np.abs(np.arange(rows.shape[1]) % _WINDOW - min(_WINDOW, rows.shape[1]) // 2) <= _NARROW
        )

    def _similarity(self, rows: Array) -> Array:
        people = range(len(self.classes_))
        sizes = [
            np.log(self._excess(rows, index) + TINY) + np.log(self._ranges(index)).mean() for index in people
        ]
        return -np.column_stack(sizes)

    def _excess(self, rows: Array, index: int) -> Array:
        """The share of its range that each row's worst point takes."""
        return np.asarray((np.abs(rows - self.means_[index]) / self._ranges(index)).max(axis=1))

    def _ranges(self, index: int) -> Array:
        deviations = np.maximum(np.sqrt(self.variances_[index]), self.floor + TINY)
        return np.asarray(np.where(self.is_narrow_, min(self.narrow, self.wide), self.wide) * deviations)

    def _index(self, person: object) -> int:
        if person not in (known := self.classes_.tolist()):
            raise UnknownSubjectError(f"{person!r} is not among the people that were fitted.")
        return int(known.index(person))


def decision_measures(is_user: ArrayLike, accepted: ArrayLike) -> dict[str, float]:
    """The paper's tables 2 and 4, for the user's class. As in Weka, the areas are those of the decisions."""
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
