"""Voice: accuracy, damage, the far tail and replays. `python -m benchmarks.voice [--peer] [PART ...]`.

`--peer` adds Resemblyzer, which needs `pip install resemblyzer`.
"""

import argparse
import time
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import sounds
from benchmarks.ecg_sets import print_table
from benchmarks.false_matches import Site, excess, extracted, impostor_scores, sites_of
from biofuse import Signal
from biofuse.plugin import Batch, Modality, register
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.evidence import evidence_of
from training.voice.damage import DAMAGE
from training.voice.other_sounds import gate_report
from training.voice.samples import read_samples
from training.voice.train_gauges import people_of

VOICE = Modalities()["voice"]
EVERYDAY = ("white noise at 15 dB", "babble at 10 dB", "a reverberant room", "telephone")
FAR_RATES = (1e-3, 1e-4, 1e-5, 1e-6)


class Resemblyzer(Modality):
    def __init__(self):
        with warnings.catch_warnings(action="ignore"):  # it imports deprecated modules
            import resemblyzer
        self._prepare, self._encoder = (
            resemblyzer.preprocess_wav,
            resemblyzer.VoiceEncoder("cpu", verbose=False),
        )

    def extract(self, sample):
        wave = self._prepare(sample.samples, None if sample.fs == 16_000 else sample.fs)
        return {"vector": self._encoder.embed_utterance(wave)}

    def merge(self, captures):
        mean = Batch(captures).stack("vector").mean(axis=0)
        return [{"vector": mean / np.linalg.norm(mean)}]

    def compare(self, probes, references):
        return probes.stack("vector") @ references.stack("vector").T


@cache
def site() -> Site:
    return sites_of(VOICE, "voice")[0]


def accuracy() -> None:
    figures = sounds.evaluated("voice", "voice")
    row = [*sounds.cells(figures), f"{figures.tpir.value:.0%}", f"{figures.fpir.value:.1%}"]
    print_table("voice.csv", [*sounds.ACCURACY, "Named by identify", "Strangers named"], [row])
    start = time.process_time()
    extracted(VOICE, replace(site(), enrolments={}))
    print(f"\n{1000 * (time.process_time() - start) / len(site().probes):.1f} ms to extract 4 s")
    print(gate_report(VOICE.plugin, 16_000, 4))


def peer() -> None:
    register("resemblyzer", Resemblyzer())
    modality, start = Modalities()["resemblyzer"], time.process_time()
    found = extracted(modality, site())
    each = (time.process_time() - start) / (len(found.probes) + sum(map(len, found.enrolments.values())))
    print_table(
        "Resemblyzer", sounds.ACCURACY, [sounds.cells(sounds.measured(modality, found, found, site()))]
    )
    print(f"\n{1000 * each:.1f} ms to extract 4 s")


def damage() -> None:
    sounds.print_damage(VOICE, site(), {kind: DAMAGE[kind] for kind in EVERYDAY})


def long_speech() -> None:
    """Each person's clips of one role, joined: words average out, and damage does not."""

    def joined(clips: list[Signal]) -> Signal:
        return Signal(np.concatenate([clip.samples for clip in clips]), clips[0].fs)

    probes = {name: [clip for owner, clip in site().probes if owner == name] for name, _ in site().probes}
    enrolments = {name: [joined(own)] for name, own in site().enrolments.items()}
    long, rows = Site("long", enrolments, [(name, joined(own)) for name, own in probes.items()]), []
    for kind in ("clean", "white noise at 15 dB", "one talker at 10 dB", "echo after 1.4 ms"):
        found = extracted(VOICE, long, DAMAGE.get(kind))
        excesses = [f"{excess(impostor_scores(VOICE, found, size)):.1f}" for size in (1, None)]
        rows.append([kind, *sounds.cells(sounds.measured(VOICE, found, found, long))[:3], *excesses])
    header = ["On both sides", *sounds.ACCURACY[:3], "Over the target, one enrolled", "All enrolled"]
    print_table("Long recordings", header, rows)


def far_tail() -> None:
    """Every clip of every speaker against everyone else's first three, unrefined by any gallery."""
    people = [
        own + [clip for owner, clip in site().probes if owner == name]
        for name, own in site().enrolments.items()
    ]
    tested = len(people)
    people += people_of(read_samples("train-voice.csv", "voice"))
    found = list(extracted(VOICE, Site("", dict(enumerate(people)), [])).enrolments.values())
    owners = np.repeat(np.arange(len(found)), [len(own) for own in found])
    clips, references = (
        Batch(clip for own in found for clip in own),
        Batch(VOICE.merge(own[:3])[0] for own in found),
    )
    evidence = VOICE.calibration.evidence(VOICE.compare(clips, references))
    others, rows = owners[:, None] != np.arange(len(found)), []
    for name, count in (("voice.csv", tested), ("with the training speakers", len(found))):
        impostors = evidence[others & (owners < count)[:, None] & (np.arange(len(found)) < count)]
        counts = [
            f"{(impostors >= evidence_of(rate)).sum()} ({rate * len(impostors):.1f})" for rate in FAR_RATES
        ]
        rows.append([name, count, len(impostors), *counts])
    print_table(
        "False matches (and those allowed)", ["Speakers", "People", "Trials", *map(str, FAR_RATES)], rows
    )


def replays() -> None:
    sounds.print_replays(VOICE, [site()], 50)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, damage, long_speech, far_tail, replays)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--peer", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            parts[name]()
        if arguments.peer:
            peer()
