"""The one decision, on made-up evidence."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from biofuse import Config
from biofuse.engine.decision import Policy
from biofuse.fusion.catalogue import find_rule
from biofuse.plugin import Calibration
from biofuse.scoring.trials import Comparisons

NORMAL = Calibration({rate: norm.isf(rate) for rate in (0.9, 0.5, 1e-2, 1e-4)})


def compared(evidence, quality=1.0):
    evidence = np.atleast_2d(np.asarray(evidence, dtype=np.float32))
    return Comparisons(evidence, evidence, np.full(len(evidence), quality), NORMAL)


def policy(fusion="default", **settings):
    return Policy(Config(**settings), find_rule(fusion))


@pytest.mark.parametrize("fusion", ["default", "or", "cascade"])
@pytest.mark.parametrize("retries_differ_by", [0.3, 1.0])
def test_the_target_holds_over_an_attempt_whatever_the_order(fusion, retries_differ_by):
    """The impostor sees each score, and offers again whichever modality did worse."""
    rng, shape = np.random.default_rng(0), (1, 200_000)
    deciding = policy(fusion, target_fmr=0.01, optional=["a", "b"])
    own = {name: rng.normal(size=shape) * np.sqrt(1 - retries_differ_by**2) for name in "ab"}
    latest, accepted = {name: np.full(shape, np.nan) for name in "ab"}, np.zeros(shape, dtype=bool)
    for look in range(1, 7):
        retry_a = np.nan_to_num(latest["a"], nan=-9) <= np.nan_to_num(latest["b"], nan=-9)
        for name, retried in (("a", retry_a), ("b", ~retry_a)):
            latest[name] = np.where(
                retried, own[name] + retries_differ_by * rng.normal(size=shape), latest[name]
            )
        accepted |= deciding.decide({name: compared(latest[name]) for name in "ab"}, look=look).accepted
    assert 0.005 < accepted.mean() < 0.0125


def test_a_cascade_starts_with_what_is_required():
    strong, missing = compared([6]), compared([np.nan])
    cascade = policy("cascade", optional=["a"])
    assert cascade.stages(["a", "b"]) == ["b", "a"]
    assert cascade.decide({"a": missing, "b": strong}).accepted.item()
    assert not cascade.decide({"a": strong, "b": missing}).accepted.item()


def test_a_search_names_its_first_candidate_or_nobody():
    decided = policy().decide({"a": compared([[2, 5, 4.9], [3.2, 1, 0], [np.nan] * 3])}, among=3)
    assert decided.named.tolist() == [1, -1, -1]
    assert decided.candidates(0, 2) == [1, 2]


def test_a_block_of_trials_is_decided_as_each_alone():
    rng, deciding = np.random.default_rng(1), policy(optional=["b"], veto={"a": 0.1})
    evidence = {name: np.where(rng.random((6, 5)) < 0.2, np.nan, rng.normal(2, 2, (6, 5))) for name in "ab"}
    block = deciding.decide({name: compared(each) for name, each in evidence.items()}).accepted
    assert 0 < block.mean() < 1
    for cell in product(range(6), range(5)):
        alone = deciding.decide({name: compared([each[cell]]) for name, each in evidence.items()})
        assert alone.accepted.item() == block[cell]


@pytest.mark.parametrize(
    ("rate", "quality", "optional", "expected"),
    [
        (0.05, 1.0, [], "accepted"),
        (0.08, 1.0, [], "vetoed"),
        (0.08, 1.0, ["ecg"], "vetoed"),
        (0.08, 0.24, [], "accepted"),
        (0.5, 0.24, [], "doubted"),
        (0.5, 0.24, ["ecg"], "accepted"),
        (0.13, 0.0, [], "doubted"),
    ],
)
def test_the_veto_weighs_quality(rate, quality, optional, expected):
    trials = {"ecg": compared([norm.isf(rate)], quality), "finger": compared([12])}
    decided = policy(veto={"ecg": 0.06}, optional=optional).decide(trials)
    found = {
        "accepted": decided.accepted,
        "vetoed": decided.vetoes["ecg"],
        "doubted": decided.doubts.get("ecg", False),
    }
    assert [name for name, mask in found.items() if np.any(mask)] == [expected]
