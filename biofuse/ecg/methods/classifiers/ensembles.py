"""Classifiers made of classifiers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biofuse.ecg.methods.arrays import Array
from biofuse.ecg.methods.classifiers.distances import NearestNeighbour, Template
from biofuse.ecg.methods.classifiers.scorer import Scorer, similarity, votes
from biofuse.ecg.methods.estimators import Reducer
from biofuse.ecg.methods.reduction import Lda, Pca
from biofuse.errors import InputError


class Hierarchy(Scorer):
    """Wang's two stages (survey, "Non-conventional approaches").

    The first `n_analytic` columns, times and amplitudes, shortlist people by LDA; the nearest neighbour
    among the other columns' principal components decides between them. Departure: the shortlist is the
    first stage's best `shortlist` for each row, not fixed groups of people whom it confused in training.
    """

    def __init__(self, n_analytic: int = 24, shortlist: int = 5, n_components: int = 30) -> None:
        self.n_analytic = n_analytic
        self.shortlist = shortlist
        self.n_components = n_components

    def _learn(self, rows: Array, people: Array) -> None:
        analytic, appearance = self._split(rows)
        self.first_ = make_pipeline(StandardScaler(), Lda(), Template()).fit(analytic, people)
        self.second_ = make_pipeline(Pca(self.n_components), NearestNeighbour()).fit(appearance, people)

    def _similarity(self, rows: Array) -> Array:
        analytic, appearance = self._split(rows)
        listed = (-similarity(self.first_, analytic)).argsort(axis=1).argsort(axis=1) < self.shortlist
        # Nearness lies between 0 and 1, so nobody off the list passes anyone on it.
        return np.asarray(listed + 1 / (1 - similarity(self.second_, appearance)))

    def _split(self, rows: Array) -> tuple[Array, Array]:
        """With no columns to spare, both stages see them all."""
        if rows.shape[1] <= self.n_analytic:
            return rows, rows
        return rows[:, : self.n_analytic], rows[:, self.n_analytic :]


class LeadVote(Scorer):
    """One classifier for each lead, joined by their votes (survey: Agrafioti).

    The columns are `n_leads` equal blocks. `classifier` is cloned for each, or is a list with one for each.
    """

    def __init__(self, classifier: Any = None, n_leads: int = 1) -> None:
        self.classifier = classifier
        self.n_leads = n_leads

    def _learn(self, rows: Array, people: Array) -> None:
        if rows.shape[1] % self.n_leads:
            raise InputError(f"{rows.shape[1]} features cannot be shared equally among {self.n_leads} leads.")
        given = Template() if self.classifier is None else self.classifier
        each = given if isinstance(given, list) else [given] * self.n_leads
        self.classifiers_ = [
            clone(classifier).fit(lead, people)
            for classifier, lead in zip(each, np.hsplit(rows, self.n_leads), strict=True)
        ]

    def _similarity(self, rows: Array) -> Array:
        return votes(np.array(list(map(similarity, self.classifiers_, np.hsplit(rows, self.n_leads)))))


class OutOfFold(Reducer):
    """A classifier's probabilities as features, for a second classifier to learn from (umap-stacking).

    `fit_transform` gives each row the output of the fold that did not see it, and `transform` the mean of all
    folds. The classifier is extra trees unless another is given.
    """

    def __init__(
        self, classifier: Any = None, folds: int = 5, n_estimators: int = 40, random_state: int = 0
    ) -> None:
        self.classifier = classifier
        self.folds = folds
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit_transform(self, X: ArrayLike, y: ArrayLike) -> Array:
        rows = self.fit(X, y)._checked(X)
        outputs = np.zeros((len(rows), len(self.classes_)))
        for fold, classifier in enumerate(self.classifiers_):
            held = self.fold_of_row_ == fold
            outputs[held] = self._chances(classifier, rows[held])
        return outputs

    def _learn(self, rows: Array, people: Array) -> None:
        if len(rows) < 2:
            raise ValueError("Folds need two or more rows, not 1 sample.")
        trees = ExtraTreesClassifier(self.n_estimators, min_samples_split=4, random_state=self.random_state)
        # Rows are dealt person by person, so every fold lacks as few of a person's rows as it can.
        self.fold_of_row_ = people.argsort(kind="stable").argsort() % self.folds
        self.classifiers_ = [
            clone(trees if self.classifier is None else self.classifier).fit(rows[seen], people[seen])
            for seen in (self.fold_of_row_ != fold for fold in range(min(self.folds, len(rows))))
        ]

    def _reduce(self, rows: Array) -> Array:
        return np.asarray(
            sum(self._chances(each, rows) for each in self.classifiers_) / len(self.classifiers_)
        )

    def _chances(self, classifier: Any, rows: Array) -> Array:
        chances = np.zeros((len(rows), len(self.classes_)))
        chances[:, classifier.classes_] = classifier.predict_proba(rows)
        return chances
