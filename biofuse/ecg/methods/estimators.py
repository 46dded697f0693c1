"""What the parts share: the shape of scikit-learn's interfaces, and one way to ask any classifier."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from threading import RLock
from types import ModuleType
from typing import Any, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from biofuse.ecg.methods.arrays import Array, centred, column, person_means, unit
from biofuse.errors import InputError
from biofuse.plugin import require_extra

_GLOBAL_GENERATORS = RLock()
#: A tree may give a row no chance at all, and one beat should not veto the rest.
_LEAST_CHANCE = 1e-4


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For a user's code that may draw from Python's or NumPy's global generator. Both are put back."""
    with _GLOBAL_GENERATORS:
        pythons, numpys = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(pythons)
            np.random.set_state(numpys)  # noqa: NPY002


@cache
def library(name: str) -> ModuleType:
    """One of the libraries of the `methods` extra, imported when it is first used."""
    require_extra("methods", name.partition(".")[0])
    return import_module(name)


@dataclass_transform(eq_default=False)
class Part(BaseEstimator, ABC):  # type: ignore[misc]
    """Our parts declare their settings as a dataclass does. A user's subclass writes `__init__` as usual."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("biofuse."):
            dataclass(eq=False, repr=False)(cls)


class Feature(TransformerMixin, Part):  # type: ignore[misc]
    """Describes each row by itself, so there is nothing to fit."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Notes the rows' width, as scikit-learn expects."""
        self._checked(X, reset=True)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """From (rows, samples) to (rows, features)."""
        return self._describe(self._checked(X, reset=False))

    @abstractmethod
    def _describe(self, rows: Array) -> Array: ...

    def _checked(self, X: ArrayLike, reset: bool) -> Array:
        return np.asarray(validate_data(self, X, reset=reset, dtype=np.float64))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class JointFeature(Feature):
    """Describes several leads together. Takes (rows, leads, samples), or (rows, samples) for one lead."""

    def _checked(self, X: ArrayLike, reset: bool) -> Array:
        rows = np.asarray(validate_data(self, X, reset=reset, dtype=np.float64, allow_nd=True))
        return rows[:, None] if rows.ndim == 2 else rows


class Supervised(Part):
    """Learns from rows that are labelled by person."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`X` is shaped (rows, features), and `y` names each row's person."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        # Of whole numbers, it would warn when each person has one row.
        if labels.dtype.kind not in "iuU" and type_of_target(labels, raise_unknown=True) == "continuous":
            raise InputError("Unknown label type: y must name each row's person, not be continuous.")
        self.classes_, people = np.unique(labels, return_inverse=True)
        self._learn(rows, people)
        return self

    @abstractmethod
    def _learn(self, rows: Array, people: Array) -> None:
        """`people` numbers each row's person from zero."""

    def _checked(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, dtype=np.float64))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Reducer(TransformerMixin, Supervised):  # type: ignore[misc]
    """Learns fewer or better features from labelled rows."""

    def transform(self, X: ArrayLike) -> Array:
        """The rows with their new features."""
        return self._reduce(self._checked(X))

    @abstractmethod
    def _reduce(self, rows: Array) -> Array: ...


class Scorer(ClassifierMixin, Supervised):  # type: ignore[misc]
    """A classifier whose scores can be compared from one row to the next, as verification needs."""

    def similarity(self, X: ArrayLike) -> Array:
        """From (rows, features) to (rows, `classes_`), higher for more alike."""
        return self._similarity(self._checked(X))

    def _learn(self, rows: Array, people: Array) -> None:
        self.templates_ = person_means(rows, people)

    @abstractmethod
    def _similarity(self, rows: Array) -> Array: ...

    def decision_function(self, X: ArrayLike) -> Array:
        scores = self.similarity(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        best = self.similarity(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class ShapeScorer(Scorer):
    """Compares waveforms, so it makes little of a few unrelated numbers."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


def similarity(classifier: Any, rows: Array, people: int | None = None) -> Array:
    """(rows, classes) from any fitted classifier: its scores, its log-probabilities, or one for its choice.

    `people` is the number of classes, counted from zero, for a classifier that does not keep them.
    """
    if isinstance(classifier, Pipeline):
        reduced = classifier[:-1].transform(rows) if len(classifier) > 1 else rows
        return similarity(classifier[-1], reduced, people)
    if isinstance(classifier, Scorer):
        return classifier.similarity(rows)
    if hasattr(classifier, "predict_proba"):
        return np.asarray(np.log(np.add(classifier.predict_proba(rows), _LEAST_CHANCE)))
    if hasattr(classifier, "decision_function"):
        margins = np.asarray(classifier.decision_function(rows))
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    classes = classifier.classes_ if people is None else np.arange(people)
    return np.asarray(column(classifier.predict(rows)) == classes, dtype=np.float64)


def votes(scores: Array) -> Array:
    """From (voters, ..., classes), the share that put each class first. Their scores only break ties."""
    firsts = scores.argmax(axis=-1)[..., None] == np.arange(scores.shape[-1])
    return np.asarray(firsts.mean(axis=0) + unit(centred(scores)).mean(axis=0) / (2 * len(scores) + 1))
