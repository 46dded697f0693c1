"""Measures the shipped ECG model, and writes its card: biofuse/ecg/models/model.json.

A calibration must hold with one person enrolled, so scores are taken without a gallery's help. Each rate
gets its score from the worst source. Past the rates that a source can show, it follows the training
patients' tail.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import cache

import numpy as np

from biofuse import Signal, UnusableSampleError, read
from biofuse.ecg import Ecg
from biofuse.ecg.encoder import SHIPPED, Card, Model
from biofuse.ecg.lead_sets import CODES, LIMB_LEADS
from biofuse.ecg.leads import LEADS
from biofuse.ecg.references import with_only
from biofuse.ecg.training.lead_levels import measure_lead_levels
from biofuse.evaluation import Curve
from biofuse.plugin import Batch, Calibration, Features
from biofuse.plugin.checked import CheckedModality
from training.data import ECG_SOURCES, experiment, rows_of

RATES = np.array([0.9, 0.5, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-5, 1e-6])
#: A manifest shows a rate when this many of its impostors reach it.
FEWEST_ERRORS = 20
#: At the rates that decide, the worst source may reach this multiple of them until others enrol.
#: Every other source stays below them, and would pay for more caution with rejections.
ALLOWANCE = np.where(RATES <= 0.01, 1.5, 1)
EXPECTED_EER, COHORT = 0.05, 512
#: No test source shows a lower rate than this.
MEASURED_TO = 1e-3
PATIENTS = 5000


def calibration(without: Collection[str] = ()) -> Calibration:
    """`without` names manifests to leave out. All others from the same source go with them."""
    left_out = {source for name in without for source in ECG_SOURCES.get(name, {name})}
    worst = np.max([_levels(name) for name, sources in ECG_SOURCES.items() if not sources & left_out], axis=0)
    levels = worst.round(4).tolist()
    per_decade = round(levels[-2] - levels[-3], 4)  # the steps shrink, so an earlier one is cautious
    thresholds = dict(zip(RATES.tolist(), levels, strict=True))
    return Calibration(thresholds, EXPECTED_EER, COHORT, per_decade, MEASURED_TO)


@cache
def _levels(name: str) -> np.ndarray:
    study = experiment(name).study
    scores = study.compare(CheckedModality("ecg", Ecg(SHIPPED)), stale=True, alone=True).raw
    impostor = Curve.of_matrix(scores, study.truth).impostor
    shown = RATES * ALLOWANCE * len(impostor) >= FEWEST_ERRORS
    levels = np.quantile(impostor, 1 - (RATES * ALLOWANCE)[shown])
    # The patients' steps, in Fisher's transform, on which a cosine's tail does not crowd against 1.
    patients = np.arctanh(_patients_levels())
    return np.append(levels, np.tanh(np.arctanh(levels[-1]) + patients[~shown] - patients[shown][-1]))


@cache
def _patients() -> list[Features]:
    """One record each of some training patients, with all twelve leads."""
    rows = {row.subject: row for row in rows_of("train-ecg")}
    ecg, patients = Ecg(SHIPPED), []
    for row in np.random.default_rng(0).permutation(list(rows.values())):
        signal = read(row.sources["ecg"].path)
        if len(signal.channels) > 1:
            limbs = signal.columns[:, :2] @ LIMB_LEADS.T
            with suppress(UnusableSampleError):
                leads = np.hstack([limbs, signal.columns[:, 2:]])
                patients.append(ecg.extract(Signal(leads, signal.fs, LEADS[:12])))
        if len(patients) == PATIENTS:
            break
    return [each for each in patients if len(each["leads"]) == 12]


@cache
def _patients_levels() -> np.ndarray:
    """On lead I, from twelve million pairs."""
    everyone = Batch(with_only(each, (CODES["I"],)) for each in _patients())
    scores = Ecg(SHIPPED).compare(everyone, everyone)[np.triu_indices(len(everyone), 1)]
    return np.quantile(scores, 1 - RATES * ALLOWANCE)


def write_card() -> None:
    card = Card(model_id=Model(SHIPPED).model_id)
    card.save(SHIPPED)
    card = card.model_copy(update={"lead_levels": measure_lead_levels(Ecg(SHIPPED), _patients())})
    card.save(SHIPPED)
    card = card.model_copy(update={"calibration": calibration()})
    card.save(SHIPPED)


if __name__ == "__main__":
    write_card()
