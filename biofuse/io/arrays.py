"""NumPy and MATLAB files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.labels import meaning, names_rate
from biofuse.io.matlab import read_variables
from biofuse.io.recording import Recording
from biofuse.io.tables.columns import Column, from_columns


def open_npy(path: Path, fs: float | None) -> Recording:
    array = np.lib.format.open_memmap(path, mode="r")  # refuses pickles, and a shape the file cannot fill
    if array.dtype.names:
        columns = [column for name in array.dtype.names for column in _split(path, array[name], name)]
    else:
        columns = _split(path, array, "")
    return from_columns(path, columns, None, fs)


def open_mat(path: Path, fs: float | None) -> Recording:
    """The longest numeric variables, or those as long as one called ECG, at the rate in one called `fs`."""
    variables = read_variables(path)
    numeric = [
        (name, value) for name, value in variables if value.dtype.kind in "iuf" and value.squeeze().ndim <= 2
    ]
    rates = {float(value.item()) for name, value in numeric if value.size == 1 and names_rate(name)}
    arrays = [(name, value) for name, value in numeric if value.size > 1]
    if not arrays:
        raise ReadError(f"{path} holds no vector or matrix of real numbers.")
    if len(rates) > 1:
        raise ReadError(f"{path} states several sampling rates. Keep one recording to a file.")
    _, length = max((meaning(name).kind == "ecg", max(value.shape)) for name, value in arrays)
    labels = [value.tolist() for _, value in variables if value.dtype.kind == "U" and value.ndim == 1]
    columns = [
        column
        for name, value in arrays
        if max(value.shape) == length
        for column in _split(path, value, name, labels)
    ]
    return from_columns(path, columns, rates.pop() if rates else None, fs)


def _split(path: Path, array: NDArray[Any], name: str, labels: Sequence[list[str]] = ()) -> list[Column]:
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
