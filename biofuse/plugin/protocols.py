"""The parts of the contract that few plugins need.

A plugin takes part by writing any of these methods, and each that it leaves out acts as it does here.
Inheriting from a protocol, beside `Modality`, lets a type checker check them.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin.batch import Batch, Features
from biofuse.plugin.modality import Finding, Modality
from biofuse.plugin.timing import keeps_time

Labels: TypeAlias = tuple[int, ...]


class SearchedInParts(Protocol):
    """For a trait whose captures have parts that are compared on their own, such as leads."""

    def search_vectors(self, features: Features) -> tuple[Labels, NDArray[np.floating]] | None:
        """Give a whole number to label each part of the `features`, and an array with a row for each."""
        vector = cast(Modality, self).vector(features)
        return None if vector is None else ((0,), vector[None])

    def search_pairs(self, probe: Labels, reference: Labels) -> Sequence[tuple[Labels, ...]]:
        """For each way to pair the labels of a `probe` and a `reference`, give the positions in both."""
        return [((0,), (0,))]


class GalleryAware(Protocol):
    """For a trait whose scores the other people of a gallery may sharpen."""

    def sensor(self, features: Features) -> NDArray[np.floating] | None:
        """Say how `features` were recorded. Only people of the same sensor may make their scores looser.

        Give a few numbers, such as the sampling rate and the noise, scaled so that none differs by more than
        1 within one sensor. With None or NaN, the sensor is unknown and like no other.
        """
        return None

    def among(self, people: Batch) -> Modality:
        """Give a modality that suits a gallery, from a reference for each of some distinct `people` in it.

        It takes the same features under the same calibration. This is asked again when the gallery changes.
        """
        return cast(Modality, self)


class ClosedSet(Protocol):
    """For a classifier that must be trained on everyone who is enrolled."""

    def fitted_to(self, people: Sequence[Sequence[Features]]) -> Modality:
        """Give a calibrated modality that is trained on the captures of all the enrolled `people`.

        This is asked again when the gallery changes. Raise `NotCalibratedError` if they are too few.
        """
        return cast(Modality, self)

    def people_needed(self, rate: float) -> int | None:
        """Say how many people must be enrolled before `fitted_to` can show this false-match `rate`."""
        return None


class Learning(Protocol):
    """For a trait that learns from one site's recordings."""

    def learn(self, people: Sequence[Sequence[Sequence[Features]]]) -> Features | None:
        """Give named arrays for `adapted`, or None. `people[person][visit]` lists captures' features."""
        return None

    def adapted(self, learnt: Features) -> Modality:
        """Give an instance with a new `model_id`, whose `extract` and `rederive` apply what was `learnt`."""
        return cast(Modality, self)


class PersonalLiveness(Protocol):
    """For liveness checks that depend on what is normal for the person."""

    def liveness_of_person(self, features: Features, enrolled: Batch) -> Sequence[Finding]:
        """Give findings on fresh `features`, by what is normal in the claimed person's `enrolled` captures.

        There are none of those while they enrol, or if nobody is claimed. A finding that has the name of one
        from `liveness` takes its place.
        """
        return ()

    def excuses_repeat(self, features: Features, enrolled: Batch, earlier: Batch) -> bool:
        """Say that what `repeats` found among the `earlier` marks cannot help, as with a device's prompt.

        That needs the rest of the `features` to be new, and to score no lower against the `enrolled` alone.
        """
        return False


class Heartbeat(Protocol):
    """For a trait that the heart drives."""

    def beat_times(self, features: Features) -> NDArray[np.floating] | None:
        """Give the seconds at which the beats of fresh `features` come, to be checked against an ECG's."""
        return None

    def extract_with_beats(self, sample: Any, beat_times: NDArray[np.floating]) -> Features:
        """Do as `extract` does, with the help of the `beat_times` of an ECG recorded with the `sample`."""
        return cast(Modality, self).extract(sample)

    def in_step(self, features: Features, beat_times: NDArray[np.floating]) -> bool | None:
        """Say whether fresh `features` keep time with an ECG's `beat_times`, or None if they cannot tell.

        Beats that `extract_with_beats` found with the ECG's help prove nothing, so a modality that has that
        method needs this one too for its synchrony to be checked.
        """
        if offers(self, "extract_with_beats") or not offers(self, "beat_times"):
            return None
        own = self.beat_times(features)
        return None if own is None else keeps_time(beat_times, own)


#: Every method of the contract, with what it does for a plugin that does not write it.
DEFAULTS = {
    name: method
    for part in (Modality, SearchedInParts, GalleryAware, ClosedSet, Learning, PersonalLiveness, Heartbeat)
    for name, method in vars(part).items()
    if callable(method) and not name.startswith("_")
}


def offers(plugin: object, method: str) -> bool:
    """Whether a plugin writes this method itself. It may well keep a setting under the same name."""
    own = getattr(plugin, method, None)
    return callable(own) and getattr(own, "__func__", own) is not DEFAULTS[method]
