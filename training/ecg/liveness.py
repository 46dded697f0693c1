"""Fits the three tiny networks that weigh signs of a copied beat, a clock and a loop.

BIOFUSE_DATA=... python -m training.ecg.liveness

A third of the training people are left out, for `benchmarks.liveness` to measure on.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy import signal
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from biofuse import Signal, UnusableSampleError
from biofuse.ecg.analysis import analyse
from biofuse.ecg.liveness.checks import signs_of_a_body, signs_of_a_loop
from biofuse.ecg.liveness.copies import signs_of_copying, twin_evidence
from biofuse.ecg.liveness.loops import likeliest_loop
from biofuse.ecg.liveness.marks import by_lead_set, mark_of
from biofuse.ecg.liveness.series import liveness_features
from biofuse.ecg.simulation import simulate_ecg
from biofuse.evaluation.attacks import artefacts, replays
from biofuse.plugin import Batch, Features
from training.ecg.corpus import people
from training.ecg.judges import save_judge

#: The share of real samples that each judge may call forged. Only one real heart in 200 meets the clock's.
FALSE_ALARMS = {"copy": 3e-4, "clock": 0.03, "loop": 1.5e-4}
#: Added to a bar. Clean stretches of one stream are more alike than the training pairs. Chosen on MIT-BIH.
MORE_MARGIN = {"copy": 3.0}
#: A heart this even, in seconds, stands in for the few that are paced.
_NEARLY_STEADY = 5e-3
#: The twins of a duplicate recording give at least this evidence.
_DUPLICATE = 40


@dataclass
class Trials:
    """One judge's examples. `real` also counts the real samples that never reached the judge."""

    signs: list[np.ndarray] = field(default_factory=list)
    forged: list[bool] = field(default_factory=list)
    people: list[int] = field(default_factory=list)
    offered: list[int] = field(default_factory=lambda: [0, 0])

    def add(self, signs: np.ndarray | None, forged: bool, person: int) -> None:
        self.offered[forged] += 1
        if signs is not None:
            self.signs.append(signs)
            self.forged.append(forged)
            self.people.append(person)


def _features(sample: Signal) -> Features | None:
    with suppress(UnusableSampleError):
        features = liveness_features(sample, analyse(sample))
        return features if features["_usual"].sum() >= 3 else None
    return None


def _spoilt(sample: Signal, rng: Generator) -> Signal:
    """With noise of any colour and level, and perhaps wander, a filter or another rate."""
    columns, kind = replays.values(sample), rng.random()
    noise = rng.normal(size=columns.shape)
    if kind < 0.3:
        noise = signal.lfilter([1], [1, -rng.uniform(0.3, 0.98)], noise, axis=0)
    noise *= 10 ** (-(rng.uniform(14, 35) if rng.random() < 0.75 else rng.uniform(35, 70)) / 20) / noise.std()
    if rng.random() < 0.3:
        phase = 2 * np.pi * rng.uniform(0.1, 0.5) * np.arange(len(columns)) / sample.fs
        noise += rng.random() * np.sin(phase + rng.uniform(0, 7))[:, None]
    if rng.random() < 0.15:
        columns = replays.filtered(sample, rng).columns
    return replays.like(sample, columns + noise * replays.level(sample))


def _copied_beat(real: Signal, rng: Generator) -> Signal:
    """At any length, with the rhythm made by pauses or by stretching the beat."""
    beats, _ = artefacts.cycles_of(real)
    beat = beats[rng.integers(len(beats))]
    blank = replays.like(real, np.zeros((round(real.fs * rng.choice([6, 10, 10, 15, 20])), beat.shape[1])))
    if rng.random() < 0.8:
        return artefacts.made_up_rhythm(blank, [beat], rng)
    lengths = np.round(len(beat) * rng.normal(1, rng.uniform(0.01, 0.04), 30)).astype(int)
    beat = beat - np.linspace(beat[0], beat[-1], len(beat))
    stretched = np.concatenate([signal.resample(beat, length) * rng.normal(1, 0.04) for length in lengths])
    return replays.like(real, stretched[: len(blank.samples)])


def _persons(rng: Generator) -> Iterator[list[Signal]]:
    """Each one's recordings, mostly of one lead. A lone recording is halved, for two samples of one visit."""
    for records in (*people("ecg", held_out=False), *people("holter", held_out=False)):
        leads = records[0].columns.shape[1]
        if leads <= 2 or rng.random() < 0.95:
            lead = rng.integers(leads)
            records = [record.pick([lead]) for record in records]
        if len(records) == 1 and records[0].seconds > 12:
            records = [replays.like(records[0], half) for half in np.array_split(records[0].columns, 2)]
        yield records
    for person in range(300):
        seconds, fs = rng.choice([6, 10, 15, 20]), rng.choice([125, 250, 500])
        yield [simulate_ecg(np.random.default_rng([7, person]), rng, seconds, fs) for _ in range(6)]


def _signs(judge: str, features: Features, history: list[Features]) -> np.ndarray | None:
    if judge == "clock":
        return signs_of_a_body(features)
    if judge == "loop":
        loop = likeliest_loop(features) if len(features["_times"]) > 3 else None
        return signs_of_a_loop(features, loop) if loop and loop.evidence > 0 else None
    mark = mark_of(features)
    lead_set, known = next(iter(by_lead_set(Batch(history)).items()))
    found = signs_of_copying(mark, known, lead_set == mark["lead_set"])
    return found.signs if found else None


def _without_duplicates(usable: list[tuple[Signal, Features]]) -> list[tuple[Signal, Features]]:
    """PTB-XL lists a few recordings twice."""
    kept: list[tuple[Signal, Features]] = []
    for record, features in usable:
        marks = Batch(mark_of(earlier) for _, earlier in kept)
        if not any(
            twin_evidence(features["_grain"][:1], features["_grain_size"][:1], known)[0] > _DUPLICATE
            for known in by_lead_set(marks).values()
        ):
            kept.append((record, features))
    return kept


def gather(rng: Generator) -> dict[str, Trials]:
    trials: dict[str, Trials] = defaultdict(Trials)

    def offer(judge: str, features: Features | None, forged: bool, person: int, *history: Features) -> None:
        if features is not None:
            trials[judge].add(_signs(judge, features, list(history)), forged, person)

    for person, records in enumerate(_persons(rng)):
        usable = _without_duplicates([(record, found) for record in records if (found := _features(record))])
        marks = [mark_of(features) for _, features in usable]
        for at, (record, features) in enumerate(usable):
            others = marks[:at] + marks[at + 1 :]
            offer("loop", features, False, person)
            if features["_spread"][3] < _NEARLY_STEADY:
                offer("clock", features, False, person)
            if others:
                # Real samples get the same noise, so that noise alone is no sign of a forgery.
                noisy = _features(_spoilt(record, rng))
                offer("loop", noisy, False, person)
                for real in (features, noisy):
                    offer("copy", real, False, person, *others)
            if rng.random() < (0.45 if others else 0.1):
                offer(
                    "copy",
                    _features(_spoilt(_copied_beat(record, rng), rng)),
                    True,
                    person,
                    marks[at],
                    *others,
                )
            if rng.random() < 0.07:
                forge = artefacts.looped_beat if rng.random() < 0.7 else artefacts.steady_simulator
                offer("clock", _features(_spoilt(forge(record, rng), rng)), True, person)
            if rng.random() < 0.12:
                piece = replays.like(record, record.columns[: round(rng.choice([5, 8, 10, 15]) * record.fs)])
                with suppress(UnusableSampleError):
                    offer("loop", _features(_spoilt(artefacts.looped_seconds(piece, rng), rng)), True, person)
    return trials


def fit(name: str, trials: Trials) -> None:
    """The bar comes from people whom the network has not seen."""
    scaler, forged = StandardScaler().fit(trials.signs), np.array(trials.forged)
    signs = scaler.transform(trials.signs)
    network = MLPClassifier(
        (32 if name == "copy" else 12,), alpha=0.5, learning_rate_init=5e-3, tol=1e-3, random_state=0
    )
    chances = cross_val_predict(
        network, signs, forged, groups=trials.people, cv=GroupKFold(4), method="predict_proba"
    )
    margins = np.log(chances[:, 1] + 1e-30) - np.log(chances[:, 0] + 1e-30)
    real, made = trials.offered
    bar = np.sort(margins[~forged])[-1 - int(FALSE_ALARMS[name] * real)] + MORE_MARGIN.get(name, 0)
    missed = 1 - np.sum(margins[forged] > bar) / made
    print(f"{name}: {real} real samples, {np.sum(~forged)} judged; {missed:.1%} of {made} forgeries missed")
    save_judge(name, scaler, network.fit(signs, forged), bar)


if __name__ == "__main__":
    for each in gather(np.random.default_rng(0)).items():
        fit(*each)
