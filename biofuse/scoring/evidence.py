"""Three scales for one thing.

*Evidence* is standard normal for impostors, and is what the core computes with. The *false-match rate* is
its upper tail. The *score* that users see is -10 log10 of that rate.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A table, because importing scipy.special would slow every cold start.
_EVIDENCE = np.arange(-800, 3700) / 100
_SCORES = np.array(
    [
        -10 / math.log(10) * (math.log(tail) if z > 0 else math.log1p(-tail))
        for z in _EVIDENCE.tolist()
        for tail in [math.erfc(abs(z) / math.sqrt(2)) / 2]
    ]
)


def score_of(evidence: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.interp(np.asarray(evidence), _EVIDENCE, _SCORES, left=0.0))


def rate_of(evidence: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(10 ** (score_of(evidence) / -10))


def evidence_of_score(score: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.interp(np.asarray(score), _SCORES, _EVIDENCE))


def evidence_of(rate: ArrayLike) -> NDArray[np.float64]:
    return evidence_of_score(-10 * np.log10(np.maximum(rate, 1e-300)))


def rate_of_any(rate: Any, tries: Any) -> Any:
    """The chance that at least one of several independent tries matches."""
    return -np.expm1(tries * np.log1p(-np.minimum(rate, 1 - 1e-15)))


def rate_for_each(rate: float, tries: int) -> float:
    """The rate to ask of each try, so that any of them matches at `rate`."""
    return -math.expm1(math.log1p(-rate) / max(tries, 1))
