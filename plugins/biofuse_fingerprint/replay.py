"""Knows a print that was offered before, by what no two touches share.

That is how the skin was stretched, which shows in the ridges and, more roughly, in the minutiae; and how hard
the finger pressed where. The mark holds every minutia that is matched, and any part may be the copy.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Batch, Features
from biofuse_fingerprint import registration
from biofuse_fingerprint.geometry import CELL, DIRECTION, TRUST, X, Y, phasor, places_of
from biofuse_fingerprint.registration import STEP, Fit, fit_ridges, ridges_of, summed

#: Ridges are kept where they have this trust, and to this many steps for their usual height.
LEAST_TRUST, RIDGE_STEPS = 0.5, 64
#: A second map of one print is tried if it moves some place by this many pixels.
DISTINCT = 3.0
#: The most promising maps are fitted to the ridges roughly, and those with most area of little slip finely.
FITTED_ROUGHLY, FITTED_FINELY, TELLING_SLIP = 12, 3, 0.06
#: Later steps listen more to the places that already agree, and so settle on one piece of a splice.
ROUGH_STEPS, FINE_STEPS = (2, 6), (12, 24, 48)
#: For the side of a square in samples: the mean slip, in pixels, below which it is a copy, and the most to
#: which noise may raise that. Skin is nearly rigid over a small square, so little slip is allowed there.
SLIPS = {11: (0.016, 0.016), 15: (0.024, 0.024), 21: (0.034, 0.05), 29: (0.045, 0.095), 41: (0.1, 0.15)}
#: The slip that noise alone shows, for each unit of its root.
SLIP_OF_NOISE = 0.42
#: Without ridges, a copy has minutiae this exact, in pixels: this share of the paired ones, or this many.
EXACT, PAIRED, EXACT_SHARE, EXACT_COUNT = 0.72, 6.0, 0.72, 28

#: Where the pressure is read around a minutia: rings of these radii, in pixels, and so many points.
RINGS = np.concatenate(
    [
        radius * np.exp(2j * np.pi * (np.arange(points) + turn / 2) / points)
        for turn, (radius, points) in enumerate([(13, 6), (26, 10), (39, 14), (52, 18)])
    ]
)
#: Pressure lies between the ridges' scale and the whole print's. The picture is halved first.
FINE_SIGMA, COARSE_SIGMA = 2.45, 7.0
PRESSURE_STEPS = 127
#: In a copy, even a bent one, the pressure is this alike around this many minutiae.
SAME_PRESSURE, FEWEST_PRESSED = 0.975, 8


def mark(features: Features) -> Features:
    minutiae = features["minutiae"]
    geometry = {"places": minutiae[:, [X, Y]], "surroundings": registration.surroundings(minutiae)}
    if "_picture" not in features:
        return geometry
    grey, trust = features["_picture"], features["field"][..., TRUST].astype(np.float32)
    left, top, width, height = (CELL * cells for cells in cv2.boundingRect((trust > 0).astype(np.uint8)))
    box = slice(top, min(top + height, len(grey))), slice(left, min(left + width, grey.shape[1]))
    ridges = ridges_of(grey[box], cv2.resize(trust, None, fx=CELL, fy=CELL)[box] > LEAST_TRUST)
    return geometry | {
        "places": geometry["places"] - np.array([left, top], np.float32),
        "around": _pressure(minutiae, grey),
        "samples": np.rint(np.clip(RIDGE_STEPS * ridges[0, ::STEP, ::STEP], -127, 127)).astype(np.int8),
        "_ridges": ridges,
    }


def repeats(fresh: Features, earlier: Batch) -> NDArray[np.bool_]:
    same = np.array(["strain" in each and _repeats_first_format(fresh, each) for each in earlier])
    if current := [at for at, each in enumerate(earlier) if "strain" not in each]:
        same[current] = _repeats(fresh, [earlier[at] for at in current])
    return same


def _repeats(fresh: Features, earlier: Sequence[Features]) -> NDArray[np.bool_]:
    maps, misses = registration.overlay(fresh, earlier)
    exact, paired = (misses < EXACT).sum(axis=-1), (misses < PAIRED).sum(axis=-1)
    same = ((exact > EXACT_SHARE * (paired + 2)) | (exact >= EXACT_COUNT)).any(axis=1)
    if "_ridges" in fresh and (pictures := [at for at, each in enumerate(earlier) if "samples" in each]):
        marks = [earlier[at] for at in pictures]
        same[pictures] = _same_pressure(fresh, marks) | _same_stretch(fresh["_ridges"], marks, maps[pictures])
    return np.asarray(same)


def _same_pressure(fresh: Features, earlier: Sequence[Features]) -> NDArray[np.bool_]:
    around = [each["around"] for each in earlier]
    cosines = np.abs(_unit(np.concatenate(around)) @ _unit(fresh["around"]).T)
    starts = np.cumsum([0, *map(len, around[:-1])])
    likest = np.sort(np.maximum.reduceat(cosines, starts))[:, -FEWEST_PRESSED:]
    return np.asarray(likest.sum(axis=1) > SAME_PRESSURE * FEWEST_PRESSED)


def _same_stretch(ridges: np.ndarray, earlier: Sequence[Features], maps: np.ndarray) -> NDArray[np.bool_]:
    overlays = []
    for at, (first, second) in enumerate(maps):
        samples = earlier[at]["samples"] / np.float32(RIDGE_STEPS)
        is_another = np.abs(second - first) @ (*(STEP * side for side in samples.shape[::-1]), 1) > DISTINCT
        for affine in (first, second) if is_another else (first,):
            agreement = registration.promise(ridges, samples, affine)
            overlays.append((abs(agreement), at, samples if agreement > 0 else -samples, affine))
    overlays.sort(key=lambda each: -each[0])
    rough = [
        (at, fit_ridges(ridges, samples, affine, ROUGH_STEPS))
        for _, at, samples, affine in overlays[:FITTED_ROUGHLY]
    ]
    rough.sort(key=lambda each: -(each[1].shared * np.exp(-each[1].slip / TELLING_SLIP)).sum())
    same = np.zeros(len(earlier), bool)
    for at, fit in rough[:FITTED_FINELY]:
        same[at] = same[at] or _is_rigid(fit_ridges(ridges, fit.samples, fit.affine, FINE_STEPS))
    return same


def _is_rigid(fit: Fit) -> bool:
    """Whether some square, of which both prints fill half or more, slips less than skin does."""
    apparent = SLIP_OF_NOISE * np.sqrt(fit.noise)
    for side, (least, most) in SLIPS.items():
        area = summed(fit.shared, side)
        allowed = np.clip(summed(apparent, side), least * area, most * area)
        if ((summed(fit.slip, side) < allowed) & (area >= side**2 / 2)).any():
            return True
    return False


def _pressure(minutiae: np.ndarray, grey: NDArray[np.uint8]) -> NDArray[np.int8]:
    """For each minutia, how dark the print is around it, read in its own frame."""
    pressure = cv2.GaussianBlur(cv2.pyrDown(grey.astype(np.float32)), (0, 0), FINE_SIGMA)
    pressure = cv2.subtract(pressure, cv2.GaussianBlur(pressure, (0, 0), COARSE_SIGMA))
    points = places_of(minutiae)[:, None] + phasor(minutiae[:, DIRECTION, None]) * RINGS
    x, y = np.array([points.real, points.imag], dtype=np.float32) / 2
    around = cv2.remap(pressure, x, y, cv2.INTER_LINEAR)
    # The edge of the finger must not outweigh all within it.
    around = np.clip(around / (np.median(np.abs(around), axis=1, keepdims=True) + 1e-6), -2, 2)
    return np.rint(PRESSURE_STEPS * _unit(around - around.mean(axis=1, keepdims=True))).astype(np.int8)


def _unit(rows: np.ndarray) -> NDArray[np.float32]:
    values = rows.astype(np.float32)
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9))


#: Version 0.1 marked the places of the best 32 minutiae, the pressure around them, and as "strain" how many
#: pixels their distances may change in a copy, which was less than one for a template.
_FIRST_FORMAT_PAIRS, _FIRST_FORMAT_LIKENESS = 12, 0.95


def _repeats_first_format(fresh: Features, old: Features) -> bool:
    if old["strain"] < 1:
        apart = np.abs(places_of(old["places"])[:, None] - places_of(fresh["places"]))
        return bool(np.mean(apart.min(axis=1) < old["strain"]) > 0.5)
    if "around" not in fresh:
        return False
    cosines = _unit(fresh["around"]) @ _unit(old["around"]).T
    ours = np.argsort(-cosines.max(axis=1))[: np.clip(min(cosines.shape) // 2, 5, _FIRST_FORMAT_PAIRS)]
    theirs = cosines[ours].argmax(axis=1)
    here, there = places_of(fresh["places"][ours]), places_of(old["places"][theirs])
    strain = np.abs(np.abs(here[:, None] - here) - np.abs(there[:, None] - there))
    is_rigid = np.median(strain[np.triu_indices(len(ours), 1)]) < old["strain"]
    return bool(is_rigid and cosines[ours, theirs].mean() > _FIRST_FORMAT_LIKENESS)
