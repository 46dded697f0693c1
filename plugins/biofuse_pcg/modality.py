"""Heart sound behind the plugin contract."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from biofuse import Excerpts, Signal, UnusableSampleError
from biofuse.plugin import Batch, Calibration, Features, Modality, same_sound, sound_mark, sound_variants
from biofuse_pcg import conditioning, matcher, pictures, quality
from biofuse_pcg.conditioning import RATE, Floats
from biofuse_pcg.quality import Clarity
from biofuse_pcg.segmentation import HeartSounds, in_step, segment, segment_at
from biofuse_pcg.simulation import simulate_pcg

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARK_HZ, _LEAST_CORRELATION = (8, 140), 0.08
_LASTING = ("picture", "spectrum", "timing", "s1_times", "s2_times", "envelope", "quality")


class Pcg(Modality):
    """Recognises the sound and timing of a heartbeat: weak evidence once the stethoscope has moved."""

    sample_types = (Signal,)
    excerpts = Excerpts(1, conditioning.READ_SECONDS)
    calibration = Calibration.load(Path(__file__).with_name("calibration.json"))

    def __init__(self) -> None:
        self.model_id = matcher.shipped()[1]

    def extract(self, sample: Signal) -> Features:
        return self.extract_with_beats(sample, np.empty(0))

    def extract_with_beats(self, sample: Signal, beat_times: NDArray[np.floating]) -> Features:
        wave = conditioning.waveform(sample)
        envelope = conditioning.envelope(wave)
        beats, clarity = _beats(envelope, beat_times)
        described = pictures.describe(wave, beats)
        quality.check(wave, described, clarity)
        whole = wave if sample.seconds <= conditioning.MAX_SECONDS else conditioning.whole_waveform(sample)
        return self.rederive(
            {
                **described,
                "_bits": sound_mark(whole, RATE, _MARK_HZ),
                "_variants": sound_variants(wave, RATE, _MARK_HZ),
                "envelope": envelope.clip(max=np.finfo(np.float16).max).astype(np.float16),
                "quality": np.array(clarity.quality, np.float32),
            }
        )

    def rederive(self, features: Features) -> Features:
        kept = {name: values for name, values in features.items() if name in _LASTING or name[0] == "_"}
        return {**kept, **matcher.derive(features)}

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        if len(captures) < 2:
            return captures
        return [{**max(captures, key=self.quality), **matcher.merge(Batch(captures))}]

    def compare(self, probes: Batch, references: Batch) -> Floats:
        return matcher.compare(probes, references)

    def quality(self, features: Features) -> float:
        return float(features["quality"])

    def vector(self, features: Features) -> NDArray[np.float32]:
        return matcher.vector(features)

    def beat_times(self, features: Features) -> Floats:
        """When each S1 peaked."""
        return features["s1_times"]

    def mark(self, features: Features) -> Features:
        return {"bits": features["_bits"], "_variants": features["_variants"]}

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        return same_sound(mark, earlier, _LEAST_CORRELATION)

    def in_step(self, features: Features, beat_times: NDArray[np.floating]) -> bool | None:
        return in_step(features["envelope"].astype(np.float64), beat_times)

    def plot(self, sample: Any, figure: "Figure") -> None:
        from biofuse_pcg.plot import plot_pcg

        try:
            plot_pcg(sample, figure)
        except UnusableSampleError:
            super().plot(sample, figure)

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Signal:
        return simulate_pcg(person, capture)


def _beats(envelope: Floats, r_times: NDArray[np.floating]) -> tuple[HeartSounds, Clarity]:
    """The ECG's beats where they fit the sound. A poor ECG must not make a good heart sound unusable."""
    guided = segment_at(envelope, r_times)
    if guided is not None and (clarity := Clarity.of(envelope, guided)).quality:
        return guided, clarity
    if len((beats := segment(envelope)).first) < quality.FEWEST_BEATS:
        raise UnusableSampleError("too_short", "It holds fewer than three heartbeats. Record 8 s or more.")
    return beats, Clarity.of(envelope, beats)
