"""What an adapter finds in a folder, and the traps that any data set may hold."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from biofuse.io import limits
from biofuse.samples import Source


@dataclass(frozen=True)
class Capture:
    subject: str
    session: str
    sources: Mapping[str, Source]


@dataclass(frozen=True)
class Found:
    """Each person's captures in the order they were made, and what the user should be told."""

    captures: list[Capture]
    notes: list[str] = field(default_factory=list)
    simulated: bool = False


def natural(text: str) -> list[str | int]:
    """A sort key under which rec_10 follows rec_9."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", text.casefold()))]


def walk(folder: Path, pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
    """The files, at any depth, whose absolute path ends in `pattern`, in natural order."""
    ending = re.compile(rf"/(?:{pattern})$", re.IGNORECASE)
    visited = set()
    for parent, folders, files in os.walk(os.path.abspath(folder), followlinks=True):  # noqa: PTH100 - keeps links
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders, key=natural)
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(parent, name)) not in visited
        ]
        for name in sorted(files, key=natural):
            path = Path(parent, name)
            if not name.startswith((".", "~$")) and (match := ending.search(path.as_posix())):
                yield path, match


def header_text(header: Path) -> str:
    with header.open(encoding="latin-1") as file:
        return file.read(limits.MAX_HEADER_BYTES)


def without_copies(found: Found) -> Found:
    """Keeps the first of one person's identical recordings, and none that is filed under two people."""
    digests = [frozenset(map(_digest, capture.sources.values())) for capture in found.captures]
    owners = defaultdict(set)
    for capture, own in zip(found.captures, digests, strict=True):
        for digest in own:
            owners[digest].add(capture.subject)
    kept: list[Capture] = []
    seen: set[str] = set()
    for capture, own in zip(found.captures, digests, strict=True):
        if seen.isdisjoint(own) and all(len(owners[digest]) == 1 for digest in own):
            kept.append(capture)
            seen |= own
    dropped = len(found.captures) - len(kept)
    return replace(
        found, captures=kept, notes=found.notes + [f"Left out as exact copies: {dropped}."] * bool(dropped)
    )


def _digest(source: Source) -> str:
    # A WFDB header holds the record's name, so copies differ there.
    path = source.path.with_suffix(".dat") if source.path.suffix == ".hea" else source.path
    if not path.is_file() or not path.stat().st_size:
        return str(source.path)  # the evaluation counts and names a bad file
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
