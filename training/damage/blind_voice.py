"""Faults of microphones and drivers at 16 kHz, written with no sight of the models or of their training."""

import numpy as np
from scipy import signal

from biofuse import Signal
from training.damage.signals import wave_of

FS = 16_000


def pumping_gain(wave, at, rng):
    keep, usual = np.exp(-1 / (0.04 * FS)), wave.std()
    level = np.sqrt(signal.lfilter([1 - keep], [1, -keep], wave * wave, zi=[keep * usual**2])[0])
    return wave * (usual / np.maximum(level, 0.1 * usual)) ** 0.75


def watery_denoiser(wave, at, rng):
    sizes = np.abs(spectra := signal.stft(wave, nperseg=512)[2]) + 1e-12
    gains = np.maximum(1 - 2 * np.quantile(sizes, 0.3, axis=1, keepdims=True) / sizes, 0.08)
    return signal.istft(spectra * gains, nperseg=512)[1]


def feedback_shifter(wave, at, rng):
    return (signal.hilbert(wave) * np.exp(2j * np.pi * (11 * at / FS + rng.random()))).real


def stale_buffers(wave, at, rng):
    return wave[np.where(((at + rng.integers(1536)) % 1536 < 128) & (at >= 128), at - 128, at)]


def aliasing_driver(wave, at, rng):
    return wave.take((np.floor(at * 6000 / FS + rng.random()) * FS / 6000).astype(int), mode="clip")


def resonant_housing(wave, at, rng):
    peaks = (620, 5, 1.5), (1750, 8, 3), (2900, 6, -0.85), (4300, 7, 3)
    return wave + sum(gain * signal.lfilter(*signal.iirpeak(hz, q, FS), wave) for hz, q, gain in peaks)


def crossover_distortion(wave, at, rng):
    return np.maximum(wave - 0.12 * wave.std(), 0) + 0.7 * np.minimum(wave + 0.06 * wave.std(), 0)


def wandering_beamformer(wave, at, rng):
    delays = np.interp(at, np.linspace(0, len(wave), 9), rng.uniform(3, 12, 9))
    return wave + 0.8 * np.interp(at - delays, at, wave)


def _damage(fault):
    return lambda sound, rng: Signal(fault(wave_of(sound), np.arange(len(sound.samples)), rng), FS)


_FAULTS = pumping_gain, watery_denoiser, feedback_shifter, stale_buffers, aliasing_driver
_FAULTS += resonant_housing, crossover_distortion, wandering_beamformer
BLIND = {fault.__name__.replace("_", " "): _damage(fault) for fault in _FAULTS}
