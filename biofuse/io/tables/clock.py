"""The sampling rate that a column of times implies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: A column that names no unit is in the first of these that gives at least `MIN_RATE`. They lie a
#: thousandfold apart, so only one fits a sensor.
UNITS = (1.0, 1e-3, 1e-6, 1e-9)
MIN_RATE = 20.0
RATE_TOLERANCE = 0.01
#: A step this many times longer than nearly all others is a dropout.
GAP = 2.5
MAX_FILL_SECONDS = 1.0
MIN_BURSTS = 5
_UNIX_MILLISECONDS = (1e11, 1e13)


@dataclass(frozen=True)
class Timing:
    """`missing[k]` samples were lost just before row `rows[k]`."""

    fs: float
    rows: NDArray[np.intp]
    missing: NDArray[np.intp]


def timing(times: NDArray[Any], unit: float | None, expected: float | None = None) -> Timing | None:
    """None for a column that tells no rate. `unit` is in seconds; `expected` may settle an unknown one.

    Times may be rounded, repeated over a packet, or broken by dropouts.
    """
    rows = np.flatnonzero(np.isfinite(times))
    times = times[rows].astype(np.float64)
    if len(times) < 2:
        return None
    latest = np.maximum.accumulate(times)
    changes = np.flatnonzero(np.diff(latest) > 0) + 1
    if len(changes) == len(times) - 1:
        changes = np.arange(len(times))
    if len(changes) < 2:
        return None
    steps, counts = np.diff(latest[changes]), np.diff(rows[changes])
    longest = GAP * np.quantile(steps, 0.95, method="lower")
    if (latest - times).max() > longest:
        raise ValueError(
            "its time column runs backwards. Sort the rows by time, and keep one recording to a file."
        )
    gaps = steps > longest
    if gaps.sum() >= MIN_BURSTS and np.median(steps[gaps]) * gaps.sum() > steps[~gaps].sum():
        gaps = steps > GAP * np.median(steps[gaps])  # stamped on arrival, a packet at a time
    span = float(steps[~gaps].sum())
    per_unit = float(counts[~gaps].sum()) / span
    unit = unit or _unit(per_unit, float(times[0]), expected)
    if unit is None:
        return None
    fs = per_unit / unit
    doubt = min(RATE_TOLERANCE, max(float(np.ptp(steps[~gaps])) / span, 1e-9))
    fs = float(round(fs)) if abs(fs - round(fs)) <= doubt * fs else fs
    lost = np.clip(np.round(steps[gaps] * per_unit) - counts[gaps], 0, MAX_FILL_SECONDS * fs)
    return Timing(fs, rows[changes][1:][gaps], lost.astype(np.intp))


def _unit(per_unit: float, start: float, expected: float | None) -> float | None:
    is_unix = _UNIX_MILLISECONDS[0] < start < _UNIX_MILLISECONDS[1]
    if abs(per_unit - 1) < RATE_TOLERANCE and not is_unix:
        return None  # a count of samples, or milliseconds at 1 kHz: there is no telling
    for unit in UNITS:
        if expected and abs(per_unit / unit / expected - 1) < RATE_TOLERANCE:
            return unit
    return next((unit for unit in UNITS if per_unit / unit >= MIN_RATE), None)
