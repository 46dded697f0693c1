"""Lays one print on many others at once, and pairs their minutiae.

Seeds are pairs of alike minutiae that other such pairs agree with. From a seed, two steps alternate: the
pairs give a smooth deformation of the skin, by Bayesian regression, and the deformation gives the pairs.
Each pair counts for the log of how much likelier it is between captures of one finger than by chance.

Places, headings and rotations are complex numbers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import factorial

from biofuse_fingerprint.geometry import squared

#: Seeds are chosen among this many of the likest pairs.
FAVOURITES, SEEDS, ROUNDS = 32, 4, 4
#: A pair stands out by its likeness, less this share of the best that each of its minutiae has.
RIVALRY = 0.35
#: Two pairs agree when the line between them keeps its length and its angles to the minutiae.
LENGTH_SLACK, LENGTH_GROWTH = 4.0, 0.05
ANGLE_SLACK, SIDEWAYS_SLACK = 0.2, 5.0
#: A line shorter than this says little about the rotation.
TELLING_LENGTH = 50.0
#: Standard deviations of the deformation: a shift and a bend in pixels, and a stretch as a share.
SHIFT, BEND, STRETCH = 10.0, 10.0, 0.05
BEND_REACH = 65.0
#: The bend is a sum of these powers of x and y under a Gaussian: the first terms of a Gaussian process.
POWERS = np.array([(x, y) for x in range(4) for y in range(4 - x)])
_NORMS = np.sqrt(factorial(POWERS).prod(axis=1, keepdims=True))
#: A minutia is placed less surely along its ridge than across it.
ACROSS, ALONG = 2.0, 3.2
SCATTER = (ACROSS**2 + ALONG**2) / 2
ANGLE_SIGMA = 0.2
LIKENESS_WEIGHT = 1.5
#: The log odds of a pair before its place is known, its minutiae's own weights aside.
PAIR_ODDS = -0.4
#: How steeply a pair's sureness rises with its log odds.
STEEPNESS = 0.75


class Poses(NamedTuple):
    """The minutiae of one print, or a row for each of many. Padding lies far away."""

    places: np.ndarray
    headings: np.ndarray
    #: Each minutia's share of a pair's log odds: less where they are doubtful or crowded.
    weights: np.ndarray


class Alignment(NamedTuple):
    """Arrays indexed by the other print, by the seed and, for the pairs, by our minutia.

    Our place `p` falls on their `(p + deformation @ bends(p)) * rotation + shift`.
    """

    rotation: np.ndarray
    shift: np.ndarray
    deformation: np.ndarray
    #: Positions in the other prints' minutiae laid end to end, and from 0 to 1 how sure each pair is.
    partners: np.ndarray
    sureness: np.ndarray
    #: The log likelihood ratio of all the pairs together.
    evidence: np.ndarray


def bends(places: np.ndarray, centre: complex) -> np.ndarray:
    """For each term of the deformation, how far it moves each place when at its usual size."""
    offset = places - centre
    x, y = _parts(offset / BEND_REACH)
    powers = np.vander(x, 4, True).T[POWERS[:, 0]] * np.vander(y, 4, True).T[POWERS[:, 1]]
    smooth = BEND * np.exp(-0.5 * np.minimum(x**2 + y**2, 30)) * powers / _NORMS
    return np.vstack([np.full(len(x), SHIFT), *_parts(STRETCH * offset), smooth], dtype=np.float32)


def align(ours: Poses, terms: np.ndarray, theirs: Poses, likeness: np.ndarray) -> Alignment:
    """`terms` are our minutiae's `bends`. `likeness` is indexed by print, their minutia and our minutia."""
    prints, width, count = likeness.shape
    rotation, shift, partners, sureness = _seeds(ours, theirs, likeness)
    places, headings, weights = (array.ravel() for array in theirs)
    turned, firsts = ours.headings * rotation, width * np.arange(prints)[:, None, None]
    # The log odds of every pairing are, near enough to choose by, a product of these two matrices.
    sought = np.stack([squared(places), *_parts(places), *_parts(headings), weights])
    sought = np.ascontiguousarray(sought.reshape(-1, prints, 1, width).transpose(1, 2, 0, 3))
    seeking = np.ones((*turned.shape, 6), np.float32)
    seeking[..., 3], seeking[..., 4] = _parts(turned * (0.5 / ANGLE_SIGMA**2))

    skin = _Skin(terms)
    gaps = (places[partners] - shift) * rotation.conj() - ours.places
    for _ in range(ROUNDS):
        moves, variance = skin.predict(gaps, sureness)
        expected, sharpness = (ours.places + moves) * rotation + shift, 1 / (variance + SCATTER)
        seeking[..., 0] = -0.5 * sharpness
        seeking[..., 1], seeking[..., 2] = _parts(expected * sharpness)
        partners = firsts + (seeking @ sought).argmax(axis=-1)

        there, back = places[partners], headings[partners].conj()
        # Student's t with four degrees of freedom, since directions near a core stray far.
        angle = -2.5 * np.log(1 + (1 - (turned * back).real) / (2 * ANGLE_SIGMA**2))
        alike = likeness.ravel()[partners * count + np.arange(count)]
        prior = PAIR_ODDS + ours.weights + weights[partners] + LIKENESS_WEIGHT * alike + angle
        odds = prior + _closeness((there - expected) * back, variance)
        sureness = (0.5 + 0.5 * np.tanh(STEEPNESS * odds)) * _likeliest(partners, odds, len(places))
        gaps = (there - shift) * rotation.conj() - ours.places

    deformation, cost = skin.fit(gaps, sureness)
    odds = prior + _closeness((gaps - deformation @ terms) * rotation * back, np.float32(0))
    return Alignment(rotation, shift, deformation, partners, sureness, (sureness * odds).sum(axis=-1) - cost)


class _Skin:
    """Regresses the gaps between paired minutiae on the terms of the deformation."""

    def __init__(self, terms: np.ndarray) -> None:
        self._terms = terms
        self._products = (terms[:, None] * terms).reshape(len(terms) ** 2, -1)
        self._prior = np.eye(len(terms), dtype=np.float32)

    def predict(self, gaps: np.ndarray, sureness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each minutia's move and its variance by the other pairs alone, so that none vouches for itself."""
        information, pull = self._equations(gaps, sureness)
        covariance = np.linalg.inv(information)
        moves = (covariance @ pull).view(np.complex64)[..., 0] @ self._terms
        variance = covariance.reshape(*gaps.shape[:2], -1) @ self._products
        without = 1 / np.maximum(1 - sureness * variance / SCATTER, 1e-3)
        return gaps + (moves - gaps) * without, variance * without

    def fit(self, gaps: np.ndarray, sureness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest deformation, and the log likelihood that its size and its freedom cost."""
        information, pull = self._equations(gaps, sureness)
        deformation = np.linalg.solve(information, pull).view(np.complex64)[..., 0]
        return deformation, 0.5 * squared(deformation).sum(axis=-1) + np.linalg.slogdet(information)[1]

    def _equations(self, gaps: np.ndarray, sureness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = sureness / SCATTER
        gained = precision @ self._products.T
        information = self._prior + gained.reshape(*gaps.shape[:2], *self._prior.shape)
        return information, self._terms @ (precision * gaps)[..., None].view(np.float32)


def _closeness(miss: np.ndarray, variance: Any) -> np.ndarray:
    """The log density of a miss, given along and across the partner's heading."""
    along, across = variance + ALONG**2, variance + ACROSS**2
    return np.asarray(-0.5 * (miss.real**2 / along + miss.imag**2 / across + np.log(along * across)))


def _likeliest(partners: np.ndarray, odds: np.ndarray, total: int) -> NDArray[np.bool_]:
    """Of several minutiae that claim one partner, only the likeliest keeps it."""
    claims = partners + total * np.arange(SEEDS)[:, None]
    best = np.full(total * SEEDS, -np.inf, np.float32)
    np.maximum.at(best, claims.ravel(), odds.ravel())
    return np.asarray(odds == best[claims])


def _parts(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return vectors.real, vectors.imag


def _favourites(likeness: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each print, their minutia and ours in the pairs that stand out most, best first."""
    rivals = likeness.max(axis=1, keepdims=True) + likeness.max(axis=2, keepdims=True)
    cost = np.where(likeness > 0, RIVALRY * rivals - likeness, 1).reshape(len(likeness), -1)
    best = np.argpartition(cost, FAVOURITES - 1)[:, :FAVOURITES]
    order = np.take_along_axis(cost, best, axis=1).argsort()
    return np.divmod(np.take_along_axis(best, order, axis=1), likeness.shape[2])


def _seeds(ours: Poses, theirs: Poses, likeness: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each print and seed: the rotation, the shift, and our minutiae's first partners and sureness."""
    prints, width, count = likeness.shape
    rows = np.arange(prints)[:, None]
    other, mine = _favourites(likeness)
    alike = likeness[rows, other, mine]
    here, there = ours.places[mine], theirs.places[rows, other]
    turn = theirs.headings[rows, other] * ours.headings[mine].conj()

    line, their_line = here[:, :, None] - here[:, None], there[:, :, None] - there[:, None]
    length, their_length = np.abs(line) + 1e-3, np.abs(their_line) + 1e-3
    swing = their_line * line.conj() * (1 / (length * their_length))
    bend = 2 - (turn.conj()[:, :, None] * swing).real * 2
    cost = ((length - their_length) / (LENGTH_SLACK + LENGTH_GROWTH * length)) ** 2
    cost += (bend + bend.swapaxes(1, 2)) / (ANGLE_SLACK**2 + (SIDEWAYS_SLACK / length) ** 2)
    agreement = np.exp(np.maximum(-0.5 * cost, -20)) * (length > 1)
    support = alike
    for _ in range(2):
        support = alike * (1 + (agreement @ support[..., None])[..., 0])

    seeds = np.empty((prints, SEEDS), np.intp)
    left = support
    for rank in range(SEEDS):
        seeds[:, rank] = seed = left.argmax(axis=1)
        # The next seed should start another alignment, not this one again.
        left = left * (1 - agreement[rows[:, 0], seed]) ** 4 * (np.arange(FAVOURITES) != seed[:, None])
    agreeing = agreement[rows, seeds]
    votes = agreeing * alike[:, None] * np.minimum(length[rows, seeds] / TELLING_LENGTH, 1)
    rotation = (turn * alike)[rows, seeds] / 2 + (votes * swing[rows, seeds]).sum(axis=-1) + 1e-9
    rotation /= np.abs(rotation)
    shift = there[rows, seeds] - here[rows, seeds] * rotation

    ranks = np.arange(SEEDS)
    agreeing[rows, ranks, seeds] = 1
    sureness = np.zeros((prints, SEEDS, count + 1), np.float32)
    partners = np.zeros(sureness.shape, np.intp)
    # Pairs that disagree are written to a spare column.
    at = rows[..., None], ranks[:, None], np.where(agreeing > 0.1, mine[:, None], count)
    sureness[at], partners[at] = np.sqrt(agreeing), (width * rows + other)[:, None]
    return rotation[..., None], shift[..., None], partners[..., :-1], sureness[..., :-1]
