"""A waveform as the coefficients of a simpler curve (survey, "Morphological features")."""

import numpy as np
from numpy.polynomial import hermite, legendre
from scipy.special import factorial

from biofuse.ecg.methods.arrays import Array, column, stretched, values_at, zero_to_one
from biofuse.ecg.methods.estimators import Feature

_POINTS_PER_PULSE = 64


class Legendre(Feature):
    """The least-squares Legendre coefficients of each row, laid over -1 to 1 (Khalil and Sufi)."""

    def __init__(self, degree: int = 12) -> None:
        self.degree = degree

    def _describe(self, rows: Array) -> Array:
        return _fitted(rows, legendre.legvander(np.linspace(-1, 1, rows.shape[1]), self.degree))


class Hermite(Feature):
    """Least-squares coefficients of orthonormal Hermite functions (Li), laid over -`reach` to `reach`.

    Departure: the functions' width is fixed, not fitted to each beat, so that beats share one basis.
    """

    def __init__(self, degree: int = 15, reach: float = 5.0) -> None:
        self.degree = degree
        self.reach = reach

    def _describe(self, rows: Array) -> Array:
        times, orders = np.linspace(-self.reach, self.reach, rows.shape[1]), np.arange(self.degree + 1)
        norms = np.sqrt(2.0**orders * factorial(orders) * np.sqrt(np.pi))
        return _fitted(rows, hermite.hermvander(times, self.degree) * column(np.exp(-(times**2) / 2)) / norms)


class FirstOrder(Feature):
    """The heights of the best first-order spline on evenly spaced knots (Tsao)."""

    def __init__(self, knots: int = 48) -> None:
        self.knots = knots

    def _describe(self, rows: Array) -> Array:
        places = np.linspace(0, self.knots - 1, rows.shape[1])
        return _fitted(rows, np.maximum(1 - np.abs(column(places) - np.arange(self.knots)), 0))


class PiecewiseLinear(Feature):
    """The corners of a piecewise-linear outline: their places from 0 to 1, then their heights (Jun Shen).

    The point farthest from the outline becomes the next corner. Departure: the number of corners is fixed,
    so that outlines compare as vectors.
    """

    def __init__(self, corners: int = 8) -> None:
        self.corners = corners

    def _describe(self, rows: Array) -> Array:
        samples = np.arange(rows.shape[1])
        corners = np.tile([0, samples[-1]], (len(rows), 1))
        while corners.shape[1] < self.corners:
            outlines = [np.interp(samples, own, row[own]) for row, own in zip(rows, corners, strict=True)]
            corners = np.sort(np.column_stack([corners, np.abs(rows - outlines).argmax(axis=1)]))
        return np.hstack([corners / max(1, samples[-1]), values_at(rows, corners)])


class PulseActiveRatio(Feature):
    """In each period of a triangular wave, the share of the time that the row lies above it (Safie).

    The triangle rises from the row's lowest value to `modulation` times its range. Departure: the ratio is to
    the whole period, not to the inactive time, which may be zero.
    """

    def __init__(self, periods: int = 49, modulation: float = 1.0) -> None:
        self.periods = periods
        self.modulation = modulation

    def _describe(self, rows: Array) -> Array:
        fine = stretched(zero_to_one(rows), 0, rows.shape[1] - 1, self.periods * _POINTS_PER_PULSE)
        phase = (np.arange(_POINTS_PER_PULSE) + 0.5) / _POINTS_PER_PULSE
        above = fine.reshape(len(rows), self.periods, -1) - self.modulation * (1 - np.abs(2 * phase - 1))
        # A point near a crossing counts in part, so the ratio does not move in steps.
        step = 2 * self.modulation / _POINTS_PER_PULSE
        return np.asarray(np.clip(above / step + 0.5, 0, 1).mean(axis=2))


def _fitted(rows: Array, basis: Array) -> Array:
    return np.asarray(rows @ np.linalg.pinv(basis).T)
