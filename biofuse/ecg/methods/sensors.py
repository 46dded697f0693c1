"""Sorts a gallery's captures by the sensor that made them.

A recorder's sampling rate and name tell most sensors apart. Those that share both may still filter or place
their electrodes differently, and then their users' beats form clusters with a gap between them.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from biofuse.ecg.methods.arrays import Array, spread_evenly
from biofuse.ecg.methods.describing import Description, Recorder
from biofuse.ecg.methods.matching import DescribedPeople

FEWEST_PEOPLE = 8
_MOST_CLUSTERED = 1000
_NEIGHBOURS = 5
#: A cluster stands apart if at most this share of its links to nearest neighbours cross its edge.
_MOST_CROSSING = 0.05
#: A beat is familiar if it lies as near to someone as this share of the people lie to someone else.
_FAMILIAR_SHARE = 0.9


class Sensor:
    """`people` holds each person's captures from this sensor; most people may have none."""

    def __init__(self, people: DescribedPeople) -> None:
        self.people = people
        self._recorders = list({each.recorder for own in people for each in own if each.recorder})
        self._beats = np.array([each.beat for own in people for each in own])

    def is_familiar(self, probe: Description) -> bool:
        """Whether its recorder and its beat are like those on which the sensor's rates were measured."""
        if probe.recorder and self._recorders and not _alike([probe.recorder], self._recorders).any():
            return False
        return bool(np.linalg.norm(self._beats - probe.beat, axis=1).min() <= self._reach)

    @cached_property
    def _reach(self) -> float:
        beats = np.array([own[0].beat for own in self.people if own])
        if not beats.size:
            return 0.0
        return float(np.quantile(NearestNeighbors(n_neighbors=1).fit(beats).kneighbors()[0], _FAMILIAR_SHARE))


def find_sensors(people: DescribedPeople) -> Iterator[Sensor]:
    for number, recorders in enumerate(_joined_recorders(people)):
        # An older template does not know its recorder, which is taken to be the commonest.
        held = recorders | {()} if number == 0 else recorders
        captures = [[each for each in own if each.recorder in held] for own in people]
        users = np.flatnonzero(list(map(bool, captures)))
        for cluster in _clusters(np.array([captures[user][0].beat for user in users])):
            members = set(users[cluster].tolist())
            yield Sensor([own if person in members else [] for person, own in enumerate(captures)])


def _joined_recorders(people: DescribedPeople) -> list[set[Recorder]]:
    """The captures' recorders, joined wherever two are alike. The set of most captures comes first."""
    captured = [each.recorder for own in people for each in own if each.recorder]
    if not captured:
        return [set()]
    distinct, counts = np.unique(captured, axis=0, return_counts=True)
    labels = connected_components(_alike(distinct, distinct))[1]
    order = np.argsort(-np.bincount(labels, counts), kind="stable")
    return [set(map(tuple, distinct[labels == label].tolist())) for label in order]


def _alike(first: ArrayLike, second: ArrayLike) -> Array:
    return np.asarray(cdist(first, second, "chebyshev") <= 1)


def _clusters(beats: Array) -> list[Array]:
    """The rows of each cluster that stands apart; usually one cluster of all the rows."""
    rows = np.arange(len(beats))
    if len(beats) < 2 * FEWEST_PEOPLE or not beats.size:
        return [rows]
    some = beats[spread_evenly(len(beats), _MOST_CLUSTERED)]
    neighbours = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(some).kneighbors(return_distance=False)
    for branch in reversed(to_tree(linkage(some, "ward"), rd=True)[1]):
        if FEWEST_PEOPLE <= branch.count <= len(some) / 2:
            inside = np.isin(np.arange(len(some)), branch.pre_order())
            if (inside[:, None] != inside[neighbours]).sum() <= _MOST_CROSSING * _NEIGHBOURS * branch.count:
                inside = inside[pairwise_distances_argmin(beats, some)]
                return [
                    side[part] for side in (rows[~inside], rows[inside]) for part in _clusters(beats[side])
                ]
    return [rows]
