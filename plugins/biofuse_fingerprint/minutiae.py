"""Finds minutiae in the ridge wave and says how far each can be trusted."""

from typing import Any

import cv2
import numpy as np

from biofuse_fingerprint.flow import Relief, blur
from biofuse_fingerprint.geometry import CELL, DIRECTION, Flow, X, Y
from biofuse_fingerprint.ridges import STEP, Lattice, enhance, upsample

ROUNDS = 2
#: A true minutia outlasts this much more smoothing; a speck or a pore does not.
FURTHER_ROUNDS = 4
DRIFT = 8.0
#: Trust rises from none to full over these distances from the edge, and these strengths of the wave.
EDGE_PIXELS = (0.0, 14.0)
STRENGTH = (0.25, 0.65)
#: Noise makes minutiae in clusters, mostly as opposed pairs.
CROWD_RADIUS = 16.0
CROWDING_PENALTY = 0.3
LEAST_QUALITY = 0.1
MOST_CANDIDATES = 600


def ramp(values: Any, low: float, high: float) -> np.ndarray:
    return np.asarray(np.clip((values - low) / (high - low), 0, 1))


def find_minutiae(relief: Relief, flow: Flow) -> tuple[np.ndarray, np.ndarray]:
    """The minutiae, and for each cell how far minutiae there, or their absence, can be trusted."""
    ridges = enhance(relief.pixels, flow)
    lattice = Lattice(ridges)
    wave = lattice.spread(ridges.wave, ROUNDS)
    inside = np.pad(upsample(flow.clarity > 0) > 0.5, 1).astype(np.uint8)
    depth = STEP * cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1]
    trust = ramp(depth, *EDGE_PIXELS) * ramp(blur(np.abs(wave), 2.0), *STRENGTH)

    found, lasting = lattice.vortices(wave), lattice.vortices(lattice.spread(wave, FURTHER_ROUNDS))
    quality = trust[(found[:, Y] // STEP).astype(int), (found[:, X] // STEP).astype(int)]
    best = np.argsort(-quality, kind="stable")[:MOST_CANDIDATES]
    found, quality = found[best], quality[best]
    squared, cosine = _relations(found, lasting)
    quality *= 0.3 + 0.7 * (np.exp(-0.5 * squared / DRIFT**2) * (cosine > 0)).max(axis=1, initial=0)
    quality *= spacious(found)
    cells = cv2.resize(trust, None, fx=STEP / CELL, fy=STEP / CELL, interpolation=cv2.INTER_AREA)
    return np.c_[found, quality][quality >= LEAST_QUALITY], cells


def spacious(minutiae: np.ndarray) -> np.ndarray:
    """1 for a minutia that stands alone, and less the more it is crowded."""
    squared, cosine = _relations(minutiae, minutiae)
    crowd = (np.exp(-0.5 * squared / CROWD_RADIUS**2) * (1.5 - cosine)).sum(axis=1) - 0.5
    return np.asarray(1 / (1 + CROWDING_PENALTY * crowd))


def _relations(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the squared distance and the cosine of the angle between their directions."""
    x, y, turn = (np.subtract.outer(ours[:, at], theirs[:, at], dtype=np.float32) for at in (X, Y, DIRECTION))
    # Further than this nothing counts, and the exponential of it would be slow.
    return np.minimum(x**2 + y**2, (6 * CROWD_RADIUS) ** 2), np.cos(turn)
