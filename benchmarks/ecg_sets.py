"""The ECG test manifests, extracted once, for the benchmarks that share them."""

import os
from collections.abc import Iterable
from functools import cache
from itertools import chain
from pathlib import Path

from biofuse import Config
from biofuse.evaluation import Figures, evaluate
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.protocol.workers import Workers

#: Each manifest, with the sources that its people come from.
SOURCES = {
    "ecg-id-same-day": {"ecg-id"},
    "ecg-id-cross-day": {"ecg-id"},
    "heartprint": {"heartprint"},
    "ptb-xl-lead-i": {"ptb-xl"},
    "ptb-xl-12-lead": {"ptb-xl"},
    "ptb-xl-b-lead-i": {"ptb-xl"},
    "ptb-xl-b-12-lead": {"ptb-xl"},
    "ecg-pcg": {"cinc2016"},
    "wearable": {"ctu"},
    "after-exercise": {"unam"},
    "ecg-160-same-visit": {"ecg-id", "heartprint"},
    "ecg-ppg": {"bidmc"},
}


def data_folder() -> Path:
    return Path(os.environ["BIOFUSE_DATA"])


@cache
def experiment(name: str, modalities: tuple[str, ...] = ("ecg",)) -> Experiment:
    return Experiment.of(data_folder() / f"{name}.csv", Config(), modalities, Workers.of(Config()))


@cache
def figures(name: str) -> Figures:
    """What `biofuse eval` reports for ECG."""
    return evaluate(data_folder() / f"{name}.csv", modalities=["ecg"]).systems["ecg"]


def print_table(title: str, header: list[str], rows: Iterable[list[object]]) -> None:
    """As Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
