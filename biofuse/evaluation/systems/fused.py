"""Fusion rules as systems: learnt where they must be, then decided as a `Verifier` would."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import InputError
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.report.model import Section
from biofuse.evaluation.systems.system import System, decided
from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.fusion.trained import genuine_mask
from biofuse.plugin.discovery import ModalitiesByName
from biofuse.scoring.trials import Array, Comparisons, Trials


@dataclass(frozen=True, repr=False)
class Fusing:
    """The trials to fuse. `enrolling` says, for each modality, who came to enrol with it."""

    trials: Trials
    truth: Array
    enrolling: Mapping[str, Array]
    config: Config
    modalities: ModalitiesByName | None = None
    training: tuple[Trials, Array] | None = None

    def system(self, name: str, rule: Rule, evidence: Array | None = None) -> System:
        policy = Policy(self.config, rule, self.modalities)
        return decided(name, policy, self.trials, self.truth, self.enrolling, evidence)

    def add_learnt(self, findings: Findings, name: str, rule: Rule) -> Rule | None:
        """Add the rule's system, and return it trained on all that there is. None if that is too little."""
        try:
            evidence = None if self.training else rule.cross_validated(self.trials, self.truth)
            rule = rule.trained(*(self.training or (self.trials, self.truth)))
        except InputError as error:
            if rule.needs_training:
                findings.notes.append(f"{name} is left out. {error}")
                return None
            findings.notes.append(f"{name} has too little to learn from, and goes by the calibrations.")
            evidence = None
        findings.systems.append(self.system(name, rule if evidence is None else WeightedEvidence(), evidence))
        return rule

    def copied_traits(self, rules: Mapping[str, Rule]) -> Section:
        """How often impostors get in with the victim's true sample of one trait and their own others."""
        rows: list[list[str | float | None]] = []
        copies = [{**self.trials, name: self._copied(each)} for name, each in self.trials.items()]
        for name, rule in rules.items():
            if rule.on_vectors:
                continue
            guarded, unguarded = [], []
            for copy in copies:
                decisions = Policy(self.config, rule, self.modalities).decide(copy, self.enrolling)
                decisions = replace(decisions, obstacle=None)
                tried = ~decisions.incomplete & ~genuine_mask(self.truth, decisions.score.shape[1])
                for shares, each in (
                    (guarded, decisions),
                    (unguarded, replace(decisions, vetoes={}, doubts={})),
                ):
                    shares.append(float(each.accepted[tried].sum() / max(tried.sum(), 1)))
            rows.append([name, *guarded])
            if name == "fused" and decisions.vetoes:
                rows.append([f"{name}, without the veto", *unguarded])
        return Section(
            title="One copied trait",
            explanation="The share of impostors accepted who offer the victim's true sample of one trait"
            " and their own of the others. Liveness is not counted here.",
            columns=["System", *(f"Copied {modality}" for modality in self.trials)],
            rows=rows,
        )

    def _copied(self, compared: Comparisons) -> Comparisons:
        """Each impostor trial borrows one of the victim's genuine comparisons, in turn."""
        raw, evidence = np.full_like(compared.raw, np.nan), np.full_like(compared.evidence, np.nan)
        for person in range(raw.shape[1]):
            own = np.flatnonzero((self.truth == person) & ~np.isnan(compared.raw[:, person]))
            if len(own):
                borrowed = np.resize(own, len(raw)), person
                raw[:, person], evidence[:, person] = compared.raw[borrowed], compared.evidence[borrowed]
        quality = np.full_like(compared.quality, np.median(compared.quality))
        return replace(compared, raw=raw, evidence=evidence, quality=quality, vectors=None)
