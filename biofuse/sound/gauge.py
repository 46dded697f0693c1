"""Estimates how much of a capture's features is the recording's doing, and not the person's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, repr=False)
class DamageGauge:
    """A small network that reads the signs of noise, echoes, filters and codecs in one capture.

    Damage that two captures share makes strangers alike. The gauge is fitted so that the product of their
    readings is what that adds to their likeness, and `compare` takes the product off. Its `arrays` are the
    signs' `centre` and `scale`, and the `common` directions in which clean captures differ. What lies outside
    those is the novelty, which also gives away damage that was never fitted on. `hidden` weighs each
    standardised sign, then its size, the novelty and a constant. `output` weighs the hidden units, the
    novelty and a constant. Up to `tolerance` a capture counts as clean, and `gain` scales the rest.
    """

    arrays: Mapping[str, np.ndarray]

    def __call__(self, signs: np.ndarray) -> float:
        """Give zero for a clean capture's `signs`, which are as in fitting, and more for a damaged one's."""
        arrays = self.arrays
        standard = (signs - arrays["centre"]) / arrays["scale"]
        novelty = float(np.linalg.norm(standard - arrays["common"] @ standard @ arrays["common"]))
        inputs = np.concatenate([standard, np.abs(standard), [novelty, 1]], dtype=np.float32)
        hidden = inputs @ arrays["hidden"]
        reading = np.logaddexp(0, np.append(hidden.clip(0), [novelty, 1]) @ arrays["output"])
        return float(arrays["gain"] * max(reading - arrays["tolerance"], 0))
