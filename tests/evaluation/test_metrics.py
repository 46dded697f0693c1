import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from biofuse import Config
from biofuse.engine.decision import Policy
from biofuse.evaluation import Curve
from biofuse.evaluation.metrics.figures import measure_system
from biofuse.evaluation.systems.system import Roster, decided
from biofuse.fusion.rule import WeightedEvidence
from biofuse.plugin import Calibration
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.trials import Comparisons


def figures(scores, truth):
    scores, truth = np.array(scores, dtype=np.float32), np.array(truth)
    probes, people = ([str(number) for number in range(count)] for count in scores.shape)
    evidence, calibration = evidence_of(10 ** (-scores / 10)), Calibration({0.1: 10, 0.01: 20})
    trials = {"test": Comparisons(scores, evidence, np.ones(len(scores)), calibration)}
    system = decided("test", Policy(Config(), WeightedEvidence()), trials, truth, {})
    return measure_system(system, Roster(probes, list(map(str, truth)), people, truth), 1e-3).figures


@given(seed=st.integers(0, 999), decimals=st.integers(0, 3))
def test_the_eer_agrees_with_scikit_learn(seed, decimals):
    scores = (np.random.default_rng(seed).normal(size=(30, 30)) + 2 * np.eye(30)).round(decimals)
    fmr, hits, _ = roc_curve(np.eye(30).ravel(), scores.ravel(), drop_intermediate=False)
    assert Curve.of_matrix(scores, np.arange(30)).eer == pytest.approx(np.maximum(fmr, 1 - hits).min())


def test_each_figure_by_hand():
    nan = np.nan
    found = figures([[50, 1, 2], [40, 20, 3], [nan, nan, nan], [4, 5, 32], [31, 6, 7]], [0, 1, 1, 2, -1])
    assert (found.genuine_trials, found.impostor_trials) == (4, 9)
    assert found.fnmr_at_threshold.value == 2 / 4
    assert found.fmr_at_threshold.value == 2 / 9
    assert found.eer.value == 1 / 4
    assert (found.rank["1"].value, found.rank["5"].value) == (2 / 4, 3 / 4)
    assert (found.fpir.value, found.fnir.value) == (1 / 4, 3 / 4)  # three people need 34.8
    assert (found.failure_to_acquire.value, found.failure_to_enrol.value) == (1 / 5, 0)
    assert set(found.fnmr_at_fmr.values()) == {None}
    assert any("too few" in note for note in found.notes)


def test_intervals_resample_people_not_probes():
    def width(truth):
        scores = np.where(truth[:, None] == np.arange(200), 50.0, 1.0)
        scores[:40] = 1
        rate = figures(scores, truth).fnmr_at_threshold
        assert rate.low < rate.value == 0.2 < rate.high
        return rate.high - rate.low

    assert width(np.arange(200) // 20) > 3 * width(np.arange(200))


def test_no_errors_is_not_certainty():
    assert figures(1 + 50 * np.eye(30), np.arange(30)).eer.high == pytest.approx(0.1)
