"""A system's figures, named as in ISO/IEC 19795-1."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from biofuse.engine.decision import Policy
from biofuse.evaluation.metrics.rates import Trialled, draw_people, equal_error_rate, fnmr_at
from biofuse.evaluation.systems.system import Layout, System
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.scoring.trials import Array

FIXED_RATES = (1e-2, 1e-3, 1e-4)
RANKS = (1, 5, 10)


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
    curve: tuple[Array, Array]
    ranks: Array
    genuine: Array
    impostor_sample: Array
    resampled_eer: Array


def measure(system: System, layout: Layout, policy: Policy, target_fmr: float) -> Measured:
    subjects, persons = np.unique(np.array(layout.probe_subjects, dtype=object), return_inverse=True)
    draws, rows, columns = draw_people(len(subjects)), system.offered, system.enrolling
    everything = rows.all() and columns.all()
    scores = system.scores if everything else system.scores[np.ix_(rows, columns)]
    truth = np.append(np.where(columns, columns.cumsum() - 1, -1), -1)[system.truth(layout)[rows]]
    searched = system.listed is None or bool(system.listed[np.ix_(rows, columns)].all())
    trialled = Trialled(scores, truth, persons[rows])

    def share(events: Array, trials: Array | int = 1, probes: Array | slice = slice(None)) -> Rate:
        who = trialled.persons[probes]
        hits, totals = (
            np.bincount(who, counts, len(subjects)) for counts in np.broadcast_arrays(events, trials)
        )
        resampled = draws @ hits / np.maximum(draws @ totals, 1)
        return Rate.of(hits.sum() / max(totals.sum(), 1), resampled, int(totals.sum()))

    unenrolled, unacquired = (np.asarray(np.isnan(scores).all(axis=axis)) for axis in (0, 1))
    figures = Figures(
        genuine_trials=len(trialled.mated),
        impostor_trials=len(trialled.impostor),
        failure_to_enrol=_share_of_people(unenrolled),
        failure_to_acquire=share(unacquired),
        seconds_per_sample=system.seconds_per_sample,
    )
    if not (figures.genuine_trials and figures.impostor_trials):
        figures.notes.append("It has no genuine or no impostor trials, so no error rate can be measured.")
        nothing = np.empty(0)
        return Measured(figures, (nothing, nothing), nothing, nothing, nothing, nothing)

    curve, resampled = trialled.curve(trialled.levels), trialled.resampled_curves(draws)
    eers, ranks, mated = equal_error_rate(*resampled), trialled.ranks(), trialled.mated
    figures.eer = Rate.of(float(equal_error_rate(*curve)), eers, len(mated))
    for rate in FIXED_RATES:
        supported = rate * figures.impostor_trials >= ERRORS_TO_SHOW_A_RATE
        at_rate = Rate.of(float(fnmr_at(rate, *curve)), fnmr_at(rate, *resampled), len(mated))
        figures.fnmr_at_fmr[f"{rate:g}"] = at_rate if supported else None
    figures.rank = {str(rank): share(ranks <= rank, probes=mated) for rank in RANKS if searched}
    if not searched:
        figures.notes.append("Not every probe met every person, so there are no identification figures.")
    figures.notes += _support_notes(figures, target_fmr, system.calibrated)

    if system.calibrated:
        allowed = np.True_ if system.vetoed is None else ~system.vetoed[np.ix_(rows, columns)]
        own_allowed = np.broadcast_to(allowed, scores.shape)[mated, truth[mated]]
        people, others, threshold = int((~unenrolled).sum()), trialled.others, policy.threshold()
        passed = trialled.genuine >= threshold
        figures.fmr_at_threshold = share(((others >= threshold) & allowed).sum(1), (~np.isnan(others)).sum(1))
        figures.fnmr_at_threshold = share(~(passed & own_allowed), probes=mated)
        if system.vetoed is not None:
            figures.vetoed_genuine = share(passed & ~own_allowed, probes=mated)
    if system.calibrated and searched:
        # Each probe also searches as a stranger, with its own person taken out of the gallery.
        named = ((others >= policy.threshold(people)) & allowed).any(axis=1)
        figures.fpir = share(np.asarray(named), ~unacquired)
        found = (ranks == 1) & (trialled.genuine >= policy.threshold(people)) & own_allowed
        figures.fnir = share(~found, probes=mated)

    sample = trialled.impostor[:: max(1, len(trialled.impostor) // 50_000)].copy()
    return Measured(figures, curve, ranks if searched else ranks[:0], trialled.genuine, sample, eers)


def _share_of_people(events: Array) -> Rate:
    count, value = max(1, len(events)), float(events.mean()) if len(events) else 0.0
    return Rate.of(value, np.random.default_rng(0).binomial(count, value, 1000) / count, count)


def _support_notes(figures: Figures, target_fmr: float, calibrated: bool) -> list[str]:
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
    if not calibrated:
        notes.append("Its scores are not false-match rates, so it has no figures at the threshold.")
    return notes
