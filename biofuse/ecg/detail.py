"""The QRS complex's fine detail, which lies above the band that the encoders see.

It is a weak trait alone, but it hardly changes with the heart rate. A slow or filtered recorder has none.
A lead's detail is its complex's spectrum, as real and imaginary parts. Its length, from 0 to 1, says how
much of it is the heart's own and not noise.
"""

from functools import lru_cache, reduce

import numpy as np

from biofuse.ecg.analysis import Analysis
from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import LOW_PASS_EDGE_HZ, MAINS_HZ, RATE, Floats

_HZ = np.arange(36, 109, 6)
WIDTH = 2 * len(_HZ)
_SLOWEST_RATE = 240
#: Seconds from the middle of the complex. Mains hum is measured between these, and subtracted.
_COMPLEX, _FLANKS = 0.07, 0.18
_QRS = np.arange(-20, 21)
_TURNS = (2j * np.pi * _HZ).astype(np.complex64)
_ABOVE_ENCODER = np.repeat(LOW_PASS_EDGE_HZ[1] < _HZ, 2).astype(np.float32)
#: With less than this share of its power above the encoders' band, the detail is only a filter's ringing.
_LEAST_SHARE = 0.3
#: Two captures' complexes are tried at these lags.
_LAGS = np.exp(_TURNS * np.arange(-6, 7, 2, dtype=np.float32)[:, None, None] / 1000)
_TINY = 1e-30


def qrs_detail(analysis: Analysis, fs: float) -> tuple[Floats, float]:
    """A row for each lead, and the tallest lead's QRS height in the recording's own unit."""
    beats = analysis.beats
    times = (beats.positions + beats.shifts)[beats.kept] / RATE
    nearest = np.rint(times * fs).astype(np.intp)
    offsets, transform = _transform(round(fs))
    cuts = analysis.columns.T.take(nearest[:, None] + offsets, axis=1, mode="clip").astype(np.float64)
    cuts -= cuts[..., :1]
    cuts[np.isnan(cuts)] = 0
    inner = cuts[..., np.abs(offsets) < _COMPLEX * fs].mean(axis=1)
    height = float((inner.max(axis=1) - inner.min(axis=1)).max())
    if fs < _SLOWEST_RATE or not height:
        return np.zeros((len(cuts), WIDTH), np.float32), height

    energy = np.diff(beats.average[:, _QRS - BEAT_OFFSETS[0]]) ** 2
    middles = energy @ (_QRS[1:] - 0.5) / (energy.sum(axis=1) + _TINY) / RATE
    late = times - nearest / fs + middles[:, None]
    spectra = ((cuts @ transform / height).view(np.complex128) * np.exp(late[..., None] * _TURNS)).view(float)
    mean = spectra.mean(axis=1)
    power = np.vecdot(mean, mean) + _TINY
    noise = (np.vecdot(spectra, spectra).mean(axis=1) - power) / (len(times) - 1)
    share = mean**2 @ _ABOVE_ENCODER / power
    trust = np.clip(1 - noise / power, 0, 1) * np.minimum(share / _LEAST_SHARE, 1)
    return (mean * (trust / np.sqrt(power))[:, None]).astype(np.float32), height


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
def _transform(fs: int) -> tuple[np.ndarray, np.ndarray]:
    """The samples around a beat, and the matrix that takes them to the spectrum of the complex's slope."""
    offsets = np.arange(-round(_FLANKS * fs), round(_FLANKS * fs) + 1)
    seconds = (offsets[1:] - 0.5) / fs
    taper = np.cos(np.pi / 2 * np.minimum(np.abs(seconds) / _COMPLEX, 1))
    spectrum = (taper[:, None] * np.exp(-seconds[:, None] * _TURNS.astype(np.complex128))).view(float)
    hum = np.exp(2j * np.pi * seconds[:, None] * np.outer((1, 2), MAINS_HZ).ravel()).view(float)
    flanks = np.sin(np.pi * np.maximum(np.abs(seconds) - _COMPLEX, 0) / (_FLANKS - _COMPLEX))
    spectrum -= (np.linalg.pinv(hum * flanks[:, None], rcond=1e-2) * flanks).T @ (hum.T @ spectrum)
    return offsets, -np.diff(spectrum, axis=0, prepend=0, append=0)
