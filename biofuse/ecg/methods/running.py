"""Classifiers that follow a stream: each accepted row updates its person's statistics."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from biofuse.ecg.methods import arrays
from biofuse.ecg.methods.arrays import TINY, Array, by_person, column, covariance, within_covariance
from biofuse.ecg.methods.estimators import Scorer
from biofuse.ecg.methods.reduction import Lda
from biofuse.errors import InputError, UnknownSubjectError

_WINDOW = 100
_NARROW = 10
_DIRECTIONS_SHRINKAGE = 0.03


class _Running(Scorer):
    """Each person's mean and spread, which follow the rows that are accepted."""

    def update(self, X: ArrayLike, person: object) -> Array:
        """Decide each row in turn, and give which passed. Those join the statistics, after Welford."""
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
        self.means_ = arrays.person_means(rows, people)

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
    deviation counts as less than `floor`, in QRS heights; only accepted rows update the statistics, where the
    paper stores every one; and the paper ranks nobody, so the similarity is our own: minus the log size of
    the person's ranges once scaled to just hold the row. So a noisy enrolment attracts no one.
    """

    narrow: float = 3.0
    wide: float = 3.5
    floor: float = 0.03

    def _learn(self, rows: Array, people: Array) -> None:
        super()._learn(rows, people)
        self.variances_ = np.array([own.var(axis=0) for own in by_person(rows, people)])
        middle = min(_WINDOW, rows.shape[1]) // 2
        self.is_narrow_ = np.abs(np.arange(rows.shape[1]) % _WINDOW - middle) <= _NARROW

    def _similarity(self, rows: Array) -> Array:
        people = range(len(self.classes_))
        sizes = [np.log(self._excess(rows, at) + TINY) + np.log(self._ranges(at)).mean() for at in people]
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

    Neighbouring points rise and fall together, so each person has a running covariance along the
    `n_components` in which people differ most. It is drawn to the usual one by `shrinkage`, and `drift` adds
    that share of the covariance between people. The similarity is the log of how much likelier a row is under
    the person's mean and covariance than under everyone's, and a row passes when it is positive. Both are
    Student's distributions with these degrees of `freedom`, which forgive a noisy beat.
    """

    n_components: int = 6
    shrinkage: float = 0.5
    drift: float = 0.02
    freedom: float = 10.0

    def _learn(self, rows: Array, people: Array) -> None:
        if people.max() < 1:
            raise InputError("Whitened statistics need two or more people, not one class.")
        super()._learn(rows, people)
        self.axes_ = Lda(self.n_components, _DIRECTIONS_SHRINKAGE).fit(rows, people).axes_
        whitened = rows @ self.axes_
        self.covariances_ = arrays.person_covariances(whitened, people, 0.0)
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
        own = []
        for index in people:
            shape = (1 - self.shrinkage) * self.covariances_[index] + shared
            own.append(self._log_density(whitened - self.means_[index] @ self.axes_, shape))
        anyone = self._log_density(whitened - self.centre_, self.usual_ + self.between_)
        return np.asarray(np.column_stack(own) - column(anyone))

    def _log_density(self, deviations: Array, shape: Array) -> Array:
        """Without its constant."""
        root = np.linalg.cholesky(shape)
        squared = (solve_triangular(root, deviations.T, lower=True) ** 2).sum(axis=0)
        tail = (self.freedom + len(shape)) / 2 * np.log1p(squared / self.freedom)
        return np.asarray(-np.log(root.diagonal()).sum() - tail)
