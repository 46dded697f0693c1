"""Writes the bundled plugins' calibrations: all, or those named of `fingerprint`, `voice` and `pcg`.

Each rate gets the score that the worst source needs, clean and with the hardest damage on both sides.
`without` names sources to leave out.
"""

import sys
from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from biofuse.plugin import Calibration
from biofuse.plugin.discovery import Modalities
from training.damage import DAMAGE
from training.data import all_pairs, curve, extracted, sites_of

RATES = np.array([0.9, 0.5, 0.1, 0.03, 0.01, 0.001])
#: An allowance applies in full to the rates that decide anything, and fades out above them.
_REACH = np.array([0, 0, 0.5, 1, 1, 1])


def allowed(multiple: float) -> np.ndarray:
    return RATES * multiple**_REACH


def fingerprint(without: Collection[str] = ()) -> Calibration:
    """Impostors are different fingers on one sensor. Under damage, all sensors count together."""
    sets = [scores for sensor, scores in _fingers(None).items() if sensor not in without]
    for kind in ("fingertip", "dpi too low", "template"):
        kept = [each for sensor, each in _fingers(kind).items() if sensor not in without]
        sets.append(np.concatenate(kept))
    tables = [Calibration.from_impostors(scores, caution=1).thresholds for scores in sets]
    worst = [max(table[rate] for table in tables if rate in table) for rate in RATES]
    # The tenfold drops that can be measured cost about 2.
    return _tabulated(worst, eer=0.02, cohort=0, per_decade=2.4)


def voice(without: Collection[str] = ()) -> Calibration:
    """One source holds all speakers that the model never learnt from. Others may be more alike than they."""
    hardest = "one talker at 10 dB", "echo after 1.4 ms", "a tenth of the packets lost"
    return _tabulated(_levels("voice", "voice", hardest, 0.4, 3), eer=0.05, per_decade=2.7)


def pcg(without: Collection[str] = ()) -> Calibration:
    """One false match in a thousand is five trials of sets this small, so clean ones get some room too."""
    hardest = "white noise at 15 dB", "mains hum at 10 dB", "high-pass at 40 Hz", "5% clipped"
    levels = [
        _levels("pcg", source, hardest, 1.5, 3.5)
        for source in ("pcg", "ecg-pcg", "pcg-children")
        if source not in without
    ]
    # Fusion must expect a stethoscope that has moved.
    return _tabulated(np.max(levels, axis=0), eer=0.24, per_decade=0.2)


@cache
def _fingers(kind: str | None) -> dict[str, np.ndarray]:
    modality, damage = Modalities()["fingerprint"], DAMAGE["fingerprint"].get(kind)
    sensors = sites_of(modality, "fingerprint", by_folder=True)
    return {site.name: all_pairs(modality, extracted(modality, site, damage)) for site in sensors}


@cache
def _levels(name: str, manifest: str, kinds: Sequence[str], clean: float, damaged: float) -> np.ndarray:
    """`clean` and `damaged` are the multiples of a low rate that impostors may reach with one enrolled."""
    modality, found = Modalities({"voice": {"model": "built-in"}})[name], []
    (site,) = sites_of(modality, manifest)
    for damage in (None, *map(DAMAGE[name].get, kinds)):
        rates = allowed(damaged if damage else clean)
        found.append(np.quantile(curve(modality, extracted(modality, site, damage)).impostor, 1 - rates))
    return np.max(found, axis=0)


def _tabulated(scores: Sequence[float], **others: float) -> Calibration:
    return Calibration(dict(zip(RATES.tolist(), np.round(scores, 2).tolist(), strict=True)), **others)


CALIBRATIONS = {"fingerprint": fingerprint, "voice": voice, "pcg": pcg}

if __name__ == "__main__":
    for name in sys.argv[1:] or CALIBRATIONS:
        CALIBRATIONS[name]().save(files(f"biofuse_{name}") / "calibration.json")
