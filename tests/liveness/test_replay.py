import numpy as np
import pytest

from biofuse import Outcome, Signal, Verifier
from biofuse.evaluation.attacks.replays import alterations, cropped, noisy
from biofuse.plugin import Batch
from biofuse.plugin.discovery import Modalities

SIGNAL_WAYS = list(alterations(Signal([0.0], 1), True))
PLUGIN_WAYS = [
    *((name, way) for name in ("voice", "pcg") for way in ("unchanged", "cropped", "re-encoded", "noisy")),
    *(("fingerprint", way) for way in ("unchanged", "recompressed", "resized", "grainy", "turned")),
]


def replay_of(liveness):
    return next(check.passed for check in liveness.checks if check.name == "replay")


@pytest.mark.parametrize("way", SIGNAL_WAYS)
def test_an_altered_enrolment_is_named_as_such(verifier, ecg, random, way):
    result = verifier.verify("alice", ecg=alterations(ecg(), True)[way](ecg(), random))
    assert result.outcome is Outcome.SPOOF
    assert "replay" in result.reason
    assert "enrolled" in result.reason


def test_an_earlier_probe_is_found_in_a_full_history_and_new_ones_are_not(verifier, ecg, random):
    outcomes = [verifier.verify("alice", ecg=ecg(day=day)).outcome for day in range(2, 102)]
    assert Outcome.SPOOF not in outcomes
    day = 2 + outcomes.index(Outcome.ACCEPT, 40)
    result = verifier.verify("alice", ecg=noisy(cropped(ecg(day=day), random), random))
    assert result.outcome is Outcome.SPOOF
    assert "offered before" in result.reason


def test_a_recording_that_holds_an_earlier_one_is_a_replay(ecg):
    whole = ecg(seconds=30)
    with Verifier() as verifier:
        verifier.enroll("alice", ecg=Signal(whole.samples[3000:5000], whole.fs))
        assert verifier.verify("alice", ecg=whole).outcome is Outcome.SPOOF


@pytest.mark.parametrize("start", [5, 70, 130, 185])
def test_any_part_of_a_long_enrolment_is_known(ecg, start):
    long = ecg(seconds=200)
    with Verifier() as verifier:
        verifier.enroll("alice", ecg=long)
        assert replay_of(verifier.check_liveness("alice", ecg=ecg(day=2, seconds=200))) is True
        piece = Signal(long.samples[start * 250 : (start + 10) * 250], 250)
        assert replay_of(verifier.check_liveness("alice", ecg=piece)) is False


def test_a_paced_heart_is_no_replay_of_itself_and_its_recording_is(paced, random):
    with Verifier(lockout=False) as verifier:
        verifier.enroll("pat", ecg=paced(0))
        outcomes = [verifier.verify("pat", ecg=paced(day)).outcome for day in range(1, 60)]
        assert Outcome.SPOOF not in outcomes
        assert replay_of(verifier.check_liveness("pat", ecg=cropped(paced(0), random))) is False


def test_too_few_beats_do_not_count_as_passed(verifier, ecg):
    assert replay_of(verifier.check_liveness("alice", ecg=ecg(day=2, seconds=3.5))) is None


def test_an_ecg_mark_is_small(ecg):
    modality = Modalities()["ecg"]
    features = modality.extract(ecg(seconds=10))
    assert sum(array.nbytes for array in modality.mark(features).values()) < 300


@pytest.fixture(scope="module")
def histories():
    """For a plugin: itself, one capture, and the marks of four of that person's captures, that one first."""
    made = {}

    def history(name):
        if name not in made:
            pytest.importorskip({"voice": "soxr", "pcg": "scipy", "fingerprint": "cv2"}[name])
            modality, seeded = Modalities()[name], np.random.default_rng
            samples = [modality.plugin.simulate(seeded(1), seeded(day)) for day in range(4)]
            made[name] = (
                modality,
                samples[0],
                Batch(modality.mark(modality.extract(each)) for each in samples),
            )
        return made[name]

    return history


@pytest.mark.parametrize(("name", "way"), PLUGIN_WAYS)
def test_plugins_know_a_copy_from_another_capture(histories, random, name, way):
    modality, sample, earlier = histories(name)
    mark = modality.mark(modality.extract(alterations(sample, False)[way](sample, random)))
    assert modality.repeats(mark, earlier).tolist() == [True, False, False, False]


def test_a_minutiae_template_is_known_only_as_an_exact_copy(random):
    pytest.importorskip("cv2")
    from biofuse_fingerprint import Minutiae

    points = np.c_[random.uniform(0, 250, (40, 2)), random.uniform(0, 6, 40), np.ones(40)]
    again = points + np.c_[random.normal(0, 1, (40, 2)), np.zeros((40, 2))]
    with Verifier() as verifier:
        verifier.enroll("alice", fingerprint=Minutiae(points))
        assert replay_of(verifier.check_liveness("alice", fingerprint=Minutiae(points))) is False
        assert replay_of(verifier.check_liveness("alice", fingerprint=Minutiae(again))) is True
