"""ECG behind the same contract as any plugin."""

import os
from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.analysis import MORE_STRETCHES, analyse
from biofuse.ecg.encoder import SHIPPED, Card, load_model
from biofuse.ecg.lead_sets import CODES, joint_beats, joint_leads, pairings
from biofuse.ecg.liveness.checks import check_beats
from biofuse.ecg.liveness.marks import mark_of
from biofuse.ecg.liveness.replay import find_replays
from biofuse.ecg.liveness.series import liveness_features
from biofuse.ecg.matching import Matcher
from biofuse.ecg.quality import check_certainty
from biofuse.ecg.references import joint_vectors, lengths, merge_captures
from biofuse.ecg.sensors import channel_id, channel_of, rate_of, sensor_of
from biofuse.ecg.simulation import simulate_ecg
from biofuse.plugin import Batch, Features, Finding, Labels, Modality
from biofuse.samples import Signal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ecg(Modality):
    """Recognises the shape of a person's averaged heartbeat.

    `model` is a folder from `biofuse train`, or an ONNX encoder, which has no calibration until a gallery or
    `biofuse fit` gives it one. If it breaks the contract in docs/training.md, that is a `ConfigError`.
    """

    sample_types = (Signal,)
    excerpts = MORE_STRETCHES
    veto = 0.06
    times_heartbeat = True
    continuous = True
    calibration = Card.load(SHIPPED).calibration

    def __init__(self, model: str | os.PathLike[str] | None = None) -> None:
        self._model = load_model(model)
        self._matcher = Matcher(self._model)
        self.model_id = f"{self._model.model_id}+{channel_id()}"
        self.calibration = self._model.card.calibration

    def extract(self, sample: Signal) -> Features:
        analysis = analyse(sample)
        average = analysis.beats.average
        features = self.rederive(
            {
                "leads": np.array([CODES[lead] for lead in analysis.leads], dtype=np.int8),
                "beats": (average / np.abs(average).max()).astype(np.float16),
                "interval": np.array(analysis.beats.interval, dtype=np.float32),
                "recorder": rate_of(sample.fs),
                "beat_times": analysis.beat_times,
                "quality": np.array(analysis.quality, dtype=np.float32),
                **liveness_features(sample, analysis),
            }
        )
        if self._model.card.calibration is not None:  # a bare encoder's certainty has no known scale
            check_certainty(float(lengths(features["vectors"]).max()), analysis.quality)
        return features

    def rederive(self, features: Features) -> Features:
        codes, beats = tuple(features["leads"].tolist()), features["beats"].astype(np.float32)
        intervals = np.full(len(beats), features["interval"], np.float32)
        vectors, channel = self._model.encoder(beats, intervals), channel_of(beats, intervals)
        derived = {**features, "vectors": vectors, "channel": channel}
        derived.pop("joint", None)
        if len(joint_leads(codes)) >= 2 and self._model.joint is not None:
            derived["joint"] = joint_vectors(self._model.joint, joint_beats(codes, beats), intervals[0])
        return derived

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        return merge_captures(captures)

    def compare(self, probes: Batch, references: Batch) -> NDArray[np.float32]:
        return self._matcher.compare(probes, references)

    def among(self, people: Batch) -> "Ecg":
        suited = copy(self)
        suited._matcher = Matcher(self._model, people)
        return suited

    def sensor(self, features: Features) -> NDArray[np.float32]:
        return sensor_of(features)

    def quality(self, features: Features) -> float:
        return float(features["quality"])

    def vector(self, features: Features) -> NDArray[np.float32]:
        """Lead I's vector, or that of the earliest lead in the standard order."""
        vector: NDArray[np.float32] = features["vectors"][features["leads"].argmin()]
        return vector / lengths(vector)

    def search_vectors(self, features: Features) -> tuple[Labels, NDArray[np.float32]] | None:
        return tuple(features["leads"].tolist()), features["vectors"]

    def search_pairs(self, probe: Labels, reference: Labels) -> Sequence[tuple[Labels, ...]]:
        return pairings(probe, reference)

    def beat_times(self, features: Features) -> NDArray[np.float64]:
        return features["beat_times"]

    def liveness_of_person(self, features: Features, enrolled: Batch) -> list[Finding]:
        return check_beats(features, enrolled)

    def mark(self, features: Features) -> Features:
        return mark_of(features)

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        return find_replays(mark, earlier)

    def plot(self, sample: Any, figure: "Figure") -> None:
        from biofuse.ecg.plot import plot_ecg

        plot_ecg(sample, figure)

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Signal:
        return simulate_ecg(person, capture)
