import numpy as np
import pytest

from biofuse import Config, Outcome, Signal, Verifier
from biofuse.evaluation import evaluate
from biofuse.plugin.discovery import Modalities

SILENCE = Signal(np.zeros(64_000), 16_000)


@pytest.fixture(scope="module")
def traits(heart):
    voice = Modalities()["voice"].plugin

    def of(person, visit):
        spoken = voice.simulate(np.random.default_rng(person), np.random.default_rng([person, visit]))
        return {"ecg": heart(person, visit), "voice": spoken}

    return of


@pytest.fixture
def enrolled(traits):
    opened = []

    def with_settings(**settings):
        opened.append(Verifier(config=Config(**settings), liveness=False, lockout=False))
        opened[-1].enroll("alice", **traits(1, 0))
        return opened[-1]

    yield with_settings
    for verifier in opened:
        verifier.close()


@pytest.fixture
def stranger(enrolled, heart):
    """An ECG that is clearly not alice's."""
    verifier = enrolled()
    return min(map(heart, range(2, 12)), key=lambda ecg: verifier.compare("alice", ecg=ecg).score)


@pytest.mark.parametrize(
    "fusion", [None, "sum", "product-minmax", "and", "or", "majority", "weighted-vote", "borda"]
)
def test_a_fused_result_carries_each_part(enrolled, traits, fusion):
    verifier = enrolled(fusion=fusion)
    result = verifier.verify("alice", **traits(1, 1))
    assert result.accepted
    assert all(part.fmr < 0.01 for part in result.modalities.values())
    assert sum(part.weight for part in result.modalities.values()) == pytest.approx(1)
    assert verifier.identify(**traits(1, 1)).subject == "alice"
    assert not verifier.verify("alice", **traits(2, 1))


@pytest.mark.parametrize("voice", [None, SILENCE])
def test_an_enrolled_modality_is_required_unless_optional(enrolled, heart, voice):
    strict, lenient = enrolled(), enrolled(optional={"voice"})
    for result in (
        strict.verify("alice", ecg=heart(1, 1), voice=voice),
        strict.identify(ecg=heart(1, 1), voice=voice),
    ):
        assert (result.outcome, result.needs) == (Outcome.UNUSABLE, ("voice",))
    result = lenient.verify("alice", ecg=heart(1, 1), voice=voice)
    assert result.accepted
    assert result.score == result.modalities["ecg"].score


def test_the_veto_rejects_a_copied_trait_and_leaves_the_score(enrolled, traits, stranger):
    copied = {"ecg": stranger, "voice": traits(1, 1)["voice"]}
    vetoed, unguarded = (
        enrolled(fusion="or", **veto).verify("alice", **copied) for veto in ({}, {"veto": {}})
    )
    assert (vetoed.outcome, unguarded.outcome) == (Outcome.REJECT, Outcome.ACCEPT)
    assert vetoed.score == unguarded.score
    assert enrolled(fusion="or").identify(**copied).subject is None


def test_a_cascade_asks_for_more_only_while_the_answer_is_open(enrolled, traits, heart, stranger):
    verifier = enrolled(fusion="cascade")
    assert verifier.verify("alice", ecg=heart(1, 1)).accepted
    rejected = verifier.verify("alice", ecg=stranger)
    assert (rejected.outcome, rejected.needs) == (Outcome.REJECT, ())
    strict = enrolled(fusion="cascade", target_fmr=verifier.compare("alice", ecg=heart(1, 1)).fmr / 2)
    open_answer = strict.verify("alice", ecg=heart(1, 1))
    assert (open_answer.accepted, open_answer.needs) == (False, ("voice",))
    assert strict.verify("alice", **traits(1, 1)).accepted


def test_virtual_people_are_recognised_and_a_copied_finger_is_stopped(data):
    report = evaluate(data / "chimeric.csv")
    fused = report.systems["fused"]
    assert "virtual people" in report.labels
    assert fused.eer.value <= 0.007
    assert fused.fmr_at_threshold.value <= 0.002
    copied = report.sections["copied_trait"]
    assert copied.rows[0][copied.columns.index("Copied fingerprint")] < 0.08


@pytest.mark.parametrize("fusion", [None, "borda", "highest-rank"])
def test_someone_who_enrolled_less_is_still_identified(enrolled, traits, heart, fusion):
    verifier = enrolled(fusion=fusion)
    for person in (2, 3, 4):
        verifier.enroll(f"person{person}", **traits(person, 0))
    verifier.enroll("eve", ecg=heart(5))
    assert verifier.identify(**traits(5, 1)).subject == "eve"
    assert verifier.identify(ecg=heart(5, 1), voice=SILENCE).subject == "eve"
