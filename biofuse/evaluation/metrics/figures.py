"""A system's figures, named as in ISO/IEC 19795-1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from biofuse.evaluation.metrics.curve import Curve, equal_error_rate, fewest_misses
from biofuse.evaluation.systems.system import Roster, System
from biofuse.fusion.trained import genuine_mask
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.scoring.trials import Array

FIXED_RATES = (1e-2, 1e-3, 1e-4)
RANKS = (1, 5, 10)
_RESAMPLES, _RESAMPLED_LEVELS = 500, 1500


class Rate(BaseModel):
    """A share from 0 to 1, with its 95% interval from resampling the people who probe."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, resampled: Array, trials: int | None = None) -> "Rate":
        low, high = np.quantile(resampled, [0.025, 0.975])
        if trials:  # resampling cannot see an error that never happened
            unseen = min(1.0, ERRORS_TO_SHOW_A_RATE / trials)
            low, high = min(low, 1 - unseen), max(high, unseen)
        return cls(value=value, low=min(low, value), high=max(high, value))


class Figures(BaseModel):
    """A figure is None where the trials are too few, or the scores have no threshold; `notes` says which."""

    genuine_trials: int
    impostor_trials: int
    failure_to_enrol: Rate
    failure_to_acquire: Rate
    eer: Rate | None = None
    fnmr_at_fmr: dict[str, Rate | None] = {}
    rank: dict[str, Rate] = {}
    fmr_at_threshold: Rate | None = None
    fnmr_at_threshold: Rate | None = None
    fpir: Rate | None = None
    fnir: Rate | None = None
    #: The genuine trials that reached the threshold and were rejected by a veto.
    vetoed_genuine: Rate | None = None
    seconds_per_sample: float | None = None
    notes: list[str] = []


@dataclass(frozen=True, repr=False)
class Measured:
    """The figures, with what the charts and the paired differences need."""

    figures: Figures
    curve: Curve | None
    ranks: Array
    resampled_eer: Array

    @property
    def eer(self) -> float:
        return self.curve.eer if self.curve else 1.0


def measure_matrix(scores: ArrayLike, truth: ArrayLike) -> Figures:
    """The figures of scores shaped (probes, people), given each probe's own column, or -1 if it has none."""
    matrix, own = np.asarray(scores, dtype=np.float64), np.asarray(truth)
    subjects = [str(column if column >= 0 else -1 - row) for row, column in enumerate(own)]
    roster = Roster(subjects, subjects, list(map(str, range(matrix.shape[1]))), own)
    system = System("", matrix, False, *(np.ones(count, dtype=bool) for count in matrix.shape))
    return measure_system(system, roster, FIXED_RATES[1]).figures


def measure_system(system: System, roster: Roster, target_fmr: float) -> Measured:
    subjects, persons = np.unique(np.array(roster.probe_subjects, dtype=object), return_inverse=True)
    count, offered, truth = len(subjects), system.offered, system.truth(roster)
    # The same draws for every system, so that their differences are paired.
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)
    mated = offered & (truth >= 0) & system.enrolling[truth]
    others = np.where(genuine_mask(truth, len(roster.people)), np.nan, system.scores)
    own_cells = np.arange(len(truth)), truth
    genuine, tried = np.fmax(system.scores[own_cells], -np.inf), ~np.isnan(others)
    searched = system.listed is None or bool(system.listed[np.ix_(offered, system.enrolling)].all())

    def share(events: Array, trials: Array) -> Rate:
        hits, totals = (np.bincount(persons, each, count) for each in (events * (trials > 0), trials))
        resampled = draws @ hits / np.maximum(draws @ totals, 1)
        return Rate.of(hits.sum() / max(totals.sum(), 1), resampled, int(totals.sum()))

    unenrolled, unacquired = (np.asarray(np.isnan(system.scores).all(axis=axis)) for axis in (0, 1))
    figures = Figures(
        genuine_trials=mated.sum(),
        impostor_trials=tried.sum(),
        failure_to_enrol=_share_of_people(unenrolled[system.enrolling]),
        failure_to_acquire=share(unacquired, offered),
        seconds_per_sample=system.seconds_per_sample,
    )
    if not (figures.genuine_trials and figures.impostor_trials):
        figures.notes.append("It has no genuine or no impostor trials, so no error rate can be measured.")
        return Measured(figures, None, np.empty(0), np.empty(0))

    curve = Curve(genuine[mated], others)
    levels = np.unique(np.quantile(curve.thresholds, np.linspace(0, 1, _RESAMPLED_LEVELS), method="nearest"))
    reached, missed = np.zeros((2, count, len(levels) + 1))
    for person, row, own, counts in zip(persons, others, genuine, mated, strict=True):
        ordered = np.sort(row[~np.isnan(row)])
        reached[person] += len(ordered) - np.append(np.searchsorted(ordered, levels), 0)
        missed[person] += np.append(own < levels, 1) * counts
    resampled = [each[:, :-1] / np.maximum(each[:, -1:], 1) for each in (draws @ reached, draws @ missed)]
    eers = equal_error_rate(*resampled)
    figures.eer = Rate.of(curve.eer, eers, figures.genuine_trials)
    for rate in FIXED_RATES:
        supported = rate * figures.impostor_trials >= ERRORS_TO_SHOW_A_RATE
        at_rate = Rate.of(curve.fnmr_at(rate), fewest_misses(rate, *resampled), figures.genuine_trials)
        figures.fnmr_at_fmr[f"{rate:g}"] = at_rate if supported else None
    # A tie counts against the probe, and a failure has no rank.
    ranks = np.where(genuine > -np.inf, 1 + (others >= genuine[:, None]).sum(axis=1), np.inf)
    figures.rank = {str(rank): share(ranks <= rank, mated) for rank in RANKS if searched}
    if not searched:
        figures.notes.append("Not every probe met every person, so there are no identification figures.")
    figures.notes += _support_notes(figures, target_fmr)
    if verdicts := system.verdicts:
        figures.fmr_at_threshold = share((verdicts.accepted & tried).sum(axis=1), tried.sum(axis=1))
        figures.fnmr_at_threshold = share(~verdicts.accepted[own_cells], mated)
        if verdicts.vetoed is not None:
            figures.vetoed_genuine = share(verdicts.vetoed[own_cells], mated)
        if searched:
            figures.fpir = share(verdicts.stranger_named, ~unacquired)
            figures.fnir = share(verdicts.named != truth, mated)
    else:
        figures.notes.append(f"It has no figures at the threshold. {system.obstacle}")
    return Measured(figures, curve, ranks[mated & searched], eers)


def _share_of_people(events: Array) -> Rate:
    count, value = max(1, len(events)), float(events.mean()) if len(events) else 0.0
    return Rate.of(value, np.random.default_rng(0).binomial(count, value, 1000) / count, count)


def _support_notes(figures: Figures, target_fmr: float) -> list[str]:
    notes = []
    lowest = ERRORS_TO_SHOW_A_RATE / figures.impostor_trials
    if lowest > min(*FIXED_RATES, target_fmr):
        unchecked = (
            f", so the target of {100 * target_fmr:g}% cannot be checked" if lowest > target_fmr else ""
        )
        notes.append(
            f"{figures.impostor_trials:,} impostor trials are too few to support a false-match rate below"
            f" {100 * min(lowest, 1):.2g}%{unchecked}."
        )
    if figures.genuine_trials < 200:
        notes.append(
            f"With {figures.genuine_trials} genuine trials, one miss moves a rate by"
            f" {100 / figures.genuine_trials:.1f} points."
        )
    return notes
