"""Seeks an ECG's beats among a person's earlier marks, and among its own.

A quick pass picks the few series that are worth the aligner's time.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.averaging import median_of
from biofuse.ecg.liveness import aligner
from biofuse.ecg.liveness.aligner import align, directions, run_evidence, timing_evidence
from biofuse.ecg.liveness.grain import Array, Leads, Series, bands_of, describe
from biofuse.ecg.liveness.marks import TIMES_ALONE, History, by_lead_set
from biofuse.ecg.liveness.series import series_of
from biofuse.errors import UnusableSampleError
from biofuse.plugin import Batch, Features

#: The evidence, beyond the log of the number of series searched, that asks for another sample, and that
#: accuses. One living heart in 400 gives the first, and none was seen to give the second.
_DOUBTFUL, _REPLAYED = 3.5, 14.0
#: The odds that a run, or a shuffle, is only a part of the sample.
_PART_OF_A_RUN, _PART_OF_A_SHUFFLE = 0.01, 1e-11
#: Two copies of an interval lie within these seconds and timing errors together; or, altered, within these.
_SAME_SECONDS, _SAME_ERRORS, _ALTERED_SECONDS = 5e-5, 0.6, 8e-4
#: What the evidence loses when a speed is fitted, and at each interval of an altered copy.
_SPEED_COST, _ALTERED_COST = 2.5, 0.3
_SPEEDS, _SAME_SPEED = (0.5, 2.0), 0.002
#: The rough evidence that a run needs beyond the log of the number of beats searched, and how many are tried.
_ROUGH_RUN, _RUNS = 2.0, 2
#: In that evidence, the weight of a beat's cosine, and what chance gives it.
_ROUGH_COSINE, _ROUGH_COST = 3.0, 0.5
#: Cosines below the first are chance, and a series whose squared excesses sum to less has no twins.
_CHANCE_COSINE, _ROUGH_TWINS = 0.25, 0.2
#: A series' grain may have been drowned if it is under this share of ours.
_DROWNED = 0.6
#: The usual beat is sought as a copy from the first `sameness`, and counts in full from the second.
_LEAST_SAMENESS, _FULL_SAMENESS = 0.3, 3.0
#: A median is this much noisier than a mean, and filters leave this share of the usual grain in a copy.
_MEDIAN_NOISE, _LEFT_OF_USUAL = 1.25, 0.15
#: A recording's usual beat is aligned by itself, so all of its cells count, less what its patterns explain.
_USUAL_WEIGHT, _PATTERN_COST, _SAMENESS_WEIGHT = 3.1, 0.5, 3.0
_FEWEST_BEATS, _BEATS_TO_CLEAR = 3, 5


def find_replays(mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
    """The search stops at the first earlier mark that is found."""
    if len(mark["_times"]) < _FEWEST_BEATS:
        return None
    found, doubtful = np.zeros(len(earlier), dtype=bool), False
    for evidence, owner in sources(mark, earlier):
        if evidence > _REPLAYED:
            found[owner] = True
            return found
        doubtful |= evidence > _DOUBTFUL
    if doubtful:
        raise UnusableSampleError("too_like_earlier", "It is very like an earlier one. Record 10 s again.")
    return found if len(mark["_times"]) >= _BEATS_TO_CLEAR else None


def loop_evidence(features: Features, least: float = 0) -> float:
    """That a run of two or more beats comes round again. Under `least`, it may be given as minus infinity."""
    series = series_of(features)
    intervals, rows = series.times[1:] - series.times[:-1], directions(series.grain)
    grain = run_evidence(np.where(np.tri(len(rows), k=-2, dtype=bool), rows @ rows.T, -np.inf))
    timing = timing_evidence(intervals, intervals, _tolerance(features))
    at_most = _diagonal_sums(np.maximum(grain[1:, 1:] + timing, 0)).max()
    if at_most < least - math.log(_PART_OF_A_RUN / len(rows)) - 1:
        return -math.inf
    return align(grain, timing, jump=0, part=_PART_OF_A_RUN)


def sources(mark: Features, earlier: Batch) -> Iterator[tuple[float, int]]:
    """The evidence for each of the likeliest, with its place in `earlier`."""
    for history in earlier.prepared(by_lead_set):
        if len(history.times) < _FEWEST_BEATS:
            continue
        if history.lead_set == TIMES_ALONE:
            found = _runs(mark, history, np.zeros((len(mark["_times"]), len(history.times))))
        else:
            found = _copies(mark, history)
        for evidence, number in found:
            yield evidence - math.log(len(history.owners)), history.owners[number]


def _copies(mark: Features, history: History) -> Iterator[tuple[float, int]]:
    leads = _paired_leads(mark, series_of(mark), history)
    probe = series_of(mark).only(leads[0])
    # Where our beats vary more than any of theirs, noise may have been added, and the cell says less.
    trust = np.minimum(history.sizes[leads[1]].max(axis=1, keepdims=True) / probe.grain_size, 1)
    cosines = directions(probe.grain * trust.repeat(2, axis=2)) @ history.directions(leads[1]).T
    closest = np.maximum(np.maximum.reduceat(cosines, history.starts, axis=1) - _CHANCE_COSINE, 0)
    promise = (closest * closest).sum(axis=0)
    numbers = {int(promise.argmax())} if promise.max() > _ROUGH_TWINS else set()
    # Much added noise hides twins from the cosines, but leaves the usual beat as it was.
    apart = np.abs(probe.usual_grain.view(np.complex64) - history.usual[leads[1]]) / probe.grain_size
    nearest = int(np.log1p(apart).sum(axis=(0, 2)).argmin())
    if median_of((history.sizes[leads[1]][:, nearest] / probe.grain_size[:, 0]).ravel()) < _DROWNED:
        numbers.add(nearest)
    for number in numbers:
        theirs = history.series(number).only(leads[1])
        timing = timing_evidence(np.diff(probe.times), np.diff(theirs.times), _tolerance(mark))
        yield align(aligner.twin_evidence(probe, theirs), timing, jump=1, part=_PART_OF_A_SHUFFLE), number
        yield _run(mark, history, number, 1), number
    yield from _runs(mark, history, cosines)
    if (same := float(mark["_sameness"])) > _LEAST_SAMENESS:
        evidence, number = _copied_beat(probe, history, leads[1])
        yield evidence + _SAMENESS_WEIGHT * min(same - _FULL_SAMENESS, 0), number


def _runs(mark: Features, history: History, cosines: Array) -> Iterator[tuple[float, int]]:
    """The ratio of two intervals is the same at any speed, so it finds a run, which then shows the speed."""
    ours, theirs = np.diff(mark["_times"]).astype(np.float32), np.abs(np.diff(history.times)) + 1e-3
    misses = np.abs((ours[1:] / ours[:-1])[:, None] - theirs[1:] / theirs[:-1])
    rough = np.log(np.minimum((misses + 4e-4) * (ours[:-1, None] / (aligner.surprise(ours) + 4e-4)), 1))
    sums = _diagonal_sums(_ROUGH_COSINE * cosines[1:-1, 1:-1] - rough - _ROUGH_COST)
    for diagonal in sums.argsort()[: -_RUNS - 1 : -1].tolist():
        if sums[diagonal] < _ROUGH_RUN + math.log(len(theirs)):
            return
        beats = np.arange(len(rough))
        places = (beats + diagonal - len(rough) + 1).clip(0, rough.shape[1] - 1)
        fitting = np.argsort(rough[beats, places])[: len(beats) // 2 + 1]
        speed = float(median_of(theirs[places[fitting] + 1] / ours[fitting + 1]))
        number = history.series_at(places[fitting[0]] + 1)
        yield _run(mark, history, number, 1), number
        if _SPEEDS[0] < speed < _SPEEDS[1]:
            yield _run(mark, history, number, speed) - _SPEED_COST, number


def _run(mark: Features, history: History, number: int, speed: float) -> float:
    """That a run of our beats is in one series, which lasted `speed` times as long."""
    ours, theirs = np.diff(mark["_times"]) * speed, np.diff(history.times_of(number))
    grain = np.zeros((len(ours) + 1, len(theirs) + 1))
    if history.lead_set != TIMES_ALONE:
        probe, known = series_of(mark), history.series(number)
        if abs(speed - 1) > _SAME_SPEED:
            bands = bands_of(mark["_shapes"], mark["_shifts"], speed)
            probe = describe(bands, mark["_times"] * speed, mark["_alike"])[0]
        own, other = _paired_leads(mark, probe, history)
        grain = run_evidence(directions(probe.grain[own]) @ directions(known.grain[other]).T)
    exact = timing_evidence(ours, theirs, _tolerance(mark))
    altered = timing_evidence(ours, theirs, math.hypot(_tolerance(mark), _ALTERED_SECONDS)) - _ALTERED_COST
    return max(align(grain, timing, jump=0, part=_PART_OF_A_RUN) for timing in (exact, altered))


def _copied_beat(probe: Series, history: History, leads: Leads) -> tuple[float, int]:
    """Averaging removes the grain of a living heart's beats, but not that of one beat's copies."""
    size, count = probe.grain_size, np.count_nonzero(probe.grain.any(axis=(0, 2))) or 1
    # One step from the median towards the mean, which is less noisy.
    step = probe.grain.sum(1, keepdims=True).view(np.complex64) * (size * np.float32(3 / count))
    mean = probe.usual_grain.view(np.complex64) + step
    noise = size**2 * (_MEDIAN_NOISE / count + np.abs(mean) ** 2) + np.abs(_LEFT_OF_USUAL * mean) ** 2
    apart = (mean - history.usual[leads]) * (size > 1e-9)
    weighed = (apart / (np.abs(apart) + history.sizes[leads] + size / 3)).view(np.float32)
    cosines = np.vecdot(directions(weighed).repeat(history.counts, axis=0), history.directions(leads))
    number = history.series_at(int(cosines.argmax()))
    theirs = history.series(number).only(leads).departures()
    cells = aligner.cell_evidence(apart[:, number, None], theirs, noise, aligner.USUAL_BEAT)
    evidence = aligner.beyond_rivals(cells * _USUAL_WEIGHT / (1 + _PATTERN_COST * aligner.patterning(probe)))
    return align(evidence, evidence[:0], jump=1, part=0), number


def _paired_leads(mark: Features, probe: Series, history: History) -> tuple[Leads, Leads]:
    """A mark does not name its leads, so each of the fewer goes with the one of the nearest usual beat."""
    if history.lead_set == mark["lead_set"]:
        return slice(None), slice(None)
    ours = probe.usual_grain.view(np.complex64)[:, None]
    distances = np.sqrt(np.abs(ours - history.usual)).sum(axis=3).min(axis=2)
    if len(ours) <= len(history.usual):
        return slice(None), distances.argmin(axis=1)
    return distances.argmin(axis=0), slice(None)


def _tolerance(features: Features) -> float:
    return math.hypot(_SAME_SECONDS, _SAME_ERRORS * features["_spread"][2])


def _diagonal_sums(cells: Array) -> Array:
    """Cell (i, j) goes into sum j - i + rows - 1."""
    rows, columns = cells.shape
    sheared = np.zeros(rows * (columns + rows + 1), np.float32)
    sheared[rows - 1 : -1].reshape(rows, -1)[:, :columns] = cells
    return np.asarray(sheared.reshape(rows, -1).sum(axis=0)[: columns + rows - 1])
