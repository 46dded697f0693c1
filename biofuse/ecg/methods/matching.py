"""Fits a recipe to the enrolled people, and scores probes against them."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from biofuse.ecg.lead_sets import Codes
from biofuse.ecg.methods.arrays import Array, spread_evenly
from biofuse.ecg.methods.classifiers import LeadVote, similarity, votes
from biofuse.ecg.methods.describing import Description, blaming, pair_channels
from biofuse.ecg.methods.recipes import Recipe
from biofuse.ecg.methods.recipes.parts import CLASSIFIERS, CLOSED_SET, REDUCERS
from biofuse.errors import InputError
from biofuse.plugin import Calibration
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE

#: For each person, the (rows, features) of each of their captures.
People: TypeAlias = Sequence[Sequence[Array]]

_MOST_ROWS_EACH = 48
_VALUES_AT_ONCE = 1 << 23


def general_steps(recipe: Recipe) -> int:
    """How many of the reducers could learn from any people, not only from those who enrol."""
    return len(list(takewhile(lambda step: step.part not in CLOSED_SET, recipe.reduce)))


class FittedRecipe:
    """Given `training` people, the reducers learn from them, and only the classifier from `people`."""

    def __init__(self, recipe: Recipe, channels: int, people: People, training: People = ()) -> None:
        if len(people) > (recipe.most_people or len(people)):
            raise InputError(
                f"The {recipe.name} method takes at most {recipe.most_people} people, not {len(people)}:"
                " its cost grows as their number squared. Choose a method that compares templates."
            )
        self._recipe = recipe
        voters = channels if recipe.leads == "vote" else 1
        with blaming(recipe), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a network's epochs are its budget
            warnings.filterwarnings("ignore", "The number of unique classes|Only one sample available")
            pipelines = [self._pipeline(lead, voters, training) for lead in range(voters)]
            self.estimator: Any = pipelines[0] if voters == 1 else LeadVote(pipelines, voters)
            self.estimator.fit(*_labelled(people))

    def row_scores(self, captures: Sequence[Array]) -> list[Array]:
        """For each capture, (rows, people)."""
        if self._recipe.pool == "average":
            captures = [rows.mean(axis=0, keepdims=True) for rows in captures]
        step = max(1, _VALUES_AT_ONCE // captures[0].size)
        with blaming(self._recipe):
            scores = [
                similarity(self.estimator, np.vstack(captures[start : start + step], dtype=np.float64))
                for start in range(0, len(captures), step)
            ]
        return np.split(np.vstack(scores), np.cumsum([len(rows) for rows in captures])[:-1])

    def pooled(self, row_scores: Sequence[Array]) -> Array:
        """(captures, people)"""
        return np.array(
            [votes(rows) if self._recipe.pool == "vote" else rows.mean(axis=0) for rows in row_scores]
        )

    def _pipeline(self, lead: int, leads: int, training: People) -> Any:
        steps = [step.build(REDUCERS) for step in self._recipe.reduce]
        if training and (general := general_steps(self._recipe)):
            rows, labels = _labelled(training)
            learnt = make_pipeline(*steps[:general]).fit(np.hsplit(rows, leads)[lead], labels)
            steps[:general] = [FrozenEstimator(learnt)]
        return make_pipeline(*steps, self._recipe.classifier.build(CLASSIFIERS))


def _labelled(people: People) -> tuple[Array, Array]:
    own = [rows[spread_evenly(len(rows), _MOST_ROWS_EACH)] for rows in map(np.vstack, people)]
    return np.vstack(own, dtype=np.float64), np.repeat(np.arange(len(own)), [len(rows) for rows in own])


DescribedPeople: TypeAlias = Sequence[Sequence[Description]]

_MODELS_KEPT = 8


class ProbeScores(NamedTuple):
    """`scores` is (probes, people), with minus infinity where nothing could be compared.

    `row_choices` holds, for each probe, the person that each of its rows would name alone.
    """

    scores: Array
    row_choices: list[Array]


class RecipeMatcher:
    """Leads are paired by name, and each shared set has its own model, fitted when first needed.

    `people` holds each person's captures; a person may have none.
    """

    def __init__(self, recipe: Recipe, people: DescribedPeople, training: DescribedPeople = ()) -> None:
        self.recipe = recipe
        self._people = people
        self._training = training
        #: The sets of channels that people enrolled, the commonest first.
        self.kinds = [
            kind for kind, _ in Counter(each.channels for own in people for each in own).most_common()
        ]
        self.model = lru_cache(_MODELS_KEPT)(self._fit)

    def holders(self, channels: Codes) -> tuple[Array, People]:
        """Who enrolled these channels, and their features."""
        return _holders(self._people, channels)

    def score(self, probes: Sequence[Description | None]) -> ProbeScores:
        scores = np.full((len(probes), len(self._people)), -np.inf)
        choices = [np.empty(0, dtype=np.intp)] * len(probes)
        for channels, rows, matrices in self._groups(probes):
            columns, model = self.model(channels)
            if model is None:
                continue
            row_scores, cells = model.row_scores(matrices), np.ix_(np.array(rows), columns)
            scores[cells] = self._rescaled(channels, model.pooled(row_scores))
            for row, own in zip(rows, row_scores, strict=True):
                choices[row] = columns[own.argmax(axis=1)]
        return ProbeScores(scores, choices)

    def _rescaled(self, channels: Codes, scores: Array) -> Array:
        return scores

    def _groups(self, probes: Sequence[Description | None]) -> Iterator[tuple[Codes, list[int], list[Array]]]:
        """The fewest channels come first, so that a person's score from more of them replaces it."""
        groups: dict[Codes, dict[int, Array]] = defaultdict(dict)
        for row, probe in enumerate(probes):
            if probe is None:
                continue
            for kind in self.kinds:
                shared = tuple(kind[at] for _, at in pair_channels(probe.channels, kind))
                if shared and (matrix := probe.matrix(shared)) is not None:
                    groups[shared][row] = matrix
        for channels in sorted(groups, key=len):
            yield channels, list(groups[channels]), list(groups[channels].values())

    def _fit(self, channels: Codes) -> tuple[Array, FittedRecipe | None]:
        columns, people = self.holders(channels)
        if len(people) < 2:
            return columns, None
        return columns, FittedRecipe(self.recipe, len(channels), people, self.trainers(channels))

    def trainers(self, channels: Codes) -> People:
        """The training people's features, if two or more have these channels."""
        people = _holders(self._training, channels)[1]
        return people if len(people) > 1 else ()


def _holders(people: DescribedPeople, channels: Codes) -> tuple[Array, People]:
    found = [[matrix for each in own if (matrix := each.matrix(channels)) is not None] for own in people]
    return np.flatnonzero([bool(own) for own in found]), [own for own in found if own]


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


class CalibratedMatcher(RecipeMatcher):
    """A classifier knows its own people too well to be tested on them, so each fold in turn plays strangers.

    Scores are on the scale of `calibration`, that of the commonest leads; None with too few people.
    """

    def __init__(self, recipe: Recipe, people: DescribedPeople) -> None:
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
            evidence = np.minimum(evidence, -ndtri(own.lowest_rate))
        return self.calibration.scores(evidence)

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
        try:
            return Calibration.from_impostors(np.concatenate(impostors), cohort=0)
        except InputError:  # the scores hardly vary
            return None
