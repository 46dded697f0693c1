"""A file that is open but not yet decoded, and which of its channels and stretches the caller wants."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from biofuse.errors import ReadError
from biofuse.io.labels import meaning, volts_of, words_of
from biofuse.io.text import printable

ChannelChoice = str | int | Sequence[str | int] | None


class Track(NamedTuple):
    """A decoded `Channel`."""

    name: str
    values: np.ndarray
    fs: float | None
    unit: str = ""
    take: float = 0


class Channel(NamedTuple):
    """`name` and `unit` are empty, and `fs` None, where the file states none.

    Channels that were not recorded at one time differ in their `take`.
    """

    name: str
    length: int
    fs: float | None
    unit: str = ""
    take: float = 0


@dataclass(frozen=True)
class Recording:
    """`load(span, columns)` decodes a stretch of some channels of one rate, as (samples, channels)."""

    channels: Sequence[Channel]
    load: Callable[[slice, list[int]], np.ndarray]

    @classmethod
    def of(cls, tracks: Sequence[Track], dtype: DTypeLike | None = None) -> "Recording":
        """Channels that are already decoded. Those of one rate and take end with the shortest of them."""
        filled = [track for track in tracks if len(track.values)]
        lengths = {(t.fs, t.take): len(t.values) for t in sorted(filled, key=lambda t: -len(t.values))}
        return cls(
            [Channel(t.name, lengths[t.fs, t.take], t.fs, t.unit, t.take) for t in filled],
            lambda span, chosen: np.stack([filled[at].values[span] for at in chosen], axis=1, dtype=dtype),
        )

    def gains(self) -> NDArray[np.float64]:
        """What brings each lead to the unit of the first. Channels of no known kind are a set apart."""
        first: dict[str, float] = {}
        gains = np.ones(len(self.channels))
        for column, channel in enumerate(self.channels):
            volts = volts_of(f"({channel.unit.strip()})") or volts_of(channel.name)
            kind = meaning(channel.name).kind
            if volts and kind != "other":
                gains[column] = volts / first.setdefault(kind, volts)
        return gains


@dataclass(frozen=True)
class Excerpts:
    """At most `count` stretches of so many `seconds`, spread evenly, for `read` to decode of a recording."""

    count: int
    seconds: float

    def spans(self, length: int, fs: float) -> list[slice]:
        """Give each stretch's samples, of `length` at `fs`. Joined end to end, they give the same again."""
        size = max(1, round(self.seconds * fs))
        if length <= size:
            return [slice(0, length)]
        starts = np.linspace(0, length - size, min(self.count, -(-length // size))).round().astype(int)
        return [slice(start, start + size) for start in starts.tolist()]

    def shortens(self, length: int, fs: float) -> bool:
        """Tell whether a recording of this `length` and `fs` is longer than all the stretches together."""
        return length > self.count * round(self.seconds * fs)


def select(file: Path, channels: Sequence[Channel], choice: ChannelChoice) -> list[int]:
    """The positions of the chosen channels, which share one rate and one take."""
    names = [channel.name for channel in channels]
    if choice is None:
        # A signal has one rate. Where a file has several, the ECG's wins, or else the highest.
        ranks = [(bool(meaning(c.name).lead), meaning(c.name).kind == "ecg", c.fs or 0) for c in channels]
        best = channels[ranks.index(top := max(ranks))]
        if any(rank[:2] == top[:2] and c.take != best.take for rank, c in zip(ranks, channels, strict=True)):
            raise ReadError(f"{file} holds several recordings: {_listed(names)}. Pick one with `channel`.")
        return [column for column, c in enumerate(channels) if (c.fs, c.take) == (best.fs, best.take)]
    columns = [_position(file, names, one) for one in _each(choice)]
    if not columns:
        raise ReadError(f"channel is empty. Name at least one of {_listed(names)}, or leave it out.")
    if len({(channels[column].fs, channels[column].take) for column in columns}) > 1:
        raise ReadError(f"The chosen channels of {file} have different rates or times. Read them one by one.")
    return columns


def named_columns(names: Sequence[str], choice: ChannelChoice) -> list[int]:
    """The positions of the channels that are chosen by name."""
    return [column for one in _each(choice) if isinstance(one, str) for column in _named(names, one.strip())]


def _each(choice: ChannelChoice) -> Iterable[Any]:
    return choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]


def _position(file: Path, names: Sequence[str], wanted: str | int) -> int:
    text = str(wanted).strip()
    matches = _named(names, text) if isinstance(wanted, str) else []
    if len(matches) == 1:
        return matches[0]
    if not matches and text.isdecimal() and len(text) < 9 and int(text) < len(names):
        return int(text)
    problem = "several channels" if matches else "no channel"
    raise ReadError(
        f"{file} has {problem} {wanted!r}; it has {_listed(names)}. Give a name or a position from 0."
    )


def _named(names: Sequence[str], wanted: str) -> list[int]:
    """By the name itself, another spelling of its lead, or a part of it: "ECG" finds "ecg [uV]"."""
    matches = [column for column, name in enumerate(names) if name and name.casefold() == wanted.casefold()]
    if matches or wanted.isdecimal():
        return matches
    words, meant = set(words_of(wanted)), meaning(wanted)
    if meant.lead:
        matches = [column for column, name in enumerate(names) if meaning(name).lead == meant.lead]
    elif words:
        matches = [column for column, name in enumerate(names) if words <= set(words_of(name))]
    return [column for column in matches if meaning(names[column]).processed == meant.processed] or matches


def _listed(names: Sequence[str]) -> str:
    return printable(", ".join(name or str(column) for column, name in enumerate(names)), 1000)
