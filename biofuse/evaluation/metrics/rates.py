"""Error rates of one set of scores, and how they vary when the people are drawn again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biofuse.scoring.trials import Array

RESAMPLES = 500
_BOOTSTRAP_LEVELS = 1500


@dataclass(frozen=True, repr=False)
class Trialled:
    """Scores shaped (probes, people), with each probe's own column (or -1) and its person's number.

    A genuine trial with no score is a miss at every threshold. An impostor trial with none is left out,
    so that failures cannot lower the false-match rate.
    """

    scores: Array
    truth: Array
    persons: Array

    @cached_property
    def mated(self) -> Array:
        return np.flatnonzero(self.truth >= 0)

    @cached_property
    def genuine(self) -> Array:
        """For each mated probe."""
        own = self.scores[self.mated, self.truth[self.mated]]
        return np.where(np.isnan(own), -np.inf, own)

    @cached_property
    def others(self) -> Array:
        """The scores with NaN in each probe's own column."""
        others = self.scores.copy()
        others[self.mated, self.truth[self.mated]] = np.nan
        return others

    @cached_property
    def impostor(self) -> Array:
        """Sorted."""
        ordered = np.sort(self.others, axis=None)
        return ordered[: np.searchsorted(ordered, np.float32(np.nan))]

    @cached_property
    def levels(self) -> Array:
        """The thresholds at which the false non-match rate changes."""
        return np.append(np.unique(self.genuine[self.genuine > -np.inf]), np.float32(np.inf))

    def curve(self, levels: Array) -> tuple[Array, Array]:
        """The false-match and false non-match rates when a score must reach each level."""
        false_matches = len(self.impostor) - np.searchsorted(self.impostor, levels)
        misses = np.searchsorted(np.sort(self.genuine), levels)
        return false_matches / max(1, len(self.impostor)), misses / len(self.genuine)

    def resampled_curves(self, draws: Array) -> tuple[Array, Array]:
        """`curve` for each row of `draws`, which says how often each person is drawn."""
        picked = np.unique(np.linspace(0, len(self.levels) - 1, _BOOTSTRAP_LEVELS).round().astype(int))
        levels = self.levels[picked]
        reached, missed = np.zeros((2, draws.shape[1], len(levels) + 1))
        for person, row in zip(self.persons, self.others, strict=True):
            ordered = np.sort(row[~np.isnan(row)])
            reached[person] += len(ordered) - np.append(np.searchsorted(ordered, levels), 0)
        for person, score in zip(self.persons[self.mated], self.genuine, strict=True):
            missed[person] += np.append(score < levels, 1)
        fmr, fnmr = (
            counts[:, :-1] / np.maximum(counts[:, -1:], 1) for counts in (draws @ reached, draws @ missed)
        )
        return fmr, fnmr

    def ranks(self) -> Array:
        """For each mated probe; a tie counts against it, and a failure has no rank."""
        ranks = 1 + (self.others >= self._own_by_row[:, None]).sum(axis=1)[self.mated]
        return np.where(self.genuine > -np.inf, ranks, np.inf)

    @cached_property
    def _own_by_row(self) -> Array:
        own = np.full(len(self.scores), np.inf, dtype=self.scores.dtype)
        own[self.mated] = self.genuine
        return own


def equal_error_rate(fmr: Array, fnmr: Array) -> Array:
    """The lowest rate that neither error exceeds, along the last axis."""
    rate: Array = np.maximum(fmr, fnmr).min(axis=-1)
    return rate


def fnmr_at(rate: float, fmr: Array, fnmr: Array) -> Array:
    lowest: Array = np.where(fmr <= rate, fnmr, 1).min(axis=-1)
    return lowest


def eer_of(scores: Array, truth: Array) -> float:
    trialled = Trialled(scores, truth, truth)
    return float(equal_error_rate(*trialled.curve(trialled.levels)))


def draw_people(count: int) -> Array:
    """The same draws for every system, so that their differences are paired."""
    return (
        np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(np.float64)
    )
