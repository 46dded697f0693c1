"""Evaluates the captures of a manifest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import ConfigError, InputError
from biofuse.evaluation.fitting import MIN_PEOPLE, learn_profile, profiled_trials
from biofuse.evaluation.protocol import remarks
from biofuse.evaluation.protocol.manifest import Manifest, read_manifest
from biofuse.evaluation.protocol.study import Extracted, Study, check_recordings, check_roles, extract_row
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.systems.fused import Fusing
from biofuse.evaluation.systems.system import Roster, System, decided, offered_in
from biofuse.fusion.catalogue import expand, find_rule
from biofuse.fusion.folds import FOLDS, splits
from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.parallel import tracked
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.profile import Profile, configure
from biofuse.scoring.trials import Array, Trials


@dataclass(frozen=True, repr=False)
class Experiment:
    """A manifest with its features extracted. `training` holds its `train` rows, if it has any."""

    manifest: Manifest
    config: Config
    profile: Profile
    installed: Modalities
    workers: Workers
    rows: list[Extracted]
    study: Study
    training: Study | None

    @classmethod
    def of(
        cls,
        path: Path,
        config: Config,
        wanted: Sequence[str] | None,
        workers: Workers,
        for_fitting: bool = False,
    ) -> "Experiment":
        """With `for_fitting`, the `train` people are tried like the others."""
        installed, profile = configure(config)
        for name in wanted or ():
            installed.require(name)
        manifest = read_manifest(path, installed.names(), wanted)
        for name in manifest.modalities:
            workers[name]  # a plugin that cannot load must not pass for a set of bad files
        if not for_fitting:
            check_roles(manifest)
        captures = [row for row in manifest.rows if row.sources]
        rows = list(workers.map(partial(extract_row, workers), captures, "Extracting"))
        check_recordings(manifest, rows)
        study, training = Study.of(rows), Study.of_training(rows)
        if for_fitting:
            check_recordings(manifest, training.rows())
            study = Study(training.enrolments | study.enrolments, training.probes + study.probes)
        if not any(probe.attempt.captures for probe in study.probes):
            why = next((f" {refusal}" for each in rows for refusal in each.attempt.unusable.values()), "")
            raise InputError(f"{path} has no usable probe.{why}")
        return cls(
            manifest,
            config,
            profile,
            installed,
            workers,
            rows,
            study,
            training if training.probes and not for_fitting else None,
        )

    @cached_property
    def modalities(self) -> dict[str, CheckedModality]:
        return {name: self.workers[name] for name in self.manifest.modalities}

    @cached_property
    def trials(self) -> Trials:
        return {
            name: self.study.trait(modality, spread=self.workers.score)
            for name, modality in self.modalities.items()
        }

    def findings(self, fusion: Sequence[str] = ()) -> Findings:
        """Each modality, the configured fusion, and these further rules."""
        findings = Findings(self.manifest.path, Roster.of(self.study), list(self.trials))
        for label, note in remarks.labels_and_notes(self.manifest, self.study):
            findings.labels.append(label)
            findings.notes += [note] if note else []
        if self.config.profile is not None:
            findings.notes.append("A profile is in use. If it was fitted on these people, it is flattered.")
        findings.failures = remarks.failures(self.manifest, self.rows, self.study, self.trials)
        if findings.failures:
            findings.notes.append(
                f"Samples that could not be used count as misses ({len(findings.failures)} in all)."
            )
        findings.systems += self._single_systems(self.trials)
        if obstacle := self._obstacle_to_fusion():
            if fusion or len(self.trials) > 1:
                findings.notes.append(f"Nothing is fused: {obstacle}.")
            return findings

        vectors = (trait.vectors and trait.vectors()[0].size for trait in self.trials.values())
        further = expand(fusion, with_vectors=not fusion or all(vectors))
        fusing, ready, learnt = self._fusing(self.trials), {}, False
        for name, rule in {"fused": self.rule(None), **{name: self.rule(name) for name in further}}.items():
            # A Verifier learns nothing, so neither does its rule if that can do without.
            if not (rule.needs_training if name == "fused" else rule.learns):
                findings.systems.append(fusing.system(name, rule))
                ready[name] = rule
            elif trained := fusing.add_learnt(findings, name, rule):
                ready[name], learnt = trained, True
        findings.sections["copied_trait"] = fusing.copied_traits(ready)
        required = Policy(self.config, self.rule(None), self.installed).required(self.trials)
        findings.notes += remarks.gaps(self.study, required)
        if learnt:
            how = "learn from the train rows" if self.training else "are cross-validated by person"
            findings.notes.append(
                f"Rules that learn {how}. A Verifier does as well only after `biofuse fit`."
            )
        return findings

    def rule(self, name: str | None) -> Rule:
        """The rule that a `Verifier` would take by this name or, if it would refuse it, the untrained one."""
        config = self.config.with_changes(fusion=name)
        try:
            return Policy.in_force(config, self.profile, self.installed).rule
        except ConfigError:
            return find_rule(config.fusion or self.profile.fusion)

    def fitted_systems(self, rules: Sequence[str], named: Sequence[str] = ()) -> list[System]:
        """The modalities, their fusion and the `named` rules as `biofuse fit` would leave them.

        Every trial is scored by a profile that saw neither of its people. It chooses from `rules`.
        """
        shape = (len(self.study.probes), len(self.study.enrolments))
        traits = {
            name: replace(trait, raw=np.full(shape, np.nan), evidence=np.full(shape, np.nan))
            for name, trait in self.trials.items()
        }
        fusions = (
            {}
            if self._obstacle_to_fusion()
            else {"fused": self.config.fusion, **{name: name for name in named}}
        )
        fused = {system: np.full(shape, np.nan) for system in fusions}
        for training, cells in tracked(self._fitting_rounds(shape), "Fitting"):
            profile = learn_profile(training, self.modalities, rules if fusions else ())
            trials = profiled_trials(self.study, self.modalities, profile)
            for name, trait in trials.items():
                traits[name].raw[cells] = trait.raw[cells]
                traits[name].evidence[cells] = trait.evidence[cells]
                traits[name] = replace(traits[name], calibration=trait.calibration)
            adapted = {name: profile.adapt(each) for name, each in self.modalities.items()}
            for system, rule in fusions.items():
                fused[system][cells] = profile.rule(rule, adapted).evidence(trials)[cells]
        fusing = self._fusing(traits)
        return self._single_systems(traits) + [
            fusing.system(system, self.rule(rule), fused[system]) for system, rule in fusions.items()
        ]

    def _single_systems(self, trials: Trials) -> list[System]:
        systems, policy = [], Policy(self.config, WeightedEvidence(), self.installed)
        for name, compared in trials.items():
            offered, enrolling = offered_in(self.study, name)
            system = System(name, compared.raw, False, offered, enrolling)
            if compared.calibration is not None:
                system = decided(name, policy, {name: compared}, self.study.truth, {name: enrolling})
            systems.append(replace(system, offered=offered, enrolling=enrolling, raw=compared.raw))
        return systems

    def _fitting_rounds(self, shape: tuple[int, int]) -> list[tuple[Study, Array]]:
        """Who to learn from, and which trials that then scores."""
        learners = self.training or self.study
        for name in self.modalities:
            pairs = zip(learners.probes, learners.truth, strict=True)
            enrolled = learners.enrolled_features(name)
            people = {
                own for probe, own in pairs if own >= 0 and enrolled[own] and name in probe.attempt.captures
            }
            if len(people) < MIN_PEOPLE:
                raise InputError(
                    f"Fitting needs {MIN_PEOPLE} or more people to learn from, each with two usable {name}"
                    f" captures. There are {len(people)}."
                )
        if self.training is not None:
            return [(self.training, np.ones(shape, dtype=bool))]
        every = splits(self.study.truth, shape[1], FOLDS)
        return [(self.study.part(split.training), split.cells(shape)) for split in every]

    def _obstacle_to_fusion(self) -> str | None:
        if len(self.trials) < 2:
            return "there is only one modality"
        if uncalibrated := [name for name, trait in self.trials.items() if trait.calibration is None]:
            return f"too few people are enrolled to calibrate {uncalibrated[0]}"
        if all(len(probe.row.sources) < 2 for probe in self.study.probes):
            return "no probe's row holds two modalities. Put the samples of one attempt in one row"
        return None

    def _fusing(self, trials: Trials) -> Fusing:
        enrolling = {name: offered_in(self.study, name)[1] for name in trials}
        fusing = Fusing(trials, self.study.truth, enrolling, self.config, self.installed)
        if self.training is None:
            return fusing
        seen = {name: self.training.trait(modality) for name, modality in self.modalities.items()}
        return replace(fusing, training=(seen, self.training.truth))
