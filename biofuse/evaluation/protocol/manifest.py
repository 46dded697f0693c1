"""Reads and writes a manifest: a table with one row for each capture."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from biofuse.errors import InputError, ManifestError, suggestion
from biofuse.evaluation.protocol import visits
from biofuse.evaluation.protocol.manifest_columns import OPTIONS, ModalityColumns, lay_out, resolve
from biofuse.io.tables.table import TableRow, TextTable, read_table, write_table
from biofuse.io.text import printable
from biofuse.samples import Source, positive

Role = Literal["enroll", "probe", "train"]
Origin = Literal["virtual", "simulated"]

ROLES: dict[str, Role] = {"enroll": "enroll", "probe": "probe", "train": "train", "training": "train"}
ROLES |= dict.fromkeys(("enrol", "enrollment", "enrolment"), ROLES["enroll"])
ORIGINS = ("real", "virtual", "simulated")


@dataclass(frozen=True)
class Row:
    """One capture. `line` is its row number as a spreadsheet shows it; an empty cell gives no source."""

    line: int
    subject: str
    session: str
    role: Role
    sources: Mapping[str, Source]


@dataclass(frozen=True)
class Manifest:
    """`virtual` says that each subject joins unrelated people, `simulated` that the subjects are made up."""

    path: Path
    modalities: tuple[str, ...]
    rows: tuple[Row, ...]
    virtual: bool = False
    simulated: bool = False


def read_manifest(
    path: str | os.PathLike[str], installed: Collection[str], wanted: Collection[str] | None = None
) -> Manifest:
    """The captures that a CSV, TSV or xlsx manifest lists. The files themselves are not opened.

    Args:
        installed: The names of the modalities that a column may hold.
        wanted: Keep only these. Without it, a column of paths that nothing installed can read is an error.
    """
    try:
        return _parse(read_table(Path(path), ("subject", "session")), installed, wanted)
    except ManifestError:
        raise
    except InputError as error:
        raise ManifestError(str(error)) from error


def write_manifest(path: Path, rows: Iterable[Row], origin: Origin | None = None) -> None:
    """Writes `rows` with paths relative to `path`, and only the option columns that some row uses."""
    table = [_cells(row, path.parent.resolve()) | ({"origin": origin} if origin else {}) for row in rows]
    used = dict.fromkeys(column for cells in table for column in cells)
    modalities = [column for column in used if column not in ("subject", "session", "role", "origin")]
    columns = ["subject", "session", "role", *sorted(modalities), *(["origin"] if origin else [])]
    write_table(path, columns, ([cells.get(column) for column in columns] for cells in table))


def _cells(row: Row, folder: Path) -> dict[str, object]:
    cells: dict[str, object] = {"subject": row.subject, "session": row.session, "role": row.role}
    for name, source in row.sources.items():
        file = source.path.parent.resolve() / source.path.name
        # Windows has no relative path from one drive to another.
        cells[name] = Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()
        for option in OPTIONS:
            if (value := getattr(source, option)) is not None:
                cells[f"{name}.{option}"] = value if isinstance(value, str) else f"{value:.10g}"
    return cells


def _parse(table: TextTable, installed: Collection[str], wanted: Collection[str] | None) -> Manifest:
    if not table.records:
        raise ManifestError(f"{table.path} has a header but no rows. Add one row for each capture.")
    layout = lay_out(table, installed, wanted)
    people: dict[str, list[TableRow]] = defaultdict(list)
    for record in table.records:
        people[_required(table, record, "subject")].append(record)
    readings = visits.readings({_required(table, record, "session") for record in table.records})
    kept = {name: columns for name, columns in layout.items() if wanted is None or name in wanted}
    folder = table.path.absolute().parent
    rows = []
    for subject, records in people.items():
        roles = _roles(table, records, layout, readings)
        spellings: dict[object, str] = {}  # "1" and "01" are one visit
        for record, role in zip(records, roles, strict=True):
            label = _required(table, record, "session")
            session = spellings.setdefault(readings[0][label] or label, label)
            rows.append(Row(record.line, subject, session, role, _sources(table, record, kept, folder)))
    origins = {_origin(table, record) for record in table.records}
    return Manifest(
        table.path,
        tuple(kept),
        tuple(sorted(rows, key=lambda row: row.line)),
        virtual="virtual" in origins or all(re.fullmatch(r"virtual\d+", subject) for subject in people),
        simulated="simulated" in origins,
    )


def _required(table: TextTable, record: TableRow, column: str) -> str:
    if not record.cells[column]:
        raise ManifestError(f"{table.where(record, column)} is empty. Every capture needs its {column}.")
    return unicodedata.normalize("NFC", record.cells[column])


def _origin(table: TextTable, record: TableRow) -> str:
    origin = record.cells.get("origin", "").casefold()
    # Other words are left alone: a study's own `origin` column may hold a site or a country.
    if origin not in ORIGINS and (hint := suggestion(origin, ORIGINS[1:], cutoff=0.8)):
        raise ManifestError(f"{table.where(record, 'origin')}: {origin!r} is not an origin.{hint}")
    return origin


def _sources(table: TextTable, record: TableRow, layout: ModalityColumns, folder: Path) -> dict[str, Source]:
    return {
        name: Source(
            resolve(folder, record.cells[columns["path"]]),
            record.cells.get(columns.get("channel", "")) or None,
            _amount(table, record, columns.get("fs", "")),
            _amount(table, record, columns.get("dpi", "")),
        )
        for name, columns in layout.items()
        if record.cells[columns["path"]]
    }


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
    labelled = {_required(table, record, "session"): record for record in captured}
    first = visits.earliest(labelled, readings, lambda label: table.where(labelled[label], "session"))
    return ["enroll" if _required(table, record, "session") in first else "probe" for record in records]


def _stated_role(table: TextTable, record: TableRow) -> Role:
    role = record.cells["role"].casefold()
    if role not in ROLES:
        fault = (
            f"{printable(role)!r} is not a role"
            if role
            else "it is empty, but this person's other rows have one"
        )
        hint = suggestion(role, ROLES.values())
        raise ManifestError(f"{table.where(record, 'role')}: {fault}. Use enroll, probe or train.{hint}")
    return ROLES[role]
