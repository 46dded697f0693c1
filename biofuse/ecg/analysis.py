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
from biofuse.errors import UnusableSampleError
from biofuse.io import Excerpts
from biofuse.samples import Signal

#: Of a longer record, the best of these stretches stands for the whole.
STRETCHES = Excerpts(count=8, seconds=60)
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
    usable, refusals = [], []
    for span in STRETCHES.spans(len(signal.samples), signal.fs):
        for columns in _readings(signal.columns[span][:, list(leads.values())], signal.fs):
            try:
                usable.append(_analyse_stretch(columns, signal.fs, tuple(leads), span.start / signal.fs))
            except UnusableSampleError as refusal:
                refusals.append(refusal)
            else:
                if usable[-1].quality >= _UNSPOILT:
                    break
        if usable and usable[-1].quality >= _GOOD_ENOUGH:
            break
    if not usable:
        raise min(refusals, key=lambda refusal: refusal.problem == "flat")
    return max(usable, key=lambda analysis: analysis.quality)


def _readings(stretch: NDArray[Any], fs: float) -> Iterator[NDArray[Any]]:
    """The samples, and then the same without jolts, which can swamp all the rest."""
    yield stretch
    if (calmed := without_jolts(stretch, fs)) is not None:
        yield calmed


def _analyse_stretch(columns: NDArray[Any], fs: float, leads: tuple[str, ...], start: float) -> Analysis:
    traces = condition(columns, fs)
    alive = quality.live_leads(traces)
    traces = traces.only(alive)
    found, kinds = detect(traces.clean)
    plausible = quality.plausible_leads(columns[:, alive.argmax(), None], fs, traces, kinds)
    traces = traces.only(plausible)
    beats, grade = quality.judged(average_beats(traces, found), traces, kinds[plausible])
    used = np.flatnonzero(alive)[plausible].tolist()
    if len(used) < len(leads):
        leads, columns = tuple(leads[at] for at in used), columns[:, used]
    return Analysis(leads, start, columns, traces, beats, grade)
