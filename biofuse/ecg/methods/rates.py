"""A method ships no calibration, so its false-match rates are measured on the gallery.

They hold for the sensor and the leads on which they were measured. So each sensor has its own models and
rates, and so has each set of leads.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from biofuse.ecg.lead_sets import Codes
from biofuse.ecg.methods.arrays import Array, spread_evenly
from biofuse.ecg.methods.describing import Description
from biofuse.ecg.methods.matching import DescribedPeople, FittedRecipe, RecipeMatcher
from biofuse.ecg.methods.recipes import Recipe
from biofuse.ecg.methods.sensors import FEWEST_PEOPLE, Sensor, find_sensors
from biofuse.errors import InputError
from biofuse.plugin import Calibration
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE

FOLDS = 4
_MOST_STRANGERS_A_FOLD = 250
#: A classifier is often sure of a row that is unlike any it has seen, so the rates of an unfamiliar probe
#: are multiplied by this.
_OTHER_SENSOR = 10


def people_needed(rate: float) -> int:
    """Each person is a stranger to the other folds' people, and a rate needs three errors among those."""
    tabulated = 0.03 if 0.03 <= rate < 0.1 else 10.0 ** math.floor(math.log10(rate) + 1e-9)
    trials = ERRORS_TO_SHOW_A_RATE / tabulated / (1 - 1 / FOLDS)
    return max(
        FEWEST_PEOPLE, math.ceil(max(math.sqrt(trials + FOLDS), trials / FOLDS / _MOST_STRANGERS_A_FOLD))
    )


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
            model = FittedRecipe(
                self.recipe, len(channels), [own for at, own in enumerate(people) if at % FOLDS != fold]
            )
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
