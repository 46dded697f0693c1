"""What the liveness checks go by, from the same array of beats that the matcher's average comes from."""

import math
from contextlib import suppress
from zlib import crc32

import numpy as np

from biofuse.ecg.analysis import STRETCHES, Analysis, analyse
from biofuse.ecg.conditioning import RATE
from biofuse.ecg.liveness.grain import Array, Series, bands_of, describe
from biofuse.ecg.liveness.rhythm import keeps_to_a_clock, sameness, unevenness
from biofuse.errors import InputError, UnusableSampleError
from biofuse.plugin import Features
from biofuse.samples import Signal

#: What a mark keeps of each stretch.
MARKED = (*Series._fields, "lead_set")
_EDGE = 0.12 * RATE
_TINY = 1e-9


def liveness_features(signal: Signal, analysis: Analysis) -> Features:
    """The analysed stretch's series, and enough of a long recording's others to know them again."""
    features = _beat_series(analysis, signal.fs)
    if signal.seconds <= STRETCHES.seconds:
        return features
    spans = STRETCHES.spans(len(signal.samples), signal.fs)
    for number, span in enumerate(span for span in spans if span.start / signal.fs != analysis.start):
        with suppress(UnusableSampleError, InputError):
            other = analyse(Signal(signal.samples[span], signal.fs, signal.channels))
            series = _beat_series(other, signal.fs)
            features |= {f"_{name}{number}": series[f"_{name}"] for name in MARKED}
    return features


def series_of(features: Features) -> Series:
    return Series(features["_times"], features["_grain"], features["_usual_grain"], features["_grain_size"])


def _beat_series(analysis: Analysis, fs: float) -> dict[str, Array]:
    """One stretch's `Series`, and a few more arrays. Only `steady` is stored with a template.

    `_shapes`, `_shifts` and `_alike` let the beats be described again at another speed. `_spread` holds the
    heights' deviation, the part that noise explains, the error that noise gives a time, and the `unevenness`.
    """
    beats = analysis.beats
    # A complex that the edge of the recording cuts is mistimed.
    first, last = beats.positions[0] < _EDGE, beats.positions[-1] > analysis.traces.clean.shape[1] - _EDGE
    inside = slice(int(first and not beats.kept[0]), -1 if last and not beats.kept[-1] else None)
    shapes, shifts, kept = beats.every[inside].swapaxes(0, 1), beats.shifts[inside], beats.kept[inside]
    if len(shapes) > 1:
        shapes = shapes[np.argsort(analysis.leads)]
    times, bands = (beats.positions[inside] + shifts) / RATE, bands_of(shapes, shifts)
    series, noise, timing_error = describe(bands, times, beats.alike[inside])

    heights = beats.heights[beats.kept].tolist()
    height = abs(sum(heights)) / len(heights) + 1e-30
    # One odd beat is not breathing.
    squares = sorted((each / height - 1) ** 2 for each in heights)[:-1]
    swing = math.sqrt(sum(squares) / max(1, len(heights) - 2))
    uneven = unevenness(times[kept].tolist(), beats.interval)
    return {
        **{f"_{name}": array for name, array in zip(Series._fields, series, strict=True)},
        "_lead_set": np.array(crc32(" ".join(sorted(analysis.leads)).encode()), dtype=np.uint32),
        "_shapes": shapes,
        "_shifts": shifts,
        "_alike": beats.alike[inside],
        "_averaged": np.array(len(heights)),
        "_sameness": np.array(sameness(bands[:, kept])),
        "_spread": np.array([swing + _TINY, noise + _TINY, timing_error, uneven]),
        "steady": np.array(keeps_to_a_clock(times[kept], uneven, timing_error, 1 / fs)),
    }
