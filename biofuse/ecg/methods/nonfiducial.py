"""Features that need no landmarks: spectra, phase space, empirical modes and strings (survey)."""

import numpy as np
from scipy.fft import dct, irfft, next_fast_len, rfft, rfftfreq
from scipy.linalg import solve_toeplitz
from scipy.ndimage import gaussian_filter
from scipy.signal import hilbert, welch
from scipy.spatial.distance import pdist, squareform

from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.arrays import TINY, Array, column, slope, spread_evenly, stretched, zero_to_one
from biofuse.ecg.methods.estimators import Feature, JointFeature, library
from biofuse.ecg.methods.fiducial import hamming_frames, heart_axes


class Autocorrelation(Feature):
    """The normalised autocorrelation at so many `lags` from 0 (survey, equation 2), by default 240 ms."""

    lags: int = 60

    def _describe(self, rows: Array) -> Array:
        return _autocorrelation(rows, self.lags)


class LpcSpectrum(Feature):
    """The log spectrum of a linear predictor of this `order` (Loong; survey, equations 3 and 4).

    It keeps the first `points` of a transform of this `length`. Departure: white noise of `floor` times the
    power is assumed, or the band that the front end emptied makes the Levinson-Durbin recursion singular.
    """

    order: int = 40
    points: int = 40
    length: int = 256
    floor: float = 1e-4

    def _describe(self, rows: Array) -> Array:
        lags = _autocorrelation(rows, self.order + 1)
        lags[:, 0] = 1 + self.floor
        weights = np.array([solve_toeplitz(own[:-1], own[1:]) for own in lags])
        error = lags[:, 0] - np.vecdot(weights, lags[:, 1:])
        response = rfft(np.column_stack([np.ones(len(rows)), -weights]), self.length)[:, : self.points]
        return np.asarray(np.log(column(error) / np.abs(response) ** 2))


class Mfcc(Feature):
    """The first `coefficients` of the cepstrum of so many mel `filters` (Aghakabi, Zokaee).

    Departures: the band powers of each Hamming `frame` are averaged before the logarithm, so a row gives one
    vector, and the filters stop at `high` Hz, as the front end does. So low, the mel scale is almost linear.
    """

    coefficients: int = 16
    filters: int = 24
    frame: int = 256
    high: float = 42.0
    fs: float = RATE

    def _describe(self, rows: Array) -> Array:
        power = (np.abs(rfft(hamming_frames(rows, self.frame, self.frame // 4))) ** 2).mean(axis=1)
        edges = 700 * np.expm1(np.linspace(0, np.log1p(self.high / 700), self.filters + 2))
        hz = rfftfreq(self.frame, 1 / self.fs)
        bank = np.array([np.interp(hz, edges[at : at + 3], [0, 1, 0]) for at in range(self.filters)])
        return np.asarray(dct(10 * np.log10(power @ bank.T + TINY), norm="ortho")[:, : self.coefficients])


def _autocorrelation(rows: Array, lags: int) -> Array:
    length = next_fast_len(rows.shape[1] + lags, real=True)
    sums = irfft(np.abs(rfft(rows, length)) ** 2, length)[:, :lags]
    return np.asarray(sums / (sums[:, :1] + TINY))


#: The QRS complex crosses several cells between two samples.
_POINTS_PER_SAMPLE = 8
#: The radii between which the correlation sum is read, as shares of the attractor's size.
_RADII = np.geomspace(0.02, 0.15, 6)
_MOST_POINTS = 500


class PhaseSpace(Feature):
    """The `cells` of a cube that (s(t), s(t + d), s(t + 2d)) visits, for a `delay` in samples (Fang).

    Departure: the grid gets a `blur` of so many cells, so that near paths overlap. Zero gives the paper's.
    """

    delay: int = 5
    cells: int = 30
    blur: float = 1.0

    def _describe(self, rows: Array) -> Array:
        return _visited(_embedded(zero_to_one(rows), self.delay, 3), self.cells, self.blur)


class LeadPhaseSpace(JointFeature):
    """`PhaseSpace`, with its `cells` and `blur`, on the three axes of the `leads`' heart vector (Fang).

    With fewer than three leads, copies of the first at this `delay` make up the number.
    """

    leads: tuple[str, ...] = ()
    delay: int = 5
    cells: int = 30
    blur: float = 1.0

    def _describe(self, rows: Array) -> Array:
        axes = zero_to_one(heart_axes(rows, self.leads))
        delayed = _embedded(axes[:, 0], self.delay, 4 - axes.shape[1])
        return _visited(np.hstack([delayed, axes[:, 1:, : delayed.shape[2]]]), self.cells, self.blur)


class Chaos(Feature):
    """Correlation dimension, largest Lyapunov exponent per sample, and RMS, of each row (Chen).

    The paper's `delay` is 20 samples, in two `dimensions`. The first is Grassberger and Procaccia's, and the
    exponent Rosenstein's over `horizon` samples. Departure: both use at most 500 of the path's points.
    """

    delay: int = 20
    dimensions: int = 2
    horizon: int = 5

    def _describe(self, rows: Array) -> Array:
        paths = _embedded(zero_to_one(rows), self.delay, self.dimensions)
        measures = [self._invariants(path.T) for path in paths]
        return np.column_stack([measures, np.sqrt((rows**2).mean(axis=1))])

    def _invariants(self, path: Array) -> tuple[float, float]:
        starts = spread_evenly(max(2, len(path) - self.horizon), _MOST_POINTS)
        distances = pdist(path.take(starts, axis=0, mode="clip"))
        near = [np.count_nonzero(distances < radius) + TINY for radius in _RADII]
        apart = squareform(distances)
        apart[np.abs(column(starts) - starts) <= self.delay] = np.inf  # a neighbour in time is no return
        steps = column(np.arange(self.horizon + 1))
        own, other = (
            path.take(points + steps, axis=0, mode="clip")
            for points in (starts, starts[apart.argmin(axis=1)])
        )
        divergence = np.log(np.linalg.norm(own - other, axis=2) + TINY).mean(axis=1)
        return np.polyfit(np.log(_RADII), np.log(near), 1)[0], np.polyfit(steps[:, 0], divergence, 1)[0]


def _embedded(rows: Array, delay: int, dimensions: int) -> Array:
    """(rows, dimensions, points)"""
    points = np.arange(max(1, rows.shape[1] - (dimensions - 1) * delay))
    return np.asarray(rows.take(column(delay * np.arange(dimensions)) + points, axis=1, mode="clip"))


def _visited(paths: Array, cells: int, blur: float) -> Array:
    grids = np.zeros((len(paths), cells, cells, cells))
    for grid, path in zip(grids, paths, strict=True):
        fine = stretched(path, 0, path.shape[1] - 1, _POINTS_PER_SAMPLE * path.shape[1])
        grid[tuple(np.minimum(fine * cells, cells - 1).astype(np.intp))] = 1
    return np.asarray(gaussian_filter(grids, blur, axes=(1, 2, 3), truncate=2).reshape(len(paths), -1))


_SIFTINGS = 3
_FEWEST_SAMPLES = 8


def decompose(row: Array, modes: int) -> Array:
    """(`modes`, samples), fastest first. The last is all that the others leave, so they add up to the row.

    Departure: each mode is sifted a fixed few times. That bounds the cost, and gives modes that mean the same
    from one beat to the next.
    """
    found = np.zeros((modes, len(row)))
    if modes > 1 and len(row) >= _FEWEST_SAMPLES:
        sifter = library("PyEMD").EMD(FIXE=_SIFTINGS)
        sifter.emd(np.array(row), max_imf=modes - 1)
        found[: len(sifter.imfs)] = sifter.imfs
    found[-1] = row - found[:-1].sum(axis=0)
    return found


class HilbertSpectrum(Feature):
    """The amplitude of the `modes`, in cells of `times` by `bands` up to `high` Hz (Kouchaki, Zhao)."""

    modes: int = 3
    times: int = 24
    bands: int = 4
    high: float = 40.0
    fs: float = RATE

    def _describe(self, rows: Array) -> Array:
        analytic = hilbert(np.array([decompose(row, self.modes) for row in rows]))
        hz = slope(np.unwrap(np.angle(analytic))) * self.fs / (2 * np.pi)
        # Each sample is shared between the two nearest cells on each axis.
        in_band = _shares(np.clip(hz / self.high, 0, 1), self.bands)
        in_time = _shares(np.linspace(0, 1, rows.shape[1]), self.times)
        spectrum = in_time.T @ (np.abs(analytic)[..., None] * in_band).sum(axis=1)
        return np.asarray(spectrum.reshape(len(rows), -1))


class SlowestMode(Feature):
    """The slowest of so many `modes` alone, which Kouchaki found to carry most of the identity."""

    modes: int = 2

    def _describe(self, rows: Array) -> Array:
        return np.array([decompose(row, self.modes)[-1] for row in rows])


class EnsembleModeSpectra(Feature):
    """The first `bins` of Welch's amplitude spectrum of the `modes`, averaged over noisy `trials` (Zhao).

    `noise` is a share of the row's deviation. Departure: it comes in opposite pairs, so few trials cancel it.
    """

    modes: int = 4
    trials: int = 6
    noise: float = 0.1
    bins: int = 24
    random_state: int = 0

    def _describe(self, rows: Array) -> Array:
        random = np.random.default_rng(self.random_state)
        draws = random.normal(size=(max(1, self.trials // 2), rows.shape[1]))
        noises = self.noise * np.vstack([draws, -draws])
        trials = ((row + row.std() * noise for noise in noises) for row in rows)
        modes = np.array([[decompose(trial, self.modes) for trial in of_row] for of_row in trials])
        power = welch(modes.mean(axis=1), nperseg=min(128, rows.shape[1]), nfft=128)[1]
        return np.asarray(np.sqrt(power[..., : self.bins]).reshape(len(rows), -1))


def _shares(places: Array, cells: int) -> Array:
    return np.asarray(np.maximum(1 - np.abs(places[..., None] * (cells - 1) - np.arange(cells)), 0))


class Symbols(Feature):
    """Each row quantised over its own range to at most 8 `bits`, for `CrossParsing` (survey: Coutinho)."""

    bits: int = 8

    def _describe(self, rows: Array) -> Array:
        return np.asarray(np.rint(zero_to_one(rows) * (2**self.bits - 1)))
