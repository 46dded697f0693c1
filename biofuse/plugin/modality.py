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

CONTRACT_VERSION = 1

Labels: TypeAlias = tuple[int, ...]


class Finding(NamedTuple):
    """What one liveness check of a plugin found.

    Attributes:
        name: What the `[liveness]` settings and a `SPOOF` result call the check.
        passed: The verdict, or None when the capture holds too little evidence to say.
        reason: One sentence.
    """

    name: str
    passed: bool | None
    reason: str


class Modality(ABC):
    """A biometric trait. Subclass it, write `extract` and `compare`, and override whatever else applies.

    The constructor receives the user's `Config.options[name]` as keywords and must work with none. One
    instance serves many threads. No method changes its arguments, and each gives the same result every time.

    Attributes:
        contract: The version of the contract that the plugin was written for.
        sample_types: What `extract` takes. The core refuses anything else with a clear message.
        model_id: Stored beside the features. When it changes, they pass through `rederive`.
        calibration: How often other people reach a score. With none, the modality can be evaluated, but it
            decides only after a gallery or a profile calibrates it.
        veto: In a fusion, the modality rejects whenever its own false-match rate is above this.
            `Config.veto` overrules it.
        times_heartbeat: Whether its `beat_times` are the heart's own, which time simultaneous captures.
        continuous: Whether a monitor can follow it in a stream.
    """

    contract: ClassVar[int] = 1
    sample_types: ClassVar[tuple[type, ...]] = (Signal, Image)
    model_id: str = ""
    calibration: Calibration | None = None
    veto: ClassVar[float | None] = None
    times_heartbeat: ClassVar[bool] = False
    continuous: ClassVar[bool] = False

    @abstractmethod
    def extract(self, sample: Any) -> Features:
        """Describe one capture.

        Args:
            sample: One of `sample_types`.

        Returns:
            Named numeric arrays, never the raw recording. An array whose name starts with an underscore
            serves this attempt's liveness checks and is not stored.

        Raises:
            UnusableSampleError: The capture is too poor to use, or is the wrong kind of signal.
            InputError: The caller made a mistake.
        """

    @abstractmethod
    def compare(self, probes: Batch, references: Batch) -> NDArray[np.floating[Any]]:
        """Score every pair. Each score depends on its pair alone, and a poor capture must not raise it.

        Args:
            probes: The features of one or more captures or merged references.
            references: The same, for the other side.

        Returns:
            An array shaped (probes, references), higher for more alike. Minus infinity marks a pair that
            cannot be compared, such as two ECGs with no lead in common.
        """

    def read(
        self, path: Path, *, channel: str | None = None, fs: float | None = None, dpi: float | None = None
    ) -> Any:
        """Read a file. Override this for a format of your own.

        Args:
            path: The file.
            channel: The channel that the user asked for.
            fs: The sampling rate that the user stated.
            dpi: The resolution that the user stated.

        Returns:
            One of `sample_types`. By default, what `biofuse.read` gives.

        Raises:
            ReadError: The file is missing or damaged.
        """
        return read(path, channel=channel, fs=fs, dpi=dpi)

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        """Make the references that stand for one person.

        Args:
            captures: The person's stored captures.

        Returns:
            One or more references; by default, the captures. The best score among them counts, and the core
            corrects its false-match rate for their number.
        """
        return captures

    def rederive(self, features: Features) -> Features:
        """Bring stored features up to this model.

        Args:
            features: Stored under another `model_id`.

        Returns:
            The features as `extract` would give them today; by default, unchanged.
        """
        return features

    def quality(self, features: Features) -> float | None:
        """Grade a capture.

        Args:
            features: The capture's.

        Returns:
            From 0, barely usable, to 1, as good as this sensor gets; by default, None.
        """
        return None

    def vector(self, features: Features) -> NDArray[np.floating[Any]] | None:
        """Sum a capture up, for feature fusion and fast search. Without it, `identify` compares everyone.

        Args:
            features: A capture's or a merged reference's.

        Returns:
            A fixed-length vector whose cosine approximates `compare`; by default, None.
        """
        return None

    def search_vectors(self, features: Features) -> tuple[Labels, NDArray[np.floating[Any]]] | None:
        """Sum up each part of a capture that is compared on its own, such as a lead, for fast search.

        Args:
            features: A capture's or a merged reference's.

        Returns:
            A whole number to label each part, and an array with a row for each; by default, `vector` alone.
        """
        vector = self.vector(features)
        return None if vector is None else ((0,), vector[None])

    def search_pairs(self, probe: Labels, reference: Labels) -> Sequence[tuple[Labels, ...]]:
        """Say which of two captures' `search_vectors` correspond.

        Args:
            probe: The labels of the probe's parts.
            reference: The labels of the reference's parts.

        Returns:
            For each way to pair them, the positions in the probe and those in the reference.
        """
        return [((0,), (0,))]

    def sensor(self, features: Features) -> NDArray[np.floating[Any]] | None:
        """Say how a capture was recorded. Only people of the same sensor may make its scores looser.

        Args:
            features: A capture's or a merged reference's.

        Returns:
            A few numbers, such as the sampling rate and the noise, scaled so that none differs by more than 1
            within one sensor. With None, the default, or NaN, the sensor is unknown and like no other.
        """
        return None

    def among(self, people: Batch) -> "Modality":
        """Suit the comparison to one gallery. This is asked again when the gallery changes.

        Args:
            people: A reference for each of some distinct enrolled people.

        Returns:
            A modality whose `compare` takes the same features under the same calibration; by default, this.
        """
        return self

    def fitted_to(self, people: Sequence[Sequence[Features]]) -> "Modality":
        """Train a classifier that must see everyone. This is asked again when the gallery changes.

        Args:
            people: Each enrolled person's captures.

        Returns:
            A calibrated modality that does all the matching; by default, this.

        Raises:
            NotCalibratedError: The people are too few to give any false-match rate.
        """
        return self

    def people_needed(self, rate: float) -> int | None:
        """Say how large a gallery `fitted_to` needs.

        Args:
            rate: A false-match rate.

        Returns:
            How many people must be enrolled before the calibration shows that rate; by default, None.
        """
        return None

    def learn(self, people: Sequence[Sequence[Sequence[Features]]]) -> Features | None:
        """Learn what suits one site, for `biofuse fit`.

        Args:
            people: `people[person][visit]` lists the features of one visit's captures.

        Returns:
            Named arrays for `adapted`, or None if there is nothing to learn.
        """
        return None

    def adapted(self, learnt: Features) -> "Modality":
        """Apply what was learnt for a site.

        Args:
            learnt: What `learn` returned.

        Returns:
            A new instance that applies it in `extract` and `rederive`, with a `model_id` of its own.
        """
        return self

    def liveness(self, features: Features) -> Sequence[Finding]:
        """Check that a capture came from a living person. Judge all that `compare` uses, not a part of it.

        Args:
            features: A fresh capture's, with its underscore arrays.

        Returns:
            A finding for each check; by default, none.
        """
        return ()

    def liveness_of_person(self, features: Features, enrolled: Batch) -> Sequence[Finding]:
        """Check a capture against what is normal for the person who is claimed.

        Args:
            features: A fresh capture's, with its underscore arrays.
            enrolled: The person's stored captures. It is empty while they enrol.

        Returns:
            A finding for each check; by default, those of `liveness`.
        """
        return self.liveness(features)

    def mark(self, features: Features) -> Features | None:
        """Make the trace by which `repeats` knows this recording again.

        It must cover every part of the sample that `compare` uses, or a replay could hide in the rest.

        Args:
            features: A fresh capture's, with its underscore arrays.

        Returns:
            At most 128 KiB of arrays that hold what is chance in this capture; by default, None.
            Further arrays whose names start with an underscore reach `repeats`, and are not stored.
        """
        return None

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        """Find a replay, even if padded, cut, spliced or changed in speed, as long as it still matches.

        Args:
            mark: The fresh capture's.
            earlier: One person's earlier marks. It is never empty, and may hold about a hundred.

        Returns:
            For each earlier mark, whether it is of the same recording; None if `mark` says too little.
        """
        return None

    def beat_times(self, features: Features) -> NDArray[np.floating[Any]] | None:
        """Time the beats of a trait that the heart drives, so that the core can check them against an ECG's.

        Args:
            features: A fresh capture's.

        Returns:
            Each beat's time, in seconds from the start of the sample; by default, None.
        """
        return None

    def extract_with_beats(self, sample: Any, beat_times: NDArray[np.floating[Any]]) -> Features:
        """Describe a capture with the help of a simultaneous ECG.

        Args:
            sample: As for `extract`.
            beat_times: The ECG's R peaks, in seconds.

        Returns:
            As for `extract`, which it calls by default.
        """
        return self.extract(sample)

    def in_step(self, features: Features, beat_times: NDArray[np.floating[Any]]) -> bool | None:
        """Check that a capture keeps time with a simultaneous ECG.

        Beats that `extract_with_beats` found with the ECG's help prove nothing, so a modality that has that
        method needs this one too for its synchrony to be checked.

        Args:
            features: A fresh capture's.
            beat_times: The ECG's R peaks, in seconds.

        Returns:
            The verdict, or None if there is too little to go by.
        """
        if type(self).extract_with_beats is not Modality.extract_with_beats:
            return None
        own = self.beat_times(features)
        return None if own is None else keep_time(beat_times, own)

    def plot(self, sample: Any, figure: "Figure") -> None:
        """Draw what `extract` sees, for `biofuse inspect`. By default, that is the raw sample.

        Args:
            sample: One of `sample_types`. An unusable one must be drawn too.
            figure: The matplotlib figure to draw on.
        """
        axes = figure.subplots()
        if isinstance(sample, Signal):
            axes.plot(np.arange(len(sample.samples)) / sample.fs, sample.samples, linewidth=0.6)
            axes.set_xlabel("seconds")
        elif isinstance(sample, Image):
            axes.imshow(sample.pixels, cmap="gray")

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Signal | Image | None:
        """Make a capture up, for `biofuse demo` and the conformance kit.

        Args:
            person: The generator from which to draw what stays the same for a person.
            capture: The one from which to draw what varies.

        Returns:
            The sample; by default, None.
        """
        return None
