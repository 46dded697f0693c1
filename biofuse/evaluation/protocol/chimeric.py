"""Builds virtual people from manifests of unrelated ones."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from biofuse.errors import InputError, writing
from biofuse.evaluation.protocol.manifest import Manifest, Row, read_manifest, write_manifest
from biofuse.plugin.discovery import Modalities
from biofuse.samples import Source


def pair(manifests: Sequence[str | os.PathLike[str]], out: str | os.PathLike[str], seed: int = 0) -> int:
    """Write a manifest of virtual people to `out`, a new `.csv` file, and say how many they are.

    Each joins one person from each of the `manifests`, as the `seed` chooses. No person and no probe is used
    twice, so the smallest sets the size. Manifests that share a modality or lack probes raise `InputError`.
    """
    installed = Modalities().names()
    given = [read_manifest(path, installed) for path in manifests]
    modalities = [name for manifest in given for name in manifest.modalities]
    if len(given) < 2 or len(set(modalities)) < len(modalities):
        raise InputError(f"Pairing needs two or more manifests with no modality in common, not {modalities}.")
    if Path(out).suffix.lower() != ".csv" or Path(out).exists():
        raise InputError(f"The manifest to write must be a new file that ends in .csv, which {out} is not.")
    rng = np.random.default_rng(seed)
    shuffled = [[people[at] for at in rng.permutation(len(people))] for people in map(_people, given)]
    rows = []
    for number, persons in enumerate(zip(*shuffled, strict=False)):
        subject = f"virtual{number:03}"
        enrolments = [[row for row in own if row.role == "enroll"] for own in persons]
        for at in range(max(map(len, enrolments))):
            together = [own[at] for own in enrolments if at < len(own)]
            rows.append(Row(0, subject, "1", "enroll", _joined(together)))
        visits = [{row.session for row in own} for own in enrolments]
        for probes in zip(*([row for row in own if row.role == "probe"] for own in persons), strict=False):
            # One trait from the enrolment's visit is enough to flatter the result.
            same_visit = any(row.session in first for row, first in zip(probes, visits, strict=True))
            rows.append(Row(0, subject, "1" if same_visit else "2", "probe", _joined(probes)))
    with writing(out):
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        write_manifest(Path(out), rows, "simulated" if any(each.simulated for each in given) else "virtual")
    return min(map(len, shuffled))


def _joined(rows: Sequence[Row]) -> dict[str, Source]:
    return {name: source for row in rows for name, source in row.sources.items()}


def _people(manifest: Manifest) -> list[list[Row]]:
    """The rows of each person who both enrols and probes."""
    people = defaultdict(list)
    for row in manifest.rows:
        if row.sources:
            people[row.subject].append(row)
    found = [rows for rows in people.values() if {"enroll", "probe"} <= {row.role for row in rows}]
    if not found:
        raise InputError(f"Nobody in {manifest.path} both enrols and probes.")
    return found
