"""Searches a person's earlier marks for any run of an ECG's beats, in any lead and at any speed."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.conditioning import RATE
from biofuse.ecg.liveness.copies import copied_from
from biofuse.ecg.liveness.marks import FORMAT_1, OUTLINE, Known, by_lead_set
from biofuse.ecg.liveness.repeats import (
    Alignment,
    Array,
    Run,
    alignments,
    interval_shares,
    median,
    pair_beats,
    ripple_evidence,
    timing_evidence,
    unit_rows,
)
from biofuse.plugin import Batch, Features

#: The evidence needed beyond the log of the number of beats searched.
_REPLAY_EVIDENCE = 3.0
#: The rough evidence that a run needs for each of the probe's first beats, before it is weighed in full.
_ROUGH_EVIDENCE, _FIRST_BEATS = 0.45, 14
#: Fitting a speed, and choosing a part of the sample, each give chance more room.
_SPEED_COST, _PART_COST = 3.5, 2.5
#: What lasting patterns, such as a runner's steps, may add with each beat.
_BEAT_COST = 0.3
_SPEEDS, _SAME_SPEED = (0.5, 2.0), 0.005
#: A beat's time differs by up to this between one lead and another.
_ACROSS_LEADS = 4e-3
_FORESEEABLE_SECONDS, _FORESEEABLE_SHARE = 3e-4, 0.4
_FEWEST_BEATS, _BEATS_TO_CLEAR = 3, 5
_CANDIDATES = 3
_FORMAT_1_OFFSETS = np.r_[0, -55:-24:8, 26:83:8]


class _Overlap(NamedTuple):
    """The probe's `beats` may be some of `other`'s, which they reach at the `expected` times."""

    beats: slice
    other: Run
    expected: Array
    at_same_speed: Array
    speed: float


def find_replays(mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
    """The search stops at the first earlier mark that is found."""
    if len(mark["_times"]) < _FEWEST_BEATS:
        return None
    found = np.zeros(len(earlier), dtype=bool)
    for lead_set, known in earlier.prepared(by_lead_set).items():
        if len(known.times) >= _FEWEST_BEATS and (source := _source(mark, lead_set, known)) is not None:
            found[source] = True
            return found
    return found if len(mark["_times"]) >= _BEATS_TO_CLEAR else None


def _source(mark: Features, lead_set: int, known: Known) -> int | None:
    same_leads = lead_set == int(mark["lead_set"])
    for margin, place in _runs(mark, lead_set, known):
        if margin > 0:
            return known.owner(place)
    return None if lead_set in (OUTLINE, FORMAT_1) else copied_from(mark, known, same_leads)


def _runs(mark: Features, lead_set: int, known: Known) -> Iterator[tuple[float, int]]:
    """For the likeliest runs in common, by how much the evidence suffices, and a place in the run."""
    times, tolerance, ours = mark["_times"], float(mark["_tolerance"]), mark["_ripple"]
    foreseeable = _FORESEEABLE_SECONDS + _FORESEEABLE_SHARE * tolerance
    loose = math.hypot(tolerance, _ACROSS_LEADS)
    if lead_set == FORMAT_1:  # its leads are unknown
        ours, theirs, slacks = _format_1_ripple(mark, 1)[None], known.ripple, [tolerance, loose]
    elif lead_set == int(mark["lead_set"]):  # the leads' sum stands for them all
        ours, theirs, slacks = ours[:1], known.ripple[:1], [tolerance]
    else:
        theirs = known.ripple
        slacks = [tolerance if len(ours) == len(theirs) == 1 and lead_set != OUTLINE else loose]
    searched = math.log(len(known.times) * len(ours) * len(theirs))
    least = searched + _ROUGH_EVIDENCE * min(len(times), _FIRST_BEATS)
    for slack in slacks:
        misses = np.abs(interval_shares(times)[:, None] - known.shares)
        misses *= 2 * (times[2:, None] - times[:-2, None])
        timing = timing_evidence(times, misses, slack)
        for view, ripple in product(ours, theirs):
            for found in alignments(view, ripple, timing, least, _CANDIDATES):
                place = (found.beats.start + found.beats.stop) // 2 + found.offset
                if overlap := _overlap(times, Run(known.times, ripple), found, place):
                    probe = Run(
                        times, _format_1_ripple(mark, overlap.speed) if lead_set == FORMAT_1 else view
                    )
                    yield _weigh(probe, overlap, slack, foreseeable) - searched - _REPLAY_EVIDENCE, place


def _weigh(probe: Run, overlap: _Overlap, slack: float, foreseeable: float) -> float:
    """The evidence for the whole probe or the overlap alone, with or without a change of speed."""
    speeds = [(overlap.expected, 2, _SPEED_COST)]
    if abs(overlap.speed - 1) < _SAME_SPEED:
        speeds.append((overlap.at_same_speed, 1, 0.0))
    parts = [(slice(None), 0.0), (overlap.beats, _PART_COST)]
    most = 0.0
    for (beats, part_cost), (expected, fitted, speed_cost) in product(parts, speeds):
        if pairs := pair_beats(probe.part(beats), overlap.other, expected[beats], slack, foreseeable, fitted):
            cost = part_cost + speed_cost + _BEAT_COST * len(pairs.ours)
            most = max(most, pairs.timing + ripple_evidence(pairs.ours, pairs.theirs) - cost)
    return most


def _overlap(times: Array, known: Run, found: Alignment, place: int) -> _Overlap | None:
    """An alignment within the one known series that holds `place`, and the speed that it implies."""
    low = max(0, place - 2 * len(times))
    near = known.times[low : place + 2 * len(times)].astype(np.float64)
    cuts = [low, *(np.flatnonzero(near[1:] <= near[:-1]) + low + 1).tolist(), low + len(near)]
    begin = max((cut for cut in cuts if cut <= place), default=low)
    end = min((cut for cut in cuts if cut > place), default=low)
    first = max(found.beats.start, begin - found.offset)
    stop = min(found.beats.stop + 2, len(times), end - found.offset)
    if stop - first < _FEWEST_BEATS:
        return None
    ours, theirs = times[first:stop], near[first + found.offset - low : stop + found.offset - low]
    # The first and last beats may belong to something else, so the speed comes from the intervals that agree.
    intervals = ours[1:] - ours[:-1] + 1e-9
    ratios = (theirs[1:] - theirs[:-1]) / intervals
    departures = np.abs(ratios - median(ratios))
    agreeing = np.flatnonzero(departures <= max(4 * median(departures), 1e-3))
    speed = float(ratios[agreeing] @ intervals[agreeing] / intervals[agreeing].sum())
    if not _SPEEDS[0] < speed < _SPEEDS[1]:
        return None
    middle = agreeing[len(agreeing) // 2]
    since = times - ours[middle]
    return _Overlap(
        beats=slice(first + agreeing[0], first + agreeing[-1] + 2),
        other=Run(near[begin - low : end - low], known.ripple[begin:end]),
        expected=theirs[middle] + speed * since,
        at_same_speed=theirs[middle] + since,
        speed=speed,
    )


def _format_1_ripple(mark: Features, speed: float) -> Array:
    """The ripple that the first format would have stored, had the recording been `speed` times as long."""
    fit, usual = mark["_fit"], mark["_usual"]
    ripple = np.interp(mark["_times"][:, None] * RATE + _FORMAT_1_OFFSETS / speed, np.arange(len(fit)), fit)
    ripple = (ripple - usual @ ripple / max(1, usual.sum())) * usual[:, None]
    ripple[:, 0] *= ripple[:, 1:].std() / (ripple[:, 0].std() + 1e-30)
    return unit_rows(ripple.astype(np.float32))
