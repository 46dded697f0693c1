"""Where the finger is, which way its ridges run and how far apart they lie, from local spectra."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from biofuse_fingerprint.geometry import CELL

WINDOW = 32
WINDOW_SIGMA = 7.5
SHORTEST_PERIOD, LONGEST_PERIOD = 5.0, 16.5
BACKGROUND_SIGMA = 2.3
CONTRAST_SIGMA = 5.0
SPECK_SIGMA = 0.9
ENVELOPE = 13
DEPTH = 0.6
#: Contrast is not amplified beyond this share of the print's own, or sensor noise would look like ridges.
CONTRAST_FLOOR = 0.15
FAINTEST_RIDGES = 0.12
LEAST_CLARITY = 0.36
#: Each round trusts the spectral peak that agrees with the neighbours within this many cells.
CONTEXT_SIGMAS = (3.0, 2.0)
CONTEXT_TRUST = 2.0
ORIENTATION_SIGMA = 0.9
PERIOD_SIGMA = 2.0
PERIOD_TOLERANCE = 0.35

_ACROSS, _DOWN = np.meshgrid(fft.rfftfreq(WINDOW), fft.fftfreq(WINDOW))
_WAVES = _ACROSS + 1j * _DOWN
_IN_BAND = (
    (abs(_WAVES) >= 1 / LONGEST_PERIOD) & (abs(_WAVES) <= 1 / SHORTEST_PERIOD) & ((_ACROSS > 0) | (_DOWN > 0))
)
_FREQUENCIES = abs(_WAVES[_IN_BAND]).astype(np.float32)
# Ridges run across their wave vector; doubling the angle makes opposite directions one.
_DOUBLED = -np.exp(2j * np.angle(_WAVES[_IN_BAND]))
_AXES = np.stack([_DOUBLED.real, _DOUBLED.imag], axis=1).astype(np.float32)
_TAPER = cv2.getGaussianKernel(WINDOW, WINDOW_SIGMA, cv2.CV_32F)


class Flow(NamedTuple):
    """The ridges of each cell."""

    #: The way they run; a half turn makes no difference.
    orientation: NDArray[Any]
    #: Pixels from one to the next, or 0 if unknown.
    period: NDArray[Any]
    #: From 0, off the finger, to 1 for clean parallel ridges.
    clarity: NDArray[Any]


class Relief(NamedTuple):
    """A picture with its lighting and uneven pressure taken out."""

    #: About -1 on ridges and 1 in valleys, for each pixel.
    pixels: NDArray[Any]
    #: The contrast that was there, for each cell, as a share of the print's strongest.
    contrast: NDArray[Any]


def blur(values: NDArray[Any], sigma: float) -> NDArray[Any]:
    size = 2 * int(2.5 * sigma + 0.5) + 1
    return cv2.GaussianBlur(values, (size, size), sigma)


def relief_of(grey: NDArray[np.uint8]) -> Relief:
    """`grey` must be a whole number of cells high and wide."""
    height, width = grey.shape
    smooth = blur(grey.astype(np.float32), SPECK_SIGMA)
    # Ridges lie between two envelopes, which meet at a plain edge such as the sensor's frame.
    square = np.ones((ENVELOPE, ENVELOPE), np.uint8)
    upper, lower = (cv2.morphologyEx(smooth, way, square) for way in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    depth = (upper - lower) * DEPTH
    detail = np.clip(smooth - blur(smooth, BACKGROUND_SIGMA), -depth, depth)
    power = cv2.resize(detail * detail, (width // 4, height // 4), interpolation=cv2.INTER_AREA)
    contrast = np.sqrt(blur(power, CONTRAST_SIGMA / 4))
    strongest = max(float(np.quantile(contrast[contrast >= 0.1 * contrast.max()], 0.9)), 1e-3)
    gain = 1 / np.hypot(contrast, CONTRAST_FLOOR * strongest)
    cells = cv2.resize(contrast, (width // CELL, height // CELL), interpolation=cv2.INTER_AREA)
    return Relief(np.clip(detail * cv2.resize(gain, (width, height)), -1.5, 1.5), cells / strongest)


def estimate_flow(relief: Relief) -> Flow:
    """Creases, scars and sensor stripes add spectral peaks, so the neighbours choose among the peaks."""
    touched = relief.contrast > FAINTEST_RIDGES / 2
    share = _spectra(relief.pixels, touched)
    presence = np.minimum(relief.contrast[touched] / (2 * FAINTEST_RIDGES), 1)[:, None]

    def pooled(values: NDArray[Any], sigma: float) -> NDArray[Any]:
        grid = np.zeros((*touched.shape, values.shape[1]), np.float32)
        grid[touched] = values * presence
        return blur(grid, sigma).reshape(grid.shape)

    peaks = votes = share * share
    for sigma in CONTEXT_SIGMAS:
        context = pooled(votes @ np.c_[_AXES, _FREQUENCIES, np.ones_like(_FREQUENCIES)], sigma)[touched]
        context /= context[:, 3:] + 1e-9
        agreement = CONTEXT_TRUST * (context[:, :2] @ _AXES.T - np.hypot(*context[:, :2].T)[:, None])
        detuning = (_FREQUENCIES / (context[:, 2:3] + 1e-9) - 1) / PERIOD_TOLERANCE
        votes = peaks * np.exp(agreement - np.minimum(0.5 * detuning**2, 20))

    axis = pooled(votes @ _AXES, ORIENTATION_SIGMA)
    doubled = np.arctan2(axis[..., 1], axis[..., 0])
    along = np.c_[np.cos(doubled[touched]), np.sin(doubled[touched])] @ _AXES.T
    aligned = np.maximum(along, 0) ** 2
    votes *= aligned
    moments = pooled(np.c_[votes @ _FREQUENCIES, votes.sum(axis=1)], PERIOD_SIGMA) + 1e-9
    period = np.clip(moments[..., 1] / moments[..., 0], SHORTEST_PERIOD, LONGEST_PERIOD)
    clarity = pooled((share * aligned).sum(axis=1, keepdims=True), 0.7)[..., 0]
    finger = _segment(clarity, relief.contrast)
    return Flow(doubled / 2, period, np.where(finger, np.maximum(clarity, 0.01), 0))


def _spectra(pixels: NDArray[Any], cells: NDArray[np.bool_]) -> NDArray[Any]:
    """For each chosen cell, the share of its power at each wave vector that ridges can have."""
    padded = np.pad(pixels, (WINDOW - CELL) // 2)
    patches = sliding_window_view(padded, (WINDOW, WINDOW))[::CELL, ::CELL][cells]
    patches *= _TAPER * _TAPER.T
    columns = _IN_BAND.any(axis=0).sum()
    spectra = fft.fft(fft.rfft(patches)[..., :columns], axis=1)[:, _IN_BAND[:, :columns]]
    power = spectra.real**2 + spectra.imag**2
    return np.asarray(power / (power.sum(axis=1, keepdims=True) + 1e-12))


def _segment(clarity: NDArray[Any], contrast: NDArray[Any]) -> NDArray[np.bool_]:
    """The patches of ridges, with small gaps closed and specks and frame edges dropped."""
    mask: NDArray[Any] = ((blur(clarity, 1.5) > LEAST_CLARITY) & (contrast > FAINTEST_RIDGES)).astype(
        np.uint8
    )
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    mask = cv2.morphologyEx(np.pad(mask, 3), cv2.MORPH_CLOSE, disc)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc)
    # A core turns too fast to be clear, yet it is the most telling part: fill the holes.
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    large = [outline for outline, area in zip(outlines, areas, strict=True) if area >= 0.2 * max(areas)]
    filled = cv2.drawContours(np.zeros_like(mask), large, -1, 1, cv2.FILLED)
    return np.asarray((filled[3:-3, 3:-3] > 0) & (contrast > FAINTEST_RIDGES / 2))
