"""The stored features: minutiae and flow, which outlive any matcher, and what this one derives from them.

Each minutia's surroundings are described in its own frame, after Minutia Cylinder-Code (Cappelli, Ferrara and
Maltoni 2010) for the other minutiae and Tico and Kuosmanen (2003) for the ridge flow.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Features
from biofuse_fingerprint.geometry import CELL, COS, DIRECTION, QUALITY, SIN, TRUST, X, Y

MOST_MINUTIAE = 120
#: The vector counts pairs of minutiae by their distance and by the angle of each to the line between them.
DISTANCES, DISTANCE_SIGMA = np.arange(15.0, 136.0, 8.0), 6.0
HARMONICS = [(m, n) for m in range(1, 7) for n in range(-m, m + 1) if abs(m + n) > 1]


def derive(minutiae: NDArray[Any], field: NDArray[Any]) -> Features:
    best = minutiae[np.argsort(-minutiae[:, QUALITY], kind="stable")[:MOST_MINUTIAE]].astype(np.float32)
    compact = field.astype(np.float16)
    return {"minutiae": best, "field": compact, "neighbourhoods": describe(best, compact.astype(np.float32))}


def vector(minutiae: NDArray[Any]) -> NDArray[np.float32]:
    """Unchanged by rotation and shift. Low harmonics are left out: they are alike in all fingers."""
    place = minutiae[:, X] + 1j * minutiae[:, Y]
    apart = np.abs(place[:, None] - place)
    first, second = np.nonzero((apart > 0) & (apart < DISTANCES[-1] + 2 * DISTANCE_SIGMA))
    line = np.angle(place[second] - place[first])
    angles = np.c_[minutiae[first, DIRECTION] - line, minutiae[second, DIRECTION] - line]
    near = np.exp(-0.5 * ((apart[first, second] - DISTANCES[:, None]) / DISTANCE_SIGMA) ** 2)
    weights = near * minutiae[first, QUALITY] * minutiae[second, QUALITY] / np.sqrt(DISTANCES[:, None])
    phases = (angles @ np.array(HARMONICS).T).astype(np.float32)
    counts = (weights @ np.c_[np.cos(phases), np.sin(phases)]).ravel()
    return np.asarray(counts / (np.linalg.norm(counts) or 1), np.float32)


#: The spots looked at: a radius in pixels, and how many lie on it.
RINGS = ((16, 6), (34, 12), (54, 16), (76, 18))
SPOTS = np.concatenate([r * np.exp(2j * np.pi * np.arange(n) / n) for r, n in RINGS]).astype(np.complex64)
SPOT_SIGMA = 7 + 0.07 * np.abs(SPOTS)
DIRECTIONS = 4
DIRECTION_SHARPNESS = 1.7


class Neighbourhoods(NamedTuple):
    """One row for each minutia."""

    others: NDArray[Any]
    energy: NDArray[Any]
    flow: NDArray[Any]
    seen: NDArray[Any]


def describe(minutiae: NDArray[Any], field: NDArray[Any]) -> NDArray[np.int8]:
    """For each minutia and spot: nearby minutiae by direction, the flow, and whether the spot was seen."""
    place = (minutiae[:, X] + 1j * minutiae[:, Y]).astype(np.complex64)
    heading = np.exp(1j * minutiae[:, DIRECTION]).astype(np.complex64)
    spots = place[:, None] + heading[:, None] * SPOTS
    rows = np.clip(spots.imag // CELL + 1, 0, field.shape[0] + 1).astype(int)
    columns = np.clip(spots.real // CELL + 1, 0, field.shape[1] + 1).astype(int)
    there = np.pad(field, ((1, 1), (1, 1), (0, 0)))[rows, columns]
    seen = np.sqrt(there[..., TRUST])
    flow = (there[..., COS] + 1j * there[..., SIN]) * heading[:, None].conj() ** 2

    near = np.exp(np.maximum(-0.5 * (np.abs(spots[..., None] - place) / SPOT_SIGMA[:, None]) ** 2, -20))
    turn = minutiae[:, DIRECTION] - minutiae[:, None, DIRECTION]
    bins = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False, dtype=np.float32)
    alike = np.exp(DIRECTION_SHARPNESS * (np.cos(turn[..., None] - bins) - 1))
    weight = np.sqrt(minutiae[:, QUALITY]) * (1 - np.eye(len(minutiae), dtype=np.float32))
    others = np.minimum(near @ (alike * weight[..., None]), 1)
    return np.asarray(np.rint(127 * np.dstack([others, flow.real, flow.imag, seen])), np.int8)


def unpack(described: NDArray[Any]) -> Neighbourhoods:
    values = described.astype(np.float32) / 127
    seen = np.ascontiguousarray(values[..., -1])
    others, flow = values[..., :DIRECTIONS], values[..., DIRECTIONS:-1]
    energy = np.einsum("ijk,ijk->ij", others, others) * seen
    return Neighbourhoods(
        (others * seen[..., None]).reshape(len(values), -1),
        energy,
        (flow * seen[..., None]).reshape(len(values), -1),
        seen,
    )
