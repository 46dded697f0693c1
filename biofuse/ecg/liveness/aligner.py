"""The one aligner, which says whether some beats are those of a known series.

A replay follows the series beat by beat, a loop follows itself, and a shuffle jumps at every beat. Evidence
is in nats: the log of how much likelier the beats are as copies than as a living heart's. Its matrices are
shaped (our beats, their beats).
"""

import math
from typing import NamedTuple

import numpy as np

from biofuse.ecg.averaging import median_of
from biofuse.ecg.liveness.grain import BANDS_HZ, Array, Series

#: Seconds. A wild rhythm may be a pattern that recurs, so an interval is no more unforeseeable than this.
_MOST_SURPRISE = 0.015
#: The misses of a copy's intervals have tails this heavy, in half degrees of freedom; and each costs this.
_TIMING_TAIL, _INTERVAL_COST = 1.3, 0.1
#: Of a lead's cells this share is independent, and several leads count as this power of their number.
_FREE_SHARE, _LEADS_POWER = 0.58, 0.4
#: However little noise is added, a twin's cell keeps at most this share of its power.
_MOST_KEPT = 0.78
#: A run's beat earns this many times its grain's cosine with its partner's, less the cost.
_COSINE_WEIGHT, _COSINE_COST = 5.0, 0.05
#: The odds that a beat of a copy has no partner.
_STRAY = 0.02
#: The most that one beat counts, and what settles it. Together they keep the odds finite.
_MOST_OF_A_BEAT, _SETTLED = 30, 1e100
_TINY = np.float32(1e-22)


class Fit(NamedTuple):
    """How a copy's cells miss: by this share of themselves, with this tail. Chance just loses the credit."""

    share: float
    tail: float
    credit: float


TWIN, USUAL_BEAT = Fit(0.55, 3.0, 1.2), Fit(0.22, 1.35, 1.05)


def align(grain: Array, timing: Array, *, jump: float, part: float) -> float:
    """The evidence of all paths through their beats.

    `grain` is the evidence that two beats are one, and `timing` that the intervals which end at them are.
    `jump` is the odds that a path jumps, and `part` that it begins, or ends, inside our beats.
    """
    alike, in_time = np.exp(np.minimum(grain, _MOST_OF_A_BEAT), dtype=float), np.exp(timing, dtype=float)
    places = grain.shape[1]
    paths = alike[0] / places
    total = best = _STRAY * jump + paths.sum()
    for same, following in zip(alike[1:], in_time, strict=True):
        reached = np.full(places, (total * jump + part) / places)
        reached[1:] += paths[:-1] * following
        paths = reached * same
        total = total * _STRAY * jump + paths.sum()
        if (best := max(best, total)) > _SETTLED:
            break
    return math.log(max(total, best * part, _TINY))


def surprise(intervals: Array) -> float:
    """By how many seconds an interval typically departs from the one before."""
    return min(1.3 * float(median_of(np.abs(intervals[1:] - intervals[:-1]))), _MOST_SURPRISE)


def timing_evidence(ours: Array, theirs: Array, tolerance: float) -> Array:
    """For two series of intervals. A paced heart's are no surprise, so they give none."""
    misses = ((ours[:, None] - theirs) / tolerance) ** 2
    credit = math.log(math.hypot(surprise(ours) / tolerance, 1)) - _INTERVAL_COST
    return np.asarray(credit - _TIMING_TAIL * np.log1p(misses / (2 * _TIMING_TAIL)))


def directions(grain: Array) -> Array:
    """Each beat's grain in all leads, as a row of unit length, or of zeros."""
    rows = grain.swapaxes(0, 1).reshape(grain.shape[1], -1)
    return np.asarray(rows / np.sqrt(np.vecdot(rows, rows) + _TINY)[:, None])


def run_evidence(cosines: Array) -> Array:
    """From the cosines of two series' `directions`. It assumes little, and so withstands any change."""
    return np.asarray(beyond_rivals(_COSINE_WEIGHT * cosines) - _COSINE_COST)


def twin_evidence(ours: Series, theirs: Series) -> Array:
    """That our beats are theirs, under as much added noise as makes ours the larger."""
    leads = len(ours.grain)
    seen = (np.minimum(ours.grain_size, theirs.grain_size) > 1e-9).reshape(leads, -1, len(BANDS_HZ))
    ratios = np.log(theirs.grain_size / ours.grain_size).reshape(seen.shape) * seen
    by_band = np.exp(2 * ratios.sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1))
    added = ours.grain_size.reshape(seen.shape) ** 2 * (1 - _MOST_KEPT * np.minimum(by_band, 1))
    cells = cell_evidence(ours.departures(), theirs.departures(), added.reshape(leads, 1, -1), TWIN)
    return beyond_rivals(cells / (1 + _FREE_SHARE * math.sqrt(patterning(ours) * patterning(theirs))))


def cell_evidence(ours: Array, theirs: Array, noise: Array, fit: Fit) -> Array:
    """That complex departures, as (leads, beats, cells), differ only by noise of this power.

    Chance is taken to give each of our cells its very size, so only a close fit earns anything.
    """
    total = np.zeros((ours.shape[1], theirs.shape[1]), np.float32)
    for own, other, power in zip(ours[:, :, None], theirs, noise, strict=True):
        blur = power + (fit.share * np.abs(other)) ** 2 + _TINY
        misfit = (fit.tail + 1) * np.log1p(np.abs(own - other) ** 2 / (fit.tail * blur))
        cells = np.log(0.8 + np.abs(own) ** 2 / blur) + fit.credit - misfit
        total += np.vecdot(cells, (own != 0) & (other != 0))
    return np.asarray(total * (_FREE_SHARE * len(ours) ** (_LEADS_POWER - 1)))


def beyond_rivals(evidence: Array) -> Array:
    """A lasting pattern comes in several beats, so a twin counts by how far it beats the next likest."""
    return np.asarray(evidence - np.sort(evidence, axis=1)[:, -2:][:, :1].clip(0))


def patterning(series: Series) -> float:
    """How much more the beats resemble each other than noise would, as breathing or flutter makes them."""
    rows = directions(series.grain)
    rows = rows[rows.any(axis=1)]
    if (count := len(rows)) < 3:
        return 10.0
    # Any two are a little unlike, since they depart from one middle.
    cosines = (rows @ rows.T + 0.7 / (count - 1))[~np.eye(count, dtype=bool)]
    values = np.count_nonzero(rows.any(axis=0)) * len(series.grain) ** (_LEADS_POWER - 1)
    return max(float(cosines @ cosines) / len(cosines) * values - 1.4, 0)
