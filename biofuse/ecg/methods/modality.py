"""A recipe as a `Verifier`'s ECG matcher: `Config(options={"ecg": {"method": NAME}})`."""

from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from biofuse.ecg import Ecg
from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.arrays import Array, centred, unit
from biofuse.ecg.methods.describing import Describer, Description
from biofuse.ecg.methods.rates import FEWEST_PEOPLE, GalleryMatcher, people_needed
from biofuse.ecg.methods.recipes import Methods, Recipe, find_recipes
from biofuse.ecg.methods.segments import Record
from biofuse.ecg.sensors import recorder_of
from biofuse.errors import ConfigError, GalleryError, NotCalibratedError
from biofuse.plugin import Batch, Features, Modality
from biofuse.samples import Signal

#: The samples of an averaged beat that leave out its neighbours.
_P_TO_T = np.flatnonzero((-0.24 * RATE <= BEAT_OFFSETS) & (0.42 * RATE > BEAT_OFFSETS))
_ENROL_AGAIN = "Enrol them again, with replace: a method's features cannot be derived from another's."


class MethodEcg(Ecg):
    """Stores the features of one `method`, which is anything that `find_recipes` takes, beside the encoder's.

    The encoder's still serve the liveness checks and the check that one enrolment is one person, and let a
    gallery go back to the default matcher. They play no part in a score.
    """

    def __init__(self, method: Methods, model: str | Path | None = None) -> None:
        super().__init__(model)
        recipes = find_recipes(method)
        if len(recipes) != 1:
            raise ConfigError(
                f"The ecg option `method` must name one recipe, which {method!r:.200} does not."
            )
        self.recipe = recipes[0]
        self.model_id += f"+method-{self.recipe.features_id:08x}"

    def extract(self, sample: Signal) -> Features:
        features = super().extract(sample)
        # The liveness checks see only the usable leads, so no other may count towards a match.
        description = Describer(Record(sample, usable_leads_only=True)).describe(self.recipe)
        return {
            **features,
            "method": np.array(self.recipe.features_id, np.int64),
            "method_channels": np.array(description.channels, np.int64),
            "method_rows": description.rows,
        }

    def vector(self, features: Features) -> Any:
        """None: the encoder's vector must not choose whom this method compares."""

    def search_vectors(self, features: Features) -> None:
        """None, as for `vector`."""

    def people_needed(self, rate: float) -> int:
        return people_needed(rate)

    def fitted_to(self, people: Sequence[Sequence[Features]]) -> Modality:
        described = [_described(self.recipe, captures) for captures in people]
        enrolled = GalleryMatcher(self.recipe, described)
        if enrolled.calibration is not None:
            return _GalleryMethod(enrolled, described)
        ready = sum(map(bool, described))
        message = _too_few(self.recipe, f"{ready} people cannot show any")
        if ready < len(people):
            message += f" Another {len(people) - ready} were enrolled with other features. {_ENROL_AGAIN}"
        raise NotCalibratedError(message)


class _GalleryMethod(Modality):
    """A reference names its person by a digest of their features, which finds their class in the model."""

    def __init__(self, enrolled: GalleryMatcher, people: Sequence[Sequence[Description]]) -> None:
        self.calibration = enrolled.calibration
        self._enrolled = enrolled
        self._columns = {_digest(own).tobytes(): column for column, own in enumerate(people)}

    def extract(self, sample: Any) -> Features:
        raise NotImplementedError("MethodEcg extracts")

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        recipe = self._enrolled.recipe
        own = [features for features in captures if _described(recipe, [features])]
        if not own:
            raise GalleryError(
                f"Someone to be compared lacks the features of the {recipe.name} method. {_ENROL_AGAIN}"
            )
        return [{**own[0], "person": _digest(_described(recipe, own))}]

    def compare(self, probes: Batch, references: Batch) -> Array:
        recipe = self._enrolled.recipe
        # Someone who was changed while this attempt ran is not in the model, and cannot be compared.
        columns = [self._columns.get(reference["person"].tobytes(), -1) for reference in references]
        if min(columns, default=-1) >= 0 and not self._enrolled.rated[columns].any():
            raise NotCalibratedError(_too_few(recipe, "too few people enrolled with this person's sensor"))
        scores = self._enrolled.scores(_described(recipe, probes))
        return np.pad(scores, [(0, 0), (0, 1)], constant_values=-np.inf)[:, columns]

    def vector(self, features: Features) -> Array | None:
        own = _described(self._enrolled.recipe, [features])
        return self._enrolled.vector(own[0]) if own else None


def _too_few(recipe: Recipe, shortage: str) -> str:
    return (
        f"The {recipe.name} method takes its false-match rates from the gallery, and {shortage}. It needs"
        f" {FEWEST_PEOPLE} different people with the same leads and sensor to score, {people_needed(1e-2)} to"
        f" decide at a target_fmr of 0.01, and {people_needed(1e-3)} at 0.001."
    )


def _described(recipe: Recipe, captures: Sequence[Features]) -> list[Description]:
    """Those of the captures that hold this recipe's features."""
    found = []
    for each in (each for each in captures if each.get("method") == recipe.features_id):
        channels, beat = tuple(each["method_channels"].tolist()), each["beats"][0, _P_TO_T].astype(np.float32)
        found.append(Description(channels, each["method_rows"], recorder_of(each) or (), unit(centred(beat))))
    return found


def _digest(captures: Sequence[Description]) -> Array:
    return np.frombuffer(blake2b(b"".join(each.rows.tobytes() for each in captures)).digest(), np.uint8)
