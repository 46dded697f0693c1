"""Impostors who never enrolled."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier

from biofuse import Config, InputError
from biofuse.evaluation import Curve, evaluate, measure_matrix
from biofuse.evaluation.protocol.study import by_halves


def test_a_share_of_the_people_is_left_unenrolled_and_reported_apart(two_traits):
    report = evaluate(two_traits, strangers=0.5, by="age", config=Config(target_fmr=0.05))
    figures, trials = report.systems["fused"], report.scores("fused")
    stranger = trials.truth < 0
    assert (report.people, report.probes, figures.genuine_trials, figures.stranger_trials) == (
        30,
        120,
        60,
        1800,
    )
    assert figures.stranger_fmr_at_threshold.value == trials.accepted[stranger].mean() > 0
    assert figures.stranger_fpir.value == (trials.named[stranger] >= 0).mean()
    closed = Curve.of_matrix(trials.scores[~stranger], trials.truth[~stranger])
    assert figures.closed_set_eer.value == closed.eer
    assert figures.stranger_eer.value == Curve(closed.genuine, trials.scores[stranger]).eer
    assert "(blank)" not in report.breakdowns["age"]
    assert evaluate(two_traits, strangers=0.5, seed=1).scores("left").people != trials.people


def test_fnir_at_an_fpir_follows_its_definition():
    scores, truth = np.random.default_rng(0).normal(size=(300, 100)) + 3 * np.eye(300, 100), np.arange(300)
    figures = measure_matrix(scores, np.where(truth < 100, truth, -1))
    threshold = np.sort(scores[100:].max(axis=1))[-21]  # 20 of the 200 strangers lie above it
    found = (scores[:100].argmax(axis=1) == truth[:100]) & (scores.diagonal() > threshold)
    assert figures.fnir_at_fpir["0.1"].value == pytest.approx(1 - found.mean())


def test_no_strangers_trial_is_scored_by_a_model_that_holds_them():
    truth = np.array([*range(9), -1])

    def score(gallery):
        held = np.array([*map(bool, gallery), False])
        return np.where(held[:-1], held[truth, None], np.nan)

    knows_the_probe, unseen = by_halves(score, [["capture"]] * 9, truth)
    np.testing.assert_array_equal(knows_the_probe, ~unseen)


def test_a_method_that_trains_on_the_gallery_meets_strangers_by_default(ecg_cohort, tmp_path):
    methods = {"ridge": RidgeClassifier(), "plain": "ccorr"}
    report, closed = (
        evaluate(ecg_cohort, tmp_path, method=methods),
        evaluate(ecg_cohort, method=methods, strangers=0),
    )
    ridge = report.systems["ridge"]
    assert ridge.impostor_trials == ridge.stranger_trials == 80 * 20
    assert (ridge.closed_set_eer, ridge.rank) == (closed.systems["ridge"].eer, closed.systems["ridge"].rank)
    assert ridge.eer.value == Curve.of_matrix(report.scores("ridge").scores, report.scores("ridge").truth).eer
    assert any("closed-set" in note for note in closed.systems["ridge"].notes)
    assert report.systems["plain"].eer == closed.systems["plain"].eer
    again = evaluate(tmp_path / "scores.csv").to_frame().eer
    assert again[["ridge", "ridge, closed set"]].tolist() == [ridge.eer.value, ridge.closed_set_eer.value]
    assert pd.read_csv(tmp_path / "confusion.csv").groupby("system").probes.sum()["ridge"] == 80
    assert "fnir.pdf" in report.charts


def test_so_does_a_verifiers_method(ecg_cohort):
    figures = evaluate(
        ecg_cohort, config=Config(options={"ecg": {"method": "lda"}}, target_fmr=0.01)
    ).systems["ecg"]
    assert figures.impostor_trials == figures.stranger_trials == 80 * 20
    assert figures.stranger_fmr_at_threshold.value < 0.03


@pytest.mark.parametrize("share", [1, -0.1, 50, "half", 0.999, float("nan")])
def test_a_share_that_cannot_be_is_refused(two_traits, share):
    with pytest.raises(InputError, match="strangers"):
        evaluate(two_traits, strangers=share)


def test_probes_are_cut_to_their_first_seconds_and_enrolments_are_not(two_traits, registering):
    from biofuse.plugin.discovery import registered

    lengths = []

    class Measuring(registered()["left"]):
        def extract(self, sample):
            lengths.append(len(sample.samples))
            return {"vector": sample.samples[:10] / np.linalg.norm(sample.samples[:10])}

    registering("left", Measuring)
    evaluate(two_traits[:9], modalities="left", probe_seconds=0.1, cache=False)
    assert sorted(lengths) == [10] * 6 + [24] * 3
    with pytest.raises(InputError, match="above zero"):
        evaluate(two_traits, probe_seconds=0)
