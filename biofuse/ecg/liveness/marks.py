"""An ECG's mark, and a person's marks laid end to end for searching.

A mark holds the series of each stretch of a recording, under names that end in the stretch's number; the
stretch that is matched has none. A stretch without room for its grain keeps only its times. So does a mark of
format 1, whose times start anew with each stretch. Older marks also hold a `ripple`, which is not read.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from biofuse.ecg.liveness.aligner import directions
from biofuse.ecg.liveness.grain import Array, Leads, Series
from biofuse.ecg.liveness.series import MARKED
from biofuse.plugin import Batch, Features

#: The room for grain. Nine stretches' times always fit in the rest of the limit.
_GRAIN_BYTES = 100_000
#: Grain is stored in so many steps from 0 to 1.
_STEPS = np.float32(127)
#: In the place of a lead set, for series without grain.
TIMES_ALONE = -1


def mark_of(features: Features) -> Features:
    """64 bytes for each beat of one lead. The search also gets the fresh arrays, which are not stored."""
    mark, room = {name: array for name, array in features.items() if name[0] == "_"}, _GRAIN_BYTES
    for number in [name.removeprefix("_times") for name in mark if name.startswith("_times")]:
        times, grain, usual, size, lead_set = (features[f"_{name}{number}"] for name in MARKED)
        room -= usual.nbytes + size.nbytes
        fitting, times = room * len(times) // grain.size, times.astype(np.float32)
        room -= grain.size
        if room < 0:
            mark[f"outline_times{number}"] = times
        if room >= 0 or not number:
            kept = times[:fitting], (grain[:, :fitting] * _STEPS).astype(np.int8), usual, size, lead_set
            mark |= {name + number: array for name, array in zip(MARKED, kept, strict=True)}
    return mark


class History:
    """The series of one set of leads, end to end. `owners` gives their marks, `starts` their first beats."""

    def __init__(self, lead_set: int, series: Sequence[tuple[int, Features]]) -> None:
        self.lead_set = lead_set
        self.owners, self._stored = zip(*series, strict=True)
        times = self._each("times")
        self.times, self.counts = np.concatenate(times), np.array(list(map(len, times)))
        self.starts = self.counts.cumsum() - self.counts

    def series(self, number: int) -> Series:
        times, grain, usual, size = (self._stored[number][name] for name in Series._fields)
        return Series(times, grain / _STEPS, usual, size)

    def series_at(self, place: int) -> int:
        return int(self.starts.searchsorted(place, "right")) - 1

    def times_of(self, number: int) -> Array:
        return np.asarray(self._stored[number]["times"])

    @cached_property
    def grain(self) -> Array:
        """As (leads, beats, values), at any scale."""
        return np.concatenate(self._each("grain"), axis=1, dtype=np.float32)

    def directions(self, leads: Leads) -> Array:
        return self._directions if isinstance(leads, slice) else directions(self.grain[leads])

    @cached_property
    def _directions(self) -> Array:
        return directions(self.grain)

    @cached_property
    def usual(self) -> Array:
        """Complex, as (leads, series, cells)."""
        return np.concatenate(self._each("usual_grain"), axis=1).view(np.complex64)

    @cached_property
    def sizes(self) -> Array:
        return np.concatenate(self._each("grain_size"), axis=1)

    def _each(self, name: str) -> list[Array]:
        return [series[name] for series in self._stored]


def by_lead_set(earlier: Batch) -> list[History]:
    sets: dict[int, list[tuple[int, Features]]] = defaultdict(list)
    for owner, mark in enumerate(earlier):
        if "lead_set" not in mark:
            stretches = np.split(mark["times"], np.flatnonzero(np.diff(mark["times"]) <= 0) + 1)
            sets[TIMES_ALONE] += [(owner, {"times": times}) for times in stretches if len(times)]
            continue
        sets[mark["lead_set"].item()].append((owner, mark))
        for name in mark if len(mark) > len(MARKED) else ():
            if name.startswith("outline_times"):
                sets[TIMES_ALONE].append((owner, {"times": mark[name]}))
            elif name.startswith("lead_set") and (number := name.removeprefix("lead_set")):
                sets[mark[name].item()].append((owner, {each: mark[each + number] for each in MARKED}))
    return [History(*each) for each in sets.items() if each[1]]
