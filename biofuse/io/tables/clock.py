"""The sampling rate and the lost samples that a column of times, or of sample numbers, implies.

Times may be rounded, shared by a packet, or stamped by a computer that was sometimes late. A late clock
catches up again. So a sample counts as lost only where the clock runs ahead of the rows and stays ahead.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

#: A column that names no unit is in the first of these that gives at least `MIN_RATE`. They lie a
#: thousandfold apart, so only one fits a sensor.
UNITS = (1.0, 1e-3, 1e-6, 1e-9)
MIN_RATE = 20.0
RATE_TOLERANCE = 0.01
BACKWARDS = "its time column runs backwards. Sort the rows by time, and keep one recording to a file"

_FASTEST = 1e6
_UNIX_TIME = (1e8, 1e10)
#: Rows judged at a time, which bounds the memory.
_PIECE = 1 << 19
#: A late clock has caught up within this many rows.
_CATCH_UP_ROWS = 2048
#: A clock that steps back by more rows than this has restarted.
_RESTART_ROWS = 250
_COUNTER_SIZES = 2.0 ** np.array([16, 24, 32])
_MIN_PACKETS = 5
#: A packet arrives within this time, from a sensor no faster than this. Longer runs are recordings.
_PACKET_SECONDS, _PACKET_RATE = 0.25, 5000


@dataclass(frozen=True)
class Gaps:
    """`missing[k]` samples were lost just before row `rows[k]`."""

    rows: NDArray[np.intp]
    missing: np.ndarray

    def __add__(self, other: "Gaps") -> "Gaps":
        rows, places = np.unique(np.append(self.rows, other.rows), return_inverse=True)
        return Gaps(rows, np.bincount(places, np.append(self.missing, other.missing), len(rows)))

    def over(self, samples: float) -> "Gaps":
        return Gaps(self.rows[self.missing > samples], self.missing[self.missing > samples])


NO_GAPS = Gaps(np.empty(0, np.intp), np.empty(0))


@dataclass(frozen=True)
class Timing:
    fs: float
    gaps: Gaps
    restarts: bool


@dataclass(frozen=True)
class _Stretch:
    """Leaving out its gaps, `samples` took `span`, give or take `error`."""

    samples: float
    span: float
    error: float
    gaps: Gaps
    restarts: bool


@dataclass(frozen=True)
class _Pace:
    """A first estimate from the usual steps, in the clock's own unit.

    They take `period` for each sample, and differ by `spread`. A step that is longer by over `jitter` may be
    a gap, and one that is shorter by over `restart` is a restart.
    """

    period: float
    spread: float
    jitter: float
    restart: float


def skipped(index: np.ndarray) -> Gaps | None:
    """The numbers that a sample index leaves out. It may wrap round. None if it does not count by one."""
    steps = np.diff(index.astype(np.result_type(index, np.float32), copy=False))
    rows = np.flatnonzero(steps != 1)
    if len(rows) > len(steps) / 4:
        return None
    rows = rows[~np.isin(rows + 1, rows) & ~np.isin(rows - 1, rows)]  # there and back is a damaged number
    rows = rows[(rows > 0) & (rows < len(steps) - 1) & (steps[rows] != 0)]
    missing = steps[rows].astype(np.float64) - 1
    if (missing < 0).any():
        missing[missing < 0] -= np.quantile(missing[missing < 0], 0.5, method="lower")
    return Gaps(rows + 1, missing).over(0)


def timing(times: np.ndarray, unit: float | None, expected: float | None, known: Gaps) -> Timing | None:
    """None for a column that tells no rate.

    `unit` is in seconds, and `expected` may settle an unknown one. `known` gaps are not found again.
    """
    if not len(known.rows) and (paused := _paused_seconds(times, unit, expected)):
        return paused
    earlier = np.append(0, np.cumsum(known.missing))
    stretches = []
    for start in range(0, len(times), _PIECE):
        rows = start + np.flatnonzero(np.isfinite(times[start : start + _PIECE + 2]))
        places = rows + earlier[np.searchsorted(known.rows, rows, side="right")]
        if stretch := _measure(times[rows].astype(np.float64), rows, places, unit):
            stretches.append(stretch)
    samples, span = sum(each.samples for each in stretches), sum(each.span for each in stretches)
    if not (samples > 0 and span > 0):
        return None
    unit = unit or _unit(samples / span, float(np.nanmax(times[:_PIECE], initial=0)), expected)
    if unit is None:
        return None
    fs = samples / span / unit
    doubt = min(RATE_TOLERANCE, max(sum(each.error for each in stretches) / span, 1e-5))
    return Timing(
        float(round(fs)) if abs(fs - round(fs)) <= doubt * fs else fs,
        sum((each.gaps for each in stretches), NO_GAPS),
        any(each.restarts for each in stretches),
    )


def _paused_seconds(times: np.ndarray, unit: float | None, expected: float | None) -> Timing | None:
    """For a clock of whole seconds with pauses, and None for any other. Only full seconds tell the rate."""
    if len(np.unique(times[:_CATCH_UP_ROWS])) * MIN_RATE > min(len(times), _CATCH_UP_ROWS):
        return None
    rows = np.flatnonzero(np.isfinite(times))
    stamps, starts, counts = np.unique(times[rows], return_index=True, return_counts=True)
    steps = np.diff(stamps.astype(np.float64))
    if len(steps) < _MIN_PACKETS or (np.diff(times[rows]) < 0).any():
        return None
    second = 1 / (unit or _unit(float(np.median(counts) / steps.min()), float(stamps[0]), expected) or 1)
    if not math.isclose(steps.min(), second, rel_tol=RATE_TOLERANCE):
        return None
    absent, inner = np.round(steps / second) - 1, counts[1:-1]
    usual, packet = np.quantile(inner, 0.6, method="higher"), np.gcd.reduce(inner)
    # Full seconds differ by a packet, and by how late the computer was. Lateness never hits one top again.
    lateness = 6 * np.quantile(np.abs(np.diff(inner)), 0.25)
    if np.mean(inner >= inner.max() - 1) > 0.2 and (packet < 0.06 * usual or usual >= inner.max() - 1):
        usual, lateness = inner.max(), 0
    leeway = float(max(min(packet, np.ptp(inner)), lateness, 0.03 * usual))
    lacking = np.pad(usual - inner, 1)
    # What a second lacks belongs to the pause beside it, or else to the side of its odder neighbour.
    doubt = absent * len(times) + np.abs(lacking[:-1]) + np.abs(lacking[1:])
    sides = np.arange(len(inner)) + (doubt[1:] > doubt[:-1])
    breaks = np.union1d(np.flatnonzero(absent), sides[np.abs(lacking[1:-1]) > leeway])
    if not len(breaks):
        return None
    full = np.delete(counts, np.concatenate([breaks, breaks + 1, [0, len(inner) + 1]]))
    if leeway > usual / 2 and np.mean(absent > 0) > 0.2:
        full = full[:0]
    if len(full) < 2 and not expected:
        raise ValueError("its clock of whole seconds pauses too often to tell the rate. State it with `fs`.")
    fs = float(full.mean()) if len(full) > 1 else expected or 0
    fs = float(round(fs)) if abs(fs - round(fs)) * len(full) <= 1 + len(breaks) else fs
    missing = (absent * fs + np.bincount(sides, fs - inner, len(absent)))[breaks].round()
    return Timing(fs, Gaps(rows[starts[breaks + 1]], missing).over(min(leeway, fs / 2)), restarts=False)


def _measure(
    times: np.ndarray, rows: NDArray[np.intp], places: np.ndarray, unit: float | None
) -> _Stretch | None:
    """`places` counts the samples before each row, those known to be lost included."""
    from scipy.ndimage import median_filter, minimum_filter1d

    ticks = _packet_ends(times, unit)
    if len(ticks) < 2:
        return None
    times, rows, places = times[ticks], rows[ticks], places[ticks] - places[ticks[0]]
    counts = np.diff(places)
    pace = _pace(np.diff(times), counts)

    # The lag is how far the clock is ahead of the rows. Its median drops the wild times that cut lines leave.
    ends = "nearest" if rows[0] > 1 and counts[-1] > 1 else "mirror"  # a whole packet at an end is not wild
    jumps = np.diff(median_filter(times - times[0] - places * pace.period, 5, mode=ends))
    back = jumps < -pace.restart
    wraps = np.isclose(-jumps[back, None], _COUNTER_SIZES, rtol=0.01).any(axis=1)
    jumps[back] = 0
    lag = np.cumsum(jumps)
    reach = int(_CATCH_UP_ROWS / 2 / np.median(counts)) + 2
    lasting = minimum_filter1d(lag, 2 * reach + 1, mode="nearest", origin=-reach) - (lag - jumps)
    # Jitter goes both ways, and loss only one.
    lost = (jumps > max(pace.jitter, -1.5 * jumps.min())) & (lasting > jumps / 2)
    whole = ~(lost | back | np.append(lost[1:], False))
    if not whole.any() or back.mean() > 0.1:
        return _Stretch(places[-1], places[-1] * pace.period, 0, NO_GAPS, bool(back.any()))

    samples = counts[whole].sum()
    # Every packet is late by an amount of its own, which a fit averages out.
    drift = _slope(places, jumps, whole) if np.median(counts) > 1 else jumps[whole].sum() / samples
    span = samples * (pace.period + drift)
    missing = np.round((jumps[lost] + counts[lost] * pace.period) * samples / span) - counts[lost]
    error = max(pace.spread, np.ptp(jumps[whole])) * math.sqrt(1 + lost.sum())
    return _Stretch(samples, span, error, Gaps(rows[:-1][lost] + 1, missing).over(0), not wraps.all())


def _pace(steps: np.ndarray, counts: np.ndarray) -> _Pace:
    if np.mean(steps < 0) > 0.9:
        raise ValueError(f"{BACKWARDS}.")
    # Lower than the median, since with whole seconds as many as half the steps may be pauses.
    tick = np.quantile(np.abs(steps), 0.4, method="lower")
    period = np.quantile(np.abs(steps) / counts, 0.3, method="lower")
    excess = steps - counts * period
    # Where a step is one unit of the last digit, a double step is rounding and not a lost sample.
    is_rounded = math.isclose(tick, 10.0 ** round(math.log10(tick)), rel_tol=0.01) and np.median(counts) == 1
    jitter = max((1.5 if is_rounded else 0.6) * tick, 10 * np.quantile(np.abs(excess), 0.3))
    restart = max(min(_RESTART_ROWS, counts.sum() / 4) * period, 2 * tick)
    usual = (excess <= jitter) & (excess > -restart)
    usual[:-1] &= usual[1:] | (counts[1:] == 1)  # the packet before a gap may be cut short
    if steps[usual].sum() <= 0:
        return _Pace(period, 0, jitter, restart)
    return _Pace(steps[usual].sum() / counts[usual].sum(), np.ptp(excess[usual]), jitter, restart)


def _slope(places: np.ndarray, jumps: np.ndarray, whole: NDArray[np.bool_]) -> float:
    """Of the parallel lines that best fit the lag, one for each run of `whole` steps."""
    runs = np.append(0, np.cumsum(~whole))
    centred = places - (np.bincount(runs, places) / np.bincount(runs))[runs]
    return float(centred[1:] @ np.cumsum(jumps) / (centred @ centred))


def _packet_ends(times: np.ndarray, unit: float | None) -> NDArray[np.intp]:
    """The last of each run of rows that share a time, or that arrived in one burst."""
    steps = np.diff(times)
    ends = np.flatnonzero(steps)
    if len(ends) < _MIN_PACKETS:
        return ends
    # A millisecond clock stands still for most of a burst, and ticks once or twice in it.
    short = 2.5 * np.quantile(np.abs(steps[ends]), 0.25)
    longest = np.quantile(steps, 0.995)  # so that pauses do not count
    waits = np.flatnonzero(steps > max(short, steps.clip(-longest, longest).mean()))
    if len(waits) < _MIN_PACKETS:
        return ends
    burst, wait = np.median(np.abs(times[waits[1:]] - times[waits[:-1] + 1])), np.median(steps[waits])
    if burst > wait:
        return ends
    rate = float(np.median(np.diff(waits)) / (burst + wait))
    unit = unit or _unit(rate, float(times[0]), None) or 1e-3
    return waits if burst * unit < _PACKET_SECONDS and rate / unit < _PACKET_RATE else ends


def _unit(per_unit: float, start: float, expected: float | None) -> float | None:
    for unit in UNITS[:2]:
        # A board's microseconds reach such numbers too, but with far fewer samples to each.
        if _UNIX_TIME[0] < start * unit < _UNIX_TIME[1] and per_unit / unit > 0.1:
            return unit
    if abs(per_unit - 1) < RATE_TOLERANCE:
        return None  # a count of samples, or milliseconds at 1 kHz: there is no telling
    if per_unit > _FASTEST:
        return 86_400.0  # days, as spreadsheets and MATLAB count them
    for unit in UNITS:
        if expected and abs(per_unit / unit / expected - 1) < RATE_TOLERANCE:
            return unit
    return next((unit for unit in UNITS if per_unit / unit >= MIN_RATE), None)
