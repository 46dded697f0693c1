"""Voice: error rates, clean and under damage, and beside its peer."""

import os
import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.false_matches import shared_damage
from benchmarks.measuring import site
from benchmarks.sounds import HEADER, accuracy, cells, peer_rates
from biofuse.plugin import Batch
from biofuse.plugin.discovery import Modalities
from training.damage import signals
from training.damage.blind_voice import BLIND
from training.damage.voice import DAMAGE
from training.data import extracted

KINDS = "white noise at 15 dB", "a reverberant room", "telephone"

false_matches = partial(shared_damage, "voice", "voice")


def recognition():
    yield HEADER
    yield from accuracy("voice", "voice", KINDS)


def pretrained():
    """`BIOFUSE_CAMPPLUS` names CAM++'s file."""
    modality = Modalities({"voice": {"model": os.environ["BIOFUSE_CAMPPLUS"]}})["voice"]
    alone, offered = modality.adapted(None, replace(modality.calibration, cohort=0)), site("voice", "voice")
    yield *HEADER[:2], *HEADER[3:]
    clean = extracted(modality, offered)
    seen = {kind: DAMAGE[kind] for kind in (*KINDS, "a fan's flutter")}
    for kind, damage in {
        "clean": None,
        **seen,
        "15% fast": partial(signals.sped, factor=1.15),
        **BLIND,
    }.items():
        probed = extracted(modality, offered, damage) if damage else clean
        for where, enrolled in [(", probe only", clean)] * (kind in KINDS) + [("", probed)]:
            eer, _, *rates = cells(alone, enrolled, probed, offered)
            yield f"{kind[0].upper()}{kind[1:]}{where}", eer, *rates


def peer():
    return peer_rates(Resemblyzer(), "voice", "voice")


class Resemblyzer:
    """Resemblyzer"""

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
