"""Error rates of a set of scores at every threshold."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from biofuse.errors import InputError
from biofuse.scoring.trials import Array


class Curve:
    """The trade-off between false matches and misses. A trial matches when its score reaches the threshold.

    A `genuine` score of NaN is a sample that could not be used, and is a miss at every threshold. An
    `impostor` score of NaN is left out, so that failures cannot lower the false-match rate. If those are a
    sample, `weights` says how many trials each stands for. Without both kinds it raises `InputError`.

    Attributes:
        genuine: The genuine scores in rising order, with minus infinity for a failure.
        impostor: The impostor scores in rising order.
        weights: How many trials each of those stands for.
        thresholds: Each threshold at which the share of misses changes, in rising order.
        fmr: The false-match rate at each of them.
        fnmr: The share of genuine trials missed at each of them. If some failed, this is ISO's generalised
            false reject rate, and otherwise its false non-match rate.
    """

    def __init__(self, genuine: ArrayLike, impostor: ArrayLike, weights: ArrayLike | None = None) -> None:
        own, others = as_numbers(genuine).ravel(), as_numbers(impostor).ravel()
        self.genuine: Array = np.sort(np.fmax(own, -np.inf))
        scored = np.count_nonzero(~np.isnan(others))  # NaN sorts last
        self.impostor: Array = np.sort(others)[:scored]
        self.weights: Array = np.ones(scored, dtype=np.float32)
        if weights is not None:
            self.weights = np.ravel(weights)[others.argsort()[:scored]]
        if not (len(self.genuine) and len(self.impostor)):
            raise InputError("Error rates need both genuine and impostor scores.")
        self._reaching = np.append(self.weights[::-1].cumsum(dtype=np.float64)[::-1], 0)
        self.thresholds: Array = np.append(np.unique(self.genuine[self.genuine > -np.inf]), np.inf)
        self.fmr, self.fnmr = self.at(self.thresholds)

    @classmethod
    def of_matrix(cls, scores: ArrayLike, truth: ArrayLike) -> Self:
        """Give the curve of `scores`, shaped (probes, people). `truth` is each probe's own column, or -1."""
        matrix, own = checked_matrix(scores, truth)
        genuine = own[:, None] == np.arange(matrix.shape[1])
        return cls(matrix[genuine], matrix[~genuine])

    def at(self, threshold: ArrayLike) -> tuple[Array, Array]:
        """Give the false-match rate and the share of misses at a `threshold`, or at an array of them."""
        level = np.asarray(threshold)
        fmr = self._reaching[np.searchsorted(self.impostor, level)] / self._reaching[0]
        return fmr, np.searchsorted(self.genuine, level) / len(self.genuine)

    @property
    def eer(self) -> float:
        """The equal error rate: the lowest rate that neither error exceeds at one threshold."""
        return float(equal_error_rate(self.fmr, self.fnmr))

    @property
    def auc(self) -> float:
        """The area under the ROC curve: how often a genuine score beats an impostor's, a tie being half."""
        reached, beaten = (np.searchsorted(self.impostor, self.genuine, side) for side in ("left", "right"))
        lost = (self._reaching[reached] + self._reaching[beaten]) / 2 / self._reaching[0]
        return float(1 - np.where(self.genuine > -np.inf, lost, 1).mean())

    def fnmr_at(self, fmr: float) -> float:
        """Give the lowest share of misses among the thresholds that keep to this `fmr`, from 0 to 1."""
        return float(fewest_misses(fmr, self.fmr, self.fnmr))


def equal_error_rate(fmr: Array, fnmr: Array) -> Array:
    """Along the last axis, which runs over thresholds."""
    return np.asarray(np.maximum(fmr, fnmr).min(axis=-1))


def fewest_misses(rate: float, fmr: Array, fnmr: Array) -> Array:
    return np.asarray(np.where(fmr <= rate, fnmr, 1).min(axis=-1))


def as_numbers(scores: ArrayLike) -> Array:
    try:
        values = np.asarray(scores)
        values = values if values.dtype == np.float32 else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Scores must be an array of numbers: {error}.") from None
    if np.isposinf(values).any():
        raise InputError("A score is infinite. Give a failed comparison the score NaN.")
    return values


def checked_matrix(scores: ArrayLike, truth: ArrayLike) -> tuple[Array, Array]:
    matrix, own = as_numbers(scores), np.asarray(truth)
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"The scores must be shaped (probes, people), not {matrix.shape}.")
    probes, people = matrix.shape
    if own.shape != (probes,) or own.dtype.kind not in "iu" or own.min() < -1 or own.max() >= people:
        raise InputError(
            f"truth must give each of the {probes} probes its own column, from 0 to {people - 1}, or -1."
        )
    return matrix, own.astype(np.intp)
