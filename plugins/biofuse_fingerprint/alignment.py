"""Lays one print on another and pairs their minutiae.

Seeds are pairs of alike minutiae that other such pairs agree with. Pairing grows from a seed under one smooth
deformation of the skin, a Gaussian process. Each pair narrows where the others may fall, and counts for the
log of how much likelier it is between captures of one finger than by chance.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse_fingerprint._jit import compiled
from biofuse_fingerprint.descriptors import Neighbourhoods

FLOW_WEIGHT, FLOW_TOLERANCE = 0.6, 0.3
#: Keeps two nearly empty neighbourhoods from looking alike.
NOISE = 0.8
CANDIDATES = 36
#: Two pairs agree when the line between them keeps its length and its angles to the minutiae.
LENGTH_SLACK, LENGTH_GROWTH = 4.0, 0.05
ANGLE_SLACK, SIDEWAYS_SLACK = 0.2, 5.0
SAME_TURN, HOPELESS = 0.75, 9.0
#: A line shorter than this says little about the rotation.
TELLING_LENGTH = 50.0


@compiled
def liken(ours: Neighbourhoods, theirs: Neighbourhoods) -> NDArray[Any]:
    """For each pair of minutiae, from 0 to 1, how alike their surroundings are where both were captured."""
    shared, flow = (ours.others @ theirs.others.T).ravel(), (ours.flow @ theirs.flow.T).ravel()
    mine, other = (ours.energy @ theirs.seen.T).ravel(), (ours.seen @ theirs.energy.T).ravel()
    seen = (ours.seen @ theirs.seen.T).ravel()
    likeness = np.empty(len(seen), np.float32)
    for pair in range(len(seen)):
        cosine = shared[pair] / np.sqrt((mine[pair] + NOISE) * (other[pair] + NOISE))
        crossing = 1 + (1 - flow[pair] / (seen[pair] + 1e-3)) / (4 * FLOW_TOLERANCE)
        likeness[pair] = (cosine + FLOW_WEIGHT) / ((1 + FLOW_WEIGHT) * crossing**4)
    return likeness.reshape(len(ours.seen), -1)


@compiled
def _favourites(likeness: NDArray[Any]) -> NDArray[Any]:
    """The best pairs among those in which one minutia is the other's closest."""
    rows, columns = likeness.shape
    partner, admirer = np.zeros(rows, np.int64), np.zeros(columns, np.int64)
    column_best = np.zeros(columns, np.float32)
    for row in range(rows):
        row_best = np.float32(0)
        for column in range(columns):
            value = likeness[row, column]
            if value > row_best:
                row_best, partner[row] = value, column
            if value > column_best[column]:
                column_best[column], admirer[column] = value, row
    pairs = [(row, partner[row]) for row in range(rows)]
    pairs += [(admirer[column], column) for column in range(columns) if partner[admirer[column]] != column]
    unlike = np.array([-np.float64(likeness[ours, theirs]) for ours, theirs in pairs])
    return np.array(pairs)[np.argsort(unlike)[:CANDIDATES]]


@compiled
def rank_seeds(
    ours: NDArray[Any], theirs: NDArray[Any], likeness: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Index pairs, best supported first, and the rotation that each implies as a complex number.

    `ours` and `theirs` have a row for each minutia: its place and its heading, both complex.
    """
    pairs = _favourites(likeness)
    alike = np.array([likeness[a, b] + 1e-6 for a, b in pairs])
    turn = np.array([theirs[b, 1] * ours[a, 1].conjugate() for a, b in pairs])
    rotation = np.array([turn[u] * alike[u] / 2 for u in range(len(pairs))])
    agreements = []
    for u in range(len(pairs)):
        for v in range(u):
            if (turn[u] * turn[v].conjugate()).real < SAME_TURN:
                continue
            line = ours[pairs[u, 0], 0] - ours[pairs[v, 0], 0]
            other = theirs[pairs[u, 1], 0] - theirs[pairs[v, 1], 0]
            length, other_length = np.sqrt(squared(line)), np.sqrt(squared(other))
            if length * other_length == 0:
                continue
            swing = other * line.conjugate() * (1 / (length * other_length))
            cost = ((length - other_length) / (LENGTH_SLACK + LENGTH_GROWTH * length)) ** 2
            if cost > HOPELESS:
                continue
            bend = squared(turn[u] - swing) + squared(turn[v] - swing)
            weight = np.exp(-0.5 * (cost + bend / (ANGLE_SLACK**2 + (SIDEWAYS_SLACK / length) ** 2)))
            agreements.append((u, v, weight))
            rotation[u] += weight * alike[v] * swing * min(length / TELLING_LENGTH, 1)
            rotation[v] += weight * alike[u] * swing * min(length / TELLING_LENGTH, 1)
    support = alike
    for _ in range(2):
        earlier, support = support, alike.copy()
        for u, v, weight in agreements:
            support[u] += alike[u] * weight * earlier[v]
            support[v] += alike[v] * weight * earlier[u]
    order = np.argsort(-support)
    return pairs[order], rotation[order]


@compiled
def squared(vector: complex) -> float:
    return vector.real * vector.real + vector.imag * vector.imag


#: Standard deviations of the deformation: a shift and a bend in pixels, and a stretch as a share.
SHIFT, BEND, STRETCH = 4.0, 6.0, 0.05
BEND_REACH = 120.0
#: A minutia is placed less surely along its ridge than across it.
ACROSS, ALONG = 2.0, 3.2
LEAST_SPREAD = float(np.log(ACROSS * ALONG))
ANGLE_SIGMA = 0.2
SEARCH_RADIUS, SEARCH_GROWTH, LEAST_COSINE = 20.0, 0.2, 0.7
LIKENESS_WEIGHT = 1.5
#: The log odds of a pair before its place is known, its minutiae's own weights aside.
PAIR_ODDS = 1.4


class Print(NamedTuple):
    """One capture as the compiled matcher reads it. Places and headings are complex."""

    #: A row for each minutia: its place and its heading.
    poses: NDArray[Any]
    quality: NDArray[Any]
    #: Each minutia's share of a pair's log odds: less where they are doubtful or crowded.
    weight: NDArray[Any]
    #: The places of the minutiae, then of a grid over the finger.
    places: NDArray[Any]
    field: NDArray[Any]


@compiled
def pair_up(
    ours: Print, theirs: Print, likeness: NDArray[Any], seed: NDArray[Any], rotation: complex
) -> tuple[float, NDArray[Any], NDArray[Any]]:
    """The evidence, each of our minutiae's partner or -1, and where each of our places falls on theirs."""
    mine, other = seed[0], seed[1]
    places, targets, poses = ours.places, theirs.places, theirs.poses
    count = len(places)
    x, y = np.empty(count, np.float32), np.empty(count, np.float32)
    variance, moved = np.empty(count), np.empty(count, np.complex128)
    for place in range(count):
        offset = (places[place] - places[mine]) * rotation
        x[place], y[place], moved[place] = offset.real, offset.imag, offset + targets[other]
        variance[place] = SHIFT**2 + BEND**2 + STRETCH**2 * squared(offset)
    candidates = _candidates(ours, theirs, likeness, moved, targets[other], rotation)
    partner, taken = np.full(len(ours.poses), -1), np.zeros(len(theirs.poses), np.bool_)
    factors = np.empty((len(ours.poses), count), np.float32)
    evidence = 0.0
    for step in range(len(factors)):
        partner[mine], taken[other] = other, True
        # One more row of the Cholesky factor conditions the deformation on the new pair.
        factor = factors[step]
        for place in range(count):
            factor[place] = _covariance(x[place], y[place], x[mine], y[mine])
        for earlier in range(step):
            shared = factors[earlier, mine]
            for place in range(count):
                factor[place] -= shared * factors[earlier, place]
        scale = 1 / np.sqrt(variance[mine] + (ACROSS**2 + ALONG**2) / 2)
        surprise = (targets[other] - moved[mine]) * scale
        for place in range(count):
            factor[place] *= scale
            moved[place] += factor[place] * surprise
            variance[place] -= factor[place] ** 2

        gain = 0.0
        for a, b, prior in candidates:
            if partner[a] < 0 and not taken[b]:
                miss = (targets[b] - moved[a]) * poses[b, 1].conjugate()
                along, across = variance[a] + ALONG**2, variance[a] + ACROSS**2
                odds = prior - 0.5 * (miss.real**2 / along + miss.imag**2 / across)
                if odds - LEAST_SPREAD > gain and (odds := odds - 0.5 * np.log(along * across)) > gain:
                    gain, mine, other = odds, a, b
        if gain == 0:
            break
        evidence += gain
    return evidence, partner, moved


@compiled
def _covariance(x: Any, y: Any, u: Any, v: Any) -> Any:
    """Of the deformation at two places, in single precision so that loops over it vectorise well."""
    single = np.float32
    apart = single(1) + ((x - u) * (x - u) + (y - v) * (y - v)) * single(BEND_REACH**-2)
    return single(SHIFT**2) + single(STRETCH**2) * (x * u + y * v) + single(BEND**2) / (apart * apart)


@compiled
def _candidates(
    ours: Print,
    theirs: Print,
    likeness: NDArray[Any],
    moved: NDArray[Any],
    origin: complex,
    rotation: complex,
) -> list[tuple[int, int, float]]:
    """The pairs that the rigid alignment leaves possible, with their log odds before place is counted."""
    found = []
    poses, our_weight, their_weight = theirs.poses, ours.weight, theirs.weight
    near = np.empty(len(poses), np.int64)
    for a, heading in enumerate(ours.poses[:, 1]):
        reach = (SEARCH_RADIUS + SEARCH_GROWTH * np.sqrt(squared(moved[a] - origin))) ** 2
        back, count = (heading * rotation).conjugate(), 0
        # No branch here: a mispredicted one costs more than the arithmetic.
        for b in range(len(poses)):
            near[count] = b
            count += (squared(moved[a] - poses[b, 0]) < reach) & ((poses[b, 1] * back).real > LEAST_COSINE)
        for index in range(count):
            b = near[index]
            # Student's t with four degrees of freedom, since directions near a core stray far.
            angle = -2.5 * np.log(1 + (1 - (poses[b, 1] * back).real) / (2 * ANGLE_SIGMA**2))
            own = our_weight[a] + their_weight[b] + LIKENESS_WEIGHT * likeness[a, b]
            found.append((a, b, PAIR_ODDS + own + angle - np.log(2 * np.pi)))
    return found
