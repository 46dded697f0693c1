"""Fits the tiny network that tells a body's beats from one beat that is repeated under steady noise.

A third of the training people are left out, for `benchmarks.liveness` to measure on.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.random import Generator
from scipy import signal
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from biofuse import Signal, UnusableSampleError
from biofuse.ecg.analysis import analyse
from biofuse.ecg.liveness.grain import bands_of, signs_of_life
from biofuse.evaluation.attacks import artefacts, replays
from training.data import people
from training.ecg.judges import save_judge


def _spoilt(sample: Signal, rng: Generator) -> Signal:
    """With noise of any colour and level, and perhaps wander or a filter."""
    columns, noise = replays.values(sample), rng.normal(size=sample.columns.shape)
    if rng.random() < 0.3:
        noise = signal.lfilter([1], [1, -rng.uniform(0.3, 0.98)], noise, axis=0)
    noise *= 10 ** (-(rng.uniform(14, 35) if rng.random() < 0.75 else rng.uniform(35, 70)) / 20) / noise.std()
    if rng.random() < 0.3:
        phase = 2 * np.pi * rng.uniform(0.1, 0.5) * np.arange(len(columns)) / sample.fs
        noise += rng.random() * np.sin(phase + rng.uniform(0, 7))[:, None]
    if rng.random() < 0.15:
        columns = replays.filtered(sample, rng).columns
    return replays.like(sample, columns + noise * replays.level(sample))


def _stretched_beat(real: Signal, rng: Generator) -> Signal:
    """One beat, given a rhythm by stretching it."""
    beats, _ = artefacts.cycles_of(real)
    beat = beats[rng.integers(len(beats))]
    beat = beat - np.linspace(beat[0], beat[-1], len(beat))
    lengths = np.round(len(beat) * rng.normal(1, rng.uniform(0.01, 0.04), 40)).astype(int)
    stretched = np.concatenate([signal.resample(beat, length) * rng.normal(1, 0.04) for length in lengths])
    return replays.like(real, stretched[: len(real.samples)])


_STEADY_SIMULATOR = artefacts.ARTEFACTS["simulator, fixed rate"]
FORGERIES = (*[artefacts.looped_beat, artefacts.varied_beat] * 3, _STEADY_SIMULATOR, _stretched_beat)


def examples(rng: Generator) -> Iterator[tuple[np.ndarray, bool]]:
    """The signs of a record, mostly of one lead, and then of a forgery made from it."""
    for first, *_ in (*people("ecg", held_out=False), *people("holter", held_out=False)):
        leads, seconds = first.columns.shape[1], rng.choice([5, 10, 10, 15])
        real = first.pick([rng.integers(leads)]) if leads < 3 or rng.random() < 0.95 else first
        real = replays.like(real, real.columns[: round(seconds * real.fs)])
        with suppress(UnusableSampleError):
            for sample in (real, _spoilt(FORGERIES[rng.integers(len(FORGERIES))](real, rng), rng)):
                beats = analyse(sample).beats
                bands = bands_of(beats.shapes.swapaxes(0, 1), beats.shifts[beats.kept])
                if bands.shape[1] >= 3:
                    yield signs_of_life(bands), sample is not real


def main() -> None:
    signs, forged = map(np.array, zip(*examples(np.random.default_rng(0)), strict=True))
    scaler = StandardScaler().fit(signs)
    network = MLPClassifier((24,), alpha=0.05, learning_rate_init=5e-3, random_state=0)
    save_judge("clock", scaler, network.fit(scaler.transform(signs), forged))


if __name__ == "__main__":
    main()
