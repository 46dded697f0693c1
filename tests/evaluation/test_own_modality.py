"""A modality from a notebook, and the cache when its model changes."""

import importlib
import os
import sys
import threading

import numpy as np
import pytest

from biofuse import BiofuseError, Config
from biofuse.evaluation import evaluate

SOURCE = """
import numpy as np
from biofuse.plugin import Modality

class Projected(Modality):
    model_id = "never changes"

    def __init__(self, model=None):
        self.weights = np.load(model or WEIGHTS)

    def extract(self, sample):
        EXTRACTED.append(1)
        return {"vector": sample.samples.ravel() @ self.weights}

    def compare(self, probes, references):
        return probes.stack("vector") @ references.stack("vector").T
"""


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("BIOFUSE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def notebook(tmp_path, registering):
    """Runs a cell that defines and registers the modality, and returns the notebook's names."""
    np.save(tmp_path / "weights.npy", np.eye(24))
    names = {"__name__": "a_notebook", "WEIGHTS": tmp_path / "weights.npy", "EXTRACTED": []}

    def run(source=SOURCE):
        exec(source, names)
        registering("left", names["Projected"])
        return names

    return run


def scores(manifest, **options):
    return evaluate(manifest, modalities="left", **options).scores("left").raw


def swap_quietly(path):
    """Other weights, in a file of the same size and date."""
    before = path.stat()
    np.save(path, np.diag(np.arange(24.0)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_notebooks_modality_is_evaluated_and_cached(numbers, notebook, registering, monkeypatch):
    monkeypatch.setattr("biofuse.parallel.FEWEST_FOR_PROCESSES", 0)
    names = notebook()
    report = evaluate(numbers, modalities="left")
    assert report.systems["left"].rank["1"].value > 0.5
    assert (report.models, len(names["EXTRACTED"])) == ({"left": "never changes"}, 180)
    notebook()
    instance = names["Projected"]()
    instance.session = threading.Lock()  # like an open model, it cannot be pickled
    registering("left", instance)
    assert evaluate(numbers, modalities="left") == report
    assert len(names["EXTRACTED"]) < 190


@pytest.mark.parametrize("by_option", [False, True])
def test_swapped_weights_are_noticed_wherever_they_lie(numbers, notebook, tmp_path, by_option):
    notebook()
    config = Config(options={"left": {"model": tmp_path / "weights.npy"}} if by_option else {})
    before = scores(numbers[:90], config=config)
    swap_quietly(tmp_path / "weights.npy")
    scores(numbers[90:], config=config)  # now the cache holds entries of both models
    after = scores(numbers[::-1], config=config)
    np.testing.assert_array_equal(after, scores(numbers[::-1], config=config, cache=False))
    assert not np.allclose(before, scores(numbers[:90], config=config))


def test_an_edit_that_changes_one_sample_alone_is_noticed(numbers, notebook):
    notebook()
    before = scores(numbers)
    last = np.load(numbers["left"].iloc[-1])[0]
    notebook(
        SOURCE.replace(
            "@ self.weights", f"@ self.weights * (2 if abs(sample.samples.flat[0] - {last}) < 1e-6 else 1)"
        )
    )
    np.testing.assert_allclose(scores(numbers)[-1], 2 * before[-1])


def test_code_edited_while_the_old_is_loaded_leaves_nothing_stale(
    numbers, registering, tmp_path, monkeypatch
):
    np.save(tmp_path / "weights.npy", np.eye(24))
    source = f"WEIGHTS, EXTRACTED, GAIN = {str(tmp_path / 'weights.npy')!r}, [], 1\n{SOURCE}"
    source = source.replace("@ self.weights", "@ self.weights * GAIN")
    (tmp_path / "projected.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "projected", raising=False)
    module = importlib.import_module("projected")
    registering("left", module.Projected)
    (tmp_path / "projected.py").write_text(source.replace("[], 1", "[], 10"))
    before = scores(numbers)
    registering("left", importlib.reload(module).Projected)
    np.testing.assert_allclose(scores(numbers), 100 * before, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_notebooks_modality_travels_to_a_cluster(numbers, notebook, registering, monkeypatch):
    from distributed import LocalCluster

    names = notebook()
    monkeypatch.setattr("biofuse.evaluation.from_manifest.MOST_HELD", 0)
    here = evaluate(numbers[:90], modalities="left", cache=False)
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        options = {"modalities": "left", "cache": False, "scheduler": cluster.scheduler_address}
        assert evaluate(numbers[:90], **options) == here
        assert len(names["EXTRACTED"]) == 90
        instance = names["Projected"]()
        instance.session = threading.Lock()
        registering("left", instance)
        with pytest.raises(BiofuseError, match="Register the class"):
            evaluate(numbers[:90], **options)
