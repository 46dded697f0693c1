"""Finds where two runs of beats may be one recording, and weighs whether they are.

Evidence is in nats: minus the log of the chance that a living heart repeats itself so closely. Timing gives
most of it for an ordinary heart, and none for a paced one, whose beats' ripple must then agree.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin.diagonals import diagonal_view

Array: TypeAlias = NDArray[Any]

#: Seconds. Rounding and resampling leave this much between two copies of a beat.
_FINEST_TIMING = 1e-5
_EDGE_SLACK = 0.05
#: A wild rhythm may be a pattern that recurs, so an interval counts as no more unforeseeable than this.
_MOST_SURPRISE = 0.015
#: The evidence lost for a beat of the usual shape that has no partner.
_STRAY_COST = 1.5
_LEAST_PAIRED = 0.6
#: Of a beat's ripple values, this share is in effect independent.
_FREE_SHARE = 0.5
#: Breathing and atrial flutter shape the ripple alike on any day: in a few patterns, and to this extent.
_LASTING_PATTERNS = 2
_LASTING_CORRELATION = 0.2
#: The rough evidence of one pair of beats is this many times their ripples' cosine, less the cost.
_COSINE_WEIGHT, _PAIR_COST = 4.0, 0.8


class Run(NamedTuple):
    """Beats in order, each with a ripple of unit length, or zero if it has none."""

    times: Array
    ripple: Array

    def part(self, beats: slice) -> "Run":
        return Run(self.times[beats], self.ripple[beats])


class Alignment(NamedTuple):
    """So many `beats` of one run may be those that lie `offset` places later in another."""

    beats: slice
    offset: int


class Pairs(NamedTuple):
    """The ripples of beats that keep time with each other, and the evidence that their timing gives."""

    ours: Array
    theirs: Array
    timing: float


def surprise(times: Array) -> float:
    """By how many seconds an interval typically departs from the one before."""
    intervals = times[1:] - times[:-1]
    changes = np.abs(intervals[1:] - intervals[:-1])
    return min(max(1.3 * median(changes), _FINEST_TIMING), _MOST_SURPRISE) if len(changes) else _FINEST_TIMING


def median(values: Array) -> float:
    """At a fraction of `np.median`'s overhead."""
    ordered = sorted(values.tolist())
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def unit_rows(rows: Array) -> Array:
    unit: Array = rows / np.sqrt(np.vecdot(rows, rows) + np.float32(1e-30))[..., None]
    return unit


def interval_shares(times: Array) -> Array:
    """The share that each interval has of itself and the one before, which no change of speed alters."""
    intervals = np.abs(times[1:] - times[:-1]).astype(np.float32) + np.float32(1e-6)
    shares: Array = intervals[1:] / (intervals[1:] + intervals[:-1])
    return shares


def timing_evidence(times: Array, misses: Array, tolerance: float) -> Array:
    """Roughly, from the seconds by which the beats at `times` miss others. It overwrites `misses`."""
    misses += tolerance / 2
    np.divide(0.7 * surprise(times) + tolerance / 2, misses, out=misses)
    rough: Array = np.log(misses, out=misses)
    return rough


def alignments(
    ours: Array, theirs: Array, timing: Array, least: float, most: int, first_offset: int | None = None
) -> Iterator[Alignment]:
    """The likeliest stretches that two runs share, wherever they lie in either.

    Args:
        ours: One run's ripple.
        theirs: The other's.
        timing: The `timing_evidence` for each pair of beats. The last, which begin no interval, are left out.
        least: The rough evidence that a stretch needs.
        most: How many stretches to give.
        first_offset: Smaller offsets are not tried.
    """
    count = len(ours)
    cells, diagonals = diagonal_view(count, len(theirs))
    np.matmul(_COSINE_WEIGHT * ours, theirs.T, out=cells)
    cells -= _PAIR_COST
    cells[: timing.shape[0], : timing.shape[1]] += timing
    skipped = 0 if first_offset is None else first_offset + count - 1
    # The best stretch of a diagonal ends where its running sum has risen most above its lowest so far.
    sums = np.zeros((count + 1, diagonals.shape[1] - skipped), dtype=np.float32)
    diagonals[:, skipped:].cumsum(axis=0, out=sums[1:])
    rises = sums - np.minimum.accumulate(sums, axis=0)
    best = rises.max(axis=0)
    for _ in range(most):
        column = int(best.argmax())
        if best[column] < least:
            return
        best[column] = -np.inf
        stop = int(rises[:, column].argmax())
        start = stop - int(sums[stop::-1, column].argmin())
        yield Alignment(slice(start, stop), column + skipped - count + 1)


def pair_beats(
    run: Run, other: Run, expected: Array, tolerance: float, foreseeable: float, fitted: int = 1
) -> Pairs | None:
    """Pair `run`'s beats with those of `other` that lie at the `expected` times. None if too few do.

    Args:
        run: The beats that may be a copy.
        other: Those that they may be a copy of.
        expected: For each of `run`'s beats, a time in `other`.
        tolerance: The seconds by which a partner may miss it.
        foreseeable: The seconds of unevenness that noise and breathing give to a paced heart too.
        fitted: How many numbers, such as a shift and a speed, were chosen to make the times agree.
    """
    span = other.times[0] - _EDGE_SLACK, other.times[-1] + _EDGE_SLACK
    first, last = expected.searchsorted(span).tolist()
    if last - first <= fitted:
        return None
    expected = expected[first:last]
    partners = (other.times[1:] + other.times[:-1]).searchsorted(2 * expected)
    errors = other.times[partners] - expected
    errors -= median(errors)
    paired = np.abs(errors) < tolerance
    count = np.count_nonzero(paired)
    if count <= fitted or count < _LEAST_PAIRED * len(paired):
        return None
    errors = errors[paired]
    error = math.sqrt(errors @ errors / (count - fitted)) + _FINEST_TIMING
    if error > tolerance / 2:  # as loose as chance leaves it
        return None
    ours, theirs = run.ripple[first:last], other.ripple[partners]
    usual = ours.any(axis=1) & theirs.any(axis=1)
    unforeseeable = max(surprise(run.times) - foreseeable, _FINEST_TIMING)
    timing = (count - fitted) * max(math.log(unforeseeable / error) - 0.5, 0)
    strays = _STRAY_COST * np.count_nonzero(usual & ~paired)
    return Pairs(ours[usual & paired], theirs[usual & paired], float(timing - strays))


def ripple_evidence(ours: Array, theirs: Array) -> float:
    """That paired beats' ripples agree by more than lasting patterns explain."""
    if len(ours) < 2:
        return 0.0
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    powers, patterns = np.linalg.eigh(ours.T @ ours + theirs.T @ theirs)
    cap = powers[-1 - min(_LASTING_PATTERNS, len(ours) - 1)] + 1e-4
    damped = patterns * np.sqrt(cap / np.maximum(powers, cap))
    ours, theirs = ours @ damped, theirs @ damped
    correlation = np.vdot(ours, theirs) / math.sqrt(np.vdot(ours, ours) * np.vdot(theirs, theirs) + 1e-8)
    beyond = max(correlation - _LASTING_CORRELATION, 0) / (1 - _LASTING_CORRELATION)
    return float(-ours.size * _FREE_SHARE / 2 * math.log(1.001 - beyond**2))
