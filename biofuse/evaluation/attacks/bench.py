"""Offers attacks, and the genuine probes that they are made from, to the checks and the matchers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from biofuse.engine.acquisition import Presentation, acquire
from biofuse.engine.decision import Policy
from biofuse.engine.liveness import SYNCHRONY, Checker, History
from biofuse.errors import BiofuseError
from biofuse.evaluation.attacks.artefacts import ARTEFACTS, VARIED_ARTEFACTS
from biofuse.evaluation.attacks.replays import alterations
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.protocol.extraction import Extracted
from biofuse.evaluation.protocol.study import Study
from biofuse.fusion.catalogue import find_rule
from biofuse.fusion.rule import WeightedEvidence
from biofuse.fusion.trained import Learner
from biofuse.parallel import tracked
from biofuse.plugin import Features
from biofuse.results import Liveness
from biofuse.scoring.trials import part

UNSEEN = "replay of a recording never seen"


class Attack(NamedTuple):
    """`probe` is the attempt as it is offered, and `targeted` says that a check is meant to stop it."""

    kind: str
    targeted: bool
    probe: Extracted
    histories: Mapping[str, History]


@dataclass
class Tally:
    targeted: bool = True
    live: list[bool] = field(default_factory=list)
    accepted: list[bool] = field(default_factory=list)


class Bench:
    def __init__(self, experiment: Experiment, seed: int = 0) -> None:
        self._experiment, self._random = experiment, np.random.default_rng(seed)
        self._checker = Checker(experiment.installed, experiment.config.liveness)
        study = experiment.study
        self._probes = [
            each for each in study.probes if each.row.subject in study.enrolments and each.attempt.captures
        ]
        self._rows = {subject: list(rows) for subject, rows in study.enrolments.items()}
        for probe in self._probes:
            self._rows[probe.row.subject].append(probe)

    def bona_fide(self) -> list[Liveness]:
        """What the checks make of each genuine probe."""
        found = []
        for probe in self._probes:
            histories = {name: self._history(probe, name, but=probe) for name in probe.attempt.captures}
            found.append(self._checker.check(Presentation(probe.attempt.captures), histories))
        return found

    def tallies(self, most: int) -> dict[str, Tally]:
        chosen = [self._probes[index] for index in sorted(self._random.permutation(len(self._probes))[:most])]
        tallies: dict[str, Tally] = {}
        passed: list[Attack] = []
        for probe in tracked(chosen, "Attacking"):
            for attack in self._attacks(probe):
                live = self._checker.check(attack.probe.attempt, attack.histories).live
                tally = tallies.setdefault(attack.kind, Tally(attack.targeted))
                tally.live.append(live)
                if live:
                    passed.append(attack)
        if (verdicts := self._accepted([attack.probe for attack in passed])) is not None:
            for attack, accepted in zip(passed, verdicts, strict=True):
                tallies[attack.kind].accepted.append(accepted)
            for tally in tallies.values():
                tally.accepted += [False] * tally.live.count(False)
        return dict(sorted(tallies.items(), key=lambda item: item[0].partition(":")[0]))

    def _attacks(self, probe: Extracted) -> Iterator[Attack]:
        own = self._rows[probe.row.subject]
        for name in probe.attempt.captures:
            enrolled = [each for each in own if each.row.role == "enroll" and name in each.attempt.captures]
            if not enrolled:
                continue
            sample, before = self._load(probe, name), {name: self._history(probe, name, but=probe)}
            unseen = {name: History(before[name].enrolled)}
            for kind, forge in (ARTEFACTS | VARIED_ARTEFACTS).items() if name == "ecg" else ():
                with suppress(BiofuseError):  # a published method may take what the default front end refuses
                    forged = self._offering(probe, {name: forge(sample, self._random)})
                    yield Attack(f"{name}: {kind}", kind in ARTEFACTS, forged, unseen)
            # An enrolment and an earlier probe are replayed equally often.
            seen = sample if self._random.random() < 0.5 else self._load(enrolled[0], name)
            after = {name: self._history(probe, name)}
            remembered = self._marks[probe.row.line, name] is not None
            for kind, alter in alterations(seen, name == "ecg").items():
                replayed = self._offering(probe, {name: alter(seen, self._random)})
                targeted = remembered and (kind != "sped" or name == "ecg")
                yield Attack(f"{name}: replay, {kind}", targeted, replayed, after)
            yield Attack(f"{name}: {UNSEEN}", False, self._offering(probe, {}), before)
        for check in self._checker.check(probe.attempt).checks:
            others = [
                each for each in own if each is not probe and check.modalities[-1] in each.attempt.captures
            ]
            if check.name == SYNCHRONY and others:
                name, other = check.modalities[-1], others[self._random.integers(len(others))]
                apart = self._offering(
                    probe, {"ecg": self._load(probe, "ecg"), name: self._load(other, name)}
                )
                yield Attack(f"ecg+{name}: not recorded together", True, apart, {})

    def _offering(self, probe: Extracted, samples: Mapping[str, object]) -> Extracted:
        """The probe with these samples in place of its own."""
        new = acquire(self._experiment.installed, samples, simultaneous=len(samples) > 1, tolerant=True)
        kept = {name: capture for name, capture in probe.attempt.captures.items() if name not in samples}
        return replace(probe, attempt=Presentation(kept | new.captures, new.unusable))

    def _load(self, row: Extracted, name: str) -> Any:
        return self._experiment.installed[name].load(row.row.sources[name])

    def _history(self, probe: Extracted, name: str, but: Extracted | None = None) -> History:
        marks = defaultdict(list)
        for each in self._rows[probe.row.subject]:
            # A manifest may list one recording twice, and a genuine probe is no replay of its own copy.
            copy = but is not None and each.contents.get(name, each) == but.contents.get(name)
            if each is not but and not copy and (mark := self._marks.get((each.row.line, name))) is not None:
                marks[each.row.role].append(mark)
        return History(marks["enroll"], marks["probe"])

    @cached_property
    def _marks(self) -> dict[tuple[int, str], Features | None]:
        return {
            (each.row.line, name): self._checker.mark(name, capture.features)
            for rows in self._rows.values()
            for each in rows
            for name, capture in each.attempt.captures.items()
        }

    def _accepted(self, probes: list[Extracted]) -> list[bool] | None:
        """What `verify` would decide by the scores. None while a modality has no calibration."""
        experiment, config = self._experiment, self._experiment.config
        study = Study(experiment.study.enrolments, probes)
        trials = {name: study.trait(modality) for name, modality in experiment.modalities.items()}
        if any(trait.calibration is None for trait in trials.values()):
            return None
        untrained = config.profile is None and isinstance(find_rule(config.fusion or "default"), Learner)
        policy = Policy(
            config,
            WeightedEvidence() if untrained else experiment.profile.rule(config.fusion, experiment.installed),
        )
        verdicts = []
        for index, probe in enumerate(probes):
            subject = probe.row.subject
            enrolled = {name for each in study.enrolments[subject] for name in each.attempt.captures}
            own = part(
                {name: trials[name] for name in enrolled}, np.array([index]), study.truth[index : index + 1]
            )
            verdicts.append(policy.verification(subject, enrolled, probe.attempt, own).accepted)
        return verdicts
