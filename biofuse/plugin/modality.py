"""The contract between the core and a biometric trait."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.io import Excerpts, read
from biofuse.plugin.batch import Batch, Features
from biofuse.plugin.calibration import Calibration
from biofuse.plugin.pretrained import Pretrained
from biofuse.samples import Image, Signal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONTRACT_VERSION = 1


class Finding(NamedTuple):
    """What one liveness check of a plugin found, under the `name` by which the `[liveness]` settings know it.

    `passed` is None when the capture holds too little evidence to say. `reason` is one sentence.
    """

    name: str
    passed: bool | None
    reason: str


class Modality(ABC):
    """A biometric trait. Subclass it, write `extract` and `compare`, and override whatever else applies.

    The constructor receives the user's `Config.options[name]` as keywords and must work with none. One
    instance serves many threads. No method changes its arguments, and each gives the same result every time.
    The protocols beside it hold the methods that few plugins need.

    Attributes:
        contract: The version of the contract that the plugin was written for.
        sample_types: What `extract` takes. The core refuses anything else with a clear message.
        excerpts: All that `read` decodes of a long recording.
        model_id: Stored beside the features. When it changes, they pass through `rederive`.
        calibration: How often other people reach a score. With none, the modality can be evaluated, but it
            decides only after a gallery or a profile calibrates it.
        veto: In a fusion, the modality rejects whenever its own false-match rate is above this.
            `Config.veto` overrules it.
        times_heartbeat: Whether its `beat_times` are the heart's own, which time simultaneous captures.
        continuous: Whether a monitor can follow it in a stream.
        pretrained: A model that `biofuse models get` downloads for it.
        advice: A sentence for the demo and for each rejection, such as how to get a better model.
    """

    contract: ClassVar[int] = 1
    sample_types: ClassVar[tuple[type, ...]] = (Signal, Image)
    excerpts: ClassVar[Excerpts | None] = None
    model_id: str = ""
    calibration: Calibration | None = None
    veto: ClassVar[float | None] = None
    times_heartbeat: ClassVar[bool] = False
    continuous: ClassVar[bool] = False
    pretrained: ClassVar[Pretrained | None] = None
    advice: str = ""

    @abstractmethod
    def extract(self, sample: Any) -> Features:
        """Describe a `sample`, of one of `sample_types`, as named numeric arrays; never as the raw recording.

        An array whose name starts with an underscore serves this attempt's liveness checks and is not stored.
        Raise `UnusableSampleError` for a poor capture or the wrong kind of signal, and `InputError` for a
        caller's mistake.
        """

    @abstractmethod
    def compare(self, probes: Batch, references: Batch) -> NDArray[np.floating]:
        """Give an array shaped (`probes`, `references`), higher for more alike.

        Either side may be captures or merged references. Each score depends on its pair alone, and a poor
        capture must not raise it. Minus infinity marks a pair that cannot be compared.
        """

    def read(
        self, path: Path, *, channel: str | None = None, fs: float | None = None, dpi: float | None = None
    ) -> Any:
        """Give the sample in the file at `path`, or raise `ReadError`. Override it for a format of your own.

        `channel`, `fs` and `dpi` are what the user stated, as for `biofuse.read`, which it calls by default.
        """
        return read(path, channel=channel, fs=fs, dpi=dpi, excerpts=self.excerpts)

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        """Give one or more references for a person's stored `captures`; by default, the captures.

        The best score among them counts, and the core corrects its false-match rate for their number.
        """
        return captures

    def rederive(self, features: Features) -> Features:
        """Give `features` that were stored under another `model_id` as `extract` would give them today."""
        return features

    def quality(self, features: Features) -> float | None:
        """Grade a capture's `features` from 0, barely usable, to 1, as good as this sensor gets."""
        return None

    def vector(self, features: Features) -> NDArray[np.floating] | None:
        """Give a fixed-length vector for a capture's or a reference's `features`, for fusion and search.

        Its cosine should approximate `compare`. Without it, `identify` compares everyone.
        """
        return None

    def liveness(self, features: Features) -> Sequence[Finding]:
        """Give a finding for each check of a fresh capture's `features`. Judge all that `compare` uses."""
        return ()

    def mark(self, features: Features) -> Features | None:
        """Give at most 128 KiB of arrays that hold what is chance in a fresh capture's `features`.

        They must cover every part of the sample that `compare` uses, or a replay could hide in the rest.
        Further arrays whose names start with an underscore reach `repeats`, and are not stored.
        """
        return None

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        """Say for each of a person's `earlier` marks, up to about a hundred, whether `mark` is its replay.

        Find it even if padded, cut, spliced or changed in speed, as long as it still matches. Give None if it
        says too little, and raise `UnusableSampleError` if it is too like one to pass or to accuse.
        """
        return None

    def plot(self, sample: Any, figure: "Figure") -> None:
        """Draw what `extract` sees in a `sample`, even an unusable one, on the matplotlib `figure`."""
        axes = figure.subplots()
        if isinstance(sample, Signal):
            axes.plot(np.arange(len(sample.samples)) / sample.fs, sample.samples, linewidth=0.6)
            axes.set_xlabel("seconds")
        elif isinstance(sample, Image):
            axes.imshow(sample.pixels, cmap="gray")

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Signal | Image | None:
        """Make a capture up for the demo and the conformance kit.

        Draw what stays the same for someone from the generator `person`, and what varies from `capture`.
        """
        return None
