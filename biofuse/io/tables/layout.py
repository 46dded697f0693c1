"""How a text file lays out its numbers: the delimiter, the decimal mark, and what each column holds."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from biofuse.io.labels import is_ramp, is_unit, meaning
from biofuse.io.tables.preamble import stated_names

Cell = Literal["number", "stamp", "missing", "text"]

MISSING = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "null", "NULL", "None", "-", "--"]
MISSING += ["#N/A", "#DIV/0!", "#NUM!", "#REF!", "#VALUE!", "ovf", "!"]
_TIME_OF_DAY = r"(?:(\d{1,3}):)?(\d{1,2}):(\d\d)(?:[.,](\d+))?"
#: The delimiter of a file with one column: it occurs in no text.
NO_DELIMITER = "\x1f"

# Delimiters alone are a blank line, but a lone "" is how pandas writes a missing value.
_BLANK = r'(?:[,;|\t ]|""(?=[,;|\t])|(?<=[,;|\t])"")*+'
FILLED_LINE = re.compile(rf"^(?!{_BLANK}$).+", re.MULTILINE)
_SKIPPED_LINE = re.compile(rf"{_BLANK}|#(?!N/A|[A-Z/0]+!).*")
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|[iI]nf)")
_STAMP = re.compile(rf"[\['\w\-/., ]*{_TIME_OF_DAY}[\]'\d:+\- A-Z]*")
_ONE_COMMA = re.compile(r"([-+]?\d+)(?:,(\d+)(?:[eE][-+]?\d+)?)?")
_LEADS_OFF = re.compile(r"[!?*]{1,5}|\W*(lo[-+]?|(leads?|electrodes?)[ _-]?(off|disconnected))\W*", re.I)
# "ECG:512" or "ECG = 512 mV", but not the hours of a time of day.
_LABEL = re.compile(
    r"[>,;|\t ]{0,9}(?<![\w:.])([^\W\d]\w{0,30}+(?: \w{1,30}+){0,3}+(?: ?[(\[]\w{1,9}[)\]])?) ?[:=] ?"
    r"(?=[-+.\d])(?!\d\d:\d\d)"
)
_UNIT_AFTER = re.compile(r"(?<=\d) ?[mu\xb5]?V\b")
#: What a terminal puts after the time at which a line came in.
_PROMPT = re.compile(r"(?<=\d)(?: ->|\]) ")
_MAX_CELL = 64
#: With this share of numbers, a column is a damaged signal and not a column of notes.
_MIN_NUMBERS = 0.2


@dataclass(frozen=True)
class TextLayout:
    """`kinds` says what each column holds. A space as `delimiter` stands for any run of blanks.

    `labelled` lines, such as "ECG:512", must go through `unlabelled` before they are split.
    """

    delimiter: str
    decimal: str
    kinds: tuple[Cell, ...]
    labelled: bool = False

    def unlabelled(self, text: str) -> str:
        """With each label in a cell of its own, before its value."""
        if not self.labelled:
            return text
        text = _PROMPT.sub(self.delimiter, _UNIT_AFTER.sub("", text))
        return _LABEL.sub(rf"{self.delimiter}\1{self.delimiter}", text)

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


def is_blank(line: str) -> bool:
    """Or a comment."""
    return bool(_SKIPPED_LINE.fullmatch(line))


def seconds_of(stamps: Sequence[str]) -> NDArray[np.float64]:
    """The time of day in each cell, whatever the date. NaN where there is none."""
    size = min(max(map(len, stamps), default=0), _MAX_CELL) + 1
    letters = np.array(stamps, f"U{size}").view(np.uint32).reshape(-1, size)
    # Cells that differ only in their digits are parsed once, and then all weighed alike.
    shapes = np.where((letters >= ord("0")) & (letters <= ord("9")), np.uint32(ord("0")), letters)
    rows = defaultdict(list)
    for row, shape in enumerate(shapes.view(f"U{size}").ravel().tolist()):
        rows[shape].append(row)
    seconds = np.full(len(letters), np.nan)
    for shape, chosen in rows.items():
        if time := re.search(_TIME_OF_DAY, shape, re.ASCII):
            weights = np.zeros(size)
            for group, unit in enumerate((3600, 60, 1), start=1):
                weights[slice(*time.span(group))] = unit * 10.0 ** np.arange(len(time[group] or ""))[::-1]
            weights[slice(*time.span(4))] = 0.1 ** np.arange(1, len(time[4] or "") + 1)
            seconds[chosen] = (letters[chosen] - float(ord("0"))) @ weights
    return seconds


def kind_of(cell: str) -> Cell:
    if len(cell) > _MAX_CELL:
        return "text"
    if _NUMBER.fullmatch(cell):
        return "number"
    if cell in MISSING or _LEADS_OFF.fullmatch(cell):
        return "missing"
    return "stamp" if _STAMP.fullmatch(cell) else "text"


def find_layout(head: Sequence[str]) -> TextLayout:
    """From the filled lines at the top of a file, of which the later half are taken to be data."""
    sample = [line for line in head[len(head) // 2 :] if re.search(r"\d", line)] or head[-1:]
    delimiter = find_delimiter(sample)
    if delimiter is None or (delimiter == "," and _has_decimal_commas(head, sample)):
        delimiter = NO_DELIMITER
    plain = _layout(sample, delimiter)
    if plain.kinds.count("number") > 1 and not _PROMPT.search(sample[0]):
        return plain
    if 2 * sum(bool(_LABEL.search(line[:200]) or _PROMPT.search(line)) for line in sample) <= len(sample):
        return plain
    if delimiter == NO_DELIMITER or (delimiter == " " and _LABEL.search(sample[0])):
        delimiter = "\t"
    rewriter = TextLayout(delimiter, ".", (), labelled=True)
    return replace(_layout([rewriter.unlabelled(line) for line in sample], delimiter), labelled=True)


def _layout(sample: Sequence[str], delimiter: str) -> TextLayout:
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


def find_delimiter(lines: Sequence[str]) -> str | None:
    """The mark that most lines hold outside quotes. A comma comes last, since it may be a decimal mark."""
    bare = [re.sub(r'"[^"]*"', "0", line) for line in lines]

    def mostly(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in bare) > len(bare)

    for delimiter in ";\t|":
        if mostly(re.escape(delimiter)):
            return delimiter
    if mostly(r"(\d|^[^\W\d]\w*) +[-+.\d]") and not (mostly(",") and mostly(r":|, |[^\W\d]{2}")):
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
    has_unit = len(cells) == 2 and kind_of(cells[1]) == "text" and is_unit(cells[1])
    is_note = has_unit and meaning(cells[0]).kind == "unknown"
    return len(cells) == 1 or is_note or any(number[1] == "-0" for number in numbers)
