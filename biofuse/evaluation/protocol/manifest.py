"""Reads and writes a manifest: a table with one row for each capture."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Literal

import pandas as pd

from biofuse.errors import InputError, ManifestError, ReadError, suggestion
from biofuse.evaluation.protocol import visits
from biofuse.evaluation.protocol.in_memory import Cells, holding, taken_out
from biofuse.io.formats import SUFFIXES
from biofuse.io.tables.table import TableRow, TextTable, frame_table, read_table, write_table
from biofuse.io.text import printable
from biofuse.samples import SOURCE_OPTIONS, Source, positive

Role = Literal["enroll", "probe", "train"]
Origin = Literal["virtual", "simulated"]

ROLES: dict[str, Role] = {"enroll": "enroll", "probe": "probe", "train": "train", "training": "train"}
ROLES |= dict.fromkeys(("enrol", "enrollment", "enrolment"), ROLES["enroll"])
ORIGINS = ("real", "virtual", "simulated")
REQUIRED = ("subject", "session")
FIXED = (*REQUIRED, "role", "origin")
SAMPLED_CELLS = 20
_MISSING = ("NA", "<NA>", "#N/A", "N/A", "n/a", "NaN", "nan", "NULL")
#: How alike an extra column's name must be to a known one to count as a slip.
SLIP = 0.8

#: For each modality, the column that holds its "path" and each of its options.
ModalityColumns = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Row:
    """One capture, in the `line` that a spreadsheet shows. An empty cell gives none of the `sources`.

    `details` is the text of each other column, by its name in lower case. `day` is the session, or else a
    `date` column, as days since 2000 began, if it reads only one way.
    """

    line: int
    subject: str
    session: str
    role: Role
    sources: Mapping[str, Source]
    details: Mapping[str, str] = field(default_factory=dict, compare=False)
    day: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Manifest:
    """The captures of a study. For a DataFrame, `path` is a name in the current folder, and no file."""

    path: Path
    modalities: tuple[str, ...]
    rows: tuple[Row, ...]
    virtual: bool = False
    simulated: bool = False
    notes: tuple[str, ...] = ()

    def shown(self, source: Source) -> str:
        folder, file = self.path.absolute().parent, source.path
        return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()


def listed_names(names: Sequence[str] | None) -> list[str]:
    """From a list, or from text with commas."""
    joined = names if isinstance(names, str) else ",".join(names or ())
    return [name.strip() for name in joined.split(",") if name.strip()]


def read_manifest(
    path: str | os.PathLike[str] | pd.DataFrame,
    installed: Collection[str],
    wanted: Collection[str] | None = None,
    labelled: bool = True,
) -> Manifest:
    """Opens no capture. Without `wanted`, a column of paths that nothing `installed` reads is an error.

    Unless it must be `labelled`, a subject or a session may be absent or empty, and every row enrols.
    """
    try:
        if isinstance(path, str | os.PathLike):
            read, samples = partial(read_table, Path(path)), Cells()
        elif hasattr(path, "convert_dtypes") and path.ndim == 2:
            frame, samples = taken_out(path, installed)
            read = partial(frame_table, frame)
        else:
            raise ManifestError(f"A manifest is a path or a pandas DataFrame, not {type(path).__name__}.")
        # Under title rows, the header is known by the names in it. Without labels, any modality's will do.
        headers = [REQUIRED] if labelled else [(name.casefold(),) for name in sorted(wanted or installed)]
        for names in headers[1:]:
            with suppress(ReadError):
                return _parse(read(names), samples, installed, wanted, labelled)
        return _parse(read(headers[0]), samples, installed, wanted, labelled)
    except ManifestError:
        raise
    except InputError as error:
        raise ManifestError(str(error)) from error


def write_manifest(path: Path, rows: Iterable[Row], origin: Origin | None = None) -> None:
    """Writes `rows` with paths relative to `path`, and only the option columns that some row uses."""
    table = [_cells(row, path.parent.resolve()) | ({"origin": origin} if origin else {}) for row in rows]
    used = dict.fromkeys(column for cells in table for column in cells)
    modalities = [column for column in used if column not in FIXED]
    columns = ["subject", "session", "role", *sorted(modalities), *(["origin"] if origin else [])]
    write_table(path, columns, ([cells.get(column) for column in columns] for cells in table))


def _cells(row: Row, folder: Path) -> dict[str, object]:
    cells: dict[str, object] = {"subject": row.subject, "session": row.session, "role": row.role}
    for name, source in row.sources.items():
        file = source.path.parent.resolve() / source.path.name
        # Windows has no relative path from one drive to another.
        cells[name] = Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()
        for option in SOURCE_OPTIONS:
            if (value := getattr(source, option)) is not None:
                cells[f"{name}.{option}"] = value if isinstance(value, str) else f"{value:.10g}"
    return cells


def _parse(
    table: TextTable,
    samples: Cells,
    installed: Collection[str],
    wanted: Collection[str] | None,
    labelled: bool,
) -> Manifest:
    if not table.records:
        raise ManifestError(f"{table.path} has a header but no rows. Add one row for each capture.")
    layout = _modality_columns(table, installed, wanted)
    _undo_export(table, layout, labelled)
    for record, column in product(table.records, REQUIRED):
        if not record.cells.setdefault(column, "") and labelled:
            raise ManifestError(f"{table.where(record, column)} is empty. Every capture needs its {column}.")
    notes = table.unify("subject")
    table.unify("session")
    details = _detail_columns(table, layout)
    people: dict[str, list[TableRow]] = defaultdict(list)
    for record in table.records:
        people[record.cells["subject"]].append(record)
    readings = visits.readings({record.cells["session"] for record in table.records})
    dates = visits.readings({record.cells.get("date", "") for record in table.records})
    kept = {name: columns for name, columns in layout.items() if wanted is None or name in wanted}
    rows = []
    for subject, records in people.items():
        roles = _roles(table, records, layout, readings) if labelled else [ROLES["enroll"]] * len(records)
        spellings: dict[object, str] = {}  # "1" and "01" are one visit
        for record, role in zip(records, roles, strict=True):
            label = record.cells["session"]
            session = spellings.setdefault(readings[0][label] or label, label)
            sources, day = _sources(table, record, kept, samples), visits.day(label, readings)
            if day is None:
                day = visits.day(record.cells.get("date", ""), dates)
            texts = {name: record.cells[column] for name, column in details.items()} | {"session": session}
            rows.append(Row(record.line, subject, session, role, sources, texts, day))
    origins = {_origin(table, record) for record in table.records}
    return Manifest(
        table.path,
        tuple(kept),
        tuple(sorted(rows, key=lambda row: row.line)),
        virtual="virtual" in origins or all(re.fullmatch(r"virtual\d+", subject) for subject in people),
        simulated="simulated" in origins,
        notes=tuple(notes),
    )


def _detail_columns(table: TextTable, layout: ModalityColumns) -> dict[str, str]:
    """By name. A `#` keeps a column from being taken for a modality or a slip, and is no part of its name."""
    paths = {columns["path"] for columns in layout.values()}
    others = [column for column in table.columns if column != "role" and column not in paths]
    return {
        column if (name := column.lstrip("# ")) in table.columns or not name else name: column
        for column in others
    }


def _undo_export(table: TextTable, layout: ModalityColumns, labelled: bool) -> None:
    """R writes an empty cell as NA, and beside an empty cell pandas writes a column's 7 as 7.0."""
    options = {column: option for columns in layout.values() for option, column in columns.items()}
    for column in table.columns:
        if column in (*options, "role", "date") or (column == "subject" and not labelled):
            for record in table.records:
                record.cells[column] = "" if record.cells[column] in _MISSING else record.cells[column]
        # A name is kept as it is, and an amount's 1,000 may be a thousand.
        is_kept = column == "subject" or options.get(column) in ("sensor", "fs", "dpi")
        whole = [record for record in table.records if re.fullmatch(r"-?\d+[.,]0+", record.cells[column])]
        filled = sum(bool(record.cells[column]) for record in table.records)
        if options.get(column) == "channel" or (len(whole) == filled and not is_kept):
            for record in whole:
                record.cells[column] = record.cells[column].rstrip("0")[:-1]


def _origin(table: TextTable, record: TableRow) -> str:
    origin = record.cells.get("origin", "").casefold()
    # Other words are left alone: a study's own `origin` column may hold a site or a country.
    if origin not in ORIGINS and (hint := suggestion(origin, ORIGINS[1:], cutoff=0.8)):
        raise ManifestError(f"{table.where(record, 'origin')}: {origin!r} is not an origin.{hint}")
    return origin


def _sources(
    table: TextTable, record: TableRow, layout: ModalityColumns, samples: Cells
) -> dict[str, Source]:
    sources = {}
    for name, columns in layout.items():
        if file := record.cells[columns["path"]]:
            channel, fs, dpi, sensor = (columns.get(option, "") for option in SOURCE_OPTIONS)
            path, cells = table.path.absolute().parent / file.replace("\\", "/"), record.cells
            amounts = _amount(table, record, fs), _amount(table, record, dpi)
            source = Source(path, cells.get(channel) or None, *amounts, cells.get(sensor) or None)
            sample = samples.get((record.line, columns["path"]))
            sources[name] = source if sample is None else holding(source, sample)
    return sources


def _amount(table: TextTable, record: TableRow, column: str) -> float | None:
    cell = record.cells.get(column)
    if not cell:
        return None
    number = re.sub(r"(hz|dpi|ppi)$|[\s'\N{RIGHT SINGLE QUOTATION MARK}]", "", cell.casefold())
    if re.fullmatch(r"[1-9]\d?[.,]\d{3}", number):
        raise ManifestError(
            f"{table.where(record, column)}: {cell!r} may or may not be in thousands. "
            "Write it without a thousands separator."
        )
    return positive(number.replace(",", "."), table.where(record, column))


def _roles(
    table: TextTable,
    records: Sequence[TableRow],
    layout: ModalityColumns,
    readings: Sequence[visits.VisitOrder],
) -> list[Role]:
    """One person's roles as stated or, if none is, by visit."""
    if any(record.cells.get("role") for record in records):
        return [_stated_role(table, record) for record in records]
    paths = [columns["path"] for columns in layout.values()]
    captured = [record for record in records if any(record.cells[column] for column in paths)] or records
    labelled = {record.cells["session"]: record for record in captured}
    first = visits.earliest(labelled, readings, lambda label: table.where(labelled[label], "session"))
    return ["enroll" if record.cells["session"] in first else "probe" for record in records]


def _stated_role(table: TextTable, record: TableRow) -> Role:
    role = record.cells["role"].casefold()
    if role not in ROLES:
        fault = f"{printable(role)!r} is not a role" if role else "it is empty, unlike their other rows"
        hint = suggestion(role, ROLES.values())
        raise ManifestError(f"{table.where(record, 'role')}: {fault}. Use enroll, probe or train.{hint}")
    return ROLES[role]


def _modality_columns(
    table: TextTable, installed: Collection[str], wanted: Collection[str] | None
) -> ModalityColumns:
    """The columns of each installed modality. With `wanted`, paths of other modalities are no fault."""
    names = {name.casefold(): name for name in installed}
    layout: ModalityColumns = {names[column]: {"path": column} for column in table.columns if column in names}
    extra = []
    for column in table.columns:
        option = re.fullmatch(rf"(.+?)[ ._:-]+({'|'.join(SOURCE_OPTIONS)})", column)
        if option and names.get(option[1]) in layout:
            if layout[names[option[1]]].setdefault(option[2], column) != column:
                raise ManifestError(f"{table.path}: column {column!r} occurs twice, in two spellings.")
        elif column not in FIXED and column not in names and not column.startswith("#"):
            extra.append(column)
    holders = [column for column in extra if _holds_paths(table, column)]
    available = ", ".join(sorted(installed))
    if holders and wanted is None:
        raise ManifestError(
            f"{table.path}: column {holders[0]!r} holds paths, but no modality of that name is installed "
            f"({available}).{suggestion(holders[0], installed)} Install its plugin, name the modalities "
            f"to use, or rename the column {'#' + holders[0]!r} to leave it out."
        )
    for column in extra:
        if column not in holders and column.rpartition(".")[0] not in holders:
            _refuse_slip(table, column, layout, installed)
    for name in wanted or ():
        if name not in layout:
            raise ManifestError(f"{table.path} has no column {name!r}.{suggestion(name, table.columns)}")
    if not layout:
        raise ManifestError(f"{table.path} has no column of paths. Name one after a modality: {available}.")
    return layout


def _sample(table: TextTable, column: str) -> list[str]:
    return [record.cells[column] for record in table.records if record.cells[column]][:SAMPLED_CELLS]


def _holds_paths(table: TextTable, column: str) -> bool:
    def is_path(cell: str) -> bool:
        if Path(cell).suffix.lower() in SUFFIXES:
            return True
        path = table.path.parent / cell.replace("\\", "/")
        marked = any(mark in cell for mark in "./\\") and not cell.startswith(("//", "\\\\"))
        return marked and any(map(os.path.isfile, [str(path), f"{path}.hea"]))

    cells = _sample(table, column)
    return 2 * sum(map(is_path, cells)) > len(cells)


def _refuse_slip(table: TextTable, column: str, layout: ModalityColumns, installed: Collection[str]) -> None:
    options = [f"{name}.{each}" for name in layout for each in SOURCE_OPTIONS if each not in layout[name]]
    absent = [name for name in (*FIXED, *installed) if name not in table.columns]
    stem, dot, option = column.rpartition(".")
    values = {cell.casefold() for cell in _sample(table, column)}
    if "role" in absent and values & {"enroll", "enrol", "probe"}:
        hint = " Did you mean 'role'?"
    elif option in SOURCE_OPTIONS or (dot and stem in layout):
        hint = suggestion(column, options, cutoff=0) or " It belongs to no column of paths."
    else:
        hint = suggestion(column, [*absent, *options], cutoff=SLIP)
    if hint and values:
        raise ManifestError(
            f"{table.path}: column {column!r} is not one that a manifest has.{hint} "
            f"To leave it out, rename it {'#' + column!r}."
        )
