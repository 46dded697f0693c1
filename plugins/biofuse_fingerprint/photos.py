"""Tells a camera's picture of a finger from a sensor's tinted one, by its colours and at any resolution.

A sensor measures one thing, so one tint holds for all its picture, and the ridges are most of its contrast.
A camera sees skin and a background, each in its own colours, and ridges that are faint beside the light.
"""

import cv2
import numpy as np

#: A picture is judged at about this many pixels, in blocks of this side, which hold a ridge or two.
PIXELS, BLOCK = 300_000, 16
#: A block has ridges if they are this deep beside the deepest, and this share of those must look like skin.
RIDGED, LEAST_SKIN = 0.4, 0.3
#: Red leads in skin of every tone, and the weakest channel is between these shares of it.
SKIN_PALLOR = (0.25, 0.94)
#: As shares of the ridges' depth: how far the blocks' colours spread, and a tenth stray from the tint.
MOST_SPREAD, MOST_STRAY = 0.85, 0.05
#: Only contact makes ridges this deep, as a share of the brightness.
CONTACT = 0.6
#: Compression alone moves a block's colour by less than this share of the brightest value.
ROUNDING = 0.004


def is_photo(pixels: np.ndarray) -> bool:
    step = max(round((pixels.shape[0] * pixels.shape[1] / PIXELS) ** 0.5), 1)
    colours = np.atleast_3d(pixels)[::step, ::step, :3]
    if colours.shape[2] < 3 or min(colours.shape[:2]) < 2 * BLOCK or not np.isfinite(colours).all():
        return False
    colours = (colours / (np.abs(colours).max() or 1)).astype(np.float32)
    grey, square = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), np.ones((BLOCK - 1,) * 2, np.uint8)
    # Ridges lie between two envelopes, which meet at a plain edge such as the finger's outline.
    upper, lower = (cv2.morphologyEx(grey, way, square) for way in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    depths, means = _blocks(upper - lower)[:, 0], _blocks(colours)
    ridged = depths > RIDGED * np.quantile(depths, 0.98)
    red, weakest = means[ridged, 0], means[ridged].min(axis=1)
    pale = (SKIN_PALLOR[0] * red < weakest) & (weakest < SKIN_PALLOR[1] * red)
    if np.sum(pale & (means[ridged].argmax(axis=1) == 0)) <= LEAST_SKIN * len(red):
        return False
    powers = _blocks(np.dstack([grey**power for power in range(3)]))
    tint = np.linalg.lstsq(powers[ridged], means[ridged], rcond=1e-3)[0]
    stray = np.quantile(np.abs(means - powers @ tint).mean(axis=1), 0.9) - ROUNDING
    depth, spread = np.median(depths[ridged]), means.std(axis=0).mean()
    is_scene = spread > MOST_SPREAD * depth or stray > MOST_STRAY * depth
    return bool(is_scene and depth < CONTACT * means[ridged].mean())


def _blocks(values: np.ndarray) -> np.ndarray:
    """A row of means for each."""
    size = [side // BLOCK for side in values.shape[1::-1]]
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA).reshape(size[0] * size[1], -1)
