"""Scores probes against enrolled people in one modality. `Verifier` and `biofuse eval` both score here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Batch, Calibration, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.cohort import Cohort, Member, cohort_size, lot_of
from biofuse.scoring.evidence import with_tries

#: Bounds the temporary arrays of a large evaluation.
_SCORES_AT_ONCE = 1 << 20
_PROBES_AT_ONCE = 64

Spread: TypeAlias = Callable[[Callable[[Batch], Any], list[Batch]], Iterable[Any]]


@dataclass(frozen=True, repr=False)
class Scores:
    """Arrays shaped (probes, people), with NaN where a comparison could not be made.

    Without a calibration, all of `evidence` is NaN.
    """

    raw: NDArray[np.float32]
    evidence: NDArray[np.float32]
    calibration: Calibration | None


class Matcher:
    """Some people, laid out once for any number of probes. A person with no references never matches."""

    def __init__(self, cohort: Cohort, people: Sequence[Sequence[Features]]) -> None:
        self.modality = cohort.modality
        self.people = people
        self._cohort = cohort
        self._references = Batch(reference for references in people for reference in references)
        counts = np.array([len(references) for references in people], dtype=np.intp)
        self._enrolled = np.flatnonzero(counts)
        self._starts = (counts.cumsum() - counts)[self._enrolled]

    def score(self, probes: Sequence[Features | None], spread: Spread = map) -> Scores:
        """`spread` maps a function over blocks of probes, which are the same wherever they run."""
        if len(probes) == 1 and probes[0] is not None and 0 < len(self._enrolled) == len(self.people):
            raw, evidence = self._score_block(Batch([probes[0]]))  # a Verifier's usual call
            return Scores(raw, evidence, self._cohort.calibration)
        raw, evidence = np.full((2, len(probes), len(self.people)), np.nan, dtype=np.float32)
        usable = {row: probe for row, probe in enumerate(probes) if probe is not None and self._references}
        rows = list(usable)
        step = max(1, min(_PROBES_AT_ONCE, _SCORES_AT_ONCE // (len(self._references) + 1)))
        blocks = [rows[start : start + step] for start in range(0, len(rows), step)]
        batches = [Batch(usable[row] for row in block) for block in blocks]
        for block, scored in zip(blocks, spread(self._score_block, batches), strict=True):
            cells = np.array(block)[:, None], self._enrolled
            raw[cells], evidence[cells] = scored
        return Scores(raw, evidence, self._cohort.calibration)

    def _score_block(self, probes: Batch) -> NDArray[np.float32]:
        cohort, among = self._cohort, self._cohort.scores(probes)
        crowding, members = self._standings
        if among is not None and members is not None:  # the cohort's scores hold those that are wanted
            scores = among.take(members, axis=1)
        else:
            scores = cohort.compare(probes, self._references)
        both = np.empty((2, len(probes), len(self._enrolled)), dtype=np.float32)
        both[0] = self._best(scores)
        both[1] = self._of_people(cohort.evidence(scores, cohort.crowding(probes, among), crowding))
        np.copyto(both, np.nan, where=both[0] == -np.inf)
        return both

    def _of_people(self, evidence: NDArray[np.float64]) -> NDArray[np.float64]:
        if len(self._references) == len(self._enrolled):
            return evidence
        # The best of several references gives an impostor several chances.
        tries = np.add.reduceat(evidence > -np.inf, self._starts, axis=1, dtype=np.intp)
        best = self._best(evidence)
        return np.where(tries > 1, with_tries(best, np.maximum(tries, 1)), best)

    def _best(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        has_one_each = len(self._references) == len(self._enrolled)
        return scores if has_one_each else np.maximum.reduceat(scores, self._starts, axis=1)

    @cached_property
    def _standings(self) -> tuple[NDArray[np.float64], NDArray[np.intp] | None]:
        """Each field of the references' `Standing`. The last is None unless all of them are members."""
        crowding, members = map(np.array, zip(*self._cohort.standings(self._references), strict=True))
        return crowding, members if members.min() >= 0 else None


def matcher_of(
    modality: CheckedModality, people: Sequence[Sequence[Features]], names: Iterable[str] = ()
) -> Matcher:
    """For a whole gallery, from each person's captures. Their `names` choose a large one's cohort."""
    if modality.offers("fitted_to"):
        return matcher_without_cohort(modality.fitted_to(people), people)
    references = [modality.merge(captures) if captures else [] for captures in people]
    lots = list(map(lot_of, names or range(len(people))))
    drawn = sorted((column for column, captures in enumerate(people) if captures), key=lots.__getitem__)
    members = [Member(people[column][0], references[column][0]) for column in drawn[: cohort_size(modality)]]
    return Matcher(Cohort(modality, members), references)


def matcher_without_cohort(modality: CheckedModality, people: Sequence[Sequence[Features]]) -> Matcher:
    """For each person's captures. A classifier needs no cohort: its calibration comes from the gallery."""
    return Matcher(Cohort(modality), [modality.merge(own) if own else [] for own in people])
