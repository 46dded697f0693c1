"""Cross-validation by person: whatever scores a trial has seen neither of its two people."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from biofuse.errors import InputError
from biofuse.scoring.trials import Array

FOLDS = 6
#: For cross-validation inside cross-validation.
INNER_FOLDS = 4


@dataclass(frozen=True, repr=False)
class Part:
    """Some rows and columns of a score matrix, with each of those probes' own column among them, or -1."""

    probes: Array
    people: Array
    truth: Array

    @classmethod
    def of(cls, probes: Array, people: Array, truth: Array) -> "Part":
        columns = np.append(np.where(people, people.cumsum() - 1, -1), -1)
        return cls(np.flatnonzero(probes), np.flatnonzero(people), columns[truth[probes]])

    @property
    def cells(self) -> tuple[Array, ...]:
        return np.ix_(self.probes, self.people)


@dataclass(frozen=True, repr=False)
class Split:
    """Learn from `training`, score `held_out`, and keep the cells marked in `kept`."""

    training: Part
    held_out: Part
    kept: Array

    def cells(self, shape: tuple[int, int]) -> Array:
        """`kept`, within the whole matrix."""
        cells = np.zeros(shape, dtype=bool)
        self.store(self.kept, cells)
        return cells

    def store(self, scores: Array, into: Array) -> None:
        cells = self.held_out.cells
        into[cells] = np.where(self.kept, scores, into[cells])


def splits(truth: Array, people: int, folds: int, seed: int = 0) -> Iterator[Split]:
    """Hold out each pair of folds, so that the splits score every probe against every person, once."""
    if np.unique(truth[truth >= 0]).size < 2 * folds:
        raise InputError("Too few people both enrol and probe to cross-validate by person.")
    # People with probes are dealt first, so that each fold has its share of them.
    order = np.random.default_rng(seed).permutation(people)
    order = order[np.argsort(~np.isin(order, truth), kind="stable")]
    fold_of_person = order.argsort() % folds
    fold_of_probe = np.where(truth >= 0, fold_of_person[truth], np.arange(len(truth)) % folds)
    for pair in combinations(range(folds), 2):
        probes, held = np.isin(fold_of_probe, pair), np.isin(fold_of_person, pair)
        rows, columns = fold_of_probe[probes][:, None], fold_of_person[held]
        within = np.isin((rows + 1) % folds, pair) & (rows == columns)
        training = Part.of(~probes & (truth >= 0), ~held, truth)
        yield Split(training, Part.of(probes, held, truth), (rows != columns) | within)
