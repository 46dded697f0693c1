"""All that an evaluation found. `report.json` is this model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import TypeAlias

from pydantic import BaseModel

from biofuse.evaluation.metrics.figures import Figures, Measured, Rate
from biofuse.scoring.trials import Array

Cell: TypeAlias = str | float | Rate | None


@dataclass(frozen=True, repr=False, eq=False)
class ScoreMatrix:
    """One system's trials. The matrices are shaped (probes, people), with NaN for a failure.

    Attributes:
        scores: -10 log10 of the false-match rate, or the matcher's own score if it has no calibration.
        raw: A single modality's scores on its matcher's own scale, and otherwise `scores`.
        truth: Each probe's own column, or -1 for someone who never enrolled.
        probes: Each probe's row and file.
        people: Each column's person.
        accepted: The trials that `verify` accepts. None if the scores have no threshold.
        named: For each probe, the column that `identify` names, or -1. Likewise.
    """

    scores: Array
    raw: Array
    truth: Array
    probes: Sequence[str]
    people: Sequence[str]
    accepted: Array | None
    named: Array | None


class Failure(BaseModel):
    row: int
    role: str
    modality: str
    file: str
    problem: str
    reason: str


class Difference(BaseModel):
    """`system`'s equal error rate less `baseline`'s, on the same draws of people."""

    system: str
    baseline: str
    eer: Rate


class Section(BaseModel):
    """One table of a report. Numbers in `rows` are shares from 0 to 1."""

    title: str
    explanation: str
    columns: list[str]
    rows: Sequence[Sequence[Cell]]


class Report(BaseModel):
    source: str
    version: str
    target_fmr: float
    people: int
    probes: int
    #: Any of "cross-visit", "same-visit", "partly same-visit", "virtual people" and "simulated".
    labels: list[str]
    notes: list[str]
    systems: dict[str, Figures]
    differences: list[Difference] = []
    sections: dict[str, Section] = {}
    failures: list[Failure] = []
    _scores: dict[str, ScoreMatrix] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.model_dump() == other.model_dump()

    def scores(self, system: str) -> ScoreMatrix:
        """Every trial of one system."""
        return self._scores[system]

    def all_notes(self) -> list[str]:
        """The systems' notes too, each once."""
        systems = defaultdict(list)
        for name, figures in self.systems.items():
            for note in figures.notes:
                systems[note].append(name)
        everyone = len(self.systems)
        return self.notes + [
            note if len(names) == everyone else f"{_some(names)}: {note}" for note, names in systems.items()
        ]


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 6 else f"{', '.join(names[:3])} and {len(names) - 3} more"


def differences(measured: Mapping[str, Measured], modalities: list[str]) -> list[Difference]:
    """Every other system against the best single modality, and against the default fusion."""
    eers = {name: each.figures.eer.value for name, each in measured.items() if each.figures.eer}
    best = min((name for name in modalities if name in eers), key=eers.__getitem__, default=None)
    return [
        Difference(
            system=name,
            baseline=baseline,
            eer=Rate.of(
                eers[name] - eers[baseline], measured[name].resampled_eer - measured[baseline].resampled_eer
            ),
        )
        for baseline, name in permutations(eers, 2)
        if baseline == best or (baseline == "fused" and name not in modalities)
    ]
