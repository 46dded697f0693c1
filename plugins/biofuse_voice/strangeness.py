"""How a recording departs from natural speech, in the very input that a pretrained model gets.

Such a model sees through the noises and rooms that it learnt from. Whatever else was done to a sound moves
every speaker's embedding the same way, so strangers who depart from natural speech alike also score alike.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from biofuse_voice.frames import Floats, taper

#: The frames over which changes are measured, and the groups of cepstra, from coarse to fine.
_SPAN, _DETAILS = 32, [0, 1, 2, 4, 7, 12, 20, 32, 50]
_BANDS, _QUANTILES = 8, [0.05, 0.25, 0.5, 0.75, 0.95]


def signs_of_speech(energies: Floats) -> Floats:
    """From log energies less their means: how fast each detail changes, and how bands range and agree."""
    spans = sliding_window_view(fft.dct(energies), _SPAN, axis=0)[:: _SPAN // 2]
    changes = (np.abs(fft.rfft(spans * taper(_SPAN))) ** 2).mean(axis=0)
    bands = energies.reshape(len(energies), _BANDS, -1).mean(axis=2)
    units = bands / (np.linalg.norm(bands, axis=0) + 1e-6)
    signs = np.log(np.add.reduceat(changes, _DETAILS) + 1e-6), np.quantile(bands, _QUANTILES, axis=0)
    return np.concatenate([*signs, (units.T @ units)[np.triu_indices(_BANDS, 1)]], None, dtype=np.float32)
