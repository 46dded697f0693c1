"""PhysioNet's WFDB records, in every storage format and layout."""

from collections import Counter
from pathlib import Path

import numpy as np
import wfdb
from numpy.typing import NDArray

from biofuse.errors import ReadError, silenced
from biofuse.io import limits
from biofuse.io.recording import Channel, Recording

_BITS = {"8": 8, "80": 8, "16": 16, "61": 16, "160": 16, "24": 24, "32": 32, "212": 12, "310": 10, "311": 10}


def open_wfdb(header: Path, fs: float | None) -> Recording:
    limits.check_size(header, header.stat().st_size, limits.MAX_HEADER_BYTES)
    if header.suffix != ".hea":
        raise ReadError(f"{header} is a WFDB header, whose suffix must be in lower case. Rename it.")
    # Absolute, because wfdb takes some relative names for addresses or looks them up on its search path.
    path = header.absolute()
    with silenced("wfdb"):  # about a malformed date, which is not used
        described = wfdb.read_header(path)
        limits.check_channels(header, described.n_signals)
        frames = described.n_frames
        if frames and described.n_signals:
            limits.check_recording(header, frames, described.n_signals, fs or described.fs)
        if isinstance(described, wfdb.MultiSegmentHeader):
            for name in {segment.name for segment in described.segments} - {"~"}:
                size = _beside(header, f"{name}.hea").stat().st_size
                limits.check_size(header, size, limits.MAX_HEADER_BYTES)
            frames = frames or sum(segment.n_frames for segment in described.segments)
            layout = wfdb.read_multi_segment_headers(path).signal_header
            signals = layout.signals if layout else ()
        else:
            signals = described.signals
            frames = _stored_frames(header, described)
    per_frame = [signal.samples_per_frame or 1 for signal in signals]
    limits.check_values(header, sum(per_frame) + sum(signal.skew or 0 for signal in signals) * len(signals))

    def load(span: slice, columns: list[int]) -> NDArray[np.float64]:
        size = per_frame[columns[0]]
        first, skip = divmod(span.start, size)
        distinct = sorted(set(columns))
        with silenced("wfdb"):
            # Expanded, because the uniform layout averages a fast channel down to the frame rate.
            stop = -(-span.stop // size) if described.n_frames else None
            part = wfdb.read_record(path, layout="expanded", start=first, stop=stop, channels=distinct)
        values = dict(zip(distinct, part.signals.values, strict=True))
        return np.stack([values[column][skip:][: span.stop - span.start] for column in columns], axis=1)

    each = zip(signals, per_frame, strict=True)
    channels = [Channel(s.name or "", frames * n, float(described.fs * n), s.units or "mV") for s, n in each]
    return Recording(channels, load)


def _stored_frames(header: Path, described: wfdb.SingleSegmentHeader) -> int:
    """The record's length, once its signal files prove to be that long."""
    frame_bits: Counter[str] = Counter()
    offsets: dict[str, int] = {}
    for signal in described.signals:
        frame_bits[signal.file_name] += _BITS.get(signal.format, 0) * (signal.samples_per_frame or 1)
        offsets.setdefault(signal.file_name, signal.byte_offset or 0)
    frames = []
    for name, bits in frame_bits.items():
        file = _beside(header, name)
        if bits:  # compressed files are checked as they are decoded
            frames.append(max(file.stat().st_size - offsets[name], 0) * 8 // bits)
            limits.check_complete(file, frames[-1], described.n_frames or 0)
            if not described.n_frames:  # wfdb then decodes to the end, whatever is asked for
                limits.check_size(file, file.stat().st_size, limits.MAX_FILE_BYTES)
    if described.signals and not (described.n_frames or frames):
        raise ReadError(f"{header} does not state its number of samples. Add it to the first line.")
    return int(described.n_frames or min(frames, default=0))


def _beside(header: Path, name: str) -> Path:
    """A file that a header names. It must lie beside the header."""
    path = header.parent / name
    if path.name != name or not path.is_file():
        raise ReadError(f"{header} needs the file {name!r} beside it, which is not there.")
    return path
