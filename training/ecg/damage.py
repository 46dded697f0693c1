"""Damage that an enrolment and a probe may share, which makes strangers' hearts look alike."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

from biofuse import Signal, UnusableSampleError, read
from biofuse.ecg import Ecg

Damage = Callable[[Signal, np.random.Generator], Signal]
_NOISE_RATE = 360


def _with(signal: Signal, columns: np.ndarray) -> Signal:
    return replace(signal, samples=columns.reshape(signal.samples.shape))


def _centred(signal: Signal) -> np.ndarray:
    return np.nan_to_num(signal.columns - np.nanmedian(signal.columns, axis=0))


def _height(columns: np.ndarray) -> np.ndarray:
    """Of each lead's QRS complexes, whatever its wander: about four times their steepest step."""
    return 4 * np.percentile(np.abs(np.diff(columns, axis=0)), 99, axis=0)


@cache
def _recorded_noise(kind: str, fs: int) -> np.ndarray:
    noise = read(Path(os.environ["BIOFUSE_DATA"]) / "nstdb" / f"{kind}.hea").columns[:, 0]
    return resample_poly((noise - noise.mean()) / noise.std(), fs, _NOISE_RATE)


def noisy(signal: Signal, rng: np.random.Generator, kind: str, share: float) -> Signal:
    columns = _centred(signal)
    recorded = _recorded_noise(kind, round(signal.fs))
    starts = rng.integers(len(recorded), size=columns.shape[1])
    noise = recorded.take(starts + np.arange(len(columns))[:, None], mode="wrap")
    return _with(signal, columns + share * _height(columns) * noise)


def filtered(signal: Signal, _: np.random.Generator, kind: str, hertz: float | tuple[float, float]) -> Signal:
    """Causal, as a device's own filter is."""
    sections = butter(2, hertz, kind, fs=signal.fs, output="sos")
    return _with(signal, sosfilt(sections, _centred(signal), axis=0))


def clipped(signal: Signal, _: np.random.Generator, share: float) -> Signal:
    columns = _centred(signal)
    limit = np.quantile(np.abs(columns), 1 - share, axis=0)
    return _with(signal, columns.clip(-limit, limit))


def shortened(signal: Signal, _: np.random.Generator, seconds: float) -> Signal:
    return replace(signal, samples=signal.samples[: round(seconds * signal.fs)])


def tall_t(signal: Signal, _: np.random.Generator) -> Signal:
    """The same T wave for everyone, taller than the R wave, as some electrode positions give."""
    ecg, columns = Ecg(), _centred(signal)
    try:
        beats = ecg.beat_times(ecg.extract(signal))
    except UnusableSampleError:
        return signal
    since = np.arange(len(columns))[:, None] / signal.fs - beats - 0.26
    waves = np.exp(-0.5 * (since / 0.045) ** 2).sum(axis=1, keepdims=True)
    return _with(signal, columns + 1.3 * np.quantile(np.abs(columns), 0.995, axis=0) * waves)


def disguised(signal: Signal, _: np.random.Generator) -> Signal:
    """With the rate, unit and lead of the hospital's records, so that only the beats can differ."""
    lead = resample_poly(_centred(signal)[:, 0], 100, round(signal.fs), padtype="line")
    return Signal(lead / (_height(lead) or 1), 100, "I")


def only_leads(signal: Signal, _: np.random.Generator, leads: tuple[str, ...]) -> Signal:
    return signal.pick([signal.channels.index(lead) for lead in leads])


DAMAGE: dict[str, Damage] = {
    "muscle noise": partial(noisy, kind="ma", share=0.15),
    "electrode motion": partial(noisy, kind="em", share=0.2),
    "low-pass at 15 Hz": partial(filtered, kind="lowpass", hertz=15),
    "band of 5 to 25 Hz": partial(filtered, kind="bandpass", hertz=(5, 25)),
    "clipped": partial(clipped, share=0.03),
    "6 s": partial(shortened, seconds=6),
    "a tall T wave": tall_t,
    "disguised as the hospital's": disguised,
}
#: For records of twelve leads.
LEAD_SUBSETS: dict[str, Damage] = {
    " and ".join(leads): partial(only_leads, leads=leads)
    for leads in [("V5", "V6"), ("V1",), ("II",), ("I", "II"), ("V1", "V2", "V3")]
}
