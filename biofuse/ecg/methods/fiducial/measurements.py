"""The classic measurements of a beat: times, heights and angles."""

import numpy as np

from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.arrays import TINY, Array, between, slope, value_at, values_at
from biofuse.ecg.methods.delineation import Mark
from biofuse.ecg.methods.estimators import Feature
from biofuse.ecg.methods.segments import Marked, MarkedFeature

INTERVALS = {
    "P": (Mark.P_ONSET, Mark.P_OFFSET),
    "QRS": (Mark.QRS_ONSET, Mark.QRS_OFFSET),
    "T": (Mark.T_ONSET, Mark.T_OFFSET),
    "PQ": (Mark.P_ONSET, Mark.QRS_ONSET),
    "QT": (Mark.QRS_ONSET, Mark.T_OFFSET),
    "P to R": (Mark.P_PEAK, Mark.R),
    "Q to R": (Mark.Q, Mark.R),
    "R to S": (Mark.R, Mark.S),
    "R to T": (Mark.R, Mark.T_PEAK),
    "onset to R": (Mark.QRS_ONSET, Mark.R),
}
_PEAKS = [Mark.P_PEAK, Mark.Q, Mark.R, Mark.S, Mark.T_PEAK]
_ST_DELAY = 0.06 * RATE
#: Angles need a scale: on ECG paper, a complex 1 mV high is as long as 0.4 s.
_HEIGHTS_PER_SECOND = 2.5
_POINTS = 32


class Intervals(MarkedFeature):
    """The `INTERVALS` in seconds, then RR (survey, "Temporal features")."""

    def __init__(self, rr: bool = True) -> None:
        self.rr = rr

    def _measure(self, beats: Marked) -> Array:
        spans = [(beats.at(last) - beats.at(first)) / RATE for first, last in INTERVALS.values()]
        return np.column_stack([*spans, beats.intervals] if self.rr else spans)


class Amplitudes(MarkedFeature):
    """Heights below R, the ST level, the derivatives' extremes, and ratios (survey, "Amplitude features").

    The columns: R less each of P, Q, S and T; the level 60 ms after the complex; the highest and lowest first
    and second derivative in the complex; Q, S and T against R; the steepest fall against the steepest rise.
    Departures: heights are in units of the complex's, since a gain is not known, and a ratio is given as its
    arctangent, which stays finite when R is tiny.
    """

    def _measure(self, beats: Marked) -> Array:
        samples = beats.levelled()
        p, q, r, s, t = values_at(samples, beats.marks[:, _PEAKS]).T
        st_level = value_at(samples, beats.at(Mark.QRS_OFFSET) + _ST_DELAY)
        qrs = between(samples, *beats.bounds("QRS"))
        first = slope(samples) * RATE
        rise, fall, *bends = (
            extreme(derivative * qrs, axis=1)
            for derivative in (first, slope(first) * RATE)
            for extreme in (np.max, np.min)
        )
        ratios = [np.arctan2(part, np.abs(whole)) for part, whole in [(q, r), (s, r), (t, r), (fall, rise)]]
        return np.column_stack([r - p, r - q, r - s, r - t, st_level, rise, fall, *bends, *ratios])


class Morphology(MarkedFeature):
    """Slopes, angles, QRS area and form factor (survey, "Morphological features").

    The columns: the slopes P-Q, Q-R, R-S and S-T; the angles at Q, R and S in radians; the complex's signed
    and absolute area; its `FormFactor`. Departure: angles are as on ECG paper with a complex of 1 mV.
    """

    def _measure(self, beats: Marked) -> Array:
        peaks = beats.marks[:, _PEAKS]
        rises = np.diff(values_at(beats.samples, peaks), axis=1)
        slopes = rises * RATE / np.maximum(np.diff(peaks, axis=1), 1)
        angles = np.pi - np.abs(np.diff(np.arctan(slopes / _HEIGHTS_PER_SECOND), axis=1))
        onset, offset = beats.bounds("QRS")
        qrs = beats.wave("QRS", _POINTS)
        areas = np.trapezoid([qrs, np.abs(qrs)], axis=2) * (offset - onset) / RATE / (_POINTS - 1)
        return np.column_stack([slopes, angles, *areas, _form_factor(qrs)])


class FormFactor(Feature):
    """Palaniappan and Krishnan's form factor of each row (survey, equation 1). A sine wave's is 1."""

    def _describe(self, rows: Array) -> Array:
        return _form_factor(rows)[:, None]


def _form_factor(rows: Array) -> Array:
    first = slope(rows)
    return np.asarray(np.sqrt(slope(first).var(axis=1) * rows.var(axis=1)) / (first.var(axis=1) + TINY))
