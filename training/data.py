"""The manifests in `BIOFUSE_DATA`, as recordings, as features and as whole experiments."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd

from biofuse import Config, Signal, UnusableSampleError, read
from biofuse.engine.acquisition import lasting
from biofuse.evaluation import Curve
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.protocol.manifest import Row, read_manifest
from biofuse.evaluation.protocol.workers import Workers
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities

#: Each ECG test manifest, with the sources that its people come from.
ECG_SOURCES = {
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
def rows_of(manifest: str, name: str = "ecg") -> list[Row]:
    """Those that have this modality."""
    listed = read_manifest(data_folder() / f"{manifest}.csv", Modalities().names(), [name])
    return [row for row in listed.rows if row.sources]


def recordings(manifest: str, every: int = 1, first: int = 0) -> Iterator[Signal]:
    """The signals of `train-MANIFEST.csv`."""
    name = "ecg" if manifest == "holter" else manifest
    return (read(row.sources[name].path) for row in rows_of(f"train-{manifest}", name)[first::every])


def people(manifest: str, held_out: bool) -> Iterator[list[Signal]]:
    """Each person's ECGs, for the third who are held out of the liveness training, or for the rest."""
    paths = defaultdict(list)
    for row in rows_of(f"train-{manifest}"):
        if (crc32(row.subject.encode()) % 3 == 0) == held_out:
            paths[row.subject].append(row.sources["ecg"].path)
    return (list(map(read, own)) for own in paths.values())


def read_samples(manifest: str, column: str, at_most: int | None = None) -> pd.DataFrame:
    """The manifest, with each row's signal under "signal" and its folder under "corpus"."""
    table = pd.read_csv(data_folder() / manifest)
    table = table if at_most is None else table.sample(at_most, random_state=0)
    paths = table[column].map(Path)
    signals = [read(data_folder() / each) for each in paths]
    return table.assign(corpus=[each.parts[0] for each in paths], signal=signals)


def extract_all(
    extract: Callable, samples: Iterable, damage: Callable | None = None
) -> list[Features | None]:
    """None for an unusable sample."""
    rng, found = np.random.default_rng(0), []
    for sample in samples:
        found.append(None)
        with suppress(UnusableSampleError):
            found[-1] = extract(damage(sample, rng) if damage else sample)
    return found


@cache
def experiment(name: str, modalities: tuple[str, ...] = ("ecg",)) -> Experiment:
    return Experiment.of(data_folder() / f"{name}.csv", Config(), modalities, Workers.of(Config()))


@dataclass(frozen=True)
class Site:
    """One source's people, as samples or as their features."""

    name: str
    enrolments: dict[str, list]
    probes: list[tuple[str, object]]


def sites_of(modality: CheckedModality, manifest: str, by_folder: bool = False) -> list[Site]:
    """`by_folder` makes each folder, such as a fingerprint sensor's, a source of its own."""
    sites: dict[str, Site] = {}
    for row in rows_of(manifest, modality.name):
        source = row.sources[modality.name]
        name = source.path.parent.name if by_folder else manifest
        site = sites.setdefault(name, Site(name, defaultdict(list), []))
        if row.role == "enroll":
            site.enrolments[row.subject].append(modality.load(source))
        else:
            site.probes.append((row.subject, modality.load(source)))
    return list(sites.values())


def extracted(modality: CheckedModality, site: Site, damage: Callable | None = None) -> Site:
    """Without the samples that the damage leaves unusable: they accept nobody."""
    listed = [(name, sample) for name, own in site.enrolments.items() for sample in own]
    found = extract_all(modality.extract, (sample for _, sample in listed + site.probes), damage)
    result = Site(site.name, {}, [])
    for at, ((name, _), features) in enumerate(zip(listed + site.probes, found, strict=True)):
        if features and at < len(listed):
            result.enrolments.setdefault(name, []).append(lasting(features))
        elif features:
            result.probes.append((name, lasting(features)))
    return result


def curve(modality: CheckedModality, site: Site) -> Curve:
    """Of the matcher's own scores, which no gallery has refined."""
    references = Batch(modality.merge(own)[0] for own in site.enrolments.values())
    columns = {name: column for column, name in enumerate(site.enrolments)}
    scores = modality.compare(Batch(features for _, features in site.probes), references)
    return Curve.of_matrix(scores, [columns.get(name, -1) for name, _ in site.probes])


def all_pairs(modality: CheckedModality, site: Site) -> np.ndarray:
    """The scores of every two captures of different people, whatever their roles."""
    owned = [(name, each) for name, own in site.enrolments.items() for each in own] + site.probes
    scores = [np.empty(0)]
    for person in sorted({name for name, _ in owned})[:-1]:
        own = Batch(each for name, each in owned if name == person)
        later = Batch(each for name, each in owned if name > person)
        scores.append(modality.compare(own, later).ravel())
    return np.concatenate(scores)
