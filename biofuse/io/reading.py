"""Picks the reader for a file and applies what the caller says about it."""

import os
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from biofuse.errors import InputError, ReadError, require_extra
from biofuse.io import limits
from biofuse.io.formats import format_of
from biofuse.io.labels import VOLTAGE
from biofuse.io.recording import ChannelChoice, Excerpts, Recording, select
from biofuse.io.text import decoding, printable
from biofuse.io.upload import Upload, as_path, identity_of, is_upload
from biofuse.samples import Image, Signal, positive

#: Each reader is imported when it is first needed, with the libraries of the extra `formats` that it uses.
_READERS = {
    "wfdb": ("wfdb_record:open_wfdb",),
    "edf": ("edf:open_edf",),
    "audio": ("audio:open_audio",),
    "media": ("media:open_media",),
    "dicom": ("dicom:open_dicom", "pydicom"),
    "aecg": ("markup:open_aecg", "defusedxml"),
    "muse": ("markup:open_muse", "defusedxml"),
    "biopac": ("biopac:open_biopac", "bioread"),
    "opensignals": ("hdf5:open_opensignals", "h5py"),
    "npy": ("tables.columns:open_npy",),
    "matlab": ("matlab:open_mat",),
    "matlab 7.3": ("matlab:open_mat", "h5py"),
    "table": ("tables.text_recording:open_text",),
}
#: These need the caller's rate, to read their columns or to overlook a wrong one of their own.
_TOLD_THE_RATE = ("wfdb", "npy", "matlab", "matlab 7.3")
#: Values decoded at a time, so that picking one channel of many takes the memory of one.
BLOCK_VALUES = 1 << 21
_LONG_NAME = 80

if TYPE_CHECKING:
    # Only the caller knows what a file holds. So a type checker allows what either kind has, and no more.
    class _Either(Signal, Image): ...

    SignalOrImage: TypeAlias = _Either | Any
else:
    SignalOrImage = Signal | Image


def read(
    path: str | os.PathLike[str] | Upload,
    *,
    channel: ChannelChoice = None,
    fs: float | None = None,
    dpi: float | None = None,
    excerpts: Excerpts | None = None,
    sensor: str | None = None,
) -> SignalOrImage:
    """Give a file's recording as a `Signal`, with NaN for missing samples, or its picture as a grey `Image`.

    The format is recognised by the content, whatever the file is called.

    Args:
        path: A local file's path, or a file's content as bytes or as a file open in binary mode.
        channel: The channel or channels to keep, by name in any spelling or by position from 0.
            Time and counter columns are not channels.
        fs: The sampling rate in hertz. It overrules the file's own header, notes and time column.
        dpi: A picture's resolution. It overrules the file, where editors often leave a screen's.
        excerpts: Decode only these stretches of a longer recording, joined end to end.
        sensor: Your name for the kind of device that recorded a signal, as for `Signal`.

    Raises:
        ReadError: The file is missing, damaged, beyond a limit or of another format, has no such channel,
            or states no rate when `fs` is not given.
        InputError: An argument has the wrong type or is out of range.
        MissingExtraError: The format needs a library that is not installed.
    """
    if is_upload(path):
        with as_path(path) as lent:
            return read(lent, channel=channel, fs=fs, dpi=dpi, excerpts=excerpts, sensor=sensor)
    file = _locate(path)
    fs = None if fs is None else positive(fs, "fs")
    with decoding(file):
        if not file.stat().st_size:
            raise ReadError(f"{file} is empty.")
        kind = format_of(file)
        if kind == "picture":
            from biofuse.io.picture import read_picture

            return read_picture(file, dpi)
        recording = _open(file, kind, fs, channel)
        if not recording.channels:
            raise ReadError(f"{file} holds no samples.")
        columns = select(file, recording.channels, channel)
        first = recording.channels[columns[0]]
        rate = fs or first.fs
        if rate is None:
            raise ReadError(
                f"{file} gives no sampling rate, by a label or a time column with a unit. State it with `fs`."
            )
        limits.check_recording(file, first.length, len(recording.channels), rate)
        spans = [slice(0, first.length)]
        if excerpts is not None and excerpts.shortens(first.length, rate):
            spans = excerpts.spans(first.length, rate)
        values = _load(file, recording, spans, columns)
        names = [recording.channels[column].name for column in columns]
        if ((gains := recording.gains()[columns]) != 1).any():
            values, names = values * gains, [VOLTAGE.sub("", name) for name in names]
        samples = values[:, 0] if len(columns) == 1 else values
        return Signal(samples, rate, names if any(names) else None, record=_record_of(file), sensor=sensor)


def _locate(name: Any) -> Path:
    try:
        path = Path(name)
    except TypeError:
        raise InputError(f"read takes a path, bytes or a binary file, not {type(name).__name__}.") from None
    candidates = [path, Path(f"{path}.hea")]
    if path.suffix.lower() in (".dat", ".mat", ".xyz"):
        candidates.insert(0, path.with_suffix(".hea"))
    for candidate in candidates:
        if os.path.isfile(candidate):  # noqa: PTH113 - Path.is_file raises for an overlong name
            return candidate
    text, in_a_folder = str(name), path.parent.name and os.path.isdir(path.parent)  # noqa: PTH112
    # Errors must not carry biometric data, so only what looks like a path is quoted.
    if "\n" in text or (len(text) > _LONG_NAME and not in_a_folder and not path.suffix[1:2].isalpha()):
        raise ReadError(
            f"The text of {len(text):,} characters is not a file's path. Give a file's content as bytes, and "
            "decode base64 first."
        )
    advice = " Only local files are read: download it first." if "://" in text else ""
    raise ReadError(f"{printable(text, 1000)} is not a file.{advice}")


def _open(file: Path, kind: str, fs: float | None, channel: ChannelChoice) -> Recording:
    reader, *libraries = _READERS[kind]
    require_extra("formats", *libraries)
    reader, arguments = f"biofuse.io.{reader}", [fs] if kind in _TOLD_THE_RATE else []
    if "h5py" in libraries or (kind in ("dicom", "biopac") and limits.is_uploaded(file)):
        from biofuse.io.isolated import open_isolated

        return open_isolated(reader, file, *arguments)
    opener: Callable[..., Recording] = pkgutil.resolve_name(reader)
    return opener(file, fs, channel) if kind == "table" else opener(file, *arguments)


def _load(file: Path, recording: Recording, spans: list[slice], columns: list[int]) -> np.ndarray:
    total = sum(span.stop - span.start for span in spans)
    limits.check_values(file, total * len(columns))
    # A slow channel may be stored between fast ones, which are decoded with it.
    stored = sum(channel.length for channel in recording.channels)
    step = max(1, BLOCK_VALUES * recording.channels[columns[0]].length // stored)
    starts = ((at, span.stop) for span in spans for at in range(span.start, span.stop, step))
    blocks = [slice(at, min(at + step, stop)) for at, stop in starts]
    if len(blocks) == 1:
        return recording.load(blocks[0], columns)
    values, filled = np.empty(0), 0
    for block in blocks:
        part = recording.load(block, columns)
        if not values.size:
            values = np.empty((total, len(columns)), part.dtype)
        values[filled : filled + len(part)] = part
        filled += len(part)
    return values[:filled]


def _record_of(file: Path) -> str:
    """A sound file that a WFDB header lists belongs to that record."""
    header = file.with_suffix(".hea")
    if file.suffix.lower() == ".wav" and header.is_file():
        with header.open("rb") as lines:
            if os.fsencode(file.name) in lines.read(limits.MAX_HEADER_BYTES).split():
                file = header
    return identity_of(file)
