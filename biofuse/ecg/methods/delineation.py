"""The onset, peak and offset of the P wave, the QRS complex and the T wave, in either polarity.

The QRS complex ends where its slope dies down. P and T are the most prominent bumps once it is cut out,
and each ends at its knee: the point that lies farthest from a chord drawn outwards from its steepest slope.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from biofuse.ecg.analysis import analyse
from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.arrays import Array, between, column, highest, slope, summit, value_at, values_at
from biofuse.samples import Signal

#: The sample of a beat at the middle of its QRS complex.
CENTRE = -int(BEAT_OFFSETS[0])
_SAMPLES = np.arange(len(BEAT_OFFSETS))
_MS = RATE / 1000

_QRS_CORE = 60 * _MS
_QRS_REACH = (110 * _MS, 140 * _MS)
#: The share of the steepest slope below which the complex has not begun, and is over.
_QUIET_SLOPE = (0.08, 0.1)
#: A pause in the slope that is shorter than this is the tip of a wave.
_PAUSE = 5
#: The peak is the R wave unless a downward deflection is this many times as large.
_UPRIGHT_QRS = 2.5
_LONGEST_PR = 290 * _MS
#: When the T wave may peak after the QRS complex, at 60 beats a minute. It scales as the root of RR.
_T_PEAK_SECONDS = (0.14, 0.42)
_NEAR_GUIDE = 20 * _MS
_NEAR_PEAK = 8 * _MS


class Mark(IntEnum):
    """`R` is the highest point of the complex and `QRS_PEAK` its largest deflection, up or down."""

    P_ONSET = 0
    P_PEAK = 1
    P_OFFSET = 2
    QRS_ONSET = 3
    Q = 4
    R = 5
    S = 6
    QRS_OFFSET = 7
    T_ONSET = 8
    T_PEAK = 9
    T_OFFSET = 10
    QRS_PEAK = 11


@dataclass(frozen=True)
class _Shape:
    """A wave's scales, in samples. `upright` is how much likelier it is to point up."""

    smoothing: float
    background: float
    flank: float
    chords: tuple[float, float]
    upright: float


_P = _Shape(smoothing=8 * _MS, background=40 * _MS, flank=65 * _MS, chords=(75 * _MS, 50 * _MS), upright=1.6)
_T = _Shape(
    smoothing=12 * _MS, background=80 * _MS, flank=90 * _MS, chords=(160 * _MS, 100 * _MS), upright=1.3
)


class Waves(NamedTuple):
    """`marks` is (rows, `Mark`), in samples. `signs` is (rows, 2): which way P and T point."""

    marks: Array
    signs: Array


def find_waves(beats: Array, intervals: Array, guide: Waves | None = None) -> Waves:
    """`intervals` is each row's RR in seconds. With a `guide`, P and T are sought near that row of it."""
    onset, offset = _qrs_bounds(beats)
    level = value_at(beats, onset)
    r_peak = summit(beats, onset, offset)
    q_peak, s_peak = summit(-beats, onset, r_peak), summit(-beats, r_peak, offset)
    deflection = beats - column(level)
    qrs_peak = summit(np.maximum(deflection * _UPRIGHT_QRS, -deflection), onset, offset)

    rest = np.where(between(beats, onset, offset), _chord(beats, onset, offset), beats)
    earliest, latest = (CENTRE + seconds * RATE * np.sqrt(intervals) for seconds in _T_PEAK_SECONDS)
    t_span = np.maximum(earliest, offset + 40 * _MS), np.minimum(latest, CENTRE + 0.62 * RATE * intervals)
    p_span = onset - np.minimum(_LONGEST_PR - 40 * _MS, 0.3 * RATE * intervals), onset - 40 * _MS
    p_sign = t_sign = None
    if guide is not None:
        p_span, t_span = (
            (guide.marks[:, peak] - _NEAR_GUIDE, guide.marks[:, peak] + _NEAR_GUIDE)
            for peak in (Mark.P_PEAK, Mark.T_PEAK)
        )
        p_sign, t_sign = guide.signs.T
    *p_wave, p_sign = _wave(rest, _P, p_span, (0, onset), p_sign)
    *t_wave, t_sign = _wave(rest, _T, t_span, (offset, _SAMPLES[-1]), t_sign)
    marks = np.column_stack([*p_wave, onset, q_peak, r_peak, s_peak, offset, *t_wave, qrs_peak])
    return Waves(marks.astype(np.float64), np.column_stack([p_sign, t_sign]))


def guided_marks(beats: Array, average: Array, interval: float, usual: Waves | None = None) -> Array:
    """Marks (beats, leads, `Mark`) for beats (beats, leads, samples) that resemble their `average`.

    One beat is noisy and the average knows nothing of this beat, so the two meet half way. `usual` is the
    average's waves, if they have been found already.
    """
    usual = usual or find_waves(average, np.full(len(average), interval))
    guide = Waves(*(np.tile(part, (len(beats), 1)) for part in usual))
    blended = ((beats + average) / 2).reshape(-1, beats.shape[-1])
    marks = (find_waves(blended, np.full(len(blended), interval), guide).marks + guide.marks) / 2
    # The largest deflection stands clear of any noise, so it is this beat's own.
    rows, near = beats.reshape(blended.shape), guide.marks[:, Mark.QRS_PEAK]
    upward = np.sign(value_at(blended, near) - value_at(blended, marks[:, Mark.QRS_ONSET]))
    marks[:, Mark.QRS_PEAK] = summit(rows * column(upward), near - _NEAR_PEAK, near + _NEAR_PEAK)
    return np.asarray(marks.reshape(*beats.shape[:2], -1))


def _qrs_bounds(beats: Array) -> tuple[Array, Array]:
    steepness = np.abs(slope(beats))
    steepest = highest(steepness, CENTRE - _QRS_CORE, CENTRE + _QRS_CORE)
    activity = maximum_filter1d(steepness, _PAUSE, axis=1)
    noise = column(np.sort(steepness, axis=1)[:, len(_SAMPLES) // 2])
    steepest_slope = column(value_at(steepness, steepest))
    before, after = (activity < share * steepest_slope + noise for share in _QUIET_SLOPE)
    first, last = round(CENTRE - _QRS_REACH[0]), round(CENTRE + _QRS_REACH[1])
    onset = np.where(before & (column(np.minimum(steepest, CENTRE)) > _SAMPLES), _SAMPLES, 0).max(axis=1)
    offset = np.where(after & (column(np.maximum(steepest, CENTRE)) < _SAMPLES), _SAMPLES, last).min(axis=1)
    return np.maximum(onset, first), offset


def _wave(
    rest: Array,
    shape: _Shape,
    span: tuple[Array, Array],
    limits: tuple[Array | int, Array | int],
    sign: Array | None,
) -> tuple[Array, Array, Array, Array]:
    """Onset, peak, offset and sign of the bump that peaks within `span` and lies within `limits`."""
    smooth = gaussian_filter1d(rest, shape.smoothing, axis=1, mode="nearest")
    bump = smooth - gaussian_filter1d(rest, shape.background, axis=1, mode="nearest", truncate=2.5)
    if sign is None:
        up, down = value_at(bump, highest(bump, *span)), -value_at(bump, highest(-bump, *span))
        sign = np.where(shape.upright * up >= down, 1, -1)
    smooth = smooth * column(sign)
    rough = highest(bump * column(sign), *span)
    peak = np.clip(summit(smooth, rough - shape.smoothing, rough + shape.smoothing), *limits)
    rising = slope(smooth)
    rise = highest(rising, np.maximum(peak - shape.flank, limits[0]), peak)
    fall = highest(-rising, peak, np.minimum(peak + shape.flank, limits[1]))
    start, stop = np.maximum(rise - shape.chords[0], limits[0]), np.minimum(fall + shape.chords[1], limits[1])
    onset = highest(_chord(smooth, start, rise) - smooth, start, rise)
    return onset, peak, highest(_chord(smooth, fall, stop) - smooth, fall, stop), sign


def _chord(rows: Array, first: Array, last: Array) -> Array:
    start = value_at(rows, first)
    rate = (value_at(rows, last) - start) / np.maximum(last - first, 1)
    return np.asarray(column(start) + column(rate) * (_SAMPLES - column(first)))


_P_WAVE = slice(Mark.P_ONSET, Mark.P_OFFSET + 1)
#: A P wave is absent, as in atrial fibrillation, unless it stands this many standard errors high.
_P_STANDARD_ERRORS = 6.0


@dataclass(frozen=True, repr=False)
class Delineation:
    """`times` is (beats, leads, `Mark`), in seconds into the signal; NaN where a wave is absent."""

    leads: tuple[str, ...]
    times: Array

    def of(self, mark: Mark) -> Array:
        """One mark's times, shaped (beats, leads)."""
        return self.times[..., mark]


def delineate(signal: Signal) -> Delineation:
    """The waves of each beat in each usable lead, in the best minute. Raises `UnusableSampleError`."""
    analysis = analyse(signal)
    beats, clean = analysis.beats, analysis.traces.clean
    # An ectopic beat is unlike the average, so it is read alone, as the average is.
    odd = clean.take(beats.positions[~beats.kept, None] + BEAT_OFFSETS, axis=1, mode="clip").swapaxes(0, 1)
    rows, leads = np.vstack([beats.average, *odd]), len(clean)
    alone = find_waves(rows, np.full(len(rows), beats.interval))
    usual = Waves(alone.marks[:leads], alone.signs[:leads])
    marks = np.empty((len(beats.positions), leads, len(Mark)))
    marks[beats.kept] = guided_marks(beats.shapes, beats.average, beats.interval, usual)
    marks[~beats.kept] = alone.marks[leads:].reshape(-1, leads, len(Mark))
    marks[:, ~_has_p_wave(beats.shapes, usual.marks), _P_WAVE] = np.nan
    samples = marks - CENTRE + beats.positions[:, None, None]
    samples[(samples < 0) | (samples >= clean.shape[1])] = np.nan
    return Delineation(analysis.leads, analysis.start + samples / RATE)


def _has_p_wave(shapes: Array, marks: Array) -> Array:
    """For each lead, whether the beats agree on a bump at the same place."""
    places = np.tile(marks[:, _P_WAVE], (len(shapes), 1))
    onset, peak, offset = values_at(shapes.reshape(len(places), -1), places).T
    heights = (peak - (onset + offset) / 2).reshape(shapes.shape[:2])
    error = heights.std(axis=0) / np.sqrt(len(shapes))
    return np.asarray(np.abs(heights.mean(axis=0)) > _P_STANDARD_ERRORS * error)
