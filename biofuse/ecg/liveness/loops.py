"""Looks for a run of beats that comes twice in one recording."""

import math
from typing import NamedTuple

import numpy as np

from biofuse.ecg.liveness.repeats import (
    Array,
    Pairs,
    Run,
    alignments,
    median,
    pair_beats,
    timing_evidence,
    unit_rows,
)
from biofuse.plugin import Features

#: Two rounds of a beat lie within these seconds and these timing errors together.
_LOOP_SECONDS, _LOOP_ERRORS = 5e-4, 4.0
#: The rough evidence that a loop needs for each of the first beats. More beats give chance more room.
_ROUGH_EVIDENCE, _FIRST_BEATS = 0.3, 14
_PART_COST, _FORESEEABLE_SHARE = 2.5, 0.15
#: Of a beat's grain, this share is in effect independent. Breathing makes beats this much alike.
_FREE_SHARE, _LASTING_COSINE = 0.5, 0.08
_CANDIDATES, _FEWEST_BEATS_A_ROUND = 2, 2


class Loop(NamedTuple):
    """Beats that come round again.

    Attributes:
        evidence: In nats, beyond the log of the number of beats.
        timing: The part of it that the timing gives.
        likeness: The cosine between two rounds' grain, beyond that between any two beats.
        pairs: How many beats came again.
        share: Their share of all beats.
    """

    evidence: float
    timing: float
    likeness: float
    pairs: int
    share: float


def likeliest_loop(features: Features) -> Loop | None:
    times, grain = features["_times"], features["_grain"]
    run = Run(times, unit_rows(grain[0] if len(grain) == 1 else grain.sum(axis=0)))
    tolerance = math.hypot(_LOOP_SECONDS, _LOOP_ERRORS * features["_spread"][2])
    intervals = times[1:] - times[:-1]
    timing = timing_evidence(times, np.abs(intervals[:, None] - intervals), tolerance)
    least, loops = _ROUGH_EVIDENCE * min(len(times), _FIRST_BEATS) - 1, []
    for beats, offset in alignments(
        run.ripple, run.ripple, timing, least, _CANDIDATES, _FEWEST_BEATS_A_ROUND
    ):
        stop = min(beats.stop + 1, len(times) - offset)
        if stop - beats.start < 2:
            continue
        length = median(times[beats.start + offset : stop + offset] - times[beats.start : stop])
        for part, cost in ((run, 0.0), (run.part(slice(beats.start, stop)), _PART_COST)):
            if pairs := pair_beats(part, run, part.times + length, tolerance, _FORESEEABLE_SHARE * tolerance):
                loops.append(_weighed(pairs, run.ripple, cost))
    return max(loops, default=None)


def _weighed(pairs: Pairs, grain: Array, cost: float) -> Loop:
    # Any two beats are a little unlike, since they depart from one middle.
    total, count = grain.sum(axis=0), np.vdot(grain, grain)
    of_any_two = min((total @ total - count) / max(count * (count - 1), 1), 0)
    cosine = np.vdot(pairs.ours, pairs.theirs) / len(pairs.ours) if len(pairs.ours) else of_any_two
    likeness = float((cosine - of_any_two) / (1 - of_any_two))
    free = _FREE_SHARE * np.count_nonzero(pairs.ours * pairs.theirs)
    by_grain = -free / 2 * math.log(1 - max(likeness - _LASTING_COSINE, 0) ** 2)
    evidence = pairs.timing + by_grain - cost - math.log(len(grain))
    return Loop(float(evidence), pairs.timing, likeness, len(pairs.ours), len(pairs.ours) / len(grain))
