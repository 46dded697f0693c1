"""Minutiae records: ISO/IEC 19794-2:2005 and ANSI INCITS 378-2004."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from biofuse import InputError, ReadError
from biofuse_fingerprint.geometry import DPI

MAGIC, VERSION = b"FMR\0", b" 20\0"
MOST_BYTES = 1_000_000
MOST_POINTS = 255
_POINT = np.dtype([("x", ">u2"), ("y", ">u2"), ("angle", "u1"), ("quality", "u1")])
_COORDINATE_BITS = 0x3FFF


@dataclass(frozen=True, eq=False, repr=False)
class Minutiae:
    """One finger's minutiae, found by another extractor.

    `points` has a row for each, up to 255: x and y in pixels at 500 dpi from the top left, the direction in
    radians clockwise from the x axis, and a quality, which is not used. Anything else raises `InputError`.
    """

    points: np.ndarray

    def __post_init__(self) -> None:
        try:
            points = np.array(self.points, np.float64)
        except (TypeError, ValueError):
            points = np.empty(0)
        if points.shape[1:] != (4,) or len(points) > MOST_POINTS or not (abs(points) < 1e9).all():
            raise InputError(f"points must be finite numbers of shape (n, 4), with n at most {MOST_POINTS}.")
        object.__setattr__(self, "points", points)

    def __repr__(self) -> str:
        return f"Minutiae({len(self.points)} points)"


def is_template(path: Path) -> bool:
    """Templates have no agreed file extension, so their first bytes tell."""
    with suppress(OSError):  # the core's reader says what is wrong with the path
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return False


def read_template(path: Path, *, view: str | int | None = None, dpi: float | None = None) -> Minutiae:
    """`view` picks a finger view, counted from 0, and `dpi` overrules the record's resolution."""
    with path.open("rb") as file:
        record = file.read(MOST_BYTES + 1)
    if len(record) > MOST_BYTES:
        raise ReadError(f"{path} is over {MOST_BYTES:,} bytes, too large for a minutiae record.")
    if record[4:8] != VERSION:
        raise ReadError(f"{path} is not ISO 19794-2:2005 or ANSI 378-2004. Export it as one of those.")
    try:
        per_cm, steps, views = _parse(record)
    except (struct.error, ValueError):
        raise ReadError(f"{path} is a damaged minutiae record: its lengths do not add up.") from None
    # Further views of the same finger are only other impressions; another finger must be chosen.
    if view is None and len({finger for finger, _ in views}) > 1:
        raise ReadError(f"{path} holds several fingers. Choose a view with channel=0 to {len(views) - 1}.")
    if str(view or 0) not in map(str, range(len(views))):
        raise ReadError(f"{path} has no finger view {view or 0!r}; it has {len(views)}, counted from 0.")
    resolution = (dpi, dpi) if dpi is not None else (2.54 * per_cm[0], 2.54 * per_cm[1])
    if not min(resolution) > 0:
        raise ReadError(f"{path} has no usable resolution. Give its dpi, above zero.")
    points = views[int(view or 0)][1]
    scales = zip("xy", resolution, strict=True)
    x, y = ((points[axis] & _COORDINATE_BITS) * (DPI / dots) for axis, dots in scales)
    return Minutiae(np.c_[x, y, points["angle"] * (-2 * np.pi / steps), points["quality"] / 100])


def _parse(record: bytes) -> tuple[tuple[int, int], int, list[tuple[int, np.ndarray]]]:
    """The pixels per centimetre, the steps of angle in a turn, and each view's finger and minutiae."""
    # Both standards open alike and differ in how they write the length, which is under 65,536 in practice.
    short, low, long = struct.unpack_from(">HH", record, 8) + struct.unpack_from(">I", record, 10)
    if short:
        length, start, steps = short, 20, 180
    elif low:
        length, start, steps = low, 18, 256
    else:
        length, start, steps = long, 24, 180
    record = record[:length]
    across, down, count = struct.unpack_from(">HHBx", record, start)
    start += 6
    views = []
    for _ in range(count):
        finger, size = struct.unpack_from(">BxxB", record, start)
        views.append((finger, np.frombuffer(record, _POINT, size, start + 4)))
        start += 4 + size * _POINT.itemsize
        start += 2 + struct.unpack_from(">H", record, start)[0]
    return (across, down), steps, views
