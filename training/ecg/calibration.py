"""Prints the ECG calibration, for biofuse/ecg/modality.py.

    BIOFUSE_DATA=... python -m training.ecg.calibration

Each rate gets the score of the worst test set, and a margin for sensors worse than those. The test sets
are too small to show the lowest rates. Those follow the tail of the training corpus's clinical lead I,
twelve million pairs, moved up to meet the worst set.
"""

from collections.abc import Collection
from functools import cache

import numpy as np

from benchmarks.ecg_sets import SOURCES, experiment
from biofuse import UnusableSampleError
from biofuse.ecg import Ecg
from biofuse.evaluation.metrics.rates import Trialled
from biofuse.plugin import Calibration
from training.ecg.corpus import recordings

MEASURED_RATES = (0.9, 0.5, 0.1, 0.03, 0.01, 1e-3)
TAIL_RATES = (1e-4, 1e-5, 1e-6)
#: On the scale of Fisher's transform of the cosine, on which the tails are also joined.
MARGIN = 0.03
EXPECTED_EER = 0.06


def calibration(without: Collection[str] = ()) -> Calibration:
    """`without` names the sources to leave out."""
    sets = [name for name, sources in SOURCES.items() if not sources & set(without)]
    worst = np.arctanh(np.max([_impostor_levels(name) for name in sets], axis=0)) + MARGIN
    levels = np.tanh(np.append(worst, worst[-1] + _tail_steps())).round(4).tolist()
    return Calibration(dict(zip(MEASURED_RATES + TAIL_RATES, levels, strict=True)), EXPECTED_EER)


def _impostor_levels(name: str) -> np.ndarray:
    run = experiment(name)
    impostor = Trialled(run.trials["ecg"].raw, run.study.truth, run.study.truth).impostor
    return np.quantile(impostor, 1 - np.array(MEASURED_RATES))


@cache
def _tail_steps() -> np.ndarray:
    ecg, vectors = Ecg(), []
    for recording in recordings("ecg"):
        try:
            if recording.columns.shape[1] > 1:
                vectors.append(ecg.vector(ecg.extract(recording.pick([0]))))
        except UnusableSampleError:
            continue
    cosines = (np.array(vectors) @ np.array(vectors).T)[np.triu_indices(len(vectors), 1)]
    levels = np.arctanh(np.quantile(cosines, 1 - np.array([MEASURED_RATES[-1], *TAIL_RATES])))
    return levels[1:] - levels[0]


if __name__ == "__main__":
    print(calibration())
