"""From the rows of a text file to the columns of each signal in it, without what is no sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.io.labels import meaning, names_source
from biofuse.io.tables.columns import Column
from biofuse.io.tables.rows import Line, Rows

MIN_PADDING = 100
#: Cut and glued lines are rare. Peaks that come more often than this are the signal's own.
_STRAY_SHARE, _FEW_STRAYS = 0.0005, 3
_MIN_JUDGED = 100


def series_of(rows: Rows, names: Sequence[str]) -> list[list[Column]]:
    """One set of columns for an ordinary table, and one for each signal of a long table."""
    names = _with_labels(rows, names)
    found = []
    for label, chosen in _sources(rows, names) or [("", _own_rows(rows, names))]:
        numbers = {column: values[chosen] for column, values in rows.numbers.items()}
        _blank_damage(list(numbers.values()), rows.lines[chosen] == Line.ODD_WIDTH)
        renamed = {_value_column(numbers, names): label} if label else {}
        found.append([(renamed.get(column, names[column]), values) for column, values in numbers.items()])
    return found


def is_count_row(columns: Sequence[np.ndarray]) -> bool:
    """Whether the first row says how many samples follow: in all, or in a channel at a lower rate."""
    filled = [values for values in columns if len(values) > 1 and np.isfinite(values[0])]
    cells = np.array([values[0] for values in filled])
    if not filled or (cells != cells.round()).any() or cells.min() < _MIN_JUDGED:
        return False
    following = len(filled[0]) - 1
    if abs(cells.max() - following) <= 1 and (following % cells <= following / cells + 1).all():
        return True
    # A file that was cut keeps its old count.
    return all(values[0] > 100 * np.nanmax(np.abs(values[1:]), initial=0) > 0 for values in filled)


def without_padding(values: np.ndarray) -> np.ndarray:
    """Drops what fills a buffer after fractional samples: the rising positions of beats, then zeros."""
    if len(values) < MIN_PADDING or values[-MIN_PADDING:].any():
        return values
    last = len(values) - int(np.argmax(values[::-1] != values[::-1].round()))
    marks = np.trim_zeros(values[last:], "b")
    # Only the first positions must rise: those of an earlier recording may be left behind them.
    return values[:last] if len(marks) > 2 and np.median(np.diff(marks[:8])) > 0 else values


def _with_labels(rows: Rows, names: Sequence[str]) -> list[str]:
    """A column without a header takes the word that usually stands before it, as in "ECG:512"."""
    named = list(names)
    for column, (codes, labels) in rows.labels.items():
        if column + 1 in rows.numbers and not names[column + 1] and labels:
            label = labels[int(np.bincount(codes[codes >= 0], minlength=1).argmax())]
            if any(map(str.isalpha, label)) and meaning(label).kind != "counter":
                named[column + 1] = label
    return named


def _value_column(numbers: dict[int, np.ndarray], names: Sequence[str]) -> int:
    signals = [column for column in numbers if meaning(names[column]).kind not in ("time", "counter")]
    return next((column for column in signals if names[column]), max(signals or numbers))


def _sources(rows: Rows, names: Sequence[str]) -> list[tuple[str, Any]]:
    """In a long table, a column of labels says what each row holds. Gives each wanted label and its rows."""
    for column, (codes, labels) in rows.labels.items():
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        if len(labels) < 2 or 2 * counts.sum() < len(codes):
            continue
        headed = names[column] and any(_names_ecg(names[other]) for other in rows.numbers)
        wanted = [label for label in labels if _names_ecg(label)]
        is_key = names_source(names[column]) if names[column] else column + 1 in rows.numbers
        # Notes on stages or beats last a while, and name no sensor.
        alternate = np.mean(codes[1:] != codes[:-1]) > 0.4
        mixed = alternate or any(meaning(each).kind == "other" for each in labels)
        if (headed and not (is_key and wanted)) or not (wanted or (is_key and mixed)):
            continue
        wanted = wanted or [label for label in labels if meaning(label).kind == "unknown"] or labels
        most = max(counts[labels.index(label)] for label in wanted)
        wanted = [label for label in wanted if 2 * counts[labels.index(label)] > most]
        sources = []
        for label in wanted:
            alike = [at for at, other in enumerate(labels) if other not in wanted and _is_slip(other, label)]
            chosen = np.isin(codes, [labels.index(label), *alike, -1])
            keeps_header = names[column] and len(wanted) == 1 and not meaning(label).lead
            sources.append(("" if keeps_header else label, chosen))
        return sources
    return []


def _is_slip(other: str, label: str) -> bool:
    """Whether it is the label cut short, or spelt another way."""
    return label.endswith(other) or (_names_ecg(other) and meaning(other) == meaning(label))


def _names_ecg(label: str) -> bool:
    """A lone V is more often a value, or a kind of beat, than a lead."""
    return meaning(label).kind == "ecg" and label.upper() != "V"


def _own_rows(rows: Rows, names: Sequence[str]) -> Any:
    """All rows but another sensor's, which fill columns of their own and leave the signal's empty."""
    filled = {
        column: np.isfinite(values)
        for column, values in rows.numbers.items()
        if names[column] and meaning(names[column]).kind not in ("time", "counter")
    }
    if len(filled) < 2:
        return slice(None)
    kinds = {column: meaning(names[column]).kind for column in filled}
    main = max(
        filled, key=lambda c: (filled[c].any(), kinds[c] == "ecg", kinds[c] != "other", filled[c].sum())
    )
    others = [each for column, each in filled.items() if kinds[column] != "ecg" and each.any()]
    foreign = [each for each in others if not (each & filled[main]).any()]
    return ~np.any(foreign, axis=0) if foreign else slice(None)


def _blank_damage(columns: Sequence[np.ndarray], odd: NDArray[np.bool_]) -> None:
    """Turns to NaN what cut and glued lines leave: cells in the wrong column, and lost or added digits."""
    shifted = np.zeros(np.count_nonzero(odd), bool)
    for values in columns:
        sound = values[np.isfinite(values) & ~odd]
        if len(sound) < _MIN_JUDGED:
            continue
        rank = max(_FEW_STRAYS, int(_STRAY_SHARE * len(sound)))
        sound.partition([rank, len(sound) - 1 - rank])
        low, high = float(sound[rank]), float(sound[-1 - rank])
        span = high - low
        if span:
            shifted |= (values[odd] < low - span) | (values[odd] > high + span)
        if span and low > 0:
            stray = np.pad((values > 5 * high) | (values >= 0) & (values < min(low - span, low / 2)), 1)
            values[stray[1:-1] & ~stray[:-2] & ~stray[2:] & ~odd] = np.nan
    for values in columns:
        values[np.flatnonzero(odd)[shifted]] = np.nan
