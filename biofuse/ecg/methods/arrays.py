"""Array helpers: many short signals at once, one in each row, and statistics of rows by person.

People are numbered from zero.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Array: TypeAlias = np.ndarray

TINY = 1e-12


def column(values: ArrayLike) -> Array:
    return np.asarray(values).reshape(-1, 1)


def between(rows: Array, first: ArrayLike, last: ArrayLike) -> Array:
    """A mask of each row's samples from `first` to `last`, which always holds at least one."""
    samples = np.arange(rows.shape[1])
    start = np.minimum(np.maximum(np.rint(column(first)), 0), samples[-1])
    return np.asarray((samples >= start) & (samples <= np.maximum(np.rint(column(last)), start)))


def highest(rows: Array, first: ArrayLike, last: ArrayLike) -> Array:
    """Where each row is highest between two of its samples."""
    return np.asarray(np.where(between(rows, first, last), rows, -np.inf).argmax(axis=1))


def summit(rows: Array, first: ArrayLike, last: ArrayLike) -> Array:
    """`highest`, refined between samples by a parabola."""
    peak = highest(rows, first, last)
    before, top, after = values_at(rows, column(peak) + np.arange(-1, 2)).T
    shift = (after - before) / (2 * np.maximum(2 * top - before - after, TINY))
    return np.asarray(np.minimum(np.maximum(peak + shift * (top >= np.maximum(before, after)), first), last))


def values_at(rows: Array, positions: ArrayLike) -> Array:
    """Each row at its own positions, (rows, points), by linear interpolation. The ends extend outwards."""
    last = rows.shape[1] - 1
    exact = np.minimum(np.maximum(positions, 0), last)
    below, each = exact.astype(np.intp), column(np.arange(len(rows)))
    low = rows[each, below]
    return np.asarray(low + (exact - below) * (rows[each, np.minimum(below + 1, last)] - low))


def value_at(rows: Array, position: ArrayLike) -> Array:
    return values_at(rows, column(position))[:, 0]


def stretched(rows: Array, first: ArrayLike, last: ArrayLike, points: int) -> Array:
    """The span of each row from `first` to `last`, as so many evenly spaced points."""
    return values_at(rows, column(first) + (column(last) - column(first)) * np.linspace(0, 1, points))


def slope(rows: Array) -> Array:
    """Change per sample along the last axis."""
    return np.asarray(np.gradient(rows, axis=-1)) if rows.shape[-1] > 1 else np.zeros_like(rows)


def centred(rows: Array) -> Array:
    return np.asarray(rows - rows.mean(axis=-1, keepdims=True))


def unit(rows: Array) -> Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + TINY))


def zero_to_one(rows: Array) -> Array:
    raised = rows - rows.min(axis=-1, keepdims=True)
    return np.asarray(raised / (raised.max(axis=-1, keepdims=True) + TINY))


def spread_evenly(available: int, wanted: int) -> Array:
    """At most `wanted` of `available` positions, evenly apart."""
    return np.linspace(0, available - 1, min(available, wanted)).round().astype(np.intp)


def by_person(rows: Array, people: Array) -> list[Array]:
    """Each person's rows, in their given order."""
    return np.split(rows[people.argsort(kind="stable")], np.bincount(people).cumsum()[:-1])


def person_means(rows: Array, people: Array) -> Array:
    return np.array([own.mean(axis=0) for own in by_person(rows, people)])


def halves(rows: Array, people: Array) -> tuple[Array, Array]:
    """The mean of the earlier and of the later half of each person's rows. A lone row is in both."""
    groups = by_person(rows, people)
    earlier = np.array([own[: max(1, len(own) // 2)].mean(axis=0) for own in groups])
    return earlier, np.array([own[len(own) // 2 :].mean(axis=0) for own in groups])


def covariance(deviations: Array) -> Array:
    return np.asarray(deviations.T @ deviations / len(deviations))


def within_covariance(rows: Array, people: Array, shrinkage: float = 0.0) -> Array:
    """The covariance about each person's own mean, drawn towards a sphere so that it can be inverted."""
    pooled = covariance(rows - person_means(rows, people)[people])
    sphere = np.eye(len(pooled))
    floor = 1e-9 * rows.var(axis=0).mean() + TINY
    return np.asarray((1 - shrinkage) * pooled + (shrinkage * pooled.diagonal().mean() + floor) * sphere)


def whitening(rows: Array, people: Array, shrinkage: float) -> Array:
    """The matrix that turns Mahalanobis distances under `within_covariance` into plain ones."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(within_covariance(rows, people, shrinkage))).T)


def person_covariances(rows: Array, people: Array, shrinkage: float) -> Array:
    """Each person's own covariance, drawn towards everyone's: a person has too few beats to show theirs."""
    shared = within_covariance(rows, people)
    own = np.array([covariance(own - own.mean(axis=0)) for own in by_person(rows, people)])
    return np.asarray((1 - shrinkage) * own + max(shrinkage, 1e-6) * shared)
