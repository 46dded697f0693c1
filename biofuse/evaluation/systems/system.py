"""A system is one way to score and decide: a modality, a fusion rule or a published method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biofuse.evaluation.protocol.study import Study
from biofuse.fusion.trained import genuine_mask
from biofuse.scoring.evidence import score_of
from biofuse.scoring.trials import Array, Comparisons

UNFITTED = ", unfitted"


@dataclass(frozen=True, repr=False)
class Layout:
    """The rows and columns of every system's scores. `truth` is each probe's own column, or -1."""

    probes: Sequence[str]
    probe_subjects: Sequence[str]
    people: Sequence[str]
    truth: Array

    @classmethod
    def of(cls, study: Study) -> "Layout":
        rows = [probe.row for probe in study.probes]
        names = [
            f"row{row.line}:{next((each.path.name for each in row.sources.values()), '')}" for row in rows
        ]
        return cls(names, [row.subject for row in rows], list(study.enrolments), study.truth)

    @property
    def genuine(self) -> Array:
        return genuine_mask(self.truth, len(self.people))


@dataclass(frozen=True, repr=False)
class System:
    """`scores` is (probes, people), NaN where a probe or an enrolment could not be used.

    Attributes:
        calibrated: Whether the scores are -10 log10 of a false-match rate, so that thresholds apply.
        offered: The probes that had a sample for this system. The others are no trials of it.
        enrolling: Likewise, the people.
        vetoed: The trials that are rejected whatever their score.
        listed: The comparisons that were made at all, where that is not every one.
        seconds_per_sample: What extraction and scoring cost, where that was measured.
    """

    name: str
    scores: Array
    calibrated: bool
    offered: Array
    enrolling: Array
    vetoed: Array | None = None
    seconds_per_sample: float | None = None
    listed: Array | None = None

    def truth(self, layout: Layout) -> Array:
        """A probe that was never compared with its own person is only an impostor."""
        if self.listed is None:
            return layout.truth
        return np.where(self.listed[np.arange(len(layout.truth)), layout.truth], layout.truth, -1)


def offered_in(study: Study, modality: str) -> tuple[Array, Array]:
    """Which probes, and which enrolling people, came with a sample of this modality."""
    probes = [modality in probe.row.sources for probe in study.probes]
    people = [any(modality in each.row.sources for each in rows) for rows in study.enrolments.values()]
    return np.array(probes, dtype=bool), np.array(people, dtype=bool)


def single(name: str, trait: Comparisons, offered: Array, enrolling: Array) -> System:
    calibrated = trait.calibration is not None
    return System(
        name, as_scores(trait.evidence) if calibrated else trait.raw, calibrated, offered, enrolling
    )


def as_scores(evidence: Array) -> Array:
    scores = np.empty(evidence.shape, dtype=np.float32)
    for row, values in enumerate(evidence):  # by rows, since a large matrix in double precision would not fit
        scores[row] = score_of(values)
    return scores
