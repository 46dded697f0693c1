"""Where a text recording's samples start, and what its columns are called."""

import itertools
import re
from collections.abc import Sequence

from biofuse.io.labels import is_unit, meaning, with_units
from biofuse.io.tables import preamble
from biofuse.io.tables.layout import TextLayout, kind_of, split

#: The names, and under them such rows as kinds, units and counts.
MAX_HEADER_ROWS = 4

_NOTE = re.compile(r"(?!Unnamed|.*(hh|mm):).*[:=]\s*\S")
_VALUE_IN_WORDS = re.compile(r"[a-z.]+ -?[\d.,]+|[~<>] ?-?[\d.,]+")
_NOISE = re.compile(r"[\0-\x08\x0e-\x1f]")


def find_header(head: Sequence[str], layout: TextLayout) -> tuple[int, list[str | None]] | None:
    """The first line of samples, and a name for each column. None stands for a column that is no signal."""
    lines = [layout.unlabelled(line) for line in head]
    first = next((at for at, line in enumerate(lines) if layout.is_data(line)), None)
    if first is None or "number" not in layout.kinds:
        return None
    width = len(layout.kinds)
    if layout.labelled:
        # A note such as "fs: 250" has the form of a sample, but not its label.
        forms = {_form(line) for line in head[len(head) // 2 :]}
        while first < len(head) // 2 and not any(form.endswith(_form(head[first])) for form in forms):
            first += 1
        return first, [""] * width
    while first and layout.is_data(lines[first - 1], damaged=True):
        first -= 1  # so that it is judged as a row, and not taken for the header
    if lines[first] == '""' or not any(_names(lines[:first], layout)):
        # What a serial port still held from before the board's reset comes above the header.
        later = (at for at in range(first, len(lines) // 2) if not layout.is_data(lines[at], damaged=True))
        if (at := next(later, None)) and _has_known_name(_names([lines[at]], layout)):
            first = at + 1
    above = lines[:first]
    if titles := preamble.labchart_names(above):
        numeric = max(column + 1 for column, kind in enumerate(layout.kinds) if kind == "number")
        return first, [*[""] * (numeric - len(titles)), *titles, *[None] * width][:width]
    names = preamble.stated_names(above) or preamble.with_listed_channels(above, _names(above, layout))
    return first + _is_numbering(lines[first : first + 2], layout), [*names, *[""] * width][:width]


def _form(line: str) -> str:
    return re.sub(r"[-+.\d\s]", "", line)


def _has_known_name(cells: Sequence[str]) -> bool:
    return any(meaning(cell).kind in ("ecg", "time", "counter") and not is_unit(cell) for cell in cells)


def _names(above: Sequence[str], layout: TextLayout) -> list[str]:
    """The header among the lines above the data. A time column takes its unit from a row beneath."""
    width = len(layout.kinds)
    needed = max((column + 1 for column, kind in enumerate(layout.kinds) if kind != "missing"), default=width)
    lines = [line for line in above if re.search(r"[\w\ufffd]", line) and "EndOfHeader" not in line]
    lines = [line for line in lines if kind_of(line.strip()) != "missing"]
    rows: list[list[str]] = []  # upwards from the data
    for line in reversed(lines[-MAX_HEADER_ROWS:]):
        cells = [cell.strip("' \0") for cell in _cells(re.sub(r"^[#%]+ *(?=[\w\"'])", "", line), layout)]
        if len(cells) < needed or _NOTE.match(cells[0]) or any(map(_NOISE.search, cells)):
            break
        if needed == 1 and re.search(r"[,;\t]\s*\w", line):
            break  # a note such as "Unit,mV"
        if rows and any(kind_of(cell) == "number" for cell in cells):
            break  # a note such as "Rate,250"
        rows.append((cells + [""] * width)[:width])
    # A full row that names a time or an ECG, or else the lowest that is not units.
    full = (at for at, cells in enumerate(rows) if _has_known_name(cells) and (not at or all(cells[:needed])))
    plain = (at for at, cells in enumerate(rows) if not _are_units(cells))
    # Above one column, a title may name an ECG too. It yields to the row beneath, unless that is a value.
    is_a_value = bool(rows and _VALUE_IN_WORDS.fullmatch(rows[0][0]))
    header = next(itertools.chain(full if needed > 1 or is_a_value else (), plain), None)
    if header is None:
        return rows[-1] if rows else [""] * width
    names = rows[header]
    for cells in rows[:header]:
        pairs = zip(with_units(names, cells), cells, strict=True)
        names = [f"{name} ({unit})" if _is_time(name) and _is_time(unit) else name for name, unit in pairs]
    return names


def _is_time(cell: str) -> bool:
    return meaning(cell).kind == "time"


def _are_units(cells: Sequence[str]) -> bool:
    """A row with a signal's unit in it, and no name. "ms,value" is a header."""
    measures = [cell for cell in cells if cell and is_unit(cell) and not _is_time(cell)]
    return all(map(is_unit, cells)) or (bool(measures) and not _has_known_name(cells))


def _cells(line: str, layout: TextLayout) -> list[str]:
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


def _is_numbering(lines: Sequence[str], layout: TextLayout) -> bool:
    """Whether the first line is the header 0, 1, 2... that pandas gives columns without names."""
    cells, below = split(lines[0], layout.delimiter), split(lines[-1], layout.delimiter)
    numbers = cells[1:] if cells[0] == "" else cells
    if len(cells) < 2 or numbers != [str(number) for number in range(len(numbers))]:
        return False
    return cells != ["0", "1"] or layout.decimal in below[-1]
