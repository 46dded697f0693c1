"""Decides what each column of a manifest is, so that none that matters is dropped by a slip."""

import os
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from biofuse.errors import ManifestError, suggestion
from biofuse.io.reading import SUFFIXES
from biofuse.io.tables.table import TextTable

FIXED = ("subject", "session", "role", "origin")
OPTIONS = ("channel", "fs", "dpi")
SAMPLED_CELLS = 20
#: How alike an extra column's name must be to a known one to count as a slip.
SLIP = 0.8

#: For each modality, the column that holds its "path" and each of its options.
ModalityColumns = dict[str, dict[str, str]]


def lay_out(table: TextTable, installed: Collection[str], wanted: Collection[str] | None) -> ModalityColumns:
    """The columns of each installed modality. With `wanted`, paths of other modalities are no fault."""
    names = {name.casefold(): name for name in installed}
    layout: ModalityColumns = {names[column]: {"path": column} for column in table.columns if column in names}
    extra = []
    for column in table.columns:
        option = re.fullmatch(rf"(.+?)[ ._:-]+({'|'.join(OPTIONS)})", column)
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


def resolve(folder: Path, cell: str) -> Path:
    return folder / cell.replace("\\", "/")


def _sample(table: TextTable, column: str) -> list[str]:
    return [record.cells[column] for record in table.records if record.cells[column]][:SAMPLED_CELLS]


def _holds_paths(table: TextTable, column: str) -> bool:
    def is_path(cell: str) -> bool:
        if PurePosixPath(cell).suffix.lower() in SUFFIXES:
            return True
        path = resolve(table.path.parent, cell)
        marked = any(mark in cell for mark in "./\\") and not cell.startswith(("//", "\\\\"))
        return marked and any(map(os.path.isfile, [str(path), f"{path}.hea"]))

    cells = _sample(table, column)
    return 2 * sum(map(is_path, cells)) > len(cells)


def _refuse_slip(table: TextTable, column: str, layout: ModalityColumns, installed: Collection[str]) -> None:
    options = [f"{name}.{option}" for name in layout for option in OPTIONS if option not in layout[name]]
    absent = [name for name in (*FIXED, *installed) if name not in table.columns]
    stem, dot, option = column.rpartition(".")
    values = {cell.casefold() for cell in _sample(table, column)}
    if "role" in absent and values & {"enroll", "enrol", "probe"}:
        hint = " Did you mean 'role'?"
    elif option in OPTIONS or (dot and stem in layout):
        hint = suggestion(column, options, cutoff=0) or " It belongs to no column of paths."
    else:
        hint = suggestion(column, [*absent, *options], cutoff=SLIP)
    if hint and values:
        raise ManifestError(
            f"{table.path}: column {column!r} is not one that a manifest has.{hint} "
            f"To leave it out, rename it {'#' + column!r}."
        )
