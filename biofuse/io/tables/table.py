"""Tables with named columns, such as manifests and score files: read tolerantly, written safely."""

import csv
import difflib
import io
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.tables.layout import find_delimiter
from biofuse.io.tables.workbook import is_workbook, sheet_as_text
from biofuse.io.text import decoding, printable, read_text

if TYPE_CHECKING:
    import pandas as pd

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 1000
MAX_NAME = 200
MAX_NOTES = 5

#: A last line that occurs in no text. An open quote swallows it.
_END = "\0"
# Apostrophes in front count too, so that removing one always gives the name back.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r\n])")
_PLAIN_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


@dataclass(frozen=True, slots=True)
class TableRow:
    """A row's text by column name. `line` is its number as a spreadsheet shows it."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class TextTable:
    """`columns` are in lower case. A cell is never converted unasked, so `007` stays apart from `7`."""

    path: Path
    columns: tuple[str, ...]
    records: tuple[TableRow, ...]

    def where(self, record: TableRow, column: str) -> str:
        return f"{self.path}, row {record.line}, column {column!r}"

    def number(self, record: TableRow, column: str) -> float | None:
        """A cell with a decimal point or comma; None if it is empty."""
        cell = record.cells.get(column, "")
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if cell else None
        except ValueError:
            raise ReadError(f"{self.where(record, column)}: {printable(cell)!r} is not a number.") from None

    def unify(self, *columns: str) -> list[str]:
        """Gives each name in these columns one spelling, and returns notes on what was joined."""
        chosen, notes = one_spelling(record.cells[column] for record in self.records for column in columns)
        for record in self.records:
            for column in columns:
                record.cells[column] = chosen[record.cells[column]]
        return notes


def one_spelling(names: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Maps names that differ only in case, blanks or Unicode form to the first of them, with notes."""
    firsts: dict[str, str] = {}
    chosen, notes = {}, []
    for name in dict.fromkeys(names):
        composed = unicodedata.normalize("NFC", name)
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
        chosen[name] = firsts.setdefault(key, composed)
        if chosen[name] != composed:
            notes.append(
                f"{printable(composed)!r} is taken to be {printable(chosen[name])!r}, spelt another way. "
                "If they are not the same, rename one."
            )
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"So are {len(notes) - MAX_NOTES} more names."]
    return chosen, notes


def read_table(path: Path, required: Collection[str]) -> TextTable:
    """The CSV, TSV or xlsx table that starts at the first row to name every `required` column."""
    with decoding(path):
        if is_workbook(path):
            text = sheet_as_text(
                path, lambda sheet: len(required) in (_named(s, required) for s in _top(sheet))
            )
        else:
            text = read_text(path, limits.MAX_TABLE_BYTES)
    return _parse(path, text, required)


def frame_table(frame: "pd.DataFrame", required: Collection[str]) -> TextTable:
    """A DataFrame as if it were saved as CSV in the current folder. A named index counts as a column."""
    import pandas as pd

    path = Path.cwd() / "DataFrame"
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    for column, cells in frame.items():
        for line, cell in enumerate(cells, start=2):
            if not (pd.api.types.is_scalar(cell) or isinstance(cell, os.PathLike)):
                if str(column).startswith("#"):
                    break
                raise ReadError(
                    f"{path}, row {line}, column {column!r} holds a {type(cell).__name__}. A cell is text, "
                    f"a number, a date or a file's path. To leave the column out, rename it '#{column}'."
                )
    # Or a gap in a column of whole numbers would turn 7 into 7.0.
    return _parse(path, frame.convert_dtypes().to_csv(index=False, lineterminator="\n"), required)


def _parse(path: Path, text: str, required: Collection[str]) -> TextTable:
    delimiter, start, header = _find_header(path, text, required)
    places = [(place, name) for place, name in enumerate(header) if name]
    columns = tuple(name for _, name in places)
    if len(columns) > MAX_COLUMNS:
        raise ReadError(f"{path} has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
    limits.check_values(path, len(columns) * text.count("\n"))
    if len(set(columns)) < len(columns):
        twice = next(a for a, b in itertools.pairwise(sorted(columns)) if a == b)
        raise ReadError(f"{path}, row {start}: column {twice!r} occurs twice. Remove or rename one.")
    records = []
    for line, row in itertools.islice(_rows(path, text, delimiter), start, None):
        cells = [_clean(cell) for cell in row]
        is_comment = bool(cells) and cells[0].startswith("#") and not any(cells[1:])
        if not any(cells) or is_comment or (cells[0].casefold() == header[0] and _names(row) == header):
            continue
        if any(cells[len(header) :]):
            raise ReadError(
                f"{path}, row {line} has more cells than the header's {len(header)}. "
                f"Put quotes around a cell that holds {delimiter!r}."
            )
        named = {name: cells[place] if place < len(cells) else "" for place, name in places}
        records.append(TableRow(line, named))
    return TextTable(path, columns, tuple(records))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes UTF-8 CSV in which no text runs as a formula. None and NaN become empty cells."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for row in itertools.chain([columns], rows):
            writer.writerow([safe_cell(cell) for cell in row])


def safe_cell(cell: object) -> object:
    """Text goes behind an apostrophe if a spreadsheet would run it. `read_table` takes that off again."""
    if isinstance(cell, str):
        text = cell.replace("\r", "\n")  # csv leaves a lone carriage return unquoted
        return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text
    if cell is None or isinstance(cell, int):
        return cell
    if hasattr(cell, "__float__"):
        return None if math.isnan(cell) else cell
    return safe_cell(str(cell))


def _clean(cell: str) -> str:
    cell = (cell if cell.isascii() else cell.translate(_INVISIBLE)).strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _names(row: Iterable[str]) -> list[str]:
    return [unicodedata.normalize("NFKC", _clean(cell)[:MAX_NAME]).casefold() for cell in row]


def _top(text: str) -> list[str]:
    return text[: csv.field_size_limit()].split("\n")[:MAX_TITLE_ROWS]


def _named(line: str, required: Collection[str]) -> int:
    """How many of the `required` names stand alone in a line."""
    return len(set(required).intersection(_names(re.split(r'[,;\t|"]', line))))


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    line = 0
    try:
        lines = itertools.chain(io.StringIO(text), [_END])
        for line, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), start=1):
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                raise csv.Error("a quote is never closed")
            yield line, row
    except csv.Error as error:
        raise ReadError(f"{path}, near row {max(line, 1)}: {error}. Check its quotes.") from None


def _find_header(path: Path, text: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    top = _top(text)
    if not re.search(r"\w", text):
        raise ReadError(f"{path} is empty. It needs a header row with {', '.join(required)}.")
    start = max(range(len(top)), key=lambda at: (_named(top[at], required), bool(top[at].strip())))
    filled = [line for line in top[start + 1 :] if line.strip() and not line.startswith("#")]
    delimiter = find_delimiter([top[start], *filled[:1]]) or find_delimiter([top[start]]) or ","
    above = "\n".join(top[: start + 1])  # a title's quotes may hold a line break
    *_, (line, row) = _rows(path, above + "\n", delimiter)
    header = _names(row)
    for name in required:
        if name not in header:
            near = difflib.get_close_matches(name, header, n=1)
            found = f"Is {near[0]!r} meant to be it?" if near else f"It has {printable(', '.join(header))}."
            raise ReadError(f"{path}, row {line}: the header has no column {name!r}. {found}")
    return delimiter, line, header
