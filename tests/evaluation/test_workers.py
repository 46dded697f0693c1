import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from biofuse import BiofuseError, Config, read
from biofuse.ecg import Ecg
from biofuse.evaluation import evaluate
from biofuse.evaluation.protocol.workers import Workers


@pytest.fixture
def extractions(monkeypatch, tmp_path):
    monkeypatch.setenv("BIOFUSE_CACHE", str(tmp_path / "cache"))
    calls, extract = [], Ecg.extract
    monkeypatch.setattr(Ecg, "extract", lambda self, sample: calls.append(sample) or extract(self, sample))
    return calls


def test_a_rerun_skips_extraction_and_survives_a_damaged_cache(ecg_cohort, extractions, tmp_path):
    first = evaluate(ecg_cohort)
    assert (evaluate(ecg_cohort), len(extractions)) == (first, 121)  # one shows that the model is the same
    entries = list((tmp_path / "cache").glob("*/*/*"))
    assert not any(b"vectors" in entry.read_bytes() for entry in entries)
    entries[0].write_bytes(b"cut")
    assert (evaluate(ecg_cohort), len(extractions)) == (first, 123)
    assert (evaluate(ecg_cohort, cache=False), len(extractions)) == (first, 243)


def test_the_cache_goes_by_content(ecg_cohort, extractions):
    ecg, signal = Workers.of(Config())["ecg"], read(ecg_cohort.parent / "alice" / "ecg-1.hea")
    for samples, fs in (
        (signal.samples, 500),
        (signal.samples.copy(), 500),
        (signal.samples, 510),
        (-signal.samples, 500),
    ):
        ecg.extract(type(signal)(samples, fs))
    assert len(extractions) == 3


def test_processes_give_the_same_result(ecg_cohort, monkeypatch):
    alone = evaluate(ecg_cohort)
    monkeypatch.setattr("biofuse.parallel.FEWEST_FOR_PROCESSES", 0)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    assert evaluate(ecg_cohort, cache=False) == alone


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_that_loses_a_worker_gives_identical_scores(ecg_cohort, tmp_path):
    from distributed import Client, LocalCluster

    evaluate(ecg_cohort, tmp_path / "here", cache=False)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster, Client(cluster) as client:
        victim, killed_during = next(iter(client.run(os.getpid).values())), []

        def kill_once_busy():
            while sum(task.state == "memory" for task in list(cluster.scheduler.tasks.values())) < 2:
                time.sleep(0.002)
            killed_during.append(not (tmp_path / "there" / "scores.csv").exists())
            os.kill(victim, 9)

        threading.Thread(target=kill_once_busy, daemon=True).start()
        evaluate(ecg_cohort, tmp_path / "there", cache=False, scheduler=cluster.scheduler_address)
    assert killed_during == [True]
    assert (tmp_path / "there" / "scores.csv").read_bytes() == (tmp_path / "here" / "scores.csv").read_bytes()


def test_a_bad_scheduler_address_is_an_error():
    with pytest.raises(BiofuseError, match="scheduler"):
        list(Workers.of(Config(), scheduler="nonsense://127.0.0.1:1").map(np.sum, [1], ""))


def test_scoring_that_overlaps_gives_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as threads:
            calls = [threads.submit(Workers.of(Config()).score, time.sleep, [0.02]) for _ in range(4)]
        assert [call.result() for call in calls] == [[None]] * 4
        assert threadpool_info() == before
