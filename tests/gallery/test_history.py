import pytest

from biofuse import InputError, Outcome, SpoofError, UnusableSampleError


def test_a_spoof_names_its_check_and_has_no_score(open_gallery, toy):
    verifier = open_gallery()
    verifier.enroll("alice", toy=toy(1), other=toy(1))
    samples = {"toy": toy(1, forged=True), "other": toy(1)}
    for result in (verifier.verify("alice", **samples), verifier.identify(toy=samples["toy"], other=toy(1))):
        assert (result.outcome, result.score, result.modalities["other"].score) == (Outcome.SPOOF, None, None)
        assert "forgery" in result.reason
        assert [result.modalities[name].liveness for name in samples] == [False, True]
    assert (result.subject, result.candidates) == (None, ())
    assert verifier.verify("alice", toy=toy(1), other=samples["other"]).outcome is Outcome.SPOOF


def test_a_spoof_is_not_enrolled(open_gallery, toy):
    verifier = open_gallery()
    with pytest.raises(SpoofError, match="forgery"):
        verifier.enroll("alice", toy=[toy(1), toy(1, forged=True)])
    assert verifier.subjects() == []


def test_a_required_check_that_cannot_run_decides_nothing(open_gallery, file, toy):
    open_gallery(file).enroll("alice", toy=toy(1))
    strict = open_gallery(file, liveness={"required": ["synchrony"]})
    result = strict.verify("alice", toy=toy(1))
    assert (result.outcome, result.score, strict.status("alice").failures) == (Outcome.UNUSABLE, None, 0)
    with pytest.raises(UnusableSampleError, match="synchrony"):
        strict.enroll("bob", toy=toy(2))


def test_no_sample_is_taken_twice(open_gallery, anywhere, toy):
    verifier = open_gallery(anywhere, lockout=False)
    verifier.enroll("alice", toy=toy(1, 0))
    assert "enrolled" in verifier.verify("alice", toy=toy(1, 0)).reason
    assert verifier.verify("alice", toy=toy(1, 1))
    assert verifier.identify(toy=toy(1, 2))
    assert verifier.verify("alice", toy=toy(2, 3)).outcome is Outcome.REJECT
    for sample in (toy(1, 0), toy(1, 1), toy(1, 2), toy(2, 3)):
        assert verifier.verify("alice", toy=sample).outcome is Outcome.SPOOF
        assert verifier.identify(toy=sample).outcome is Outcome.SPOOF


def test_the_history_is_bounded_and_failures_flush_only_failures(open_gallery, shared, toy, sql):
    settings = {"lockout": False, "gallery": {"accepted_history": 3, "failed_history": 2}}
    with open_gallery(shared, **settings) as verifier:
        verifier.enroll("alice", toy=toy(1, 0))
        assert all(verifier.verify("alice", toy=toy(1, capture)) for capture in range(1, 9))
        assert not any(verifier.verify("alice", toy=toy(2)) for _ in range(20))
    assert sql(shared, "SELECT count(*) FROM biofuse_marks") == [(1 + 3 + 2,)]
    verifier = open_gallery(shared, **settings)
    seen = [capture for capture in range(9) if not verifier.check_liveness("alice", toy=toy(1, capture))]
    assert seen == [0, 6, 7, 8]


def test_memory_keeps_what_attempts_left_when_people_make_way(open_gallery, toy, monkeypatch):
    monkeypatch.setattr("biofuse.gallery.store._RECENT_PEOPLE", 2)
    verifier = open_gallery(gallery={"accepted_history": 2})
    for person in range(5):
        verifier.enroll(str(person), toy=toy(person))
        assert all(verifier.verify(str(person), toy=toy(person, capture)) for capture in range(5))
    for person in range(5):
        assert verifier.verify(str(person), toy=toy(person, 3)).outcome is Outcome.SPOOF
    assert [verifier.status(str(person)).failures for person in range(5)] == [1] * 5
    assert verifier.gallery.check()
    assert len(verifier.gallery.audit()) == 5 * 7


def test_a_replaced_enrolment_still_cannot_be_replayed(open_gallery, toy):
    verifier = open_gallery()
    verifier.enroll("alice", toy=toy(1, 0))
    verifier.enroll("alice", replace=True, toy=toy(1, 0))
    verifier.enroll("alice", replace=True, toy=toy(1, 1))
    assert verifier.verify("alice", toy=toy(1, 0)).outcome is Outcome.SPOOF


def test_what_decides_nothing_is_not_remembered(open_gallery, toy):
    verifier = open_gallery()
    verifier.enroll("alice", toy=toy(1), other=toy(1))
    sample = toy(1)
    assert verifier.check_liveness("alice", toy=sample)
    assert verifier.compare("alice", toy=sample).score > 30
    assert verifier.verify("alice", toy=sample).needs == ("other",)
    assert verifier.verify("alice", toy=sample, other=toy(1))


def test_with_liveness_off_only_enrolments_are_remembered(open_gallery, file, toy):
    lax = open_gallery(file, liveness=False)
    lax.enroll("alice", toy=[toy(1, 0), toy(1, forged=True)])
    results = [lax.verify("alice", toy=toy(1, capture, forged=True)) for capture in (0, 1, 1)]
    assert [(result.accepted, result.liveness) for result in results] == [(True, None)] * 3
    strict = open_gallery(file)
    assert [strict.verify("alice", toy=toy(1, capture)).accepted for capture in (0, 1)] == [False, True]


def test_features_for_liveness_alone_are_not_stored(open_gallery, toy):
    verifier = open_gallery(update=True)
    verifier.enroll("alice", toy=toy(1))
    verifier.verify("alice", toy=toy(1))
    stored = verifier._store.require("alice").templates["toy"].features
    assert [list(features) for features in stored] == [["vector"]] * 2


def test_a_monitor_is_refused_to_someone_who_needs_more_than_an_ecg(open_gallery, ecg, toy):
    verifier = open_gallery()
    verifier.enroll("both", ecg=ecg(1, 0), toy=toy(1))
    verifier.enroll("none", toy=toy(2))
    for subject in ("both", "none"):
        with pytest.raises(InputError, match="only an ECG"):
            verifier.monitor(subject, fs=500)
