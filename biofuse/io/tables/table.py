"""Tables with named columns, such as manifests and score files: read tolerantly, written safely."""

import csv
import difflib
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.tables.layout import find_delimiter
from biofuse.io.tables.workbook import is_workbook, sheet_as_text
from biofuse.io.text import decoding, printable, read_text

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 1000
MAX_NAME = 200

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
    cells: Mapping[str, str]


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


def read_table(path: Path, required: Collection[str]) -> TextTable:
    """The CSV, TSV or xlsx table that starts at the first row to name every `required` column."""
    with decoding(path):
        if is_workbook(path):
            text = sheet_as_text(
                path, lambda sheet: len(required) in (_named(s, required) for s in _top(sheet))
            )
        else:
            text = read_text(path, limits.MAX_TABLE_BYTES)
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
            writer.writerow([_written(cell) for cell in row])


def _written(cell: object) -> object:
    """Text goes behind an apostrophe if a spreadsheet would run it. `read_table` takes that off again."""
    if isinstance(cell, str):
        text = cell.replace("\r", "\n")  # csv leaves a lone carriage return unquoted
        return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text
    if cell is None or isinstance(cell, int):
        return cell
    if hasattr(cell, "__float__"):
        return None if math.isnan(cell) else cell
    return _written(str(cell))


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
    delimiter = find_delimiter([top[start], *filled[:1]]) or ","
    above = "\n".join(top[: start + 1])  # a title's quotes may hold a line break
    *_, (line, row) = _rows(path, above + "\n", delimiter)
    header = _names(row)
    for name in required:
        if name not in header:
            near = difflib.get_close_matches(name, header, n=1)
            found = f"Is {near[0]!r} meant to be it?" if near else f"It has {printable(', '.join(header))}."
            raise ReadError(f"{path}, row {line}: the header has no column {name!r}. {found}")
    return delimiter, line, header
