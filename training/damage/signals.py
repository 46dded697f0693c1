"""What rooms, devices and lines do to a signal. Each harm takes it, a generator and its settings.

The settings are what two recordings made in one place share. The generator draws what they do not.
"""

import io
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import soundfile
from scipy import fft, ndimage, signal

from biofuse import Signal, read
from biofuse_voice.frames import resample
from training.data import data_folder

Damage = Callable[[Signal, np.random.Generator], Signal]


def chain(*steps: Damage) -> Damage:
    def damage(sound, rng):
        for step in steps:
            sound = step(sound, rng)
        return sound

    return damage


def centred(sample: Signal) -> np.ndarray:
    """Every channel, with gaps at the usual level."""
    return np.nan_to_num(sample.columns - np.nanmedian(sample.columns, axis=0)).astype(np.float32)


def wave_of(sound: Signal) -> np.ndarray:
    """The first channel, or the heart sound's, centred and with gaps as silence."""
    channel = sound.channels.index("PCG") if "PCG" in (sound.channels or ()) else 0
    wave = np.nan_to_num(sound.columns[:, channel]).astype(np.float32)
    return wave - wave.mean()


def mixed(sound: Signal, other: np.ndarray, snr_db: float) -> Signal:
    wave = wave_of(sound)
    return _like(sound, wave + other * (wave.std() / other.std() * 10 ** (-snr_db / 20)))


def noise(sound, rng, snr_db, tilt_db=0.0, spread_db=0.0, seed=0):
    hiss = Signal(rng.standard_normal(len(sound.samples), dtype=np.float32), sound.fs)
    return mixed(sound, response(hiss, rng, spread_db, tilt_db, seed).samples, snr_db)


def talkers(sound, rng, snr_db, count=1, seed=0):
    """The same training speakers in the background, at any point of what they say."""
    voices = [_talker(seed + number, sound.fs) for number in range(count)]
    length = len(sound.samples)
    babble = sum(np.resize(np.roll(one, rng.integers(len(one))), length) for one in voices)
    return mixed(sound, babble, snr_db)


def hum(sound, rng, snr_db, hertz, harmonics=8):
    orders = np.arange(1, min(harmonics, int(sound.fs / 2 / hertz)) + 1)
    times = np.arange(len(sound.samples))[:, None] / sound.fs + rng.random()
    return mixed(sound, np.sin(2 * np.pi * hertz * orders * times) @ orders**-0.7, snr_db)


def clicks(sound, rng, snr_db, a_second):
    length = len(sound.samples)
    return mixed(sound, rng.normal(size=length) * (rng.random(length) < a_second / sound.fs), snr_db)


def response(sound, rng, spread_db, tilt_db=0.0, seed=0):
    """A smooth frequency response, as another microphone has. The tilt is for each octave."""
    device, wave = np.random.default_rng(seed), wave_of(sound)
    size = fft.next_fast_len(len(wave), real=True)
    knots = np.geomspace(1 / 320, 1 / 2, device.integers(4, 14))
    gains = device.normal(0, spread_db, len(knots)) + tilt_db * np.log2(16 * knots)
    curve = np.interp(fft.rfftfreq(size), knots, 10 ** (gains / 20)).astype(np.float32)
    return _like(sound, fft.irfft(fft.rfft(wave, size) * curve, size)[: len(wave)])


def filtered(sample, rng, kind, hertz, order=4):
    """Causal, as a device's own filter is."""
    sections = signal.butter(order, hertz, kind, fs=sample.fs, output="sos")
    return _with(sample, signal.sosfilt(sections, centred(sample), axis=0))


def resampled(sample, rng, fs):
    ratio = Fraction(fs / sample.fs).limit_denominator(500)
    columns = signal.resample_poly(centred(sample), ratio.numerator, ratio.denominator, padtype="line")
    return Signal(columns, fs, sample.channels)


def recorded_noise(sample, rng, kind, share):
    """From electrodes, as a share of the QRS complexes' height: about four times their steepest step."""
    columns, recorded = centred(sample), _electrode_noise(kind, sample.fs)
    starts = rng.integers(len(recorded), size=columns.shape[1])
    noise = recorded.take(starts + np.arange(len(columns))[:, None], mode="wrap")
    steepest = np.percentile(np.abs(np.diff(columns, axis=0)), 99, axis=0)
    return _with(sample, columns + share * 4 * steepest * noise)


def echo(sound, rng, seconds, gain):
    wave = wave_of(sound)
    return _like(sound, wave + gain * np.roll(wave, max(1, round(seconds * sound.fs))))


def room(sound, rng, seconds, direct_db, seed=0):
    """Reverberation that dies away in so many seconds, so far below the direct sound."""
    times = np.arange(int(seconds * sound.fs)) / sound.fs
    tail = np.random.default_rng(seed).standard_normal(len(times)) * 10 ** (-3 * times / seconds)
    tail *= times > 0.002
    impulse = (tail / np.linalg.norm(tail) * 10 ** (-direct_db / 20)).astype(np.float32)
    impulse[0] = 1
    return _like(sound, signal.fftconvolve(wave_of(sound), impulse)[: len(sound.samples)])


def codec(sound, rng, rate, container, subtype=None, level=None):
    wave, file = resample(wave_of(sound), sound.fs, rate), io.BytesIO()
    wave *= 0.9 / np.abs(wave).max()
    soundfile.write(file, wave, rate, subtype, format=container, compression_level=level)
    return Signal(*soundfile.read(io.BytesIO(file.getvalue()), dtype="float32"))


def clipped(sample, rng, share):
    limit = np.quantile(np.abs(columns := centred(sample)), 1 - share, axis=0)
    return _with(sample, columns.clip(-limit, limit))


def saturated(sound, rng, drive):
    wave = wave_of(sound)
    return _like(sound, np.arcsinh(drive * wave / wave.std()))


def quantised(sound, rng, bits):
    wave = wave_of(sound)
    return _like(sound, np.round(wave / np.abs(wave).max() * 2 ** (bits - 1)))


def levelled(sound, rng, power, seconds):
    """Automatic gain for a negative power, and a noise gate for a positive one."""
    wave = wave_of(sound)
    loudness = ndimage.uniform_filter1d(wave**2, round(seconds * sound.fs)).clip(0) + 1e-4 * wave.var()
    return _like(sound, wave * np.minimum(loudness / wave.var(), 1 if power > 0 else np.inf) ** (power / 2))


def denoised(sound, rng, strength):
    """Spectral subtraction, which leaves holes as a phone's noise suppressor does."""
    size = round(0.032 * sound.fs)
    spectra = signal.stft(wave_of(sound), nperseg=size)[2]
    power = np.abs(spectra) ** 2 + 1e-20
    gains = np.maximum(1 - strength * np.quantile(power, 0.3, axis=1, keepdims=True) / power, 0.01)
    return _like(sound, signal.istft(spectra * gains, nperseg=size)[1])


def dropouts(sound, rng, share, seconds=0.02):
    wave, size = wave_of(sound), round(seconds * sound.fs)
    return _like(sound, wave * np.repeat(rng.random(len(wave) // size + 1) > share, size)[: len(wave)])


def tremolo(sound, rng, hertz, depth):
    times = np.arange(len(sound.samples)) / sound.fs + rng.random()
    return _like(sound, wave_of(sound) * (1 + depth * np.sin(2 * np.pi * hertz * times)))


def aliased(sound, rng, step):
    return _like(sound, np.repeat(wave_of(sound)[::step], step))


def dispersed(sound, rng, pole, stages):
    """All-pass filters, which leave the spectrum alone and smear each pulse."""
    return _like(sound, signal.sosfilt([[-pole, 1, 0, 1, -pole, 0]] * stages, wave_of(sound)))


def sped(sound, rng, factor):
    return _like(sound, resample(wave_of(sound), sound.fs * factor, sound.fs))


def shortened(sample, rng, seconds):
    length = round(seconds * sample.fs)
    start = rng.integers(max(1, len(sample.samples) - length))
    return replace(sample, samples=sample.samples[start : start + length])


def _with(sample: Signal, columns: np.ndarray) -> Signal:
    return replace(sample, samples=columns.astype(np.float32).reshape(sample.samples.shape))


def _like(sound: Signal, wave: np.ndarray) -> Signal:
    return Signal(wave.astype(np.float32), sound.fs)


@cache
def _electrode_noise(kind: str, fs: float) -> np.ndarray:
    """The half of the record that no network learnt from."""
    noise = resampled(read(data_folder() / "nstdb" / f"{kind}.hea"), None, fs).columns[:, 0]
    return noise[len(noise) // 2 :] / noise[len(noise) // 2 :].std()


@cache
def _talker(number: int, fs: float) -> np.ndarray:
    paths = sorted((data_folder() / "librispeech-train").glob("*.opus"))
    speech = read(paths[number % len(paths)])
    wave = resample(wave_of(speech), speech.fs, fs)
    return wave / wave.std()
