"""A recipe as a `Verifier`'s ECG matcher: `Config(options={"ecg": {"method": NAME}})`."""

from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from biofuse.ecg import Ecg
from biofuse.ecg.methods.arrays import Array
from biofuse.ecg.methods.describing import Describer, Description
from biofuse.ecg.methods.matching import FEWEST_PEOPLE, CalibratedMatcher, people_needed
from biofuse.ecg.methods.recipes import Methods, Recipe, find_recipes
from biofuse.ecg.methods.segments import Record
from biofuse.errors import ConfigError, GalleryError, NotCalibratedError
from biofuse.plugin import Batch, Features, Modality
from biofuse.samples import Signal

_ENROL_AGAIN = "Enrol them again, with replace: a method's features cannot be derived from another's."


class MethodEcg(Ecg):
    """Stores a recipe's features beside the encoder's.

    The encoder's still serve the liveness checks and the check that one enrolment is one person, and let a
    gallery go back to the default matcher. They play no part in a score.

    Args:
        method: One recipe: its name, its TOML file, or anything else that `find_recipes` takes.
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
        channels, rows = Describer(Record(sample)).describe(self.recipe)
        own = {"method": self.recipe.features_id, "method_channels": channels}
        return {**features, "method_rows": rows} | {
            name: np.array(value, np.int64) for name, value in own.items()
        }

    def vector(self, features: Features) -> Any:
        """None: the encoder's vector must not choose whom this method compares."""

    def search_vectors(self, features: Features) -> None:
        """None, as for `vector`."""

    def learn(self, people: Sequence[Sequence[Sequence[Features]]]) -> None:
        """Nothing for `biofuse fit` to keep: the method learns from the gallery itself."""

    def people_needed(self, rate: float) -> int:
        return people_needed(rate)

    def fitted_to(self, people: Sequence[Sequence[Features]]) -> Modality:
        described = [_described(self.recipe, captures) for captures in people]
        enrolled = CalibratedMatcher(self.recipe, described)
        if enrolled.calibration is not None:
            return _GalleryMethod(enrolled, described)
        ready = sum(map(bool, described))
        message = (
            f"The {self.recipe.name} method takes its false-match rates from the gallery, and {ready} people"
            f" cannot show any. It needs {FEWEST_PEOPLE} different people with the same leads to score,"
            f" {people_needed(1e-2)} to decide at a target_fmr of 0.01, and {people_needed(1e-3)} at 0.001."
        )
        if ready < len(people):
            message += f" Another {len(people) - ready} were enrolled with other features. {_ENROL_AGAIN}"
        raise NotCalibratedError(message)


class _GalleryMethod(Modality):
    """A reference names its person by a digest of their features, which finds their class in the model."""

    def __init__(self, enrolled: CalibratedMatcher, people: Sequence[Sequence[Description]]) -> None:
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
        scores = self._enrolled.score(_described(self._enrolled.recipe, probes)).scores
        # Someone who was changed while this attempt ran is not in the model, and cannot be compared.
        columns = [self._columns.get(reference["person"].tobytes(), -1) for reference in references]
        return np.pad(scores, [(0, 0), (0, 1)], constant_values=-np.inf)[:, columns]

    def vector(self, features: Features) -> Array | None:
        own = _described(self._enrolled.recipe, [features])
        usual = self._enrolled.kinds[0]
        rows, model = own[0].matrix(usual) if own else None, self._enrolled.model(usual)[1]
        return None if rows is None or model is None else model.vector(rows)


def _described(recipe: Recipe, captures: Sequence[Features]) -> list[Description]:
    """Those of the captures that hold this recipe's features."""
    return [
        Description(tuple(features["method_channels"].tolist()), features["method_rows"])
        for features in captures
        if features.get("method") == recipe.features_id
    ]


def _digest(captures: Sequence[Description]) -> Array:
    return np.frombuffer(blake2b(b"".join(each.rows.tobytes() for each in captures)).digest(), np.uint8)
