"""Pieces of the beat as features in themselves."""

import numpy as np
from scipy.fft import rfft

from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.arrays import Array, between, centred, slope, unit
from biofuse.ecg.methods.delineation import CENTRE
from biofuse.ecg.methods.estimators import Feature, JointFeature
from biofuse.ecg.methods.segments import Marked, MarkedFeature
from biofuse.errors import InputError


class Span(Feature):
    """A beat's samples between two times, in seconds from its QRS complex, less their mean."""

    def __init__(self, start: float = -0.24, stop: float = 0.42, fs: float = RATE) -> None:
        self.start = start
        self.stop = stop
        self.fs = fs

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
    """One delineated wave, "P", "QRS", "T" or "PQRST", stretched to a fixed number of points."""

    def __init__(self, wave: str = "QRS", points: int = 32) -> None:
        self.wave = wave
        self.points = points

    def _measure(self, beats: Marked) -> Array:
        return beats.wave(self.wave, self.points)


class WaveSpectra(MarkedFeature):
    """The magnitude spectra of delineated waves (survey: Saechia for all three, Hou for the QRS complex).

    Each wave is padded to half a second, so the bins are 2 Hz apart whatever it lasts.
    """

    def __init__(self, waves: tuple[str, ...] = ("P", "QRS", "T"), bins: int = 20) -> None:
        self.waves = waves
        self.bins = bins

    def _measure(self, beats: Marked) -> Array:
        samples = beats.levelled()
        alone = (samples * between(samples, *beats.bounds(wave)) for wave in self.waves)
        return np.hstack([np.abs(rfft(wave, RATE))[:, : 2 * self.bins : 2] for wave in alone])


class Derivatives(Feature):
    """Each row, then its derivatives, each of unit length: the terms of Wübbeler's distance (survey)."""

    def __init__(self, order: int = 2) -> None:
        self.order = order

    def _describe(self, rows: Array) -> Array:
        terms = [rows]
        for _ in range(self.order):
            terms.append(slope(terms[-1]))
        return np.hstack([unit(term) for term in terms])


class HeartVector(JointFeature):
    """The path of the heart's dipole: its x, y and z one after another (survey: Wübbeler, Fang, Singh).

    Frank's leads are used as they are. Otherwise x and y come from I and II by Einthoven's triangle, and z,
    a departure, is V2 reversed. With none of these, the first three leads stand in.
    """

    def __init__(self, leads: tuple[str, ...] = ()) -> None:
        self.leads = leads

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
