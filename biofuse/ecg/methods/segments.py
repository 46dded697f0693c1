"""Cuts a recording into the rows that features describe.

Each cut gives (rows, leads, samples), and a bounded number of rows.
"""

from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.fft import irfft, rfft
from scipy.ndimage import map_coordinates
from scipy.signal import find_peaks

from biofuse.ecg.analysis import STRETCHES, analyse
from biofuse.ecg.averaging import BEAT_OFFSETS, cut_around
from biofuse.ecg.conditioning import MAINS_HZ, RATE, WANDER_HZ, bridge_gaps, condition
from biofuse.ecg.leads import LEADS, name_leads
from biofuse.ecg.methods.arrays import TINY, Array, centred, column, spread_evenly, stretched, value_at
from biofuse.ecg.methods.delineation import CENTRE, Mark, guided_marks
from biofuse.ecg.methods.estimators import Feature, library
from biofuse.errors import InputError, UnusableSampleError
from biofuse.samples import Signal

WIDEBAND_RATE = 2000
_QRS = np.arange(-round(0.06 * RATE), round(0.06 * RATE) + 1)
_NOTCH_HZ = 0.8
_HIGHEST_HARMONIC_HZ = 400


class Record:
    """A recording after the front end, in units of the QRS complex's height. Raises `UnusableSampleError`.

    Unless `usable_leads_only`, even flat leads are kept, so that one device's captures have the same columns.
    """

    def __init__(self, signal: Signal, *, usable_leads_only: bool = False) -> None:
        self._analysis = analyse(signal)
        self._fs = signal.fs
        columns = name_leads(signal)
        kept = self._analysis.leads if usable_leads_only else tuple(columns)
        self.leads = tuple(lead for lead in LEADS if lead in kept) or kept
        first = round(self._analysis.start * signal.fs)
        stretch = signal.columns[first : first + round(STRETCHES.seconds * signal.fs)]
        self._original = stretch[:, [columns[lead] for lead in self.leads]]
        self.interval = self._analysis.beats.interval

    @cached_property
    def trace(self) -> Array:
        """(leads, samples) at `RATE`."""
        same = self._analysis.leads == self.leads
        clean = (self._analysis.traces if same else condition(self._original, self._fs)).clean
        return _unit_height(clean.astype(np.float64), self._kept[:, None] + _QRS)

    @cached_property
    def centres(self) -> Array:
        """The kept beats' places in `trace`, moved as one to the centre of the complex's energy.

        Unlike a peak, that point does not jump between R and S from one record to the next.
        """
        usual = centred(self.trace.take(self._kept[:, None] + _QRS, axis=1, mode="clip").mean(axis=1))
        weights = (usual**2).sum(axis=0) ** 2
        return np.asarray(self._kept + weights @ _QRS / (weights.sum() + TINY))

    @cached_property
    def intervals(self) -> Array:
        """The seconds from each kept beat back to the one before. A missed beat gives the usual interval."""
        beats = self._analysis.beats
        gaps = np.append(self.interval, np.diff(beats.positions) / RATE)[beats.kept]
        return np.where(np.abs(gaps / self.interval - 1) < 0.4, gaps, self.interval)

    @cached_property
    def beats(self) -> Array:
        """The kept beats, as (beats, leads, `BEAT_OFFSETS`), with the complex at sample `CENTRE`."""
        places = (self.centres[:, None] + np.arange(len(BEAT_OFFSETS)) - CENTRE)[None]
        leads = [map_coordinates(lead, places, mode="nearest") for lead in self.trace]
        return centred(np.stack(leads, axis=1))

    def wideband(self) -> Array:
        """(leads, samples) at `WIDEBAND_RATE`, from the original, with only wander and hum removed."""
        leads = centred(bridge_gaps(np.array(self._original.T, dtype=np.float64)))
        looped = np.hstack([leads, leads[:, ::-1]])  # mirrored, so that the loop has no step
        seconds = looped.shape[1] / self._fs
        spectrum = rfft(looped / (np.abs(looped).max() + TINY**2))
        hz = np.arange(spectrum.shape[1]) / seconds
        gain = hz**4 / (hz**4 + WANDER_HZ**4)
        for mains in MAINS_HZ:
            harmonic = np.clip(np.rint(hz / mains), 1, _HIGHEST_HARMONIC_HZ // mains) * mains
            gain *= 1 - np.exp(-(np.minimum(np.abs(hz - harmonic) / _NOTCH_HZ, 4) ** 4))
        length = round(seconds * WIDEBAND_RATE)
        step = WIDEBAND_RATE // RATE
        filtered = irfft(spectrum * gain, length)[:, : length // 2]
        return _unit_height(filtered, step * (self._kept[:, None] + _QRS))

    @property
    def _kept(self) -> Array:
        return np.asarray(self._analysis.beats.positions[self._analysis.beats.kept])


def _unit_height(leads: Array, complexes: Array) -> Array:
    heights = np.ptp(leads.take(complexes, axis=1, mode="clip").mean(axis=1), axis=1)
    return np.asarray(leads / (np.sqrt((heights**2).mean()) or 1.0))


_SAMPLES = len(BEAT_OFFSETS)
WAVES = {
    "P": (Mark.P_ONSET, Mark.P_OFFSET),
    "QRS": (Mark.QRS_ONSET, Mark.QRS_OFFSET),
    "T": (Mark.T_ONSET, Mark.T_OFFSET),
    "PQRST": (Mark.P_ONSET, Mark.T_OFFSET),
}


class Marked(NamedTuple):
    """Each beat's `samples` at 250 Hz, its RR interval in seconds, and the sample of each `Mark`.

    They travel as one matrix, so that they pass through a `Pipeline`.
    """

    samples: Array
    intervals: Array
    marks: Array

    @classmethod
    def split(cls, rows: Array) -> Self:
        if rows.shape[-1] != _SAMPLES + 1 + len(Mark):
            raise InputError(
                f"Marked beats have {_SAMPLES + 1 + len(Mark)} columns, not {rows.shape[-1]}."
                " Put this part straight after marked-beats, or after a rate correction."
            )
        return cls(rows[..., :_SAMPLES], rows[..., _SAMPLES], rows[..., _SAMPLES + 1 :])

    def joined(self) -> Array:
        return np.concatenate([self.samples, self.intervals[..., None], self.marks], axis=-1)

    def at(self, mark: Mark) -> Array:
        return self.marks[:, mark]

    def bounds(self, wave: str) -> tuple[Array, Array]:
        if wave not in WAVES:
            raise InputError(f"A wave is one of {', '.join(WAVES)}, not {wave!r}.")
        return self.at(WAVES[wave][0]), self.at(WAVES[wave][1])

    def levelled(self) -> Array:
        """The samples above the isoelectric level, which is read at the onset of the QRS complex."""
        return np.asarray(self.samples - column(value_at(self.samples, self.at(Mark.QRS_ONSET))))

    def wave(self, wave: str, points: int) -> Array:
        return stretched(self.levelled(), *self.bounds(wave), points)


class MarkedFeature(Feature):
    """Takes rows from `marked_beats`."""

    def _describe(self, rows: Array) -> Array:
        return self._measure(Marked.split(rows))

    @abstractmethod
    def _measure(self, beats: Marked) -> Array: ...


#: The median absolute value of standard normal noise.
_NORMAL_MEDIAN = 0.6745


class WaveletDenoising(Feature):
    """Shrinks so many `levels` of a `wavelet`'s details by Donoho's universal threshold (umap-stacking).

    The text names no settings. Departure: the noise is measured at each level, not at the finest alone, which
    the front end's low-pass has emptied.
    """

    wavelet: str = "sym8"
    levels: int = 2

    def _describe(self, rows: Array) -> Array:
        pywt, length = library("pywt"), rows.shape[1]
        levels = min(self.levels, pywt.dwt_max_level(length, self.wavelet))
        smooth, *details = pywt.wavedec(np.array(rows), self.wavelet, level=levels)
        for detail in details:
            noise = np.median(np.abs(detail), axis=1, keepdims=True) / _NORMAL_MEDIAN
            detail[:] = np.sign(detail) * np.maximum(np.abs(detail) - noise * np.sqrt(2 * np.log(length)), 0)
        return np.asarray(pywt.waverec([smooth, *details], self.wavelet)[:, :length])


_REFRACTORY_SECONDS = 0.25
_SEARCH_SECONDS = 0.06
#: Every stretch this long holds a beat, so the stretches' steepest slopes are QRS complexes'.
_STRETCH_SECONDS = 2.0


def difference_threshold_peaks(trace: Array, fs: float, share: float = 0.5) -> Array:
    """The samples of the R peaks in one lead (umap-stacking). The text gives no constants.

    R is the highest point near where the first difference passes this `share` of a usual complex's.
    """
    steepness = np.abs(np.diff(trace))
    stretches = np.array_split(steepness, max(1, int(len(steepness) / (_STRETCH_SECONDS * fs))))
    threshold = share * np.median([stretch.max() for stretch in stretches])
    found = find_peaks(steepness, height=threshold, distance=round(_REFRACTORY_SECONDS * fs))[0]
    reach = round(_SEARCH_SECONDS * fs)
    near = np.clip(found[:, None] + np.arange(-reach, reach + 1), 0, len(trace) - 1)
    return np.unique(near[np.arange(len(near)), trace[near].argmax(axis=1)])


ROWS = 12
#: The points of running-statistics: 50 to the left of R and 49 to its right.
R_WINDOW = np.arange(-50, 50)
_R_SEARCH = np.arange(-round(0.06 * WIDEBAND_RATE), round(0.06 * WIDEBAND_RATE))
_R_SURROUNDINGS = np.arange(-round(0.12 * WIDEBAND_RATE), round(0.12 * WIDEBAND_RATE))
_R_JITTER = np.arange(-round(0.006 * WIDEBAND_RATE), round(0.006 * WIDEBAND_RATE) + 1)


def beats(record: Record, count: int = ROWS, averaged: int = 1) -> Array:
    """Up to `count` means of `averaged` beats at 250 Hz, from 0.34 s before the complex to 0.58 s after."""
    return _means(record.beats, count, averaged)


def average(record: Record) -> Array:
    """The averaged beat, as one row."""
    return np.asarray(record.beats.mean(axis=0, keepdims=True))


def marked_beats(record: Record, count: int = ROWS, averaged: int = 1) -> Array:
    """The same `count` of `averaged` beats, with RR intervals and wave marks as `Marked` lays them out."""
    samples = beats(record, count, averaged)
    marks = guided_marks(samples, average(record)[0], record.interval)
    intervals = np.broadcast_to(_means(record.intervals, count, averaged)[:, None], samples.shape[:2])
    return Marked(samples, intervals, marks).joined()


def windows(record: Record, count: int = 8, seconds: float = 5.0) -> Array:
    """Up to `count` stretches of so many `seconds` at 250 Hz. A short record is repeated to fill one.

    The papers draw them at random; these are the quieter half of evenly spaced ones, which skips artefacts.
    """
    length = round(seconds * RATE)
    starts = spread_evenly(max(1, record.trace.shape[1] - length + 1), 2 * count)
    cut = centred(cut_around(record.trace, starts, np.arange(length) % record.trace.shape[1]))
    return np.asarray(cut[np.sort((cut**2).sum(axis=(1, 2)).argsort()[:count])])


def wideband_beats(record: Record, count: int = ROWS, averaged: int = 4) -> Array:
    """The same `count` of `averaged` beats at 1 kHz, with all the bandwidth that the recorder had."""
    step = WIDEBAND_RATE // RATE
    offsets = np.arange(step * BEAT_OFFSETS[0], step * (BEAT_OFFSETS[-1] + 1), WIDEBAND_RATE // 1000)
    leads = record.wideband()
    return _means(centred(cut_around(leads, _aligned(record, leads[:1]), offsets)), count, averaged)


def around_r(record: Record, count: int = 2 * ROWS) -> Array:
    """The 100 points around each of up to `count` R peaks, at 2 kHz (running-statistics).

    As in the paper, R is the highest point; here it is the first lead's, near where the usual beat has it.
    Departure: heights are measured from the mean of the 120 ms on either side, which takes out wander.
    """
    leads = record.wideband()
    lead, places = leads[:1], _aligned(record, leads[:1])
    places = places + _R_SEARCH[cut_around(lead, places, _R_SEARCH)[:, 0].mean(axis=0).argmax()]
    peaks = places + _R_JITTER[cut_around(lead, places, _R_JITTER)[:, 0].argmax(axis=1)]
    level = cut_around(leads, peaks, _R_SURROUNDINGS).mean(axis=2, keepdims=True)
    return _means(cut_around(leads, peaks, R_WINDOW) - level, count, 1)


def threshold_beats(record: Record, count: int = ROWS) -> Array:
    """Up to `count` beats after wavelet denoising and difference-threshold detection (umap-stacking).

    Departures: both run on the front end's trace, and where there are more beats, the half least like their
    median are passed over. With fewer than two it raises `UnusableSampleError`.
    """
    trace = WaveletDenoising().transform(record.trace)
    peaks = difference_threshold_peaks(trace[0], RATE)
    if len(peaks) < 2:
        raise UnusableSampleError("noise", "The difference threshold finds no R peaks. Record again.")
    cut = centred(cut_around(trace, peaks, BEAT_OFFSETS))
    unlike = np.abs(cut - np.median(cut, axis=0)).sum(axis=(1, 2))
    return _means(cut[np.sort(unlike.argsort()[: max(count, len(cut) // 2)])], count, 1)


CUTS = (beats, average, marked_beats, windows, wideband_beats, around_r, threshold_beats)


def _aligned(record: Record, lead: Array) -> Array:
    """The kept beats' places in the wideband trace, aligned more finely than 250 Hz allows."""
    places = np.rint(record.centres * WIDEBAND_RATE / RATE).astype(np.intp)
    usual = centred(cut_around(lead, places, _R_SEARCH)[:, 0].mean(axis=0))
    shifted = cut_around(lead, (places[:, None] + _R_JITTER).ravel(), _R_SEARCH)[:, 0] @ usual
    return np.asarray(places + _R_JITTER[shifted.reshape(len(places), -1).argmax(axis=1)])


def _means(rows: Array, count: int, averaged: int) -> Array:
    run = max(1, min(averaged, len(rows) // 2))
    return np.asarray(rows[spread_evenly(len(rows) - run + 1, count)[:, None] + np.arange(run)].mean(axis=1))
