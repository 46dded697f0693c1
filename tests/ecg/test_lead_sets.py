import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biofuse import Outcome, Signal, Verifier
from biofuse.ecg import Ecg
from biofuse.ecg.lead_sets import CODES, LeadLevels, joint_beats
from biofuse.ecg.leads import LEADS
from biofuse.plugin import Batch


@pytest.mark.parametrize(
    ("enrolled", "offered", "outcome"),
    [
        (LEADS[:12], ["I"], Outcome.ACCEPT),
        (LEADS[:12], ["ECG"], Outcome.ACCEPT),
        (LEADS[:12], ["V2", "II"], Outcome.ACCEPT),
        (LEADS[:15], LEADS[:15][::-1], Outcome.ACCEPT),
        (["ECG"], LEADS[:12], Outcome.ACCEPT),
        (["I"], ["II"], Outcome.UNUSABLE),
        (["II", "V1"], ["ECG"], Outcome.UNUSABLE),
    ],
)
def test_leads_pair_by_name(leads, enrolled, offered, outcome):
    with Verifier() as verifier:
        verifier.enroll("alice", ecg=leads(enrolled, 0))
        assert verifier.verify("alice", ecg=leads(offered, 1)).outcome is outcome


def test_an_unnamed_lead_pairs_with_any_single_lead(heart):
    with Verifier() as verifier:
        verifier.enroll("alice", ecg=Signal(heart(1).samples, 500, "V5"))
        assert verifier.verify("alice", ecg=Signal(heart(1, 1).samples, 500))


def test_swapped_arm_electrodes_and_a_dead_lead_cost_little(leads):
    probe = leads(LEADS[:6], 1)
    swapped = probe.samples[:, [0, 2, 1, 4, 3, 5]] * [-1, 1, 1, 1, 1, 1]
    dead = probe.samples * [1, 1, 0, 1, 1, 1]
    with Verifier() as verifier:
        verifier.enroll("alice", ecg=leads(LEADS[:6], 0))
        plain, *others = (
            verifier.compare("alice", ecg=Signal(each, 500, LEADS[:6]))
            for each in (probe.samples, swapped, dead)
        )
    assert others[0].score == pytest.approx(plain.score, rel=0.02)
    assert others[1].fmr < 1e-4


def score(probe, *enrolled):
    ecg = Ecg()
    references = Batch(ecg.merge([ecg.extract(each) for each in enrolled]))
    return ecg.compare(Batch([ecg.extract(probe)]), references).max()


@given(names=st.lists(st.sampled_from(LEADS[:12]), min_size=1, unique=True))
def test_any_leads_in_any_order_favour_their_own_person(leads, names):
    """Some pairs of these made-up chest leads are too unlike a real heart's to reach a threshold."""
    enrolled = leads(LEADS[:15])
    own = score(leads(names, 1), enrolled)
    assert own == pytest.approx(score(leads(sorted(names), 1), enrolled), abs=0.01)
    assert own > score(leads(names, 1, person=2), enrolled) + 0.05


def test_leads_that_the_probe_lacks_play_no_part(leads):
    some = ["I", "II", "V2"]
    assert score(leads(some, 1), leads(LEADS[:12])) == pytest.approx(
        score(leads(some, 1), leads(some)), abs=0.02
    )


def test_the_leads_relative_polarity_counts(leads):
    names = ["I", "II", "V1", "V2"]
    turned = Signal(leads(names, 1).samples * [1, -1, 1, -1], 500, names)
    inverted = Signal(-leads(names, 1).samples, 500, names)
    plain = score(leads(names, 1), leads(names))
    assert score(inverted, leads(names)) == pytest.approx(plain, abs=0.01)
    assert score(turned, leads(names)) < plain - 0.05


@pytest.mark.parametrize(
    "enrolled", [[["I"], ["II"]], [["I", "II"], ["V1", "V2"]], [LEADS[:11], LEADS[1:12]]]
)
def test_captures_of_different_leads_enrol_together(leads, enrolled):
    captures = [leads(names, visit) for visit, names in enumerate(enrolled)]
    for names in (LEADS[:12], ["I", "II"], ["I"]):
        assert score(leads(names, 5), *captures) > Ecg.calibration.thresholds[1e-3]


def test_any_two_limb_leads_give_the_first_two():
    first, second = np.random.default_rng(0).normal(size=(2, 230))
    joint = joint_beats((CODES["aVF"], CODES["III"]), np.array([second - first / 2, second - first]))
    assert joint[:2] == pytest.approx(np.array([first, second]), abs=1e-5)
    assert not joint[2:].any()


@pytest.mark.parametrize(
    ("names", "level"),
    [(["V5"], 0.7), (["V5", "V6"], 0.65), (["I", "V5", "V6"], 0.65), (["I", "V6"], 0.8), (["X"], 0.8)],
)
def test_unlisted_leads_count_as_the_worst_of_the_largest_sets_that_they_hold(names, level):
    levels = LeadLevels(levels={"I": [0.6], "V5": [0.7], "V6": [0.8], "V5 V6": [0.65]})
    assert np.interp(level, *levels.to_common_scale(tuple(map(CODES.get, names)))) == pytest.approx(0.6)
