"""What `biofuse train` and `biofuse fit` gain on Heartprint, by person. It keeps no weights."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.ecg_sets import data_folder, print_table
from biofuse import Config
from biofuse.evaluation import evaluate, train

FOLDS = 3


def main() -> None:
    manifest = pd.read_csv(data_folder() / "heartprint.csv")
    manifest["ecg"] = [str(data_folder() / path) for path in manifest.ecg]
    people, found, verdicts = np.random.default_rng(0).permutation(manifest.subject.unique()), [], []
    for fold in range(FOLDS):
        held_out = manifest.subject.isin(people[fold::FOLDS])
        rows = manifest.assign(role=manifest.role.where(held_out, "train"))
        fitted = evaluate(rows, fit=True)
        with TemporaryDirectory() as folder:
            verdicts.append(train(rows, folder).verdict)
            trained = evaluate(rows[held_out], config=Config(options={"ecg": {"model": folder}}))
        curves = fitted.curve("ecg, unfitted"), fitted.curve("ecg"), trained.curve("ecg")
        found.append([[curve.eer, curve.fnmr_at(1e-2), curve.fnmr_at(1e-3)] for curve in curves])
    names = ("Shipped", "After `biofuse fit`", "After `biofuse train`")
    rows = [
        [name, *(f"{100 * each:.1f}" for each in means)]
        for name, means in zip(names, np.mean(found, axis=0), strict=True)
    ]
    print_table("In %, the mean of the folds", ["Model", "EER", "Missed at 1%", "Missed at 0.1%"], rows)
    print("The verdicts of train:", ", ".join(verdicts))


if __name__ == "__main__":
    main()
