"""The one descriptor of a beat: the trace around its QRS complex, in short windows and a few bands.

How a beat departs from the usual one there is its grain: the chance noise of that second, which a living
heart never gives again. Each band is measured against the usual QRS complex, so gain, polarity and filters do
not change it, and no ECG can be rebuilt from it. A cell is one band of one window.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.averaging import BEAT_OFFSETS, median_of
from biofuse.ecg.conditioning import RATE, Floats, qrs_gain

Array: TypeAlias = np.ndarray
Leads: TypeAlias = slice | NDArray[np.intp]

#: Seconds from the QRS complex to the middle of each window. The first is the complex itself.
_CENTRES, _WINDOW_SECONDS = np.array([0, -0.26, -0.16, 0.16, 0.26, 0.36, 0.46]), 0.2
BANDS_HZ = np.array([7, 15, 24, 33, 41])
#: A window is left out if its middle comes this near to another beat's complex.
_CLEARANCE_SECONDS = 0.15
_REACHES, _IS_AFTER = np.abs(_CENTRES[1:]) + _CLEARANCE_SECONDS, (_CENTRES[1:] > 0).astype(np.intp)
_TURNS = (2j * np.pi * BANDS_HZ / RATE).astype(np.complex64)
#: How much each band says of a beat's height, and of its time.
_SAY = (qrs_gain(BANDS_HZ)[:, None] ** 2 * (2 * np.pi * BANDS_HZ[:, None]) ** [0, 1]).astype(np.float32)
_PER_SECOND = (2 * np.pi * BANDS_HZ[:, None]) ** [0, 1]
#: The share of a band's noise that moves the height, and likewise the time. It is measured on white noise.
_IN_PHASE = 0.58
_TINY = np.float32(1e-12)


class Series(NamedTuple):
    """One stretch's beats, at `times` in seconds. Complex values are real and imaginary parts in turn.

    `grain` is (leads, beats, 2 * cells), squeezed into the unit circle, and zero where a cell is left out.
    `usual_grain` is the usual beat's, and `grain_size` a cell's typical size before it was squeezed.
    """

    times: Array
    grain: Floats
    usual_grain: Floats
    grain_size: Floats

    def only(self, leads: Leads) -> "Series":
        return Series(self.times, self.grain[leads], self.usual_grain[leads], self.grain_size[leads])

    def departures(self) -> Array:
        """The grain at its own size, as complex numbers."""
        squeezed = self.grain.view(np.complex64)
        return np.asarray(squeezed * (self.grain_size / (1.005 - np.abs(squeezed))))


def bands_of(shapes: Floats, shifts: Array, speed: float = 1) -> Array:
    """Complex, as (leads, beats, windows, bands), for beats whose complexes lie `shifts` samples late."""
    windows = _AS_RECORDED if speed == 1 else _windows(speed)
    bands: Array = (shapes @ windows).view(np.complex64).reshape(*shapes.shape[:2], len(_CENTRES), -1)
    bands *= np.exp(shifts[:, None, None] * _TURNS)
    return bands


def describe(bands: Array, times: Array, alike: Array) -> tuple[Series, float, float]:
    """The grain of the beats that are `alike`, and the errors that it gives their heights and times.

    The first error is a share of the height, and the second is in seconds.
    """
    leads, count = bands.shape[:2]
    usual = median_of(bands.view(np.float32)[:, alike], axis=1)[:, None].view(np.complex64)
    complexes = usual[:, :, :1] + _TINY
    # Where another beat, or the edge of the recording, reaches into a window, the same may happen any day.
    room = np.concatenate([times[:1], times[1:] - times[:-1], times[-1:] - times[-2]])
    clear = (room.take(np.arange(count)[:, None] + _IS_AFTER) > _REACHES) & alike[:, None]
    departures = (bands - usual)[:, :, 1:] * (clear[:, :, None] / complexes)
    counts = clear.sum(axis=0, dtype=np.float32)[:, None] + _TINY

    say = np.abs(complexes[:, 0, 0, :, None]) ** 2 * _SAY
    errors = np.abs((departures @ say[:, None]).sum(axis=0)) ** 2
    by_window = np.sqrt(_IN_PHASE * errors.sum(axis=0) / counts)[counts[:, 0] >= counts.max() / 2]
    noise, timing_error = (median_of(by_window) / ((say * _PER_SECOND).sum(axis=(0, 1)) + 1e-30)).tolist()

    sizes = np.abs(departures)
    typical = (np.sqrt(sizes).sum(axis=1, keepdims=True) / counts) ** 2 + _TINY
    series = Series(
        times,
        (departures / (typical + sizes)).view(np.float32).reshape(leads, count, -1),
        (usual[:, :, 1:] / complexes).view(np.float32).reshape(leads, 1, -1),
        typical.reshape(leads, 1, -1),
    )
    return series, noise, timing_error


def signs_of_life(bands: Array) -> Array:
    """How the usual beats, as (leads, beats, windows, bands), differ from each other.

    Noise that a forger adds is steady, and the same inside a complex as outside. A body's is neither.
    """
    count = bands.shape[1]
    mean = bands.sum(axis=1, keepdims=True) / count
    strength = np.abs(mean) ** 2
    power = np.abs(bands - mean) ** 2 + 1e-9 * strength.max(axis=(2, 3), keepdims=True) + 1e-30
    logs = np.log(power)
    by_cell = logs.sum(axis=1, keepdims=True) / count
    levels = by_cell[:, :, 1:].sum(axis=2, keepdims=True) / (len(_CENTRES) - 1)
    by_window = (logs - levels)[:, :, 1:].sum(axis=3) / len(BANDS_HZ)
    # The mean of noise is fainter than the noise, unless every beat holds the same.
    overall = np.concatenate([levels, by_cell[:, :, :1] - levels, np.log(strength + power.min()) - levels], 2)
    level, in_complex, own = (means := overall.sum(axis=(0, 1)) / len(bands))[:3]
    signs = [
        *(level - level[2])[[0, 1, 3]].tolist(),
        *in_complex[:4].tolist(),
        -own[1],
        means[3:, 2:].mean(),
        _rms(by_window.sum(axis=2) / (len(_CENTRES) - 1)),
        _rms(by_window),
        _rms((by_cell - levels)[:, :, 1:]),
        math.log(min(count, 30)),
    ]
    return np.array(signs, dtype=np.float32).clip(-12, 12)


def _rms(values: Array) -> float:
    return math.sqrt(np.vdot(values, values) / values.size)


def _windows(speed: float) -> Floats:
    """Real columns that give each window's bands as complex numbers, blind to level and slope."""
    since = (BEAT_OFFSETS * speed / RATE - _CENTRES[:, None])[..., None]
    window = np.cos(np.pi * since / _WINDOW_SECONDS) ** 2 * (np.abs(since) < _WINDOW_SECONDS / 2)
    # A window's phase is that of the first, turned by where its middle lies.
    turns, trend = np.exp(-2j * np.pi * since[0] * BANDS_HZ), since ** [0, 1]
    waves = window * turns * np.exp(2j * np.pi * _CENTRES[:, None, None] * BANDS_HZ)
    waves -= window * trend @ (np.linalg.pinv(trend.mT @ (window * trend)) @ (trend.mT @ waves))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True) + _TINY
    return np.hstack(list(waves)).astype(np.complex64).view(np.float32)


_AS_RECORDED = _windows(1)
