"""Comparisons of some probes with some people, in every modality: what a fusion rule works on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from biofuse.plugin import Calibration, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.crowding import Peers, crowding, refine
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.matcher import Matcher, Spread

Array: TypeAlias = np.ndarray


@dataclass(frozen=True, repr=False)
class Capture:
    """`moment` is shared by the captures that were recorded together, and None for one that stands alone."""

    features: Features
    quality: float | None
    moment: str | None = None


@dataclass(frozen=True, repr=False)
class Comparisons:
    """One modality's part. `raw` and `evidence` are (probes, people), NaN where there was no comparison.

    `vectors` gives the probes' and the people's fixed-length vectors, NaN where there is none.
    """

    raw: Array
    evidence: Array
    quality: Array
    calibration: Calibration | None
    vectors: Callable[[], tuple[Array, Array]] | None = None

    @property
    def strength(self) -> float:
        """How far genuine evidence lies above an impostor's, in standard deviations."""
        eer = 0.2 if self.calibration is None else min(self.calibration.eer, 0.45)
        return 2 * float(evidence_of(eer))

    def part(self, probes: Array, people: Array) -> "Comparisons":
        cells, whole = np.ix_(probes, people), self.vectors
        vectors = None if whole is None else lambda: (whole()[0][probes], whole()[1][people])
        raw, evidence = self.raw[cells], self.evidence[cells]
        return Comparisons(raw, evidence, self.quality[probes], self.calibration, vectors)


Trials: TypeAlias = Mapping[str, Comparisons]


def match(matcher: Matcher, probes: Sequence[Capture | None], spread: Spread = map) -> Comparisons:
    features = [None if probe is None else probe.features for probe in probes]
    scores = matcher.score(features, spread)
    quality = np.array([1.0 if probe is None or probe.quality is None else probe.quality for probe in probes])
    found: list[tuple[Array, Array]] = []

    def vectors() -> tuple[Array, Array]:
        if not found:  # only feature-level rules ask
            groups = [*([] if probe is None else [probe] for probe in features), *matcher.people]
            both = _mean_vectors(matcher.modality, groups)
            found.append((both[: len(probes)], both[len(probes) :]))
        return found[0]

    return Comparisons(scores.raw, scores.evidence, quality, scores.calibration, vectors)


def comparisons_of_scores(
    raw: Array, calibration: Calibration, quality: Array | None = None, may_loosen: bool = True
) -> Comparisons:
    """From one site's matrix of scores alone. Its rows and columns serve as the cohort."""
    scores = np.where(np.isnan(raw), -np.inf, raw)
    evidence = calibration.evidence(scores)
    if calibration.cohort:
        probes = crowding(scores, calibration, Peers(np.full(scores.shape, may_loosen), 1.0))
        people = crowding(scores.T, calibration, Peers(np.full(scores.T.shape, may_loosen), 1.0))
        evidence = refine(evidence, probes, people)
    evidence = np.where(np.isnan(raw), np.nan, evidence).astype(np.float32)
    return Comparisons(raw, evidence, np.ones(len(raw)) if quality is None else quality, calibration)


def _mean_vectors(modality: CheckedModality, groups: Sequence[Sequence[Features]]) -> Array:
    found = [[v for features in group if (v := modality.vector(features)) is not None] for group in groups]
    width = next((len(vectors[0]) for vectors in found if vectors), 0)
    means = np.array([np.mean(vectors, axis=0) if vectors else np.full(width, np.nan) for vectors in found])
    return np.asarray(means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-12))


def evidence_stack(trials: Trials) -> Array:
    """(modalities, probes, people)"""
    return np.array([compared.evidence for compared in trials.values()])


def part(trials: Trials, probes: Array, people: Array) -> Trials:
    return {name: compared.part(probes, people) for name, compared in trials.items()}
