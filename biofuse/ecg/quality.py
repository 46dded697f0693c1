"""The quality gate: whether a stretch of signal is an ECG that someone can be recognised by, and how good.

The detector network decides what kind of signal each lead holds, and where it is unsure, the review does.
The tests on the recorded samples only explain a refusal to the person at the sensor.
"""

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.averaging import Beats
from biofuse.ecg.conditioning import MAINS_HZ, Floats, Traces, condition
from biofuse.ecg.detection import Kind, detect
from biofuse.errors import UnusableSampleError

MIN_SECONDS = 3.0
MIN_RATE_HZ = 95.0

#: The odds on a heart that a stretch needs. Noise and sounds seldom reach them.
_HEART_ODDS = 10.0
_CERTAIN, _WRONG_RATE_CHANCE = 0.998, 0.95
_FLAT = 1e-7
_BEAT_INTERVALS = (0.25, 2.5)
#: The noise power left in an averaged beat, over the beat's own, at which quality is one half.
_HALF_QUALITY_NOISE = 0.015
#: A refused signal is near-silent with no more values than this, and hum with this share of its power.
_FEW_LEVELS, _HUM_SHARE = 7, 0.9
#: With less certainty than this, the encoder's vector is nearly never accepted, even in a full gallery.
_LEAST_CERTAINTY = 0.55
_CHECK_ELECTRODES = "Check that the electrodes touch the skin, and try again."
#: Each cause's problem code and sentence.
_CAUSES = {
    "flat": ("flat", f"The signal is flat or missing. {_CHECK_ELECTRODES}"),
    "missing": ("flat", f"Most of the signal is missing. {_CHECK_ELECTRODES}"),
    "faint": ("flat", "The signal barely moves. Check the electrodes, or turn the gain up."),
    "hum": ("noise", f"The signal is nearly all mains hum. {_CHECK_ELECTRODES}"),
    "saturated": ("noise", "The signal is stuck at its limits. Check the electrodes, or turn the gain down."),
    "noise": (
        "noise",
        "No heartbeats stand out from the noise. Check the electrodes, keep still, and try again.",
    ),
    "drowned": ("noise", "The noise hides whose heartbeats these are. Check the electrodes, and keep still."),
    "filtered": (
        "indistinct",
        "The sensor filters or clips the beats so much that they keep too little of a person. Turn its"
        " smoothing off or its gain down, and keep 0.5 to 40 Hz.",
    ),
    "other": (
        "not_ecg",
        "The signal does not look like an ECG. Check the channel, the sensor and the sampling rate.",
    ),
}


def check_extent(seconds: float, fs: float) -> None:
    if fs < MIN_RATE_HZ:
        reason = f"An ECG needs 100 samples a second, not {fs:g}. Check the sampling rate."
        raise UnusableSampleError("wrong_rate", reason)
    if seconds < MIN_SECONDS:
        reason = f"The ECG is too short at {seconds:.1f} s. Record for 10 s or more."
        raise UnusableSampleError("too_short", reason)


def live_leads(traces: Traces) -> list[int]:
    """The leads that are not flat beside the others. Raises if none is."""
    alive = [lead for lead, highest in enumerate(traces.clean.max(axis=1).tolist()) if highest > _FLAT]
    if not alive:
        raise UnusableSampleError(*_CAUSES["flat"])
    return alive


def heart_leads(kinds: Floats) -> list[int]:
    """The leads that are nearly as likely as any to hold a heart's beats."""
    hearts = [_heart_chance(chances) for chances in kinds.tolist()]
    return [lead for lead, heart in enumerate(hearts) if heart >= max(hearts) / 2]


def is_certain(kinds: Floats) -> bool:
    """Whether the detector's word is enough, without a review."""
    return bool(sum(kinds[:, Kind.ECG].tolist()) > _CERTAIN * len(kinds))


def is_a_heart(chances: list[float], tries: float, fs: float) -> bool:
    """By the chance of each `Kind`, for the best of so many `tries`. Raises if the stated rate is wrong."""
    heart = _heart_chance(chances)
    if heart < _HEART_ODDS * tries * (1 - heart):
        return False
    for kind in (Kind.TOO_SLOW, Kind.TOO_FAST):
        if chances[kind] > _WRONG_RATE_CHANCE * heart:
            raise _wrong_rate(fs, kind)
    return True


def _wrong_rate(fs: float, kind: Kind) -> UnusableSampleError:
    look, truth = ("wide", "higher") if kind is Kind.TOO_SLOW else ("narrow", "lower")
    reason = f"The beats are too {look} for a heart: the sampling rate is probably {truth} than {fs:g} Hz."
    return UnusableSampleError("wrong_rate", reason)


def _heart_chance(chances: list[float]) -> float:
    """At whatever sampling rate: a wide or a fast beat in one lead is no reason to drop it."""
    return chances[Kind.ECG] + chances[Kind.TOO_SLOW] + chances[Kind.TOO_FAST]


def has_a_hearts_pace(beats: Beats) -> bool:
    return _BEAT_INTERVALS[0] <= beats.interval <= _BEAT_INTERVALS[1]


def grade(beats: Beats, kinds: Floats) -> float:
    """From 0 to 1: how little noise is left in the averaged beat, and how surely each lead is an ECG."""
    half_quality = _HALF_QUALITY_NOISE * (np.count_nonzero(beats.kept) - 1)
    leads = zip(beats.scatter.tolist(), kinds[:, Kind.ECG].tolist(), strict=True)
    return float(sum(chance / (1 + scatter / half_quality) for scatter, chance in leads) / len(kinds))


def check_certainty(certainty: float, grade: float) -> None:
    """Raises if the beats keep too little of a person. Where they agree well, noise is not the cause."""
    if certainty < _LEAST_CERTAINTY:
        raise UnusableSampleError(*_CAUSES["filtered" if grade >= 0.5 else "drowned"])


def refusal(columns: np.ndarray, fs: float, kinds: Floats) -> UnusableSampleError:
    """Names the likeliest reason why `columns`, of these `kinds`, gave no beats to use."""
    chances, lead = kinds.mean(axis=0), columns[:, 0].astype(np.float64)
    known = lead[np.isfinite(lead)]
    levels, counts = np.unique(known, return_counts=True)
    if 2 * len(known) < len(lead):
        cause = "missing"
    elif _hum_share(known, fs) > _HUM_SHARE:
        cause = "hum"
    elif 2 < len(levels) <= _FEW_LEVELS:
        cause = "faint"
    elif len(levels) > _FEW_LEVELS and 2 * (counts[0] + counts[-1]) > len(known):
        cause = "saturated"
    elif _is_an_ecg_at(lead, fs / 2) or _is_an_ecg_at(lead, fs / 4):
        return _wrong_rate(fs, Kind.TOO_FAST)
    elif chances[Kind.OTHER] > max(chances[Kind.NOISE], chances[Kind.ECG]):
        cause = "other"
    else:
        cause = "noise"
    return UnusableSampleError(*_CAUSES[cause])


def _is_an_ecg_at(lead: NDArray[np.float64], fs: float) -> bool:
    if fs < MIN_RATE_HZ / 2:
        return False
    traces = condition(lead[: round(20 * fs), None], fs)
    return bool(traces.clean.max() > _FLAT and traces.audible[0] < 1 and is_certain(detect(traces)[1]))


def _hum_share(samples: NDArray[np.float64], fs: float) -> float:
    centred = samples - samples.mean()
    power = np.abs(np.fft.rfft(centred / (np.abs(centred).max() or 1))) ** 2
    near_mains = np.abs(np.fft.rfftfreq(len(samples), 1 / fs)[:, None] - MAINS_HZ).min(axis=1) < 1
    return float(power[near_mains].sum() / (power.sum() or 1))
