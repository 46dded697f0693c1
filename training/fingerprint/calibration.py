"""The shipped calibration, and the check of its far tail: `python -m training.fingerprint.calibration`.

Impostors are different fingers on one sensor. Each threshold is the highest that any sensor needs with clean
prints, or that all sensors together need under one of the kinds of damage that help impostors most.
"""

from functools import cache

import numpy as np

from biofuse.plugin import Calibration
from biofuse.scoring.evidence import evidence_of
from biofuse_fingerprint import Fingerprint
from training.fingerprint.damage import DAMAGE
from training.fingerprint.trials import extract_all, impostor_scores, manifest, pictures

HARDEST_DAMAGE = ("fingertip", "dpi too low", "template")
#: The tenfold drops that can be measured cost about 2, and `far_tail` shows that this price stays above them.
PER_DECADE = 2.4
EER = 0.02


@cache
def _prints(damage=None):
    return extract_all(Fingerprint(), pictures(), DAMAGE.get(damage))


@cache
def _impostors(sensor, damage=None):
    rows = manifest()[manifest().sensor == sensor]
    return impostor_scores(Fingerprint(), [_prints(damage)[index] for index in rows.index], rows.subject)


def calibration(without=()):
    """From every sensor but those named."""
    sensors = [sensor for sensor in manifest().sensor.unique() if sensor not in without]
    sets = [_impostors(sensor) for sensor in sensors]
    sets += [np.concatenate([_impostors(sensor, damage) for sensor in sensors]) for damage in HARDEST_DAMAGE]
    tables = [Calibration.from_impostors(scores, caution=1).thresholds for scores in sets]
    worst = {
        rate: round(max(table[rate] for table in tables if rate in table), 2)
        for rate in (0.9, 0.5, 0.1, 0.03, 1e-2, 1e-3)
    }
    return Calibration(worst, eer=EER, cohort=0, per_decade=PER_DECADE)


def far_tail(fitted):
    scores = impostor_scores(Fingerprint(), _prints(), manifest().subject)
    print(f"All {len(scores):,} pairs of different fingers; the highest score is {scores.max():.1f}")
    for rate in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6):
        accepted = (fitted.evidence(scores) >= evidence_of(rate)).sum()
        print(f"  at {rate:g}: {accepted} accepted, {rate * len(scores):.1f} allowed")


if __name__ == "__main__":
    print(shipped := calibration())
    far_tail(shipped)
