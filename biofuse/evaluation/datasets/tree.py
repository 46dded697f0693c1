"""The adapter for anyone's own files, laid out as person/visit/file."""

import itertools
from collections import defaultdict
from pathlib import Path

from biofuse.errors import ReadError
from biofuse.evaluation.datasets.captures import Inventory, ListedCapture, counted, walk
from biofuse.evaluation.protocol import visits
from biofuse.io import Excerpts, read
from biofuse.io.formats import medium_of
from biofuse.io.tables.table import one_spelling
from biofuse.samples import Source

NOTES = {"readme", "notes", "license", "licence"}


def usual_modality(path: Path) -> str:
    """What a file is taken for when the user does not say."""
    medium = medium_of(path)
    if medium == "picture" or path.suffix.lower() == ".iso":
        return "fingerprint"
    return "voice" if medium == "sound" else "ecg"


def tree(folder: Path, modality: str | None = None, fs: float | None = None) -> Inventory:
    """Pictures are fingerprints, sounds voices and the rest ECGs, unless every file is said to be `modality`.

    Within a visit, the nth file of each modality make one capture.
    """
    people: dict[str, dict[str, dict[str, list[Source]]]] = defaultdict(lambda: defaultdict(dict))
    depth = len(folder.resolve().parts)
    skipped = 0
    files = [path for path, _ in walk(folder.resolve(), r"[^/]+")]
    spelling, notes = one_spelling(path.parts[depth] for path in files if len(path.parts) >= depth + 3)
    for path in files:
        suffix = path.suffix.lower()
        if suffix != ".hea" and path.with_suffix(".hea").is_file():
            continue  # part of a WFDB record
        if len(path.parts) < depth + 3 or path.stem.casefold() in NOTES or not (modality or medium_of(path)):
            skipped += 1
            continue
        person, visit = path.parts[depth : depth + 2]
        name = modality or usual_modality(path)
        source = Source(path, fs=fs if fs and _lacks_rate(path) else None)
        people[spelling[person]][visit].setdefault(name, []).append(source)
    readings = visits.readings({visit for person in people.values() for visit in person})
    captures = []
    for person, labels in people.items():
        first = visits.earliest(labels, readings, (folder / person).joinpath)
        for visit in sorted(labels, key=lambda label: label not in first):
            for group in itertools.zip_longest(*labels[visit].values()):
                sources = {name: source for name, source in zip(labels[visit], group, strict=True) if source}
                captures.append(ListedCapture(person, min(first) if visit in first else visit, sources))
    return Inventory(captures, notes + counted("Files that are not captures in a visit's folder", skipped))


def _lacks_rate(path: Path) -> bool:
    """A manifest's rate overrules a file's own, so only a file that cannot be read without one gets it."""
    if medium_of(path) in ("picture", "sound"):
        return False
    try:
        read(path, excerpts=Excerpts(1, 1))
    except ReadError:
        return True
    return False
