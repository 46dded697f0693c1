import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biofuse import Outcome, Signal, SpoofError, Verifier, read
from biofuse.ecg import Ecg
from biofuse.evaluation.attacks import artefacts
from biofuse.evaluation.attacks.replays import noisy
from biofuse.plugin import Batch


def verdicts(liveness):
    return {check.name: check.passed for check in liveness.checks}


def test_simulated_people_pass_every_check(verifier, ecg):
    found = [verifier.check_liveness(ecg=ecg(person, 2)) for person in range(60)]
    assert all(found)
    assert verdicts(found[0]) == dict.fromkeys(["plausibility", "rhythm", "breathing", "loop"], True)


@pytest.mark.parametrize("kind", artefacts.ARTEFACTS)
@pytest.mark.parametrize("fs", [125, 500])
def test_artefacts_are_not_live(verifier, ecg, random, kind, fs):
    forged = [artefacts.ARTEFACTS[kind](ecg(person, fs=fs), random) for person in range(12)]
    assert not any(verifier.check_liveness(ecg=each) for each in forged)


@pytest.mark.parametrize(("forge", "name"), [("looped_beat", "rhythm"), ("looped_seconds", "loop")])
def test_a_loop_of_the_right_person_is_a_spoof_by_name(verifier, ecg, random, forge, name):
    loop = noisy(getattr(artefacts, forge)(ecg(day=2), random), random)
    result = verifier.verify("alice", ecg=loop)
    assert result.outcome is Outcome.SPOOF
    assert f"The {name} check failed" in result.reason
    with pytest.raises(SpoofError):
        verifier.enroll("bob", ecg=loop)


def test_a_flat_line_is_unusable_and_not_live(verifier):
    flat = Signal(np.zeros(5000), 500)
    assert verifier.verify("alice", ecg=flat).outcome is Outcome.UNUSABLE
    assert verdicts(verifier.check_liveness(ecg=flat)) == {"plausibility": False}


def test_a_short_sample_is_not_live_and_no_spoof(verifier, ecg):
    found = verifier.check_liveness(ecg=ecg(seconds=2))
    assert (found.live, found.failed) == (False, ())


def test_a_paced_heart_passes_by_its_breathing(verifier, paced):
    found = verifier.check_liveness(ecg=paced(1))
    assert found.live
    assert (verdicts(found)["rhythm"], verdicts(found)["breathing"]) == (None, True)


def test_a_clock_steady_heart_is_judged_against_its_supervised_enrolment(ecg):
    first, second, third = (ecg(day=day, variability=0) for day in (1, 2, 3))
    with Verifier(lockout=False) as verifier:
        with pytest.raises(SpoofError, match="supervised"):
            verifier.enroll("pat", ecg=first)
        verifier.enroll("pat", ecg=first, supervised=True)
        assert verifier.verify("pat", ecg=second).outcome is Outcome.ACCEPT
        assert verifier.verify("pat", ecg=first).outcome is Outcome.SPOOF
        assert (
            verifier.verify("pat", ecg=artefacts.looped_beat(third, np.random.default_rng(0))).outcome
            is Outcome.SPOOF
        )


def test_a_free_heart_is_not_excused_a_clock(verifier, ecg):
    assert verifier.verify("alice", ecg=ecg(day=2, variability=0)).outcome is Outcome.SPOOF


@pytest.mark.parametrize("variability", [0, 1])
def test_a_template_of_the_first_release_shows_its_steadiness_by_its_beat_times(ecg, variability):
    modality = Ecg()
    stored = modality.extract(ecg(variability=variability))
    old = {name: stored[name] for name in ("beat_times", "interval")}
    findings = modality.liveness_of_person(modality.extract(ecg(day=2, variability=0)), Batch([old]))
    assert {each.name: each.passed for each in findings}["rhythm"] is (False if variability else None)


def test_a_noisy_loop_of_five_seconds_is_refused_or_asked_for_more(verifier, ecg, random):
    loops = [noisy(artefacts.looped_seconds(ecg(person, seconds=5), random), random) for person in range(40)]
    assert sum(verifier.check_liveness(ecg=loop).live for loop in loops) <= 3


def test_a_brief_clock_is_asked_for_more_and_never_accepted(verifier, ecg):
    result = verifier.verify("alice", ecg=ecg(day=2, seconds=5, variability=0))
    assert result.outcome is Outcome.UNUSABLE
    assert "10 s" in result.reason


def test_a_generator_that_rounds_to_whole_samples_is_a_clock(verifier, pasted, random):
    trace = pasted(np.round(np.arange(20) * 103.38) / 125, fs=125)
    assert verdicts(verifier.check_liveness(ecg=noisy(Signal(trace, 125), random)))["rhythm"] is False


def test_a_clock_under_faint_coloured_noise_is_still_a_clock(verifier, pasted, random):
    for _ in range(10):
        trace = pasted(np.arange(20) * random.uniform(0.7, 1))
        trace += np.convolve(random.normal(0, 0.0004, len(trace)), np.hanning(25), "same")
        assert verdicts(verifier.check_liveness(ecg=Signal(trace, 250)))["rhythm"] is False


def test_one_shape_pasted_at_uneven_times_has_no_breathing(verifier, pasted, random):
    trace = pasted(random.normal(0.9, 0.04, 18).cumsum())
    found = verdicts(verifier.check_liveness(ecg=Signal(trace, 250)))
    assert (found["rhythm"], found["breathing"]) == (True, False)


@given(gain=st.floats(1e-6, 1e6), sign=st.sampled_from([-1, 1]), variability=st.sampled_from([0, 1]))
def test_gain_and_polarity_change_no_verdict(ecg, gain, sign, variability):
    signal = ecg(variability=variability)
    with Verifier() as verifier:
        changed = verifier.check_liveness(ecg=Signal(sign * gain * signal.samples, signal.fs))
        assert verdicts(changed) == verdicts(verifier.check_liveness(ecg=signal))


@given(seed=st.integers(0, 10**6), seconds=st.floats(3, 8), noise=st.floats(0, 0.5), gap=st.floats(0, 0.8))
def test_poor_signals_get_a_verdict_and_never_an_error(ecg, seed, seconds, noise, gap):
    random = np.random.default_rng(seed)
    samples = ecg(seed, seconds=seconds).samples
    samples = samples + random.normal(0, noise, len(samples))
    samples[random.integers(len(samples)) :][: int(gap * len(samples))] = np.nan
    with Verifier() as verifier:
        verifier.enroll("alice", ecg=ecg())
        assert verifier.check_liveness("alice", ecg=Signal(samples, 250)).reason


def test_real_arrhythmias_and_pacemakers_pass(verifier, data):
    found = []
    for path in sorted((data / "mitdb").glob("*.hea")):
        record = read(path)
        for start in range(0, 36000, 7200):
            result = verifier.check_liveness(ecg=Signal(record.samples[start : start + 3600], record.fs))
            found += [result.live] * (len(result.checks) > 1)
    assert len(found) > 220
    assert np.mean(found) >= 0.99
