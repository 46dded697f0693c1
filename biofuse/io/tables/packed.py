"""Tables that keep a whole waveform, or a packet of it, in one cell."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.labels import is_unit, meaning, names_rate
from biofuse.io.recording import Track
from biofuse.io.tables.columns import Column, tracks_of
from biofuse.io.tables.layout import NO_DELIMITER, find_delimiter, kind_of, seconds_of, split
from biofuse.io.text import numbers_in
from biofuse.samples import MAX_CHANNELS

#: Fewer numbers in a cell may as well be one sample of several channels.
MIN_PACKET = 16
#: A row with this many samples is a recording of its own.
MIN_RECORDING = 1500
#: Under the bare name "frequency", a lower one is the mains' or a filter's.
_MIN_RATE = 100
_MAX_TITLES = 30

_VALUE = r"(?:[-+]?[\d.]++(?:[eE][-+]?\d++)?|nan|NaN)"
_LIST = re.compile(rf"[\[{{(]?\s*+(?:{_VALUE}[\s,;|]++){{{MIN_PACKET - 1}}}")
_UNQUOTED = re.compile(r'(?<!")\[[^\[\]"]*+\]')
_SEPARATORS = str.maketrans("[]{}(),;|", " " * 9)


def find_packed(head: Sequence[str]) -> tuple[int, str] | None:
    """The line at which such a table starts, and its delimiter. None for any other table."""
    if re.match(rf"\s*\[\s*(?:{_VALUE}[\s,]++){{{MAX_CHANNELS}}}", head[0]):
        return 0, NO_DELIMITER
    for at, line in enumerate(head[1:_MAX_TITLES], start=1):
        if not _LIST.search(line[:1000]):
            continue
        start = at - 2 if at > 1 and is_unit(head[at - 1]) else at - 1
        delimiter = find_delimiter([head[start]]) or NO_DELIMITER
        names, cells = split(head[start], delimiter), split(_quoted(f"{line}]"), delimiter)  # it may be cut
        if any(kind_of(name) == "number" for name in names) or len(cells) > len(names):
            return None
        is_long = line.lstrip().startswith(('"', "[")) and len(re.findall(_VALUE, line)) > MAX_CHANNELS
        if any(map(_LIST.match, cells)) and (len(cells) > 1 or is_long):
            return start, delimiter
        return None
    return None


def packed_tracks(
    path: Path, text: str, delimiter: str, stated: float | None, given: float | None
) -> list[Track]:
    """Packets are joined. Rows that are whole recordings, or leads, become channels."""
    text = f"samples\n{text}" if text.lstrip().startswith("[") else text  # a list without a header
    limits.check_parts(path, text.count('\n"') + text.count('"\n') + text.count("]"))
    try:
        table = pd.read_csv(
            io.StringIO(_quoted(text)), sep=delimiter, dtype=str, index_col=False, skipinitialspace=True
        ).fillna("")
    except ValueError:
        raise _uneven(path) from None
    limits.check_parts(path, len(table))
    packed = [name for name in table if any(map(_LIST.match, table[name][:_MAX_TITLES]))]
    if not packed:
        raise _uneven(path)
    table = table[table[packed[0]].str.contains(r"\d[\s,;|]+[-+.\d]")]  # without totals and units
    cells = {str(name).strip(): [cell.strip() for cell in table[name]] for name in table}
    lists = {name: _lists(path, name, cells[name]) for name in (str(name).strip() for name in packed)}
    sizes = [len(values) for values in next(iter(lists.values()))]
    others = {name: column for name, column in cells.items() if name not in lists}
    rates = next((rates for name, column in others.items() if (rates := _rates(name, column))), None)
    leads = next((column for column in others.values() if all(meaning(cell).lead for cell in column)), [])
    if len(sizes) > 1 and np.median(sizes) < MIN_RECORDING and len(set(leads)) < len(sizes):
        columns: list[Column] = [(name, np.concatenate(packets)) for name, packets in lists.items()]
        for name, column in others.items():
            if meaning(name).kind == "time":
                stamped = kind_of(column[0]) == "stamp"
                times = seconds_of(column) if stamped else pd.to_numeric(column, errors="coerce")
                columns.append(("time (s)" if stamped else name, np.repeat(times, sizes)))
        return tracks_of(path, columns, rates[0] if rates else stated, given)
    limits.check_channels(path, len(sizes) * len(lists))
    limits.check_values(path, len(sizes) * len(lists) * max(sizes), limits.MAX_SHEET_CELLS)
    tracks: list[Track] = []
    for row in range(len(sizes)):
        columns = [(name, packets[row]) for name, packets in lists.items()]
        for name, values, fs, *_ in tracks_of(path, columns, rates[row] if rates else stated, given):
            name = leads[row] if leads else f"{name} {row + 1}" if len(sizes) > 1 else name
            padding = np.full(max(max(sizes) - len(values), 0), np.nan)
            tracks.append(Track(name, np.append(values, padding), fs))
    return tracks


def _uneven(path: Path) -> ReadError:
    return ReadError(f"{path} has rows that do not match its header. Check its quotes.")


def _quoted(text: str) -> str:
    """A list in brackets is one cell, though its commas may not be in quotes."""
    return _UNQUOTED.sub(r'"\g<0>"', text)


def _lists(path: Path, name: str, cells: Sequence[str]) -> list[np.ndarray]:
    try:
        return [numbers_in(cell.translate(_SEPARATORS)) for cell in cells]
    except ValueError:
        raise ReadError(
            f"{path}, column {name!r:.40} holds a list that is not all numbers. Export it unabridged."
        ) from None


def _rates(name: str, cells: Sequence[str]) -> list[float]:
    if not (names_rate(name) or names_rate(f"sampling {name}")):
        return []
    rates = [float(cell.replace(",", ".")) for cell in cells if kind_of(cell) == "number"]
    return rates if len(rates) == len(cells) and (names_rate(name) or min(rates) >= _MIN_RATE) else []
