"""`scores.csv`: one row for each comparison. An evaluation writes it, and can start from it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from biofuse.errors import InputError, ManifestError
from biofuse.evaluation.systems.system import Roster, System
from biofuse.io.tables.table import read_table, write_table

COLUMNS = ("system", "probe", "probe_subject", "reference_subject", "score")
#: Past this many comparisons in one system, the file holds all genuine ones and a sample of the impostors'.
MOST_ROWS = 2_000_000
_MOST_CELLS = 200_000_000
_NO_SCORE = ("na", "n/a", "#n/a", "null", "none", "-")


def impostor_share(roster: Roster) -> float:
    return min(1.0, MOST_ROWS / (len(roster.probes) * len(roster.people)))


def write_scores(path: Path, roster: Roster, systems: Sequence[System]) -> None:
    write_table(path, COLUMNS, (row for system in systems for row in _rows(roster, system)))


def _rows(roster: Roster, system: System) -> Iterator[tuple[str, str, str, str, str]]:
    rng, share = np.random.default_rng(0), impostor_share(roster)  # the same sample for every system
    for row, own in enumerate(roster.truth):
        kept = (rng.random(len(roster.people)) < share) | (np.arange(len(roster.people)) == own)
        kept &= True if system.listed is None else system.listed[row]
        columns = np.flatnonzero(kept & system.enrolling & system.offered[row])
        probe, subject = roster.probes[row], roster.probe_subjects[row]
        for column, score in zip(
            columns.tolist(), system.scores[row, columns].astype(str).tolist(), strict=True
        ):
            yield system.name, probe, subject, roster.people[column], "" if score == "nan" else score


def is_score_file(path: Path) -> bool:
    with path.open("rb") as file:
        # Without the zero bytes, UTF-16 reads as ASCII does.
        return bool(re.search(rb"(?i)reference.?subject", file.read(1 << 14).replace(b"\0", b"")))


def read_scores(path: Path) -> tuple[Roster, list[System]]:
    """Higher must mean more alike. A comparison with no row is no trial; one with an empty score failed."""
    table = read_table(path, COLUMNS)
    if not table.records:
        raise ManifestError(f"{path} has a header but no scores.")
    for columns in (["system"], ["probe"], ["probe_subject", "reference_subject"]):
        table.unify(*columns)
    systems: dict[str, int] = {}
    probes: dict[str, int] = {}
    people: dict[str, int] = {}
    subjects: dict[str, str] = {}
    cells, scores = [], []
    for record in table.records:
        for column in COLUMNS[:-1]:
            if not record.cells[column]:
                raise ManifestError(f"{table.where(record, column)} is empty.")
        system, probe, subject, reference = (record.cells[column] for column in COLUMNS[:-1])
        if subjects.setdefault(probe, subject) != subject:
            raise ManifestError(
                f"{table.where(record, 'probe')}: {probe!r} already belongs to {subjects[probe]!r}."
            )
        failed = record.cells["score"].casefold() in _NO_SCORE
        score = None if failed else table.number(record, "score")
        if score is not None and abs(score) > 1e30:
            raise ManifestError(
                f"{table.where(record, 'score')} is infinite. Leave a failed comparison empty."
            )
        pairs = ((systems, system), (probes, probe), (people, reference))
        cells.append([known.setdefault(name, len(known)) for known, name in pairs])
        scores.append(np.nan if score is None else score)
    shape = (len(systems), len(probes), len(people))
    if np.prod(shape, dtype=float) > _MOST_CELLS:
        raise InputError(
            f"{path} spans {shape} systems, probes and people; their product may be at most {_MOST_CELLS:,}."
        )
    flat = np.ravel_multi_index(np.array(cells).T, shape)
    firsts = np.unique(flat, return_index=True)[1]
    if len(firsts) < len(flat):
        repeat = table.records[np.setdiff1d(np.arange(len(flat)), firsts)[0]]
        raise ManifestError(f"{table.where(repeat, 'probe')}: this comparison already has a row.")
    matrices, listed = np.full(shape, np.nan), np.zeros(shape, dtype=bool)
    matrices.flat[flat], listed.flat[flat] = scores, True
    truth = np.array([people.get(subjects[probe], -1) for probe in probes])
    roster = Roster(list(probes), [subjects[probe] for probe in probes], list(people), truth)
    return roster, [
        System(name, matrices[at], False, listed[at].any(axis=1), listed[at].any(axis=0), listed=listed[at])
        for name, at in systems.items()
    ]
