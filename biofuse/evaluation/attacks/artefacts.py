"""Artefacts that imitate an ECG, each made to the length, rate and leads of a real one."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.signal import sawtooth, square

from biofuse.ecg.analysis import analyse
from biofuse.ecg.simulation import simulate_ecg
from biofuse.evaluation.attacks.replays import joined, level, like, noisy, values
from biofuse.samples import Signal

Forge: TypeAlias = Callable[[Signal, np.random.Generator], Signal]

#: A loop is cut this far into the cycle before a beat, where the trace is quiet.
_CUT_BEFORE_BEAT = 0.35
_LOOP_SECONDS = (2.0, 5.0)
#: A loop must come round this often to be one.
_FEWEST_ROUNDS = 2
_PULSE_SECONDS, _LOOPED_SECONDS = 15, 45


def noise(real: Signal, random: np.random.Generator) -> Signal:
    """White, or wandering."""
    white = random.normal(size=real.columns.shape)
    return like(real, white if random.random() < 0.5 else white.cumsum(axis=0))


def waveform(real: Signal, random: np.random.Generator) -> Signal:
    """What a function generator gives: a sine, a square, a sawtooth or narrow pulses, at a heart's pace."""
    phase = 2 * np.pi * random.uniform(0.8, 2.5) * np.arange(len(real.samples)) / real.fs
    shapes = [np.sin(phase), square(phase), sawtooth(phase), square(phase, duty=0.05)]
    return noisy(_on_every_lead(real, shapes[random.integers(len(shapes))]), random)


def looped_beat(real: Signal, random: np.random.Generator) -> Signal:
    beats, _ = cycles_of(real)
    return _loop(real, beats[random.integers(len(beats))])


def looped_seconds(real: Signal, random: np.random.Generator) -> Signal:
    """Cut anywhere, or between beats so that no seam shows."""
    seconds = min(random.uniform(*_LOOP_SECONDS), real.seconds / _FEWEST_ROUNDS)
    if random.random() < 0.5:
        start = random.integers(len(real.samples) - round(seconds * real.fs))
        return _loop(real, values(real)[start : start + round(seconds * real.fs)])
    beats, interval = cycles_of(real)
    count = min(max(2, int(seconds / interval)), len(beats))
    first = random.integers(len(beats) - count + 1)
    return _loop(real, np.concatenate(beats[first : first + count]))


def simulator(real: Signal, random: np.random.Generator, variability: float = 1) -> Signal:
    return _on_every_lead(real, simulate_ecg(random, random, real.seconds, real.fs, variability).samples)


def varied_beat(real: Signal, random: np.random.Generator) -> Signal:
    """One of the person's beats, given a made-up rhythm and breathing."""
    beats, _ = cycles_of(real)
    return made_up_rhythm(real, [beats[random.integers(len(beats))]], random)


def varied_beats(real: Signal, random: np.random.Generator) -> Signal:
    """The person's beats in another order, given a made-up rhythm and breathing."""
    beats, _ = cycles_of(real)
    return made_up_rhythm(real, [beats[at] for at in random.permutation(len(beats))], random)


def loop_after_pulses(real: Signal, random: np.random.Generator) -> Signal:
    """Uneven pulses to occupy the checks, and then the recording over and over for the matcher."""
    clock = np.arange(round(_PULSE_SECONDS * real.fs)) / real.fs
    times = random.uniform(0.3, 0.42, 3 * _PULSE_SECONDS).cumsum()
    pulses = np.exp(-0.5 * ((clock[:, None] - times) / 0.012) ** 2) @ random.normal(1, 0.05, len(times))
    looped = np.resize(_levelled(values(real)), (round(_LOOPED_SECONDS * real.fs), real.columns.shape[1]))
    return joined(real, [np.outer(pulses, 5 * level(real)), looped])


def made_up_rhythm(real: Signal, beats: list[np.ndarray], random: np.random.Generator) -> Signal:
    """The `beats` in turn, each with another length and height."""
    cycles: list[np.ndarray] = []
    while sum(map(len, cycles)) < len(real.samples):
        beat = _levelled(beats[len(cycles) % len(beats)])
        pause = round(len(beat) * random.uniform(-0.06, 0.06))
        cycle = np.pad(beat, ((0, pause), (0, 0))) if pause > 0 else _levelled(beat[: len(beat) + pause])
        cycles.append(cycle * random.normal(1 + 0.06 * np.sin(1.4 * len(cycles)), 0.02))
    return like(real, np.concatenate(cycles)[: len(real.samples)])


def _with_noise(forge: Forge) -> Forge:
    return lambda real, random: noisy(forge(real, random), random)


#: The attacks that the checks are meant to stop.
ARTEFACTS: dict[str, Forge] = {
    "flat line": lambda real, random: _on_every_lead(real, np.full(len(real.samples), random.normal())),
    "noise": noise,
    "function generator": waveform,
    "one beat looped": looped_beat,
    "one beat looped, noisy": _with_noise(looped_beat),
    "seconds looped": looped_seconds,
    "seconds looped, noisy": _with_noise(looped_seconds),
    "simulator, fixed rate": partial(simulator, variability=0),
}
#: What is built from a recording that the gallery knows. The replay check is meant to stop these.
COPIES: dict[str, Forge] = {
    "looped after made-up pulses": loop_after_pulses,
    "one beat with a made-up rhythm": _with_noise(varied_beat),
    "shuffled beats with a made-up rhythm": _with_noise(varied_beats),
}
#: What no check is meant to stop.
VARIED_ARTEFACTS: dict[str, Forge] = {
    "simulator with variability": simulator,
    "unseen beat with a made-up rhythm": _with_noise(varied_beat),
}


def cycles_of(real: Signal) -> tuple[list[np.ndarray], float]:
    """The record cut into whole heart cycles, and their usual length in seconds."""
    analysis = analyse(real)
    cuts = np.round((analysis.beat_times - _CUT_BEFORE_BEAT * analysis.beats.interval) * real.fs).astype(int)
    cycles = np.split(values(real), cuts[cuts >= 0])
    return cycles[1:-1] or cycles, analysis.beats.interval


def _levelled(piece: np.ndarray) -> np.ndarray:
    """With both ends at zero, so that it joins itself smoothly."""
    return np.asarray(piece - np.linspace(piece[0], piece[-1], len(piece)))


def _loop(real: Signal, piece: np.ndarray) -> Signal:
    return like(real, _levelled(piece)[np.arange(len(real.samples)) % len(piece)])


def _on_every_lead(real: Signal, trace: np.ndarray) -> Signal:
    return like(real, np.repeat(trace[:, None], real.columns.shape[1], axis=1))
