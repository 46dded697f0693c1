"""Scores two prints by their best alignment: what agrees, less what should have and does not."""

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Batch, Features
from biofuse_fingerprint import geometry
from biofuse_fingerprint.alignment import FAVOURITES, Alignment, Poses, align, bends
from biofuse_fingerprint.descriptors import MOST_MINUTIAE, liken, unpack
from biofuse_fingerprint.flow import straightness
from biofuse_fingerprint.geometry import CELL, COS, PERIOD, QUALITY, SIN, TRUST, squared

PRINTS_AT_ONCE = 32
USUAL_DENSITY, DENSITY_RADIUS = 1 / 1500, 30.0
PAIR_CREDIT = 0.33
#: For each minutia that lacks a partner, and what it costs more in sound prints, where fewer are false.
MISS_PENALTY, SOUND_MISS_PENALTY = 0.6, 0.4
#: Ridge flow is compared at every third cell.
GRID = 3
#: For each point of that grid that both prints show. Many fingers flow alike, so the credit has a limit,
#: and is given only for as much area as has minutiae that could have told the prints apart.
OVERLAP_CREDIT, MOST_OVERLAP, OVERLAP_PER_MINUTIA = 0.17, 92.0, 9.0
FLOW_PENALTY, PERIOD_PENALTY = 4.0, 8.0
#: For a common area whose ridges are all parallel, as some part of every finger's are.
PARALLEL_PENALTY = 1.0
STEADINESS_SIGMA = 1.5
#: The differences, in radians and as a share, that count as half a disagreement.
FLOW_TOLERANCE, PERIOD_TOLERANCE = 0.2, 0.1
#: A minutiae template has no ridge spacing; it is taken to disagree as much as a stranger's.
UNKNOWN_PERIOD = 0.4
SMALL_OVERLAP = 3.0
#: A print with fewer minutiae than this has little to contradict a stranger with, and pays up to this for it.
ENOUGH_MINUTIAE, SCARCITY_PENALTY = 28, 2.0
#: A flat print seldom has more true minutiae. Among more, chance finds better alignments, so a score loses up
#: to this share of its lead over a stranger's.
MANY_MINUTIAE, EXCESS_DISCOUNT = 80, 0.55
#: Scratches and the last user's print show at the same pixels of every picture. Two pictures are not trusted
#: if so many of their minutiae coincide, while more than these shares of the minutiae and ridges differ.
SAME_PIXEL, FEWEST_UNMOVED, MOST_MISSED, MOST_CROSSING = 3.0, 1.5, 0.3, 0.04
#: So many minutiae without a partner are a difference whatever their share, and however the ridges run.
MANY_MISSED = 20.0
#: Ridges cross when the sine of their angle, squared, is above this: 25 degrees.
CROSSING = 0.18
STRANGERS_SCORE = -5.0


def compare(probes: Batch, references: Batch) -> NDArray[np.float64]:
    scores = np.empty((len(probes), len(references)))
    for columns, theirs in references.prepared(_in_blocks):
        described = theirs.neighbourhoods.reshape(theirs.quality.size, -1).astype(np.float32)
        for row, ours in enumerate(probes.prepared(_as_probes)):
            likeness = liken(ours.neighbourhoods, described).reshape(*theirs.quality.shape, -1)
            likeness[theirs.quality == 0] = 0
            scores[row, columns] = _score(ours, theirs, align(ours.poses, ours.terms, theirs.poses, likeness))
    return scores


class Prints:
    """Some captures in arrays with a row for each, padded with minutiae of no quality to at least `width`."""

    def __init__(self, captures: list[Features], width: int = 0) -> None:
        counts = np.array([len(each["minutiae"]) for each in captures])
        present = np.arange(max(width, counts.max())) < counts[:, None]
        described = unpack(np.concatenate([each["neighbourhoods"] for each in captures]))
        self.neighbourhoods = np.zeros((*present.shape, described.shape[1]), np.int8)
        self.neighbourhoods[present] = described
        minutiae = np.zeros((*present.shape, 4), np.float32)
        minutiae[present] = np.concatenate([each["minutiae"] for each in captures])
        self.quality = minutiae[..., QUALITY]
        self.scarcity = np.maximum(1 - counts / ENOUGH_MINUTIAE, 0)
        self.excess = np.interp(counts, (MANY_MINUTIAE, MOST_MINUTIAE), (0, 1))
        self.mean_quality = np.array([each["minutiae"][:, QUALITY].mean() for each in captures])[:, None]

        # Where minutiae are dense, some partner is near by chance.
        places = np.where(present, geometry.places_of(minutiae), geometry.FAR)
        apart = np.minimum(squared(places[:, :, None] - places[:, None]) / DENSITY_RADIUS**2, 40)
        nearby = np.exp(-0.5 * apart).sum(axis=1) - 1
        density = (USUAL_DENSITY + nearby / (2 * np.pi * DENSITY_RADIUS**2)) / 2
        weights = np.log(self.quality + 1e-9) / 4 - np.log(density) / 2
        self.poses = Poses(places, geometry.phasor(minutiae[..., geometry.DIRECTION]), weights)

        shapes = np.array([each["field"].shape[:2] for each in captures])
        self._rows, self._columns = shapes.T[..., None, None]
        self._starts = (self._rows * self._columns).cumsum(axis=0) - self._rows * self._columns
        cells = [each["field"].reshape(-1, 4) for each in captures]
        self._cells = np.concatenate([*cells, np.zeros((1, 4), np.float16)])

    def field_at(self, places: np.ndarray, channels: int | slice = slice(None)) -> np.ndarray:
        """Each print's field at its own places. Outside it there is no trust."""
        row, column = (np.floor(axis / CELL).astype(np.intp) for axis in (places.imag, places.real))
        inside = (row >= 0) & (row < self._rows) & (column >= 0) & (column < self._columns)
        cells = self._cells.take(np.where(inside, self._starts + row * self._columns + column, -1), axis=0)
        return np.asarray(cells[..., channels], np.float32)


class Overlay:
    """One capture, ready to be deformed onto others."""

    def __init__(self, features: Features) -> None:
        self.print = Prints([features])
        self.poses = Poses(*(array[0] for array in self.print.poses))
        self.neighbourhoods = self.print.neighbourhoods[0].astype(np.float32)
        field = features["field"][1::GRID, 1::GRID].astype(np.float32)
        rows, columns = np.indices(field.shape[:2], np.float32)
        grid = (CELL * (GRID * (columns + 1j * rows) + 1.5 + 1.5j)).ravel()
        terms = bends(np.concatenate([self.poses.places, grid]), self.poses.places.mean())
        self.terms, self.grid_terms = terms[:, : -len(grid)].copy(), terms[:, -len(grid) :].copy()
        self.grid_shape = field.shape[:2]
        self.seen = np.flatnonzero(field[..., TRUST] > 0.1)
        self.grid, self.field = grid[self.seen], field.reshape(-1, 4)[self.seen]
        # Around a core the flow changes from cell to cell, so a difference there means little.
        straight = straightness(features["field"], STEADINESS_SIGMA)
        self.steadiness = straight[1::GRID, 1::GRID].flat[self.seen] ** 2


def _as_probes(batch: Batch) -> list[Overlay]:
    return [Overlay(features) for features in batch]


def _in_blocks(batch: Batch) -> list[tuple[np.ndarray, Prints]]:
    """Prints with about as many minutiae go together, so that little is padding."""
    order = np.argsort([len(features["minutiae"]) for features in batch])
    blocks = np.array_split(order, len(batch) // PRINTS_AT_ONCE + 1)
    return [(block, Prints([batch[index] for index in block], FAVOURITES)) for block in blocks if len(block)]


def _score(ours: Overlay, theirs: Prints, laid: Alignment) -> np.ndarray:
    moves = laid.deformation @ ours.grid_terms
    shown, missed = _minutiae(ours, theirs, laid, moves)
    area, crossing, disagreement = _flow(ours, theirs, laid, moves)
    soundness = np.minimum((ours.print.mean_quality + theirs.mean_quality) / (2 * geometry.SOUND_QUALITY), 1)
    pairs = PAIR_CREDIT * np.minimum(soundness * laid.evidence, laid.evidence)
    overlap = OVERLAP_CREDIT * np.minimum(np.minimum(area, MOST_OVERLAP), OVERLAP_PER_MINUTIA * shown)
    misses = (MISS_PENALTY + SOUND_MISS_PENALTY * soundness) * missed
    scores = pairs + overlap - misses - disagreement
    differs = (missed > MANY_MISSED) | (missed > MOST_MISSED * shown) & (crossing > MOST_CROSSING * area)
    is_dirty = (differs & (_unmoved(ours, theirs, laid) >= FEWEST_UNMOVED)).any(axis=1)
    best = np.minimum(scores.max(axis=1), np.where(is_dirty, STRANGERS_SCORE, np.inf))
    best -= EXCESS_DISCOUNT * (ours.print.excess + theirs.excess) / 2 * np.maximum(best - STRANGERS_SCORE, 0)
    return np.asarray(best - SCARCITY_PENALTY * np.maximum(ours.print.scarcity, theirs.scarcity))


def _unmoved(ours: Overlay, theirs: Prints, laid: Alignment) -> np.ndarray:
    """How many pairs lie at the same pixel of both pictures."""
    apart = squared(theirs.poses.places.ravel()[laid.partners] - ours.poses.places)
    return np.asarray((laid.sureness * (apart < SAME_PIXEL**2)).sum(axis=-1))


def _minutiae(
    ours: Overlay, theirs: Prints, laid: Alignment, moves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many minutiae lie where the other print is clear, and how many of those have no partner."""
    moved = (ours.poses.places + laid.deformation @ ours.terms) * laid.rotation + laid.shift
    shown = ours.print.quality * theirs.field_at(moved, TRUST)
    # The way back is the rigid one, less the move of the nearest point of the grid.
    back = (theirs.poses.places[:, None] - laid.shift) * laid.rotation.conj()
    row, column = ((axis / (GRID * CELL)).astype(np.intp) for axis in (back.imag, back.real))
    back -= np.take_along_axis(moves, np.ravel_multi_index((row, column), ours.grid_shape, "clip"), axis=-1)
    their_shown = theirs.quality[:, None] * ours.print.field_at(back, TRUST)
    partners_shown = np.take_along_axis(their_shown, laid.partners % back.shape[-1], axis=-1)
    paired = (shown + partners_shown) * laid.sureness
    total = shown.sum(axis=-1) + their_shown.sum(axis=-1)
    return total, total - paired.sum(axis=-1)


def _flow(ours: Overlay, theirs: Prints, laid: Alignment, moves: np.ndarray) -> tuple[np.ndarray, ...]:
    """The common area, the part where ridges cross, and the penalty for how they differ or are plain."""
    there = theirs.field_at((ours.grid + moves[..., ours.seen]) * laid.rotation + laid.shift)
    axis = (ours.field[:, COS] + 1j * ours.field[:, SIN]) * laid.rotation**2
    angle = np.maximum(1 - axis.real * there[..., COS] - axis.imag * there[..., SIN], 0) / 2
    period, other = ours.field[:, PERIOD], there[..., PERIOD]
    change = (2 * (period - other) / (period + other + 1e-6)) ** 2
    respaced = np.where(period * other > 0, change / (change + PERIOD_TOLERANCE**2), UNKNOWN_PERIOD)
    penalty = FLOW_PENALTY * angle / (angle + FLOW_TOLERANCE**2) + PERIOD_PENALTY * respaced
    weight = ours.field[:, TRUST] * there[..., TRUST]
    area = weight.sum(axis=-1)
    parallel = np.abs((weight * axis).sum(axis=-1)) / (area + 1e-6)
    disagreement = (weight * ours.steadiness * penalty).sum(axis=-1) / (area + SMALL_OVERLAP)
    crossing = (weight * (angle > CROSSING)).sum(axis=-1)
    return area, crossing, disagreement + PARALLEL_PENALTY * parallel
