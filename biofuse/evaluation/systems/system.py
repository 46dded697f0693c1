"""A system is one way to score and decide: a modality, a fusion rule or a published method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from biofuse.engine.decision import Policy
from biofuse.evaluation.protocol.study import Study
from biofuse.fusion.trained import genuine_mask
from biofuse.scoring.trials import Array, Trials

UNFITTED = ", unfitted"


@dataclass(frozen=True, repr=False)
class Roster:
    """The rows and columns of every system's scores. `truth` is each probe's own column, or -1."""

    probes: Sequence[str]
    probe_subjects: Sequence[str]
    people: Sequence[str]
    truth: Array

    @classmethod
    def of(cls, study: Study) -> "Roster":
        rows = [probe.row for probe in study.probes]
        names = [
            f"row{row.line}:{next((each.path.name for each in row.sources.values()), '')}" for row in rows
        ]
        return cls(names, [row.subject for row in rows], list(study.enrolments), study.truth)


class Verdicts(NamedTuple):
    """What a `Verifier` answers. `accepted` and `vetoed` are for each trial, the others for each probe."""

    accepted: Array
    #: The trials that reach the threshold and are vetoed; None where no modality has a veto.
    vetoed: Array | None
    #: The column of the person whom `identify` names, or -1.
    named: Array
    #: Whether it names anyone once the probe's own person is taken out of the gallery.
    stranger_named: Array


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

    def truth(self, roster: Roster) -> Array:
        """A probe that was never compared with its own person is only an impostor."""
        if self.listed is None:
            return roster.truth
        return np.where(self.listed[np.arange(len(roster.truth)), roster.truth], roster.truth, -1)


def offered_in(study: Study, modality: str) -> tuple[Array, Array]:
    """Which probes, and which enrolling people, came with a sample of this modality."""
    probes = [modality in probe.row.sources for probe in study.probes]
    people = [any(modality in each.row.sources for each in rows) for rows in study.enrolments.values()]
    return np.array(probes, dtype=bool), np.array(people, dtype=bool)


def decided(
    name: str,
    policy: Policy,
    trials: Trials,
    truth: Array,
    enrolling: Mapping[str, Array],
    evidence: Array | None = None,
) -> System:
    """The system that `policy` makes of the trials. `evidence` stands in for its rule's own."""
    decisions = policy.decide(trials, enrolling, evidence=evidence)
    incomplete, calibrated = decisions.incomplete, policy.rule.order(trials) is None
    scores = np.where(incomplete, np.nan, decisions.score if calibrated else decisions.rank)
    system = System(name, scores, calibrated, *(np.ones(count, dtype=bool) for count in scores.shape))
    if decisions.obstacle:
        return replace(system, obstacle=decisions.obstacle)
    in_gallery = ~incomplete.all(axis=0)
    search = replace(
        decisions,
        score=np.where(in_gallery, decisions.score, np.nan),
        threshold=policy.threshold(int(in_gallery.sum())),
    )
    strangers = replace(search, score=np.where(genuine_mask(truth, scores.shape[1]), np.nan, search.score))
    vetoed = decisions.vetoed & ~incomplete & (decisions.score >= decisions.threshold)
    verdicts = Verdicts(
        decisions.accepted, vetoed if decisions.vetoes else None, search.named, strangers.named >= 0
    )
    return replace(system, verdicts=verdicts)
