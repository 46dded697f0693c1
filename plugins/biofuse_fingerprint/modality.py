"""The plugin. OpenCV and numba are imported when first used, so listing plugins stays quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from biofuse import ConfigError, Image
from biofuse.plugin import Batch, Calibration, Features, Modality, require_extra
from biofuse_fingerprint import descriptors, replay
from biofuse_fingerprint.geometry import QUALITY
from biofuse_fingerprint.minutiae_records import Minutiae, is_template, read_template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The summed quality of the minutiae of a full, clean print.
FULL_QUALITY = 30.0


class Fingerprint(Modality):
    """Matches fingerprint images and minutiae templates.

    Args:
        neural: Find minutiae with the LEADER network, which is more accurate on poor prints and far slower.
            Prints enrolled with either setting compare with both.
    """

    sample_types = (Image, Minutiae)
    model_id = "neighbourhoods-1"
    # From `python -m training.fingerprint.calibrate`.
    calibration = Calibration(
        {0.9: -6.57, 0.5: -3.07, 0.1: 0.28, 0.03: 1.58, 1e-2: 3.16, 1e-3: 6.09}, eer=0.02, cohort=0
    )

    def __init__(self, *, neural: bool = False) -> None:
        if not isinstance(neural, bool):
            raise ConfigError(f"The fingerprint option neural must be true or false, not {neural!r}.")
        if neural:
            require_extra("fingerprint-neural", "cv2", "numba", "pyfing", "keras", "torch")
            from biofuse_fingerprint.neural import Leader
        require_extra("fingerprint", "cv2", "numba")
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
            minutiae, field = extraction.from_template(sample)
            return {**descriptors.derive(minutiae, field), **replay.trace(minutiae, None)}
        grey, minutiae, field = extraction.from_image(sample)
        if self._leader is not None:
            minutiae = self._leader(grey, field)
            quality.check_count(minutiae)
        return {**descriptors.derive(minutiae, field), **replay.trace(minutiae, grey)}

    def compare(self, probes: Batch, references: Batch) -> NDArray[np.float64]:
        from biofuse_fingerprint.comparison import compare

        return compare(probes, references)

    def rederive(self, features: Features) -> Features:
        return descriptors.derive(features["minutiae"], features["field"])

    def quality(self, features: Features) -> float:
        return min(float(features["minutiae"][:, QUALITY].sum()) / FULL_QUALITY, 1.0)

    def vector(self, features: Features) -> NDArray[np.float32]:
        return descriptors.vector(features["minutiae"])

    def mark(self, features: Features) -> Features:
        return replay.mark(features)

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        return replay.repeats(mark, earlier)

    def plot(self, sample: Image | Minutiae, figure: "Figure") -> None:
        from biofuse_fingerprint.plot import plot

        plot(sample, self.extract, figure)

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Image:
        from biofuse_fingerprint.simulation import simulate

        return simulate(person, capture)
