"""EDF and EDF+ files, and BDF, their kin of 24 bits."""

from pathlib import Path

import edfio
import numpy as np
from numpy.typing import NDArray

from biofuse.errors import ReadError, silenced
from biofuse.io import limits
from biofuse.io.recording import Channel, Recording

# The header is one block for the file and one for each signal; these are its fields that give sizes.
_BLOCK = 256
_HEADER_BYTES = slice(184, 192)
_RECORDS = slice(236, 244)
_SIGNALS = slice(252, 256)
_BYTES_BEFORE_COUNTS = 216
_FIELD = 8
_BDF = b"\xffBIOSEMI"


def open_edf(path: Path) -> Recording:
    """edfio is handed only the data records that a stretch needs, so a long file is never mapped whole."""
    header, record_bytes, records = _measure(path)

    def decode(first: int, count: int) -> edfio.Edf | edfio.Bdf:
        with path.open("rb") as file:
            file.seek(len(header) + first * record_bytes)
            data = file.read(count * record_bytes)
        part = header[: _RECORDS.start] + f"{count:<{_FIELD}}".encode() + header[_RECORDS.stop :] + data
        read = edfio.read_bdf if header.startswith(_BDF) else edfio.read_edf
        return read(part, header_encoding="latin-1")

    def load(span: slice, columns: list[int]) -> NDArray[np.float64]:
        size = signals[columns[0]].samples_per_data_record
        first, skip = divmod(span.start, size)
        part = decode(first, -(-span.stop // size) - first).signals
        with silenced("edfio"):  # an uncalibrated signal serves as well
            values = [part[column].data[skip:][: span.stop - span.start] for column in columns]
        return np.stack(values, axis=1)

    signals = decode(0, 1).signals
    channels = []
    for each in signals:
        length = each.samples_per_data_record * records
        channels.append(Channel(each.label.strip(), length, each.sampling_frequency, each.physical_dimension))
    return Recording(channels, load)


def _measure(path: Path) -> tuple[bytes, int, int]:
    """The header, the size of a data record, and how many there are."""
    with path.open("rb") as file:
        header = file.read(_BLOCK)
        if header[:_FIELD].strip() not in (b"0", _BDF) or not header[_SIGNALS].strip().isdigit():
            raise ReadError(f"{path} does not start with an EDF header. Check that its suffix is right.")
        count = int(header[_SIGNALS])
        limits.check_channels(path, count)
        header += file.read(count * _BLOCK)
    available = path.stat().st_size - (count + 1) * _BLOCK
    if available <= 0:
        raise ReadError(f"{path} is truncated: it ends before its first sample.")
    if int(header[_HEADER_BYTES]) != len(header):
        raise ReadError(f"{path} is damaged: its header does not have the size that it states.")
    start = _BLOCK + count * _BYTES_BEFORE_COUNTS
    counts = [int(header[at : at + _FIELD]) for at in range(start, start + count * _FIELD, _FIELD)]
    if min(counts, default=0) <= 0:
        raise ReadError(f"{path} holds no samples.")
    record_bytes = (3 if header.startswith(_BDF) else 2) * sum(counts)
    limits.check_size(path, record_bytes, limits.MAX_FILE_BYTES)
    records = int(header[_RECORDS])
    if records == -1:  # the recorder never came back to fill it in
        records = available // record_bytes
    limits.check_complete(path, available, max(records, 1) * record_bytes)
    return header, record_bytes, records
