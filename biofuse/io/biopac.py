"""BIOPAC AcqKnowledge files, through bioread."""

import logging
import threading
import zlib
from contextlib import ExitStack
from pathlib import Path

from bioread.reader import Reader

from biofuse.errors import ReadError, silenced
from biofuse.io import limits
from biofuse.io.recording import Recording, Track

_LOG = logging.getLogger("bioread")


def open_biopac(path: Path) -> Recording:
    limits.check_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
    with path.open("rb") as file, silenced("bioread|ctypes"), ExitStack() as after:
        # bioread prints to the terminal when a file has no journal, which is no fault.
        reader = threading.get_ident()
        _LOG.addFilter(others := lambda record: record.thread != reader)
        after.callback(_LOG.removeFilter, others)
        headers = Reader.read_headers(file)
        if headers.datafile is None:
            raise ReadError(f"{path} is damaged, or not the AcqKnowledge file it should be.")
        channels = headers.datafile.channels
        limits.check_channels(path, len(channels))
        limits.check_values(path, sum(abs(channel.point_count) for channel in channels))
        limits.check_complete(path, path.stat().st_size, headers.data_start_offset + headers.data_length)
        for channel, packed in zip(channels, headers.channel_compression_headers, strict=False):
            file.seek(packed.compressed_data_offset)  # bioread would unpack it whatever its size
            compressed = file.read(packed.compressed_data_len)
            data = zlib.decompressobj().decompress(compressed, channel.data_length + 1)
            if len(data) != channel.data_length:
                raise ReadError(f"{path} is damaged: a channel does not have the length that it states.")
        file.seek(0)
        channels = Reader.read(file).datafile.channels
    tracks = [Track(c.name.strip(), c.data, float(c.samples_per_second), c.units) for c in channels]
    return Recording.of(tracks)
