"""Whether two series of beat times come from one heart at one time."""

import numpy as np

_FEWEST_BEATS = 5
#: Seconds from an R peak to its beat elsewhere: the pulse's travel and the device's lag.
_DELAYS = np.arange(-0.1, 1.0, 0.02)
#: This share of the beats must keep one delay.
_STEADY_SHARE = 0.6
_ROLLS = (1, -1, 2, -2, 3, -3)
_CLEARLY_BETTER = 0.75


def keeps_time(r_peaks: np.ndarray, beats: np.ndarray, within: float = 0.03) -> bool | None:
    """Say whether `beats` follow an ECG's `r_peaks` at a delay that is steady `within` so many seconds.

    It gives None with too few beats in common, or a rhythm so even that its intervals would fit in any order.
    """
    if len(beats) < _FEWEST_BEATS:
        return None
    beats = np.sort(beats)
    r_peaks = r_peaks[(r_peaks > beats[0] - _DELAYS[-1] / 2) & (r_peaks < beats[-1] - _DELAYS[-1] / 2)]
    if len(r_peaks) < _FEWEST_BEATS:
        return None
    spread = _spread(r_peaks[None], beats)[0]
    if spread > within:
        return False
    by_chance = np.median(_spread(reordered(r_peaks), beats))
    return bool(spread < _CLEARLY_BETTER * by_chance) or None


def reordered(times: np.ndarray) -> np.ndarray:
    """Give rows of beats with the intervals of these `times` in other orders, to show what chance finds."""
    intervals = np.diff(times)
    rolled = np.array([np.roll(intervals, roll) for roll in _ROLLS if roll % len(intervals)])
    return np.asarray(times[0] + np.pad(rolled.cumsum(axis=1), ((0, 0), (1, 0))))


def _spread(rhythms: np.ndarray, beats: np.ndarray) -> np.ndarray:
    """For each row of R peaks, how closely most beats keep the delay that suits them best."""
    expected = rhythms[:, None] + _DELAYS[:, None]
    misses = np.sort(beats[(beats[1:] + beats[:-1]).searchsorted(2 * expected)] - expected)
    misses = np.sort(np.abs(misses - misses[..., misses.shape[2] // 2, None]))
    return np.asarray(misses[..., round(_STEADY_SHARE * (misses.shape[2] - 1))].min(axis=1))
