"""The plugin. OpenCV is imported when first used, so listing plugins stays quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from biofuse import ConfigError, Image
from biofuse.plugin import Batch, Calibration, Features, Modality, require_extra
from biofuse_fingerprint import descriptors
from biofuse_fingerprint.geometry import PERIOD, QUALITY, SOUND_QUALITY
from biofuse_fingerprint.minutiae_records import Minutiae, is_template, read_template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The summed quality of the minutiae of a full, clean print.
FULL_QUALITY = 30.0
#: Minutiae of this mean quality are all noise, however many they are.
NOISE_QUALITY = 0.15


class Fingerprint(Modality):
    """Matches fingerprint images and minutiae templates.

    With `neural`, the LEADER network finds the minutiae: better on poor prints, and far slower. Prints
    enrolled with either setting compare with both.
    """

    sample_types = (Image, Minutiae)
    model_id = "neighbourhoods-2"
    calibration = Calibration.load(Path(__file__).with_name("calibration.json"))

    def __init__(self, *, neural: bool = False) -> None:
        if not isinstance(neural, bool):
            raise ConfigError(f"The fingerprint option neural must be true or false, not {neural!r}.")
        if neural:
            require_extra("fingerprint-neural", "cv2", "pyfing", "keras", "torch")
            from biofuse_fingerprint.neural import Leader
        require_extra("fingerprint", "cv2")
        self._leader = Leader() if neural else None

    def read(
        self, path: Path, *, channel: str | None = None, fs: float | None = None, dpi: float | None = None
    ) -> Any:
        """A picture, or a minutiae record, of which `channel` picks the finger view."""
        if is_template(Path(path)):
            return read_template(Path(path), view=channel, dpi=dpi)
        return super().read(path, channel=channel, fs=fs, dpi=dpi)

    def extract(self, sample: Image | Minutiae) -> Features:
        from biofuse_fingerprint import extraction, quality

        if isinstance(sample, Minutiae):
            return descriptors.derive(*extraction.from_template(sample))
        grey, minutiae, field = extraction.from_image(sample)
        if self._leader is not None:
            minutiae = self._leader(grey, field)
            quality.check_count(minutiae)
        return {**descriptors.derive(minutiae, field), "_picture": grey.copy()}

    def compare(self, probes: Batch, references: Batch) -> NDArray[np.float64]:
        from biofuse_fingerprint.comparison import compare

        return compare(probes, references)

    def rederive(self, features: Features) -> Features:
        from biofuse_fingerprint.extraction import graded

        minutiae, field = features["minutiae"], features["field"]
        from_template = not field[..., PERIOD].any()
        return descriptors.derive(graded(minutiae) if from_template else minutiae, field)

    def quality(self, features: Features) -> float:
        each = features["minutiae"][:, QUALITY]
        soundness = np.interp(each.mean(), (NOISE_QUALITY, SOUND_QUALITY), (0, 1))
        return float(min(each.sum() / FULL_QUALITY, 1) * soundness)

    def vector(self, features: Features) -> NDArray[np.float32]:
        return descriptors.vector(features["minutiae"])

    def mark(self, features: Features) -> Features:
        from biofuse_fingerprint import replay

        return replay.mark(features)

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_]:
        from biofuse_fingerprint import replay

        return replay.repeats(mark, earlier)

    def plot(self, sample: Image | Minutiae, figure: "Figure") -> None:
        from biofuse_fingerprint.plot import plot

        plot(sample, self.extract, figure)

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Image:
        from biofuse_fingerprint.simulation import simulate

        return simulate(person, capture)
