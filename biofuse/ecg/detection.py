"""Finds heartbeats with a small network, which also says what kind of signal each lead holds.

Rules on QRS energy do as well on clean records, but count T waves and noise as beats on poor ones.
"""

from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.conditioning import RATE, Floats, Traces
from biofuse.plugin import Network

MODEL = Path(__file__).parent / "models" / "detector.onnx"
#: The network reads every second sample, which loses nothing below the low-pass edge.
STRIDE = 2
#: Its coarsest layers take so many of those samples at a time.
_FRAME = 16
_BEAT_CHANCE = 0.25
_FAINTEST_CHANCE = 0.03
_SHARE_OF_TYPICAL = 0.4
_BLOCK = int(1.5 * RATE / STRIDE)
_REFRACTORY = int(0.22 * RATE / STRIDE)


class Kind(IntEnum):
    ECG = 0
    NOISE = 1
    OTHER = 2
    TOO_SLOW = 3
    TOO_FAST = 4


@cache
def _detector() -> Network:
    return Network(MODEL)


def detect(traces: Traces) -> tuple[NDArray[np.intp], Floats]:
    """The sample at the middle of each QRS complex, and each lead's chance of being each `Kind`.

    No lead may be flat.
    """
    read = traces.clean[:, ::STRIDE]
    # The network answers a little differently upside down, so each lead's tallest waves are turned upwards.
    read = read * np.copysign(1, np.vecdot(read * read, read))[:, None]
    leads, length = read.shape
    padded = np.empty((leads, length + -length % _FRAME), dtype=np.float32)
    padded[:, :length], padded[:, length:] = read, read[:, -1:]
    output = _detector()(padded, traces.audible[:, None])
    kinds, chances = output[:, : len(Kind)], output[:, len(Kind) : len(Kind) + length]
    if leads == 1:
        chance = chances[0]
    else:
        trust = kinds[:, Kind.ECG] + np.float32(0.01)
        chance = trust / trust.sum() @ chances
    # Under heavy noise every beat is uncertain, so the bar follows the typical one down.
    maxima = sorted(np.maximum.reduceat(chance, np.arange(0, len(chance), _BLOCK)).tolist())
    bar = min(_BEAT_CHANCE, max(_FAINTEST_CHANCE, _SHARE_OF_TYPICAL * maxima[len(maxima) * 2 // 3]))
    inner = chance[1:-1]
    peaks = ((inner > np.maximum(chance[:-2], bar)) & (inner >= chance[2:])).nonzero()[0] + 1
    beats: list[int] = []
    for peak in peaks.tolist():
        if not beats or peak - beats[-1] >= _REFRACTORY:
            beats.append(peak)
        elif chance[peak] > chance[beats[-1]]:
            beats[-1] = peak
    return np.array(beats, dtype=np.intp) * STRIDE, kinds
