"""Lays earlier prints on a fresh one without bending them, and measures how exactly they fit.

A copy may be cut, turned, rescaled or spliced, and some part of it still fits under one affine map. Skin
stretches differently at each touch, so a second touch does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Features
from biofuse_fingerprint.descriptors import SPOT_SIGMA, SPOTS, nearness
from biofuse_fingerprint.geometry import DIRECTION, FAR, phasor, places_of, squared

#: The inner rings alone, so that a small piece of a print still looks as it did.
_NEAR = np.abs(SPOTS) < 60
#: Each two of this many likest pairs of minutiae propose a map. A second map looks for a spliced piece.
FAVOURITES, MAPS = 8, 2
#: A map is fitted again to the pairs within about each of these distances in turn, in pixels.
REACHES = (5.0, 2.5, 1.2)
#: An earlier print's ridges are kept at every so many pixels, and compared in squares of so many samples.
STEP, NEIGHBOURHOOD = 6, 5
#: Where ridges do not agree at all, they count as this many pixels apart.
MOST_SLIP, MOST_NOISE = 0.6, 0.5


class Overlays(NamedTuple):
    """Arrays indexed by the earlier print and by the map."""

    #: Their x, y and 1, times this, give our x + iy.
    maps: np.ndarray
    #: For each of their minutiae, the distance to the nearest of ours.
    misses: np.ndarray


def surroundings(minutiae: np.ndarray) -> NDArray[np.int8]:
    """For each minutia, a unit vector that says where its neighbours lie and which way they point."""
    headings = phasor(minutiae[:, DIRECTION])
    near = nearness(places_of(minutiae), headings, SPOTS[_NEAR], SPOT_SIGMA[_NEAR])
    turns = headings * headings[:, None].conj() * (1 - np.eye(len(headings), dtype=np.float32))
    rows = (near @ turns[..., None].view(np.float32)).reshape(len(headings), -1)
    return np.asarray(np.rint(127 * rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 0.1)), np.int8)


def overlay(fresh: Features, earlier: Sequence[Features]) -> Overlays:
    """By the "places" and "surroundings" of their minutiae."""
    ours = places_of(fresh["places"])
    counts = np.array([len(mark["places"]) for mark in earlier])
    present = np.arange(max(counts.max(), FAVOURITES)) < counts[:, None]
    theirs = np.full(present.shape, FAR)
    theirs[present] = places_of(np.concatenate([mark["places"] for mark in earlier]))
    around = np.concatenate([mark["surroundings"] for mark in earlier], dtype=np.float32)
    likeness = around @ fresh["surroundings"].T.astype(np.float32)
    partners, alike = np.zeros(present.shape, np.complex64), np.zeros(present.shape, np.float32)
    partners[present], alike[present] = ours[likeness.argmax(axis=1)], likeness.max(axis=1)

    found, unexplained = [], present
    for _ in range(MAPS):
        moved = _best_proposal(theirs, partners, alike, unexplained)
        found.append(_fitted(ours, theirs, present, moved))
        unexplained = unexplained & (found[-1].misses > REACHES[-1])
    return Overlays(*(np.stack(arrays, axis=1) for arrays in zip(*found, strict=True)))


def _best_proposal(
    theirs: np.ndarray, partners: np.ndarray, alike: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """Their places under the turn, scale and shift that bring most of those counted to their partners."""
    rows = np.arange(len(theirs))[:, None]
    favourites = np.argsort(-alike * counted, axis=1)[:, :FAVOURITES]
    first, second = ((rows, favourites[:, ends]) for ends in np.triu_indices(FAVOURITES, 1))
    factor = (partners[first] - partners[second]) / (theirs[first] - theirs[second] + 0.01)
    moved = (theirs[:, None] - theirs[first][..., None]) * factor[..., None] + partners[first][..., None]
    support = (counted[:, None] / (REACHES[1] ** 2 + squared(moved - partners[:, None]))).sum(axis=-1)
    # A map that shrinks the print to a point would bring many minutiae to one partner.
    return np.asarray(moved[rows[:, 0], (support * (np.abs(factor) > 0.5)).argmax(axis=1)])


def _fitted(ours: np.ndarray, theirs: np.ndarray, present: np.ndarray, moved: np.ndarray) -> Overlays:
    terms = np.stack([theirs.real, theirs.imag, np.ones(theirs.shape)], axis=-1)
    for reach in REACHES:
        gaps = _gaps(ours, moved)
        close = np.exp(-0.5 * np.minimum(squared(gaps) / reach**2, 30)) * present
        # Minutiae with no partner hold the map lightly where it is, so that it is always defined.
        weight = close + 1e-3
        weighted = (terms * (weight * present)[..., None]).swapaxes(1, 2)
        targets = (moved + gaps * close / weight)[..., None]
        maps = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(3), weighted @ targets)
        moved = (terms @ maps)[..., 0]
    return Overlays(maps[..., 0], np.where(present, np.abs(_gaps(ours, moved)), np.inf))


def _gaps(ours: np.ndarray, places: np.ndarray) -> np.ndarray:
    """From each place to the nearest of ours."""
    powers = np.stack([places.real, places.imag, np.ones(places.shape)], axis=-1, dtype=np.float32)
    closeness = powers @ np.array([ours.real, ours.imag, -squared(ours) / 2])
    return np.asarray(ours[closeness.argmax(axis=-1)] - places)


def ridges_of(grey: NDArray[np.uint8], finger: NDArray[np.bool_]) -> np.ndarray:
    """The finger's ridges at an even contrast, and their slopes across and down, along the first axis."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (9, 9), 1.6)
    detail = smooth - cv2.GaussianBlur(smooth, (9, 9), 2.0)
    power = cv2.blur(detail**2, (13, 13))
    even = detail / np.sqrt(power + 0.003 * power.mean() + 1e-6)
    slopes = (cv2.Sobel(even, -1, *way, ksize=1, scale=0.5) for way in ((1, 0), (0, 1)))
    return np.asarray(np.array([even, *slopes]) * finger)


def promise(ridges: np.ndarray, samples: np.ndarray, affine: np.ndarray) -> float:
    """Large when many of an earlier print's samples agree with the fresh ridges; negative if inverted."""
    agreement = summed(_read(ridges[0], affine, samples.shape) * samples).ravel()
    return float(agreement**2 @ agreement)


class Fit(NamedTuple):
    """A map, and arrays like the earlier print's samples that are zero where the prints do not overlap."""

    samples: np.ndarray
    affine: np.ndarray
    shared: np.ndarray
    #: How many pixels apart the ridges lie, and from 0 to 1 how little they correlate.
    slip: np.ndarray
    noise: np.ndarray


def fit_ridges(ridges: np.ndarray, samples: np.ndarray, affine: np.ndarray, steps: Sequence[int]) -> Fit:
    """Improve the map by Gauss-Newton steps, each of which weighs places by a power of their correlation."""
    rows, columns = STEP * np.indices(samples.shape, np.float32)
    terms = np.array([columns, rows, np.ones_like(rows)])
    for focus in (*steps, None):
        there = np.array([_read(channel, affine, samples.shape) for channel in ridges])
        shared = ((there[0] != 0) & (samples != 0)).astype(np.float32)
        ours, slopes, theirs = there[0] * shared, there[1:] * shared, samples * shared
        errors = theirs - ours
        noise = np.minimum((summed(errors**2) + 0.01) / (summed(ours**2 + theirs**2) + 0.01), 1)
        if focus is not None:
            gradient = (slopes[:, None] * terms).reshape(6, -1)
            weighted = gradient * np.maximum(1 - noise, 0.2).ravel() ** focus
            change = np.linalg.solve(weighted @ gradient.T + 0.01 * np.eye(6), weighted @ errors.ravel())
            affine = affine + change[:3] + 1j * change[3:]
    pull = np.hypot(*(summed(slope * errors) for slope in slopes))
    slip = np.minimum(pull / (summed((slopes**2).sum(axis=0)) + 1e-3), MOST_SLIP)
    slipped = np.where(noise < MOST_NOISE, slip, MOST_SLIP)
    return Fit(samples, affine, shared, slipped * shared, noise * shared)


def _read(channel: np.ndarray, affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    matrix = np.array([affine.real, affine.imag]) * (STEP, STEP, 1)
    return cv2.warpAffine(channel, matrix, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def summed(values: np.ndarray, side: int = NEIGHBOURHOOD) -> np.ndarray:
    """Over the square around each place."""
    return cv2.boxFilter(values, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)
