"""Evaluates the captures of a manifest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import ConfigError, InputError, NotCalibratedError
from biofuse.evaluation.fitting import MIN_PEOPLE, learn_profile, profiled_trials
from biofuse.evaluation.protocol import remarks
from biofuse.evaluation.protocol.groups import groups_by, probe_columns
from biofuse.evaluation.protocol.manifest import Manifest, read_manifest
from biofuse.evaluation.protocol.study import Extracted, Study, by_halves, extract_row, without_enrolments
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.systems.blocks import separate_parts, tally_in_blocks
from biofuse.evaluation.systems.fused import Fusing, Subset
from biofuse.evaluation.systems.rules import Asked, spelt_out
from biofuse.evaluation.systems.system import Attendance, Judge, Roster, System
from biofuse.fusion.catalogue import find_rule
from biofuse.fusion.folds import FOLDS, splits
from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.parallel import tracked
from biofuse.plugin import Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.profile import Profile, configure
from biofuse.scoring.matcher import Matcher, matcher_of
from biofuse.scoring.trials import Array, Trials, match

#: A study with more comparisons than this is scored in blocks.
MOST_HELD = 5_000_000
#: Fitting and the published methods cannot work in blocks.
MOST_LEARNT_FROM = 100_000_000


@dataclass(frozen=True, repr=False)
class Experiment:
    """A manifest with its features extracted.

    `training` holds its `train` rows, if it has any. `held` says whether all its scores are kept at once, and
    `seed` chooses which are kept if not. With `halves`, whatever trains on the gallery also meets strangers
    by enrolling each half of the people in turn.
    """

    manifest: Manifest
    config: Config
    profile: Profile
    installed: Modalities
    workers: Workers
    rows: list[Extracted]
    study: Study
    training: Study | None
    held: bool = True
    seed: int = 0
    halves: bool = True
    probe_seconds: float | None = None

    @classmethod
    def of(
        cls,
        source: Path | pd.DataFrame,
        config: Config,
        wanted: Sequence[str] | None,
        workers: Workers,
        for_fitting: bool = False,
        learns: bool = False,
        by: Sequence[str] = (),
        seed: int = 0,
        strangers: float | None = None,
        probe_seconds: float | None = None,
    ) -> "Experiment":
        """Checks what it can before the long work of extracting.

        With `for_fitting`, the `train` people are tried like the others. `learns` says that a fit or a method
        will need every score, and `by` names the columns of the breakdowns.
        """
        installed, profile = configure(config)
        for name in wanted or ():
            installed.require(name)
        manifest = read_manifest(source, installed.names(), wanted)
        workers = workers.loaded(manifest.modalities)
        captures = [row for row in manifest.rows if row.sources]
        if for_fitting or learns:
            _check_for_learning(manifest, for_fitting)
        if not for_fitting:
            remarks.check_roles(manifest)
        if strangers is not None:
            captures = without_enrolments(captures, strangers, seed)
        for name in by:
            groups_by(name, probe_columns(captures))
        extract = partial(extract_row, workers, probe_seconds=probe_seconds)
        rows = list(workers.map(extract, captures, "Extracting"))
        remarks.check_recordings(manifest, rows)
        study, training = Study.of(rows), Study.of_training(rows)
        if for_fitting:
            remarks.check_recordings(manifest, training.rows())
            study = Study(training.enrolments | study.enrolments, training.probes + study.probes)
        if not any(probe.attempt.captures for probe in study.probes):
            why = next((f" {refusal}" for each in rows for refusal in each.attempt.unusable.values()), "")
            raise InputError(f"{manifest.path} has no usable probe.{why}")
        teachers = training if training.probes and not for_fitting else None
        held = for_fitting or learns or len(study.probes) * len(study.enrolments) <= MOST_HELD
        protocol = held, seed, strangers is None, probe_seconds
        return cls(manifest, config, profile, installed, workers, rows, study, teachers, *protocol)

    @cached_property
    def modalities(self) -> dict[str, CheckedModality]:
        return {name: self.workers[name] for name in self.manifest.modalities}

    @property
    def models(self) -> dict[str, str]:
        return {name: modality.plugin.model_id for name, modality in self.modalities.items()}

    @cached_property
    def trials(self) -> Trials:
        """Every probe against every person."""
        return {
            name: match(matcher, self.study.probe_captures(name), self.workers.score)
            for name, matcher in self._matchers.items()
        }

    def findings(self, fusion: Asked | None = None, seed: int = 0) -> Findings:
        """Each modality, the configured fusion, and these further rules."""
        study, manifest, fusion = self.study, self.manifest, fusion or {}
        findings = Findings(manifest.path, Roster.of(study), list(self.modalities))
        findings.labels, findings.notes = remarks.labels_and_notes(manifest, study)
        if self.config.profile is not None:
            findings.notes.append("A profile is in use. If it was fitted on these people, it is flattered.")
        judges = self._single_judges()
        if not self._obstacle_to_fusion:
            judges += self._fusion_judges(findings, fusion, seed)
        elif fusion or len(self.modalities) > 1:
            findings.notes.append(f"Nothing is fused: {self._obstacle_to_fusion}.")
        if self.held:
            findings.systems = [judge.system(self.trials, study.truth) for judge in judges]
            self._add_halves(findings, fusion, seed)
            own = np.arange(len(study.probes)), study.truth
            genuine = {name: compared.raw[own] for name, compared in self.trials.items()}
        else:
            findings.tallied = tally_in_blocks(study, self._matchers, judges, self.workers, self.seed)
            genuine = {each.name: each.probes.genuine for each in findings.tallied[: len(self.modalities)]}
        findings.failures = remarks.failures(manifest, self.rows, study, genuine)
        if findings.failures:
            unusable = len(findings.failures)
            findings.notes.append(f"Samples that could not be used count as misses ({unusable} in all).")
        return findings

    def rules(self, fusion: Asked, with_vectors: bool, seed: int) -> dict[str, Rule]:
        """The configured rule as "fused", and the further ones."""
        configured = self.config.fusion or self.profile.fusion
        asked = spelt_out(fusion, configured, with_vectors, self.modalities, seed)
        rules = {name: self.rule(rule) if isinstance(rule, str) else rule for name, rule in asked.items()}
        return rules | {"fused": self.rule(None)}

    def fused_systems(self, trials: Trials, rules: Mapping[str, Rule], seed: int) -> list[System]:
        """For other scores of the same probes and people. Rules that learn are cross-validated by person."""
        if self._obstacle_to_fusion:
            return []
        on_scores = {name: rule for name, rule in rules.items() if rule.level != "feature"}
        fused = self._fusing([Subset.whole(trials, self.study.truth)], seed).fused(on_scores, [])
        return [each.judge.system(trials, self.study.truth) for each in fused.values()]

    def rule(self, name: str | None) -> Rule:
        """The rule that a `Verifier` would take by this name or, if it would refuse it, the untrained one."""
        config = self.config.with_changes(fusion=name)
        try:
            return Policy.in_force(config, self.profile, self.installed).rule
        except ConfigError:
            return find_rule(config.fusion or self.profile.fusion)

    def fitted_systems(self, rules: Sequence[str], named: Sequence[str] = (), seed: int = 0) -> list[System]:
        """The modalities, their fusion and the `named` rules as `biofuse fit` would leave them.

        Every trial is scored by a profile that saw neither of its people. It chooses from `rules`.
        """
        shape = (len(self.study.probes), len(self.study.enrolments))
        fitted = {
            name: replace(compared, raw=np.full(shape, np.nan), evidence=np.full(shape, np.nan))
            for name, compared in self.trials.items()
        }
        asked = {"fused": self.config.fusion, **{name: name for name in named}}
        fusions = {} if self._obstacle_to_fusion else asked
        fused = {system: np.full(shape, np.nan) for system in fusions}
        for training, cells in tracked(self._fitting_rounds(shape, seed), "Fitting"):
            profile = learn_profile(training, self.modalities, rules if fusions else (), self.config)
            trials = profiled_trials(self.study, self.modalities, profile)
            for name, compared in trials.items():
                fitted[name].raw[cells] = compared.raw[cells]
                fitted[name].evidence[cells] = compared.evidence[cells]
                fitted[name] = replace(fitted[name], calibration=compared.calibration)
            adapted = {name: profile.adapt(each) for name, each in self.modalities.items()}
            for system, rule in fusions.items():
                fused[system][cells] = profile.rule(rule, adapted).evidence(trials)[cells]
        fusing = self._fusing([Subset.whole(fitted, self.study.truth)], seed)
        judges = [fusing.judge(system, self.rule(rule), fused[system]) for system, rule in fusions.items()]
        return [judge.system(fitted, self.study.truth) for judge in self._single_judges() + judges]

    @cached_property
    def _matchers(self) -> dict[str, Matcher]:
        return {
            name: matcher_of(modality, self.study.enrolled_features(name), self.study.enrolments)
            for name, modality in self.modalities.items()
        }

    @cached_property
    def _attendance(self) -> dict[str, Attendance]:
        return {name: Attendance.of(self.study, name) for name in self.modalities}

    def _single_judges(self) -> list[Judge]:
        rule = self.rule(None)
        policy = Policy(self.config, WeightedEvidence() if rule.needs_training else rule, self.modalities)
        return [Judge(name, policy, {name: each}) for name, each in self._attendance.items()]

    def _fusion_judges(self, findings: Findings, fusion: Asked, seed: int) -> list[Judge]:
        fusing = self._fusing(self._subsets(self.study, seed), seed)
        vectors = (each.vectors and each.vectors()[0].size for each in fusing.subsets[0].trials.values())
        rules = self.rules(fusion, not fusion or all(vectors), seed)
        if self.training and (fusion or rules["fused"].needs_training):
            fusing = replace(fusing, training=self._subsets(self.training, seed)[0])
        fused = fusing.fused(rules, findings.notes)
        findings.best = fusing.best(fused, rules)
        findings.sections["copied_trait"] = fusing.copied_traits(fused)
        findings.notes += remarks.gaps(self.study, fusing.policy.required(self.modalities))
        if any(each.rule is not rules[name] for name, each in fused.items()):
            how = "learn from the train rows" if self.training else "are cross-validated by person"
            note = f"Rules that learn {how}. A Verifier does as well only after `biofuse fit`."
            findings.notes.append(note)
        return [each.judge for each in fused.values()]

    def _add_halves(self, findings: Findings, fusion: Asked, seed: int) -> None:
        """Finds strangers for the modalities that train on the gallery, and for their fusions."""
        trials, unseen = dict(self.trials), None
        for name, modality in self.modalities.items():
            if self.halves and modality.offers("fitted_to"):
                try:
                    people, score = self.study.enrolled_features(name), partial(self._scores, modality)
                    (raw, evidence), unseen = by_halves(score, people, self.study.truth)
                except (InputError, NotCalibratedError):
                    return
                trials[name] = replace(trials[name], raw=raw, evidence=evidence, vectors=None)
        if unseen is not None:
            systems = [judge.system(trials, self.study.truth) for judge in self._single_judges()]
            systems += self.fused_systems(trials, self.rules(fusion, False, seed), seed)
            halved = {each.name: replace(each, unseen=unseen) for each in systems if each.closed_set}
            findings.systems = [replace(each, halved=halved.get(each.name)) for each in findings.systems]

    def _scores(self, modality: CheckedModality, people: Sequence[Sequence[Features]]) -> Array:
        compared = match(matcher_of(modality, people), self.study.probe_captures(modality.name))
        return np.array([compared.raw, compared.evidence])

    def _subsets(self, study: Study, seed: int) -> list[Subset]:
        """What a rule may learn from."""

        def trials(among: Study) -> Trials:
            return {name: among.compare(modality) for name, modality in self.modalities.items()}

        if study is self.study and self.held:
            return [Subset.whole(self.trials, study.truth)]
        if len(study.probes) * len(study.enrolments) <= MOST_HELD:
            return [Subset.whole(trials(study), study.truth)]
        parts = separate_parts(study.truth, len(study.enrolments), seed)
        return [Subset(part, trials(study.part(part))) for part in parts]

    def _fitting_rounds(self, shape: tuple[int, int], seed: int) -> list[tuple[Study, Array]]:
        """Who to learn from, and which trials that then scores."""
        learners = self.training or self.study
        for name in self.modalities:
            if (people := learners.returning(name)) < MIN_PEOPLE:
                raise InputError(
                    f"Fitting needs {MIN_PEOPLE} or more people to learn from, each with usable {name}"
                    f" captures from repeat visits. There are {people}."
                )
        if self.training is not None:
            return [(self.training, np.ones(shape, dtype=bool))]
        every = splits(self.study.truth, shape[1], FOLDS, seed)
        return [(self.study.part(split.training), split.cells(shape)) for split in every]

    @cached_property
    def _obstacle_to_fusion(self) -> str | None:
        if len(self.modalities) < 2:
            return "there is only one modality"
        for name, matcher in self._matchers.items():
            if match(matcher, []).calibration is None:
                return f"{name} has no calibration, as the people are too few or their scores hardly vary"
        if all(len(probe.row.sources) < 2 for probe in self.study.probes):
            return "no probe's row holds two modalities. Put the samples of one attempt in one row"
        return None

    def _fusing(self, subsets: Sequence[Subset], seed: int) -> Fusing:
        policy = Policy(self.config, self.rule(None), self.modalities)
        return Fusing(policy, self._attendance, self.study.truth, subsets, seed=seed)


def _check_for_learning(manifest: Manifest, for_fitting: bool) -> None:
    rows = [row for row in manifest.rows if row.sources]
    people = {row.subject for row in rows if row.role == "enroll"}
    probes = [row for row in rows if row.role == "probe"]
    if for_fitting:
        teachers = Counter(row.subject for row in rows if row.role == "train")
        if not (any(row.subject in people for row in probes) or max(teachers.values(), default=0) > 1):
            raise InputError(
                f"Fitting needs repeat visits, and nobody in {manifest.path} has a capture after enrolment."
                " Record the same people on another day, add those rows with a new session, and fit again."
            )
    if (size := len(people) * len(probes)) > MOST_LEARNT_FROM:
        raise InputError(
            f"{manifest.path} makes {size:,} comparisons. Fitting and the methods hold them all in memory,"
            f" and take {MOST_LEARNT_FROM:,} at most. Give them fewer people."
        )
