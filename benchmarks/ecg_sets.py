"""The ECG test manifests, extracted once, for the benchmarks that share them."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from biofuse import Config
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.metrics.rates import Trialled, eer_of
from biofuse.evaluation.protocol.workers import Workers

#: Each manifest, with the sources that its people come from.
SOURCES = {
    "ecg-id-same-day": {"ecg-id"},
    "ecg-id-cross-day": {"ecg-id"},
    "heartprint": {"heartprint"},
    "ptb-xl-lead-i": {"ptb-xl"},
    "ptb-xl-12-lead": {"ptb-xl"},
    "ecg-pcg": {"cinc2016"},
    "ecg-160-same-visit": {"ecg-id", "heartprint"},
    "ecg-ppg": {"bidmc"},
}


def data_folder() -> Path:
    return Path(os.environ["BIOFUSE_DATA"])


@cache
def experiment(name: str, modalities: tuple[str, ...] = ("ecg",)) -> Experiment:
    return Experiment.of(data_folder() / f"{name}.csv", Config(), modalities, Workers.of(Config()))


def eer_and_rank_one(scores: np.ndarray, truth: np.ndarray) -> str:
    first = np.mean(Trialled(scores, truth, truth).ranks() == 1)
    return f"{100 * eer_of(scores, truth):.1f} / {100 * first:.0f}"


def print_table(title: str, header: list[str], rows: list[list[object]]) -> None:
    """As Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
