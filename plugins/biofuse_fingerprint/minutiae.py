"""Finds minutiae in the ridge wave, whose phase turns once a ridge, and says how far each can be trusted."""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from biofuse_fingerprint._jit import compiled
from biofuse_fingerprint.flow import LONGEST_PERIOD, SHORTEST_PERIOD, Flow, Relief, blur
from biofuse_fingerprint.geometry import CELL, DIRECTION, X, Y

#: The wave's envelope is smooth, so it is sampled only every few pixels.
STEP = 4
KERNEL = 24
SIGMA_ACROSS, SIGMA_ALONG = 3.3, 3.4
ORIENTATIONS = 48
PERIODS = np.geomspace(SHORTEST_PERIOD, LONGEST_PERIOD, 16)
#: Spreading across ridges, as a share of spreading along them.
CROSS_COUPLING = 0.3
#: Right, down, down and right, down and left.
NEIGHBOURS = ((1, 0), (0, 1), (1, 1), (-1, 1))
ROUNDS = 2
#: A true minutia outlasts this much more smoothing; a speck or a pore does not.
FURTHER_ROUNDS = 4
DRIFT = 8.0
#: Trust rises from none to full over these distances from the edge, and these strengths of the wave.
EDGE_PIXELS = (0.0, 14.0)
STRENGTH = (0.25, 0.65)
#: Noise makes minutiae in clusters, mostly as opposed pairs.
CROWD_RADIUS = 16.0
CROWDING_PENALTY = 0.4
LEAST_QUALITY = 0.1
MOST_CANDIDATES = 600


def ramp(values: Any, low: float, high: float) -> NDArray[Any]:
    return np.asarray(np.clip((values - low) / (high - low), 0, 1))


def find_minutiae(relief: Relief, flow: Flow) -> tuple[NDArray[Any], NDArray[Any]]:
    """The minutiae, and for each cell how far minutiae there, or their absence, can be trusted."""
    wave, carrier = enhance(relief.pixels, flow)
    wave = spread(wave, carrier, ROUNDS)
    inside = np.pad(upsample(flow.clarity > 0) > 0.5, 1).astype(np.uint8)
    depth = STEP * cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1]
    trust = ramp(depth, *EDGE_PIXELS) * ramp(blur(np.abs(wave), 2.0), *STRENGTH)

    found, lasting = vortices(wave, carrier), vortices(spread(wave, carrier, FURTHER_ROUNDS), carrier)
    quality = trust[(found[:, Y] // STEP).astype(int), (found[:, X] // STEP).astype(int)]
    best = np.argsort(-quality, kind="stable")[:MOST_CANDIDATES]
    found, quality = found[best], quality[best]
    squared, cosine = _relations(found, lasting)
    quality *= 0.3 + 0.7 * (np.exp(-0.5 * squared / DRIFT**2) * (cosine > 0)).max(axis=1, initial=0)
    squared, cosine = _relations(found, found)
    quality /= 1 + CROWDING_PENALTY * (
        (np.exp(-0.5 * squared / CROWD_RADIUS**2) * (1.5 - cosine)).sum(axis=1) - 0.5
    )
    cells = cv2.resize(trust, None, fx=STEP / CELL, fy=STEP / CELL, interpolation=cv2.INTER_AREA)
    return np.c_[found, quality][quality >= LEAST_QUALITY], cells


def _relations(ours: NDArray[Any], theirs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each pair, the squared distance and the cosine of the angle between their directions."""
    offset = ours[:, None].astype(np.float32) - theirs.astype(np.float32)
    return offset[..., X] ** 2 + offset[..., Y] ** 2, np.cos(offset[..., DIRECTION])


class Ridges(NamedTuple):
    """Sampled at the middle of each square of `STEP` pixels."""

    wave: NDArray[Any]
    #: The wave vector as x + iy, in radians a pixel. Reversing it conjugates the wave.
    carrier: NDArray[Any]


def upsample(cells: NDArray[Any]) -> NDArray[Any]:
    return cv2.resize(cells.astype(np.float32), None, fx=CELL // STEP, fy=CELL // STEP)


def enhance(relief: NDArray[Any], flow: Flow) -> Ridges:
    """Filter each place with the Gabor wavelet tuned to its own ridges."""
    doubled = 2 * flow.orientation
    normal = np.arctan2(upsample(np.sin(doubled)), upsample(np.cos(doubled))) / 2 + np.pi / 2
    period = upsample(flow.period)
    turn = np.rint(normal * (ORIENTATIONS / np.pi)).astype(np.intp)
    size = np.rint(np.log(period / PERIODS[0]) / np.log(PERIODS[1] / PERIODS[0])).astype(np.intp)
    padded = np.pad(relief, (KERNEL - STEP) // 2)
    wave = _filter(padded, _wavelets(), turn, size, upsample(flow.clarity) > 0)
    return Ridges(wave, (np.cos(normal) + 1j * np.sin(normal)) * (2 * np.pi / period))


@cache
def _wavelets() -> NDArray[np.float32]:
    """Indexed by orientation, period, real or imaginary part, and pixel."""
    offsets = np.arange(KERNEL) - (KERNEL - 1) / 2
    normals = np.linspace(0, np.pi, ORIENTATIONS + 1)[:, None, None]
    turned = (offsets + 1j * offsets[:, None]).ravel() * np.exp(-1j * normals)
    envelope = np.exp(-0.5 * ((turned.real / SIGMA_ACROSS) ** 2 + (turned.imag / SIGMA_ALONG) ** 2))
    envelope /= envelope.sum(axis=-1, keepdims=True)
    wave = np.exp(-2j * np.pi * turned.real / PERIODS[:, None])
    wavelets = 2 * envelope * (wave - (envelope * wave).sum(axis=-1, keepdims=True))
    return np.stack([wavelets.real, wavelets.imag], axis=2).astype(np.float32)


@compiled
def _filter(
    padded: NDArray[Any], wavelets: NDArray[Any], turn: NDArray[Any], size: NDArray[Any], inside: NDArray[Any]
) -> NDArray[Any]:
    wave = np.zeros(inside.shape, np.complex64)
    patch = np.empty(KERNEL * KERNEL, np.float32)
    for row, column in np.argwhere(inside):
        for down in range(KERNEL):
            line = padded[row * STEP + down, column * STEP :]
            for across in range(KERNEL):
                patch[down * KERNEL + across] = line[across]
        wavelet = wavelets[turn[row, column], size[row, column]]
        real = imaginary = np.float32(0)
        for pixel in range(KERNEL * KERNEL):
            real += patch[pixel] * wavelet[0, pixel]
            imaginary += patch[pixel] * wavelet[1, pixel]
        wave[row, column] = complex(real, imaginary)
    return wave


@compiled
def spread(wave: NDArray[Any], carrier: NDArray[Any], rounds: int) -> NDArray[Any]:
    """Average the wave with its neighbours' along the flow, which bridges creases and follows curves."""
    height, width = wave.shape
    places = np.argwhere(wave[:-1, 1:-1] != 0)
    links = np.zeros((len(places), len(NEIGHBOURS)), np.complex64)
    flipped = np.zeros(links.shape, np.bool_)
    total = np.ones((height, width), np.float32)
    for index, (row, left) in enumerate(places):
        for way, (across, down) in enumerate(NEIGHBOURS):
            here, there = carrier[row, left + 1], carrier[row + down, left + 1 + across]
            flipped[index, way] = (here * there.conjugate()).real < 0
            mean = (here - there if flipped[index, way] else here + there) / 2
            advance = mean.real * across + mean.imag * down
            squared = across * across + down * down
            along = 1 - advance**2 / (squared * (mean.real**2 + mean.imag**2))
            weight = (CROSS_COUPLING + (1 - CROSS_COUPLING) * along**2) / squared
            links[index, way] = weight * np.exp(-1j * STEP * advance)
            total[row, left + 1] += weight
            total[row + down, left + 1 + across] += weight
    for _ in range(rounds):
        summed = wave.copy()
        for index, (row, left) in enumerate(places):
            for way, (across, down) in enumerate(NEIGHBOURS):
                link, flip = links[index, way], flipped[index, way]
                theirs = wave[row + down, left + 1 + across]
                ours = wave[row, left + 1] * link.conjugate()
                summed[row, left + 1] += link * (theirs.conjugate() if flip else theirs)
                summed[row + down, left + 1 + across] += ours.conjugate() if flip else ours
        wave = summed * (np.float32(1) / total)
    return wave


@compiled
def vortices(wave: NDArray[Any], carrier: NDArray[Any]) -> NDArray[Any]:
    """Rows of x, y and direction for the points around which the phase gains a turn: one ridge more."""
    found = []
    corners = ((0, 0), (1, 0), (1, 1), (0, 1))
    envelope = np.empty(4, np.complex128)
    for row, column in np.argwhere(wave[:-1, :-1] != 0):
        first, mean = carrier[row, column], 0j
        for corner, (across, down) in enumerate(corners):
            value, local = wave[row + down, column + across], carrier[row + down, column + across]
            flip = (first * local.conjugate()).real < 0
            envelope[corner] = value.conjugate() if flip else value
            mean += (-local if flip else local) / 4
        right, below = np.exp(-1j * STEP * mean.real), np.exp(-1j * STEP * mean.imag)
        a, b, c, d = envelope[0], envelope[1] * right, envelope[2] * right * below, envelope[3] * below
        charge = _crossing(a, b) + _crossing(b, c) + _crossing(c, d) + _crossing(d, a)
        if charge and a * b * c * d != 0:
            # The zero lies nearest the weakest corners.
            pull = 1 / np.abs(envelope)
            x = column + 0.5 + (pull[1] + pull[2]) / pull.sum()
            y = row + 0.5 + (pull[2] + pull[3]) / pull.sum()
            found.append((STEP * x - 0.5, STEP * y - 0.5, np.angle(-1j * charge * mean)))
    return np.array(found) if found else np.empty((0, 3))


@compiled
def _crossing(start: complex, end: complex) -> int:
    """How a step between two values crosses the positive real axis: summed round a loop, its winding."""
    turn = (end * start.conjugate()).imag
    return int(start.imag <= 0 < end.imag and turn > 0) - int(end.imag <= 0 < start.imag and turn < 0)
