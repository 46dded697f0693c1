"""Recordings kept as text or in a workbook: rows of numbers, under any header."""

import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.formats import unknown_kind
from biofuse.io.labels import is_ramp, meaning
from biofuse.io.recording import ChannelChoice, Recording, Track, named_columns
from biofuse.io.tables import preamble
from biofuse.io.tables.columns import Column, tracks_of
from biofuse.io.tables.header import find_header
from biofuse.io.tables.layout import FILLED_LINE, TextLayout, find_delimiter, find_layout, kind_of, split
from biofuse.io.tables.packed import find_packed, packed_tracks
from biofuse.io.tables.rows import RowReader, Rows
from biofuse.io.tables.series import is_count_row, series_of, without_padding
from biofuse.io.tables.workbook import is_workbook, sheet_as_text
from biofuse.io.text import check_decoded, text_file
from biofuse.samples import MAX_CHANNELS

HEAD_LINES = 400
BLOCK_CHARACTERS = 1 << 20
MIN_SHEET_NUMBERS = 100

_WORDS_IN_QUOTES = re.compile(r'(?<![^\n,;\t|])"[^\W\d][^"]{0,200}"(?![^\n,;\t|])')
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def open_text(path: Path, fs: float | None, channel: ChannelChoice) -> Recording:
    if is_workbook(path):
        sheet = io.StringIO(sheet_as_text(path, _has_numbers))
        return Recording.of(_tracks(path, sheet, fs, channel), np.float64)
    with text_file(path, limits.MAX_FILE_BYTES) as file:
        return Recording.of(_tracks(path, file, fs, channel), np.float64)


def _has_numbers(sheet: str) -> bool:
    return len(re.findall(r"(?:^|[\s,;])-?[\d.]+(?=[\s,;])", sheet[:100_000])) >= MIN_SHEET_NUMBERS


def _tracks(
    path: Path, file: TextIO, fs: float | None, channel: ChannelChoice, turned: bool = False
) -> list[Track]:
    blocks = _blocks(file)
    top = _unwrapped(next(blocks, ""))
    head = _head(top)
    if not head:
        raise ReadError(f"{path} is empty.")
    lines = [line[0][: limits.MAX_ROW_CHARACTERS] for line in head]
    if packed := find_packed(lines):
        first, delimiter = packed
        text = _unwrapped(_whole(path, file)).split("\n", top.count("\n", 0, head[first].start()))[-1]
        return packed_tracks(path, text, delimiter, None if fs else preamble.stated_rate(lines[:first]), fs)
    layout = find_layout(lines)
    is_wide = len(layout.kinds) > MAX_CHANNELS or len(lines[len(lines) // 2]) == limits.MAX_ROW_CHARACTERS
    if is_wide and not turned:
        return _tracks(path, io.StringIO(_transposed(path, _whole(path, file))), fs, channel, turned=True)
    header = find_header(lines, layout)
    if header is None:
        if not "".join(lines).replace("\t", "").replace("\ufffd", "\0").isprintable():
            raise unknown_kind(path)
        raise ReadError(f"{path} holds no columns of numbers. Check that it is the recording.")
    first, names = header
    check_decoded(path, "".join(filter(None, names)))
    start = head[first].start()
    reader = _reader(path, layout, names, lines[:first], lines[first:], top.count("\n", 0, start) + 1)
    if chosen := named_columns([name or "" for name in names], channel):
        # What is wrong in another channel is no reason to refuse these.
        others = {c for c in reader.strict if meaning(names[c] or "time").kind not in ("time", "counter")}
        reader.strict = [c for c in reader.strict if c in chosen or c not in others] or reader.strict
    rows = reader.read(itertools.chain([top[start:]], blocks))
    stated = None if fs else preamble.stated_rate(lines[:first])
    series = _columns(path, rows, reader, names, lines[:first])
    return [track for columns in series for track in tracks_of(path, columns, stated, fs)]


def _blocks(file: TextIO) -> Iterator[str]:
    while block := file.read(BLOCK_CHARACTERS) + file.readline(limits.MAX_ROW_CHARACTERS):
        yield _TERMINAL_COLOUR.sub("", block.replace("\N{MINUS SIGN}", "-"))


def _unwrapped(text: str) -> str:
    """With a blank for each line break in a quoted title or name, as a spreadsheet saves wrapped text."""
    top = _WORDS_IN_QUOTES.sub(lambda cell: cell[0].replace("\n", " "), text[: limits.MAX_ROW_CHARACTERS])
    return top + text[len(top) :]


def _head(text: str) -> list[re.Match[str]]:
    """The first filled lines. A mark that repeats, as while the leads are off, counts once."""
    runs = itertools.groupby(
        FILLED_LINE.finditer(text), lambda line: line.start() if re.search(r"\d", line[0]) else line[0]
    )
    return [next(run) for _, run in itertools.islice(runs, HEAD_LINES)]


def _whole(path: Path, file: TextIO) -> str:
    """The text of a table whose samples run along its lines, and so cannot be read line by line."""
    file.seek(0)
    text = file.read(limits.MAX_WIDE_BYTES + 1)
    if len(text) > limits.MAX_WIDE_BYTES:
        raise ReadError(
            f"{path} has very long lines, and is over {limits.MAX_WIDE_BYTES // limits.MIB} MiB. "
            "Save it with one sample in each row."
        )
    limits.check_values(path, sum(map(text.count, ",;\t|")) or text.count(" "), limits.MAX_SHEET_CELLS)
    return text.replace("\N{MINUS SIGN}", "-")


def _transposed(path: Path, text: str) -> str:
    """The text of a table that had one row for each channel."""
    lines = [line[0] for line in itertools.islice(FILLED_LINE.finditer(text), HEAD_LINES)]
    delimiter = find_delimiter([lines[-1][: limits.MAX_ROW_CHARACTERS]]) or ","
    width = lines[-1].count(delimiter) + 1
    notes = list(itertools.takewhile(lambda line: 2 * line.count(delimiter) < width - 1, lines))
    if len(lines) - len(notes) > MAX_CHANNELS:
        limits.check_channels(path, width)
    if width <= MAX_CHANNELS:
        raise ReadError(f"{path} holds no columns of numbers. Check that it is the recording.")
    widest = max(line.count(delimiter) for line in lines)
    limits.check_values(path, widest * (len(lines) - len(notes)), limits.MAX_SHEET_CELLS)
    rows = [split(line, delimiter) for line in lines[len(notes) :]]
    return "\n".join([*notes, *map(";".join, itertools.zip_longest(*rows, [], fillvalue=""))])


def _reader(
    path: Path,
    layout: TextLayout,
    names: Sequence[str | None],
    above: Sequence[str],
    data: Sequence[str],
    row: int,
) -> RowReader:
    kinds = {column: kind for column, kind in enumerate(layout.kinds) if names[column] is not None}
    meanings = {column: meaning(names[column] or "") for column in kinds}
    sample = [split(layout.unlabelled(line), layout.delimiter) for line in data[:50]]
    cells = {column: [row[column] for row in sample if column < len(row)] for column in kinds}
    stamps = [column for column, kind in kinds.items() if kind == "stamp"]
    strict = [column for column, kind in kinds.items() if kind == "number"]
    # A column called ECG must hold numbers, unless it is the labels of a long table.
    called = [at for at in kinds if kinds[at] in ("missing", "text") and meanings[at].kind == "ecg"]
    strict += [at for at in called if not any(meaning(cell).kind == "ecg" for cell in cells[at])]
    # A sensor's own clock is steadier than the time of arrival, and quicker to parse.
    if not any(meanings[column].kind == "time" and meanings[column].seconds for column in strict):
        strict += stamps[-1:]
    if not strict:
        raise ReadError(f"{path} holds no columns of numbers. Check that it is the recording.")
    wanted = [column for column in kinds if column in strict or column not in stamps]
    timed = len(strict) > 1 and any(column in stamps or _rises(cells[column]) for column in strict)
    return RowReader(path, layout, wanted, strict, set(above), timed, row)


def _rises(cells: Sequence[str]) -> bool:
    numbers = [float(cell.replace(",", ".")) for cell in cells if kind_of(cell) == "number"]
    return is_ramp(np.array(numbers))


def _columns(
    path: Path, rows: Rows, reader: RowReader, names: Sequence[str | None], above: Sequence[str]
) -> Iterator[list[Column]]:
    labels = [name or "" for name in names]
    if is_count_row([rows.numbers[column] for column in reader.strict]):
        rows = rows.without_first()
    for column, values in list(rows.numbers.items()):
        if reader.layout.kinds[column] == "stamp":
            labels[column], rows.numbers[column] = "time (s)", _running_on(values)
        elif _has_thousands_marks(values):
            raise ReadError(
                f"{path}, column {column + 1} seems to have thousands separators. Save it without."
            )
    for series in series_of(rows, labels):
        # A column that began empty is a signal only if most of it is filled.
        columns = [
            (name, values)
            for column, (name, values) in zip(rows.numbers, series, strict=True)
            if np.isfinite(values).sum() > (0 if column in reader.strict else len(values) / 2)
        ]
        if len(columns) == 1:
            name, values = columns[0]
            lead = None if meaning(name).lead else preamble.stated_lead(above)
            if meaning(name).kind in ("time", "counter") and not is_ramp(values):
                name = ""  # a title that happens to mention a date
            columns = [(lead or name, without_padding(values))]
        yield columns


def _has_thousands_marks(values: np.ndarray) -> bool:
    """Whether "1,234" was read as a little over 1, among whole numbers that run into the hundreds."""
    sizes = np.abs(values[:BLOCK_CHARACTERS])
    sizes = sizes[np.isfinite(sizes)]
    whole = sizes == sizes.round()
    if whole.all() or whole.mean() < 0.05:
        return False
    return bool(sizes[~whole].min() >= 1 and 10 * sizes[~whole].max() < sizes[whole].max() < 1000)


def _running_on(seconds: np.ndarray) -> NDArray[np.float64]:
    """Times of day, running on through noon and midnight, or through the hour if they name none."""
    seconds = seconds.astype(np.float64, copy=False)
    known = np.isfinite(seconds)
    period = 3600 if np.nanmax(seconds, initial=0) < 3600 else 12 * 3600
    if (np.abs(np.diff(seconds[known])) > period / 2).any():
        seconds[known] = np.unwrap(seconds[known], period=period)
    return seconds
