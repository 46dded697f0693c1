"""Finds the first and second heart sounds, S1 and S2, in an envelope, and times them against an ECG."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage, signal

from biofuse.plugin import keeps_time
from biofuse_pcg.conditioning import ENVELOPE_RATE, Floats

Frames = NDArray[np.intp]

# Durations are in frames of the envelope, 10 ms each.
_CYCLES = np.arange(36, 171)
_USUAL_CYCLE, _CYCLE_SPREAD = 85, 0.6
_SHORTEST_SYSTOLE, _SYSTOLE_SPREAD = 18, 0.18
_CYCLES_TRIED, _SYSTOLES_TRIED = 4, 2
#: The cost of a cycle that departs from the usual length, by the square of the log ratio.
_STEADINESS = 24
_PRIOR_WEIGHT = 0.15
#: How far a sound may stray from its place in the rhythm.
_SLACK = 3
_R_TO_S1 = (-2, 16)
_FEWEST_BEATS = 5
# Frames of 10 ms from the R peak: the hush before S1, and S1 itself. S2 lies further on in the cycle.
_START, _HUSH, _S1 = -12, slice(2, 10), slice(10, 28)
#: Each cycle is sought this many frames to either side of its R peak.
_REACH = 25
#: S1 rises this many deviations over the hush, and keeps its delay to within these seconds.
_LEAST_RISE, _MOST_SPREAD = 1.0, 0.015


@dataclass(frozen=True, repr=False)
class HeartSounds:
    """The frames at which each beat's sounds peak."""

    first: Frames
    second: Frames

    @property
    def cycle(self) -> float:
        return float(np.median(np.diff(self.first))) / ENVELOPE_RATE


def usual_systole(cycle: float) -> float:
    """Frames from S1 to S2 in a cycle of so many frames: systole shortens far less than diastole."""
    return float(32 * (cycle / _USUAL_CYCLE) ** 0.45)


def salience(envelope: Floats) -> Floats:
    """The log envelope against its surroundings, with knocks capped at the level of the heart sounds."""
    level = np.log(envelope + 0.3)
    level -= ndimage.uniform_filter1d(level, ENVELOPE_RATE)
    level = np.minimum(level, np.quantile(level, 0.98))
    return np.asarray((level - level.mean()) / (level.std() + 1e-12))


def segment(envelope: Floats) -> HeartSounds:
    """Track pairs of sounds under each likely rhythm, and keep the track that explains the most."""
    level = salience(envelope)
    correlation = signal.correlate(level, level, method="fft")[len(level) - 1 :] / len(level)
    nearby = ndimage.maximum_filter1d(level, _SLACK)
    tracks = []
    for cycle in _peaks(correlation, _CYCLES, _USUAL_CYCLE, _CYCLE_SPREAD, _CYCLES_TRIED):
        usual, odd_cycle = usual_systole(cycle), _surprise(cycle, _USUAL_CYCLE, _CYCLE_SPREAD)
        systoles = np.arange(_SHORTEST_SYSTOLE, min(int(0.56 * cycle), int(1.45 * usual)) + 1)
        for systole in _peaks(correlation, systoles, usual, _SYSTOLE_SPREAD, _SYSTOLES_TRIED):
            first, gain = _track(level[:-systole] + nearby[systole:], cycle)
            surprise = _surprise(systole, usual, _SYSTOLE_SPREAD) + odd_cycle
            merit = (gain - len(first)) / np.sqrt(len(first) * len(level) / ENVELOPE_RATE)
            tracks.append((merit - _PRIOR_WEIGHT * surprise, first, systole))
    _, first, systole = max(tracks, key=lambda track: track[0])
    return HeartSounds(_strongest(envelope, first), _strongest(envelope, first + systole))


def segment_at(envelope: Floats, r_times: NDArray[np.floating]) -> HeartSounds | None:
    """S1 follows the R peak within 160 ms, and S2 is the next sound that keeps time with it.

    None when too few of the R peaks fall within the recording, or at a pace that no heart keeps.
    """
    r_times = r_times[(r_times >= 0) & (r_times < len(envelope) / ENVELOPE_RATE)]
    r_peaks = np.unique(np.rint(r_times * ENVELOPE_RATE).astype(np.intp))
    cycle = float(np.median(np.diff(r_peaks))) if len(r_peaks) > 2 else 0
    if not _CYCLES[0] <= cycle <= _CYCLES[-1]:
        return None
    level, usual = salience(envelope), usual_systole(cycle)
    delays = np.arange(*_R_TO_S1)
    first = r_peaks + delays[_profile(level, r_peaks, delays).argmax()]
    systoles = np.arange(round(0.65 * usual), round(1.4 * usual))
    surprise = _surprise(systoles, usual, _SYSTOLE_SPREAD)
    second = first + systoles[(_profile(level, first, systoles) - _PRIOR_WEIGHT * surprise).argmax()]
    inside = (first >= 0) & (second < len(level))
    return HeartSounds(_strongest(envelope, first[inside]), _strongest(envelope, second[inside]))


def _surprise(frames: Frames | int, usual: float, spread: float) -> Floats:
    return np.asarray((np.log(frames / usual) / spread) ** 2)


def _profile(level: Floats, anchors: Frames, delays: Frames) -> Floats:
    return np.asarray(level.take(anchors[:, None] + delays, mode="clip").mean(axis=0))


def _strongest(envelope: Floats, frames: Frames) -> Frames:
    around = np.clip(frames[:, None] + np.arange(-_SLACK, _SLACK + 1), 0, len(envelope) - 1)
    return np.asarray(around[np.arange(len(frames)), envelope[around].argmax(axis=1)])


def _peaks(correlation: Floats, lags: Frames, usual: float, spread: float, count: int) -> list[int]:
    """The most promising of these lags, and never none."""
    merit = correlation[lags] - 0.05 * _surprise(lags, usual, spread)
    peaks = np.union1d(signal.find_peaks(merit)[0], merit.argmax())
    return [int(lag) for lag in lags[peaks[np.argsort(-merit[peaks])[:count]]]]


def _track(reward: Floats, cycle: int) -> tuple[Frames, float]:
    """The beats that gather the most reward at a nearly steady pace, by dynamic programming (Ellis 2007)."""
    gaps = np.arange(round(0.65 * cycle), round(1.5 * cycle))
    costs = _STEADINESS * np.log(gaps / cycle) ** 2
    margin = gaps[-1]
    best = np.append(np.zeros(margin), reward)
    # For each gap and frame, the best that ends that gap earlier. It is a view, so it follows `best`.
    before = sliding_window_view(best, len(reward))[len(gaps) - 1 :: -1]
    # No beat within the shortest gap can follow another, so that many frames are settled at once.
    for start in range(0, len(reward), shortest := int(gaps[0])):
        reached = before[:, start : start + shortest] - costs[:, None]
        best[margin + start :][:shortest] += reached.max(axis=0)
    beats = [len(reward) - cycle + int(best[-cycle:].argmax())]
    while (previous := beats[-1] - gaps[(before[:, beats[-1]] - costs).argmax()]) >= 0:
        beats.append(previous)
    return np.array(beats[::-1]), float(best[margin + beats[0]])


def in_step(envelope: Floats, r_times: NDArray[np.floating]) -> bool | None:
    level = salience(envelope)
    peaks = np.rint(r_times * ENVELOPE_RATE).astype(np.intp)
    inside = (peaks > -_START) & (peaks < len(level) - ENVELOPE_RATE / 2)
    if len(peaks := peaks[inside]) < _FEWEST_BEATS:
        return None
    length = round(1.4 * usual_systole(float(np.median(np.diff(peaks))))) + _S1.stop
    around = level.take(peaks[:, None] + _START + np.arange(-_REACH, length + _REACH), mode="clip")
    cycles = sliding_window_view(around, length, axis=1)
    usual = cycles[:, _REACH].mean(axis=0)
    if usual[_S1].max() - usual[_HUSH].mean() < _LEAST_RISE:
        return False
    delays = (cycles @ (usual - usual.mean())).argmax(axis=1) - _REACH
    return keeps_time(r_times[inside], (peaks + delays) / ENVELOPE_RATE, _MOST_SPREAD)
