"""The recordings of the training manifests."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import biofuse


def data_folder() -> Path:
    return Path(os.environ["BIOFUSE_DATA"])


def recordings(manifest: str, every: int = 1, first: int = 0) -> Iterator[biofuse.Signal]:
    """The signals of `train-MANIFEST.csv`."""
    return (biofuse.read(path) for _, path in _rows(manifest)[first::every])


def people(manifest: str, held_out: bool) -> Iterator[list[biofuse.Signal]]:
    """Each person's signals, for the third who are held out of the liveness training, or for the rest."""
    paths = defaultdict(list)
    for subject, path in _rows(manifest):
        if (crc32(subject.encode()) % 3 == 0) == held_out:
            paths[subject].append(path)
    return ([biofuse.read(path) for path in own] for own in paths.values())


def _rows(manifest: str) -> list[tuple[str, Path]]:
    column = "ecg" if manifest == "holter" else manifest
    with (data_folder() / f"train-{manifest}.csv").open(newline="") as file:
        return [(row["subject"], data_folder() / row[column]) for row in csv.DictReader(file)]
