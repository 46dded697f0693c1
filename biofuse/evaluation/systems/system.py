"""A system is one way to score and decide: a modality, a fusion rule or a published method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from biofuse.engine.decision import Decisions, Policy
from biofuse.evaluation.protocol.groups import probe_columns
from biofuse.evaluation.protocol.study import Study
from biofuse.fusion.trained import genuine_mask
from biofuse.scoring.trials import Array, Trials

UNFITTED, CLOSED_SET = ", unfitted", ", closed set"
#: Bounds the memory of a large evaluation.
_TRIALS_AT_ONCE = 500_000
#: Independent trials are resampled in this many random groups, which varies alike and costs less.
_GROUPS = 2000


@dataclass(frozen=True, repr=False)
class Roster:
    """The rows and columns of every system's scores.

    `truth` is each probe's own column, or -1. `columns` holds what else is known of each probe, by name.
    Where the people are not known, `groups` numbers each probe's stand-in for one.
    """

    probes: Sequence[str]
    probe_subjects: Sequence[str]
    people: Sequence[str]
    truth: Array
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    groups: Array | None = None

    @classmethod
    def of(cls, study: Study) -> "Roster":
        rows = [probe.row for probe in study.probes]
        files = [next((each.path.name for each in row.sources.values()), "") for row in rows]
        names = [f"row{row.line}:{file}" for row, file in zip(rows, files, strict=True)]
        columns = probe_columns([each.row for each in study.rows()])
        return cls(names, [row.subject for row in rows], list(study.enrolments), study.truth, columns)

    @classmethod
    def of_lists(cls, genuine: int, impostor: int, seed: int = 0) -> "Roster":
        """For so many independent trials of each kind, whose people are not known. Each is a row."""
        rng, subjects = np.random.default_rng(seed), ["genuine"] * genuine + ["impostor"] * impostor
        groups = np.append(rng.permutation(genuine) % _GROUPS, _GROUPS + rng.permutation(impostor) % _GROUPS)
        truth, groups = np.repeat([0, -1], [genuine, impostor]), np.unique(groups, return_inverse=True)[1]
        return cls(subjects, subjects, ["genuine"], truth, groups=groups)

    @property
    def size(self) -> int:
        return len(self.probes) * len(self.people)

    def blocks(self) -> list[slice]:
        step = max(1, _TRIALS_AT_ONCE // len(self.people))
        return [slice(start, start + step) for start in range(0, len(self.probes), step)]

    def persons(self) -> tuple[Array, Array]:
        """A number for each person: that of each probe, and that of each column."""
        if self.groups is not None:
            return self.groups, np.zeros(1, dtype=np.intp)
        names = np.array([*self.probe_subjects, *self.people], dtype=object)
        numbers = np.unique(names, return_inverse=True)[1]
        return numbers[: len(self.probes)], numbers[len(self.probes) :]


class Verdicts(NamedTuple):
    """What a `Verifier` answers. `accepted` and `vetoed` are for each trial, the others for each probe."""

    accepted: Array
    #: The trials that reach the threshold and are vetoed; None where no modality has a veto.
    vetoed: Array | None
    #: The column of the person whom `identify` names, or -1.
    named: Array
    #: Likewise, once the probe's own person is taken out of the gallery.
    stranger: Array


@dataclass(frozen=True, repr=False)
class System:
    """`scores` is (probes, people), NaN where a probe or an enrolment could not be used.

    Attributes:
        calibrated: Whether the scores are -10 log10 of a false-match rate.
        offered: The probes that had a sample for this system. The others are no trials of it.
        enrolling: Likewise, the people.
        verdicts: None for scores that cannot decide, and `obstacle` then says why.
        listed: The comparisons that were made at all, where that is not every one.
        seconds_per_sample: What extraction and scoring cost, where that was measured.
        raw: A single modality's scores on its matcher's own scale.
        level: That of a fusion rule, and otherwise empty.
        closed_set: Whether it trained on the enrolled people, so that only strangers are fair impostors.
        halved: The same system with each half of the people enrolled in turn.
        unseen: The strangers' trials, where those are more than the rows of people who never enrolled.
    """

    name: str
    scores: Array
    calibrated: bool
    offered: Array
    enrolling: Array
    verdicts: Verdicts | None = None
    seconds_per_sample: float | None = None
    listed: Array | None = None
    raw: Array | None = None
    obstacle: str = "Its scores are not false-match rates."
    level: str = ""
    closed_set: bool = False
    halved: "System | None" = None
    unseen: Array | None = None

    def part(self, rows: slice) -> "System":
        verdicts = self.verdicts and Verdicts._make(_rows(each, rows) for each in self.verdicts)
        sliced: dict[str, Any] = {
            name: _rows(getattr(self, name), rows)
            for name in ("scores", "offered", "listed", "raw", "unseen")
        }
        return replace(self, verdicts=verdicts, **sliced)

    def against_strangers(self, roster: Roster) -> "System":
        """Without the scores of the impostors whom it trained on. The verdicts stay a `Verifier`'s."""
        run = self.halved or self
        unseen = (roster.truth < 0)[:, None] if run.unseen is None else run.unseen
        fair = unseen | genuine_mask(roster.truth, len(roster.people))
        return replace(run, scores=np.where(fair, run.scores, np.nan), verdicts=self.verdicts)

    def truth(self, roster: Roster) -> Array:
        """A probe that was never compared with its own person is only an impostor."""
        if self.listed is None:
            return roster.truth
        return np.where(self.listed[np.arange(len(roster.truth)), roster.truth], roster.truth, -1)


class Attendance(NamedTuple):
    """For one modality: the probes that offered it, the people who came to enrol it, and those who could."""

    offered: Array
    enrolling: Array
    enrolled: Array

    @classmethod
    def of(cls, study: Study, modality: str) -> "Attendance":
        probes = [modality in probe.row.sources for probe in study.probes]
        people = [any(modality in each.row.sources for each in rows) for rows in study.enrolments.values()]
        enrolled = list(map(bool, study.enrolled_features(modality)))
        return cls._make(np.array(each, dtype=bool) for each in (probes, people, enrolled))


@dataclass(frozen=True, repr=False)
class Judge:
    """Makes a system of any block of probes, by putting the modalities of `attendance` to the policy.

    `evidence` stands in for the rule's own, given a block's trials and rows. `obstacle` says why it cannot
    decide, where the policy does not know.
    """

    name: str
    policy: Policy
    attendance: Mapping[str, Attendance]
    evidence: Callable[[Trials, slice], Array] | None = None
    level: str = ""
    obstacle: str | None = None

    def system(self, trials: Trials, truth: Array, rows: slice = slice(None)) -> System:
        """`trials` and `truth` are of these rows alone."""
        own = {name: trials[name] for name in self.attendance}
        offered = np.any([each.offered[rows] for each in self.attendance.values()], axis=0)
        enrolling = {name: each.enrolling for name, each in self.attendance.items()}
        first = next(iter(own.values()))
        closed = any(each.offers("fitted_to") for each in map(self.policy.modalities.get, own) if each)
        people = np.any(list(enrolling.values()), axis=0)
        system = System(self.name, first.raw, False, offered, people, level=self.level, closed_set=closed)
        if first.calibration is None:
            return system
        decisions = self.policy.decide(own, enrolling, evidence=self.evidence and self.evidence(own, rows))
        calibrated = len(own) == 1 or self.policy.rule.order(own) is None
        obstacle = decisions.obstacle or self.obstacle
        return replace(
            system,
            scores=np.where(decisions.incomplete, np.nan, decisions.score if calibrated else decisions.rank),
            calibrated=calibrated,
            verdicts=None if obstacle else self._verdicts(decisions, truth),
            obstacle=obstacle or "",
            raw=first.raw if len(own) == 1 else None,
        )

    def _verdicts(self, decisions: Decisions, truth: Array) -> Verdicts:
        in_gallery = np.any([each.enrolled for each in self.attendance.values()], axis=0)
        for name in self.policy.required(self.attendance):
            in_gallery &= self.attendance[name].enrolled | ~self.attendance[name].enrolling
        threshold = self.policy.threshold(int(in_gallery.sum()))
        search = replace(decisions, score=np.where(in_gallery, decisions.score, np.nan), threshold=threshold)
        is_own = genuine_mask(truth, len(in_gallery))
        strangers = replace(search, score=np.where(is_own, np.nan, search.score))
        vetoed = None
        if decisions.vetoes:
            vetoed = decisions.vetoed & replace(decisions, vetoes={}, doubts={}).accepted
        return Verdicts(decisions.accepted, vetoed, search.named, strangers.named)


def _rows(array: Array | None, rows: slice) -> Array | None:
    return None if array is None else array[rows]
