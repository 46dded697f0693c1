"""Prints the voice calibration: `python -m training.voice.calibration`."""

from collections.abc import Collection
from functools import cache

from biofuse.plugin import Calibration
from biofuse.plugin.discovery import Modalities
from training.voice.damage import DAMAGE
from training.voice.thresholds import levels, tabulated

#: The kinds of damage that come closest to the limit.
HARDEST = ("white noise at 15 dB", "one talker at 10 dB", "echo after 1.4 ms", "a tenth of the packets lost")
#: `python -m benchmarks.voice` checks the far tail against every pair of speakers.
EER, PER_DECADE = 0.05, 2.7
#: Longer speech, and other kinds of speaker, are more alike than this set's clean clips.
ALLOWANCES = 0.4, 3


@cache
def calibration(without: Collection[str] = ()) -> Calibration:
    """`without` changes nothing: voice.csv holds the only speakers that the model never learnt from."""
    scores = levels(Modalities()["voice"], "voice", [DAMAGE[name] for name in HARDEST], ALLOWANCES)
    return tabulated(scores, EER, PER_DECADE)


if __name__ == "__main__":
    print(calibration())
