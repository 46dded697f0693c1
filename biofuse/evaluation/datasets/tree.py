"""The adapter for anyone's own files, laid out as person/visit/file."""

import itertools
from collections import defaultdict
from pathlib import Path

from biofuse.evaluation.datasets.captures import Inventory, ListedCapture, counted, walk
from biofuse.evaluation.protocol import visits
from biofuse.io.reading import AUDIO, PICTURES, SUFFIXES
from biofuse.samples import Source

NOTES = {"readme", "notes", "license", "licence"}


def usual_modality(path: Path) -> str:
    """What a file is taken for when the user does not say."""
    suffix = path.suffix.lower()
    return "fingerprint" if suffix in {*PICTURES, ".iso"} else "voice" if suffix in AUDIO else "ecg"


def tree(folder: Path, modality: str | None = None, fs: float | None = None) -> Inventory:
    """Pictures are fingerprints, sounds voices and the rest ECGs, unless every file is said to be `modality`.

    Within a visit, the nth file of each modality make one capture.
    """
    people: dict[str, dict[str, dict[str, list[Source]]]] = defaultdict(lambda: defaultdict(dict))
    depth = len(folder.resolve().parts)
    skipped = 0
    for path, _ in walk(folder.resolve(), r"[^/]+"):
        suffix = path.suffix.lower()
        if suffix != ".hea" and path.with_suffix(".hea").is_file():
            continue  # part of a WFDB record
        if (
            len(path.parts) < depth + 3
            or path.stem.casefold() in NOTES
            or not (modality or suffix in SUFFIXES)
        ):
            skipped += 1
            continue
        person, visit = path.parts[depth : depth + 2]
        name = modality or usual_modality(path)
        source = Source(path, fs=None if suffix in PICTURES | AUDIO else fs)
        people[person][visit].setdefault(name, []).append(source)
    readings = visits.readings({visit for person in people.values() for visit in person})
    captures = []
    for person, labels in people.items():
        first = visits.earliest(labels, readings, (folder / person).joinpath)
        for visit in sorted(labels, key=lambda label: label not in first):
            for group in itertools.zip_longest(*labels[visit].values()):
                sources = {name: source for name, source in zip(labels[visit], group, strict=True) if source}
                captures.append(ListedCapture(person, min(first) if visit in first else visit, sources))
    return Inventory(captures, counted("Files that are not captures in a visit's folder", skipped))
