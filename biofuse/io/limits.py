"""How much biofuse will read. Each limit is far above real use, and checked before the work it guards."""

from pathlib import Path

from biofuse.errors import ReadError
from biofuse.samples import MAX_CHANNELS

MIB = 1 << 20
MAX_DAYS = 31
MAX_RATE = 1_000_000
#: Samples times channels decoded by one call. With `excerpts`, only those of the excerpts count.
MAX_VALUES = 100_000_000
#: Formats that are decoded whole; the others are read in place, so their size costs nothing.
MAX_FILE_BYTES = 512 * MIB
MAX_TABLE_BYTES = 128 * MIB
MAX_XML_BYTES = 32 * MIB
#: Text with a waveform in a cell or along a row.
MAX_WIDE_BYTES = 64 * MIB
MAX_HEADER_BYTES = 1 * MIB
#: A longer line holds a whole channel, or too many channels.
MAX_ROW_CHARACTERS = 64 * MAX_CHANNELS
MAX_SHEET_CELLS = 5_000_000
MAX_MEDIA_VALUES = 30_000_000
MAX_PARTS = 100_000
#: An upload may come from anyone. These hold for it in every format, packed and unpacked.
MAX_UPLOAD_BYTES = 128 * MIB
MAX_UPLOAD_VALUES = 30_000_000
MAX_UPLOAD_PIXELS = 16_000_000
#: The file that stands in for an upload has this in its name.
UPLOAD_PREFIX = "biofuse-upload-"


def is_uploaded(path: Path) -> bool:
    return UPLOAD_PREFIX in path.resolve().name


def unpacked_limit(path: Path) -> int:
    return MAX_UPLOAD_BYTES if is_uploaded(path) else MAX_FILE_BYTES


def check_size(path: Path | str, size: int, limit: int) -> None:
    if size > limit:
        raise ReadError(
            f"{path} is too large: it holds {size / MIB:,.0f} MiB, and the limit for this kind of file is "
            f"{limit // MIB} MiB. Split it, or keep a shorter part."
        )


def check_channels(path: Path, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise ReadError(f"{path} has {channels:,} channels; the limit is {MAX_CHANNELS}. Export fewer.")


def check_parts(path: Path, parts: int) -> None:
    if parts > MAX_PARTS:
        raise ReadError(f"{path} has over {MAX_PARTS:,} parts. Save the recording alone.")


def check_recording(path: Path, length: int, channels: int, fs: float) -> None:
    """Judges a whole recording by what its header claims."""
    check_channels(path, channels)
    if length <= 0 or channels <= 0:
        raise ReadError(f"{path} holds no samples.")
    if not 0 < fs <= MAX_RATE:
        raise ReadError(f"{path} has a rate of {fs:g} Hz; it must be above 0 and at most {MAX_RATE:,} Hz.")
    days = length / fs / 86_400
    if days > MAX_DAYS:
        raise ReadError(f"{path} lasts {days:,.0f} days at {fs:g} Hz; the limit is {MAX_DAYS} days.")


def check_values(path: Path, values: int, limit: int | None = None) -> None:
    limit = limit or MAX_VALUES
    if values > MAX_UPLOAD_VALUES and is_uploaded(path):
        limit = min(limit, MAX_UPLOAD_VALUES)
    if values > limit:
        raise ReadError(
            f"{path} is too long to load whole: {values:,} values, and the limit is {limit:,}. "
            "Read fewer channels or excerpts, or split the file."
        )


def check_complete(path: Path, present: int, promised: int) -> None:
    if present < promised:
        raise ReadError(
            f"{path} is truncated: it holds {100 * present // promised}% of what its header promises. "
            "Copy or export it again."
        )
