"""The contract between the core and a biometric trait."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biofuse.io import read
from biofuse.plugin.batch import Batch, Features
from biofuse.plugin.calibration import Calibration
from biofuse.plugin.timing import keep_time
from biofuse.samples import Image, Signal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Finding(NamedTuple):
    """`passed` is None when the capture holds too little evidence to say.

    `name` is what `[liveness] required` and a `SPOOF` result call the check. `reason` is one sentence.
    """

    name: str
    passed: bool | None
    reason: str


CONTRACT_VERSION = 1

Labels: TypeAlias = tuple[int, ...]


class Modality(ABC):
    """Subclass this, write `extract` and `compare`, and name the class in `biofuse.modalities`.

    The entry point's name is the modality's name. The constructor receives the user's
    `Config.options[name]` as keywords and must work with none. One instance serves many threads.
    """

    #: The contract version this plugin was written for.
    contract: ClassVar[int] = 1
    #: What `extract` takes. The core refuses anything else with a clear message.
    sample_types: ClassVar[tuple[type, ...]] = (Signal, Image)
    #: Stored beside the features; when it changes, they pass through `rederive`.
    model_id: str = ""
    #: With none, the modality can be evaluated, but decides only after a gallery or profile calibrates it.
    calibration: Calibration | None = None
    #: In a fusion, it rejects whenever its own false-match rate is above this. `Config.veto` overrules it.
    veto: ClassVar[float | None] = None
    #: Whether its `beat_times` are the heart's own, by which simultaneous captures are timed.
    times_heartbeat: ClassVar[bool] = False
    #: Whether a monitor can follow it in a stream.
    continuous: ClassVar[bool] = False

    @classmethod
    def from_options(cls, **options: Any) -> "Modality":
        """The modality for a user's `Config.options[name]`. Override it if they choose between classes."""
        return cls(**options)

    @abstractmethod
    def extract(self, sample: Any) -> Features:
        """Numeric arrays that describe one capture, never the raw recording.

        Raise `UnusableSampleError` for a capture too poor to use and `InputError` for a caller's mistake.
        An array whose name starts with an underscore serves this attempt's liveness checks and is not stored.
        """

    @abstractmethod
    def compare(self, probes: Batch, references: Batch) -> NDArray[np.floating[Any]]:
        """Scores of shape (probes, references), higher for more alike; each depends on its pair alone.

        Minus infinity marks a pair that cannot be compared, such as two ECGs with no lead in common.
        """

    def read(
        self, path: Path, *, channel: str | None = None, fs: float | None = None, dpi: float | None = None
    ) -> Any:
        """The sample in a file. Override it for a format of your own."""
        return read(path, channel=channel, fs=fs, dpi=dpi)

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        """The references that stand for one person's enrolment captures.

        The best score among them counts, and the core corrects its false-match rate for their number.
        """
        return captures

    def rederive(self, features: Features) -> Features:
        """Features that were stored under another `model_id`, brought up to this model."""
        return features

    def quality(self, features: Features) -> float | None:
        """From 0, barely usable, to 1, as good as this sensor gets."""
        return None

    def vector(self, features: Features) -> NDArray[np.floating[Any]] | None:
        """A fixed-length vector whose cosine approximates `compare`, for feature fusion and fast search."""
        return None

    def search_vectors(self, features: Features) -> tuple[Labels, NDArray[np.floating[Any]]] | None:
        """For fast search, a label and a row for each part of the capture that is compared on its own."""
        vector = self.vector(features)
        return None if vector is None else ((0,), vector[None])

    def search_pairs(self, probe: Labels, reference: Labels) -> Sequence[tuple[Labels, ...]]:
        """Each way to pair two captures' `search_vectors`: positions in the probe, and in the reference."""
        return [((0,), (0,))]

    def among(self, people: Batch) -> "Modality":
        """This modality with a `compare` that suits one gallery, from a reference for each of its people.

        The features and the calibration stay the same. It is asked for again when the gallery changes.
        """
        return self

    def fitted_to(self, people: Sequence[Sequence[Features]]) -> "Modality":
        """For a classifier that must see everyone: a calibrated matcher for these people's captures.

        It is asked for again when the gallery changes. Raise `NotCalibratedError` if they are too few.
        """
        return self

    def people_needed(self, rate: float) -> int | None:
        """How many must be enrolled before the gallery's own scores show this false-match rate."""
        return None

    def beat_times(self, features: Features) -> NDArray[np.floating[Any]] | None:
        """For a trait driven by the heart: when each beat came, in seconds from the start of the sample.

        The core then checks that they keep time with the beats of a simultaneous ECG.
        """
        return None

    def extract_with_beats(self, sample: Any, beat_times: NDArray[np.floating[Any]]) -> Features:
        """`extract`, when a simultaneous ECG has already given the times of its R peaks."""
        return self.extract(sample)

    def liveness(self, features: Features) -> Sequence[Finding]:
        """This modality's own checks that a fresh capture came from a living person."""
        return ()

    def liveness_of_person(self, features: Features, enrolled: Batch) -> Sequence[Finding]:
        """`liveness`, for a person whose stored captures are known. `enrolled` is empty while they enrol."""
        return self.liveness(features)

    def mark(self, features: Features) -> Features | None:
        """A small trace of what is chance in a fresh capture, by which `repeats` knows it again."""
        return None

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        """Which of one person's earlier marks are of the same recording. None if `mark` says too little.

        `earlier` is never empty, and may hold about a hundred marks.
        """
        return None

    def in_step(self, features: Features, beat_times: NDArray[np.floating[Any]]) -> bool | None:
        """Whether the capture keeps time with an ECG's R peaks. None if there is too little to go by.

        Beats that `extract_with_beats` found with the ECG's help prove nothing, so a modality that has that
        method needs this one too for its synchrony to be checked.
        """
        if type(self).extract_with_beats is not Modality.extract_with_beats:
            return None
        own = self.beat_times(features)
        return None if own is None else keep_time(beat_times, own)

    def learn(self, people: Sequence[Sequence[Sequence[Features]]]) -> Features | None:
        """For `biofuse fit`: parameters that suit one site, from each person's captures grouped by visit."""
        return None

    def adapted(self, learnt: Features) -> "Modality":
        """This modality with what `learn` returned, and a new `model_id` so features are re-derived."""
        return self

    def plot(self, sample: Any, figure: "Figure") -> None:
        """Draw what `extract` sees, for `biofuse inspect`. An unusable sample must be drawn too."""
        axes = figure.subplots()
        if isinstance(sample, Signal):
            axes.plot(np.arange(len(sample.samples)) / sample.fs, sample.samples, linewidth=0.6)
            axes.set_xlabel("seconds")
        elif isinstance(sample, Image):
            axes.imshow(sample.pixels, cmap="gray")

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Signal | Image | None:
        """A made-up capture for `biofuse demo` and the conformance kit.

        Draw what stays the same for a person from `person`, and what varies from `capture`.
        """
        return None
