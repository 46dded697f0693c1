"""Three tiny networks that weigh signs of forgery. `python -m training.ecg.liveness` fits them."""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from biofuse.ecg.liveness.repeats import Array

MODEL = Path(__file__).parents[1] / "models" / "liveness.npz"


def forgery_margin(judge: Literal["copy", "clock", "loop"], signs: Array) -> float:
    """Above zero for a forgery."""
    first, offsets, second, bar = _layers(judge)
    return float(np.maximum(signs @ first + offsets, 0) @ second - bar)


@cache
def _layers(judge: str) -> list[Array]:
    with np.load(MODEL) as file:
        return [file[f"{judge}_{name}"] for name in ("first", "offsets", "second", "bar")]
