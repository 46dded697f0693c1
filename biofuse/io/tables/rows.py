"""The rows of a text recording as arrays, read a block at a time, past the faults of a serial line."""

import io
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.labels import meaning
from biofuse.io.tables.layout import MISSING, TextLayout, is_blank, kind_of, seconds_of, split
from biofuse.samples import MAX_CHANNELS

#: Beyond these, the file is not a log with a few bad lines but something else.
_MAX_DAMAGED_SHARE, _ALWAYS_TOLERATED, _MAX_FAULTY_LINES = 0.02, 3, 100_000
_LINES_COMPARED = 400

# Two numbers that ran together, or one with noise in it. "12 mV" and "1,234.5" are neither.
_DAMAGED = re.compile(r"[-+.\d]+|.*[\0-\x1f\x7f\xc0-\xff\ufffd!?:=].*")
_MESSAGE = re.compile(r"(?![-+.(]?\d).*?[^\W\d_]{2}")
_OPEN_QUOTE = re.compile(r'^((?:[^"\n]*+"[^"\n]*+")*+[^"\n]*+)"', re.MULTILINE)
_SWAP_MARKS = str.maketrans(",.", ".,")


class Line(IntEnum):
    """What a line turned out to be. All but the last keep a place among the samples."""

    SOUND = 0
    ODD_WIDTH = 1
    DAMAGED = 2
    MARK = 3
    WORDS = 4
    SKIPPED = 5


@dataclass(frozen=True)
class Rows:
    """By column: `numbers`, with clock times in seconds, and `labels` as codes (-1 if empty) and names."""

    numbers: dict[int, np.ndarray]
    labels: dict[int, tuple[NDArray[np.int16], list[str]]]
    lines: NDArray[np.uint8]

    def without_first(self) -> "Rows":
        numbers = {column: values[1:] for column, values in self.numbers.items()}
        labels = {column: (codes[1:], names) for column, (codes, names) in self.labels.items()}
        return Rows(numbers, labels, self.lines[1:])


@dataclass
class RowReader:
    """Reads the `wanted` columns. In the `strict` ones, a cell that is no number and no damage is an error.

    If the rows are `timed`, their clock shows what is missing, so marks and words need keep no place.
    """

    path: Path
    layout: TextLayout
    wanted: Sequence[int]
    strict: Collection[int]
    above: Collection[str]
    timed: bool
    #: The number of the next line in the file.
    row: int
    _faulty_lines: int = 0
    _first_row: int = 0
    _first_damage: ReadError | None = None

    def read(self, blocks: Iterable[str]) -> Rows:
        """Each block but the file's last ends in a newline."""
        known: dict[int, dict[str, int]] = {c: {} for c in self.wanted if self._is_label(c)}
        parts = {column: _Growing() for column in self.wanted}
        self._first_row = self.row
        states, widths, values = bytearray(), bytearray(), 0
        for block in blocks:
            text = self.layout.unlabelled(block).replace("\0", "\ufffd").removesuffix("\n") + "\n"
            values += text.count("\n") * len(self.layout.kinds)
            limits.check_values(self.path, values)
            table, width = self._table(text)
            numbers = {c: self._numbers(table[c], c) for c in self.wanted if not self._is_label(c)}
            state = self._judge(text, table, numbers)
            if state[-1] == Line.SOUND and not block.endswith("\n") and self._is_cut(text):
                state[-1] = Line.SKIPPED
            kept = state != Line.SKIPPED
            for column, cells in numbers.items():
                parts[column].extend(np.where(state < Line.DAMAGED, cells, np.nan)[kept])
            for column, names in list(known.items()):
                codes, found = pd.factorize(table[column].where(state < Line.DAMAGED)[kept])
                places = [names.setdefault(name.strip(), len(names)) for name in found[: MAX_CHANNELS + 1]]
                if max(len(names), len(found)) > MAX_CHANNELS:
                    del known[column], parts[column]  # notes, and not labels
                else:
                    parts[column].extend(np.array([*places, -1])[codes])
            states += state[kept].tobytes()
            widths += width[kept].tobytes()
            self.row += len(state)
        lines, width = np.frombuffer(states, np.uint8), np.frombuffer(widths, np.uint8)
        damaged = np.count_nonzero(lines == Line.DAMAGED)
        if self._first_damage and damaged > _ALWAYS_TOLERATED + _MAX_DAMAGED_SHARE * len(lines):
            raise self._first_damage
        changes = np.concatenate([[True], width[1:] != width[:-1], [True]])
        lines[changes[1:] & changes[:-1] & (lines == Line.SOUND)] = Line.ODD_WIDTH
        end = len(lines) - int(np.argmax(lines[::-1] != Line.WORDS)) if len(lines) else 0  # closing notes
        columns = {column: part.values()[:end] for column, part in parts.items()}
        labels = {at: (columns.pop(at).astype(np.int16), list(names)) for at, names in known.items()}
        if end > 3 and width[end - 1] < width[end - 4 : end - 1].min():  # the logger stopped in mid-line
            for cells in columns.values():
                cells[-1] = np.nan
        return Rows(columns, labels, lines[:end])

    def _is_label(self, column: int) -> bool:
        return self.layout.kinds[column] == "text" and column not in self.strict

    def _is_cut(self, text: str) -> bool:
        """Whether a last line without a line end has a shorter last cell than any before it."""
        lines = filter(str.strip, text.rsplit("\n", _LINES_COMPARED)[1:])
        sizes = [len(line.rsplit(self.layout.delimiter, 1)[-1]) for line in lines]
        return len(sizes) > _LINES_COMPARED / 4 and sizes[-1] < min(sizes[:-1])

    def _table(self, text: str) -> tuple[pd.DataFrame, NDArray[np.uint8]]:
        """One row for each line, and a count that differs where the lines' numbers of cells do."""
        delimiter, kinds = self.layout.delimiter, self.layout.kinds
        if '"' in text:
            text = _OPEN_QUOTE.sub(r"\1", text)  # one that is never closed would swallow lines
        # pandas takes the number of columns from the first line.
        data = f"{delimiter.join('0' * len(kinds))}\n{text}".encode()
        codes = np.frombuffer(data, np.uint8)
        breaks = (codes[1:] > 32) & (codes[:-1] <= 32) if delimiter == " " else codes == ord(delimiter)
        width = np.diff(np.searchsorted(np.flatnonzero(breaks), np.flatnonzero(codes == 10)))
        try:
            table = pd.read_csv(
                io.BytesIO(data),
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal=self.layout.decimal,
                header=None,
                names=list(range(len(kinds))),
                index_col=False,
                usecols=list(self.wanted),
                dtype={c: str for c in self.wanted if kinds[c] == "stamp" or self._is_label(c)},
                na_values=MISSING,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )[1:]
        except ValueError:
            table = pd.DataFrame()  # its message would quote samples
        if len(table) != len(width):
            raise ReadError(f"{self.path} has rows that do not match the first. Check its quotes.")
        return table, width.astype(np.uint8)

    def _numbers(self, cells: "pd.Series[Any]", column: int) -> NDArray[np.float64]:
        if self.layout.kinds[column] == "stamp":
            return seconds_of(cells.fillna("").tolist())
        if cells.dtype.kind not in "iuf":
            cells = cells.astype(str).str.translate(_SWAP_MARKS) if self.layout.decimal == "," else cells
            cells = pd.to_numeric(cells, errors="coerce")
        return cells.to_numpy(np.float64)

    def _judge(
        self, text: str, table: pd.DataFrame, numbers: dict[int, NDArray[np.float64]]
    ) -> NDArray[np.uint8]:
        """Looks at each line that gave no number, or that has something else in the place of one."""
        failed = {c: np.isnan(numbers[c]) & table[c].notna().to_numpy() for c in self.strict}
        empty = np.all([np.isnan(numbers[column]) for column in self.strict], axis=0)
        doubtful = np.flatnonzero(np.any([empty, *failed.values()], axis=0))
        state = np.zeros(len(table), np.uint8)
        lines = text.split("\n") if len(doubtful) else []
        verdicts: dict[str, Line] = {}
        for at in doubtful.tolist():
            line = lines[at]
            if line not in verdicts:
                verdicts[line] = self._verdict(line, self.row + at, [c for c in failed if failed[c][at]])
            state[at] = verdicts[line]
        return state

    def _verdict(self, line: str, row: int, failed: Sequence[int]) -> Line:
        self._faulty_lines += 1
        if self._faulty_lines > _MAX_FAULTY_LINES:
            raise self._first_damage or self._fault(row, min(failed or self.strict))
        if is_blank(line) or line in self.above:
            return Line.SKIPPED
        kinds, cells = self.layout.kinds, split(line[: limits.MAX_ROW_CHARACTERS], self.layout.delimiter)
        faults = {c: cells[c] for c in failed if c < len(cells) and kind_of(cells[c]) != "missing"}
        place, opening = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
        if len(cells) == len(kinds) and not faults:
            self._faulty_lines -= 1
            return Line.SOUND
        if meaning(opening).lead and len(opening) > 1 and not self._is_label(min(place, len(kinds) - 1)):
            raise ReadError(f"{self.path}, row {row} starts another lead. Give each lead a column.")
        if not re.search(r"\d", line):
            if self.timed:
                return Line.SKIPPED
            return Line.MARK if kind_of(opening) == "missing" else Line.WORDS
        may_be_message = self.layout.labelled or place in faults or not faults
        # Under the header, words in one cell beside sound numbers are a value, such as "about 0".
        is_a_row = row == self._first_row and len(cells) == len(kinds) and 0 < len(faults) < len(self.strict)
        if may_be_message and not is_a_row and _MESSAGE.match(faults[min(faults)] if faults else opening):
            return Line.SKIPPED
        for column, cell in faults.items():
            if len(cells) == len(kinds) and not _DAMAGED.fullmatch(cell):
                raise self._fault(row, column)
        self._first_damage = self._first_damage or self._fault(row, min(faults or self.strict))
        return Line.DAMAGED

    def _fault(self, row: int, column: int) -> ReadError:
        return ReadError(
            f"{self.path}, row {row}, column {column + 1} is not a number like those above. "
            "Correct or empty it."
        )


class _Growing:
    """A column that grows in place. It takes half the memory while that loses nothing, as with counts."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self.dtype: type[np.floating] = np.float32

    def extend(self, values: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            if not np.array_equal(values.astype(self.dtype), values, equal_nan=True):
                self.buffer, self.dtype = bytearray(self.values().astype(np.float64).data), np.float64
        self.buffer += values.astype(self.dtype).tobytes()

    def values(self) -> np.ndarray:
        return np.frombuffer(self.buffer, self.dtype)
