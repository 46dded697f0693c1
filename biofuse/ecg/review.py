"""A second look at a stretch that the detector is unsure of, once its beats are found and averaged.

The whole stretch is its context: whether the beats agree with each other, keep a rhythm and average to a
heartbeat. A tiny network weighs these signs, and none of them decides alone.
"""

import numpy as np
from numpy.typing import ArrayLike

from biofuse.ecg.averaging import BEAT_OFFSETS, Beats
from biofuse.ecg.conditioning import RATE, Floats, Traces
from biofuse.ecg.detection import Kind
from biofuse.ecg.judges import judge

_BANDS_HZ = np.array([1, 3, 7, 12, 18, 26, 36, 48])
#: The parts of the averaged beat, in milliseconds from its complex.
_PART_STARTS = (-340, -220, -150, -100, -60, -35, -15, 15, 35, 60, 100, 150, 200, 270, 350, 450)
_PARTS = (BEAT_OFFSETS * 1000 // RATE).searchsorted(_PART_STARTS)
#: The network learnt from no longer stretches.
_LONGEST_SECONDS = 20
#: The two networks see much the same, so their evidence is not simply added.
_DETECTORS_SAY = 0.5
_BLOCK = int(1.5 * RATE)
_ENVELOPE_STEP = 5
_LAGS = np.arange(int(0.3 * RATE), int(1.8 * RATE), _ENVELOPE_STEP) // _ENVELOPE_STEP
_TINY = 1e-20


def review(traces: Traces, beats: Beats, kinds: Floats) -> Floats:
    """The chance of each `Kind`, given the detector's for each lead."""
    logits = judge("review", signs_of_a_heart(traces, beats, kinds))
    logits += _DETECTORS_SAY * np.log(kinds.mean(axis=0) + 1e-4)
    chances = np.exp(logits - logits.max())
    return np.asarray(chances / chances.sum(), dtype=np.float32)


def signs_of_a_heart(traces: Traces, beats: Beats, kinds: Floats) -> Floats:
    """Those of the lead that is likeliest to be an ECG. None depends on gain or polarity."""
    lead = int(kinds[:, Kind.ECG].argmax())
    clean, seconds = traces.clean[lead], traces.clean.shape[1] / RATE
    signs: list[ArrayLike] = [
        np.log([traces.audible[lead] + 0.003, min(seconds, _LONGEST_SECONDS)]),
        _agreement(beats, lead, seconds),
        _shape(beats.average[lead], clean),
        _evenness(clean),
        _periodicity(traces.qrs_band[lead], beats.interval),
    ]
    return np.hstack(signs, dtype=np.float32).clip(-12, 12)


def _agreement(beats: Beats, lead: int, seconds: float) -> list[float]:
    """How far the beats keep to one rhythm, shape and height, and fill the stretch."""
    misses = np.abs(np.diff(beats.positions) / RATE / beats.interval - 1)
    heights, counted = beats.heights[beats.kept], min(1, _LONGEST_SECONDS / seconds)
    return [
        np.log(beats.interval),
        np.log(np.median(misses) + 0.01),
        np.count_nonzero(misses < 0.15) / len(misses),
        np.log1p(np.count_nonzero(misses < 0.15) * counted),
        np.log(len(beats.positions) * beats.interval / seconds),
        beats.kept.mean(),
        np.log(len(heights) * counted),
        np.log(beats.scatter[lead] + 0.01),
        np.log(heights.std() / (abs(heights.mean()) + _TINY) + 0.02),
    ]


def _shape(average: Floats, clean: Floats) -> list[float]:
    """Where the averaged beat has its power, in frequency and in time, and how far it stands out."""
    average = average - np.median(average)
    spectrum = np.add.reduceat(np.abs(np.fft.rfft(average, RATE)) ** 2, _BANDS_HZ)[:-1]
    by_part = np.add.reduceat(np.array([average, np.gradient(average)]) ** 2, _PARTS, axis=1)
    shares = [power / (power.sum() + _TINY) for power in (spectrum, *by_part)]
    prominence = np.ptp(average[np.abs(BEAT_OFFSETS) < 0.1 * RATE]) / (clean.std() + _TINY)
    return [*np.log(np.concatenate(shares) + 1e-3), np.log(prominence + 0.1)]


def _evenness(clean: Floats) -> list[float]:
    """A heart is even, while speech swells and pauses. Its trace is spiky and one-sided."""
    starts = np.arange(0, len(clean) - _BLOCK // 2, _BLOCK)
    swings = np.maximum.reduceat(clean, starts) - np.minimum.reduceat(clean, starts)
    quiet, middle, loud = np.quantile(swings, [0.2, 0.5, 1])
    scaled = (clean / (middle + _TINY)).clip(-1, 1)
    scaled /= scaled.std() + _TINY
    return [
        np.log(quiet / (middle + _TINY) + 0.01),
        np.log(loud / (middle + _TINY) + 1),
        np.arcsinh(abs(np.mean(scaled * scaled * scaled))),
        np.log(np.mean((scaled * scaled) ** 2) + 1),
    ]


def _periodicity(qrs_band: Floats, interval: float) -> list[float]:
    """How well the QRS energy repeats, at best and at the beats' pace. The detector can imagine a rhythm."""
    envelope = np.sqrt(np.convolve(qrs_band**2, np.hanning(RATE // 6), "same"))[::_ENVELOPE_STEP]
    envelope = np.minimum(envelope, np.quantile(envelope, 0.97))
    second = np.ones(RATE // _ENVELOPE_STEP)
    envelope -= np.convolve(envelope, second, "same") / np.convolve(np.ones_like(envelope), second, "same")
    repeats = np.correlate(envelope, envelope, "full")[len(envelope) - 1 :]
    repeats /= repeats[0] + _TINY
    at_pace = repeats.take(round(interval * RATE / _ENVELOPE_STEP) + np.arange(-2, 3), mode="clip")
    return [repeats[_LAGS].max(), at_pace.max()]
