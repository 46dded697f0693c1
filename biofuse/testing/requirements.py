"""How a conformance check fails, and the comparisons that the checks share."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass

import numpy as np

from biofuse.plugin import Features

#: What a check returns when the plugin leaves out the optional part that it is about.
NOT_OFFERED = "not offered"
#: Single-precision sums differ with their order, which differs with a batch's shape.
_ROUNDING = 1e-4


class BreachError(Exception):
    """What the plugin did wrong, as a sentence."""


class UntestableError(Exception):
    """Why these samples cannot show whether the plugin passes."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BreachError(otherwise)


def agree(first: np.ndarray, second: np.ndarray, among: np.ndarray | None = None) -> bool:
    """Whether two arrays are equal but for rounding, at the scale of `among`, or else their own."""
    if first.shape != second.shape:
        return False
    if first.dtype.kind != "f":
        return bool((first == second).all())
    scale = first if among is None else among
    largest = float(np.abs(scale[np.isfinite(scale)]).max(initial=0))
    rounding = max(_ROUNDING, float(np.finfo(first.dtype).eps))
    return np.allclose(first, second, rtol=0, atol=rounding * largest, equal_nan=True)


def difference(first: Sequence[Features], second: Sequence[Features]) -> str | None:
    """What first differs between two lists of features, in words that give no values."""
    if len(first) != len(second):
        return "the number of feature sets"
    for one, other in zip(first, second, strict=True):
        for name in sorted({*one, *other}):
            if name not in one or name not in other or not agree(one[name], other[name]):
                return f"the array {name!r}"
    return None


def share_above(higher: np.ndarray, lower: np.ndarray) -> float:
    """The chance that one of `higher` exceeds one of `lower`. Ties count half."""
    ranked = np.sort(lower)
    below = np.searchsorted(ranked, higher, "left") + np.searchsorted(ranked, higher, "right")
    return float(below.mean() / 2 / len(ranked))


def arrays_of(sample: object) -> list[np.ndarray]:
    """The sample itself if it is an array, or else the arrays that it holds directly."""
    if is_dataclass(sample):
        parts = [getattr(sample, field.name) for field in fields(sample)]
    elif isinstance(sample, Mapping):
        parts = list(sample.values())
    elif isinstance(sample, tuple | list):
        parts = list(sample)
    else:
        parts = [sample, *getattr(sample, "__dict__", {}).values()]
    return [part for part in parts if isinstance(part, np.ndarray) and part.dtype.kind in "biuf"]
