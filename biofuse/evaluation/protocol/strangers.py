"""Strangers are impostors who never enrolled, so that nothing has learnt to tell them from the gallery."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import TypeVar

import numpy as np

from biofuse.errors import InputError
from biofuse.evaluation.protocol.manifest import Row
from biofuse.scoring.trials import Array

Capture = TypeVar("Capture")


def without_enrolments(rows: Sequence[Row], share: float, seed: int) -> list[Row]:
    """Of the people who both enrol and probe, this share only probes."""
    if not (isinstance(share, Real) and 0 <= share < 1):
        raise InputError(f"strangers must be a share of the people, from 0 to below 1, not {share!r}.")
    enrolments = {row.subject: row for row in reversed(rows) if row.role == "enroll"}
    people = sorted(enrolments.keys() & {row.subject for row in rows if row.role == "probe"})
    count = max(round(share * len(people)), int(share > 0))
    if count and (count == len(people) or len(enrolments) - count < 2):
        raise InputError(f"strangers={share:g} leaves too few of these {len(people)} people enrolled.")
    chosen = {people[at] for at in np.random.default_rng(seed).permutation(len(people))[:count]}
    return [
        # What only the enrolment's row says of a person, such as their sex, still holds.
        replace(
            row,
            details={key: row.details[key] or cell for key, cell in enrolments[row.subject].details.items()},
        )
        if row.subject in chosen
        else row
        for row in rows
        if row.subject not in chosen or row.role != "enroll"
    ]


def by_halves(
    score: Callable[[list[Sequence[Capture]]], Array], people: Sequence[Sequence[Capture]], truth: Array
) -> tuple[Array, Array]:
    """Each half of the `people` enrols in turn, and the other half are its strangers.

    `score` fits to some people's captures and scores every probe, with NaN for those who have none. This
    gives each person's scores from the half that holds them, and which of those trials are strangers'.
    """
    order = np.random.default_rng(0).permutation(len(people))
    half = order[np.argsort(~np.isin(order, truth), kind="stable")].argsort() % 2
    galleries = [[own if at == each else [] for own, at in zip(people, half, strict=True)] for each in (0, 1)]
    if min(sum(map(bool, gallery)) for gallery in galleries) < 2:
        raise InputError("Too few people are enrolled for half of them to be strangers.")
    return np.fmax(*map(score, galleries)), (truth < 0)[:, None] | (half[truth, None] != half)
