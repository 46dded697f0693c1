"""Fusion rules as systems: learnt where they must be, then decided as a `Verifier` would."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from biofuse.engine.decision import Decisions, Policy
from biofuse.errors import ConfigError, InputError
from biofuse.evaluation.fitting import calibration_of, trial_costs
from biofuse.evaluation.report.model import Cell, Section
from biofuse.evaluation.systems.system import Attendance, Judge
from biofuse.fusion.folds import FOLDS, Part, splits
from biofuse.fusion.rule import LEVELS, Rule, WeightedEvidence
from biofuse.fusion.trained import genuine_mask
from biofuse.scoring.evidence import score_of
from biofuse.scoring.trials import Array, Comparisons, Trials

_OUT_OF_REACH = (
    "None of its scores reaches the threshold, so it would reject everyone. It may have too few people to"
    " learn so low a false-match rate from."
)


class Subset(NamedTuple):
    """The trials among some people, or among all."""

    part: Part
    trials: Trials

    @classmethod
    def whole(cls, trials: Trials, truth: Array) -> "Subset":
        people = next(iter(trials.values())).raw.shape[1]
        return cls(Part(np.arange(len(truth)), np.arange(people), truth), trials)


class Fused(NamedTuple):
    """A rule's judge, the rule ready for use, and its evidence in the first subset, never learnt from it."""

    judge: Judge
    rule: Rule
    evidence: Array


@dataclass(frozen=True, repr=False)
class Fusing:
    """Makes a judge of each rule, which replaces that of the `policy`.

    `subsets` holds all the trials or, if they are too many, those within three separate sets of people. Where
    two matchers may not be independent, a rule that does not learn is `tabulated` from the trials.
    """

    policy: Policy
    attendance: Mapping[str, Attendance]
    truth: Array
    subsets: Sequence[Subset]
    training: Subset | None = None
    seed: int = 0
    tabulated: bool = False

    def judge(self, name: str, rule: Rule, evidence: Array | None = None) -> Judge:
        """`evidence` stands in for the rule's own."""
        given = None if evidence is None else partial(_given, evidence)
        return Judge(name, self._policy(rule), self.attendance, given, rule.level)

    def fused(self, rules: Mapping[str, Rule], notes: list[str]) -> dict[str, Fused]:
        """No judge learns from a trial's people. A rule that cannot learn is left out, with a note."""
        found, trials = {}, self.subsets[0].trials
        for name, rule in rules.items():
            # A Verifier learns nothing, so neither does its rule if that can do without.
            if rule.needs_training if name == "fused" and not self.tabulated else rule.learns:
                try:
                    found[name] = self._learnt(name, rule)
                    continue
                except ConfigError:
                    raise
                except InputError as error:
                    if rule.needs_training:
                        notes.append(f"{name} is left out. {error}")
                        continue
                    notes.append(f"{name} has too little to learn from, and goes by the calibrations.")
            given, evidence = None, self._policy(rule).decide(trials).rank
            if self.tabulated:
                given = rule.evidence(trials)
                given = calibration_of(name, given, self.truth).evidence(given)
            found[name] = Fused(self.judge(name, rule, given), rule, evidence)
        return found

    def best(self, fused: Mapping[str, Fused], rules: Mapping[str, Rule]) -> dict[str, str]:
        """For each level, the rule that does best on the `train` rows, or else in most training folds."""
        (part, trials), best = self.training or self.subsets[0], {}
        folds = [Subset.whole(trials, part.truth).part]
        if self.training is None:
            with suppress(InputError):
                folds = [split.training for split in splits(part.truth, len(part.people), FOLDS, self.seed)]
        for level in LEVELS:
            rivals = {name: each.evidence for name, each in fused.items() if each.judge.level == level}
            if len(rivals) > 1 and self.training:
                apart = replace(self, truth=part.truth, subsets=[self.training], training=None)
                taught = apart.fused({name: rules[name] for name in rivals}, [])
                rivals = {name: each.evidence for name, each in taught.items()}
            wins = Counter(_best_on(fold, rivals) for fold in folds if len(rivals) > 1)
            if rivals:
                best[level] = max(rivals, key=wins.__getitem__)
        return best

    def copied_traits(self, fused: Mapping[str, Fused]) -> Section:
        """How often impostors get in with the victim's true sample of one trait and their own others."""
        part, trials = self.subsets[0]
        enrolling = {name: each.enrolling[part.people] for name, each in self.attendance.items()}
        copies = [{**trials, name: _copied(each, part.truth)} for name, each in trials.items()]
        rows: list[list[Cell]] = []
        genuine = genuine_mask(part.truth, len(part.people))
        for name, (judge, rule, _) in fused.items():
            if rule.level == "feature":
                continue
            guarded, unguarded = [], []
            works = not judge.obstacle and self._decide(rule, trials, enrolling).accepted[genuine].any()
            for copy in copies:
                decisions = self._decide(rule, copy, enrolling)
                tried = ~decisions.incomplete & ~genuine
                guarded.append(_share(decisions.accepted[tried]) if works else None)
                unvetoed = replace(decisions, vetoes={}, doubts={})
                unguarded.append(_share(unvetoed.accepted[tried]) if works else None)
            rows.append([name, *guarded])
            if name == "fused" and decisions.vetoes:
                rows.append([f"{name}, without the veto", *unguarded])
        among = f" Measured on {len(part.people)} of the people." if len(self.subsets) > 1 else ""
        return Section(
            title="One copied trait",
            explanation="The share of impostors accepted who offer the victim's true sample of one trait"
            " and their own of the others. Liveness is not counted here. A rule that accepts no genuine"
            f" attempt either has a dash.{among}",
            columns=["System", *(f"Copied {modality}" for modality in trials)],
            rows=rows,
        )

    def _learnt(self, name: str, rule: Rule) -> Fused:
        trials, teachers = self.subsets[0].trials, self.subsets if self.training is None else [self.training]
        trained = [rule.trained(each.trials, each.part.truth) for each in teachers]
        if self.training is not None:
            judge, ready, evidence = self.judge(name, trained[0]), trained[0], trained[0].evidence(trials)
        elif len(self.subsets) == 1:
            ready, evidence = trained[0], rule.cross_validated(trials, self.truth, self.seed)
            judge = self.judge(name, WeightedEvidence(), evidence)
        else:
            held_out = partial(_held_out, trained, [each.part for each in self.subsets])
            ready, evidence = trained[1], trained[1].evidence(trials)
            judge = replace(self.judge(name, WeightedEvidence()), evidence=held_out)
        obstacle = None if (score_of(evidence) >= self.policy.threshold()).any() else _OUT_OF_REACH
        return Fused(replace(judge, level=rule.level, obstacle=obstacle), ready, evidence)

    def _decide(self, rule: Rule, trials: Trials, enrolling: Mapping[str, Array]) -> Decisions:
        return replace(self._policy(rule).decide(trials, enrolling), obstacle=None)

    def _policy(self, rule: Rule) -> Policy:
        return Policy(self.policy.config, rule, self.policy.modalities)


def _best_on(fold: Part, evidence: Mapping[str, Array]) -> str:
    return min(evidence, key=lambda name: trial_costs(evidence[name][fold.cells], fold.truth).mean())


def _given(evidence: Array, trials: Trials, rows: slice) -> Array:
    return evidence[rows]


def _held_out(rules: Sequence[Rule], teachers: Sequence[Part], trials: Trials, rows: slice) -> Array:
    """Of three rules that learnt from separate people, one has seen neither person of a trial."""
    evidence = rules[0].evidence(trials)
    probes, people = (rows.start or 0) + np.arange(evidence.shape[0]), np.arange(evidence.shape[1])
    seen = [np.isin(probes, each.probes)[:, None] | np.isin(people, each.people) for each in teachers]
    evidence = np.where(seen[0], rules[1].evidence(trials), evidence)
    if (twice := seen[0] & seen[1]).any():
        evidence = np.where(twice, rules[2].evidence(trials), evidence)
    return evidence


def _copied(compared: Comparisons, truth: Array) -> Comparisons:
    """Each impostor trial borrows one of the victim's genuine comparisons, in turn."""
    raw, evidence = np.full_like(compared.raw, np.nan), np.full_like(compared.evidence, np.nan)
    for person in range(raw.shape[1]):
        own = np.flatnonzero((truth == person) & ~np.isnan(compared.raw[:, person]))
        if len(own):
            borrowed = np.resize(own, len(raw)), person
            raw[:, person], evidence[:, person] = compared.raw[borrowed], compared.evidence[borrowed]
    quality = np.full_like(compared.quality, np.median(compared.quality))
    return replace(compared, raw=raw, evidence=evidence, quality=quality, vectors=None)


def _share(flags: Array) -> float:
    return float(flags.sum() / max(len(flags), 1))
