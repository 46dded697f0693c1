"""Noise that rides on an ECG, and signals that are passed off as one."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

FS = 500
SECONDS = 20
TIME = np.arange(FS * SECONDS) / FS
_HZ = np.fft.rfftfreq(len(TIME), 1 / FS)


def stretch_of(recording: NDArray, rng: Generator) -> NDArray:
    looped = np.resize(recording, max(len(recording), len(TIME) + 1))
    start = rng.integers(len(looped) - len(TIME))
    return looped[start : start + len(TIME)]


def noise(rng: Generator, recorded: list[NDArray]) -> NDArray:
    kind = rng.random()
    if kind < 0.3:
        return stretch_of(recorded[rng.integers(len(recorded))], rng)
    if kind < 0.38:  # loose contacts
        pops = rng.normal(rng.choice([0, 2]), 1, len(TIME))
        pops *= rng.random(len(TIME)) < rng.uniform(0.5, 12) / FS
        return signal.lfilter([1], [1, -rng.choice([0, 0.8, 0.99])], pops) + rng.normal(0, 0.01, len(TIME))
    if kind < 0.45:  # a contact that crackles one way
        crackle = np.maximum(np.interp(TIME, TIME[::8], rng.normal(size=len(TIME) // 8)), 0)
        return crackle ** rng.uniform(1, 3) * _bursts(rng, rng.uniform(0, 1.2))
    white = rng.standard_t(rng.choice([3, 30]), len(TIME))
    if kind < 0.75:
        shape = (_HZ + 0.3) ** -rng.choice([0, 0, rng.uniform(-0.5, 1.5)])
    else:
        shape = np.exp(-0.5 * ((_HZ - rng.uniform(1, 40)) / np.exp(rng.uniform(0, 2.7))) ** 2)
    coloured = np.fft.irfft(np.fft.rfft(white) * shape)
    return coloured * _bursts(rng, rng.choice([0, 0, 0.8]))


def _bursts(rng: Generator, spread: float) -> NDArray:
    return np.exp(np.interp(TIME, np.linspace(0, SECONDS, 24), rng.normal(0, spread, 24)))


def footsteps(rng: Generator) -> NDArray:
    """Electrodes that are tugged a few times in each step or swing of an arm."""
    onsets = np.cumsum(rng.uniform(0.33, 1.4) * rng.normal(1, rng.uniform(0.02, 0.12), 70)) - 1
    age, trace = np.arange(FS) / FS, np.zeros(len(TIME))
    for tug in range(rng.integers(1, 5)):
        if rng.random() < 0.4:
            swing = np.sin(2 * np.pi * rng.uniform(1, 8) * age) * age * np.exp(-age / rng.uniform(0.04, 0.2))
        else:
            swing = 1 - np.exp(-((age / rng.uniform(0.015, 0.07)) ** 2))
            swing *= np.exp(-age / rng.uniform(0.04, 0.3))
        times = onsets + (rng.uniform(0.03, 0.6) if tug else 0) + rng.normal(0, 0.02, len(onsets))
        sizes = rng.normal(1, rng.uniform(0.15, 0.5), len(onsets))
        sizes = sizes * rng.uniform(-0.5, 1) / np.abs(swing).max()
        kicks = np.histogram(times, len(TIME), (0, SECONDS), weights=sizes)[0]
        trace += signal.fftconvolve(kicks, swing)[: len(TIME)]
    return trace


def tone(rng: Generator) -> NDArray:
    hz = np.exp(rng.uniform(np.log(0.5), np.log(45)))
    return np.sin(2 * np.pi * hz * TIME + rng.uniform(0, 7))


def wave(rng: Generator) -> NDArray:
    kind = rng.uniform(0, 0.75)
    if kind < 0.15:
        return sum(tone(rng) * rng.uniform(0.2, 1) for _ in range(rng.choice([1, 1, 2, 3])))
    if kind < 0.2:
        return signal.chirp(TIME, rng.uniform(0.3, 5), SECONDS, rng.uniform(1, 45))
    if kind < 0.42:
        phase = 2 * np.pi * np.exp(rng.uniform(-0.7, 1.6)) * TIME + rng.uniform(0, 7)
        shapes = [
            signal.square(
                phase, rng.choice([0.5, np.exp(rng.uniform(-4, -0.1)), np.exp(rng.uniform(-4, -1.5))])
            ),
            signal.sawtooth(phase, rng.choice([0, 0.5, 1, rng.random()])),
            np.abs(np.sin(phase / 2)),
            np.diff(phase // (2 * np.pi), prepend=phase[0] // (2 * np.pi)),
        ]
        return shapes[rng.integers(len(shapes))]
    return _pulse_wave(rng)


def sound(rng: Generator, sounds: list[tuple[NDArray, float]]) -> NDArray:
    """At its true rate, or mistaken for a slower recording."""
    samples, fs = sounds[rng.integers(len(sounds))]
    step = rng.choice([max(1, round(fs / FS)), max(1, round(fs / FS)), 1, 2])
    heard = stretch_of(signal.resample_poly(samples, 1, step), rng)
    if rng.random() < 0.5:  # microphones and stethoscopes differ in their bass
        high_pass = signal.butter(rng.integers(1, 3), rng.uniform(8, 60), "high", fs=FS, output="sos")
        return signal.sosfilt(high_pass, heard)
    return heard


def _pulse_wave(rng: Generator) -> NDArray:
    """A finger's or an artery's pulse: a quick rise, a slow fall, and a reflected wave."""
    interval = rng.uniform(0.42, 1.3)
    onsets = np.cumsum(interval * np.exp(rng.normal(0, rng.choice([0.005, 0.04, 0.15]), 60))) - 2
    age = np.arange(2 * FS) / FS
    peak, order = rng.uniform(0.08, 0.24), rng.uniform(1.5, 7)
    pulse = (age / peak) ** order * np.exp(order * (1 - age / peak))
    pulse += rng.uniform(0, 0.7) * np.exp(
        -0.5 * ((age - peak - rng.uniform(0.12, 0.35)) / rng.uniform(0.04, 0.14)) ** 2
    )
    pulse += rng.uniform(0, 1) * (1 - np.exp(-((age / peak) ** 3))) * np.exp(-age / rng.uniform(0.15, 0.5))
    beats = np.histogram(onsets, len(TIME), (0, SECONDS), weights=rng.normal(1, 0.1, len(onsets)))[0]
    return signal.fftconvolve(beats, pulse)[: len(TIME)]
