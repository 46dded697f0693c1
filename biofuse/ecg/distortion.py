"""Two distortions that make strangers' beats alike when both captures have them.

The networks were not taught to see through either. Only a distorted capture carries a measure of its own.
"""

import numpy as np

from biofuse.ecg.analysis import Analysis
from biofuse.ecg.conditioning import RATE, Floats

#: What each takes off the score of a pair that shares it fully: clipping, and a filter that removes T waves.
PENALTIES = np.array([0.12, 0.1], np.float32)
_QRS_SECONDS = 0.06
#: A lead is clipped when this share of its complexes touch its very highest or lowest value.
_CLIPPED_BEATS = 0.6
#: Several leads together have more than the second share of their power below this frequency.
_SLOW_HZ, _SLOW_SHARES = 3.5, (0.04, 0.055)


def clipping(analysis: Analysis, fs: float) -> float:
    """The share of the leads whose complexes the amplifier cut off."""
    leads, beats = analysis.columns.T, analysis.beats.positions
    at_limit = (leads == np.fmax.reduce(leads, axis=1)[:, None]) | (
        leads == np.fmin.reduce(leads, axis=1)[:, None]
    )
    if np.count_nonzero(at_limit) < _CLIPPED_BEATS * len(beats):
        return 0.0
    reach = round(_QRS_SECONDS * fs)
    complexes = np.rint(beats * fs / RATE).astype(np.intp)[:, None] + np.arange(-reach, reach + 1)
    touching = at_limit.take(complexes, axis=1, mode="clip").any(axis=2).mean(axis=1)
    return float((touching > _CLIPPED_BEATS).mean())


def narrowness(beats: Floats) -> float:
    """From 0 to 1, how far a high-pass filter took the slow waves out. One lead may lack them by nature."""
    if len(beats) < 2:
        return 0.0
    power = (np.abs(np.fft.rfft(beats)) ** 2).sum(axis=0)[1:]
    slow = power[np.fft.rfftfreq(beats.shape[1], 1 / RATE)[1:] < _SLOW_HZ].sum() / power.sum()
    return float(np.interp(slow, _SLOW_SHARES, (1, 0)))
