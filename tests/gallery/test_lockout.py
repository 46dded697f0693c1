import pytest
from hypothesis import given
from hypothesis import strategies as st

from biofuse import Outcome, Signal, UnknownSubjectError
from biofuse.config import LockoutSettings
from biofuse.engine.lockout import Lockout
from biofuse.gallery.records import Failures


@pytest.fixture
def verifier(open_gallery, anywhere, toy):
    verifier = open_gallery(anywhere)
    verifier.enroll("alice", toy=toy(1))
    return verifier


def fail(verifier, toy, times=1):
    return [verifier.verify("alice", toy=toy(2)).outcome for _ in range(times)]


def test_five_failures_bring_a_delay_that_grows(verifier, toy, clock):
    assert fail(verifier, toy, 6) == [Outcome.REJECT] * 5 + [Outcome.LOCKED]
    for delay in (30, 60, 120):
        clock.now += delay - 1
        assert "in 1 s" in verifier.verify("alice", toy=toy(1)).reason
        clock.now += 1
        assert fail(verifier, toy, 2) == [Outcome.REJECT, Outcome.LOCKED]
    clock.now += 240
    assert verifier.verify("alice", toy=toy(1))
    assert fail(verifier, toy, 5) == [Outcome.REJECT] * 5


def test_a_locked_result_tells_nothing_of_the_sample(verifier, toy):
    fail(verifier, toy, 5)
    genuine, impostor = (verifier.verify("alice", toy=toy(person)) for person in (1, 2))
    assert genuine == impostor
    assert (genuine.outcome, genuine.score, genuine.fmr, len(genuine.modalities)) == (
        Outcome.LOCKED,
        None,
        None,
        0,
    )
    assert verifier.status("alice").failures == 5


def test_fifty_failures_disable_until_unlock(verifier, toy, clock):
    for _ in range(50):
        clock.now += 3600
        assert fail(verifier, toy) == [Outcome.REJECT]
    clock.now += 1e8
    verifier.enroll("alice", replace=True, toy=toy(1))
    assert verifier.status("alice").disabled
    assert "unlock" in verifier.verify("alice", toy=toy(1)).reason
    verifier.unlock("alice")
    assert verifier.verify("alice", toy=toy(1))
    with pytest.raises(UnknownSubjectError):
        verifier.unlock("bob")


def test_spoofs_count_and_unusable_samples_do_not(verifier, toy):
    for _ in range(6):
        assert verifier.verify("alice", toy=Signal([0.0] * 49, 100)).outcome is Outcome.UNUSABLE
    outcomes = [verifier.verify("alice", toy=toy(1, forged=True)).outcome for _ in range(6)]
    assert outcomes == [Outcome.SPOOF] * 5 + [Outcome.LOCKED]


def test_an_unusable_sample_does_not_break_a_run_of_failures(verifier, toy):
    fail(verifier, toy, 4)
    verifier.verify("alice", toy=Signal([0.0] * 49, 100))
    assert fail(verifier, toy, 2) == [Outcome.REJECT, Outcome.LOCKED]


def test_it_survives_a_restart_and_binds_one_person(open_gallery, shared, toy):
    with open_gallery(shared) as first:
        first.enroll("alice", toy=toy(1))
        first.enroll("bob", toy=toy(3))
        fail(first, toy, 5)
    second = open_gallery(shared)
    assert second.verify("alice", toy=toy(1)).outcome is Outcome.LOCKED
    assert second.verify("bob", toy=toy(3))


def test_failed_searches_delay_searches_alone(verifier, toy, clock):
    outcomes = [verifier.identify(toy=toy(2)).outcome for _ in range(5)]
    assert outcomes == [Outcome.REJECT] * 5
    found = verifier.identify(toy=toy(1))
    assert (found.outcome, found.code, found.retry_after) == (Outcome.LOCKED, "search_delayed", 30)
    status = verifier.status("alice")
    assert (status.failures, status.wait_seconds, status.search_wait_seconds) == (0, 0, 30)
    assert verifier.verify("alice", toy=toy(1))
    assert verifier.identify(toy=toy(1))


def test_no_number_of_failed_searches_disables(open_gallery, toy, clock):
    verifier = open_gallery()
    verifier.enroll("alice", toy=toy(1))
    for _ in range(60):
        clock.now += verifier.status("alice").search_wait_seconds
        assert verifier.identify(toy=toy(2, forged=True)).outcome is Outcome.SPOOF
    assert not verifier.status("alice").disabled
    assert verifier.verify("alice", toy=toy(1))


def test_failed_searches_wear_off(verifier, toy, clock):
    for _ in range(20):
        clock.now += 3600
        assert verifier.identify(toy=toy(2)).outcome is Outcome.REJECT
    assert verifier.identify(toy=toy(1))


@pytest.mark.parametrize(("ahead", "wait"), [(365 * 86400, 0), (600, 30)])
def test_failures_under_a_clock_that_was_ahead_lock_no_longer_than_the_delay(
    verifier, toy, clock, ahead, wait
):
    clock.now += 100 + ahead
    fail(verifier, toy, 5)
    clock.now -= ahead
    if wait:
        assert verifier.verify("alice", toy=toy(1)).retry_after == wait
        clock.now += wait
    assert verifier.verify("alice", toy=toy(1))


def test_a_clock_that_was_set_back_does_not_lift_a_delay(verifier, toy, clock):
    fail(verifier, toy, 5)
    clock.now = 0
    assert verifier.verify("alice", toy=toy(1)).code == "delayed"
    clock.now += 30
    assert verifier.verify("alice", toy=toy(1))


def test_identify_neither_names_nor_scores_a_locked_person(verifier, toy):
    verifier.enroll("bob", toy=toy(3))
    fail(verifier, toy, 5)
    found = verifier.identify(toy=toy(1))
    assert (found.outcome, found.subject, found.score, found.candidates) == (Outcome.LOCKED, None, None, ())
    assert "alice" not in found.to_json()
    assert [match.subject for match in verifier.identify(toy=toy(3)).candidates] == ["bob"]
    assert verifier.status("alice").failures == 5


def test_an_open_cascade_counts_until_a_success_clears_it(open_gallery, toy):
    verifier = open_gallery(fusion="cascade")
    verifier.enroll("alice", other=toy(1), toy=toy(1))
    weak = toy(toy.of(1) * 0.25 + toy.of(2))
    first = verifier.verify("alice", other=weak)
    assert (first.outcome, first.needs, verifier.status("alice").failures) == (Outcome.UNUSABLE, ("toy",), 1)
    assert verifier.verify("alice", other=weak, toy=toy(1))
    assert verifier.status("alice").failures == 0
    outcomes = [verifier.verify("alice", other=toy(2)).outcome for _ in range(6)]
    assert outcomes == [Outcome.UNUSABLE] * 5 + [Outcome.LOCKED]


def test_it_can_be_switched_off_and_never_binds_compare(open_gallery, file, toy):
    strict, lax = open_gallery(file), open_gallery(file, lockout=False)
    strict.enroll("alice", toy=toy(1))
    assert fail(lax, toy, 8) == [Outcome.REJECT] * 8
    assert fail(strict, toy, 6)[-2:] == [Outcome.REJECT, Outcome.LOCKED]
    assert strict.compare("alice", toy=toy(1)).score > 30
    assert lax.verify("alice", toy=toy(1))
    assert strict.status("alice").failures == 5


@given(st.integers(0, 10**6), st.floats(-1e6, 1e6))
def test_the_wait_never_shrinks_with_more_failures(count, elapsed):
    lockout = Lockout(LockoutSettings(), lambda: elapsed)
    waits = [lockout.wait(Failures(count + more, 0.0)) for more in (0, 1)]
    assert 0 <= waits[0] <= waits[1] <= max(0, 3600 - elapsed)
