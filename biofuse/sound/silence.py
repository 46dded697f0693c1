"""Tells a muted or unplugged microphone from a quiet sound, whatever the unit of the samples."""

import numpy as np

#: An idle converter wanders over a few of its steps, and any usable sound spans dozens.
_MOST_LEVELS = 12
_SAMPLES_LOOKED_AT = 20_000
_FULL_SCALE = 0.5


def is_near_silence(values: np.ndarray) -> bool:
    """Say whether one channel's `values`, not yet resampled, take a dozen levels at most and are not loud."""
    # Most sounds show more levels than that in a sample of their values, which saves sorting them all.
    if len(np.unique(values[:: len(values) // _SAMPLES_LOOKED_AT + 1])) > _MOST_LEVELS:
        return False
    levels = np.unique(values)
    is_square = len(levels) == 2 and levels[0] <= -_FULL_SCALE and levels[1] >= _FULL_SCALE
    return len(levels) <= _MOST_LEVELS and not is_square
