"""The real captures of a test manifest, extracted once, for the gallery's benchmarks."""

from collections import defaultdict
from typing import NamedTuple

from benchmarks.ecg_sets import data_folder
from biofuse.engine.acquisition import Presentation, acquire
from biofuse.evaluation.protocol.manifest import Row, read_manifest
from biofuse.plugin.discovery import Modalities


class Probe(NamedTuple):
    row: Row
    attempt: Presentation


def real_people(manifest: str, modality: str = "ecg") -> tuple[dict[str, list[Presentation]], list[Probe]]:
    """Each person's usable enrolment captures, and all the probes in order."""
    modalities = Modalities()
    enrolments, probes = defaultdict(list), []
    for row in read_manifest(data_folder() / f"{manifest}.csv", [modality]).rows:
        attempt = acquire(modalities, row.sources, tolerant=True)
        if row.role == "probe":
            probes.append(Probe(row, attempt))
        elif attempt.captures:
            enrolments[row.subject].append(attempt)
    return dict(enrolments), probes
