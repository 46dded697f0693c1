"""The parts behave as scikit-learn's own do."""

from inspect import signature

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from biofuse.ecg.methods.classifiers import Template
from biofuse.ecg.methods.fiducial import Amplitudes, Bazett
from biofuse.ecg.methods.recipes.parts import CLASSIFIERS, CUTS, FEATURES, REDUCERS
from biofuse.ecg.methods.reduction import Lda
from biofuse.ecg.methods.segments import MarkedFeature, Record, marked_beats
from biofuse.errors import InputError

OURS = {
    name: part
    for name, part in (FEATURES | REDUCERS | CLASSIFIERS).items()
    if isinstance(part, type) and part.__module__.startswith("biofuse")
}
OURS["lda"] = Lda
#: The checks pass rows of any width, which marked beats cannot have.
MARKED = [name for name, part in OURS.items() if issubclass(part, MarkedFeature)]
#: UMAP places a row by the rows that come with it, and compiles anew for each kind of array.
GENERAL = [name for name in OURS if name not in (*MARKED, "umap", "nearest-umap")]
QUICK = {
    "evolved-cnn": {"population": 4, "generations": 2},
    "ensemble-mode-spectra": {"trials": 2, "modes": 2},
    "out-of-fold": {"n_estimators": 2, "folds": 2},
    "phase-space": {"cells": 4},
    "lead-phase-space": {"cells": 4},
    "heteroscedastic-lda": {"iterations": 2},
}


@pytest.mark.parametrize("name", GENERAL)
def test_a_part_passes_the_estimator_checks(name):
    results = check_estimator(OURS[name](**QUICK.get(name, {})), on_skip=None, on_fail=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 30
    assert not failed


@pytest.mark.parametrize("name", MARKED)
def test_a_part_for_marked_beats_clones_and_refuses_other_rows(name, drawn):
    part = clone(OURS[name]())
    assert np.isfinite(part.fit_transform(drawn)).all()
    with pytest.raises(InputError, match="marked-beats"):
        OURS[name]().transform(drawn[:, :230])


def test_parts_work_in_a_grid_search(heart):
    rows = [marked_beats(Record(heart(person)))[:, 0] for person in range(5)]
    people = np.repeat(list("abcde"), list(map(len, rows)))
    pipeline = make_pipeline(Bazett(), Amplitudes(), StandardScaler(), Lda(), Template())
    search = GridSearchCV(pipeline, {"lda__n_components": [1, 4]}, cv=3).fit(np.vstack(rows), people)
    assert search.best_score_ > 0.95


@pytest.mark.parametrize("name", sorted({*OURS, *CUTS} - {"nearest-umap"}))
def test_a_parts_docstring_gives_each_of_its_settings(name):
    part = (OURS | CUTS)[name]
    usual = {"record", "fs", "random_state"}  # the package's docstring has these
    assert [
        each for each in signature(part).parameters.keys() - usual if f"`{each}`" not in part.__doc__
    ] == []
