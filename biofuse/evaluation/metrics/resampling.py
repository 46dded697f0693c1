"""How a rate would vary had other people been recorded: a bootstrap over persons, in both of their roles.

A person who is drawn twice counts twice as a probe and twice as a reference. Weighing every trial by both
of its people would cost a pass over all trials for each draw, so the two effects are found apart, from each
person's totals, and multiplied. To first order that is the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.sparse import coo_array
from scipy.special import ndtri, stdtrit

from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.scoring.trials import Array

DRAWS = 1000
_TAILS = (0.025, 0.975)


class Rate(BaseModel):
    """A `value` from 0 to 1, with a 95% interval from `low` to `high` that allows for other people."""

    value: float
    low: float
    high: float


class Contrast(Rate):
    """One system's figure less another's, on the same trials and the same draws of people.

    `p_value` is two-sided, and not corrected for the number of comparisons. `at_most` says that it is only
    the lowest that the draws can show, which is 0.002.
    """

    p_value: float
    at_most: bool = False


class Estimate(NamedTuple):
    """A rate, its value in each draw, and the number of people behind it.

    `chances` is how many independent chances of an error there were.
    """

    value: float
    resampled: Array
    people: int
    chances: int

    @classmethod
    def mean(cls, repeats: Sequence["Estimate"]) -> "Estimate":
        """The draws take the repeats in turn, so that the interval covers the seeds as well."""
        draws = np.arange(DRAWS)
        resampled = np.array([each.resampled for each in repeats])[draws % len(repeats), draws]
        mean = float(np.mean([each.value for each in repeats]))
        return repeats[0]._replace(value=mean, resampled=resampled)

    def complement(self) -> "Estimate":
        return self._replace(value=1 - self.value, resampled=1 - self.resampled)

    def rate(self) -> Rate:
        """The bootstrap's percentiles are too narrow where errors are few, so Wilson's interval widens them.

        That one is taken for as many independent trials as would vary as the draws do.
        """
        value, draws = self.value, self.resampled[~np.isnan(self.resampled)]
        ends, variance = list(np.quantile(draws, _TAILS)), float(draws.var())
        if 0 < value < 1:
            trials = value * (1 - value) / variance if variance > 1e-14 * value else self.people
            pull = stdtrit(max(self.people - 1, 1), _TAILS[1]) ** 2 / trials
            half = np.sqrt(pull * value * (1 - value) + pull**2 / 4)
            ends += [(value + pull / 2 + side * half) / (1 + pull) for side in (-1, 1)]
        unseen = ERRORS_TO_SHOW_A_RATE / self.chances  # no draw can show an error that never happened
        low, high = min(*ends, value, 1 - unseen), max(*ends, value, unseen)
        return Rate(value=value, low=max(low, 0), high=min(high, 1))

    def less(self, baseline: "Estimate") -> Contrast:
        value, draws = self.value - baseline.value, self.resampled - baseline.resampled
        # The draws of a few people vary less than new people would: stretch them as Student's t would.
        people = max(min(self.people, baseline.people), 2)
        stretch = np.sqrt(people / (people - 1)) * stdtrit(people - 1, _TAILS[1]) / ndtri(_TAILS[1])
        draws = np.clip(value + stretch * (draws[~np.isnan(draws)] - value), -1, 1)
        low, high = np.quantile(draws, _TAILS)
        against = min(np.count_nonzero(draws <= 0), np.count_nonzero(draws >= 0))
        unanimous = 2.0 ** (1 - people)  # the chance that all favour one of two equal systems
        p_value = min(1, max(2 * (against + 1) / (len(draws) + 1), unanimous))
        low, high, at_most = min(low, value), max(high, value), bool(not against and p_value > unanimous)
        return Contrast(value=value, low=low, high=high, p_value=p_value, at_most=at_most)


class Events(NamedTuple):
    """Counts by person: whose each is, how many it stands for, and at how many levels it counts."""

    persons: Array
    weights: Array
    reach: Array | int = 1


class Bootstrap:
    """One set of draws serves every system, so that their differences are paired.

    `probing` and `enrolled` give the number of the person behind each probe and each column.
    """

    def __init__(self, probing: Array, enrolled: Array, seed: int) -> None:
        self.probing, self.enrolled = probing, enrolled
        self._count = count = 1 + max(probing.max(), enrolled.max())
        rng = np.random.default_rng(seed)
        self._draws = np.empty((DRAWS, count), dtype=np.float32)
        for draw in self._draws:
            draw[:] = np.bincount(rng.integers(count, size=count), minlength=count)

    def shares(self, hits: Events, trials: Events, levels: int = 1) -> Array:
        """(draws, levels), and NaN in a draw that has no trial."""
        return _ratio(self._draws @ self._by_person(hits, levels), self._draws @ self._by_person(trials, 1))

    def with_references(self, shares: Array, rates: Array, hits: Events, trials: Events) -> Array:
        """`shares` from drawing the probes, moved by drawing the references who attracted the `hits`.

        The luck of single trials counts on both sides. That errs wide where people are all alike, and makes
        up for the strongest attractors, whom a small study has usually missed.
        """
        levels = shares.shape[1]
        attracted, tried = self._by_person(hits, levels), self._by_person(trials, 1)
        observed = attracted.sum(axis=0, dtype=np.float64) / max(tried.sum(dtype=np.float64), 1)
        attracted -= tried * observed.astype(np.float32)
        moved = _ratio(self._draws @ attracted, self._draws @ tried)
        spread = np.square(attracted, out=attracted).sum(axis=0, dtype=np.float64)
        # When a few people make up the spread, they tell little of it: Satterthwaite's degrees of freedom.
        freedom = _ratio(2 * spread**2, np.square(attracted, out=attracted).sum(axis=0, dtype=np.float64))
        moved *= stdtrit(freedom, _TAILS[1]) / ndtri(_TAILS[1])
        factor = 1 + np.nan_to_num(_ratio(moved, rates))
        return np.asarray(np.clip(shares * factor, 0, 1))

    def _by_person(self, events: Events, levels: int) -> Array:
        """(persons, levels)"""
        unreached = levels - np.broadcast_to(events.reach, len(events.persons))
        cells = events.weights.astype(np.float32), (events.persons, unreached)
        counts: Array = coo_array(cells, shape=(self._count, levels + 1)).toarray()
        return np.ascontiguousarray(counts.cumsum(axis=1, out=counts)[:, levels - 1 :: -1])


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.where(below > 0, below, np.nan))
