"""From a stethoscope's signal to one clean channel and its envelope."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, signal

from biofuse import InputError, Signal, UnusableSampleError
from biofuse.plugin import is_near_silence

Floats = NDArray[np.float64]

RATE = 1000
ENVELOPE_RATE = 100
STEP = RATE // ENVELOPE_RATE
MIN_SECONDS, MAX_SECONDS = 4, 60
#: So much of a long recording is read, and remembered against replay.
READ_SECONDS = 240

_LOWEST_RATE, _HIGHEST_RATE = 800, 400_000
_CHANNEL_NAMES = ("pcg", "phono", "sound", "steth")
_MOST_MISSING = 0.25
#: Each of these bands gets an equal say in the envelope, whatever the stethoscope's response.
_ENVELOPE_BANDS_HZ = ((25, 50), (45, 90), (80, 180))
_WINDOW, SPECTRUM_HZ = signal.get_window("hann", 256), fft.rfftfreq(256, 1 / RATE)
_SMOOTHING = signal.windows.gaussian(97, 0.012 * RATE).astype(np.float32)


def waveform(sample: Signal) -> Floats:
    """The first minute of the heart-sound channel at `RATE`, with unit variance and gaps bridged."""
    channel = _own_channel(sample)
    if not _LOWEST_RATE <= sample.fs <= _HIGHEST_RATE:
        raise UnusableSampleError(
            "wrong_rate",
            f"{sample.fs:g} Hz is not a sampling rate for heart sounds. Record at 1 to 48 kHz.",
        )
    if sample.seconds < MIN_SECONDS:
        raise UnusableSampleError(
            "too_short", f"The recording lasts {sample.seconds:.1f} s. Record 8 s or more."
        )
    values = sample.columns[: round(MAX_SECONDS * sample.fs), channel]
    known = np.isfinite(values)
    if known.mean() < 1 - _MOST_MISSING or is_near_silence(values[known]):
        raise UnusableSampleError(
            "silent",
            "The recording is silent, or nearly, or is mostly missing. Check that the stethoscope is on.",
        )
    return standardised(values, sample.fs)


def whole_waveform(sample: Signal) -> Floats:
    """All that is read of a sample whose first minute `waveform` accepted."""
    return standardised(sample.columns[: round(READ_SECONDS * sample.fs), _own_channel(sample)], sample.fs)


def standardised(values: np.ndarray, fs: float) -> Floats:
    known = np.isfinite(values)
    values = values[known].astype(np.float64)
    values /= np.abs(values).max()
    values -= values.mean()
    if not known.all():
        values = np.interp(np.arange(len(known)), np.flatnonzero(known), values)
    if fs != RATE:
        values = signal.resample(values, round(len(values) * RATE / fs))
    return np.asarray(values / (values.std() + 1e-30))


def bands(wave: Floats, *edges: tuple[float, float]) -> NDArray[np.complex64]:
    """The analytic signal between each pair of frequencies, with no delay."""
    # Mirrored ends keep the two edges from ringing into each other.
    padded = np.pad(wave.astype(np.float32), RATE // 2, "reflect", reflect_type="odd")
    size = fft.next_fast_len(len(padded))
    analytic = fft.ifft(fft.rfft(padded, size) * _gains(size, edges), size, overwrite_x=True)
    return np.asarray(analytic[:, RATE // 2 : RATE // 2 + len(wave)])


@lru_cache(maxsize=8)
def _gains(size: int, edges: tuple[tuple[float, float], ...]) -> NDArray[np.float32]:
    powers = fft.rfftfreq(size, 1 / RATE) ** 6 / np.array(edges, float).T[..., None] ** 6
    rising, falling = powers.astype(np.float32)
    return np.asarray(2 * rising / (1 + rising) / (1 + falling))


def spectra(wave: Floats) -> Floats:
    """The power density at `SPECTRUM_HZ`, in windows that overlap by half."""
    frames = sliding_window_view(wave, len(_WINDOW))[:: len(_WINDOW) // 2]
    found = fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * _WINDOW)
    return np.asarray(np.abs(found) ** 2 * (2 / RATE / (_WINDOW @ _WINDOW)))


def envelope(wave: Floats) -> Floats:
    """How loud the heart sounds are at `ENVELOPE_RATE`, where the typical moment is about 1."""
    margins = (0, 0), (len(_SMOOTHING) // 2,) * 2
    amplitudes = np.pad(np.abs(bands(wave, *_ENVELOPE_BANDS_HZ)), margins, "symmetric")
    windows = sliding_window_view(amplitudes, len(_SMOOTHING), axis=1)[:, ::STEP]
    loudness = np.vecdot(windows, _SMOOTHING).astype(np.float64)
    loudness /= (np.median(loudness, axis=1) + 1e-3 * loudness.mean(axis=1) + 1e-30)[:, None]
    return np.asarray(loudness.prod(axis=0) ** (1 / len(loudness)))


def _own_channel(sample: Signal) -> int:
    names = [name.strip().lower() for name in sample.channels or ()]
    named = [at for at, name in enumerate(names) if any(word in name for word in _CHANNEL_NAMES)]
    if named:
        return named[0]
    if names and all(name.startswith(("ecg", "ekg")) for name in names):
        raise UnusableSampleError("not_heart_sound", "It is labelled as an ECG. Check the channel.")
    if len(names) > 1 and any(names):
        raise InputError(
            f"None of the channels {sample.channels} is named PCG. Say which to use: channel=..."
        )
    # A sound card fills its other channel with a copy or with near silence.
    first = sample.columns[: round(MIN_SECONDS * sample.fs)]
    start = np.nan_to_num(first.astype(np.float64), posinf=0, neginf=0)
    return int(np.ptp(start / 2, axis=0).argmax()) if len(start) else 0
