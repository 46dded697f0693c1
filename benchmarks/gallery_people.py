"""The real recordings of a test manifest, read once, for the gallery's benchmarks."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from benchmarks.ecg_sets import data_folder
from biofuse import BiofuseError, Signal, Verifier
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.plugin.discovery import Modalities

People = dict[str, list[Signal]]


class Probe(NamedTuple):
    subject: str
    session: str
    sample: Signal


def real_people(manifest: str, name: str = "ecg") -> tuple[People, list[Probe]]:
    """Each person's usable enrolment samples, and all the probes in order."""
    modality = Modalities()[name]
    people, probes = defaultdict(list), []
    for row in read_manifest(data_folder() / f"{manifest}.csv", [name]).rows:
        sample = modality.load(row.sources[name])
        if row.role == "probe":
            probes.append(Probe(row.subject, row.session, sample))
            continue
        with suppress(BiofuseError):
            modality.extract(sample)
            people[row.subject].append(sample)
    return dict(people), probes


def enrol(verifier: Verifier, people: People, name: str = "ecg") -> None:
    """As supervised, so that nobody is left out."""
    for subject, samples in people.items():
        verifier.enroll(subject, supervised=True, **{name: samples})
