"""How a text file lays out its numbers: the delimiter, the decimal mark, the header, and the first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from biofuse.io.labels import is_ramp, is_unit, meaning
from biofuse.io.tables.preamble import stated_names

Cell = Literal["number", "stamp", "missing", "text"]

MISSING = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "null", "NULL", "None", "-", "--"]
MISSING += ["#N/A", "#DIV/0!", "#NUM!", "#REF!", "#VALUE!"]
STAMP = r"(?:(\d{1,3}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)"
#: The delimiter of a file with one column: it occurs in no text.
NO_DELIMITER = "\x1f"

_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[iI]nf)")
_STAMP = re.compile(rf"[\['\w\-/., ]*{STAMP}[\]'\d:+\- A-Z]*")
_ONE_COMMA = re.compile(r"([-+]?\d+)(?:,(\d+)(?:[eE][-+]?\d+)?)?")
_NOTE = re.compile(r"(?!Unnamed|.*(hh|mm):).*[:=]\s*\S")
_MAX_CELL = 64
#: With this share of numbers, a column is a damaged signal and not a column of notes.
_MIN_NUMBERS = 0.2


@dataclass(frozen=True)
class TextLayout:
    """`kinds` says what each column holds. A space as `delimiter` stands for any run of blanks."""

    delimiter: str
    decimal: str
    kinds: tuple[Cell, ...]

    def is_data(self, line: str, damaged: bool = False) -> bool:
        """With `damaged`, cells that merely hold a digit pass too, if another cell is sound."""
        cells = zip(self.kinds, split(line, self.delimiter), strict=False)
        found = [(kind, kind_of(cell), cell) for kind, cell in cells if kind in ("number", "stamp")]
        faults = [cell for expected, kind, cell in found if kind not in (expected, "missing")]
        if 2 * len(found) <= self.kinds.count("number") or (faults and not damaged):
            return False
        filled = any(kind == expected for expected, kind, _ in found) or (len(self.kinds) == 1 and not faults)
        return filled and all(re.search(r"\d", cell) for cell in faults)


def split(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def kind_of(cell: str) -> Cell:
    if cell in MISSING:
        return "missing"
    if len(cell) > _MAX_CELL:
        return "text"
    return "number" if _NUMBER.fullmatch(cell) else "stamp" if _STAMP.fullmatch(cell) else "text"


def find_layout(head: Sequence[str]) -> TextLayout:
    """From the filled lines at the top of a file, of which the later half are taken to be data."""
    sample = head[len(head) // 2 :]
    delimiter = find_delimiter(sample)
    if delimiter is None or (delimiter == "," and _has_decimal_commas(head, sample)):
        delimiter = NO_DELIMITER
    rows = [split(line, delimiter) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    kinds: list[Cell] = []
    commas = False
    for column in range(width):
        cells = [(kind_of(row[column]), row[column]) for row in rows if column < len(row)]
        filled = Counter(kind for kind, _ in cells if kind != "missing")
        commonest = filled.most_common(1)[0][0] if filled else "missing"
        kinds.append("number" if filled["number"] > _MIN_NUMBERS * len(cells) else commonest)
        commas |= any(kind == "number" and "," in cell for kind, cell in cells)
    return TextLayout(delimiter, "," if commas else ".", tuple(kinds))


def find_names(above: Sequence[str], layout: TextLayout) -> list[str]:
    """The header among the lines above the data, joined with its row of units if it has one."""
    width = len(layout.kinds)
    needed = max((column + 1 for column, kind in enumerate(layout.kinds) if kind != "missing"), default=width)
    units = [""] * width
    for line in reversed(above[-3:]):
        cells = [cell.strip("' ") for cell in _header_cells(re.sub(r"^[#%]+ *(?=[\w\"'])", "", line), layout)]
        if not re.search(r"\w", line) or "EndOfHeader" in line:
            continue
        if len(cells) < needed or _NOTE.match(cells[0]):
            break
        cells += [""] * (width - len(cells))
        if not any(units) and all(map(is_unit, cells)):
            units = cells
        elif needed == 1 and re.search(r"[,;\t]\s*\w", line):
            break  # a note such as "Unit,mV"
        else:
            pairs = zip(cells, units + [""] * len(cells), strict=False)
            return [
                f"{name} ({unit})" if unit and meaning(name).kind == "time" else name for name, unit in pairs
            ]
    return units


def _header_cells(line: str, layout: TextLayout) -> list[str]:
    if layout.delimiter != " ":
        return split(line, layout.delimiter)
    # Under blanks, a name may have a space in it, as in "time (s)" or "Lead II".
    for parts in (
        re.split(r"\s*[\t,;]\s*|\s{2,}", line.strip()),
        split(re.sub(r" +(?=[(\[])", "", line), " "),
    ):
        if len(parts) == len(layout.kinds):
            return parts
    return []


def find_delimiter(lines: Sequence[str]) -> str | None:
    """The mark that most lines hold outside quotes. A comma comes last, since it may be a decimal mark."""
    bare = [re.sub(r'"[^"]*"', "0", line) for line in lines]

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in bare) > len(bare)

    for delimiter in ";\t|":
        if mostly(re.escape(delimiter)):
            return delimiter
    if mostly(r"\d +[-+.\d]") and not (mostly(",") and mostly(r":|, |[^\W\d]{2}")):
        return " "
    return "," if mostly(",") or any("," in line for line in bare if re.match(r"\s*[-+.,\d]", line)) else None


def _has_decimal_commas(head: Sequence[str], sample: Sequence[str]) -> bool:
    """Whether lines such as "12,5" are one number each, and not two."""
    numbers = [match for line in sample if (match := _ONE_COMMA.fullmatch(line.strip()))]
    if 2 * len(numbers) <= len(sample) or any(re.search(r"\d,\s*-\d", line) for line in sample):
        return False
    if is_ramp(np.array([float(number[1]) for number in numbers])) and len({n[1] for n in numbers}) == len(
        numbers
    ):
        return False
    fractions = [number[2] for number in numbers[:-1]]  # the last line may be cut short
    if any(part is None or re.match(r"0\d", part) for part in fractions) or set(fractions) == {"0"}:
        return True
    above = [line for line in head[: len(head) // 2] if not _ONE_COMMA.fullmatch(line.strip())]
    if names := stated_names(above):
        return len(names) == 1
    cells = split(above[-1], ",") if above else ["", ""]
    is_note = len(cells) == 2 and bool(cells[1]) and is_unit(cells[1]) and meaning(cells[0]).kind == "unknown"
    return len(cells) == 1 or is_note or any(number[1] == "-0" for number in numbers)
