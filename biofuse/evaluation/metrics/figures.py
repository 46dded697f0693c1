"""A system's figures, named as in ISO/IEC 19795-1."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from pydantic import BaseModel

from biofuse.evaluation.metrics.curve import Curve, equal_error_rate, fewest_misses
from biofuse.evaluation.metrics.people import agreement, first_choices
from biofuse.evaluation.metrics.resampling import Bootstrap, Estimate, Events, Rate
from biofuse.evaluation.metrics.tally import Tally
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.scoring.trials import Array

FIXED_RATES = (1e-2, 1e-3, 1e-4)
RANKS = (1, 5, 10)
SEARCH_RATES = (0.1, 0.01)
_RESAMPLED_LEVELS = 1000
_ALWAYS_KEYED = dict.fromkeys(("gfrr_at_fmr", "iso_fnmr_at_fmr"), FIXED_RATES)
_KEYED = {**_ALWAYS_KEYED, "stranger_fmr_at_fmr": FIXED_RATES, "fnir_at_fpir": SEARCH_RATES, "rank": RANKS}

#: By the figure's name, as in `Figures.flat`.
Estimates: TypeAlias = dict[str, Estimate]


class Figures(BaseModel):
    """One system's error rates. A rate is None where the trials cannot show it, and `notes` says why.

    A genuine trial whose probe or enrolment could not be used counts as a miss, except in the figures whose
    names start with `iso_`. With repeats, each figure is the mean over the seeds.

    A system that trains on the gallery takes `eer`, `auc` and the rates at a fixed FMR from strangers alone.

    Attributes:
        level: "feature", "score", "decision" or "rank" for a fusion, and otherwise empty.
        genuine_trials: The comparisons of people with themselves, failures included.
        impostor_trials: The comparisons of people with others that gave a score.
        stranger_trials: The comparisons of people who were not enrolled.
        eer: The equal error rate.
        stranger_eer: The same with only strangers as impostors.
        closed_set_eer: The same with only enrolled people as impostors, as the papers give it.
        stranger_fmr_at_fmr: The share of strangers' trials that pass at each closed-set false-match rate.
        stranger_fmr_at_threshold: The share of strangers' trials that `verify` accepts.
        stranger_fpir: The share of strangers' probes for which `identify` names someone.
        fnir_at_fpir: The share of searches that miss, where "0.1" or "0.01" of strangers' name someone.
        kappa: Cohen's kappa between each probe's person and the one who ranks first.
        f1: The mean over people of that choice's F1 score.
        mcc: Its Matthews correlation coefficient.
        auc: The area under the ROC curve.
        gfrr_at_fmr: The generalised false reject rate at false-match rates of "0.01", "0.001" and "0.0001".
        fmr_at_threshold: The share of impostor trials that `verify` accepts.
        gfrr_at_threshold: The share of genuine trials that it does not.
        vetoed_genuine: The genuine trials that reach the threshold and are stopped by a veto.
        rank: How often the right person is among the first "1", "5" and "10". A tie counts against.
        fpir: How often `identify` names someone when the probe's own person is taken out of the gallery.
        tpir: The share of enrolled people's probes that it names rightly.
        fnir: The rest of them.
        failure_to_enrol: The share of people with no usable enrolment.
        failure_to_acquire: The share of probes with no score.
        iso_eer: The equal error rate of the trials that gave a score.
        iso_fnmr_at_fmr: ISO's false non-match rate, which is of those trials, at each false-match rate.
        iso_fnmr_at_threshold: Likewise, at the threshold of `verify`.
        seconds_per_sample: The processor time of extraction and scoring, where it was measured.
        repeats: Each figure's value under each seed, if there were several.
        notes: What to know before trusting these figures.
    """

    level: str = ""
    genuine_trials: int
    impostor_trials: int
    stranger_trials: int = 0
    eer: Rate | None = None
    stranger_eer: Rate | None = None
    closed_set_eer: Rate | None = None
    stranger_fmr_at_fmr: dict[str, Rate | None] = {}
    stranger_fmr_at_threshold: Rate | None = None
    stranger_fpir: Rate | None = None
    fnir_at_fpir: dict[str, Rate | None] = {}
    kappa: float | None = None
    f1: float | None = None
    mcc: float | None = None
    auc: Rate | None = None
    gfrr_at_fmr: dict[str, Rate | None] = {}
    fmr_at_threshold: Rate | None = None
    gfrr_at_threshold: Rate | None = None
    vetoed_genuine: Rate | None = None
    rank: dict[str, Rate] = {}
    fpir: Rate | None = None
    tpir: Rate | None = None
    fnir: Rate | None = None
    failure_to_enrol: Rate | None = None
    failure_to_acquire: Rate | None = None
    iso_eer: Rate | None = None
    iso_fnmr_at_fmr: dict[str, Rate | None] = {}
    iso_fnmr_at_threshold: Rate | None = None
    seconds_per_sample: float | None = None
    repeats: dict[str, list[float]] = {}
    notes: list[str] = []

    def flat(self) -> dict[str, Rate]:
        """Give every rate that could be measured, by names such as "rank_1" and "gfrr_at_fmr_0.001"."""
        named: dict[str, object] = {}
        for name, field in self:
            parts = field if isinstance(field, dict) else {}
            named |= {name: field} | {f"{name}_{key}": each for key, each in parts.items()}
        return {name: each for name, each in named.items() if isinstance(each, Rate)}


def figures_of(
    repeats: Sequence[Tally], bootstrap: Bootstrap, target_fmr: float, probes: Array | None = None
) -> tuple[Figures, Estimates]:
    """One system's figures from its tally under each seed, over all probes or over those marked."""
    tally = repeats[0]
    chosen = tally.probes.offered if probes is None else tally.probes.offered & probes
    each_seed = [_Estimator(each, bootstrap, chosen).estimates() for each in repeats]
    shared = [name for name in each_seed[0] if all(name in each for each in each_seed)]
    estimates = {name: Estimate.mean([each[name] for each in each_seed]) for name in shared}
    rates = {name: estimate.rate() for name, estimate in estimates.items()}
    fields: dict[str, Any] = {name: rate for name, rate in rates.items() if name in Figures.model_fields}
    for name, keys in _KEYED.items():
        if "eer" in rates if name in _ALWAYS_KEYED else f"{name}_{keys[0]:g}" in rates:
            fields[name] = {f"{key:g}": rates.get(f"{name}_{key:g}") for key in keys}
    if "rank_1" in rates:
        agreements = [agreement(*first_choices(each, chosen)) for each in repeats]
        fields |= {name: np.mean([each[name] for each in agreements]) for name in agreements[0]}
    if tally.with_strangers:
        fields["stranger_trials"] = int(tally.with_strangers.probes.unseen[chosen].sum())
    if len(repeats) > 1:
        fields["repeats"] = {name: [each[name].value for each in each_seed] for name in shared}
    genuine = int((tally.probes.truth[chosen] >= 0).sum())
    impostor = int(tally.headline.probes.tried[chosen].sum())
    fields |= {"level": tally.level, "notes": _notes(tally, genuine, impostor, target_fmr)}
    return Figures(genuine_trials=genuine, impostor_trials=impostor, **fields), estimates


def band(tally: Tally, bootstrap: Bootstrap, rates: Array) -> list[Rate]:
    """The share of misses at each of these false-match rates, with the interval that a table would give."""
    misses = _Estimator(tally.headline, bootstrap, tally.probes.offered).curves(rates.tolist(), enough=0)
    return [misses[f"gfrr_at_fmr_{rate:g}"].rate() for rate in rates]


class _Estimator:
    def __init__(self, tally: Tally, bootstrap: Bootstrap, chosen: Array) -> None:
        self._tally, self._bootstrap, self._chosen = tally, bootstrap, chosen
        self._probes, self._impostors = tally.probes, tally.impostors(chosen)
        self._mated = chosen & (tally.probes.truth >= 0)
        self._scored = self._mated & ~np.isnan(tally.probes.genuine)
        self._references = Events(bootstrap.enrolled[self._impostors.person], self._impostors.weight)
        self._gallery = Events(bootstrap.enrolled, tally.enrolled)

    def estimates(self) -> Estimates:
        tally, probes = self._tally, self._probes
        found = {
            "failure_to_acquire": self._share(~probes.acquired, self._chosen),
            "failure_to_enrol": self._share(~tally.enrolled, tally.enrolling, self._bootstrap.enrolled),
        }
        found |= self._of(tally.headline).curves()
        if tally.searched:
            found |= {f"rank_{rank}": self._rank(rank) for rank in RANKS} | self._of_searches()
        if tally.with_strangers:
            found |= self._of_strangers(tally.with_strangers)
        if not tally.obstacle:
            found |= self._of_verdicts()
        return {name: estimate for name, estimate in found.items() if estimate}

    def curves(self, rates: Sequence[float] = FIXED_RATES, enough: int = ERRORS_TO_SHOW_A_RATE) -> Estimates:
        """A rate is left out unless `enough` impostor trials would make it up."""
        others, genuine = self._impostors, self._probes.genuine
        if not (self._mated.any() and len(others)):
            return {}
        rates = [rate for rate in rates if rate * self._probes.tried[self._chosen].sum() >= enough]
        curve = Curve(genuine[self._mated], others.score, others.weight)
        levels = _levels(curve)
        reach = np.searchsorted(levels, others.score, "right")
        probing = Events(self._bootstrap.probing[others.probe], others.weight)
        fmr = self._bootstrap.shares(probing._replace(reach=reach), probing, len(levels))
        attracted = self._references._replace(reach=reach)
        fmr = self._bootstrap.with_references(fmr, curve.at(levels)[0], attracted, self._references)
        fnmr, people = self._misses(genuine, self._mated, levels)
        areas = curve.auc + _area(fmr, fnmr) - _area(*curve.at(levels))
        found = {"auc": Estimate(curve.auc, areas, people, people)}
        found |= _points(curve, fmr, fnmr, people, rates, "gfrr_at_fmr", "eer")
        if self._scored.any():
            if (self._scored != self._mated).any():
                curve = Curve(genuine[self._scored], others.score, others.weight)
                fnmr, people = self._misses(genuine, self._scored, levels)
            found |= _points(curve, fmr, fnmr, people, rates, "iso_fnmr_at_fmr", "iso_eer")
        return found

    def _misses(self, scores: Array, counted: Array, levels: Array) -> tuple[Array, int]:
        """The share of these probes below each level in each draw, and the number of their people."""
        trials = Events(self._bootstrap.probing, counted)
        reach = np.searchsorted(levels, np.fmax(scores, -np.inf), "right")
        below = 1 - self._bootstrap.shares(trials._replace(reach=reach), trials, len(levels))
        return below, len(np.unique(self._bootstrap.probing[counted]))

    def _of(self, tally: Tally) -> "_Estimator":
        return self if tally is self._tally else _Estimator(tally, self._bootstrap, self._chosen)

    def _of_searches(self) -> Estimates:
        found, best = self._tally.searches()
        strangers = self._chosen & ~np.isnan(best)
        rates = [rate for rate in SEARCH_RATES if rate * strangers.sum() >= ERRORS_TO_SHOW_A_RATE]
        if not (rates and self._mated.any()):
            return {}
        levels = _levels(curve := Curve(found[self._mated], best[strangers]))
        fpir = 1 - self._misses(best, strangers, levels)[0]
        return _points(curve, fpir, *self._misses(found, self._mated, levels), rates, "fnir_at_fpir")

    def _of_strangers(self, run: Tally) -> dict[str, Estimate | None]:
        strangers, enrolled = self._of(run.only(strangers=True)), run.only(strangers=False)
        found = {
            "stranger_eer": strangers.curves(()).get("eer"),
            "closed_set_eer": self._of(self._tally.only(strangers=False)).curves(()).get("eer"),
        }
        for rate in FIXED_RATES:
            if rate * enrolled.probes.tried.sum() >= ERRORS_TO_SHOW_A_RATE:
                found[f"stranger_fmr_at_fmr_{rate:g}"] = strangers._false_matches(enrolled.level_at(rate))
        if not run.obstacle:
            found["stranger_fmr_at_threshold"] = strangers._false_matches()
        if not self._tally.obstacle:
            searching, named = self._chosen & (self._probes.unseen > 0), self._probes.named
            found["stranger_fpir"] = self._blamed(named >= 0, searching, named, searching)
        return found

    def _false_matches(self, level: float | None = None) -> Estimate | None:
        """The impostors who exceed this score, or else those who were accepted, of whom all were counted."""
        probes, others = self._probes, self._impostors
        weights = others.weight * (others.accepted if level is None else others.score > level)
        hits = probes.false_matches if level is None else np.bincount(others.probe, weights, len(probes))
        if (fmr := self._share(hits, probes.tried * self._chosen)) is None:
            return None
        pairs = min(int(probes.tried[self._chosen].sum()), fmr.people * int(self._tally.enrolled.sum()))
        attracted = self._references._replace(weights=weights)
        return self._moved(fmr, attracted, self._references)._replace(chances=pairs)

    def _rank(self, rank: int) -> Estimate | None:
        ranks = self._probes.rank  # a miss by more places is no one rival's doing
        missed = self._blamed(ranks > rank, self._mated, self._probes.rival, ranks == rank + 1)
        return missed and missed.complement()

    def _of_verdicts(self) -> dict[str, Estimate | None]:
        probes, mated = self._probes, self._mated
        found = {
            "gfrr_at_threshold": self._share(~probes.accepted, mated),
            "iso_fnmr_at_threshold": self._share(~probes.accepted, self._scored),
            "fmr_at_threshold": self._false_matches(),
        }
        if self._tally.has_veto:
            found["vetoed_genuine"] = self._share(probes.vetoed, mated)
        if self._tally.searched:
            named, searching = probes.stranger >= 0, self._chosen & probes.acquired
            found["fpir"] = self._blamed(named, searching, probes.stranger, searching)
            found["fnir"] = self._blamed(probes.named != probes.truth, mated, probes.named, probes.named >= 0)
            found["tpir"] = found["fnir"] and found["fnir"].complement()
        return found

    def _share(self, hits: Array, trials: Array, persons: Array | None = None) -> Estimate | None:
        """From counts for each probe, or for each of these `persons`."""
        if not trials.any():
            return None
        persons, hits = self._bootstrap.probing if persons is None else persons, hits * (trials > 0)
        resampled = self._bootstrap.shares(Events(persons, hits), Events(persons, trials))[:, 0]
        people = len(np.unique(persons[trials > 0]))
        return Estimate(float(hits.sum() / trials.sum()), resampled, people, people)

    def _blamed(self, errors: Array, trials: Array, culprits: Array, blamable: Array) -> Estimate | None:
        """A share of searches, where an error may be the doing of the person in column `culprits`."""
        if (estimate := self._share(errors, trials)) is None:
            return None
        blamed = self._bootstrap.enrolled[culprits[errors & trials & blamable]]
        each = self._gallery.weights * (trials.sum() / max(self._gallery.weights.sum(), 1))
        events = Events(blamed, np.ones(len(blamed)))
        return self._moved(estimate, events, self._gallery._replace(weights=each))

    def _moved(self, estimate: Estimate, hits: Events, trials: Events) -> Estimate:
        shares, rates = estimate.resampled[:, None], np.array([estimate.value])
        return estimate._replace(resampled=self._bootstrap.with_references(shares, rates, hits, trials)[:, 0])


def _levels(curve: Curve) -> Array:
    """Closest together at both ends, where a rate's own uncertainty is least."""
    places = np.sin(np.linspace(0, np.pi / 2, _RESAMPLED_LEVELS)) ** 2
    return np.unique(np.quantile(curve.thresholds, places, method="nearest"))


def _points(
    curve: Curve, fmr: Array, fnmr: Array, people: int, rates: Sequence[float], misses: str, equal: str = ""
) -> Estimates:
    """A curve's misses at these rates, and its equal error rate, from its two errors in each draw."""
    found = {f"{misses}_{rate:g}": (curve.fnmr_at(rate), fewest_misses(rate, fmr, fnmr)) for rate in rates}
    if equal:
        found[equal] = curve.eer, equal_error_rate(fmr, fnmr)
    return {name: Estimate(*each, people, people) for name, each in found.items()}


def _area(fmr: Array, fnmr: Array) -> Array:
    return np.asarray((np.diff(fnmr) * (1 - fmr[..., :-1])).sum(axis=-1))


def _notes(tally: Tally, genuine: int, impostor: int, target_fmr: float) -> list[str]:
    if not (genuine and impostor):
        return ["It has no genuine or no impostor trials, so it has no equal error rate."]
    notes = []
    if not tally.searched:
        notes.append("Not every probe met every person, so there are no identification figures.")
    if tally.closed_set and not tally.with_strangers:
        notes.append("These figures are closed-set: it was fitted on every impostor, which can flatter it.")
    elif tally.closed_set:
        notes.append(
            "It is fitted on the gallery, so its EER and curves are against strangers"
            f"{', with each half of the people enrolled in turn' if tally.halved else ''}. The ranks and the"
            " closed-set EER are among all the enrolled, as papers give them."
        )
    lowest = ERRORS_TO_SHOW_A_RATE / impostor
    if lowest > min(*FIXED_RATES, target_fmr):
        unchecked = f", so the target of {100 * target_fmr:g}% cannot be checked"
        notes.append(
            f"{impostor:,} impostor trials are too few to support a false-match rate below"
            f" {100 * min(lowest, 1):.2g}%{unchecked if lowest > target_fmr else ''}."
        )
    if genuine < 200:
        notes.append(f"With {genuine} genuine trials, one miss moves a rate by {100 / genuine:.1f} points.")
    if tally.obstacle:
        notes.append(f"It has no figures at the threshold. {tally.obstacle}")
    return notes
