"""What is measured on a recording before any speaker model sees it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from biofuse import Excerpts, Signal, UnusableSampleError
from biofuse.plugin import is_near_silence
from biofuse_voice.chimes import without_chimes
from biofuse_voice.frames import FRAME_RATE, RATE, Floats, find_speech, levels, power_spectra, resample
from biofuse_voice.pitch import harmonics, sustain, track_pitch

#: What is read of a long recording, and so remembered against replay; and what is analysed of that.
READ, _ANALYSED = Excerpts(count=48, seconds=5), Excerpts(count=12, seconds=5)
MIN_SECONDS = 1.0
MAX_SPEECH_SECONDS = 24
#: Pitch is measured on every so many frames of speech.
PITCH_STRIDE = 2

_LOWEST_RATE, _HIGHEST_RATE = 7000, 400_000
_CHANNEL_NAMES = ("voice", "speech", "audio", "mic")
_MOST_MISSING, _MOST_CLIPPED = 0.25, 0.04
_SUSTAIN_FRAMES = 8
_BAND_HZ = 125
_TREBLE_HZ, _MIDDLE_HZ = (5500, 6500), (2000, 3400)
#: Treble this far below the middle was cut off by a telephone line, a codec or a low sampling rate.
_MISSING_TREBLE_DB = 35
_TONE_WINDOW, _MOST_WINDOWS = 1024, 40
_NEIGHBOURS, _PROMINENCE_DB = 15, 12
_MOST_TONES, _NOTCH_HZ = 12, 20
#: A tone this far below the peak of the mean spectrum does no harm.
_HARMLESS_DB = 60


@dataclass(frozen=True, repr=False)
class Utterance:
    #: All that was read, and the part of it that everything else describes.
    whole: Floats
    wave: Floats
    level: Floats
    #: The positions of the frames that hold speech.
    speech: NDArray[np.intp]
    pitch: Floats
    sustain: float
    is_wideband: bool

    @property
    def contrast_db(self) -> float:
        """How far the loudest syllables rise above the pauses."""
        return float(np.ptp(np.percentile(self.level, [5, 98])))


def analyse(sample: Signal) -> Utterance:
    whole = without_chimes(_remove_tones(_waveform(sample)))
    wave = _excerpts(whole, RATE, _ANALYSED)
    level = levels(wave)
    speech = np.flatnonzero(find_speech(level))[: MAX_SPEECH_SECONDS * FRAME_RATE]
    size = RATE // _BAND_HZ
    power = power_spectra(wave, np.arange(size, len(wave) - size, 2 * size), size, size)
    treble, middle = (
        np.quantile(power[:, low // _BAND_HZ : high // _BAND_HZ].mean(axis=1), 0.95)
        for low, high in (_TREBLE_HZ, _MIDDLE_HZ)
    )
    fine = harmonics(wave, speech[::PITCH_STRIDE])
    held = sustain(fine, _SUSTAIN_FRAMES // PITCH_STRIDE)
    is_wideband = bool(treble > middle * 10 ** (-_MISSING_TREBLE_DB / 10))
    return Utterance(whole, wave, level, speech, track_pitch(fine), held, is_wideband)


def _waveform(sample: Signal) -> Floats:
    """One channel at `RATE`, peaking near 1, of bounded length."""
    if not _LOWEST_RATE <= sample.fs <= _HIGHEST_RATE:
        raise UnusableSampleError(
            "wrong_rate", f"{sample.fs:g} Hz is not a sampling rate for speech. Record at 8 to 384 kHz."
        )
    if sample.seconds < MIN_SECONDS:
        raise UnusableSampleError("too_short", f"The recording lasts {sample.seconds:.2f} s. Speak for 4 s.")
    columns = _excerpts(sample.columns, sample.fs, READ)
    named = [at for at, name in enumerate(sample.channels or ()) if name.lower().startswith(_CHANNEL_NAMES)]
    # Mixing channels could cancel the voice, or comb its spectrum.
    peak, wave = max((_centred(columns[:, at]) for at in named or range(columns.shape[1])), key=_loudness)
    if not peak:
        raise UnusableSampleError(
            "silent",
            "The recording is silent, or nearly, or is mostly missing. Check that the microphone is on.",
        )
    if np.mean((wave > 0.99 * wave.max()) | (wave < 0.99 * wave.min())) > _MOST_CLIPPED:
        raise UnusableSampleError(
            "clipped", "It is overdriven, or a plain tone. Turn the gain down and speak."
        )
    return resample(wave, sample.fs, RATE)


def _excerpts(values: np.ndarray, fs: float, excerpts: Excerpts) -> np.ndarray:
    if not excerpts.shortens(len(values), fs):
        return values
    return np.concatenate([values[span] for span in excerpts.spans(len(values), fs)])


def _centred(channel: NDArray[np.generic]) -> tuple[float, Floats]:
    """The channel's peak, and the channel scaled by it, with gaps as silence. A dead one peaks at zero."""
    values = channel.astype(np.float64)
    known = np.isfinite(values)
    present = values[known]
    if known.mean() < 1 - _MOST_MISSING or is_near_silence(present):
        return 0.0, np.zeros(1, np.float32)
    peak = float(np.abs(present).max())
    present /= peak
    wave = np.zeros(len(values), np.float32)
    wave[known] = present - present.mean()
    return peak, wave


def _loudness(channel: tuple[float, Floats]) -> float:
    peak, wave = channel
    return peak * float(wave.std())


def _remove_tones(wave: Floats) -> Floats:
    """Notch out hum and whine, which would make everyone recorded beside them sound alike."""
    count = min(_MOST_WINDOWS, len(wave) // _TONE_WINDOW)
    centres = np.linspace(_TONE_WINDOW, len(wave) - _TONE_WINDOW, count).astype(np.intp)
    power = power_spectra(wave, centres, _TONE_WINDOW, _TONE_WINDOW)
    # A tone is a narrow peak that stays in the spectrum even at its quietest.
    steady = 10 * np.log10(np.sort(power, axis=0)[count // 4] + 1e-20)
    rise = steady - ndimage.median_filter(steady, _NEIGHBOURS)
    audible = steady > 10 * np.log10(power.mean(axis=0).max() + 1e-20) - _HARMLESS_DB
    is_peak = (steady == ndimage.maximum_filter1d(steady, 3)) & (rise > _PROMINENCE_DB) & audible
    peaks = np.flatnonzero(is_peak[1:-1]) + 1
    if not len(peaks):
        return wave

    from scipy import signal

    peaks = peaks[np.argsort(-rise[peaks])[:_MOST_TONES]]
    before, here, after = steady[peaks - 1], steady[peaks], steady[peaks + 1]
    between = (before - after) / np.minimum(before - 2 * here + after, -1e-6) / 2
    hertz = (peaks + between) * RATE / _TONE_WINDOW
    notches = [np.concatenate(signal.iirnotch(tone, tone / _NOTCH_HZ, RATE)) for tone in hertz]
    return np.asarray(signal.sosfilt(notches, wave), dtype=np.float32)
