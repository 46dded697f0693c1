"""Three scales for one thing.

*Evidence* is standard normal for impostors, and is what the core computes with. The *false-match rate* is
its upper tail. The *score* that users see is -10 log10 of that rate.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtr, ndtri

_DECIBELS = -10 / math.log(10)
#: Rates beyond these have no deviate, and no meaning either.
_LOWEST_RATE, _HIGHEST_RATE = 1e-300, 1 - 1e-15


def score_of(evidence: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(_DECIBELS * log_ndtr(-np.asarray(evidence, dtype=np.float64)))


def rate_of(evidence: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(ndtr(-np.asarray(evidence, dtype=np.float64)))


def rate_of_score(score: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(10 ** (np.asarray(score, dtype=np.float64) / -10))


def evidence_of(rate: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(-ndtri(np.minimum(np.maximum(rate, _LOWEST_RATE), _HIGHEST_RATE)))


def with_tries(evidence: ArrayLike, tries: ArrayLike) -> NDArray[np.float64]:
    """What the best of several independent tries is worth."""
    return evidence_of(-np.expm1(np.asarray(tries) * log_ndtr(np.asarray(evidence, dtype=np.float64))))


def rate_for_each(rate: float, tries: int) -> float:
    """The rate to ask of each try, so that any of them matches at `rate`."""
    return -math.expm1(math.log1p(-rate) / max(tries, 1))
