"""NumPy files."""

from pathlib import Path

import numpy as np

from biofuse.io.recording import Recording
from biofuse.io.tables.columns import array_columns, tracks_of


def open_npy(path: Path, fs: float | None) -> Recording:
    array = np.lib.format.open_memmap(path, mode="r")  # refuses pickles, and a shape the file cannot fill
    if array.dtype.names:
        columns = [column for name in array.dtype.names for column in array_columns(path, array[name], name)]
    else:
        columns = array_columns(path, array, "")
    return Recording.of(tracks_of(path, columns, None, fs))
