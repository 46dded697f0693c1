"""The parts of a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import BaseModel

from biofuse.evaluation.metrics.resampling import Contrast, Rate
from biofuse.scoring.trials import Array

Cell: TypeAlias = str | float | Contrast | Rate | None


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


@dataclass(frozen=True)
class Failure:
    """A sample that could not be used. `row` is its line in the manifest."""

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
    eer: Contrast


class Section(BaseModel):
    """One table of a report. Numbers in `rows` are shares from 0 to 1."""

    title: str
    explanation: str = ""
    columns: list[str]
    rows: Sequence[Sequence[Cell]]


class Procedure(BaseModel):
    """What it takes to get the same figures again. `Report` describes each."""

    seed: int = 0
    repeats: int = 1
    settings: dict[str, Any] = {}
    models: dict[str, str] = {}
    recipes: dict[str, dict[str, Any]] = {}
    libraries: dict[str, str] = {}
