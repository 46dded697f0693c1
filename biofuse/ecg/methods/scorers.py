"""One way to ask any classifier how like each enrolled person a row is."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.pipeline import Pipeline

from biofuse.ecg.methods.arrays import Array, centred, column, person_means, unit
from biofuse.ecg.methods.estimators import Supervised

#: A tree may give a row no chance at all, and one beat should not veto the rest.
_LEAST_CHANCE = 1e-4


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
