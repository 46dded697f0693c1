"""From a recording at any rate and gain to clean traces at one rate.

One Fourier transform removes wander and hum, resamples, and splits off the QRS band. It shifts no phase.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

RATE = 250
WANDER_HZ = 0.6
#: Neither 50 nor 60 Hz hum passes this edge, and a 100 Hz recorder looks like any other.
LOW_PASS_EDGE_HZ = (36.0, 47.0)
MAINS_HZ = (50.0, 60.0)
QRS_BAND_HZ = (6.0, 26.0)
#: Amplifiers often start or stop with a step of several millivolts.
_SETTLING_SECONDS = 0.03
_MARGIN_SECONDS = 0.8
_AUDIBLE_HZ = 65
_JOLT_SECONDS = 0.25
_JOLT_OVER_BEAT = 3.0


@dataclass(frozen=True, repr=False)
class Traces:
    """Arrays of shape (leads, samples) at `RATE`, with one gain for all leads.

    `audible` is each lead's power above the mains frequencies, over the clean trace's.
    """

    clean: Floats
    qrs_band: Floats
    audible: Floats

    def only(self, leads: list[int]) -> "Traces":
        if len(leads) == len(self.clean):
            return self
        return Traces(self.clean[leads], self.qrs_band[leads], self.audible[leads])


def condition(columns: np.ndarray, fs: float) -> Traces:
    """Filter and resample `columns`, shaped (samples, leads). Gaps are bridged; a dead lead gives zeros."""
    leads = bridge_gaps(np.array(columns.T, dtype=np.float64, order="C"))
    length, settling = leads.shape[1], int(_SETTLING_SECONDS * fs)
    settled = leads[:, settling : length - settling]
    settled = settled - settled[:, :1]

    plan = _plan(length, fs)
    looped = np.zeros((len(leads), plan.padded), dtype=np.float32)
    np.divide(settled, np.abs(settled).max() or 1.0, out=looped[:, settling : length - settling])
    # The transform sees a loop: glide from the last value back to the first.
    looped[:, length - settling :] = looped[:, length - settling - 1, None] * plan.glide
    spectrum = np.fft.rfft(looped, norm="forward")
    filtered = spectrum[:, : plan.gains.shape[-1]] * plan.gains
    both = np.fft.irfft(filtered, plan.resampled)[..., : int(length * RATE / fs)]
    above = spectrum[:, plan.resampled * _AUDIBLE_HZ // RATE :]
    below = np.vecdot(filtered[0], filtered[0]).real / plan.resampled**2
    return Traces(clean=both[0], qrs_band=both[1], audible=np.vecdot(above, above).real / (below + 1e-30))


def without_jolts(columns: np.ndarray, fs: float) -> np.ndarray | None:
    """The recording held level wherever it swings far beyond its usual beats; None if it never does."""
    leads = bridge_gaps(np.array(columns.T, dtype=np.float64))
    starts = np.arange(0, leads.shape[1], int(_JOLT_SECONDS * fs))
    swings = np.maximum.reduceat(leads, starts, axis=1) - np.minimum.reduceat(leads, starts, axis=1)
    with_a_beat = np.maximum.reduceat(swings, np.arange(0, len(starts), 6), axis=1)
    wild = swings > _JOLT_OVER_BEAT * np.median(with_a_beat, axis=1, keepdims=True)
    if not wild.any():
        return None
    wild |= np.pad(wild[:, 1:], ((0, 0), (0, 1))) | np.pad(wild[:, :-1], ((0, 0), (1, 0)))
    steps = np.diff(leads, prepend=leads[:, :1])
    steps[np.repeat(wild, np.diff(starts, append=leads.shape[1]), axis=1)] = 0
    return steps.cumsum(axis=1).T


def bridge_gaps(leads: NDArray[np.float64]) -> NDArray[np.float64]:
    known = np.isfinite(leads)
    if not known.all():
        for lead, good in zip(leads, known, strict=True):
            gaps, rest = np.flatnonzero(~good), np.flatnonzero(good)
            lead[gaps] = np.interp(gaps, rest, lead[rest]) if len(rest) else 0
    return leads


def passband(hz: NDArray[np.float64]) -> NDArray[np.float64]:
    """The low-pass filter's gain at these frequencies."""
    start, stop = LOW_PASS_EDGE_HZ
    return np.cos(np.pi / 2 * np.clip((hz - start) / (stop - start), 0, 1)) ** 2


def qrs_gain(hz: np.ndarray) -> NDArray[np.float64]:
    """The gain of the filter that splits off the QRS band."""
    low, high = QRS_BAND_HZ
    return np.asarray(hz**4 / (hz**4 + low**4) / (1 + (hz / high) ** 4))


@dataclass(frozen=True)
class _Plan:
    padded: int
    resampled: int
    glide: Floats
    gains: NDArray[np.complex64]


@lru_cache(maxsize=32)
def _plan(length: int, fs: float) -> _Plan:
    # Whole seconds keep both transform lengths whole, and nearly always quick to factor.
    seconds = int(np.ceil(length / fs + _MARGIN_SECONDS))
    padded, resampled = round(seconds * fs), seconds * RATE
    hz = np.arange(min(int(LOW_PASS_EDGE_HZ[1] * seconds), padded // 2) + 1) / seconds
    passed = passband(hz)
    for mains in MAINS_HZ:
        folded = abs(mains - fs * round(mains / fs))  # a slow recorder folds hum down into the band
        passed *= 1 - np.exp(-(((hz - folded) / 0.8) ** 4))
    clean = hz**4 / (hz**4 + WANDER_HZ**4)
    fall = np.cos(np.linspace(0, np.pi / 2, padded - length)) ** 2
    glide = np.r_[np.ones(int(_SETTLING_SECONDS * fs)), fall]
    gains = resampled * np.stack([clean * passed, qrs_gain(hz) * passed])[:, None]
    return _Plan(padded, resampled, glide.astype(np.float32), gains.astype(np.complex64))
