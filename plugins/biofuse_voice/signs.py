"""Statistics of a recording that noise, echoes, other voices and codecs change, whoever is speaking."""

import numpy as np
from numpy.typing import NDArray

from biofuse_voice.frames import Floats

_LEVEL_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.95])
#: The background fills the quietest frames first, so frames are summed up in so many ranks of loudness.
_RANKS = 4
_COARSE_CEPSTRA = 4


def frame_signs(
    packed: NDArray[np.int8], frames: Floats, expected: Floats, log_likelihoods: Floats, counts: Floats
) -> Floats:
    """From cepstra, their `frames` with slopes, what the sounds expect of those, and each sound's frames."""
    order, width = np.argsort(frames[:, 0], kind="stable"), packed.shape[1]
    ranked = order[len(order) % _RANKS :].reshape(_RANKS, -1)
    groups = [0, 1, 3, 8, 16, width // 2 + 9, width, width + 1, width + 8]
    signs = [
        log_likelihoods[ranked].mean(axis=1),
        frames[order[(_LEVEL_QUANTILES * len(order)).astype(int)], 0],
    ]
    for values in (frames[ranked], (frames - expected)[ranked]):
        powers = np.einsum("rij,rij->rj", values, values) / ranked.shape[1] + 1e-4
        signs += [values[..., :_COARSE_CEPSTRA].mean(axis=1), np.log(np.add.reduceat(powers, groups, axis=1))]
        signs.append(np.log(powers.mean(axis=0)))
    use = counts / len(frames)
    signs += [packed.mean(axis=0), np.sqrt(use), np.log(use @ use)]
    return np.concatenate(signs, axis=None, dtype=np.float32)


def offset_signs(offsets: Floats) -> Floats:
    """From offsets shaped (sounds, directions): how large they are, and how they spread over both."""
    power = offsets * offsets + 1e-9
    shares = power / power.sum()
    by_sound, by_direction = shares.sum(axis=1), shares.sum(axis=0)
    return np.log([power.sum(), by_sound @ by_sound, by_direction @ by_direction, *by_direction])
