"""Tiny networks that weigh a few dozen signs. `training/ecg/review.py` and `liveness.py` fit them."""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

FOLDER = Path(__file__).parent / "models"
LAYERS = ("first", "first_offsets", "second", "second_offsets")


def judge(name: Literal["review", "clock"], signs: np.ndarray) -> np.ndarray:
    """The logit of each `Kind` for the review. The clock's judge gives one: see `sameness`."""
    first, first_offsets, second, second_offsets = _layers(name)
    return np.asarray(np.maximum(signs @ first + first_offsets, 0) @ second + second_offsets)


@cache
def _layers(name: str) -> list[np.ndarray]:
    with np.load(FOLDER / f"{name}.npz") as file:
        return [file[layer] for layer in LAYERS]
