"""An ECG's mark, and many marks laid end to end for searching.

A mark holds the series of each stretch of a recording, under names that end in the stretch's number; the
stretch that is matched has none. A format 1 mark has only `times`, which start anew with each stretch, and a
`ripple` of (beats, values) that was read at fixed times from each beat.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from biofuse.ecg.liveness.repeats import Array, interval_shares, unit_rows
from biofuse.ecg.liveness.series import MARKED
from biofuse.plugin import Batch, Features

#: Two copies of a beat lie within these seconds and these timing errors together.
_SAME_SECONDS, _SAME_ERRORS = 1e-3, 5.0
#: The room for leads and grain. Nine stretches' summed ripple always fits in the rest of the limit.
_DETAILED_BYTES = 70_000
#: What the search needs of a fresh capture. It is not stored.
_SOUGHT = ("_times", "_ripple", "_grain", "_usual_grain", "_grain_size", "_bands", "_usual", "_fit")
#: Ripple and grain are stored in so many steps from 0 to 1.
STEPS = np.float32(127)
#: In the place of a lead set, for series without grain.
OUTLINE, FORMAT_1 = -1, -2


def mark_of(features: Features) -> Features:
    """84 bytes for each beat of one lead. It cannot be turned back into an ECG."""
    mark = {name: features[name] for name in _SOUGHT}
    mark["_tolerance"] = np.array(math.hypot(_SAME_SECONDS, _SAME_ERRORS * features["_spread"][2]))
    room = _DETAILED_BYTES
    for number in [name.removeprefix("_times") for name in features if name.startswith("_times")]:
        times, ripple, lead_set, grain, usual, size = (features[f"_{name}{number}"] for name in MARKED)
        times, ripple = times.astype(np.float32), (ripple * STEPS).astype(np.int8)
        room -= usual.nbytes + size.nbytes
        fitting = room * len(times) // (ripple.size + grain.size)
        room -= ripple.size + grain.size
        if room < 0:
            mark |= {f"outline_times{number}": times, f"outline_ripple{number}": ripple[:1]}
        if room >= 0 or not number:
            grain = (grain[:, :fitting] * STEPS).astype(np.int8)
            kept = times[:fitting], ripple[:, :fitting], lead_set, grain, usual, size
            mark |= {name + number: array for name, array in zip(MARKED, kept, strict=True)}
    return mark


class Known:
    """The series of one set of leads from some marks, end to end along the beats.

    Attributes:
        owners: The index of each series' mark.
        ends: The place after each series' last beat.
    """

    def __init__(self, series: Sequence[tuple[int, Features]]) -> None:
        self._series = series
        self.owners = [owner for owner, _ in series]
        times = self._each("times")
        self.counts = np.array([len(each) for each in times])
        self.ends = self.counts.cumsum()
        self.starts = self.ends - self.counts
        self.times = np.concatenate(times)
        self.shares = interval_shares(self.times)

    def beats(self, series: int) -> slice:
        return slice(self.starts[series], self.ends[series])

    def owner(self, place: int) -> int:
        return self.owners[self.ends.searchsorted(place, "right")]

    @cached_property
    def ripple(self) -> Array:
        """As (views, beats, values)."""
        ripple = np.concatenate(self._each("ripple"), axis=-2, dtype=np.float32)
        return ripple / STEPS if ripple.ndim == 3 else unit_rows(ripple)[None]

    @cached_property
    def grain(self) -> Array:
        """In `STEPS`."""
        return np.concatenate(self._each("grain"), axis=1)

    @cached_property
    def grain_directions(self) -> Array:
        return unit_rows(self.grain.astype(np.float32))

    @cached_property
    def usual_grain(self) -> Array:
        """Complex, as (leads, series, cells)."""
        return np.concatenate(self._each("usual_grain"), axis=1).view(np.complex64)

    @cached_property
    def grain_size(self) -> Array:
        return np.concatenate(self._each("grain_size"), axis=1)

    def _each(self, name: str) -> list[Array]:
        return [series[name] for _, series in self._series]


def by_lead_set(earlier: Batch) -> dict[int, Known]:
    sets = defaultdict(list)
    for owner, mark in enumerate(earlier):
        if "lead_set" not in mark:
            sets[FORMAT_1].append((owner, mark))
            continue
        sets[mark["lead_set"].item()].append((owner, mark))
        if len(mark) > len(MARKED):
            for lead_set, series in _further_series(mark):
                sets[lead_set].append((owner, series))
    return {lead_set: Known(series) for lead_set, series in sets.items()}


def _further_series(mark: Features) -> Iterator[tuple[int, Features]]:
    """Those of a long recording, each with its lead set and under the plain names."""
    for name in mark:
        if name.startswith("outline_times"):
            yield OUTLINE, {"times": mark[name], "ripple": mark[name.replace("times", "ripple")]}
        elif name.startswith("lead_set") and (number := name.removeprefix("lead_set")):
            yield int(mark[name]), {each: mark[each + number] for each in MARKED}
