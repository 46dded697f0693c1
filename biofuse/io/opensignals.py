"""The HDF5 files of OpenSignals, which records BITalino and biosignalsplux devices."""

import re
from pathlib import Path

from natsort import natsorted

from biofuse.errors import ReadError
from biofuse.io.hdf5 import attribute, datasets
from biofuse.io.recording import Recording, Track


def open_opensignals(path: Path) -> Recording:
    """The analogue channels of every device, which lie at DEVICE/raw/channel_N."""
    tracks: list[Track] = []
    with datasets(path) as found:
        for item in natsorted(found, key=lambda item: item.name):
            if channel := re.fullmatch(r"/[^/]+/raw/(channel_\d+)", item.name):
                sensor, fs = attribute(item, "sensor"), attribute(item.parent.parent, "sampling rate")
                name = f"{channel[1]} ({sensor})" if sensor else channel[1]
                tracks.append((name, item[()].ravel(), float(fs) if fs else None))
    if not tracks:
        raise ReadError(f"{path} is HDF5, but not from OpenSignals. Export the recording as CSV or EDF.")
    return Recording.of(tracks)
