"""Takes the heart rate out of a beat (survey, "Heart rate: based normalization").

The corrections return marked beats, so any fiducial feature can follow. The resamplings return a waveform.
"""

from abc import abstractmethod

import numpy as np
from scipy.signal import resample

from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.arrays import Array, centred, column, stretched, values_at
from biofuse.ecg.methods.delineation import CENTRE, Mark
from biofuse.ecg.methods.segments import Marked, MarkedFeature

_SAGIE_SLOPE = 0.154
#: The share of a cycle that comes before its QRS complex.
_CYCLE_BEFORE = 0.36


class LinearRate(MarkedFeature):
    """Scales time so that P onset to T offset lasts `seconds` (Israel).

    The paper divides intervals by that length; scaling the beat does the same for every feature.
    """

    def __init__(self, seconds: float = 0.56) -> None:
        self.seconds = seconds

    def _measure(self, beats: Marked) -> Array:
        onset, offset = beats.bounds("PQRST")
        factor = column(self.seconds * RATE / np.maximum(offset - onset, 1))
        samples = values_at(beats.samples, CENTRE + (np.arange(beats.samples.shape[1]) - CENTRE) / factor)
        return Marked(samples, beats.intervals, CENTRE + (beats.marks - CENTRE) * factor).joined()


class _QtCorrection(MarkedFeature):
    """Stretches what follows the QRS complex until QT has its corrected length."""

    @abstractmethod
    def _corrected(self, qt: Array, rr: Array) -> Array: ...

    def _measure(self, beats: Marked) -> Array:
        onset, hinge, end = (beats.at(mark) for mark in (Mark.QRS_ONSET, Mark.QRS_OFFSET, Mark.T_OFFSET))
        new_end = onset + RATE * self._corrected((end - onset) / RATE, beats.intervals)
        factor, hinge = column(np.maximum(new_end - hinge, 1) / np.maximum(end - hinge, 1)), column(hinge)
        times = np.arange(beats.samples.shape[1])
        samples = values_at(beats.samples, np.where(times > hinge, hinge + (times - hinge) / factor, times))
        marks = np.where(beats.marks > hinge, hinge + (beats.marks - hinge) * factor, beats.marks)
        return Marked(samples, beats.intervals, marks).joined()


class Bazett(_QtCorrection):
    """QT over the root of RR (Shen, Singh). Departure: the waveform is stretched along with the interval."""

    def _corrected(self, qt: Array, rr: Array) -> Array:
        return np.asarray(qt / np.sqrt(rr))


class Sagie(_QtCorrection):
    """QT + 0.154 (1 - RR), the Framingham regression (Tawfik, Sansone), stretched as `Bazett` is."""

    def _corrected(self, qt: Array, rr: Array) -> Array:
        return np.asarray(qt + _SAGIE_SLOPE * (1 - rr))


class FourierResampling(MarkedFeature):
    """One RR cycle, resized to `points` through its Fourier transform (Kim).

    Departure: below 66 beats a minute the cycle outlasts the cut beat, and its resting ends are extended.
    """

    def __init__(self, points: int = 128) -> None:
        self.points = points

    def _measure(self, beats: Marked) -> Array:
        cycles = []
        for samples, interval in zip(beats.samples, beats.intervals, strict=True):
            length = max(2, round(interval * RATE))
            cycle = values_at(samples[None], CENTRE - _CYCLE_BEFORE * length + np.arange(length))[0]
            cycles.append(resample(cycle, self.points))
        return centred(np.array(cycles))


class TWaveResampling(MarkedFeature):
    """Resamples the T wave to 120 ms, and then the whole beat to 850 ms (Fatemian and Hatzinakos).

    Departures: the ST segment is resampled with the T wave, and the beat starts a fixed 240 ms before its
    complex, not at the P onset, whose error would move every later sample.
    """

    def __init__(self, t_seconds: float = 0.12, beat_seconds: float = 0.85) -> None:
        self.t_seconds = t_seconds
        self.beat_seconds = beat_seconds

    def _measure(self, beats: Marked) -> Array:
        head = beats.samples[:, CENTRE - round(0.24 * RATE) : CENTRE + round(0.06 * RATE)]
        tail = stretched(
            beats.samples, CENTRE + round(0.06 * RATE), beats.at(Mark.T_OFFSET), round(self.t_seconds * RATE)
        )
        joined = np.hstack([head, tail])
        return centred(stretched(joined, 0, joined.shape[1] - 1, round(self.beat_seconds * RATE)))
