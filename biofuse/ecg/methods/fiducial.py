"""Features that rest on where a beat, or its waves, lie (survey).

In order: pieces of the beat, the classic measurements, heart-rate normalisations, transforms and expansions.
A rate correction returns marked beats, so any feature can follow it. A resampling returns a waveform.
"""

from abc import abstractmethod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import hermite, legendre
from scipy.fft import dct, irfft, rfft, rfftfreq
from scipy.signal import get_window, resample
from scipy.special import factorial

from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods import arrays
from biofuse.ecg.methods.arrays import TINY, Array, centred, column, slope, stretched, values_at
from biofuse.ecg.methods.delineation import CENTRE, Mark
from biofuse.ecg.methods.estimators import Feature, JointFeature, library
from biofuse.ecg.methods.segments import Marked, MarkedFeature
from biofuse.errors import InputError


class Span(Feature):
    """A beat's samples from `start` to `stop`, in seconds from the QRS complex, less their mean."""

    start: float = -0.24
    stop: float = 0.42
    fs: float = RATE

    def _describe(self, rows: Array) -> Array:
        if not self.start < self.stop:
            raise InputError(f"A span must start before it stops, not at {self.start} and {self.stop}.")
        first, last = (round((CENTRE / RATE + seconds) * self.fs) for seconds in (self.start, self.stop))
        return centred(rows.take(np.arange(first, last), axis=1, mode="clip"))


class Samples(MarkedFeature):
    """Marked beats as plain beats, for use after a rate correction."""

    def _measure(self, beats: Marked) -> Array:
        return beats.samples


class Wave(MarkedFeature):
    """One delineated `wave`, which is "P", "QRS", "T" or "PQRST", stretched to so many `points`."""

    wave: str = "QRS"
    points: int = 32

    def _measure(self, beats: Marked) -> Array:
        return beats.wave(self.wave, self.points)


class WaveSpectra(MarkedFeature):
    """The first `bins` of the spectra of these `waves` (survey: Saechia for all three, Hou for QRS).

    Each wave is padded to half a second, so the bins are 2 Hz apart whatever it lasts.
    """

    waves: tuple[str, ...] = ("P", "QRS", "T")
    bins: int = 20

    def _measure(self, beats: Marked) -> Array:
        samples = beats.levelled()
        alone = (samples * arrays.between(samples, *beats.bounds(wave)) for wave in self.waves)
        return np.hstack([np.abs(rfft(wave, RATE))[:, : 2 * self.bins : 2] for wave in alone])


class Derivatives(Feature):
    """Each row and its derivatives up to this `order`, each of unit length (survey: Wübbeler)."""

    order: int = 2

    def _describe(self, rows: Array) -> Array:
        terms = [rows]
        for _ in range(self.order):
            terms.append(slope(terms[-1]))
        return np.hstack([arrays.unit(term) for term in terms])


class HeartVector(JointFeature):
    """The path of the heart's dipole: its x, y and z one after another (survey: Wübbeler, Fang, Singh).

    Frank's `leads` are used as they are. Otherwise x and y come from I and II by Einthoven's triangle, and z,
    a departure, is V2 reversed. With none of these, the first three stand in. A recipe supplies their names.
    """

    leads: tuple[str, ...] = ()

    def _describe(self, rows: Array) -> Array:
        return heart_axes(rows, self.leads).reshape(len(rows), -1)


def heart_axes(rows: Array, leads: tuple[str, ...]) -> Array:
    """(rows, up to three axes, samples)"""
    lead = dict(zip(leads, rows.swapaxes(0, 1), strict=False))
    if lead.keys() >= {"X", "Y", "Z"}:
        return np.stack([lead["X"], lead["Y"], lead["Z"]], axis=1)
    if lead.keys() >= {"I", "II"}:
        frontal = [lead["I"], (2 * lead["II"] - lead["I"]) / np.sqrt(3)]
        return np.stack([*frontal, -lead["V2"]] if "V2" in lead else frontal, axis=1)
    return rows[:, :3]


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
    """The `INTERVALS` in seconds, and with `rr` that one too (survey, "Temporal features")."""

    rr: bool = True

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
        st_level = arrays.value_at(samples, beats.at(Mark.QRS_OFFSET) + _ST_DELAY)
        qrs = arrays.between(samples, *beats.bounds("QRS"))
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


_SAGIE_SLOPE = 0.154
#: The share of a cycle that comes before its QRS complex.
_CYCLE_BEFORE = 0.36


class LinearRate(MarkedFeature):
    """Scales the beat so that P onset to T offset lasts `seconds`, where Israel scales its intervals."""

    seconds: float = 0.56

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

    points: int = 128

    def _measure(self, beats: Marked) -> Array:
        cycles = []
        for samples, interval in zip(beats.samples, beats.intervals, strict=True):
            length = max(2, round(interval * RATE))
            cycle = values_at(samples[None], CENTRE - _CYCLE_BEFORE * length + np.arange(length))[0]
            cycles.append(resample(cycle, self.points))
        return centred(np.array(cycles))


class TWaveResampling(MarkedFeature):
    """Resamples the T wave to `t_seconds`, and then the whole to `beat_seconds` (Fatemian and Hatzinakos).

    Departures: the ST segment is resampled with the T wave, and the beat starts a fixed 240 ms before its
    complex, not at the P onset, whose error would move every later sample.
    """

    t_seconds: float = 0.12
    beat_seconds: float = 0.85

    def _measure(self, beats: Marked) -> Array:
        head = beats.samples[:, CENTRE - round(0.24 * RATE) : CENTRE + round(0.06 * RATE)]
        start = CENTRE + round(0.06 * RATE)
        tail = stretched(beats.samples, start, beats.at(Mark.T_OFFSET), round(self.t_seconds * RATE))
        joined = np.hstack([head, tail])
        return centred(stretched(joined, 0, joined.shape[1] - 1, round(self.beat_seconds * RATE)))


class Dct(Feature):
    """The first `coefficients` of the orthonormal cosine transform, or all (Plataniotis, Fattah, Hou)."""

    coefficients: int | None = None

    def _describe(self, rows: Array) -> Array:
        return np.asarray(dct(rows, norm="ortho")[:, : self.coefficients])


class Dft(Feature):
    """The real parts, then the imaginary parts, of the discrete Fourier transform."""

    def _describe(self, rows: Array) -> Array:
        spectrum = rfft(rows, norm="ortho")
        return np.hstack([spectrum.real, spectrum.imag])


class Wavelet(Feature):
    """The coefficients of a `wavelet`, coarsest first: "haar" (Chiu), "db4" (Ye), "bior3.5" (Yao and Wan).

    Of the `levels`, the finest `skip` are left out, since they hold little after the front end.
    """

    wavelet: str = "db4"
    levels: int = 4
    skip: int = 1

    def _describe(self, rows: Array) -> Array:
        smooth, details = np.array(rows), []
        for _ in range(self.levels):  # wavedec warns when the edges reach every level, as a beat's do
            smooth, detail = library("pywt").dwt(smooth, self.wavelet, "periodization")
            details.append(detail)
        return np.hstack([smooth, *reversed(details[self.skip :])])


class Stft(Feature):
    """The log of the first `bins` of a Hamming spectrogram, over a `floor` that hides noise (Odinaka).

    `frame` and `step` are in samples: 64 ms and, as a departure from 10, 16 ms. The bins reach 47 Hz.
    """

    frame: int = 16
    step: int = 4
    bins: int = 4
    floor: float = 0.1

    def _describe(self, rows: Array) -> Array:
        spectra = np.abs(rfft(hamming_frames(rows, self.frame, self.step)))[..., : self.bins]
        return np.asarray(np.log(spectra + self.floor).reshape(len(rows), -1))


class HighFrequency(Feature):
    """What lies between `low` and `high` Hz in each of the `wideband_beats` (Tashiro).

    A recorder that samples below 600 Hz, or filters, supplies only part of that band.
    """

    low: float = 40.0
    high: float = 300.0
    fs: float = 1000.0

    def _describe(self, rows: Array) -> Array:
        looped = np.hstack([rows, rows[:, ::-1]])
        hz = rfftfreq(looped.shape[1], 1 / self.fs)
        # The gain of a fourth-order Butterworth filter run both ways.
        gain = hz**8 / (hz**8 + self.low**8) / (1 + (hz / self.high) ** 8)
        return np.asarray(irfft(rfft(looped) * gain)[:, : rows.shape[1]])


def hamming_frames(rows: Array, frame: int, step: int) -> Array:
    """(rows, frames, `frame`). A row shorter than one frame is padded."""
    padded = np.pad(rows, [(0, 0), (0, max(0, frame - rows.shape[1]))])
    return np.asarray(sliding_window_view(padded, frame, axis=1)[:, ::step] * get_window("hamming", frame))


_POINTS_PER_PULSE = 64


class Legendre(Feature):
    """The least-squares Legendre coefficients of each row up to this `degree` (Khalil and Sufi)."""

    degree: int = 12

    def _describe(self, rows: Array) -> Array:
        return _fitted(rows, legendre.legvander(np.linspace(-1, 1, rows.shape[1]), self.degree))


class Hermite(Feature):
    """Least-squares coefficients of Hermite functions up to this `degree`, over -`reach` to `reach` (Li).

    Departure: the functions' width is fixed, not fitted to each beat, so that beats share one basis.
    """

    degree: int = 15
    reach: float = 5.0

    def _describe(self, rows: Array) -> Array:
        times, orders = np.linspace(-self.reach, self.reach, rows.shape[1]), np.arange(self.degree + 1)
        norms = np.sqrt(2.0**orders * factorial(orders) * np.sqrt(np.pi))
        return _fitted(rows, hermite.hermvander(times, self.degree) * column(np.exp(-(times**2) / 2)) / norms)


class FirstOrder(Feature):
    """The heights of the best first-order spline on so many evenly spaced `knots` (Tsao)."""

    knots: int = 48

    def _describe(self, rows: Array) -> Array:
        places = np.linspace(0, self.knots - 1, rows.shape[1])
        return _fitted(rows, np.maximum(1 - np.abs(column(places) - np.arange(self.knots)), 0))


class PiecewiseLinear(Feature):
    """The `corners` of an outline, with its ends: their places from 0 to 1, then their heights (Jun Shen).

    The point farthest from it becomes the next. Departure: their number is fixed, so that they form a vector.
    """

    corners: int = 8

    def _describe(self, rows: Array) -> Array:
        samples = np.arange(rows.shape[1])
        corners = np.tile([0, samples[-1]], (len(rows), 1))
        while corners.shape[1] < self.corners:
            outlines = [np.interp(samples, own, row[own]) for row, own in zip(rows, corners, strict=True)]
            corners = np.sort(np.column_stack([corners, np.abs(rows - outlines).argmax(axis=1)]))
        return np.hstack([corners / max(1, samples[-1]), values_at(rows, corners)])


class PulseActiveRatio(Feature):
    """In each of the `periods` of a triangular wave, the share of the time that the row is above it (Safie).

    The triangle rises from the row's lowest value by `modulation` times its range. Departure: the ratio is to
    the whole period, not to the inactive time, which may be zero.
    """

    periods: int = 49
    modulation: float = 1.0

    def _describe(self, rows: Array) -> Array:
        fine = stretched(arrays.zero_to_one(rows), 0, rows.shape[1] - 1, self.periods * _POINTS_PER_PULSE)
        phase = (np.arange(_POINTS_PER_PULSE) + 0.5) / _POINTS_PER_PULSE
        above = fine.reshape(len(rows), self.periods, -1) - self.modulation * (1 - np.abs(2 * phase - 1))
        # A point near a crossing counts in part, so the ratio does not move in steps.
        step = 2 * self.modulation / _POINTS_PER_PULSE
        return np.asarray(np.clip(above / step + 0.5, 0, 1).mean(axis=2))


def _fitted(rows: Array, basis: Array) -> Array:
    return np.asarray(rows @ np.linalg.pinv(basis).T)
