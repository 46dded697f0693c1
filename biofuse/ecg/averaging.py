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
#: A beat may move by any of these but the first and the last, which are only neighbours.
_SHIFTS = np.arange(int(-0.06 * RATE) - 1, int(0.06 * RATE) + 2)
_SEARCHED = np.arange(_QRS_OFFSETS[0] + _SHIFTS[0], _QRS_OFFSETS[-1] + _SHIFTS[-1] + 1)
#: For each searched sample and each shift, its place in the complex, and whether that lies inside.
_PLACES = (_SEARCHED[:, None] - _SHIFTS - _QRS_OFFSETS[0]).clip(-1, len(_QRS_OFFSETS))
_INSIDE = ((_PLACES >= 0) & (len(_QRS_OFFSETS) > _PLACES)).astype(np.float32)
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
    """The beats of one stretch of ECG, and the median `interval` between them in seconds.

    Each lies at its sample in `positions`, plus a fraction in `shifts`, and `heights` says how much of the
    usual QRS complex it holds. `every` is shaped (beats, leads, `BEAT_OFFSETS`). Those that are `alike` have
    the usual complex, and the ones `kept` of them give the `average`. `scatter` is, for each lead, the power
    by which a kept beat departs from that, over its own.
    """

    positions: NDArray[np.intp]
    shifts: Floats
    heights: Floats
    alike: NDArray[np.bool_]
    kept: NDArray[np.bool_]
    every: Floats
    average: Floats
    scatter: Floats
    interval: float

    @property
    def shapes(self) -> Floats:
        """The kept beats."""
        return self.every[self.kept]


def average_beats(traces: Traces, found: NDArray[np.intp]) -> Beats | None:
    """None when fewer than two beats lie whole inside the traces."""
    first, last = found.searchsorted((_WHOLE_FROM, traces.clean.shape[1] - _WHOLE_UNTIL)).tolist()
    if last - first < 2:
        return None
    intervals = (found[1:] - found[:-1]).tolist()
    searched = cut_around(traces.qrs_band, found, _SEARCHED)
    usual = _usual_qrs(searched[..., -_SHIFTS[0] : _SHIFTS[0]], intervals)
    rows, each = searched.reshape(len(found), -1), np.arange(len(found))
    fits = rows @ (usual.take(_PLACES, axis=1, mode="clip") * _INSIDE).reshape(-1, len(_SHIFTS))
    moves = fits[:, 1:-1].argmax(axis=1) + 1
    positions = found + _SHIFTS[moves]
    # A parabola through three samples gives the peak between them.
    peak, slopes, bends = _PARABOLA @ fits[each, moves + _NEIGHBOURS]
    shifts = slopes / np.maximum(bends, 2 * np.abs(slopes) + _TINY)
    likeness = peak / np.sqrt(np.vecdot((searched * searched).sum(axis=1), _INSIDE.T[moves]) + _TINY)
    best = sorted(likeness[first:last].tolist())
    alike = likeness >= min(_UNLIKE_QRS * best[len(best) * 3 // 4], best[-2])
    chosen = alike[first:last].nonzero()[0] + first
    every = cut_around(traces.clean, positions, BEAT_OFFSETS)
    shapes = every[chosen]

    cores = shapes[..., _CORE]
    cores = cores - cores @ _TREND @ _TREND.T
    middle = median_of(cores)
    cores -= middle
    residuals = np.vecdot(cores, cores) / (np.vecdot(middle, middle) + _TINY)
    typical = median_of(residuals) + 1e-3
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
        alike=alike,
        kept=kept,
        every=every,
        average=(shares * shapes).sum(axis=0) / shares.sum(axis=0),
        scatter=typical,
        interval=median(intervals) / RATE,
    )


def _usual_qrs(cut: Floats, intervals: list[int]) -> Floats:
    """The shape that most beats share. In bigeminy half do, so premature beats have less say."""
    complexes = cut.reshape(len(cut), -1)
    complexes = complexes / np.sqrt(np.vecdot(complexes, complexes) + _TINY)[:, None]
    support = np.maximum(complexes @ complexes.T, 0)
    support *= support
    say = [_LESS_SAY if before < _PREMATURE_SHARE * after else 1 for before, after in pairwise(intervals)]
    votes = np.vecdot(support, support) * [_LESS_SAY, *say, _LESS_SAY]
    usual: Floats = support[votes.argmax()] ** 2 @ complexes
    return usual.reshape(cut.shape[1:])


def cut_around(leads: Floats, positions: NDArray[np.intp], offsets: NDArray[np.intp]) -> Floats:
    return leads.take(positions[:, None] + offsets, axis=1, mode="clip").swapaxes(0, 1)


def median_of(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """At a fraction of `np.median`'s overhead."""
    ordered, count = np.sort(values, axis=axis).swapaxes(0, axis), values.shape[axis]
    return np.asarray((ordered[(count - 1) // 2] + ordered[count // 2]) / 2)
