"""The frame all steps share: pixels at 500 dpi, x right, y down, angles in radians from x towards y."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DPI = 500
#: Ridge flow is kept for squares of this many pixels.
CELL = 8
#: Ridges are five pixels apart at least, so filters lose nothing by reading every second one.
SHRINK = 2
#: The columns of an array of minutiae. A minutia points to the side that has one ridge more,
#: and its quality, from 0 to 1, is about the chance that another capture shows it too.
X, Y, DIRECTION, QUALITY = range(4)
#: The channels of a field, which has a row and column for each cell: twice the orientation as a unit vector,
#: the period (0 if unknown), and how far minutiae there, or their absence, can be trusted.
COS, SIN, PERIOD, TRUST = range(4)
#: The mean quality of a sound print's minutiae. Damage lowers it, and adds false ones that pair by chance.
SOUND_QUALITY = 0.6
#: Where the minutiae lie that pad a row of an array, beyond the reach of any real one.
FAR = np.complex64(1e4)


class Flow(NamedTuple):
    """The ridges of each cell."""

    #: The way they run; a half turn makes no difference.
    orientation: np.ndarray
    #: Pixels from one to the next, or 0 if unknown.
    period: np.ndarray
    #: From 0, off the finger, to 1 for clean parallel ridges.
    clarity: np.ndarray


def phasor(angles: np.ndarray) -> NDArray[np.complex64]:
    """`np.exp(1j * angles)` in single precision, which this way is many times quicker."""
    angles = angles.astype(np.float32, copy=False)
    unit = np.empty(angles.shape, np.complex64)
    unit.real, unit.imag = np.cos(angles), np.sin(angles)
    return unit


def squared(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors.real**2 + vectors.imag**2)


def places_of(rows: np.ndarray) -> NDArray[np.complex64]:
    """The places of minutiae as x + iy."""
    return np.asarray(rows[..., X] + 1j * rows[..., Y], np.complex64)
