"""The QRS complex's fine detail, which lies above the band that the encoders see.

It is a weak trait alone, but it hardly changes with the heart rate. A slow or filtered recorder has none.
A lead's detail is its complex's spectrum, as real and imaginary parts. Its length, from 0 to 1, says how
much of it is the heart's own and not noise.
"""

from functools import lru_cache, reduce
from math import isfinite, sqrt

import numpy as np

from biofuse.ecg.analysis import Analysis
from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import LOW_PASS_EDGE_HZ, MAINS_HZ, RATE, Floats

_HZ = np.arange(36, 109, 6)
WIDTH = 2 * len(_HZ)
_SLOWEST_RATE = 240
#: Seconds from the middle of the complex. Mains hum is measured between these, and subtracted.
_COMPLEX, _FLANKS = 0.07, 0.18
_MIDDLE = -int(BEAT_OFFSETS[0])
_QRS_BEFORE, _QRS_AFTER = slice(_MIDDLE - 20, _MIDDLE + 20), slice(_MIDDLE - 19, _MIDDLE + 21)
_QRS_SECONDS = (BEAT_OFFSETS[_QRS_BEFORE] + 0.5) / RATE
_TURNS = (2j * np.pi * _HZ).astype(np.complex64)
#: Sums the whole band, and its part above the encoders'.
_BANDS = np.column_stack([np.ones(WIDTH), np.repeat(LOW_PASS_EDGE_HZ[1] < _HZ, 2)])
#: With less than this share of its power above the encoders' band, the detail is only a filter's ringing.
_LEAST_SHARE = 0.3
#: Two captures' complexes are tried at these lags.
_LAGS = np.exp(_TURNS * np.arange(-6, 7, 2, dtype=np.float32)[:, None, None] / 1000)
_TINY = 1e-30


def qrs_detail(analysis: Analysis, fs: float) -> tuple[Floats, float]:
    """A row for each lead, and the tallest lead's QRS height in the recording's own unit."""
    beats = analysis.beats
    exact = (beats.positions + beats.shifts)[beats.kept] * (fs / RATE)
    nearest, count = (exact + 0.5).astype(np.intp), len(exact)
    offsets, inner, transform = _transform(round(fs))
    cuts = analysis.columns.T.take(nearest[:, None] + offsets, axis=1, mode="clip").astype(float, copy=False)
    total = np.add.reduce(cuts, axis=1)
    if not isfinite(np.add.reduce(total, axis=None)):  # a beat with a gap in it counts as flat
        cuts = np.where(np.isfinite(cuts).all(axis=2, keepdims=True), cuts, 0)
        total = np.add.reduce(cuts, axis=1)
    height = max(max(lead) - min(lead) for lead in total[:, inner].tolist()) / count
    if fs < _SLOWEST_RATE or not height:
        return np.zeros((len(cuts), WIDTH), np.float32), height

    # Each beat is moved onto the exact position, and each lead onto the middle of its own complex.
    steps = beats.average[:, _QRS_AFTER] - beats.average[:, _QRS_BEFORE]
    middles = np.vecdot(steps * _QRS_SECONDS, steps) / (np.vecdot(steps, steps) + _TINY)
    late = (exact - nearest) / fs + middles[:, None]
    spectra = (cuts @ transform / height).view(complex) * np.exp(late[..., None] * _TURNS)
    total, each = np.add.reduce(spectra, axis=1).view(float), spectra.view(float).reshape(len(cuts), -1)
    powers = zip(*(total**2 @ _BANDS).T.tolist(), np.vecdot(each, each).tolist(), strict=True)
    gains = [_trust(whole, above, apart, count) / sqrt(whole + _TINY) for whole, above, apart in powers]
    return (total * np.array(gains)[:, None]).astype(np.float32), height


def _trust(whole: float, above: float, apart: float, beats: int) -> float:
    """From the power of the beats' sum, its part above the encoders' band, and the sum of their powers."""
    noise = (beats * apart - whole) / (beats - 1)
    return max(1 - noise / (whole + _TINY), 0) * min(above / (whole + _TINY) / _LEAST_SHARE, 1)


def detail_products(left: Floats, right: Floats) -> Floats:
    """From (leads, captures, `WIDTH`): each pair's products at the best lag, in either polarity, summed."""
    each = [np.abs(_lagged(ours) @ theirs.T).max(axis=0) for ours, theirs in zip(left, right, strict=True)]
    total: Floats = reduce(np.add, each)
    return total


def merged_detail(details: Floats) -> Floats:
    """The mean of one lead's details in several captures, each aligned with the clearest."""
    trust, lagged = np.linalg.norm(details, axis=1), _lagged(details)
    products = lagged @ details[trust.argmax()]
    best = np.abs(products).argmax(axis=0), np.arange(len(details))
    total = np.sign(products[best]) @ lagged[best]
    merged: Floats = total * (trust.max() / (np.linalg.norm(total) + np.float32(_TINY)))
    return merged


def _lagged(details: Floats) -> Floats:
    lagged: Floats = (details.view(np.complex64) * _LAGS).view(np.float32)
    return lagged


@lru_cache(maxsize=32)
def _transform(fs: int) -> tuple[np.ndarray, slice, np.ndarray]:
    """The samples around a beat, the complex among them, and the matrix that gives its slope's spectrum."""
    offsets = np.arange(-round(_FLANKS * fs), round(_FLANKS * fs) + 1)
    seconds = (offsets[1:] - 0.5) / fs
    taper = np.cos(np.pi / 2 * np.minimum(np.abs(seconds) / _COMPLEX, 1))
    spectrum = (taper[:, None] * np.exp(-seconds[:, None] * _TURNS.astype(np.complex128))).view(float)
    hum = np.exp(2j * np.pi * seconds[:, None] * np.outer((1, 2), MAINS_HZ).ravel()).view(float)
    flanks = np.sin(np.pi * np.maximum(np.abs(seconds) - _COMPLEX, 0) / (_FLANKS - _COMPLEX))
    spectrum -= (np.linalg.pinv(hum * flanks[:, None], rcond=1e-2) * flanks).T @ (hum.T @ spectrum)
    flank = round((_FLANKS - _COMPLEX) * fs)
    return offsets, slice(flank, -flank), -np.diff(spectrum, axis=0, prepend=0, append=0)
