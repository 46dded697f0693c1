"""Finds the stretches that two captures hold the very same recording of, such as a device's spoken prompt.

Each frame gets a code that says which cepstra rise into it and out of it. Frames whose coarser bits are equal
are looked up in an index, and a stretch is shared where the whole codes around them go on agreeing.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias
from weakref import finalize

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from biofuse.plugin import Batch, Features

Codes: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]

_CEPSTRA, _SMOOTHING, _LAG = 16, 5, 6
#: Noise spares the lowest ten cepstra most. Their bits come first, and are the key.
_UNKEYED_BITS = 12
#: Over so many frames, only a copy keeps this correlation. One voice's other words reach about 0.3.
_WINDOW, _COPY = 55, 0.48
_AROUND = np.arange(-80, 81)
#: A stretch gets a margin and is rounded out to blocks, so that it is nearly the same beside any partner.
_MARGIN, _BLOCK = 15, 20
_FEWEST_FRAMES_LEFT = 100
_NOTES: dict[int, dict[object, Any]] = {}


def notes_on(capture: Features) -> dict[object, Any]:
    """A place for what is costly to work out from a capture. It goes when the capture does."""
    if (key := id(cepstra := capture["narrow"])) not in _NOTES:
        finalize(cepstra, _NOTES.pop, key, None)
    return _NOTES.setdefault(key, {})


def as_parts(captures: Sequence[Features]) -> Features:
    """The captures as further arrays of their merged reference, from which `parts` gives them back."""
    return {f"{at}/{name}": array for at, capture in enumerate(captures) for name, array in capture.items()}


def parts(features: Features) -> Sequence[Features]:
    found: dict[str, dict[str, np.ndarray]] = {}
    for key, array in features.items():
        at, is_part, name = key.partition("/")
        if is_part:
            found.setdefault(at, {})[name] = array
    return list(found.values()) or [features]


def codes_of(capture: Features) -> Codes:
    """A replay mark has them ready."""
    if "codes" in capture:
        return capture["codes"]
    smooth = ndimage.uniform_filter1d(capture["narrow"][:, :_CEPSTRA], _SMOOTHING, axis=0, output=np.float32)
    rises = np.diff(smooth[(np.arange(len(smooth))[:, None] + [-_LAG, 0, _LAG]) % len(smooth)], axis=1) > 0
    return np.packbits(rises.swapaxes(1, 2).ravel()).view(">u4").astype(np.uint32)


def leaves_enough(cut: Mask) -> bool:
    """A stretch that is nearly all of a recording is no prompt, but the recording itself."""
    return bool(np.count_nonzero(~cut) >= _FEWEST_FRAMES_LEFT)


def shared(probes: Batch, references: Batch) -> Iterator[tuple[int, int, list[Mask], list[Mask]]]:
    """Each pair that shares a stretch: its row and column, and the shared frames of each side's `parts`."""
    places, recordings = references.prepared(_indexed)
    for row, probe in enumerate(probes):
        pairs: dict[int, tuple[list[Mask], list[Mask]]] = {}
        for part, capture in enumerate(parts(probe)):
            for at, ours, theirs in recordings.shared_with(codes_of(capture)):
                column, other_part = places[at]
                if column not in pairs:
                    pairs[column] = _nothing_of(probe), _nothing_of(references[column])
                pairs[column][0][part] |= ours
                pairs[column][1][other_part] |= theirs
        yield from ((row, column, *cuts) for column, cuts in pairs.items())


def shared_among(captures: Sequence[Features]) -> list[Mask]:
    """For each capture, the frames that another holds too."""
    recordings, cuts = _Recordings(captures), _nothing_of(as_parts(captures))
    for at, capture in enumerate(captures):
        for other, ours, _ in recordings.shared_with(codes_of(capture)):
            cuts[at] |= ours & (other != at)
    return cuts


def prompt_in(capture: Features, others: Sequence[Features]) -> Mask | None:
    """The frames that others hold too. None if there are none, or if they are nearly all of a recording."""
    found = list(_Recordings(others).shared_with(codes_of(capture))) if others else []
    cut: Mask = np.logical_or.reduce([ours for _, ours, _ in found])
    return cut if found and all(map(leaves_enough, [cut, *(theirs for *_, theirs in found)])) else None


def _nothing_of(features: Features) -> list[Mask]:
    return [np.zeros(len(part["narrow"]), bool) for part in parts(features)]


def _indexed(batch: Batch) -> tuple[list[tuple[int, int]], "_Recordings"]:
    placed = {(row, at): part for row, each in enumerate(batch) for at, part in enumerate(parts(each))}
    return list(placed), _Recordings(list(placed.values()))


class _Recordings:
    """The codes of some captures, ready to be searched."""

    def __init__(self, captures: Sequence[Features]) -> None:
        each = list(map(codes_of, captures))
        self._codes, self._lengths = np.concatenate(each), list(map(len, each))
        self._owners = np.repeat(np.arange(len(each)), self._lengths)
        self._starts = np.cumsum([0, *self._lengths])
        self._order = np.argsort(self._codes)
        self._keys = self._codes[self._order] >> _UNKEYED_BITS

    def shared_with(self, codes: Codes) -> Iterator[tuple[int, Mask, Mask]]:
        """Each capture that shares a stretch with these codes: its place, their frames and its own."""
        first, last = (self._keys.searchsorted(codes >> _UNKEYED_BITS, side) for side in ("left", "right"))
        ours = np.repeat(np.arange(len(codes)), last - first)
        theirs = self._order[np.arange(len(ours)) + (last - (last - first).cumsum())[ours]]
        _, distinct = np.unique((theirs - ours) * len(codes) + ours // _WINDOW, return_index=True)
        owners = self._owners[theirs[distinct]]
        ours, theirs = ours[distinct, None] + _AROUND, theirs[distinct, None] + _AROUND
        differing = np.bitwise_count(codes.take(ours, mode="clip") ^ self._codes.take(theirs, mode="clip"))
        theirs -= self._starts[owners, None]
        inside = (ours >= 0) & (ours < len(codes)) & (theirs >= 0)
        inside &= theirs < np.diff(self._starts)[owners, None]
        agreement = inside * (1 - differing / np.float32(_CEPSTRA))
        same = inside & (ndimage.uniform_filter1d(agreement, _WINDOW, mode="constant") > _COPY)
        for owner in np.unique(owners[same.any(axis=1)]).tolist():
            rows = owners == owner
            found = ours[rows][same[rows]], theirs[rows][same[rows]]
            yield owner, _blocks(found[0], len(codes)), _blocks(found[1], self._lengths[owner])


def _blocks(frames: NDArray[np.intp], length: int) -> Mask:
    blocks = np.zeros(length // _BLOCK + 2, bool)
    blocks[(frames[:, None] + [-_MARGIN, 0, _MARGIN]).clip(0) // _BLOCK] = True
    return blocks.repeat(_BLOCK)[:length]
