"""Recordings kept as text or in a workbook: rows of numbers, under any header."""

import io
import itertools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.labels import is_ramp, meaning
from biofuse.io.recording import Recording
from biofuse.io.tables import preamble
from biofuse.io.tables.columns import Column, from_columns
from biofuse.io.tables.layout import (
    MISSING,
    STAMP,
    TextLayout,
    find_delimiter,
    find_layout,
    find_names,
    kind_of,
    split,
)
from biofuse.io.tables.workbook import is_workbook, sheet_as_text
from biofuse.io.text import read_text
from biofuse.samples import MAX_CHANNELS

HEAD_LINES = 400
MAX_FOOTER_LINES = 20
MIN_SHEET_NUMBERS = 100
#: A longer line holds a whole channel, or too many channels.
MAX_ROW_CHARACTERS = 64 * MAX_CHANNELS
MIN_PADDING = 100

# Delimiters alone are a blank line, but a lone "" is how pandas writes a missing value.
_BLANK = r'(?:[,;|\t ]|""(?=[,;|\t])|(?<=[,;|\t])"")*+'
_FILLED_LINE = re.compile(rf"^(?!{_BLANK}$).+", re.MULTILINE)
_SKIPPED_LINE = re.compile(rf"\n(?:{_BLANK}|#(?!N/A|[A-Z/0]+!).*+)(?=\n)")


def open_text(path: Path, fs: float | None) -> Recording:
    text = sheet_as_text(path, _has_numbers) if is_workbook(path) else read_text(path, limits.MAX_FILE_BYTES)
    text = text.replace("\N{MINUS SIGN}", "-")
    head = _head(text)
    if not head:
        raise ReadError(f"{path} is empty.")
    lines = _lines(head)
    layout = find_layout(lines)
    if len(layout.kinds) > MAX_CHANNELS or len(lines[len(lines) // 2]) == MAX_ROW_CHARACTERS:
        text = _transposed(path, [line[0] for line in head])
        head = _head(text)
        lines = _lines(head)
        layout = find_layout(lines)
    first = next((index for index, line in enumerate(lines) if layout.is_data(line)), None)
    if first is None or "number" not in layout.kinds:
        raise ReadError(f"{path} holds no columns of numbers. Check that it is the recording.")
    while first and layout.is_data(lines[first - 1], damaged=True):
        first -= 1  # so that it is reported, and not taken for the header
    above = lines[:first]
    names = preamble.stated_names(above) or find_names(above, layout)
    first += _is_numbering(lines[first : first + 2], layout)
    columns = _columns(path, text, head[first].start(), layout, names)
    if len(columns) == 1:
        name, values = columns[0]
        lead = None if meaning(name).lead else preamble.stated_lead(above)
        if meaning(name).kind in ("time", "counter") and not is_ramp(values):
            name = ""  # a title that happens to mention a date
        columns = [(lead or name, _without_padding(values))]
    return from_columns(path, columns, preamble.stated_rate(above), fs)


def _has_numbers(sheet: str) -> bool:
    return len(re.findall(r"(?:^|\s)-?[\d.]+(?=\s)", sheet[:100_000])) >= MIN_SHEET_NUMBERS


def _head(text: str) -> list[re.Match[str]]:
    return list(itertools.islice(_FILLED_LINE.finditer(text), HEAD_LINES))


def _lines(head: Sequence[re.Match[str]]) -> list[str]:
    return [line[0][:MAX_ROW_CHARACTERS] for line in head]


def _transposed(path: Path, lines: Sequence[str]) -> str:
    """The text of a table that had one row for each channel."""
    delimiter = find_delimiter(lines[-1:]) or ","
    width = lines[-1].count(delimiter) + 1
    notes = list(itertools.takewhile(lambda line: 2 * line.count(delimiter) < width - 1, lines))
    if len(lines) - len(notes) > MAX_CHANNELS:
        limits.check_channels(path, width)
    if width <= MAX_CHANNELS:
        raise ReadError(f"{path} holds no columns of numbers. Check that it is the recording.")
    limits.check_values(path, width * len(lines), limits.MAX_SHEET_CELLS)
    rows = [split(line, delimiter) for line in lines[len(notes) :]]
    return "\n".join([*notes, *map(";".join, itertools.zip_longest(*rows, [], fillvalue=""))])


def _is_numbering(lines: Sequence[str], layout: TextLayout) -> bool:
    """Whether the first line is the header 0, 1, 2... that pandas gives columns without names."""
    cells, below = split(lines[0], layout.delimiter), split(lines[-1], layout.delimiter)
    numbers = cells[1:] if cells[0] == "" else cells
    if len(cells) < 2 or numbers != [str(number) for number in range(len(numbers))]:
        return False
    return cells != ["0", "1"] or layout.decimal in below[-1]


def _columns(
    path: Path, text: str, start: int, layout: TextLayout, names: Sequence[str | None]
) -> list[Column]:
    labels = [*names, *[""] * len(layout.kinds)]
    kept = {
        column: label
        for column, (label, kind) in enumerate(zip(labels, layout.kinds, strict=False))
        if label is not None and (kind in ("number", "stamp") or meaning(label).kind == "ecg")
    }
    stamps = [column for column in kept if layout.kinds[column] == "stamp"]
    numbers = [column for column in kept if column not in stamps]
    if any(meaning(kept[column]).seconds for column in numbers):
        stamps = []  # a sensor's own clock is steadier than the time of arrival, and quicker to parse
    limits.check_values(path, text.count("\n") * len(layout.kinds))
    body = _SKIPPED_LINE.sub("", text[start : _end_of_data(text, start, layout)]).encode()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.ParserWarning)  # about notes beside a row
            table = pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
                decimal=layout.decimal,
                header=None,
                names=range(len(layout.kinds)),
                index_col=False,
                usecols=sorted(numbers + stamps[-1:]),
                dtype={column: np.float64 if column in numbers else str for column in kept},
                na_values=MISSING,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
    except ValueError:
        # pandas quotes the cell, and errors must not carry samples.
        raise ReadError(f"{path}{_first_fault(text, start, layout, numbers)}") from None
    columns = [(kept[column], table[column].to_numpy()) for column in numbers]
    for column, (_, values) in zip(numbers, columns, strict=True):
        if _has_thousands_marks(values):
            raise ReadError(
                f"{path}, column {column + 1} seems to have thousands separators. Save it without."
            )
    return columns + [("time (s)", _seconds(table[column])) for column in stamps[-1:]]


def _has_thousands_marks(values: NDArray[np.float64]) -> bool:
    """Whether "1,234" was read as a little over 1, among whole numbers that run into the hundreds."""
    sizes = np.abs(values[np.isfinite(values)])
    whole = sizes == sizes.round()
    if whole.all() or whole.mean() < 0.05:
        return False
    return bool(sizes[~whole].min() >= 1 and 10 * sizes[~whole].max() < sizes[whole].max() < 1000)


def _end_of_data(text: str, start: int, layout: TextLayout) -> int:
    """Where the last row of numbers ends, above any closing notes."""
    end = len(text.rstrip(",;|\t \n"))
    for _ in range(MAX_FOOTER_LINES):
        line_start = max(text.rfind("\n", start, end) + 1, start)
        line = text[line_start:end]
        if line_start == start or (_FILLED_LINE.match(line) and layout.is_data(line[:MAX_ROW_CHARACTERS])):
            break
        end = line_start - 1
    return end


def _first_fault(text: str, start: int, layout: TextLayout, numbers: Sequence[int]) -> str:
    wrong_mark = "." if layout.decimal == "," else ","
    for line in _FILLED_LINE.finditer(text, start):
        cells = [] if line[0].startswith("#") else split(line[0][:MAX_ROW_CHARACTERS], layout.delimiter)
        for column in numbers:
            if column < len(cells) and (
                kind_of(cells[column]) in ("text", "stamp") or wrong_mark in cells[column]
            ):
                row = text.count("\n", 0, line.start()) + 1
                return (
                    f", row {row}, column {column + 1} is not a number like those above. Correct or empty it."
                )
    return " has rows that do not match the first. Check its quotes and delimiters."


def _seconds(stamps: "pd.Series[str]") -> NDArray[np.float64]:
    """Times of day as seconds, running on through noon and midnight."""
    parts = stamps.str.replace(",", ".").str.extract(STAMP).astype(float).to_numpy()
    seconds: NDArray[np.float64] = np.nan_to_num(parts[:, 0]) * 3600 + parts[:, 1] * 60 + parts[:, 2]
    known = np.isfinite(seconds)
    seconds[known] = np.unwrap(seconds[known], period=3600 if np.isnan(parts[:, 0]).all() else 12 * 3600)
    return seconds


def _without_padding(values: NDArray[Any]) -> NDArray[Any]:
    """Drops what fills a buffer after fractional samples: the rising positions of beats, then zeros."""
    last = len(values) - int(np.argmax(values[::-1] != values[::-1].round()))
    rest = values[last:]
    marks = np.trim_zeros(rest, "b")
    # Only the first positions must rise: those of an earlier recording may be left behind them.
    is_padding = (
        len(rest) - len(marks) >= MIN_PADDING and len(marks) > 2 and np.median(np.diff(marks[:8])) > 0
    )
    return values[:last] if is_padding else values
