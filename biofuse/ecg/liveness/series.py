"""What differs from one beat of a recording to the next, which is what the liveness checks go by.

Every beat and lead that reaches the matcher is described here. All is measured against the recording's own
QRS complex, so gain, polarity and a filter's phase change none of it.
"""

import math
from contextlib import suppress
from zlib import crc32

import numpy as np

from biofuse.ecg.analysis import STRETCHES, Analysis, analyse
from biofuse.ecg.conditioning import RATE, Floats
from biofuse.ecg.liveness.grain import bands_of, grain_of
from biofuse.ecg.liveness.repeats import Array, median, unit_rows
from biofuse.ecg.liveness.rhythm import keeps_to_a_clock, unevenness
from biofuse.errors import InputError, UnusableSampleError
from biofuse.plugin import Features
from biofuse.samples import Signal

#: What a mark keeps of each stretch.
MARKED = ("times", "ripple", "lead_set", "grain", "usual_grain", "grain_size")
#: The ripple is read at these shares of the way to the next beat, so that speed does not change it.
_RIPPLE_SHARES = np.linspace(0.16, 0.86, 19)
_EDGE = 0.12 * RATE
_TINY = 1e-9


def liveness_features(signal: Signal, analysis: Analysis) -> Features:
    """The analysed stretch's series, and enough of a long recording's others to know them again."""
    features = _beat_series(analysis, signal.fs)
    if signal.seconds <= STRETCHES.seconds:
        return features
    others = [
        span
        for span in STRETCHES.spans(len(signal.samples), signal.fs)
        if span.start / signal.fs != analysis.start
    ]
    for number, span in enumerate(others):
        with suppress(UnusableSampleError, InputError):
            series = _beat_series(
                analyse(Signal(signal.samples[span], signal.fs, signal.channels)), signal.fs
            )
            features |= {f"_{name}{number}": series[f"_{name}"] for name in MARKED}
    return features


def _beat_series(analysis: Analysis, fs: float) -> dict[str, Array]:
    """One stretch's beats.

    Returns:
        `_times`: the beats, to a fraction of a millisecond. `_usual` marks those that were averaged.
        `_ripple`: how each beat's height and the trace up to the next depart from the usual, as unit rows
        of (views, beats, values). The views are each lead and, before them if they are several, their sum.
        `_grain`, `_usual_grain`, `_grain_size`: see `grain_of`. `_bands`: see `bands_of`.
        `_lead_set` is a number for these leads.
        `_fit`: the first view's matched filter, from which a format 1 ripple is read.
        `_spread`: the deviation of the heights, the part of it that noise explains, the error that noise
        gives a time, and the `unevenness`.
        `steady`: whether the beats keep to a clock. Only this is stored with a template.
    """
    beats, views, clean = analysis.beats, analysis.beats.fits, analysis.traces.clean
    if len(views) > 1:
        order = np.argsort(analysis.leads)
        views, clean = np.vstack([views.sum(axis=0), views[order]]), clean[order]
    # A complex that the edge of the recording cuts is mistimed.
    first, last = beats.positions[0] < _EDGE, beats.positions[-1] > clean.shape[1] - _EDGE
    inside = slice(int(first and not beats.kept[0]), -1 if last and not beats.kept[-1] else None)
    positions, usual, alike = beats.positions[inside], beats.kept[inside], beats.alike[inside]
    places = positions + beats.shifts[inside]

    heights = beats.heights[beats.kept].tolist()
    count, height = len(heights), abs(sum(heights)) / len(heights) + 1e-30
    # One odd beat is not breathing.
    swing = (
        math.sqrt(sum(sorted((each - height) ** 2 for each in heights)[:-1]) / max(1, count - 2))
        + _TINY * height
    )

    between, whole = _between_beats(views, places), usual[:-1] & alike[1:]
    cycles = max(1, int(np.count_nonzero(whole)))
    between -= (whole @ between)[:, None] / cycles
    # The T wave moves with the interval, and so varies at some shares without any noise.
    noise = math.sqrt(median(whole @ between[0] ** 2) / max(1, cycles - 1)) + _TINY * height
    ripple = np.zeros((len(views), len(places), 1 + len(_RIPPLE_SHARES)), dtype=np.float32)
    ripple[:, :-1, 1:] = between
    ripple[0, :-1, 0] = (beats.heights[inside][:-1] - height) * (noise / swing)

    times = places / RATE
    timing_error = (
        noise / height / (RATE * math.sqrt(float(beats.kept @ beats.bends) / count / height) + _TINY)
    )
    bands = bands_of(clean, positions, beats.shifts[inside])
    uneven = unevenness(times[usual].tolist(), beats.interval)
    grain, usual_grain, grain_size = grain_of(bands, times, alike)
    return {
        "_times": times,
        "_usual": usual,
        "_ripple": unit_rows(ripple) * alike[:, None],
        "_lead_set": np.array(crc32(" ".join(sorted(analysis.leads)).encode()), dtype=np.uint32),
        "_grain": grain,
        "_usual_grain": usual_grain,
        "_grain_size": grain_size,
        "_bands": bands.view(np.float32),
        "_fit": views[0],
        "_spread": np.array([swing / height, noise / height, timing_error, uneven]),
        "steady": np.array(keeps_to_a_clock(times[usual], uneven, timing_error, 1 / fs)),
    }


def _between_beats(views: Floats, places: Array) -> Floats:
    """Each view at `_RIPPLE_SHARES` of every interval."""
    read_at = places[:-1, None] + (places[1:] - places[:-1])[:, None] * _RIPPLE_SHARES
    whole = read_at.astype(np.intp)
    before, after = views.take(whole, axis=1, mode="clip"), views.take(whole + 1, axis=1, mode="clip")
    between: Floats = before + (after - before) * (read_at - whole).astype(np.float32)
    return between
