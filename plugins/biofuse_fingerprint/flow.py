"""Where the finger is, which way its ridges run and how far apart they lie, from local spectra."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from biofuse_fingerprint.geometry import CELL, COS, SHRINK, SIN, TRUST, Flow

WINDOW = 32
WINDOW_SIGMA = 7.5
SHORTEST_PERIOD, LONGEST_PERIOD = 5.0, 16.5
BACKGROUND_SIGMA = 2.3
CONTRAST_SIGMA = 5.0
ENVELOPE = 14
DEPTH = 0.6
#: Contrast is not amplified beyond this share of the print's own, or sensor noise would look like ridges.
CONTRAST_FLOOR = 0.15
FAINTEST_RIDGES = 0.12
LEAST_CLARITY = 0.36
#: Somewhere a finger shows one wave alone. In a weave two cross everywhere, and neither has half the power.
CLEAREST = 0.5
#: Each round trusts the spectral peak that agrees with the neighbours within this many cells.
CONTEXT_SIGMAS = (3.0, 2.0)
CONTEXT_TRUST = 2.0
ORIENTATION_SIGMA = 0.9
PERIOD_SIGMA = 2.0
PERIOD_TOLERANCE = 0.35

_ACROSS, _DOWN = np.meshgrid(np.fft.rfftfreq(WINDOW), np.fft.fftfreq(WINDOW))
_ALL_WAVES = (_ACROSS + 1j * _DOWN)[(_ACROSS > 0) | (_DOWN > 0)]
_WAVES = _ALL_WAVES[(abs(_ALL_WAVES) >= 1 / LONGEST_PERIOD) & (abs(_ALL_WAVES) <= 1 / SHORTEST_PERIOD)]
_FREQUENCIES = abs(_WAVES).astype(np.float32)
# Ridges run across their wave vector; doubling the angle makes opposite directions one.
_DOUBLED = -np.exp(2j * np.angle(_WAVES))
_AXES = np.array([_DOUBLED.real, _DOUBLED.imag], np.float32)
_ONES = np.ones_like(_FREQUENCIES)
_MOMENTS = np.array([*_AXES, _FREQUENCIES, _ONES])
_POWERS = np.array([*_AXES, _FREQUENCIES**2, _FREQUENCIES, _ONES])


class Relief(NamedTuple):
    """A picture with its lighting and uneven pressure taken out."""

    #: About -1 on ridges and 1 in valleys, for every `SHRINK`-th pixel.
    pixels: np.ndarray
    #: The contrast that was there, for each cell, as a share of the print's strongest.
    contrast: np.ndarray


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    size = 2 * int(2.5 * sigma + 0.5) + 1
    return cv2.GaussianBlur(values, (size, size), sigma)


def straightness(field: np.ndarray, sigma: float) -> np.ndarray:
    """For each cell, from 0 to 1, how well the ridges within about `sigma` cells keep one direction."""
    trust = field[..., TRUST].astype(np.float32)
    cos, sin = (blur(field[..., part] * trust, sigma) for part in (COS, SIN))
    return np.asarray(np.hypot(cos, sin) / (blur(trust, sigma) + 1e-6))


def relief_of(grey: NDArray[np.uint8]) -> Relief:
    """`grey` must be a whole number of cells high and wide."""
    height, width = grey.shape
    smooth = cv2.pyrDown(grey.astype(np.float32))
    # Ridges lie between two envelopes, which meet at a plain edge such as the sensor's frame.
    square = np.ones((ENVELOPE // SHRINK,) * 2, np.uint8)
    upper, lower = (cv2.morphologyEx(smooth, way, square) for way in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    depth = (upper - lower) * DEPTH
    detail = np.minimum(np.maximum(smooth - blur(smooth, BACKGROUND_SIGMA / SHRINK), -depth), depth)
    power = cv2.resize(detail * detail, (width // 4, height // 4), interpolation=cv2.INTER_AREA)
    contrast = np.sqrt(blur(power, CONTRAST_SIGMA / 4))
    cells = cv2.resize(contrast, (width // CELL, height // CELL), interpolation=cv2.INTER_AREA)
    touched = np.sort(cells[cells >= 0.1 * cells.max()])
    strongest = max(float(touched[int(0.9 * len(touched))]), 1e-3)
    gain = cv2.resize(1 / np.sqrt(contrast**2 + (CONTRAST_FLOOR * strongest) ** 2), smooth.shape[::-1])
    return Relief(np.clip(detail * gain, -1.5, 1.5), cells / strongest)


def estimate_flow(relief: Relief) -> Flow:
    """Creases, scars and sensor stripes add spectral peaks, so the neighbours choose among the peaks."""
    touched = relief.contrast > FAINTEST_RIDGES / 2
    cells = np.flatnonzero(touched)
    share = _spectra(relief.pixels, touched)
    presence = np.minimum(relief.contrast[touched] / (2 * FAINTEST_RIDGES), 1)

    def pooled(rows: np.ndarray, sigma: float) -> np.ndarray:
        grids = np.zeros((len(rows), touched.size), np.float32)
        grids[:, cells] = rows * presence
        return np.array([blur(grid.reshape(touched.shape), sigma).ravel() for grid in grids])

    peaks = votes = share * share
    for sigma in CONTEXT_SIGMAS:
        context = pooled(_MOMENTS @ votes, sigma).take(cells, axis=1)
        cos, sin, frequency = context[:3] / (context[3] + 1e-9)
        # A peak loses by its angle to the context and by the square of its detuning: linear in `_POWERS`.
        pitch, firmness = 1 / np.maximum(frequency, 1 / LONGEST_PERIOD), 0.5 / PERIOD_TOLERANCE**2
        level = -firmness - CONTEXT_TRUST * np.sqrt(cos**2 + sin**2)
        terms = [CONTEXT_TRUST * cos, CONTEXT_TRUST * sin, -firmness * pitch**2, 2 * firmness * pitch, level]
        votes = peaks * np.exp(_POWERS.T @ np.array(terms))

    cos, sin = pooled(_AXES @ votes, ORIENTATION_SIGMA)
    doubled = np.arctan2(sin, cos)
    aligned = np.maximum(_AXES.T @ np.array([np.cos(doubled[cells]), np.sin(doubled[cells])]), 0) ** 2
    frequency, total = pooled(_MOMENTS[2:] @ (votes * aligned), PERIOD_SIGMA) + 1e-9
    period = np.clip(total / frequency, SHORTEST_PERIOD, LONGEST_PERIOD).reshape(touched.shape)
    clarity = pooled(_ONES[None] @ (share * aligned), 0.7).reshape(touched.shape)
    finger = _segment(clarity, relief.contrast) & (clarity.max() > CLEAREST)
    return Flow(doubled.reshape(touched.shape) / 2, period, np.where(finger, np.maximum(clarity, 0.01), 0))


def patches(pixels: np.ndarray, size: int, step: int, chosen: NDArray[np.bool_]) -> np.ndarray:
    """A row for each chosen square of `step` pixels: the `size` pixels around it in a relief."""
    size, step = size // SHRINK, step // SHRINK
    margin = (size - step) // 2
    padded = cv2.copyMakeBorder(pixels, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    # In strips as wide as a patch, each patch lies in one piece and is quick to copy.
    strips = np.ascontiguousarray(sliding_window_view(padded, size, axis=1)[:, ::step].swapaxes(0, 1))
    windows = sliding_window_view(strips.reshape(len(strips), -1), size * size, axis=1)[:, :: step * size]
    return np.asarray(windows.swapaxes(0, 1)[chosen])


def offsets(size: int) -> np.ndarray:
    """Where each value of such a patch lies, in pixels from its middle, as x + iy."""
    line = np.arange(0, size, SHRINK) - (size - SHRINK) / 2
    return np.asarray(line + 1j * line[:, None]).ravel()


@cache
def _transform() -> NDArray[np.float32]:
    """The tapered Fourier transform at the wave vectors that ridges can have: real rows, then imaginary."""
    places = offsets(WINDOW)
    phases = 2j * np.pi * (_WAVES[:, None].conj() * places).real
    waves = np.exp(phases - 0.5 * abs(places / WINDOW_SIGMA) ** 2)
    return np.concatenate([waves.real, waves.imag], dtype=np.float32)


def _spectra(pixels: np.ndarray, cells: NDArray[np.bool_]) -> np.ndarray:
    """For each wave vector and chosen cell, its share of the cell's power."""
    squares = (_transform() @ patches(pixels, WINDOW, CELL, cells).T) ** 2
    power = squares[: len(_WAVES)] + squares[len(_WAVES) :]
    return np.asarray(power / (_ONES @ power + 1e-9))


def _segment(clarity: np.ndarray, contrast: np.ndarray) -> NDArray[np.bool_]:
    """The patches of ridges, with small gaps closed and specks and frame edges dropped."""
    mask: np.ndarray = ((blur(clarity, 1.5) > LEAST_CLARITY) & (contrast > FAINTEST_RIDGES)).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    mask = cv2.morphologyEx(np.pad(mask, 3), cv2.MORPH_CLOSE, disc)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc)
    # A core turns too fast to be clear, yet it is the most telling part: fill the holes.
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    large = [outline for outline, area in zip(outlines, areas, strict=True) if area >= 0.2 * max(areas)]
    filled = cv2.drawContours(np.zeros_like(mask), large, -1, 1, cv2.FILLED)
    return np.asarray((filled[3:-3, 3:-3] > 0) & (contrast > FAINTEST_RIDGES / 2))
