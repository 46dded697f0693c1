"""Whether two series of beat times come from one heart at one time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_BEATS = 5
#: Seconds from an R peak to its beat elsewhere: the pulse's travel and the device's lag.
_DELAYS = np.arange(-0.1, 1.0, 0.02)
#: This share of the beats must keep one delay, to within these seconds.
_STEADY_SHARE, _MOST_SPREAD = 0.6, 0.03
_ROLLS = (1, -1, 2, -2, 3, -3)
_CLEARLY_BETTER = 0.75


def keep_time(r_peaks: NDArray[Any], beats: NDArray[Any]) -> bool | None:
    """None with too few beats in common, or a rhythm so even that its intervals would fit in any order."""
    if len(beats) < _FEWEST_BEATS:
        return None
    beats = np.sort(beats)
    r_peaks = r_peaks[(r_peaks > beats[0] - _DELAYS[-1] / 2) & (r_peaks < beats[-1] - _DELAYS[-1] / 2)]
    if len(r_peaks) < _FEWEST_BEATS:
        return None
    spread = _spread(r_peaks, beats)
    if spread > _MOST_SPREAD:
        return False
    by_chance = np.median([_spread(other, beats) for other in reordered(r_peaks)])
    return bool(spread < _CLEARLY_BETTER * by_chance) or None


def reordered(times: NDArray[Any]) -> NDArray[Any]:
    """Shuffle a rhythm, to measure what `Modality.in_step` finds by chance.

    Args:
        times: Beat times, in seconds.

    Returns:
        Rows of beat times with the same intervals in other orders, as that heart might beat another time.
    """
    intervals = np.diff(times)
    rolled = np.array([np.roll(intervals, roll) for roll in _ROLLS if roll % len(intervals)])
    return np.asarray(times[0] + np.pad(rolled.cumsum(axis=1), ((0, 0), (1, 0))))


def _spread(r_peaks: NDArray[Any], beats: NDArray[Any]) -> float:
    expected = r_peaks + _DELAYS[:, None]
    misses = beats[(beats[1:] + beats[:-1]).searchsorted(2 * expected)] - expected
    misses -= np.median(misses, axis=1, keepdims=True)
    return float(np.quantile(np.abs(misses), _STEADY_SHARE, axis=1).min())
