"""A method ships no calibration, so its false-match rates are measured on the gallery.

They hold for the sensor and the leads on which they were measured. So each sensor has its own models and
rates, and so has each set of leads.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from biofuse.ecg.lead_sets import Codes
from biofuse.ecg.methods.arrays import Array, spread_evenly
from biofuse.ecg.methods.describing import Description, Recorder
from biofuse.ecg.methods.matching import DescribedPeople, FittedRecipe, RecipeMatcher
from biofuse.ecg.methods.recipes import Recipe
from biofuse.errors import InputError
from biofuse.plugin import Calibration
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE

FEWEST_PEOPLE = 8
_MOST_CLUSTERED = 1000
_NEIGHBOURS = 5
#: A cluster stands apart if at most this share of its links to nearest neighbours cross its edge.
_MOST_CROSSING = 0.05
#: A beat is familiar if it lies as near to someone as this share of the people lie to someone else.
_FAMILIAR_SHARE = 0.9
FOLDS = 4
_MOST_STRANGERS_A_FOLD = 250
#: A classifier is often sure of a row that is unlike any it has seen, so the rates of an unfamiliar probe
#: are multiplied by this.
_OTHER_SENSOR = 10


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
                sides = rows[~inside], rows[inside]
                return [side[part] for side in sides for part in _clusters(beats[side])]
    return [rows]


def people_needed(rate: float) -> int:
    """Each person is a stranger to the other folds' people, and a rate needs three errors among those."""
    tabulated = 0.03 if 0.03 <= rate < 0.1 else 10.0 ** math.floor(math.log10(rate) + 1e-9)
    trials = ERRORS_TO_SHOW_A_RATE / tabulated / (1 - 1 / FOLDS)
    people = max(math.sqrt(trials + FOLDS), trials / FOLDS / _MOST_STRANGERS_A_FOLD)
    return max(FEWEST_PEOPLE, math.ceil(people))


class CalibratedMatcher(RecipeMatcher):
    """A classifier knows its own people too well to be tested on them, so each fold in turn plays strangers.

    Scores are on the scale of `calibration`, that of the commonest leads; None with too few people.
    """

    def __init__(self, recipe: Recipe, people: DescribedPeople) -> None:
        super().__init__(recipe, people)
        self._calibrations = cache(self._calibrate)
        self.calibration = self._calibrations(self.kinds[0]) if self.kinds else None

    def _rescaled(self, channels: Codes, scores: Array) -> Array:
        own = self._calibrations(channels)
        if own is None or self.calibration is None:
            return np.full_like(scores, -np.inf)
        return _converted(scores, own, self.calibration)

    def _calibrate(self, channels: Codes) -> Calibration | None:
        people = self.holders(channels)[1]
        if len(people) < FEWEST_PEOPLE:
            return None
        impostors = []
        for fold in range(FOLDS):
            enrolled = [own for at, own in enumerate(people) if at % FOLDS != fold]
            model = FittedRecipe(self.recipe, len(channels), enrolled)
            outside = people[fold::FOLDS]
            strangers = [outside[at][0] for at in spread_evenly(len(outside), _MOST_STRANGERS_A_FOLD)]
            impostors.append(model.pooled(model.row_scores(strangers)).ravel())
        scores = np.concatenate(impostors).astype(np.float32)  # those that differ by rounding are ties
        try:
            return Calibration.from_impostors(scores, cohort=0, caution=1)
        except InputError:  # the scores hardly vary
            return None


class GalleryMatcher:
    """A `CalibratedMatcher` for each sensor that enough people enrolled with. Those people are `rated`.

    Among other sensors' people, a model would tell a sensor's few users apart from the rest by the sensor
    alone, and take any stranger with that sensor for one of them. All scores are on the scale of the
    `calibration` that shows the lowest rate, which is None if no sensor has enough people.
    """

    def __init__(self, recipe: Recipe, people: DescribedPeople) -> None:
        self.recipe = recipe
        self.rated = np.zeros(len(people), dtype=bool)
        self._sensors: list[tuple[Sensor, CalibratedMatcher, Calibration]] = []
        for sensor in find_sensors(people):
            matcher = CalibratedMatcher(recipe, sensor.people)
            if matcher.calibration is not None:
                self._sensors.append((sensor, matcher, matcher.calibration))
                self.rated |= list(map(bool, sensor.people))
        self._sensors.sort(key=lambda each: each[2].lowest_rate)
        self.calibration = self._sensors[0][2] if self._sensors else None

    def scores(self, probes: Sequence[Description]) -> Array:
        """(probes, people), with minus infinity where nothing could be compared."""
        best, scale = np.full((len(probes), len(self.rated)), -np.inf), self._sensors[0][2]
        for sensor, matcher, calibration in self._sensors:
            scores = _converted(matcher.score(probes).scores, calibration, scale)
            foreign = ~np.array(list(map(sensor.is_familiar, probes)), dtype=bool)
            scores[foreign] = _doubted(scores[foreign], scale)
            best = np.maximum(best, scores)
        return best

    def vector(self, capture: Description) -> Array | None:
        """For feature fusion: after the reduction of the main sensor's commonest leads, if it has those."""
        main = self._sensors[0][1]
        rows, model = capture.matrix(main.kinds[0]), main.model(main.kinds[0])[1]
        return None if rows is None or model is None else model.vector(rows)


def _converted(scores: Array, own: Calibration, scale: Calibration) -> Array:
    """The scores of equal rate on another scale. Where fewer people gave `own`, no more than it shows."""
    if own is scale:
        return scores
    evidence = own.evidence(scores)
    if own.lowest_rate > scale.lowest_rate:
        evidence = np.minimum(evidence, -ndtri(own.lowest_rate))
    return np.where(np.isneginf(scores), scores, scale.scores(evidence))


def _doubted(scores: Array, scale: Calibration) -> Array:
    evidence = scale.evidence(scores)
    # This is the rate times _OTHER_SENSOR while that is small, and keeps the order where it is not.
    odds = _OTHER_SENSOR * ndtr(-evidence)
    rates = odds / (odds + ndtr(evidence))
    return np.where(np.isneginf(scores), scores, scale.scores(-ndtri(rates)))
