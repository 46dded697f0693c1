"""Picks the reader for a file and applies what the caller says about it."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import InputError, ReadError
from biofuse.io import limits
from biofuse.io.recording import ChannelChoice, Excerpts, Recording, select
from biofuse.io.tables.clock import RATE_TOLERANCE
from biofuse.io.text import decoding, printable
from biofuse.samples import Image, Signal, positive

AUDIO = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf"}
PICTURES = {".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".pgm", ".wsq"}
TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm"}
SUFFIXES = {".hea", ".dat", ".edf", ".npy", ".mat", *TABLES, *AUDIO, *PICTURES}
#: Values decoded at a time, so that picking one channel of many takes the memory of one.
BLOCK_VALUES = 1 << 23


def read(
    path: str | os.PathLike[str],
    *,
    channel: ChannelChoice = None,
    fs: float | None = None,
    dpi: float | None = None,
    excerpts: Excerpts | None = None,
) -> Signal | Image:
    """The recording or picture in a local file. Raises `ReadError` for one that cannot be read.

    Args:
        channel: The channel or channels to keep, by name in any spelling or by position from 0.
            Time and counter columns are not channels.
        fs: The sampling rate, for a file that states none. Contradicting the file is an error.
        dpi: A picture's resolution. It overrules the file, where editors often leave a screen's.
        excerpts: Decode only these stretches of a longer recording, joined end to end.
    """
    file = _locate(path)
    fs = None if fs is None else positive(fs, "fs")
    with decoding(file):
        if not file.stat().st_size:
            raise ReadError(f"{file} is empty.")
        if file.suffix.lower() in PICTURES:
            from biofuse.io.picture import read_picture

            image = read_picture(file)
            return image if dpi is None else Image(image.pixels, dpi)
        recording = _open(file, fs)
        if not recording.channels:
            raise ReadError(f"{file} holds no samples.")
        columns = select(file, recording.channels, channel)
        first = recording.channels[columns[0]]
        rate = _settle_rate(file, first.fs, fs)
        limits.check_recording(file, first.length, len(recording.channels), rate)
        spans = [slice(0, first.length)]
        if excerpts is not None and excerpts.shortens(first.length, rate):
            spans = excerpts.spans(first.length, rate)
        values = _load(file, recording, spans, columns)
        names = [recording.channels[column].name for column in columns]
        samples = values[:, 0] if len(columns) == 1 else values
        return Signal(samples, rate, names if any(names) else None, record=_record_of(file))


def _locate(name: str | os.PathLike[str]) -> Path:
    try:
        path = Path(name)
    except TypeError:
        raise InputError(f"A path must be text or a Path, not {type(name).__name__}.") from None
    candidates = [path, Path(f"{path}.hea")]
    if path.suffix.lower() in (".dat", ".mat", ".xyz"):
        candidates.insert(0, path.with_suffix(".hea"))
    for candidate in candidates:
        if os.path.isfile(candidate):  # noqa: PTH113 - Path.is_file raises for an overlong name
            return candidate
    advice = " Only local files are read: download it first." if "://" in str(name) else ""
    raise ReadError(f"{printable(str(name), 1000)} is not a file.{advice}")


def _open(file: Path, fs: float | None) -> Recording:
    # Each reader imports its library, so a process pays only for the formats it meets.
    suffix = file.suffix.lower()
    if suffix == ".hea":
        from biofuse.io.wfdb_record import open_wfdb

        return open_wfdb(file)
    if suffix in AUDIO:
        from biofuse.io.audio import open_audio

        return open_audio(file)
    if suffix == ".edf":
        from biofuse.io.edf import open_edf

        return open_edf(file)
    if suffix == ".npy":
        from biofuse.io.npy import open_npy

        return open_npy(file, fs)
    if suffix == ".mat":
        from biofuse.io.matlab import open_mat

        return open_mat(file, fs)
    if suffix in TABLES:
        from biofuse.io.tables.text_recording import open_text

        return open_text(file, fs)
    if suffix == ".dat":
        raise ReadError(
            f"{file} needs its WFDB header {file.stem}.hea beside it. If it is text, call it .txt."
        )
    raise ReadError(f"{file} is not of a kind that biofuse reads ({', '.join(sorted(SUFFIXES))}).")


def _settle_rate(file: Path, stated: float | None, given: float | None) -> float:
    if stated is None:
        if given is None:
            raise ReadError(
                f"{file} gives no sampling rate, by a label or a time column with a unit. State it with `fs`."
            )
        return given
    if given is not None and not math.isclose(given, stated, rel_tol=RATE_TOLERANCE):
        raise ReadError(f"{file} is sampled at {stated:g} Hz, not at the stated {given:g} Hz.")
    return stated


def _load(file: Path, recording: Recording, spans: list[slice], columns: list[int]) -> NDArray[Any]:
    total = sum(span.stop - span.start for span in spans)
    limits.check_values(file, total * len(columns))
    # A slow channel may be stored between fast ones, which are decoded with it.
    stored = sum(channel.length for channel in recording.channels)
    step = max(1, BLOCK_VALUES * recording.channels[columns[0]].length // stored)
    blocks = [
        slice(at, min(at + step, span.stop)) for span in spans for at in range(span.start, span.stop, step)
    ]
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
    return str(file.resolve())
