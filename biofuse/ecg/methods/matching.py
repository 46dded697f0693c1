"""Fits a recipe to the enrolled people, and scores probes against them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from biofuse.ecg.lead_sets import Codes
from biofuse.ecg.methods.arrays import TINY, Array, spread_evenly
from biofuse.ecg.methods.classifiers import OneClassModels
from biofuse.ecg.methods.describing import Description, pair_channels, running
from biofuse.ecg.methods.estimators import similarity, votes
from biofuse.ecg.methods.recipes import Recipe
from biofuse.ecg.methods.recipes.own import models_one_person
from biofuse.ecg.methods.recipes.parts import CLASSIFIERS, REDUCERS
from biofuse.errors import InputError, silenced

#: For each person, the (rows, features) of each of their captures.
People: TypeAlias = Sequence[Sequence[Array]]
#: Rows, and the number of each row's person.
Labelled: TypeAlias = tuple[Array, Array]

_MOST_ROWS_EACH = 48
_VALUES_AT_ONCE = 1 << 23


class _Learners:
    """The fitted reducers and classifier of one lead, or of all leads together.

    This is no `Pipeline`, which would refuse a part that does not inherit from scikit-learn's classes.
    """

    def __init__(self, recipe: Recipe, seed: int, enrolled: Labelled, training: Labelled | None) -> None:
        rows, people = enrolled
        self._people = people.max() + 1
        self._reducers = [step.build(REDUCERS, seed) for step in recipe.reduce]
        general = 0
        if training is not None:
            general, (examples, trainers) = recipe.general_steps, training
            for reducer in self._reducers[:general]:
                examples = _fit_transform(reducer, examples, trainers)
                rows = reducer.transform(rows)
        for reducer in self._reducers[general:]:
            rows = _fit_transform(reducer, rows, people)
        self._classifier = recipe.classifier.build(CLASSIFIERS, seed)
        if models_one_person(self._classifier):
            self._classifier = OneClassModels(self._classifier)
        with silenced("sklearn.neural_network"):  # its epochs are a budget, and it warns on spending them
            self._classifier.fit(rows, people)

    def reduced(self, rows: Array) -> Array:
        for reducer in self._reducers:
            rows = reducer.transform(rows)
        return rows

    def scores(self, rows: Array) -> Array:
        scores = similarity(self._classifier, self.reduced(rows), self._people)
        if scores.shape != (len(rows), self._people):
            raise ValueError(f"{len(rows)} rows and {self._people} people gave scores of {scores.shape}.")
        if np.isnan(scores).any():
            raise ValueError("Its classifier gave NaN as a score.")
        return scores


class FittedRecipe:
    """A recipe's reducers and classifier, fitted to some people on one set of channels.

    Given `training` people, the reducers learn from them, and only the classifier from `people`.
    """

    def __init__(
        self, recipe: Recipe, channels: int, people: People, training: People = (), seed: int = 0
    ) -> None:
        if len(people) > (recipe.most_people or len(people)):
            raise InputError(
                f"The {recipe.name} method takes at most {recipe.most_people} people, not {len(people)}:"
                " its cost grows as their number squared. Choose a method that compares templates."
            )
        self._recipe, self._seed, self._people = recipe, seed, people
        voters = channels if recipe.leads == "vote" else 1
        trainers = _labelled(training, voters) if training else [None] * voters
        with running(recipe, seed):
            self._voters = [
                _Learners(recipe, seed, *both)
                for both in zip(_labelled(people, voters), trainers, strict=True)
            ]

    def row_scores(self, captures: Sequence[Array]) -> list[Array]:
        """For each capture, (rows, people)."""
        captures = list(map(self._probe_rows, captures))
        count, width = captures[0].shape
        if self._recipe.classifier.is_own:  # it may hold a number for each pair of people, as SVC does
            width += len(self._people) ** 2 // 2
        step = max(1, _VALUES_AT_ONCE // (count * width))
        with running(self._recipe, self._seed):
            scores = [
                self._scores(np.vstack(captures[start : start + step], dtype=np.float64))
                for start in range(0, len(captures), step)
            ]
        return np.split(np.vstack(scores), np.cumsum([len(rows) for rows in captures])[:-1])

    def pooled(self, row_scores: Sequence[Array]) -> Array:
        """(captures, people)"""
        by_vote = self._recipe.pool == "vote"
        return np.array([votes(rows) if by_vote else rows.mean(axis=0) for rows in row_scores])

    def vector(self, capture: Array) -> Array:
        """A capture after the recipe's own reduction, for feature fusion."""
        with running(self._recipe, self._seed):
            reduced = self._reduced(self._probe_rows(capture.astype(np.float64))).mean(axis=0)
            centre, rotation = self._frame
        return np.asarray(reduced - centre if rotation is None else (reduced - centre) @ rotation)

    @cached_property
    def _frame(self) -> tuple[Array, Array | None]:
        """The reduced rows' centre, and the rotation that lays their axes best along the features' own.

        The reducers are fitted anew to every gallery, which changes the number, order and signs of their
        axes, while a profile's fusion rule is learnt once. A rotation keeps the cosines.
        """
        rows = _labelled(self._people, 1)[0][0]
        reduced = self._reduced(rows)
        centre = reduced.mean(axis=0)
        if not self._recipe.reduce:
            return centre, None
        standard = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + TINY)
        left, _, right = np.linalg.svd((reduced - centre).T @ standard, full_matrices=False)
        return centre, left @ right

    def _probe_rows(self, capture: Array) -> Array:
        return capture.mean(axis=0, keepdims=True) if self._recipe.pool == "average" else capture

    def _reduced(self, rows: Array) -> Array:
        return np.hstack(list(map(_Learners.reduced, self._voters, np.hsplit(rows, len(self._voters)))))

    def _scores(self, rows: Array) -> Array:
        scores = list(map(_Learners.scores, self._voters, np.hsplit(rows, len(self._voters))))
        return scores[0] if len(scores) == 1 else votes(np.array(scores))


def _fit_transform(reducer: Any, rows: Array, people: Array) -> Any:
    if hasattr(reducer, "fit_transform"):
        return reducer.fit_transform(rows, people)
    reducer.fit(rows, people)
    return reducer.transform(rows)


def _labelled(people: People, voters: int) -> list[Labelled]:
    """For each voter, its columns of everyone's rows, and whose each row is."""
    own = [rows[spread_evenly(len(rows), _MOST_ROWS_EACH)] for rows in map(np.vstack, people)]
    labels = np.repeat(np.arange(len(own)), [len(rows) for rows in own])
    return [(rows, labels) for rows in np.hsplit(np.vstack(own, dtype=np.float64), voters)]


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

    def __init__(
        self, recipe: Recipe, people: DescribedPeople, training: DescribedPeople = (), seed: int = 0
    ) -> None:
        self.recipe = recipe
        self._seed = seed
        self._people = people
        self._training = training
        #: The sets of channels that people enrolled, the commonest first.
        counts = Counter(each.channels for own in people for each in own)
        self.kinds = [kind for kind, _ in counts.most_common()]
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
        return columns, FittedRecipe(self.recipe, len(channels), people, self.trainers(channels), self._seed)

    def trainers(self, channels: Codes) -> People:
        """The training people's features, if two or more have these channels."""
        people = _holders(self._training, channels)[1]
        return people if len(people) > 1 else ()


def _holders(people: DescribedPeople, channels: Codes) -> tuple[Array, People]:
    found = [[matrix for each in own if (matrix := each.matrix(channels)) is not None] for own in people]
    return np.flatnonzero([bool(own) for own in found]), [own for own in found if own]
