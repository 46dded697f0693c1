"""What the parts share: input checks, and the shape of scikit-learn's interfaces."""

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
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from biofuse.ecg.methods.arrays import Array
from biofuse.errors import InputError
from biofuse.plugin import require_extra

_GLOBAL_GENERATORS = RLock()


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
