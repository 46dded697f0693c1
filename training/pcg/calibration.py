"""Prints the heart-sound calibration: `python -m training.pcg.calibration`."""

from collections.abc import Collection
from functools import cache

import numpy as np

from biofuse.plugin import Calibration
from biofuse.plugin.discovery import Modalities
from training.pcg.damage import DAMAGE
from training.voice.thresholds import levels, tabulated

SOURCES = ("pcg", "ecg-pcg")
#: The kinds of damage that come closest to the limit. Flutter passes it: a threshold high enough for that
#: would reject most clean recordings.
HARDEST = ("white noise at 15 dB", "mains hum at 10 dB", "high-pass at 40 Hz", "5% clipped")
#: Fusion must expect a stethoscope that has moved. The step from 1% to 0.1% costs less than a further one.
EER, PER_DECADE = 0.24, 0.2
#: One false match in a thousand is five trials of a set this small, so the clean sets get some room too.
ALLOWANCES = 1.5, 3.5


def calibration(without: Collection[str] = ()) -> Calibration:
    """Set by the worse of the sources that are not left out."""
    scores = np.max([_levels(source) for source in SOURCES if source not in without], axis=0)
    return tabulated(scores, EER, PER_DECADE)


@cache
def _levels(source: str) -> np.ndarray:
    return levels(Modalities()["pcg"], source, [DAMAGE[name] for name in HARDEST], ALLOWANCES)


if __name__ == "__main__":
    print(calibration())
