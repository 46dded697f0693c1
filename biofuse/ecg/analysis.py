"""The whole front end: from a signal to its averaged beat, with a verdict on whether it can be used."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg import quality
from biofuse.ecg.averaging import Beats, average_beats
from biofuse.ecg.conditioning import RATE, Traces, condition, without_jolts
from biofuse.ecg.detection import detect
from biofuse.ecg.leads import name_leads
from biofuse.ecg.review import review
from biofuse.errors import UnusableSampleError
from biofuse.io import Excerpts
from biofuse.samples import Signal

#: Of a longer record, the best of these stretches stands for the whole.
STRETCHES = Excerpts(count=8, seconds=60)
#: If all of those are poor, these are tried: one in each half hour of a day. They include the eight.
MORE_STRETCHES = Excerpts(count=50, seconds=60)
#: Electrodes take time to put on. So if under half of a record this long holds good beats, parts are tried.
_PARTED_SECONDS, _PART_SECONDS, _MOST_PARTS = 30, (20, 10), 24
_GOOD_ENOUGH, _UNSPOILT, _FILLED = 0.8, 0.5, 0.7


@dataclass(frozen=True, repr=False)
class Analysis:
    """One usable stretch of ECG.

    `leads` names the rows of `traces` and of the arrays in `beats`. `columns` holds the stretch as it was
    recorded, shaped (samples, leads), with any gaps as NaN.
    """

    leads: tuple[str, ...]
    start: float
    columns: np.ndarray
    traces: Traces
    beats: Beats
    quality: float

    @property
    def beat_times(self) -> NDArray[np.float64]:
        """Seconds from the start of the signal."""
        return self.start + self.beats.positions / RATE

    @property
    def coverage(self) -> float:
        """The share of the stretch that the averaged beats fill."""
        return float(self.beats.kept.sum() * self.beats.interval * RATE / self.traces.clean.shape[1])


def analyse(signal: Signal) -> Analysis:
    """Raises `UnusableSampleError` with the problem too_short, flat, noise, not_ecg or wrong_rate."""
    leads = name_leads(signal)
    quality.check_extent(signal.seconds, signal.fs)
    best, refusals = None, []
    for span, enough in _spans(signal):
        if best and best.quality >= enough:
            break
        for outcome in _outcomes(signal, leads, span):
            if isinstance(outcome, UnusableSampleError):
                refusals.append(outcome)
            elif not best or outcome.quality > best.quality:
                best = outcome
    if signal.seconds >= _PARTED_SECONDS and not (best and best.coverage >= 0.5):
        best = _clean_part(signal, leads) or best
    if not best:
        raise min(refusals, key=lambda refusal: refusal.problem == "flat")
    return best


def _spans(signal: Signal) -> Iterator[tuple[slice, float]]:
    """The stretches to try, each with the quality at which it is no longer needed."""
    length = len(signal.samples)
    first = STRETCHES.spans(length, signal.fs)
    yield from ((span, _GOOD_ENOUGH) for span in first)
    if len(first) == STRETCHES.count:
        more = MORE_STRETCHES.spans(length, signal.fs)
        yield from ((span, _UNSPOILT) for span in more if span not in first)


def _clean_part(signal: Signal, leads: dict[str, int]) -> Analysis | None:
    """The best of the longest parts that good beats fill. Parts overlap by half."""
    length = len(signal.samples)
    for size in (round(seconds * signal.fs) for seconds in _PART_SECONDS):
        starts = np.linspace(0, length - size, min(_MOST_PARTS, 2 * length // size), dtype=int).tolist()
        tried = (each for start in starts for each in _outcomes(signal, leads, slice(start, start + size)))
        filled = (each for each in tried if isinstance(each, Analysis) and each.coverage >= _FILLED)
        best = max(filled, key=lambda each: each.quality * each.coverage, default=None)
        if best and best.quality >= _UNSPOILT:
            return best
    return None


def _outcomes(signal: Signal, leads: dict[str, int], span: slice) -> Iterator[Analysis | UnusableSampleError]:
    for columns in _readings(signal.columns[span].take(list(leads.values()), axis=1), signal.fs):
        try:
            analysis = _analyse_stretch(columns, signal.fs, tuple(leads), span.start / signal.fs)
        except UnusableSampleError as refusal:
            yield refusal
            continue
        yield analysis
        if analysis.quality >= _UNSPOILT:
            return


def _readings(stretch: np.ndarray, fs: float) -> Iterator[np.ndarray]:
    """The samples, and then the same without jolts, which can swamp all the rest."""
    stretch = _unwrapped(stretch)
    yield stretch
    if (calmed := without_jolts(stretch, fs)) is not None:
        yield calmed


def _unwrapped(stretch: np.ndarray) -> np.ndarray:
    """Signed counts that were logged as unsigned, or the reverse, jump by a power of two at each crossing."""
    low, high = float(np.fmin.reduce(stretch, axis=None)), float(np.fmax.reduce(stretch, axis=None))
    if not 2**7 < high - low < 2**32:
        return stretch
    period = 2.0 ** math.ceil(math.log2(high - low + 1))
    if high - low < 0.95 * period:
        return stretch
    counts = stretch.astype(np.float64)
    turned = np.where(counts > (low + high) / 2, counts - period, counts)
    before, after = (np.abs(np.diff(each, axis=0)) for each in (counts, turned))
    # A signal that merely fills its range passes through the middle, where turning would cut it.
    return turned if np.nansum(after) < np.nansum(before) / 2 and not (after > period / 2).any() else stretch


def _analyse_stretch(columns: np.ndarray, fs: float, leads: tuple[str, ...], start: float) -> Analysis:
    traces = condition(columns, fs)
    alive = quality.live_leads(traces)
    traces = traces.only(alive)
    found, kinds = detect(traces)
    hearts = quality.heart_leads(kinds)
    if len(hearts) < len(leads):
        used = [alive[lead] for lead in hearts]
        leads, columns = tuple(leads[lead] for lead in used), columns[:, used]
        traces, kinds = traces.only(hearts), kinds[hearts]
    beats = average_beats(traces, found)
    if beats is not None and not quality.is_certain(kinds):
        kinds = np.tile(review(traces, beats, kinds), (len(leads), 1))
    # The fewer of the leads that look like an ECG, the likelier it is that they do so by chance.
    is_a_heart = quality.is_a_heart(kinds[0].tolist(), len(alive) / len(leads), fs)
    if beats is None or not (is_a_heart and quality.has_a_hearts_pace(beats)):
        raise quality.refusal(columns, fs, kinds)
    return Analysis(leads, start, columns, traces, beats, quality.grade(beats, kinds))
