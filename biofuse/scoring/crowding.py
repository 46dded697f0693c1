"""The one rule by which a gallery refines a false-match rate.

A calibration is for the worst sensor known. A capture's nearest people show how much more or less crowded it
really is there, and a pair's evidence is moved by the mean of its two sides. Anyone may make it stricter.
Only the users of the capture's own sensor may make it looser, and only as far as they cover it: to all others
a newcomer looks rare, although the next user of that sensor may be very like them.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Calibration
from biofuse.scoring.evidence import evidence_of

#: Someone who matches at this rate is taken for the same person, under whatever name.
SAME_PERSON = float(evidence_of(1e-5))
#: The nearest people are this share of those compared, or this many if that is more.
_NEAREST_SHARE, _FEWEST_NEAREST = 0.05, 5
#: So many people have half a say in making a score stricter, and so many in making it looser.
_HALF_SAY_STRICTER, _HALF_SAY_LOOSER = 2, 5
#: Even many have only this much say in that, since a few users of another sensor may hide among them.
_MOST_SAY = 0.85
#: A capture's reach is the distance, in its sensor's numbers, to this share of that sensor's users.
_REACHED_SHARE = 0.4
#: It is fully covered while its reach is under the first multiple of theirs, and not at all from the second.
_COVERED, _UNCOVERED = 1.0, 1.6
#: The most that evidence may rise, at these levels. A gallery seldom holds the look-alikes who fill the far
#: tail. To it they are merely unusual, which would flatter them most.
_LEVELS, _MOST_GAINS = (1.0, 5.2), (1.6, 0.0)
_TINY = 1e-3


class Peers(NamedTuple):
    """Who used each capture's sensor, as (captures, people), and from 0 to 1 how well they cover it."""

    same_sensor: NDArray[np.bool_]
    coverage: NDArray[np.float64] | float


class Sensors:
    """Some people's sensors, each as a row of numbers. An unknown one has NaN, and so is like no other."""

    def __init__(self, people: np.ndarray) -> None:
        self._people = np.ascontiguousarray(people.T)
        self._reaches = self._reach(people)[1]

    def peers(self, captures: np.ndarray) -> Peers:
        same, reaches = self._reach(captures)
        usual = (same @ self._reaches + _TINY) / (np.count_nonzero(same, axis=1) + _TINY)
        return Peers(same, np.interp(reaches / usual, (_COVERED, _UNCOVERED), (1, 0)))

    def _reach(self, captures: np.ndarray) -> tuple[NDArray[np.bool_], np.ndarray]:
        if captures.shape[1] != len(self._people):  # the plugin knows the sensors of one side only
            captures = np.full((len(captures), len(self._people)), np.nan)
        squares = np.square(captures[:, :, None] - self._people)
        same = squares.max(axis=1) <= 1
        distances = np.sort(np.where(same, squares.sum(axis=1), np.float32(len(self._people))), axis=1)
        ranks = (np.count_nonzero(same, axis=1) * _REACHED_SHARE + 1).astype(np.intp)
        return same, np.sqrt(distances[np.arange(len(same)), np.minimum(ranks, same.shape[1] - 1)]) + _TINY


def crowding(scores: np.ndarray, calibration: Calibration, peers: Peers) -> np.ndarray:
    """A row for each capture: how much higher its evidence runs than expected, and its coverage.

    `scores` is shaped (captures, people), with minus infinity where there is none.
    """
    overall, others = _excess(scores, calibration)
    own, users = overall, others
    if not peers.same_sensor.all():
        own, users = _excess(np.where(peers.same_sensor, scores, -np.inf), calibration)
    stricter = np.maximum(overall * _say(others, _HALF_SAY_STRICTER), own * _say(users, _HALF_SAY_STRICTER))
    looser = _MOST_SAY * np.minimum(own, 0) * _say(users, _HALF_SAY_LOOSER)
    return np.array([np.maximum(stricter, 0) + looser, peers.coverage * (users > 0)]).T


def refine(evidence: np.ndarray, probes: np.ndarray, references: np.ndarray) -> NDArray[np.float64]:
    """`evidence`, shaped (probes, references), by both sides' `crowding`. The better covered counts."""
    gain = -(probes[:, :1] + references[:, 0]) / 2
    most = np.interp(evidence, _LEVELS, _MOST_GAINS) * np.maximum(probes[:, 1:], references[:, 1])
    return np.asarray(evidence + np.minimum(gain, most))


def _say(people: NDArray[np.intp], half: int) -> NDArray[np.float64]:
    return people / (people + half)


def _excess(scores: np.ndarray, calibration: Calibration) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """How far each row's nearest people lie above the highest of so many standard normals; and how many."""
    # The highest score is left out: it may be the person's own.
    ranked = np.sort(scores, axis=1)[:, -2::-1]
    others = np.count_nonzero(ranked > -np.inf, axis=1)
    counts, expected = (each[others] for each in _nearest(scores.shape[1]))
    evidence = calibration.evidence(ranked[:, : counts.max(initial=0)]).clip(-SAME_PERSON, SAME_PERSON)
    total = np.vecdot(evidence, np.arange(evidence.shape[1]) < counts[:, None])
    return total / np.maximum(counts, 1) - expected, others


@lru_cache(maxsize=16)
def _nearest(most: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each number of people up to `most`: how many are the nearest, and their expected mean evidence."""
    people = np.arange(most + 1)
    counts = np.minimum(np.maximum((people * _NEAREST_SHARE).astype(np.intp), _FEWEST_NEAREST), people)
    ranks = np.arange(counts.max())
    expected = evidence_of((ranks + 0.625) / (people[:, None] + 0.25))  # Blom's normal scores
    return counts, np.vecdot(expected, ranks < counts[:, None]) / np.maximum(counts, 1)
