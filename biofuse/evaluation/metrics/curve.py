"""Error rates of a set of scores at every threshold."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from biofuse.errors import InputError
from biofuse.scoring.trials import Array


class Curve:
    """The trade-off between false matches and misses. A trial matches when its score reaches the threshold.

    A genuine score of NaN is a sample that could not be used, and is a miss at every threshold. An impostor
    score of NaN is left out, so that failures cannot lower the false-match rate.

    Args:
        genuine: The scores of people against themselves, higher for more alike.
        impostor: The scores of people against others.

    Attributes:
        genuine: The genuine scores in rising order, with minus infinity for a failure.
        impostor: The impostor scores in rising order.
        thresholds: Each threshold at which the share of misses changes, in rising order.
        fmr: The false-match rate at each of them.
        fnmr: The share of genuine trials missed at each of them.

    Raises:
        InputError: There is no genuine or no impostor score.
    """

    def __init__(self, genuine: ArrayLike, impostor: ArrayLike) -> None:
        own, others = np.ravel(genuine), np.ravel(impostor)
        self.genuine: Array = np.sort(np.where(np.isnan(own), -np.inf, own))
        self.impostor: Array = np.sort(others[~np.isnan(others)])
        if not (len(self.genuine) and len(self.impostor)):
            raise InputError("Error rates need both genuine and impostor scores.")
        self.thresholds: Array = np.append(np.unique(self.genuine[self.genuine > -np.inf]), np.inf)
        self.fmr, self.fnmr = self.at(self.thresholds)

    @classmethod
    def of_matrix(cls, scores: Array, truth: Array) -> Self:
        """From scores shaped (probes, people), and each probe's own column, or -1 if it has none."""
        own = np.asarray(truth)[:, None] == np.arange(scores.shape[1])
        return cls(scores[own], scores[~own])

    def at(self, threshold: ArrayLike) -> tuple[Array, Array]:
        """The false-match rate and the share of misses at one threshold, or at each of several."""
        below = np.searchsorted(self.impostor, threshold), np.searchsorted(self.genuine, threshold)
        return (len(self.impostor) - below[0]) / len(self.impostor), below[1] / len(self.genuine)

    @property
    def eer(self) -> float:
        """The equal error rate: the lowest rate that neither error exceeds at one threshold."""
        return float(equal_error_rate(self.fmr, self.fnmr))

    def fnmr_at(self, fmr: float) -> float:
        """The lowest share of misses at which the false-match rate is at most `fmr`."""
        return float(fewest_misses(fmr, self.fmr, self.fnmr))


def equal_error_rate(fmr: Array, fnmr: Array) -> Array:
    """Along the last axis, which runs over thresholds."""
    return np.asarray(np.maximum(fmr, fnmr).min(axis=-1))


def fewest_misses(rate: float, fmr: Array, fnmr: Array) -> Array:
    return np.asarray(np.where(fmr <= rate, fnmr, 1).min(axis=-1))
