"""Fusion rules as systems, scored and decided as a `Verifier` would."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import InputError
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.report.model import Section
from biofuse.evaluation.systems.system import System, as_scores
from biofuse.fusion.feature import Projection
from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.fusion.score import Normalised
from biofuse.fusion.trained import Learner, genuine_mask
from biofuse.fusion.training import FromCalibrations, cross_validated, train
from biofuse.scoring.trials import Array, Trials


@dataclass(frozen=True, repr=False)
class Fusing:
    """The trials to fuse. `enrolling` says, for each modality, who came to enrol with it."""

    trials: Trials
    truth: Array
    enrolling: Mapping[str, Array]
    config: Config
    training: tuple[Trials, Array] | None = None

    def add_systems(self, findings: Findings, rules: Mapping[str, Rule | Learner]) -> dict[str, Rule]:
        """Score by each rule. One that cannot learn from so little is left out, with a note.

        Returns the rules that work on scores alone, trained on all that there is.
        """
        on_scores = {}
        for name, rule in rules.items():
            try:
                if isinstance(rule, Rule):
                    ready, system = rule, self.by_rule(name, rule)
                elif self.training is not None:
                    ready = train(rule, *self.training)
                    system = self.by_rule(name, ready)
                else:
                    system = self.by_evidence(name, cross_validated(rule, self.trials, self.truth))
                    ready = train(rule, self.trials, self.truth)
            except InputError as error:
                if not isinstance(rule, Normalised):
                    findings.notes.append(f"{name} is left out. {error}")
                    continue
                findings.notes.append(f"{name} has too little to learn from, and goes by the calibrations.")
                ready = FromCalibrations(rule)
                system = self.by_rule(name, ready)
            findings.systems.append(system)
            if not isinstance(getattr(ready, "learner", None), Projection):
                on_scores[name] = ready
        return on_scores

    def by_rule(self, name: str, rule: Rule) -> System:
        system, order = self.by_evidence(name, rule.evidence(self.trials), rule), rule.order(self.trials)
        if order is None:
            return system
        return replace(
            system, scores=np.where(np.isnan(system.scores), np.nan, order), calibrated=False, vetoed=None
        )

    def by_evidence(self, name: str, evidence: Array, rule: Rule | Learner | None = None) -> System:
        policy = Policy(self.config, rule if isinstance(rule, Rule) else WeightedEvidence())
        scores = as_scores(evidence)
        for required in policy.required(self.trials):
            scores[np.isnan(self.trials[required].raw) & self.enrolling[required]] = np.nan
        vetoes = list(policy.vetoes(self.trials).values())
        probes, people = (np.ones(count, dtype=bool) for count in scores.shape)
        return System(name, scores, True, probes, people, np.any(vetoes, axis=0) if vetoes else None)

    def copied_traits(self, rules: Mapping[str, Rule]) -> Section:
        """How often impostors get in with the victim's true sample of one trait and their own others."""
        rows: list[list[str | float | None]] = []
        copies = [replace(self, trials=self._with_copy(modality)) for modality in self.trials]
        impostor = ~genuine_mask(self.truth, len(next(iter(self.enrolling.values()))))
        for name, rule in rules.items():
            threshold = Policy(self.config, rule).threshold()
            systems = [copy.by_rule(name, rule) for copy in copies]
            if systems[0].calibrated:
                rows.append([name, *(_accepted(system, impostor, threshold, True) for system in systems)])
            if systems[0].vetoed is not None and name == "fused":
                unguarded = [_accepted(system, impostor, threshold, False) for system in systems]
                rows.append([f"{name}, without the veto", *unguarded])
        return Section(
            title="One copied trait",
            explanation="The share of impostors accepted who offer the victim's true sample of one trait"
            " and their own of the others. Liveness is not counted here.",
            columns=["System", *(f"Copied {modality}" for modality in self.trials)],
            rows=rows,
        )

    def _with_copy(self, modality: str) -> Trials:
        """Each impostor trial borrows one of the victim's genuine comparisons, in turn."""
        trait = self.trials[modality]
        raw, evidence = np.full_like(trait.raw, np.nan), np.full_like(trait.evidence, np.nan)
        for person in range(raw.shape[1]):
            own = np.flatnonzero((self.truth == person) & ~np.isnan(trait.raw[:, person]))
            if len(own):
                borrowed = np.resize(own, len(raw))
                raw[:, person], evidence[:, person] = (
                    trait.raw[borrowed, person],
                    trait.evidence[borrowed, person],
                )
        quality = np.full_like(trait.quality, np.median(trait.quality))
        return {
            **self.trials,
            modality: replace(trait, raw=raw, evidence=evidence, quality=quality, vectors=None),
        }


def _accepted(system: System, impostor: Array, threshold: float, guarded: bool) -> float:
    accepted = system.scores >= threshold
    if guarded and system.vetoed is not None:
        accepted &= ~system.vetoed
    tried = accepted[impostor & ~np.isnan(system.scores)]
    return float(tried.mean()) if len(tried) else 0.0
