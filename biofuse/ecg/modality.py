"""ECG behind the same contract as any plugin."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.analysis import STRETCHES, analyse
from biofuse.ecg.backend import apply_backend, learn_backend
from biofuse.ecg.encoder import Encoder, shipped_encoder
from biofuse.ecg.lead_sets import CODES, compare_leads, merge_leads, pairings
from biofuse.ecg.liveness.checks import check_beats
from biofuse.ecg.liveness.replay import find_replays, mark_of
from biofuse.ecg.liveness.series import liveness_features
from biofuse.ecg.simulation import simulate_ecg
from biofuse.io import read
from biofuse.plugin import Batch, Calibration, Features, Finding, Labels, Modality
from biofuse.samples import Image, Signal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ecg(Modality):
    """Recognises the shape of a person's averaged heartbeat. `model` is an encoder to use instead of ours."""

    sample_types = (Signal,)
    veto = 0.17
    times_heartbeat = True
    continuous = True
    _backend: Features | None = None
    # Printed by `python -m training.ecg.calibration`.
    calibration = Calibration(
        {
            0.9: 0.0436,
            0.5: 0.286,
            0.1: 0.5461,
            0.03: 0.6597,
            0.01: 0.729,
            0.001: 0.8262,
            0.0001: 0.8778,
            1e-05: 0.9206,
            1e-06: 0.9546,
        },
        eer=0.06,
    )

    def __init__(self, model: str | Path | None = None) -> None:
        self._encode = shipped_encoder() if model is None else Encoder(Path(model))
        self.model_id = self._encode.model_id

    def read(
        self, path: Path, *, channel: str | None = None, fs: float | None = None, dpi: float | None = None
    ) -> Signal | Image:
        return read(path, channel=channel, fs=fs, excerpts=STRETCHES)

    def extract(self, sample: Signal) -> Features:
        analysis = analyse(sample)
        average = analysis.beats.average
        return self.rederive(
            {
                "leads": np.array([CODES[lead] for lead in analysis.leads], dtype=np.int8),
                "beats": (average / np.abs(average).max()).astype(np.float16),
                "interval": np.array(analysis.beats.interval, dtype=np.float32),
                "beat_times": analysis.beat_times,
                "quality": np.array(analysis.quality, dtype=np.float32),
                **liveness_features(sample, analysis),
            }
        )

    def rederive(self, features: Features) -> Features:
        vectors = self._encode(features["beats"].astype(np.float32), float(features["interval"]))
        return {**features, "vectors": apply_backend(self._backend, vectors) if self._backend else vectors}

    def learn(self, people: Sequence[Sequence[Sequence[Features]]]) -> Features | None:
        return learn_backend(people)

    def adapted(self, learnt: Features) -> "Ecg":
        adapted = copy(self)
        adapted._backend = learnt
        adapted.model_id = f"{self.model_id}+{crc32(learnt['whitening'].tobytes()):08x}"
        return adapted

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        return merge_leads(captures)

    def compare(self, probes: Batch, references: Batch) -> NDArray[np.float32]:
        return compare_leads(probes, references)

    def quality(self, features: Features) -> float:
        return float(features["quality"])

    def vector(self, features: Features) -> NDArray[np.float32]:
        """Lead I's vector, or that of the earliest lead in the standard order."""
        vector: NDArray[np.float32] = features["vectors"][features["leads"].argmin()]
        return vector

    def search_vectors(self, features: Features) -> tuple[Labels, NDArray[np.float32]] | None:
        return tuple(features["leads"].tolist()), features["vectors"]

    def search_pairs(self, probe: Labels, reference: Labels) -> Sequence[tuple[Labels, ...]]:
        return pairings(probe, reference)

    def beat_times(self, features: Features) -> NDArray[np.float64]:
        return features["beat_times"]

    def liveness(self, features: Features) -> list[Finding]:
        return check_beats(features)

    def mark(self, features: Features) -> Features:
        return mark_of(features)

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        return find_replays(mark, earlier)

    def plot(self, sample: Any, figure: "Figure") -> None:
        from biofuse.ecg.plot import plot_ecg

        plot_ecg(sample, figure)

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Signal:
        return simulate_ecg(person, capture)
