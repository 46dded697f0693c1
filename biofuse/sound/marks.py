"""Replay marks for any sound, after the audio fingerprints of Haitsma and Kalker (2002).

A mark says only whether each narrow band gained or lost on its neighbour from one moment to the next. That
outlasts codecs, filters and noise, differs each time the sound is made, and cannot be played.

A fresh sound is sought at every speed, forwards and backwards. A quick pass over one-second patches picks the
few likeliest pairs of a speed and an earlier mark, and those are then aligned frame by frame.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Bits = NDArray[np.uint8]
Mark = Mapping[str, Bits]
Floats = NDArray[np.float32]

_WINDOW_SECONDS, _HOPS_A_WINDOW = 0.256, 8
_BANDS = 33
_LAG = 2
_MOST_FRAMES, _FEWEST_FRAMES = 7500, 16
#: Each band's power is floored at this share of its mean over so many frames, which hides faint noise.
_FLOOR, _FLOOR_FRAMES = 0.1, 125
#: From three quarters to four thirds. Beyond these, neither a voice nor a heart still matches itself.
_SPEEDS = 1.025 ** np.arange(-12, 13)
#: Frames overlap, so every fourth holds most of what a second says.
_PATCH = np.arange(0, 32, 4)
_MOST_PATCHES, _CANDIDATES = 24, 6
#: The best of an unrelated mark's patches correlates by about this much.
_CHANCE = 0.15
#: In frames of perfect agreement: what only a copy gathers, and how much more for each frame that is sought.
_ENOUGH, _MORE_A_FRAME = 5.0, 1 / 60
#: In the same unit, the costs of a splice and of a slip by one frame.
_SPLICE, _SLIP = 2.0, 0.5
#: The splice costs that much in a mark of this many frames, and more where there are more places to jump to.
_USUAL_FRAMES = 125
#: However a sound repeats itself, only a copy keeps up this correlation.
_COPY = 0.45


def sound_mark(wave: np.ndarray, fs: float, hertz: tuple[float, float]) -> Bits:
    """Give the "bits" of a replay mark: 125 bytes a second, for the first four minutes of a `wave`.

    That is one channel at the rate `fs`, and `hertz` is the band in which its sound is strong.
    """
    return _bits(_levels(wave, fs, hertz, (1.0,))[:, 0])


def sound_variants(wave: np.ndarray, fs: float, hertz: tuple[float, float]) -> Bits:
    """Give a mark's "_variants": its bits before each change of speed, from three quarters to four thirds.

    `wave` is all that is matched, and `fs` should be three times the top of the band `hertz`, or more.
    """
    # With these margins the first and last moments fall in the middle of a window too.
    levels = _levels(np.pad(wave, round(_WINDOW_SECONDS * fs / 2)), fs, hertz, tuple(_SPEEDS))
    moments = np.arange(int(len(levels) * _SPEEDS[-1]))[:, None] / _SPEEDS
    before, beyond = np.divmod(moments.clip(max=len(levels) - 1), 1)
    pair = [levels[at.astype(np.intp), np.arange(len(_SPEEDS))] for at in (before, np.ceil(before + beyond))]
    bits = _bits(pair[0] + beyond[..., None].astype(np.float32) * (pair[1] - pair[0]))
    bits[moments[_LAG:] > len(levels) - 1] = 0
    return np.ascontiguousarray(bits.swapaxes(0, 1))


def same_sound(mark: Mark, earlier: Sequence[Mark], least: float) -> NDArray[np.bool_] | None:
    """Do `Modality.repeats` for a sound: find a second or more of an `earlier` one anywhere in this `mark`.

    Marks hold "bits", and this one "_variants" if other speeds are to be tried. `least` is the correlation
    that only a copy keeps up. It gives None for a mark of under a second.
    """
    if len(mark["bits"]) < _FEWEST_FRAMES:
        return None
    variants = mark.get("_variants", mark["bits"][None])
    heard = variants.any(axis=2).sum(axis=1).mean()
    return np.asarray(_agreement(variants, earlier, least) > _ENOUGH + _MORE_A_FRAME * heard)


def _agreement(sought: Bits, earlier: Sequence[Mark], least: float) -> NDArray[np.float64]:
    forwards = _signs(sought)
    variants = np.concatenate([forwards, -forwards[:, ::-1]])
    patches = _spread_patches(variants)
    likeness = np.array([_likeness(patches, _signs(other["bits"])) for other in earlier])
    best = np.argsort(-likeness, axis=None)[:_CANDIDATES]
    marks, speeds = np.unravel_index(best, likeness.shape)
    known = {at: _signs(earlier[at]["bits"]) for at in marks}
    usual = {at: max(least, min(_recurrence(signs), _COPY)) for at, signs in known.items()}
    gathered = _align(variants[speeds], [known[at] for at in marks], np.array([usual[at] for at in marks]))
    agreement = np.zeros(len(earlier))
    np.maximum.at(agreement, marks, gathered)
    return agreement


def _levels(wave: np.ndarray, fs: float, hertz: tuple[float, float], speeds: tuple[float, ...]) -> Floats:
    """Log powers shaped (frames, speeds, bands), with each band where that speed would have moved it."""
    from scipy import fft, ndimage  # here, so that only a sound pays for importing them

    size = round(_WINDOW_SECONDS * fs)
    padded = np.pad(wave.astype(np.float32), (0, max(0, size - len(wave))))
    frames = sliding_window_view(padded, size)[:: size // _HOPS_A_WINDOW][:_MOST_FRAMES]
    weights = _band_weights(size, fs, hertz, speeds)
    spectra = fft.rfft(frames * np.hanning(size).astype(np.float32), 2 * size)[:, : weights.shape[1]]
    power = (weights @ (spectra.real**2 + spectra.imag**2).T).T
    floor = _FLOOR * ndimage.uniform_filter1d(power, _FLOOR_FRAMES, axis=0).clip(0)
    levels = np.log(power + floor + np.float32(1e-30))
    # Digital silence gets one level in every band, and so blank frames.
    levels[~frames.any(axis=1)] = 0
    return np.asarray(levels.reshape(len(frames), len(speeds), _BANDS))


@lru_cache(maxsize=8)
def _band_weights(size: int, fs: float, hertz: tuple[float, float], speeds: tuple[float, ...]) -> Any:
    """A sparse matrix that sums a spectrum, twice as fine as the window's, into each speed's bands."""
    from scipy import sparse

    edges = np.round(np.linspace(*hertz, _BANDS + 1) * size / fs).astype(int)
    bins = np.arange(edges[0], edges[-1])
    below, beyond = np.divmod(np.minimum(2 * np.outer(speeds, bins), size - 1), 1)
    rows = _BANDS * np.arange(len(speeds))[:, None] + np.searchsorted(edges, bins, "right") - 1
    places = np.append(rows, rows), np.append(below, below + 1).astype(np.intp)
    return sparse.csr_array((np.append(1 - beyond, beyond), places), dtype=np.float32)


def _bits(levels: Floats) -> Bits:
    tilt = np.diff(levels)
    return np.packbits(tilt[_LAG:] > tilt[:-_LAG], axis=-1)


def _signs(bits: Bits) -> Floats:
    """A blank frame becomes zeros, so that two silences do not agree."""
    signs = np.unpackbits(bits, axis=-1) * np.float32(2) - np.float32(1)
    signs[~bits.any(axis=-1)] = 0
    return signs


def _patches(signs: Floats, starts: NDArray[np.intp]) -> Floats:
    """A row for each start, scaled so that the product of two rows is their correlation."""
    rows = signs.take(starts[:, None] + _PATCH, axis=0, mode="clip").reshape(len(starts), -1)
    return np.asarray(rows / np.float32(np.sqrt(rows.shape[1])))


def _spread_patches(variants: Floats) -> Floats:
    """(variants, patches, signs): about one a second, spread over the frames that are not blank."""
    heard = variants[:, :, 0] != 0
    count = int(np.clip(np.ceil(heard.sum(axis=1).mean() / _PATCH[-1]), 1, _MOST_PATCHES))
    so_far = heard.cumsum(axis=1)
    ranks = np.linspace(1, np.maximum(so_far[:, -1] - _PATCH[-1], 1), count, axis=1)
    starts = (so_far[:, None] < ranks[..., None]).sum(axis=2)
    frames = np.minimum(starts[..., None] + _PATCH, heard.shape[1] - 1)
    rows = variants[np.arange(len(variants))[:, None, None], frames].reshape(len(variants), count, -1)
    return np.asarray(rows / np.float32(np.sqrt(rows.shape[2])))


def _likeness(patches: Floats, known: Floats) -> Floats:
    """For each variant, how much more its patches resemble some place in `known` than chance would have."""
    if not len(known):
        return np.zeros(len(patches), np.float32)
    places = _patches(known, np.arange(0, max(len(known) - _PATCH[-1], 1), 2))
    best = (places @ patches.reshape(-1, patches.shape[2]).T).max(axis=0).reshape(patches.shape[:2])
    # A longer mark has more places to be lucky in.
    return np.asarray(np.square((best - _CHANCE * (len(places) / 50) ** 0.1).clip(0)).sum(axis=1))


def _recurrence(known: Floats) -> float:
    """How closely a typical second of a sound returns later in it, as a heartbeat does.

    Another recording of the same heart resembles it just as much.
    """
    starts = np.arange(len(known) - _PATCH[-1])
    if not len(starts):
        return 0.0
    places, sampled = _patches(known, starts), starts[:: max(len(starts) // _MOST_PATCHES, 1)]
    elsewhere = np.abs(sampled[:, None] - starts) > _HOPS_A_WINDOW + _LAG
    return float(np.median((places[sampled] @ places.T * elsewhere).max(axis=1)))


def _align(sought: Floats, known: list[Floats], usual: NDArray[np.float64]) -> Floats:
    """For each pair, the most that any alignment gathers of correlation beyond the usual.

    An alignment may start and end anywhere, slip by a frame, and jump to another place, each at its cost.
    """
    stacked = np.zeros((len(known), max(map(len, known)) + 1, sought.shape[2]), np.float32)
    for rows, signs in zip(stacked, known, strict=True):
        rows[: len(signs)] = signs
    stride = 2
    gains = sought[:, ::stride, :, None] * np.float32(stride / sought.shape[2])
    costs = (stride * usual[:, None]).astype(np.float32)
    lengths = np.array([[max(len(signs), _USUAL_FRAMES)] for signs in known], np.float32)
    splices = _SPLICE * np.log(lengths) / np.float32(np.log(_USUAL_FRAMES))
    runs = np.full((len(known), stride + 1 + stacked.shape[1]), -np.inf, np.float32)
    best = np.full((len(known), 1), 0, np.float32)
    for step in range(gains.shape[1]):
        slipped = np.maximum(runs[:, : -stride - 1], runs[:, 2 : 1 - stride]) - _SLIP
        so_far = np.maximum(np.maximum(runs[:, 1:-stride], slipped), best - splices)
        runs[:, stride + 1 :] = so_far + (stacked @ gains[:, step])[:, :, 0] - costs
        best = np.maximum(best, runs.max(axis=1, keepdims=True))
    return best[:, 0]
