"""Scores two prints by their best alignment: what agrees, less what should have and does not."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Batch, Features
from biofuse_fingerprint._jit import compiled
from biofuse_fingerprint.alignment import Print, liken, pair_up, rank_seeds, squared
from biofuse_fingerprint.descriptors import Neighbourhoods, unpack
from biofuse_fingerprint.geometry import CELL, COS, DIRECTION, PERIOD, QUALITY, SIN, TRUST, X, Y

#: Ridge flow is compared at every third cell.
GRID = 3
USUAL_DENSITY = 1 / 1500
DENSITY_RADIUS = 30.0


def compare(probes: Batch, references: Batch) -> NDArray[np.float64]:
    scores = np.empty((len(probes), len(references)))
    enrolled = references.prepared(_lay_out)
    for row, (ours, around) in enumerate(probes.prepared(_lay_out)):
        scores[row] = [
            score(ours, theirs, liken(around, theirs_around)) for theirs, theirs_around in enrolled
        ]
    return scores


def _lay_out(batch: Batch) -> list[tuple[Print, Neighbourhoods]]:
    return [(_print(features), unpack(features["neighbourhoods"])) for features in batch]


def _print(features: Features) -> Print:
    minutiae: NDArray[Any] = features["minutiae"].astype(np.float64)
    field = features["field"].astype(np.float32, order="C")
    places = minutiae[:, X] + 1j * minutiae[:, Y]
    quality = minutiae[:, QUALITY].copy()
    # Where minutiae are dense, some partner is near by chance.
    nearby = np.exp(-0.5 * (np.abs(places[:, None] - places) / DENSITY_RADIUS) ** 2).sum(axis=1) - 1
    density = (USUAL_DENSITY + nearby / (2 * np.pi * DENSITY_RADIUS**2)) / 2
    rows, columns = np.nonzero(field[1::GRID, 1::GRID, TRUST] > 0.1)
    grid = CELL * (GRID * (columns + 1j * rows) + 1.5 + 1.5j)
    poses = np.stack([places, np.exp(1j * minutiae[:, DIRECTION])], axis=1)
    weight = np.log(quality) / 4 - np.log(density) / 2
    return Print(poses, quality, weight, np.concatenate([places, grid]), field)


ALIGNMENTS = 3
#: An alignment is judged in full only if its pairs weigh this share of the best one's.
RIVAL_SHARE = 0.6
BEYOND_DOUBT = 25.0
PAIR_CREDIT, MISS_PENALTY = 0.36, 0.8
#: For each point of the grid that both prints show. Area alone must not make two large prints match.
OVERLAP_CREDIT, MOST_OVERLAP = 0.13, 120.0
FLOW_PENALTY, PERIOD_PENALTY = 2.5, 5.0
#: The differences, in radians and as a share, that count as half a disagreement.
FLOW_TOLERANCE, PERIOD_TOLERANCE = 0.2, 0.1
#: A minutiae template has no ridge spacing; it is taken to disagree as much as a stranger's.
UNKNOWN_PERIOD = 0.4
SMALL_OVERLAP = 3.0


@compiled
def score(ours: Print, theirs: Print, likeness: NDArray[Any]) -> float:
    seeds, rotations = rank_seeds(ours.poses, theirs.poses, likeness)
    tried = np.zeros(likeness.shape, np.bool_)
    best, most_evidence, alignments = -1e30, 0.0, 0
    for rank in range(len(seeds)):
        # The best alignment gets a second start; after that only new ones are worth the time.
        if rank > 1 and tried[seeds[rank, 0], seeds[rank, 1]]:
            continue
        rotation = np.exp(1j * np.angle(rotations[rank]))
        evidence, partner, moved = pair_up(ours, theirs, likeness, seeds[rank], rotation)
        for mine, other in enumerate(partner):
            if other >= 0:
                tried[mine, other] = True
        most_evidence = max(most_evidence, evidence)
        if evidence >= RIVAL_SHARE * most_evidence:
            credit = PAIR_CREDIT * evidence + _flow(ours, theirs, moved, rotation)
            if credit > best:
                best = max(best, credit - MISS_PENALTY * _missed(ours, theirs, partner, moved, rotation))
        alignments += 1
        if alignments == ALIGNMENTS or best > BEYOND_DOUBT:
            break
    return best


@compiled
def _at(field: NDArray[Any], place: complex) -> tuple[complex, float, float]:
    """The doubled orientation, the period and the trust at a place; outside the field there is no trust."""
    row, column = int(np.floor(place.imag / CELL)), int(np.floor(place.real / CELL))
    inside = (row >= 0) & (row < field.shape[0]) & (column >= 0) & (column < field.shape[1])
    row, column = row * inside, column * inside
    axis = complex(field[row, column, COS], field[row, column, SIN])
    return axis, field[row, column, PERIOD], field[row, column, TRUST] * inside


@compiled
def _nearest(places: NDArray[Any], target: complex) -> int:
    """The index rides in the low bits of the distance, so the search needs no branch."""
    least = 1 << 62
    for index in range(len(places)):
        least = min(least, int(squared(places[index] - target)) << 16 | index)
    return least & 0xFFFF


@compiled
def _missed(
    ours: Print, theirs: Print, partner: NDArray[Any], moved: NDArray[Any], rotation: complex
) -> float:
    """How many minutiae have no partner although the other print shows their place clearly."""
    missed = 0.0
    taken = np.zeros(len(theirs.poses), np.bool_)
    for mine, other in enumerate(partner):
        if other < 0:
            missed += ours.quality[mine] * _at(theirs.field, moved[mine])[2]
        else:
            taken[other] = True
    for other in range(len(taken)):
        if not taken[other]:
            nearest = _nearest(moved, theirs.places[other])
            back = ours.places[nearest] + (theirs.places[other] - moved[nearest]) * rotation.conjugate()
            missed += theirs.quality[other] * _at(ours.field, back)[2]
    return missed


@compiled
def _flow(ours: Print, theirs: Print, moved: NDArray[Any], rotation: complex) -> float:
    """Credit for the common area, less the share of it where ridges differ in direction or spacing."""
    area = crossed = respaced = 0.0
    our_field, their_field, places = ours.field, theirs.field, ours.places
    for place in range(len(ours.poses), len(moved)):
        axis, period, trust = _at(our_field, places[place])
        their_axis, other, their_trust = _at(their_field, moved[place])
        weight = trust * their_trust
        if weight > 0:
            angle = squared(axis * rotation * rotation - their_axis) / 4
            area += weight
            crossed += weight * angle / (angle + FLOW_TOLERANCE**2)
            if period * other > 0:
                change = (2 * (period - other) / (period + other)) ** 2
                respaced += weight * change / (change + PERIOD_TOLERANCE**2)
            else:
                respaced += weight * UNKNOWN_PERIOD
    disagreement = (FLOW_PENALTY * crossed + PERIOD_PENALTY * respaced) / (area + SMALL_OVERLAP)
    return OVERLAP_CREDIT * min(area, MOST_OVERLAP) - disagreement
