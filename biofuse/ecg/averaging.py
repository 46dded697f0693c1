"""Aligns a record's beats on its own usual beat, drops the unlike ones, and averages the rest."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.conditioning import RATE, Floats, Traces

#: The averaged beat's samples, counted from the middle of the QRS complex.
BEAT_OFFSETS = np.arange(int(-0.34 * RATE), int(0.58 * RATE))
_QRS_OFFSETS = np.arange(int(-0.08 * RATE), int(0.08 * RATE) + 1)
_SHIFTS = np.arange(int(-0.06 * RATE), int(0.06 * RATE) + 1)
#: From the P wave to the T wave at any heart rate, and short of the neighbours at most.
_CORE = slice(int(0.16 * RATE), int(0.70 * RATE))
_TREND = np.linalg.qr(np.vander(np.arange(_CORE.stop - _CORE.start), 2))[0].astype(np.float32)
_NEIGHBOURS = np.array([[-1], [0], [1]])
#: From three neighbours: the middle one, the slope and the bend.
_PARABOLA = np.array([[0, 1, 0], [-0.5, 0, 0.5], [-1, 2, -1]], dtype=np.float32)
#: A beat counts as whole with up to 0.1 s of it outside the recording.
_WHOLE_FROM, _WHOLE_UNTIL = 1 - BEAT_OFFSETS[0] - RATE // 10, BEAT_OFFSETS[-1] - RATE // 10
_PREMATURE_SHARE, _LESS_SAY = 0.85, 0.6
_UNLIKE_QRS = 0.8
_OUTLYING_RESIDUAL = 6.0
_TINY = np.float32(1e-20)


@dataclass(frozen=True, repr=False)
class Beats:
    """The beats of one stretch of ECG.

    Attributes:
        positions: Every beat's sample at `RATE`, aligned.
        shifts: The fraction of a sample by which each lies later than that.
        heights: Each one's height in the summed `fits`.
        bends: How sharply the summed `fits` peak at each, in height per sample squared.
        alike: Which of them have the usual QRS complex.
        kept: Which of those went into the average.
        shapes: The kept beats, as (beats, leads, `BEAT_OFFSETS`).
        average: Their weighted mean, as (leads, `BEAT_OFFSETS`).
        scatter: For each lead, the power by which a kept beat departs from the average, over the average's.
        interval: The median time between beats, in seconds.
        fits: For each lead, how much of the usual QRS complex is there at each sample.
    """

    positions: NDArray[np.intp]
    shifts: Floats
    heights: Floats
    bends: Floats
    alike: NDArray[np.bool_]
    kept: NDArray[np.bool_]
    shapes: Floats
    average: Floats
    scatter: Floats
    interval: float
    fits: Floats


def average_beats(traces: Traces, found: NDArray[np.intp]) -> Beats | None:
    """None when fewer than two beats lie whole inside the traces."""
    first, last = found.searchsorted((_WHOLE_FROM, traces.clean.shape[1] - _WHOLE_UNTIL)).tolist()
    if last - first < 2:
        return None
    intervals = (found[1:] - found[:-1]).tolist()
    usual = _usual_qrs(traces.qrs_band, found, intervals)
    fits = np.array([np.correlate(*pair, "same") for pair in zip(traces.qrs_band, usual, strict=True)])
    fit = fits[0] if len(fits) == 1 else fits.sum(axis=0)
    positions = fit.take(found[:, None] + _SHIFTS, mode="clip").argmax(axis=1) + found + _SHIFTS[0]
    # A parabola through three samples gives the peak between them.
    peak, slopes, bends = _PARABOLA @ fit.take(positions + _NEIGHBOURS, mode="clip")
    bends = np.maximum(bends, 2 * np.abs(slopes) + _TINY)
    shifts = slopes / bends

    complexes = _complexes(traces.qrs_band, positions)
    likeness = peak / np.sqrt(np.vecdot(complexes, complexes) + _TINY)
    best = sorted(likeness[first:last].tolist())
    alike = likeness >= min(_UNLIKE_QRS * best[len(best) * 3 // 4], best[-2])
    chosen = alike[first:last].nonzero()[0] + first
    shapes = cut_around(traces.clean, positions[chosen], BEAT_OFFSETS)

    cores = shapes[..., _CORE]
    cores = cores - cores @ _TREND @ _TREND.T
    middle = _middle(cores)
    cores -= middle
    residuals = np.vecdot(cores, cores) / (np.vecdot(middle, middle) + _TINY)
    typical = _middle(residuals) + 1e-3
    outlying = residuals @ (1 / typical)
    if outlying.max() > _OUTLYING_RESIDUAL * len(typical):
        ordinary = outlying <= max(_OUTLYING_RESIDUAL * len(typical), np.sort(outlying)[1])
        chosen, shapes, residuals = chosen[ordinary], shapes[ordinary], residuals[ordinary]
    kept = np.zeros(len(found), dtype=bool)
    kept[chosen] = True

    shares = 1 / (residuals + typical)[:, :, None]
    if min(intervals) - _QRS_OFFSETS[-1] <= BEAT_OFFSETS[-1]:
        # Where the next complex comes early, the other beats speak for the rest of this one.
        room = np.array([*intervals, len(BEAT_OFFSETS)])[chosen, None, None] - _QRS_OFFSETS[-1]
        shares = np.where(room > BEAT_OFFSETS, shares, 0.01 * shares)
    return Beats(
        positions=positions,
        shifts=shifts,
        heights=peak + shifts * slopes / 2,
        bends=bends,
        alike=alike,
        kept=kept,
        shapes=shapes,
        average=(shares * shapes).sum(axis=0) / shares.sum(axis=0),
        scatter=typical,
        interval=median(intervals) / RATE,
        fits=fits,
    )


def _usual_qrs(qrs_band: Floats, found: NDArray[np.intp], intervals: list[int]) -> Floats:
    """The shape that most beats share. In bigeminy half do, so premature beats have less say."""
    complexes = _complexes(qrs_band, found)
    complexes /= np.sqrt(np.vecdot(complexes, complexes) + _TINY)[:, None]
    support = np.maximum(complexes @ complexes.T, 0)
    support *= support
    say = [_LESS_SAY if before < _PREMATURE_SHARE * after else 1 for before, after in pairwise(intervals)]
    votes = np.vecdot(support, support) * [_LESS_SAY, *say, _LESS_SAY]
    usual: Floats = support[votes.argmax()] ** 2 @ complexes
    return usual.reshape(len(qrs_band), -1)


def _complexes(qrs_band: Floats, positions: NDArray[np.intp]) -> Floats:
    """A row for each beat, with its leads end to end."""
    return cut_around(qrs_band, positions, _QRS_OFFSETS).reshape(len(positions), -1)


def cut_around(leads: Floats, positions: NDArray[np.intp], offsets: NDArray[np.intp]) -> Floats:
    return leads.take(positions[:, None] + offsets, axis=1, mode="clip").swapaxes(0, 1)


def _middle(values: Floats) -> Floats:
    """The median along the first axis, at a fraction of `np.median`'s overhead."""
    ordered = np.sort(values, axis=0)
    middle: Floats = (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    return middle
