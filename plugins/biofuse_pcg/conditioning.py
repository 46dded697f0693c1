"""From a stethoscope's signal to one clean channel and its envelope."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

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
_ENVELOPE_SMOOTHING_SECONDS = 0.012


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
    return _standardised(values, sample.fs)


def whole_waveform(sample: Signal) -> Floats:
    """All that is read of a sample whose first minute `waveform` accepted."""
    return _standardised(sample.columns[: round(READ_SECONDS * sample.fs), _own_channel(sample)], sample.fs)


def _standardised(values: NDArray[Any], fs: float) -> Floats:
    known = np.isfinite(values)
    present = values[known].astype(np.float64)
    present /= np.abs(present).max()
    values = np.interp(np.arange(len(values)), np.flatnonzero(known), present - present.mean())
    if fs != RATE:
        values = signal.resample(values, round(len(values) * RATE / fs))
    return np.asarray(values / (values.std() + 1e-30))


def band(wave: Floats, low: float, high: float) -> NDArray[np.complex128]:
    """The analytic signal between two frequencies, with no delay."""
    # Mirrored ends keep the two edges from ringing into each other.
    padded = np.pad(wave, RATE // 2, "reflect", reflect_type="odd")
    size = fft.next_fast_len(len(padded))
    hertz = fft.rfftfreq(size, 1 / RATE)
    rising = (hertz / low) ** 6
    analytic = fft.ifft(
        fft.rfft(padded, size) * (2 * rising / (1 + rising) / (1 + (hertz / high) ** 6)), size
    )
    return np.asarray(analytic[RATE // 2 : RATE // 2 + len(wave)])


def envelope(wave: Floats) -> Floats:
    """How loud the heart sounds are at `ENVELOPE_RATE`, where the typical moment is about 1."""
    loudness = []
    for low, high in _ENVELOPE_BANDS_HZ:
        amplitude = ndimage.gaussian_filter1d(
            np.abs(band(wave, low, high)), _ENVELOPE_SMOOTHING_SECONDS * RATE
        )
        loudness.append(amplitude[::STEP] / (np.median(amplitude) + 1e-3 * amplitude.mean() + 1e-30))
    return np.asarray(np.prod(loudness, axis=0) ** (1 / len(loudness)))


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
    start = np.nan_to_num(
        sample.columns[: round(MIN_SECONDS * sample.fs)].astype(np.float64), posinf=0, neginf=0
    )
    return int(np.ptp(start / 2, axis=0).argmax()) if len(start) else 0
