"""The figures of a report, for scores that are already in memory."""

from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from biofuse.errors import InputError
from biofuse.evaluation.metrics.curve import Curve, as_numbers, checked_matrix
from biofuse.evaluation.metrics.figures import FIXED_RATES, Figures, figures_of
from biofuse.evaluation.metrics.resampling import Bootstrap
from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.systems.system import Roster, System, Verdicts
from biofuse.scoring.trials import Array

_NO_THRESHOLD = "None was given."


def measure(
    genuine: ArrayLike, impostor: ArrayLike, *, threshold: float | None = None, seed: int = 0
) -> Figures:
    """Give the error rates of `genuine` and `impostor` scores, which are higher for more alike.

    A genuine NaN is a failure, and an impostor's is left out. `threshold` is the lowest score that is
    accepted, and `seed` that of the resampling. Scores that are no numbers, lack a kind or look like
    distances raise `InputError`. The intervals take every trial to be independent. Where people occur in
    several they are too narrow, so prefer `measure_matrix`, or give `evaluate` a table with their names.
    """
    _check_threshold(threshold)
    own, others = as_numbers(genuine).ravel(), as_numbers(impostor).ravel()
    others = others[~np.isnan(others)]
    check_direction(Curve(own, others), "The matcher")
    roster = Roster.of_lists(len(own), len(others), checked_seed(seed))
    figures = _figures(np.append(own, others)[:, None], roster, threshold, seed)
    figures.failure_to_enrol = figures.failure_to_acquire = None  # two lists cannot tell which it was
    return figures


def measure_matrix(
    scores: ArrayLike, truth: ArrayLike, *, threshold: float | None = None, seed: int = 0
) -> Figures:
    """Give the verification and identification figures of `scores`, shaped (probes, people).

    `truth` is each probe's own column, or -1 for someone who is not enrolled. NaN is a comparison that
    failed. `threshold`, `seed` and the errors are as for `measure`.
    """
    _check_threshold(threshold)
    matrix, own = checked_matrix(scores, truth)
    people = [str(column) for column in range(matrix.shape[1])]
    subjects = [str(column if column >= 0 else -1 - row) for row, column in enumerate(own)]
    return _figures(matrix, Roster(subjects, subjects, people, own), threshold, seed)


def _figures(matrix: Array, roster: Roster, threshold: float | None, seed: int) -> Figures:
    own, people = roster.truth, roster.people
    system = System("", matrix, False, np.ones(len(own), dtype=bool), np.ones(len(people), dtype=bool))
    if threshold is not None:
        others = np.where(own[:, None] == np.arange(len(people)), np.nan, matrix)
        named = _best(matrix, threshold), _best(others, threshold)
        system = replace(system, verdicts=Verdicts(matrix >= threshold, None, *named))
    tally = Tally.of(replace(system, obstacle=_NO_THRESHOLD), roster, checked_seed(seed))
    check_direction(tally.curve(), "The matcher")
    return figures_of([tally], Bootstrap(*roster.persons(), seed), FIXED_RATES[1])[0]


def check_direction(curve: Curve, whose: str) -> None:
    own = curve.genuine[curve.genuine > -np.inf]
    if len(own) and curve.at(np.median(own))[0] > 0.75 and np.median(own) < np.median(curve.impostor):
        raise InputError(
            f"{whose} scores people lower against themselves. If these are distances, negate them."
        )


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 2**31:
        raise InputError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")
    return int(seed)


def _check_threshold(threshold: object) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and np.isfinite(float(threshold))):
        raise InputError(f"The threshold must be a finite number, not {threshold!r}.")


def _best(scores: Array, threshold: float) -> Array:
    known = np.fmax(scores, -np.inf)
    return np.where(known.max(axis=1) >= threshold, known.argmax(axis=1), -1)
