"""Offers attacks and genuine probes to a real `Verifier`, and tabulates them after ISO/IEC 30107-3."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from biofuse.errors import BiofuseError, NotCalibratedError
from biofuse.evaluation.attacks.artefacts import ARTEFACTS, COPIES, VARIED_ARTEFACTS
from biofuse.evaluation.attacks.replays import STREAM_ATTACKS, alterations
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.protocol.study import Extracted, cropped
from biofuse.evaluation.report.model import Section
from biofuse.fusion.catalogue import find_rule
from biofuse.parallel import tracked
from biofuse.results import Liveness
from biofuse.verifier import Verifier

UNSEEN = "replay of a recording never seen"
#: A stream takes a hundred times as long to try as a sample.
_MOST_STREAMS = 20
#: Each kind of attack is built from at most so many probes.
MOST_TRIED = 100

_ATTACKS = (
    "Each attack stands in for one modality of a genuine attempt. APCER is the share that passes the liveness"
    " checks; IAPAR is the share that the whole system accepts. The attacks are made in software and handed"
    " in as samples: none was played into a sensor."
)
_BONA_FIDE = (
    "BPCER is the share of the usable genuine probes that are not found live, against a history of the"
    " person's enrolment and earlier probes."
)


class Attack(NamedTuple):
    """`samples` replace those of a genuine attempt, and `targeted` says that a check is meant to stop it."""

    kind: str
    targeted: bool
    samples: Mapping[str, Any]


class Outcomes(NamedTuple):
    """`accepted` stays empty while a modality has no calibration."""

    targeted: bool
    live: list[bool]
    accepted: list[bool]


class Bench:
    """Two galleries hold the same people. One remembers the genuine probes and runs the liveness checks.

    The other decides by the scores, so that no attack is stopped merely for repeating an earlier attack.
    """

    def __init__(self, experiment: Experiment, seed: int = 0) -> None:
        self._study, self._modalities = experiment.study, experiment.modalities
        self._random, self._probe_seconds = np.random.default_rng(seed), experiment.probe_seconds
        config = experiment.config
        if config.profile is None and find_rule(config.fusion or "default").needs_training:
            config = config.with_changes(fusion="default")
        self._config = config
        self._checking = Verifier(config=config, liveness=True, lockout=False, update=False)
        self._scoring = Verifier(config=config, liveness=False, lockout=False, update=False)
        self._enrolled: dict[str, dict[str, Any]] = {}
        self._decides = False
        self.tallies: dict[str, Outcomes] = {}
        self.bona_fide: list[Liveness] = []

    def run(self, most: int) -> None:
        """Offer every genuine probe once, and build each kind of attack from `most` of them."""
        with self._checking, self._scoring:
            for rows in self._study.enrolments.values():
                for each in rows:
                    self._enrol(each)
            probes = self._distinct_probes()
            self._decides = bool(probes) and self._can_decide(probes[0])
            attacked = set(self._random.permutation(len(probes))[:most].tolist())
            for index, probe in enumerate(tracked(probes, "Attacking")):
                subject, samples = probe.row.subject, self._samples(probe)
                self.bona_fide.append(self._checking.check_liveness(subject, **samples))
                if index in attacked:
                    self._try(subject, samples, self._forgeries(probe, samples))
                if self._decides:
                    self._checking.verify(subject, **samples)
                if index in attacked:
                    self._try(subject, samples, self._replays(subject, samples if self._decides else {}))
                    if self._decides and "ecg" in samples.keys() & self._enrolled[subject].keys():
                        self._try_streams(subject, samples["ecg"])

    def _enrol(self, each: Extracted) -> None:
        subject = each.row.subject
        for name, sample in self._samples(each).items():
            with suppress(BiofuseError):  # a `Verifier` refuses some enrolments that an evaluation takes
                for verifier in (self._checking, self._scoring):
                    verifier.enroll(subject, add=subject in self._enrolled, **{name: sample})
                self._enrolled.setdefault(subject, {}).setdefault(name, each.row.sources[name])

    def _distinct_probes(self) -> list[Extracted]:
        """A manifest may list one recording twice, and a genuine probe is no replay of its own copy."""
        probes, seen = [], set[tuple[str, object]]()
        for probe in self._study.probes:
            known = self._enrolled.get(probe.row.subject, {}).keys() & probe.attempt.captures.keys()
            contents = {(probe.row.subject, content) for content in probe.contents.values()}
            if known and seen.isdisjoint(contents):
                probes.append(probe)
                seen |= contents
        return probes

    def _samples(self, each: Extracted) -> dict[str, Any]:
        whole = {name: self._modalities[name].load(each.row.sources[name]) for name in each.attempt.captures}
        return {name: cropped(sample, each.row, self._probe_seconds) for name, sample in whole.items()}

    def _can_decide(self, probe: Extracted) -> bool:
        with suppress(NotCalibratedError):
            self._scoring.verify(probe.row.subject, **self._samples(probe))
            return True
        return False

    def _try(self, subject: str, genuine: Mapping[str, Any], attacks: Iterator[Attack]) -> None:
        for kind, targeted, samples in attacks:
            tally, together = self.tallies.setdefault(kind, Outcomes(targeted, [], [])), len(samples) > 1
            live = self._checking.check_liveness(subject, simultaneous=together, **samples).live
            tally.live.append(live)
            if self._decides:
                tally.accepted.append(
                    live and self._scoring.verify(subject, **{**genuine, **samples}).accepted
                )

    def _try_streams(self, subject: str, stream: Any) -> None:
        """Each in a gallery of its own, which has not seen the stream."""
        for name, feed in STREAM_ATTACKS.items():
            kind = f"ecg: {name}"
            if kind in self.tallies and len(self.tallies[kind].live) >= _MOST_STREAMS:
                continue
            # A published method may not decide in so small a gallery.
            with (
                suppress(BiofuseError),
                Verifier(config=self._config, liveness=True, lockout=False) as verifier,
            ):
                verifier.enroll(subject, ecg=self._modalities["ecg"].load(self._enrolled[subject]["ecg"]))
                start = partial(verifier.monitor, subject, fs=stream.fs, channels=stream.channels)
                if result := feed(start, stream):
                    tally = self.tallies.setdefault(kind, Outcomes(True, [], []))
                    tally.live.append(result.live)
                    tally.accepted.append(result.accepted)

    def _forgeries(self, probe: Extracted, samples: Mapping[str, Any]) -> Iterator[Attack]:
        """What can be made of a recording that the gallery has not seen."""
        for name, sample in samples.items():
            for kind, forge in (ARTEFACTS | VARIED_ARTEFACTS).items() if name == "ecg" else ():
                with suppress(BiofuseError):  # a published method may take what the default front end refuses
                    yield Attack(f"{name}: {kind}", kind in ARTEFACTS, {name: forge(sample, self._random)})
            yield Attack(f"{name}: {UNSEEN}", False, {name: sample})
        for check in self.bona_fide[-1].checks:
            if check.name == "synchrony":
                heart, name = check.modalities
                rows = self._study.enrolments[probe.row.subject] + self._study.probes
                own = [each for each in rows if each.row.subject == probe.row.subject and each is not probe]
                if others := [each for each in own if name in each.attempt.captures]:
                    apart = self._samples(others[self._random.integers(len(others))])[name]
                    pair = {heart: samples[heart], name: apart}
                    yield Attack(f"{heart}+{name}: not recorded together", True, pair)

    def _replays(self, subject: str, offered: Mapping[str, Any]) -> Iterator[Attack]:
        """An enrolment and an earlier probe are replayed equally often."""
        marked = {check.modalities[0] for check in self.bona_fide[-1].checks if check.name == "replay"}
        for name, source in self._enrolled[subject].items():
            enrolment = name not in offered or self._random.random() < 0.5
            seen = self._modalities[name].load(source) if enrolment else offered[name]
            ways = alterations(seen, name == "ecg", self._strangers_sample(subject, name))
            if name == "ecg":
                ways |= COPIES
            for kind, alter in ways.items():
                with suppress(BiofuseError):  # a published method may take what the default front end refuses
                    yield Attack(f"{name}: replay, {kind}", name in marked, {name: alter(seen, self._random)})

    def _strangers_sample(self, subject: str, name: str) -> Any:
        sources = [own[name] for other, own in self._enrolled.items() if other != subject and name in own]
        return self._modalities[name].load(sources[self._random.integers(len(sources))]) if sources else None


def attack_sections(experiment: Experiment, seed: int = 0) -> dict[str, Section]:
    bench = Bench(experiment, seed)
    bench.run(MOST_TRIED)
    return {"attacks": _attack_section(bench.tallies), "bona_fide": _bona_fide_section(bench.bona_fide)}


def _bona_fide_section(found: Sequence[Liveness]) -> Section:
    failures = defaultdict(list)
    for check in (check for liveness in found for check in liveness.checks):
        failures[f"{'+'.join(check.modalities)}: {check.name}"].append(check.passed)
    rows: list[list[str | float | None]] = []
    for name, passed in failures.items():
        rows.append([name, str(len(passed)), *(passed.count(each) / len(passed) for each in (False, None))])
    spoofs = _share([bool(each.failed) for each in found])
    rows.append(["called a spoof by any", str(len(found)), spoofs, None])
    rows.append(["not live (BPCER)", str(len(found)), _share([not each.live for each in found]), None])
    columns = ["Check", "Probes", "Failed", "Could not tell"]
    return Section(title="Real people and liveness", explanation=_BONA_FIDE, columns=columns, rows=rows)


def _attack_section(tallies: Mapping[str, Outcomes]) -> Section:
    rows: list[list[Any]] = []
    for kind, (targeted, live, accepted) in sorted(tallies.items(), key=lambda each: each[0].split(":")[0]):
        rows.append([kind, "yes" if targeted else "no", str(len(live)), _share(live), _share(accepted)])
    meant = [row for row in rows if row[1] == "yes"]
    for label, among in ("worst that a check is meant for", meant), ("worst of all", rows[:]):
        worst = (max((row[at] for row in among if row[at] is not None), default=None) for at in (3, 4))
        rows.append([label, "", "", *worst])
    columns = ["Attack", "A check is meant for it", "Tried", "APCER", "IAPAR"]
    return Section(title="Presentation attacks", explanation=_ATTACKS, columns=columns, rows=rows)


def _share(flags: list[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
