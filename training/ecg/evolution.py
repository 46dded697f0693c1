"""Evolves the shipped CNN trees on the patients of train-ecg.csv who came back on another day.

    python -m training.ecg.evolution

It takes about a minute on one core, and writes biofuse/ecg/methods/trees.json. The trees evolve on every
second patient, and the others show how they do on new people.
"""

import json
import math
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from biofuse import Signal, UnusableSampleError, read
from biofuse.ecg.methods.describing import Describer
from biofuse.ecg.methods.evolved import SHIPPED_TREES, EvolvedCnn
from biofuse.ecg.methods.recipes import catalogue
from biofuse.ecg.methods.segments import Record
from biofuse.evaluation import Curve
from biofuse.evaluation.protocol.manifest import read_manifest

SETTINGS = {"genes": 4, "population": 50, "generations": 25, "seconds": math.inf, "random_state": 0}
#: The limb leads that the training records leave out, as sums of I and II.
LIMB_LEADS = {"III": (-1, 1), "aVR": (-0.5, -0.5), "aVL": (1, -0.5), "aVF": (-0.5, 1)}


def repeat_visits():
    """The files of each returning patient's first two days."""
    days = defaultdict(dict)
    for row in read_manifest(Path(os.environ["BIOFUSE_DATA"]) / "train-ecg.csv", ["ecg"]).rows:
        days[row.subject].setdefault(row.session, row.sources["ecg"].path)
    return [[own[day] for day in sorted(own)[:2]] for own in days.values() if len(own) > 1]


def lead_i(path):
    return read(path, channel="I")


def twelve_leads(path):
    signal = read(path)
    limbs = signal.columns[:, :2] @ np.transpose(list(LIMB_LEADS.values()))
    return Signal(np.hstack([signal.columns, limbs]), signal.fs, (*signal.channels, *LIMB_LEADS))


def matrices(patients, load):
    """(patients, two visits, cells), of those patients whose two records are usable."""
    recipe, found = catalogue()["adjacency"], []
    for paths in patients:
        try:
            described = [Describer(Record(load(path))).describe(recipe) for path in paths]
        except UnusableSampleError:
            continue
        found.append([each.rows[:, 0].mean(axis=0) for each in described])
    return np.array(found)


def eer(first, second):
    first, second = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (first, second))
    return Curve.of_matrix(second @ first.T, np.arange(len(first))).eer


def main():
    patients, sets = repeat_visits(), []
    for load in (lead_i, twelve_leads):
        visits = matrices(patients, load)
        seen, unseen = visits[::2], visits[1::2].swapaxes(0, 1)
        evolved = EvolvedCnn(most_people=len(seen), **SETTINGS)
        evolved.fit(np.vstack(seen), np.repeat(np.arange(len(seen)), 2))
        print(
            f"{load.__name__}: d' went from {evolved.history_[0].fitness:.2f} to"
            f" {evolved.history_[-1].fitness:.2f} on {len(seen)} patients. On {unseen.shape[1]} others, the"
            f" EER is {eer(*map(evolved.transform, unseen)):.1%} with trees and {eer(*unseen):.1%} without."
        )
        sets.append({"side": math.isqrt(visits.shape[2]), "trees": evolved.trees_})
    SHIPPED_TREES.write_text(json.dumps(sets, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
