import numpy as np
import pytest

from biofuse import Outcome, Signal, Verifier
from biofuse.ecg.leads import LEADS


@pytest.fixture
def leads(heart):
    """Other leads of one rhythm: the simulated one, with its waves reweighted by a filter for each."""

    def record(names, visit):
        trace = heart(1, visit).samples
        shifts = [0 if name not in LEADS else LEADS.index(name) for name in names]
        return Signal(
            np.transpose([trace - 0.8 * bool(by) * np.roll(trace, 3 + 2 * by) for by in shifts]), 500, names
        )

    return record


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
