"""Columns of numbers, from a table or an array, as signals: times give the rate, counters are dropped."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.labels import RAMP_SAMPLES, counts_samples, is_ramp, meaning, names_rate, numbers_rows
from biofuse.io.recording import Recording, Track
from biofuse.io.tables.clock import BACKWARDS, NO_GAPS, RATE_TOLERANCE, Gaps, Timing, skipped, timing

Column = tuple[str, np.ndarray]

#: A longer gap is shortened to this, which is enough to keep the beats on either side apart.
MAX_FILL_SECONDS = 1.0
#: Times such as 12,345 ms, taken for decimals, give a thousand times a sensor's rate.
_FASTEST_TABLE = 99_000


def tracks_of(
    path: Path, columns: Sequence[Column], stated: float | None, given: float | None
) -> list[Track]:
    """`stated` is the rate that the file names, and `given` the caller's, which overrules all else."""
    limits.check_channels(path, len(columns))
    signals, clocks, index = [], [], None
    for name, values in columns:
        kind = meaning(name).kind
        # "i" may be a lead or an index, and "x" an axis or the time.
        may_count = len(columns) > 1 and (kind == "unknown" or name.casefold() in ("i", "x"))
        if names_rate(name) and values[0] > 0 and not (values != values[0])[np.isfinite(values)].any():
            stated = stated or float(values[0])
        elif kind not in ("time", "counter") and not (may_count and is_ramp(values)):
            signals.append((name, values))
        elif not counts_samples(name) and name != "i":
            clocks.append((name, values))
        elif index is None and not numbers_rows(name):
            index = skipped(values)
    if not signals:
        raise ReadError(f"{path} holds times or counters, but no signal.")
    gaps = index or NO_GAPS
    timed = _best_timing(path, clocks, given or stated, gaps)
    if timed and not given:
        _check_clock(path, timed, stated)
    fs = given or stated or (timed.fs if timed else None)
    if timed:
        # The sensor's own count knows better than a clock, unless the sensor stood still.
        gaps += timed.gaps.over(MAX_FILL_SECONDS * timed.fs) if index else timed.gaps
    if not (fs and len(gaps.rows)):
        return [Track(name, values, fs) for name, values in signals]
    missing = np.minimum(gaps.missing, MAX_FILL_SECONDS * fs).astype(np.intp)
    limits.check_values(path, (len(signals[0][1]) + int(missing.sum())) * len(signals))
    holes = np.repeat(gaps.rows, missing)
    floats = ((name, each.astype(np.result_type(each, np.float32), copy=False)) for name, each in signals)
    return [Track(name, np.insert(values, holes, np.nan), fs) for name, values in floats]


def _check_clock(path: Path, timed: Timing, stated: float | None) -> None:
    if timed.restarts:
        raise ReadError(f"{path}: {BACKWARDS}. If only the clock restarted, state the rate with `fs`.")
    if not stated and timed.fs > _FASTEST_TABLE:
        raise ReadError(
            f"{path}: its time column gives {timed.fs:,.0f} Hz. If the times have thousands separators,"
            " remove them. Otherwise state the rate with `fs`."
        )
    if stated and not math.isclose(timed.fs, stated, rel_tol=2 * RATE_TOLERANCE):
        raise ReadError(
            f"{path} states {stated:g} Hz, but its time column runs at {timed.fs:g} Hz. "
            "Give the right rate with `fs`."
        )


def _best_timing(path: Path, clocks: Sequence[Column], expected: float | None, known: Gaps) -> Timing | None:
    def trust(clock: Column) -> tuple[bool, bool]:
        meant = meaning(clock[0])
        return meant.seconds is None, meant.kind != "time"

    for name, values in sorted(clocks, key=trust):
        limits.check_values(path, len(values))
        meant = meaning(name)
        if meant.kind != "time" and not meant.seconds and skipped(values[:RAMP_SAMPLES]):
            continue  # a counter
        if timed := timing(values, meant.seconds, expected, known):
            return timed
    return None


def array_columns(path: Path, array: np.ndarray, name: str, labels: Sequence[list[str]] = ()) -> list[Column]:
    """A vector under its own name, or a matrix's channels under the one list of labels that fits."""
    array = np.atleast_1d(array.squeeze())
    if array.dtype.kind not in "iuf" or array.ndim > 2 or not array.size:
        raise ReadError(
            f"{path} must hold a vector or matrix of real numbers, not {array.dtype.name} {array.shape}."
        )
    if array.ndim == 1:
        return [(name, array)]
    rows = array.T if len(array) >= array.shape[1] else array
    limits.check_channels(path, len(rows))
    fitting = [names for names in labels if len(set(names)) == len(rows)]
    names = fitting[0] if len(fitting) == 1 else [""] * len(rows)
    return [(label.strip(), row) for label, row in zip(names, rows, strict=True)]


def open_npy(path: Path, fs: float | None) -> Recording:
    array = np.lib.format.open_memmap(path, mode="r")  # refuses pickles, and a shape the file cannot fill
    if array.dtype.names:
        columns = [column for name in array.dtype.names for column in array_columns(path, array[name], name)]
    else:
        columns = array_columns(path, array, "")
    return Recording.of(tracks_of(path, columns, None, fs))
