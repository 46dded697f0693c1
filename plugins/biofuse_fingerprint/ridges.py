"""Enhancement: the ridges as a complex wave, whose phase turns once from each ridge to the next."""

from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from biofuse_fingerprint.flow import LONGEST_PERIOD, SHORTEST_PERIOD, offsets, patches
from biofuse_fingerprint.geometry import CELL, SHRINK, Flow, phasor

#: The wave's envelope is smooth, so it is sampled only every few pixels.
STEP = 4
KERNEL = 20
SIGMA_ACROSS, SIGMA_ALONG = 3.3, 3.4
ORIENTATIONS = 48
#: So many wavelets at a time stay in the processor's cache.
PLACES_AT_ONCE = 512
PERIODS = np.geomspace(SHORTEST_PERIOD, LONGEST_PERIOD, 16)
#: Spreading across ridges, as a share of spreading along them.
CROSS_COUPLING = 0.3
#: The steps to a place's neighbours: right, down, down and right, down and left.
RIGHT, DOWN = np.array([[1, 0, 1, -1], [0, 1, 1, 1]], np.float32)[..., None]
_NEXT_CORNER = [1, 2, 3, 0]


class Ridges(NamedTuple):
    """Sampled at the middle of each square of `STEP` pixels. The wave is zero along the border."""

    wave: np.ndarray
    #: The wave vector as x + iy, in radians a pixel. Reversing it conjugates the wave.
    carrier: np.ndarray


def upsample(cells: np.ndarray) -> np.ndarray:
    return cv2.resize(cells.astype(np.float32), None, fx=CELL // STEP, fy=CELL // STEP)


def enhance(relief: np.ndarray, flow: Flow) -> Ridges:
    """Filter each place with the Gabor wavelet tuned to its own ridges."""
    doubled = 2 * flow.orientation
    normal = np.arctan2(upsample(np.sin(doubled)), upsample(np.cos(doubled))) / 2 + np.pi / 2
    period, inside = upsample(flow.period), upsample(flow.clarity) > 0
    inside[[0, -1]] = inside[:, [0, -1]] = False
    turn = np.rint(normal[inside] * (ORIENTATIONS / np.pi))
    size = np.rint(np.log(period[inside] / SHORTEST_PERIOD) / float(np.log(PERIODS[1] / PERIODS[0])))
    tuning, around = (turn * len(PERIODS) + size).astype(np.intp), patches(relief, KERNEL, STEP, inside)
    filtered = np.empty((len(tuning), 2), np.float32)
    for start in range(0, len(tuning), PLACES_AT_ONCE):
        part = slice(start, start + PLACES_AT_ONCE)
        np.einsum("ijk,ik->ij", _wavelets().take(tuning[part], axis=0), around[part], out=filtered[part])
    wave = np.zeros(inside.shape, np.complex64)
    wave[inside] = filtered.view(np.complex64)[:, 0]
    return Ridges(wave, phasor(normal) * (2 * np.pi / period))


@cache
def _wavelets() -> NDArray[np.float32]:
    """Indexed by orientation and period together, by real or imaginary part, and by pixel."""
    normals = np.linspace(0, np.pi, ORIENTATIONS + 1)[:, None, None]
    turned = offsets(KERNEL) * np.exp(-1j * normals)
    envelope = np.exp(-0.5 * ((turned.real / SIGMA_ACROSS) ** 2 + (turned.imag / SIGMA_ALONG) ** 2))
    envelope /= envelope.sum(axis=-1, keepdims=True)
    wave = np.exp(-2j * np.pi * turned.real / PERIODS[:, None])
    wavelets = np.concatenate(2 * envelope * (wave - (envelope * wave).sum(axis=-1, keepdims=True)))
    return np.stack([wavelets.real, wavelets.imag], axis=1).astype(np.float32)


class Lattice:
    """The places that have ridges, and how the wave's phase advances from each to its neighbours."""

    def __init__(self, ridges: Ridges) -> None:
        self._shape, self._carrier = ridges.wave.shape, ridges.carrier.ravel()
        self._places = np.flatnonzero(ridges.wave)
        beside = self._places + (RIGHT + self._shape[1] * DOWN).astype(np.intp)
        here, there = self._carrier[self._places], self._carrier[beside]
        flipped = (here * there.conj()).real < 0
        mean = (here + there * (1 - 2 * flipped.astype(np.float32))) * 0.5
        advance, length = mean.real * RIGHT + mean.imag * DOWN, RIGHT**2 + DOWN**2
        along = 1 - advance**2 / (length * (mean.real**2 + mean.imag**2))
        weight = (CROSS_COUPLING + (1 - CROSS_COUPLING) * along**2) / length
        link = weight * phasor(-STEP * advance)

        # Each link also serves backwards. A neighbour with a reversed carrier is read from a conjugate copy.
        size, ways = ridges.wave.size, np.arange(len(beside))[:, None]
        numbers = np.full(size, len(self._places))
        numbers[self._places] = own = np.arange(len(self._places))
        count = len(self._places) + 1
        beside = numbers[beside]
        self._sources = np.zeros((2 * len(ways), count), np.intp)
        self._links = np.zeros(self._sources.shape, np.complex64)
        self._sources[: len(ways), :-1], self._links[: len(ways), :-1] = beside + count * flipped, link
        back = beside + count * (ways + len(ways))
        self._sources.ravel()[back] = own + count * flipped
        self._links.ravel()[back] = np.where(flipped, link, link.conj())
        self._links[:, -1] = 0
        self._scale = 1 / (1 + np.abs(self._links).sum(axis=0))

    def spread(self, wave: np.ndarray, rounds: int) -> np.ndarray:
        """Average the wave with its neighbours' along the flow, which bridges creases and follows curves."""
        values = np.append(wave.ravel()[self._places], np.complex64(0))
        for _ in range(rounds):
            neighbours = np.concatenate([values, values.conj()]).take(self._sources)
            neighbours *= self._links
            values = (values + neighbours.sum(axis=0)) * self._scale
        spread = np.zeros(self._shape, np.complex64)
        spread.ravel()[self._places] = values[:-1]
        return spread

    @cached_property
    def _squares(self) -> tuple[np.ndarray, ...]:
        """For each square of four places: its corners, which are reversed, its carrier, and each side's turn.

        A side's turn comes from its own two ends, so both squares that share it agree on where a zero lies.
        """
        width = self._shape[1]
        corners = self._places + np.array([0, 1, width + 1, width])[:, None]
        carriers = self._carrier[corners]
        signs = 1 - 2 * ((carriers[0] * carriers.conj()).real < 0).astype(np.float32)
        carriers *= signs
        top, right, bottom, left = (carriers + carriers[_NEXT_CORNER]) / 2
        advances = np.array([top.real, right.imag, -bottom.real, -left.imag])
        return corners, signs, top + bottom, phasor(-STEP * advances)

    def vortices(self, wave: np.ndarray) -> np.ndarray:
        """Rows of x, y and direction for the points around which the phase gains a turn: one ridge more."""
        corners, signs, mean, unwinding = self._squares
        envelope = wave.ravel().take(corners)
        envelope.imag *= signs
        # Four steps can add up to a turn only if one is over a right angle.
        steps = envelope[_NEXT_CORNER] * envelope.conj() * unwinding
        suspects = np.flatnonzero((steps.real.min(axis=0) < 0) & envelope.all(axis=0))
        charge = np.rint(np.angle(steps[:, suspects]).sum(axis=0) / (2 * np.pi))
        found, charge = suspects[charge != 0], charge[charge != 0]
        unwound = envelope[:, found]
        unwound[1:] *= unwinding[:3, found].cumprod(axis=0)
        row, column = np.divmod(self._places[found], self._shape[1])
        x, y = np.array([column, row]) + _zero(*unwound)
        middle = (STEP - SHRINK) / 2
        return np.stack([STEP * x + middle, STEP * y + middle, np.angle(-1j * charge * mean[found])], axis=1)


def _zero(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Where the plane through a unit square's corners, clockwise from the top left, is zero: x and y."""
    level, across, down = (a + b + c + d) / 2, b + c - a - d, c + d - a - b
    offsets = np.array([(level.conj() * down).imag, (across.conj() * level).imag])
    return np.asarray(np.clip(0.5 - offsets / ((across.conj() * down).imag + 1e-12), -0.25, 1.25))
