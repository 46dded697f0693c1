"""A waveform in frequency, or in time and frequency (survey, "Morphological features")."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, irfft, rfft, rfftfreq
from scipy.signal import get_window

from biofuse.ecg.methods.arrays import Array
from biofuse.ecg.methods.estimators import Feature, library


class Dct(Feature):
    """The first coefficients of the orthonormal discrete cosine transform (Plataniotis, Fattah, Hou)."""

    def __init__(self, coefficients: int | None = None) -> None:
        self.coefficients = coefficients

    def _describe(self, rows: Array) -> Array:
        return np.asarray(dct(rows, norm="ortho")[:, : self.coefficients])


class Dft(Feature):
    """The real parts, then the imaginary parts, of the discrete Fourier transform."""

    def _describe(self, rows: Array) -> Array:
        spectrum = rfft(rows, norm="ortho")
        return np.hstack([spectrum.real, spectrum.imag])


class Wavelet(Feature):
    """Discrete wavelet coefficients, coarsest first: "haar" (Chiu), "db4" (Ye), "bior3.5" (Yao and Wan).

    `skip` leaves out so many of the finest levels, which hold little at 250 Hz after the front end.
    """

    def __init__(self, wavelet: str = "db4", levels: int = 4, skip: int = 1) -> None:
        self.wavelet = wavelet
        self.levels = levels
        self.skip = skip

    def _describe(self, rows: Array) -> Array:
        smooth, details = np.array(rows), []
        for _ in range(self.levels):  # wavedec warns when the edges reach every level, as a beat's do
            smooth, detail = library("pywt").dwt(smooth, self.wavelet, "periodization")
            details.append(detail)
        return np.hstack([smooth, *reversed(details[self.skip :])])


class Stft(Feature):
    """The log spectrogram of each row, frame after frame, under a Hamming window (Odinaka).

    The defaults are 64 ms frames and the bins up to 47 Hz. Departure: frames step by 16 ms, not 10.
    """

    def __init__(self, frame: int = 16, step: int = 4, bins: int = 4, floor: float = 0.1) -> None:
        self.frame = frame
        self.step = step
        self.bins = bins
        self.floor = floor

    def _describe(self, rows: Array) -> Array:
        spectra = np.abs(rfft(hamming_frames(rows, self.frame, self.step)))[..., : self.bins]
        return np.asarray(np.log(spectra + self.floor).reshape(len(rows), -1))


class HighFrequency(Feature):
    """What lies between 40 and 300 Hz in each of the `wideband_beats` (Tashiro).

    A recorder that samples below 600 Hz, or filters, supplies only part of that band.
    """

    def __init__(self, low: float = 40.0, high: float = 300.0, fs: float = 1000.0) -> None:
        self.low = low
        self.high = high
        self.fs = fs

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
