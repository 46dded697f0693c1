"""False-match rates for a recipe, from the gallery alone."""

import math
from functools import cache

import numpy as np

from biofuse.ecg.methods.matching.enrolled import Described, Enrolled
from biofuse.ecg.methods.matching.model import Model
from biofuse.ecg.methods.recipes import Recipe
from biofuse.ecg.methods.rows import Array, spread_evenly
from biofuse.ecg.pairing import Codes
from biofuse.errors import InputError
from biofuse.plugin import Calibration
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.scoring.evidence import evidence_of

FOLDS = 4
FEWEST_PEOPLE = 8
_MOST_STRANGERS_A_FOLD = 250


def people_needed(rate: float) -> int:
    """Each person is a stranger to the other folds' people, and a rate needs three errors among those."""
    tabulated = 0.03 if 0.03 <= rate < 0.1 else 10.0 ** math.floor(math.log10(rate) + 1e-9)
    trials = ERRORS_TO_SHOW_A_RATE / tabulated / (1 - 1 / FOLDS)
    return max(
        FEWEST_PEOPLE, math.ceil(max(math.sqrt(trials + FOLDS), trials / FOLDS / _MOST_STRANGERS_A_FOLD))
    )


class Calibrated(Enrolled):
    """A classifier knows its own people too well to be tested on them, so each fold in turn plays strangers.

    Scores are on the scale of `calibration`, that of the commonest leads; None with too few people.
    """

    def __init__(self, recipe: Recipe, people: Described) -> None:
        super().__init__(recipe, people)
        self._calibration_of = cache(self._calibrate)
        self.calibration = self._calibration_of(self.kinds[0]) if self.kinds else None

    def _rescaled(self, channels: Codes, scores: Array) -> Array:
        own = self._calibration_of(channels)
        if own is None or self.calibration is None:
            return np.full_like(scores, -np.inf)
        if own is self.calibration:
            return scores
        evidence = own.evidence(scores)
        if own.lowest_rate > self.calibration.lowest_rate:  # fewer people have these leads: claim no more
            evidence = np.minimum(evidence, evidence_of(own.lowest_rate))
        return self.calibration.scores(evidence)

    def _calibrate(self, channels: Codes) -> Calibration | None:
        people = self.holders(channels)[1]
        if len(people) < FEWEST_PEOPLE:
            return None
        impostors = []
        for fold in range(FOLDS):
            model = Model(
                self.recipe, len(channels), [own for at, own in enumerate(people) if at % FOLDS != fold]
            )
            outside = people[fold::FOLDS]
            strangers = [outside[at][0] for at in spread_evenly(len(outside), _MOST_STRANGERS_A_FOLD)]
            impostors.append(model.pooled(model.row_scores(strangers)).ravel())
        try:
            return Calibration.from_impostors(np.concatenate(impostors), cohort=0)
        except InputError:  # the scores hardly vary
            return None
