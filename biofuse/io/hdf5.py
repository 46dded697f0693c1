"""HDF5: the files of OpenSignals (BITalino, biosignalsplux), and what MATLAB 7.3 shares with them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from natsort import natsorted

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.recording import Recording, Track


@contextmanager
def datasets(path: Path) -> Iterator[list[Any]]:
    """Every array in the file, once all are known to lie within it and to fit in memory."""
    found: list[Any] = []

    def note(_: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            if item.external or item.is_virtual:
                raise ReadError(f"{path} keeps data in other files. Save the recording in one file.")
            found.append(item)
            limits.check_parts(path, len(found))

    with path.open("rb") as stored, h5py.File(stored, "r") as file:
        file.visititems(note)  # which follows no link to another file
        sizes = (max(item.size or 0, int(np.prod(item.chunks or 0))) * item.dtype.itemsize for item in found)
        unpacked = sum(sizes)
        limits.check_size(path, unpacked, limits.unpacked_limit(path))
        yield found


def attribute(item: Any, name: str) -> str:
    """An attribute as text, however it was stored. It is empty if there is none."""
    value = np.ravel(item.attrs.get(name, ""))[0]
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def open_opensignals(path: Path) -> Recording:
    """The analogue channels of every device, which lie at DEVICE/raw/channel_N."""
    tracks: list[Track] = []
    with datasets(path) as found:
        for item in natsorted(found, key=lambda item: item.name):
            if channel := re.fullmatch(r"/[^/]+/raw/(channel_\d+)", item.name):
                sensor, fs = attribute(item, "sensor"), attribute(item.parent.parent, "sampling rate")
                name = f"{channel[1]} ({sensor})" if sensor else channel[1]
                tracks.append(Track(name, item[()].ravel(), float(fs) if fs else None))
    if not tracks:
        raise ReadError(f"{path} is HDF5, but not from OpenSignals. Export the recording as CSV or EDF.")
    return Recording.of(tracks)
