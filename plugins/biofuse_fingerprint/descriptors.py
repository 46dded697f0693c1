"""The stored features: minutiae and flow, which outlive any matcher, and what this one derives from them.

Each minutia's surroundings are described in its own frame, after Minutia Cylinder-Code (Cappelli, Ferrara and
Maltoni 2010) for the other minutiae and Tico and Kuosmanen (2003) for the ridge flow.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Features
from biofuse_fingerprint.geometry import CELL, COS, DIRECTION, QUALITY, SIN, TRUST, phasor, places_of, squared

MOST_MINUTIAE = 120
#: The vector counts pairs of minutiae by their distance and by the angle of each to the line between them.
DISTANCES = np.arange(15, 130, 6, dtype=np.float32)[:, None]
DISTANCE_SIGMAS = 3 + 0.015 * DISTANCES
HARMONICS = np.array([(m, n) for m in range(1, 8) for n in range(-m, m + 1) if abs(m + n) > 2], np.float32)
CLUSTER_RADIUS = 30.0


def best_of(minutiae: np.ndarray) -> NDArray[np.float32]:
    """Those that are kept, best first."""
    return minutiae[np.argsort(-minutiae[:, QUALITY], kind="stable")[:MOST_MINUTIAE]].astype(np.float32)


def derive(minutiae: np.ndarray, field: np.ndarray) -> Features:
    best, compact = best_of(minutiae), field.astype(np.float16)
    return {"minutiae": best, "field": compact, "neighbourhoods": describe(best, compact.astype(np.float32))}


def vector(minutiae: np.ndarray) -> NDArray[np.float32]:
    """Unchanged by rotation and shift. Low harmonics are left out: they are alike in all fingers."""
    place = places_of(minutiae)
    apart = np.abs(place[:, None] - place)
    first, second = np.nonzero((apart > 0) & (apart < DISTANCES[-1] + 2 * DISTANCE_SIGMAS[-1]))
    line = np.angle(place[second] - place[first])
    phases = np.c_[minutiae[first, DIRECTION] - line, minutiae[second, DIRECTION] - line] @ HARMONICS.T
    # Minutiae in a cluster make the same pairs over again, and long pairs are many.
    crowd = np.exp(-0.5 * np.minimum(apart / CLUSTER_RADIUS, 6) ** 2).sum(axis=1)
    weight = minutiae[:, QUALITY] ** 0.7 / np.sqrt(crowd)
    near = np.exp(-0.5 * np.minimum(((apart[first, second] - DISTANCES) / DISTANCE_SIGMAS) ** 2, 30))
    weights = near * weight[first] * weight[second] / DISTANCES**0.6
    counts = (weights @ np.c_[np.cos(phases), np.sin(phases)]).ravel()
    return np.asarray(counts / (np.linalg.norm(counts) or 1), np.float32)


#: The spots looked at: a radius in pixels, and how many lie on it.
RINGS = ((16, 6), (34, 12), (54, 16), (76, 18))
SPOTS = np.concatenate([r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in RINGS]).astype(np.complex64)
SPOT_SIGMA = 7 + 0.07 * np.abs(SPOTS)
DIRECTIONS = 4
DIRECTION_SHARPNESS = 1.7
FLOW_WEIGHT, FLOW_TOLERANCE = 0.6, 1.2
#: Keeps two nearly empty neighbourhoods from looking alike.
NOISE = 0.8
_PARTS = [slice(*ends) for ends in pairwise(len(SPOTS) * np.cumsum([0, DIRECTIONS, 2, 1, 1]))]


def nearness(places: np.ndarray, headings: np.ndarray, spots: np.ndarray, sigmas: Any) -> np.ndarray:
    """For each minutia, each spot in its frame and each minutia: a Gaussian of the last two's distance."""
    local = (places - places[:, None]) * headings[:, None].conj()
    powers = np.stack([squared(local), local.real, local.imag, np.ones(local.shape, np.float32)], axis=1)
    terms = np.array([np.ones(len(spots)), -2 * spots.real, -2 * spots.imag, squared(spots)])
    factors = terms / (-2 * sigmas**2)
    exponents = factors.T.astype(np.float32) @ powers
    return np.asarray(np.exp(np.maximum(exponents, -20, out=exponents), out=exponents))


def describe(minutiae: np.ndarray, field: np.ndarray) -> NDArray[np.int8]:
    """For each minutia and spot: nearby minutiae by direction, the flow, and whether the spot was seen."""
    place, heading = places_of(minutiae), phasor(minutiae[:, DIRECTION])
    spots = place[:, None] + heading[:, None] * SPOTS
    rows = np.clip(spots.imag // CELL + 1, 0, field.shape[0] + 1).astype(int)
    columns = np.clip(spots.real // CELL + 1, 0, field.shape[1] + 1).astype(int)
    there = np.pad(field, ((1, 1), (1, 1), (0, 0)))[rows, columns]
    seen = np.sqrt(there[..., TRUST])
    flow = (there[..., COS] + 1j * there[..., SIN]) * heading[:, None].conj() ** 2

    near = nearness(place, heading, SPOTS, SPOT_SIGMA)
    turn = minutiae[:, DIRECTION] - minutiae[:, None, DIRECTION]
    bins = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False, dtype=np.float32)
    alike = np.exp(DIRECTION_SHARPNESS * (np.cos(turn[..., None] - bins) - 1))
    weight = np.sqrt(minutiae[:, QUALITY]) * (1 - np.eye(len(minutiae), dtype=np.float32))
    others = np.minimum(near @ (alike * weight[..., None]), 1)
    return np.asarray(np.rint(127 * np.dstack([others, flow.real, flow.imag, seen])), np.int8)


def unpack(described: np.ndarray) -> NDArray[np.int8]:
    """A row for each minutia, with each value weighed by whether its spot was seen. See `liken`."""
    values = described.astype(np.float32) / 127
    seen, others = values[..., -1:], values[..., :DIRECTIONS]
    energy = np.einsum("ijk,ijk->ij", others, others)[..., None] / DIRECTIONS
    parts = [others * seen, values[..., DIRECTIONS:-1] * seen, energy * seen, seen]
    return np.asarray(np.rint(127 * np.hstack([part.reshape(len(values), -1) for part in parts])), np.int8)


def liken(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """From 0 to 1, how alike each of their minutiae's surroundings is to each of ours, where both were seen.

    Both are rows from `unpack` as floats. They hold whole numbers, so no sum depends on its order.
    """
    others, flow, energy, seen = _PARTS
    noise = NOISE * 127**2 / DIRECTIONS
    strength = theirs[:, energy] @ ours[:, seen].T + noise
    strength *= theirs[:, seen] @ ours[:, energy].T + noise
    likeness = theirs[:, others] @ ours[:, others].T
    likeness /= np.sqrt(strength, out=strength)
    likeness += DIRECTIONS * FLOW_WEIGHT
    crossing = theirs[:, flow] @ ours[:, flow].T
    crossing /= theirs[:, seen] @ ours[:, seen].T + 127
    np.subtract(1 + FLOW_TOLERANCE, crossing, out=crossing)
    crossing *= crossing
    crossing *= crossing
    likeness /= crossing
    likeness *= FLOW_TOLERANCE**4 / (DIRECTIONS * (1 + FLOW_WEIGHT))
    return np.asarray(likeness)
