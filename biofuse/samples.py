"""What a sensor produced, before any modality has looked at it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from biofuse.errors import InputError

MAX_CHANNELS = 256
MAX_PIXELS = 50_000_000
#: What a manifest or a command may say of a file: the fields of `Source` after its path.
SOURCE_OPTIONS = ("channel", "fs", "dpi", "sensor")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Signal:
    """A recording, such as an ECG or a sound, in any unit. Its arguments become its attributes.

    Samples of another shape or kind, over 256 channels, or an argument that does not fit raise `InputError`.

    Args:
        samples: Numbers of shape (n,), (n, channels) or (channels, n): an array, a list, or a pandas object,
            whose labels then name the channels. NaN and masked values are missing. An array is not copied.
        fs: The sampling rate, in samples a second.
        channels: A name for each channel, such as "I" or "V1".
        record: Identifies the file that the signal came from. Signals that share it are simultaneous.
        sensor: Your name for the kind of device that recorded it. People who were recorded with different
            sensors do not speak for each other when the gallery refines a false-match rate.
    """

    samples: np.ndarray
    fs: float
    channels: tuple[str, ...] | None
    record: str | None
    sensor: str | None

    def __init__(
        self,
        samples: ArrayLike,
        fs: float,
        channels: Iterable[str] | None = None,
        *,
        record: str | None = None,
        sensor: str | None = None,
    ) -> None:
        if not isinstance(sensor, str | None):
            raise InputError(f'sensor must be a name, such as "door pads", not {type(sensor).__name__}.')
        if hasattr(samples, "select_dtypes"):
            samples = samples.select_dtypes(exclude=["datetime", "datetimetz", "timedelta"])
        values = _numbers(samples, "samples")
        if values.ndim not in (1, 2) or values.shape[1:] == (0,):
            raise InputError(f"samples must have shape (n,) or (n, channels), not {values.shape}.")
        names = _names(channels)
        transposed = (
            values.ndim == 2
            and 0 < len(values) <= MAX_CHANNELS
            and (values.shape[1] > MAX_CHANNELS or len(values) == len(names or ()) < values.shape[1])
        )
        values = values.T if transposed else values
        names = _pandas_labels(samples, transposed) if names is None else names
        width = 1 if values.ndim == 1 else values.shape[1]
        if width > MAX_CHANNELS:
            raise InputError(f"A signal has at most {MAX_CHANNELS} channels, not {width}.")
        if names is not None and len(names) != width:
            raise InputError(f"channels must name each of the {width} columns, but holds {len(names)} names.")
        self.__dict__.update(samples=values, fs=positive(fs, "fs"), channels=names, record=record)
        self.__dict__.update(sensor=(sensor or "").strip() or None)

    @property
    def columns(self) -> np.ndarray:
        """The samples as (n, channels), whichever shape they came in."""
        return self.samples[:, None] if self.samples.ndim == 1 else self.samples

    @property
    def seconds(self) -> float:
        """How long the recording lasts."""
        return len(self.samples) / self.fs

    def pick(self, indices: Sequence[int]) -> "Signal":
        """Give the same recording with only the channels at these `indices`, counted from 0."""
        names = None if self.channels is None else [self.channels[index] for index in indices]
        values = self.columns[:, indices[0]] if len(indices) == 1 else self.columns[:, list(indices)]
        return Signal(values, self.fs, names, record=self.record, sensor=self.sensor)

    def __repr__(self) -> str:
        return f"Signal({self.seconds:g} s at {self.fs:g} Hz, {self.channels or self.columns.shape[1]})"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Image:
    """A picture, such as a fingerprint, with its resolution in `dpi` if that is known.

    `pixels` is shaped (height, width), or (height, width, 3 or 4) for RGB or RGBA. Any other shape, over 50
    million pixels, or a `dpi` that is not above zero raises `InputError`. `colours` is the same array, except
    that `read` gives grey `pixels` and keeps a colour file's RGB here, to tell a photo from a sensor's print.
    """

    pixels: np.ndarray
    dpi: float | None
    colours: np.ndarray

    def __init__(self, pixels: ArrayLike, dpi: float | None = None) -> None:
        values = _numbers(pixels, "pixels")
        if values.ndim < 2 or values.shape[2:] not in ((), (1,), (3,), (4,)):
            raise InputError(f"pixels must be (height, width) or (height, width, 3), not {values.shape}.")
        if values.shape[0] * values.shape[1] > MAX_PIXELS:
            raise InputError(f"An image has at most {MAX_PIXELS:,} pixels. Crop it, or scale it down.")
        self.__dict__.update(pixels=values, dpi=None if dpi is None else positive(dpi, "dpi"), colours=values)

    def with_dpi(self, dpi: float | None) -> "Image":
        """Give the same picture, with its `colours`, at another stated `dpi`."""
        image = Image(self.pixels, dpi)
        image.__dict__["colours"] = self.colours
        return image

    def __repr__(self) -> str:
        height, width = self.pixels.shape[:2]
        return f"Image({width}x{height}, dpi={self.dpi})"


def with_sensor(sample: Any, sensor: str | None) -> Any:
    """A signal under this sensor's name, if one is given. Any other sample is left as it is."""
    if sensor is None or not isinstance(sample, Signal):
        return sample
    return Signal(sample.samples, sample.fs, sample.channels, record=sample.record, sensor=sensor)


def positive(value: Any, name: str) -> float:
    """`value` as a finite float above zero, or an error that names it."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 < number < math.inf:
        # Swapped arguments put samples here, and errors must not carry biometric data.
        shown = repr(value)[:40] if isinstance(value, str | Real | None) else type(value).__name__
        raise InputError(f"{name} must be a number above zero, not {shown}.")
    return number


def _names(channels: Iterable[str] | None) -> tuple[str, ...] | None:
    if channels is None:
        return None
    if not isinstance(channels, Iterable):
        raise InputError(f"channels must be the names of the columns, not {type(channels).__name__}.")
    return (channels,) if isinstance(channels, str) else tuple(str(name) for name in channels)


def _pandas_labels(samples: Any, transposed: bool) -> tuple[str, ...] | None:
    if not hasattr(samples, "iloc"):
        return None
    labels = (samples.name,) if samples.ndim == 1 else tuple(samples.index if transposed else samples.columns)
    named = tuple(label if isinstance(label, str) else "" for label in labels)
    return named if any(named) else None


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        if isinstance(values, np.ma.MaskedArray):
            return np.asarray(np.ma.filled(values.astype(np.float64), np.nan))
        array = np.asarray(values)
        if array.dtype.kind == "O":
            missing = values.isna() if hasattr(values, "isna") else False  # NumPy cannot convert pandas' NA
            array = np.where(missing, np.nan, array).astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        # The cause would quote the values, and errors must not carry biometric data.
        raise InputError(f"{name} must be a rectangular array of real numbers.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype.name}.")
    return array


@dataclass(frozen=True)
class Source:
    """A file's `path` and how to read it, given in place of a sample. The modality's own reader reads it.

    `channel`, `fs`, `dpi` and `sensor` are as for `read`.
    """

    path: Path
    channel: str | None = None
    fs: float | None = None
    dpi: float | None = None
    sensor: str | None = None
