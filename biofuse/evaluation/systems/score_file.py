"""Files of scores: the `scores.csv` that an evaluation writes, and those of Bob, Kaldi and PyEER."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from biofuse.errors import InputError, ManifestError
from biofuse.evaluation.metrics.curve import as_numbers
from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.systems.system import Roster, System
from biofuse.io.limits import MAX_TABLE_BYTES
from biofuse.io.tables.table import TableRow, TextTable, frame_table, read_table, safe_cell
from biofuse.io.text import read_text
from biofuse.scoring.trials import Array

COLUMNS = ("system", "probe", "probe_subject", "reference_subject", "score")
_MOST_CELLS = 200_000_000
_ROWS_AT_ONCE = 100_000
_NO_SCORE = ("na", "n/a", "#n/a", "null", "none", "-")
BOBS_COLUMNS = ("bio_ref_subject_id", "probe_subject_id", "score")
_TARGETS = {"target": True, "tgt": True, "nontarget": False, "non-target": False, "imp": False}
_NUMBER = re.compile(r"(?i)[-+]?([\d.,]*\d\.?(e[-+]?\d+)?|nan|inf)")
_LAYOUTS = (
    "Bob's `claimed_id real_id probe score`, Kaldi's `enrolment probe score target|nontarget`, or two files:"
    " PyEER's genuine and impostor scores, or Kaldi's scores and trials"
)

#: A line's number, and its words.
Lines = list[tuple[int, list[str]]]


class ScoreFile(NamedTuple):
    path: Path
    roster: Roster
    systems: list[System]
    notes: list[str]


def write_scores(path: Path, roster: Roster, tallies: Mapping[str, Tally]) -> None:
    """Each name is escaped once, not in each of millions of rows."""
    probes = [_cells(*names) for names in zip(roster.probes, roster.probe_subjects, strict=True)]
    people = [_cells(name) for name in roster.people]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{_cells(*COLUMNS)}\n")
        for name, tally in tallies.items():
            system, sampled = _cells(name), tally.trials[tally.trials.sampled]
            for trials in np.array_split(sampled, 1 + len(sampled) // _ROWS_AT_ONCE):
                scores = np.where(np.isnan(trials["score"]), "", trials["score"].astype(str)).tolist()
                rows = zip(trials["probe"].tolist(), trials["person"].tolist(), scores, strict=True)
                file.writelines(f"{system},{probes[row]},{people[own]},{score}\n" for row, own, score in rows)


def _cells(*texts: str) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(safe_cell, texts))
    return line.getvalue().removesuffix("\n")


def read_scores(sources: Sequence[Path] | pd.DataFrame) -> ScoreFile | None:
    """None if it is no table of scores, as a manifest is not."""
    if isinstance(sources, Sequence):
        read = partial(read_table, sources[0])
        with sources[0].open("rb") as file:
            # Without its zero bytes and its mark, UTF-16 reads as ASCII.
            start = file.read(1 << 14).replace(b"\0", b"").decode("ascii", "ignore")
        if len(sources) > 1 or is_list(start):
            found = read_lists(sources)
            return _of_table(found) if isinstance(found, TextTable) else _of_lists(sources[0], *found)
    else:
        read, start = partial(frame_table, sources), str(list(getattr(sources, "columns", ())))
    if re.search(r"(?i)reference.?subject", start):
        return _of_table(read(COLUMNS))
    if re.search(r"(?i)bio.ref.", start):
        return _of_table(bobs_csv(read(BOBS_COLUMNS)))
    return None


def _of_lists(path: Path, genuine: Array, impostor: Array) -> ScoreFile:
    roster, scores = Roster.of_lists(len(genuine), len(impostor)), as_numbers(np.append(genuine, impostor))
    listed = np.ones((len(scores), 1), dtype=bool)
    system = System("scores", scores[:, None], False, listed[:, 0], listed[0], listed=listed)
    note = "The lists name no people. The intervals take every trial to be independent, which errs narrow."
    return ScoreFile(path, replace(roster, probes=list(map(str, range(len(scores))))), [system], [note])


def _of_table(table: TextTable) -> ScoreFile:
    """Higher must mean more alike. A comparison with no row is no trial; one with an empty score failed."""
    path = table.path
    if not table.records:
        raise ManifestError(f"{path} has a header but no scores.")
    notes = table.unify("system") + table.unify("probe") + table.unify("probe_subject", "reference_subject")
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
    # A further column describes the probe, and is taken from the probe's first row.
    firsts = np.unique(np.array(cells)[:, 1], return_index=True)[1]
    further = [name for name in table.columns if name not in ("system", "reference_subject", "score")]
    columns = {name: [table.records[at].cells[name] for at in firsts] for name in further}
    roster = Roster(list(probes), [subjects[probe] for probe in probes], list(people), truth, columns)
    found = [
        System(name, matrices[at], False, listed[at].any(axis=1), listed[at].any(axis=0), listed=listed[at])
        for name, at in systems.items()
    ]
    return ScoreFile(path, roster, found, notes)


def is_list(start: str) -> bool:
    """Whether a file that starts so has no header, and a score or a trial's kind at the end of each line."""
    lasts = [words[-1] for _, words in _split(start)[:5]]
    return bool(lasts) and all(_NUMBER.fullmatch(last) or last.lower() in _TARGETS for last in lasts)


def bobs_csv(table: TextTable) -> TextTable:
    reference, subject, score = BOBS_COLUMNS
    probe = next((name for name in ("probe_key", "probe_template_id") if name in table.columns), subject)
    rows = ((row.line, row.cells) for row in table.records)
    trials = ((line, row[probe], row[subject], row[reference], row[score]) for line, row in rows)
    return _table(table.path, trials)


def read_lists(paths: Sequence[Path]) -> TextTable | tuple[np.ndarray, np.ndarray]:
    """A table, or the genuine and the impostor scores where the lists name no people."""
    path, files = paths[0], [_lines(each) for each in paths]
    labelled = [any(word.lower() in _TARGETS for word in lines[0][1][-2:]) for lines in files]
    if labelled == [False, False]:
        genuine, impostor = map(_scores, paths, files)
        return genuine, impostor
    lines = files[labelled.index(False)] if labelled.count(False) else files[0]
    width = len(lines[0][1])
    if labelled == [False] and width in (4, 5):  # the fifth column is the name of a model
        return _table(path, ((line, w[-2], w[-3], w[0], w[-1]) for line, w in lines))
    if sorted(labelled) == [False, True] and width == 3:
        kinds = {(*words[:2],): words[-1] for _, words in files[labelled.index(True)]}
        path, scored = paths[labelled.index(False)], {(*words[:2],) for _, words in lines}
        lines = [(line, [*words, kinds[key]]) for line, words in lines if (key := (*words[:2],)) in kinds]
        lines += [(0, [*key, "nan", kind]) for key, kind in kinds.items() if key not in scored]  # failures
    elif labelled != [True] or width not in (2, 4):
        raise ManifestError(f"{path} is not a manifest, nor a list of scores that is known: {_LAYOUTS}.")
    lines = [(line, [*w[:-2], w[-1], w[-2]] if w[-2].lower() in _TARGETS else w) for line, w in lines]
    if wrong := next((line for line, words in lines if words[-1].lower() not in _TARGETS), None):
        raise ManifestError(f"{path}, row {wrong} is marked neither target nor nontarget.")
    targets = np.array([_TARGETS[words[-1].lower()] for _, words in lines])
    if width == 2:
        scores = _scores(path, [(line, words[:1]) for line, words in lines])
        return scores[targets], scores[~targets]
    return _kaldis(path, lines, targets)


def _kaldis(path: Path, lines: Lines, targets: np.ndarray) -> TextTable:
    """The list names recordings or models. Those that target trials link are one person."""
    # A model and a probe may have one name without being one person's.
    people = DisjointSet(name for _, words in lines for name in enumerate(words[:2]))
    for (_, words), target in zip(lines, targets, strict=True):
        if target:
            people.merge(*enumerate(words[:2]))
    firsts = {
        people[side, name]: name if side == 0 else f"stranger {name}"
        for side, name in sorted(people, reverse=True)
    }
    rows = []
    for (line, words), target in zip(lines, targets, strict=True):
        reference, subject = (firsts[people[name]] for name in enumerate(words[:2]))
        if not target and reference == subject:
            raise ManifestError(
                f"{path}, row {line} is a nontarget, but target trials make its two one person."
            )
        rows.append((line, words[1], subject, reference, words[2]))
    return _table(path, rows)


def _table(path: Path, rows: Iterable[tuple[int, str, str, str, str]]) -> TextTable:
    """These tools may compare a probe with several references of one person. Each is a trial."""
    records, met, owners = [], Counter[tuple[str, str]](), dict[str, str]()
    columns = "system", "probe", "probe_subject", "reference_subject", "score"
    for line, probe, subject, reference, score in rows:
        name = probe if owners.setdefault(probe, subject) == subject else f"{subject}/{probe}"
        met[name, reference] += 1
        name += f" ({met[name, reference]})" * (met[name, reference] > 1)
        values = path.stem, name, subject, reference, score
        records.append(TableRow(line, dict(zip(columns, values, strict=True))))
    return TextTable(path, columns, tuple(records))


def _split(text: str) -> Lines:
    lines = enumerate(map(str.split, text.splitlines()), start=1)
    return [(line, words) for line, words in lines if words and not words[0].startswith("#")]


def _lines(path: Path) -> Lines:
    if not (lines := _split(read_text(path, MAX_TABLE_BYTES))):
        raise ManifestError(f"{path} holds no scores.")
    if odd := next((line for line, words in lines if len(words) != len(lines[0][1])), None):
        raise ManifestError(f"{path}, row {odd} does not have the {len(lines[0][1])} columns of the first.")
    return lines


def _scores(path: Path, lines: Lines) -> np.ndarray:
    """From the last column."""
    table = TextTable(path, (), ())
    return np.array([table.number(TableRow(line, {"score": words[-1]}), "score") for line, words in lines])
