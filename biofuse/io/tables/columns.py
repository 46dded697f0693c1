"""Columns of numbers, from a table or an array, as a recording: times give the rate, counters are dropped."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.labels import counts_samples, is_ramp, meaning, names_rate
from biofuse.io.recording import Recording
from biofuse.io.tables.clock import RATE_TOLERANCE, Timing, timing

Column = tuple[str, NDArray[Any]]


def from_columns(
    path: Path, columns: Sequence[Column], stated: float | None, given: float | None
) -> Recording:
    """`stated` is the rate that the file names, and `given` the caller's."""
    limits.check_channels(path, len(columns))
    signals, clocks = [], []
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
    if not signals:
        raise ReadError(f"{path} holds times or counters, but no signal.")
    timed = _best_timing(path, clocks, stated or given)
    if timed and stated and not math.isclose(timed.fs, stated, rel_tol=2 * RATE_TOLERANCE):
        raise ReadError(
            f"{path} states {stated:g} Hz, but its time column runs at {timed.fs:g} Hz. Correct one."
        )
    arrays = [values for _, values in signals]
    if timed and timed.missing.any():
        limits.check_values(path, (len(arrays[0]) + int(timed.missing.sum())) * len(arrays))
        holes = np.repeat(timed.rows, timed.missing)
        arrays = [np.insert(values.astype(np.float64), holes, np.nan) for values in arrays]
    fs = stated or (timed.fs if timed else None)
    return Recording.of([(name, values, fs) for (name, _), values in zip(signals, arrays, strict=True)])


def _best_timing(path: Path, clocks: Sequence[Column], expected: float | None) -> Timing | None:
    def trust(clock: Column) -> tuple[bool, bool]:
        meant = meaning(clock[0])
        return meant.seconds is None, meant.kind != "time"

    for name, values in sorted(clocks, key=trust):
        limits.check_values(path, len(values))
        meant = meaning(name)
        if meant.kind != "time" and (np.diff(values.astype(np.float64)) < 0).any():
            continue  # a counter that wraps round
        if timed := timing(values, meant.seconds, expected):
            return timed
    return None


def array_columns(
    path: Path, array: NDArray[Any], name: str, labels: Sequence[list[str]] = ()
) -> list[Column]:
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
