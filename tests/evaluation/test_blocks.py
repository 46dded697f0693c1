"""A study that is too large to hold is scored in blocks."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from biofuse import InputError
from biofuse.evaluation import evaluate
from biofuse.evaluation.systems.blocks import separate_parts, tally_in_blocks
from biofuse.evaluation.systems.fused import _held_out


@pytest.fixture
def in_blocks(monkeypatch):
    def switch(trials_at_once=1000):
        monkeypatch.setattr("biofuse.evaluation.from_manifest.MOST_HELD", 2000)
        monkeypatch.setattr("biofuse.evaluation.systems.system._TRIALS_AT_ONCE", trials_at_once)

    return switch


def test_blocks_give_the_same_figures_and_scores(two_traits, in_blocks, tmp_path):
    two_traits.loc[[0, 4], "left"] = tmp_path / "absent.npy"
    two_traits.loc[[6, 10], "right"] = None
    options = {"fusion": "and,borda,cascade", "by": "gap"}
    whole = evaluate(two_traits, **options)
    in_blocks()
    blocks = evaluate(two_traits, **options)
    pd.testing.assert_frame_equal(blocks.to_frame(), whole.to_frame())
    pd.testing.assert_frame_equal(blocks.to_frame("gap"), whole.to_frame("gap"))
    assert blocks.failures == whole.failures != []
    np.testing.assert_allclose(blocks.curve("fused").impostor, whole.curve("fused").impostor, rtol=1e-5)
    with pytest.raises(InputError, match="too many to hold"):
        blocks.scores("fused")


def test_rules_learn_from_subsets_of_the_people(two_traits, in_blocks):
    whole = evaluate(two_traits, fusion="sum,logistic,concat")
    in_blocks()
    blocks = evaluate(two_traits, fusion="sum,logistic,concat")
    pd.testing.assert_series_equal(blocks.to_frame().eer, whole.to_frame().eer, atol=0.03)


def test_no_trial_is_scored_by_a_rule_that_saw_its_people():
    class Numbered(int):
        def evidence(self, trials):
            return np.full((10, 30), int(self))

    truth = np.arange(60) % 30
    parts = separate_parts(truth, 30, seed=0)
    chosen = _held_out([Numbered(at) for at in range(3)], parts, {}, slice(20, 30))
    for (row, person), at in np.ndenumerate(chosen):
        assert not {truth[20 + row], person} & set(parts[at].people)


def test_memory_does_not_grow_with_the_comparisons(two_traits, in_blocks, monkeypatch, tmp_path):
    people, rng, rows = 1500, np.random.default_rng(0), []
    for person, own in enumerate(rng.normal(size=(people, 24))):
        for visit in (1, 2):
            np.save(path := tmp_path / f"{person}-{visit}.npy", own + 0.3 * rng.normal(size=24))
            rows.append({"subject": f"p{person}", "session": visit, "left": path, "left.fs": 100})
    in_blocks(20_000)
    monkeypatch.setattr("biofuse.evaluation.metrics.tally.MOST_KEPT", 20_000)
    monkeypatch.setattr("biofuse.evaluation.protocol.workers._MOST_THREADS", 1)
    peaks = []

    def traced(*arguments):
        tracemalloc.start()
        try:
            return tally_in_blocks(*arguments)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr("biofuse.evaluation.from_manifest.tally_in_blocks", traced)
    report = evaluate(pd.DataFrame(rows), cache=False)
    assert report.systems["left"].impostor_trials == people * (people - 1)
    assert peaks[0] < 4 * people**2  # less than one matrix of scores


def test_what_must_hold_every_score_is_refused_before_extraction(two_traits, monkeypatch):
    monkeypatch.setattr("biofuse.evaluation.from_manifest.MOST_LEARNT_FROM", 7000)
    monkeypatch.delattr("biofuse.evaluation.from_manifest.extract_row")
    with pytest.raises(InputError, match="7,200 comparisons"):
        evaluate(two_traits, fit=True)
