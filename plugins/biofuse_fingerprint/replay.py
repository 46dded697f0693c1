"""Knows a picture that was offered before by how hard the finger pressed where, which no two touches share.

The pressure is read around each minutia, turned with it, so cropping and rotation do not hide a copy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Batch, Features
from biofuse_fingerprint.geometry import DIRECTION, QUALITY, X, Y

MARKED_MINUTIAE, FEWEST_COMPARED = 32, 5
#: Where the pressure is read: rings of these radii, in pixels, and so many points.
RINGS = np.concatenate(
    [
        radius * np.exp(2j * np.pi * (np.arange(points) + turn / 2) / points)
        for turn, (radius, points) in enumerate([(13, 6), (26, 10), (39, 14), (52, 18)])
    ]
)
#: Pressure lies between the ridges' scale and the whole print's. The picture is halved first.
FINE_SIGMA, COARSE_SIGMA = 2.45, 7.0
STEPS = 127
#: In a copy, this share of the minutiae are this alike around, and keep their distances to these pixels.
BEST_SHARE, LEAST_LIKENESS, MOST_STRAIN = 0.5, 0.95, 1.5
#: A template has no pressure, so only the very same positions make a copy.
TEMPLATE_SIGMA, TEMPLATE_STRAIN = 12.0, 0.1


def trace(minutiae: NDArray[Any], grey: NDArray[np.uint8] | None) -> Features:
    """The features from which `mark` is made. A template has no `grey`."""
    best = minutiae[np.argsort(-minutiae[:, QUALITY], kind="stable")[:MARKED_MINUTIAE]]
    places = best[:, X] + 1j * best[:, Y]
    points = places[:, None] + np.exp(1j * best[:, DIRECTION, None]) * RINGS
    if grey is None:
        around = np.exp(-0.5 * np.abs((points[..., None] - places) / TEMPLATE_SIGMA) ** 2).sum(axis=2)
    else:
        import cv2

        pressure = cv2.GaussianBlur(cv2.pyrDown(grey.astype(np.float32)), (0, 0), FINE_SIGMA)
        pressure = cv2.subtract(pressure, cv2.GaussianBlur(pressure, (0, 0), COARSE_SIGMA))
        x, y = np.array([points.real, points.imag], dtype=np.float32) / 2
        around = cv2.remap(pressure, x, y, cv2.INTER_LINEAR)
        # The edge of the finger must not outweigh all within it.
        around = np.clip(around / (np.median(np.abs(around), axis=1, keepdims=True) + 1e-6), -2, 2)
    around = around - around.mean(axis=1, keepdims=True)
    around *= STEPS / (np.linalg.norm(around, axis=1, keepdims=True) + 1e-9)
    return {
        "_places": best[:, [X, Y]].astype(np.float32),
        "_around": np.rint(around).astype(np.int8),
        "_strain": np.array(TEMPLATE_STRAIN if grey is None else MOST_STRAIN, dtype=np.float32),
    }


def mark(features: Features) -> Features:
    return {name: features[f"_{name}"] for name in ("places", "around", "strain")}


def repeats(new: Features, earlier: Batch) -> NDArray[np.bool_] | None:
    if len(new["places"]) < FEWEST_COMPARED:
        return None
    likenesses = (_likeness(new, other) for other in earlier)
    return np.array([alike > LEAST_LIKENESS for alike in likenesses])


def _likeness(new: Features, other: Features) -> float:
    """Zero unless the best-matching minutiae also lie alike."""
    cosines = _unit(new["around"]) @ _unit(other["around"]).T
    ours = np.argsort(-cosines.max(axis=1))[: max(FEWEST_COMPARED, int(BEST_SHARE * len(cosines)))]
    theirs = cosines[ours].argmax(axis=1)
    apart = [
        np.linalg.norm(at[:, None] - at, axis=2) for at in (new["places"][ours], other["places"][theirs])
    ]
    strain = np.median(np.abs(apart[0] - apart[1])[np.triu_indices(len(ours), 1)])
    return float(cosines[ours, theirs].mean()) if strain < new["strain"] else 0.0


def _unit(rows: NDArray[np.int8]) -> NDArray[np.float32]:
    values = rows.astype(np.float32)
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9))
