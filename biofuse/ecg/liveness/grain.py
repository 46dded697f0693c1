"""The grain of single beats: the trace around the QRS complex, in short windows and a few bands.

How a beat's grain departs from the usual is the chance noise of that second, which a living heart never gives
again. Each band is measured against the usual QRS complex, so gain, polarity and filters do not change
it, and no ECG can be rebuilt from it.
"""

import math

import numpy as np

from biofuse.ecg.conditioning import RATE, Floats
from biofuse.ecg.liveness.repeats import Array

#: Seconds from the QRS complex to the middle of each window. The first is the complex itself.
_CENTRES, _WINDOW_SECONDS = (0, -0.26, -0.16, 0.16, 0.26, 0.36, 0.46), 0.2
BANDS_HZ = np.array([7, 15, 24, 33, 41])
#: A window is left out if its middle comes this near to another beat's complex.
_CLEARANCE_SECONDS = 0.15
_REACHES, _IS_AFTER = np.abs(_CENTRES[1:]) + _CLEARANCE_SECONDS, np.greater(_CENTRES[1:], 0).astype(np.intp)
_TURNS = (2j * np.pi * BANDS_HZ / RATE).astype(np.complex64)
_OFFSETS = np.arange(-90, 141, 2)
_TINY = np.float32(1e-12)


def _windows() -> Array:
    """Real columns that give each window's bands as complex numbers, blind to level and slope."""
    columns = []
    for centre in _CENTRES:
        since = _OFFSETS / RATE - centre
        window = np.cos(np.pi * since / _WINDOW_SECONDS) ** 2 * (np.abs(since) < _WINDOW_SECONDS / 2)
        waves = window[:, None] * np.exp(-2j * np.pi * since[:, None] * BANDS_HZ)
        trend = np.vander(since, 2)
        weighted = window[:, None] * trend
        waves -= weighted @ np.linalg.solve(trend.T @ weighted, trend.T @ waves)
        columns.append(waves / np.linalg.norm(waves, axis=0))
    return np.hstack(columns).astype(np.complex64).view(np.float32)


_WINDOWS = _windows()


def bands_of(clean: Floats, positions: Array, shifts: Array) -> Array:
    """Complex, as (leads, beats, windows, bands), for beats that lie `shifts` samples after `positions`."""
    shapes = clean.take(positions[:, None] + _OFFSETS, axis=1, mode="clip")
    bands: Array = (
        (shapes @ _WINDOWS).view(np.complex64).reshape(len(clean), len(positions), len(_CENTRES), -1)
    )
    bands *= np.exp(shifts[:, None, None] * _TURNS)
    return bands


def grain_of(bands: Array, times: Array, alike: Array) -> tuple[Array, Array, Array]:
    """The grain of the beats that are `alike`. Complex values are given as real and imaginary parts in turn.

    Returns:
        Each beat's departure from the usual grain, as (leads, beats, 2 * cells), squeezed into the unit
        circle so that no artefact outweighs the rest; the usual grain, as (leads, 1, 2 * cells); and the
        typical size of a departure, as (leads, 1, cells).
    """
    leads, count = bands.shape[:2]
    ordered = np.sort(bands.view(np.float32)[:, alike], axis=1)
    half = ordered.shape[1] // 2
    usual = (ordered[:, half, None] + ordered[:, -half - 1, None]).view(np.complex64) / 2
    complexes = usual[:, :, :1] + _TINY
    departures = (bands - usual)[:, :, 1:] / complexes
    # Where another beat, or the edge of the recording, reaches into a window, the same may happen any day.
    room = np.zeros(count + 1)
    room[1:-1] = times[1:] - times[:-1]
    room[0], room[-1] = times[0], room[-2]
    clear = (room.take(np.arange(count)[:, None] + _IS_AFTER) > _REACHES) & alike[:, None]
    departures *= clear[:, :, None]
    sizes = np.abs(departures)
    counts = clear.sum(axis=0, dtype=np.float32)[:, None] + _TINY
    typical = (np.sqrt(sizes).sum(axis=1, keepdims=True) / counts) ** 2 + _TINY
    departures /= typical + sizes
    return (
        departures.view(np.float32).reshape(leads, count, -1),
        (usual[:, :, 1:] / complexes).view(np.float32).reshape(leads, 1, -1),
        typical.reshape(leads, 1, -1),
    )


def signs_of_life(bands: Array) -> Array:
    """How one lead's usual beats, as (beats, windows, bands), differ from each other.

    Noise that a forger adds is steady, and the same inside a complex as outside. A body's is neither.
    """
    mean = bands.sum(axis=0) / len(bands)
    power = np.abs(bands - mean) ** 2 + 1e-9 * np.abs(mean[0]).max() ** 2 + 1e-30
    logs = np.log(power)
    by_cell = logs.sum(axis=0) / len(bands)
    levels = by_cell[1:].sum(axis=0) / (len(by_cell) - 1)
    over_level = logs[:, 1:] - levels
    # The mean of noise is fainter than the noise, unless every beat holds the same.
    frozen = np.log(np.abs(mean[1:, 2:]) ** 2 + power[:, 1:, 2:].min()) - levels[2:]
    signs = [
        *(levels[[0, 1, 3]] - levels[2]),
        *(by_cell[0] - levels)[:4],
        levels[1] - np.log(np.abs(mean[0, 1]) ** 2 + 1e-30),
        frozen.mean(),
        over_level.mean(axis=(1, 2)).std(),
        over_level.mean(axis=2).std(),
        (by_cell[1:] - levels).std(),
        math.log(min(len(bands), 30)),
    ]
    return np.array(signs, dtype=np.float32).clip(-12, 12)
