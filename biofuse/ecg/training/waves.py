"""Operations on averaged beats shaped (records, leads, samples), for the networks and the augmentation."""

import torch
from torch import Tensor
from torch.nn import functional

from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import RATE

#: Each sample's time in seconds from the middle of the QRS complex.
TIME = torch.from_numpy(BEAT_OFFSETS / RATE).float()
MIDDLE = int(-BEAT_OFFSETS[0])
QRS_SAMPLES = slice(MIDDLE - 25, MIDDLE + 25)
USUAL_INTERVAL = 0.85
_LAST = len(TIME) - 1.001


def sample_at(beats: Tensor, seconds: Tensor) -> Tensor:
    """The beats at these times, which are shaped (records, 1, times)."""
    position = (seconds * RATE + MIDDLE).clamp(0.0, _LAST)
    before = position.floor()
    index = before.long().expand(-1, beats.shape[1], -1)
    left = beats.gather(2, index)
    return left + (beats[..., 1:].gather(2, index) - left) * (position - before)


def without_neighbours(beats: Tensor, interval: Tensor, seconds: Tensor = TIME) -> Tensor:
    """Holds the trace level where the last T wave and the next P wave reach in."""
    end = torch.maximum(interval - 0.21, 0.26 * (interval / 0.46).clamp(max=1.0))
    start = -(interval - 0.4 * interval.sqrt()).clamp(min=0.12)
    inside = torch.sigmoid((end - seconds) / 0.012) * torch.sigmoid((seconds - start) / 0.012)
    return (slope(beats) * inside).cumsum(-1)


def slope(beats: Tensor) -> Tensor:
    """Each sample less the one before it."""
    return functional.pad(beats[..., 1:] - beats[..., :-1], (1, 0))


def rms(waves: Tensor, over: tuple[int, ...] = (-1,)) -> Tensor:
    """The root mean square, which is never zero."""
    return (waves.square().mean(over, keepdim=True) + 1e-12).sqrt()


def qrs_height(beats: Tensor) -> Tensor:
    """One size for all of a record's leads."""
    return rms(beats[..., QRS_SAMPLES], (1, 2))
