"""Decides whether a recording is a heart's sound, and how good it is."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from biofuse import UnusableSampleError
from biofuse.plugin import Features
from biofuse_pcg.conditioning import ENVELOPE_RATE, RATE, Floats
from biofuse_pcg.segmentation import HeartSounds, salience

GATE = Path(__file__).with_name("gate.npz")
#: What the gate may take a recording for, beside a heart's sound.
REFUSALS = {
    "noise": (
        "no_heartbeat",
        "No pair of heart sounds stands out. Hold the stethoscope still, over the heart.",
    ),
    "sound": ("not_heart_sound", "It sounds like speech, music or knocks. Record on bare skin, in quiet."),
    "wave": ("not_heart_sound", "It looks like an ECG or a pulse, not heart sounds. Check the channel."),
}
#: The log odds that the gate must give a heart. Of the held-out children's recordings, 2% have less.
_LEAST_ODDS = 2.0
FEWEST_BEATS = 3
#: How far S1 and S2 rise above the quiet part of the cycle, in nepers.
_LEAST_RISE, _CLEAR_RISE = 0.55, 2.2
#: How closely the typical cycle's envelope follows the others'.
_LEAST_REGULARITY, _FULL_REGULARITY = 0.25, 0.9


class Clarity(NamedTuple):
    """How plainly some beats show in an envelope."""

    first_rise: float
    second_rise: float
    regularity: float

    @classmethod
    def of(cls, envelope: Floats, beats: HeartSounds) -> "Clarity":
        if len(beats.first) < FEWEST_BEATS:
            return cls(0, 0, 0)
        level = np.log(envelope + 0.05)
        first, second = np.median(level[[beats.first, beats.second]], axis=1) - np.quantile(level, 0.3)
        offsets = np.arange(round(beats.cycle * ENVELOPE_RATE)) - ENVELOPE_RATE // 7
        cycles = _standardised(salience(envelope).take(beats.first[:, None] + offsets, mode="clip"))
        others = _standardised(cycles.sum(axis=0) - cycles)
        return cls(first, second, np.median((others * cycles).mean(axis=1)))

    @property
    def quality(self) -> float:
        """From 0, for beats that do not stand out, to 1."""
        rises = self.first_rise, self.second_rise
        height = np.interp(sum(rises) / 2, (_LEAST_RISE, _CLEAR_RISE), (0, 1)) * (min(rises) >= _LEAST_RISE)
        regular = np.interp(self.regularity, (_LEAST_REGULARITY, _FULL_REGULARITY), (0, 1))
        return float(np.sqrt(height * regular))


def traits(wave: Floats, features: Features, clarity: Clarity) -> Floats:
    """What the gate reads. An ECG or a pulse is lopsided, where a sound swings both ways alike."""
    swings = (wave - ndimage.uniform_filter1d(wave, RATE // 4))[: len(wave) // (2 * RATE) * 2 * RATE]
    swings = _standardised(swings.reshape(-1, 2 * RATE))
    skew, kurtosis = (np.median((swings * swings * more).mean(axis=1)) for more in (swings, swings * swings))
    picture, spectrum = features["picture"].astype(np.float64), features["spectrum"].astype(np.float64)
    levels, peaks = picture.mean(axis=1), spectrum - ndimage.median_filter(spectrum, 9, mode="nearest")
    course = (picture - levels[:, None]).reshape(3, 6, -1, 2).mean(axis=(1, 3))
    sizes = np.log(np.concatenate([picture.std(axis=1), features["timing"], [kurtosis, peaks.std()]]) + 0.01)
    return np.concatenate([clarity, abs(skew), peaks.max(), sizes, levels - levels.max(), course], axis=None)


def check(wave: Floats, features: Features, clarity: Clarity) -> None:
    gate = _gate()
    hidden = np.maximum(np.append(traits(wave, features, clarity), 1) @ gate["hidden"], 0)
    heart, *others = np.append(hidden, 1) @ gate["output"]
    if heart - np.logaddexp.reduce(others) < _LEAST_ODDS:
        raise UnusableSampleError(*list(REFUSALS.values())[np.argmax(others)])
    if not clarity.quality:
        raise UnusableSampleError(*REFUSALS["noise"])


@cache
def _gate() -> dict[str, Floats]:
    with np.load(GATE) as file:
        return dict(file)


def _standardised(rows: Floats) -> Floats:
    return np.asarray((rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + 1e-30))
