"""The whole front end: from a signal to its averaged beat, with a verdict on whether it can be used."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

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
_GOOD_ENOUGH, _UNSPOILT = 0.8, 0.5


@dataclass(frozen=True, repr=False)
class Analysis:
    """One usable stretch of ECG.

    `leads` names the rows of `traces` and of the arrays in `beats`. `columns` holds the stretch as it was
    recorded, shaped (samples, leads), with any gaps as NaN.
    """

    leads: tuple[str, ...]
    start: float
    columns: NDArray[Any]
    traces: Traces
    beats: Beats
    quality: float

    @property
    def beat_times(self) -> NDArray[np.float64]:
        """Seconds from the start of the signal."""
        return self.start + self.beats.positions / RATE


def analyse(signal: Signal) -> Analysis:
    """Raises `UnusableSampleError` with the problem too_short, flat, noise, not_ecg or wrong_rate."""
    leads = name_leads(signal)
    quality.check_extent(signal.seconds, signal.fs)
    best, refusals = None, []
    for span, enough in _spans(signal):
        if best and best.quality >= enough:
            break
        for columns in _readings(signal.columns[span].take(list(leads.values()), axis=1), signal.fs):
            try:
                analysis = _analyse_stretch(columns, signal.fs, tuple(leads), span.start / signal.fs)
            except UnusableSampleError as refusal:
                refusals.append(refusal)
                continue
            if not best or analysis.quality > best.quality:
                best = analysis
            if analysis.quality >= _UNSPOILT:
                break
    if not best:
        raise min(refusals, key=lambda refusal: refusal.problem == "flat")
    return best


def _spans(signal: Signal) -> Iterator[tuple[slice, float]]:
    """The stretches to try, each with the quality at which it is no longer needed."""
    length = len(signal.samples)
    first = STRETCHES.spans(length, signal.fs)
    yield from ((span, _GOOD_ENOUGH) for span in first)
    if len(first) == STRETCHES.count:
        yield from (
            (span, _UNSPOILT) for span in MORE_STRETCHES.spans(length, signal.fs) if span not in first
        )


def _readings(stretch: NDArray[Any], fs: float) -> Iterator[NDArray[Any]]:
    """The samples, and then the same without jolts, which can swamp all the rest."""
    yield stretch
    if (calmed := without_jolts(stretch, fs)) is not None:
        yield calmed


def _analyse_stretch(columns: NDArray[Any], fs: float, leads: tuple[str, ...], start: float) -> Analysis:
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
