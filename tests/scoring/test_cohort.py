"""The gallery may make a score stricter from the third person on, and looser only for its own sensor."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from biofuse import Signal, Verifier
from biofuse.plugin import Calibration, Modality, register, unregister
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.evidence import rate_of
from biofuse.scoring.matcher import matcher_of

WIDTH, TARGET = 100, 0.01
#: What a sensor adds to the evidence of any two of its users. The calibration is for a sensor that adds 1.
EASY, EXPECTED, HARD = 0.0, 1.0, 2.5


class Blind(Modality):
    """A person is a direction, and a sensor adds one of its own. This does not know which sensor it was."""

    sample_types = (Signal,)
    calibration = Calibration(
        {rate: EXPECTED + norm.isf(rate) for rate in (0.9, 0.5, 1e-2, 1e-4, 1e-6)}, cohort=400
    )

    def extract(self, sample):
        return {"code": sample.samples.copy(), "sensor": np.array([sample.fs])}

    def compare(self, probes, references):
        return probes.stack("code") @ references.stack("code").T


class Aware(Blind):
    def sensor(self, features):
        return features["sensor"]


def users(count, level, seed):
    """Each sensor is known by its sampling rate, and has a dimension to itself."""
    codes = np.random.default_rng(seed).normal(size=(count, WIDTH))
    codes *= WIDTH**0.25 / np.linalg.norm(codes, axis=1, keepdims=True)
    offsets = np.sqrt(level) * (np.array([EASY, EXPECTED, HARD]) == level)
    return [Aware().extract(Signal(np.append(code, offsets), fs=100 + 10 * level)) for code in codes]


def evidence(plugin, enrolled, probes, others=()):
    matcher = matcher_of(CheckedModality("toy", plugin), [[each] for each in [*others, *enrolled]])
    return matcher.score(probes).evidence[:, len(others) :]


def false_matches(plugin, level, people, others=()):
    """Over the target, for strangers on the same sensor."""
    rounds = range(max(1, 60 // people))
    scores = [evidence(plugin, users(people, level, each), users(200, level, 99), others) for each in rounds]
    return (rate_of(scores) <= TARGET).mean() / TARGET


@pytest.mark.parametrize("plugin", [Blind(), Aware()], ids=["blind", "aware"])
def test_a_harder_sensor_is_held_to_the_target(plugin):
    alone, few, many = (false_matches(plugin, HARD, people) for people in (1, 3, 40))
    assert alone > 15
    assert few < 0.7 * alone
    assert many < 2


@pytest.mark.parametrize("people", [1, 5, 15])
def test_another_sensors_people_flatter_nobody(people):
    assert false_matches(Aware(), EXPECTED, people, others=users(300, EASY, 7)) < 1.5


def test_a_small_hard_group_is_found_among_many_others():
    assert false_matches(Aware(), HARD, 25, others=users(300, EASY, 7)) < 3


class Fooled(Blind):
    def sensor(self, features):
        return np.zeros(1)


def test_a_name_parts_sensors_that_the_plugin_cannot():
    def named(people, name):
        modality = CheckedModality("toy", Fooled())
        return [modality.extract(Signal(each["code"], 100, sensor=name)) for each in people]

    def rate(name):
        others, probes = named(users(300, EASY, 7), "Door Pads"), named(users(400, EXPECTED, 99), name)
        scores = [evidence(Fooled(), named(users(3, EXPECTED, n), name), probes, others) for n in range(10)]
        return (rate_of(scores) <= TARGET).mean() / TARGET

    assert rate(" door  pads") == rate("Door Pads") > 3
    assert max(rate("strap"), rate(None)) < 1.5


def test_a_capture_at_the_edge_of_a_sensors_users_gets_no_credit():
    enrolled, probes = users(100, EASY, 1), users(5, EASY, 2)
    alone = np.hstack([evidence(Aware(), [each], probes) for each in enrolled[:1]])
    probes, first = (
        [{**each, "sensor": each["sensor"] + 0.8} for each in some] for some in (probes, enrolled[:1])
    )
    assert (evidence(Aware(), first, probes, enrolled[1:]) <= alone + 1e-5).all()


def test_unknown_sensors_are_not_one_sensor():
    def unknown(people):
        return [{**each, "sensor": np.array([np.nan])} for each in people]

    enrolled, probes = unknown(users(100, EASY, 1)), unknown(users(20, EASY, 2))
    np.testing.assert_allclose(evidence(Aware(), enrolled, probes), evidence(Blind(), enrolled, probes))


@pytest.mark.parametrize("hubs", [0, 0.5, 1.5])
@pytest.mark.parametrize("kind", [Blind, Aware])
def test_a_plugin_that_its_gallery_calibrates_meets_its_target(kind, hubs):
    """Some people score high against everyone, and taking that out narrows the impostors' spread."""

    class Uncalibrated(kind):
        calibration = None

        def compare(self, probes, references):
            ours, theirs = (hubs * 3 * side.stack("code")[:, 0] for side in (probes, references))
            return super().compare(probes, references) + ours[:, None] + theirs

    rates = rate_of(evidence(Uncalibrated(), users(150, EASY, 1), users(600, EASY, 2)))
    for target in (1e-2, 1e-3):
        assert 0.4 < (rates <= target).mean() / target < 2


def test_only_a_sensors_own_people_make_scores_looser():
    assert false_matches(Blind(), EASY, 200) < 0.1
    assert 0.5 < false_matches(Aware(), EASY, 200) < 2


@given(people=st.integers(1, 60), level=st.sampled_from([EASY, EXPECTED, HARD]), seed=st.integers(0, 99))
def test_without_a_sensor_no_gallery_raises_a_score(people, level, seed):
    enrolled, probes = users(people, level, seed), users(5, level, 100)
    alone = np.hstack([evidence(Blind(), [each], probes) for each in enrolled])
    assert (evidence(Blind(), enrolled, probes) <= alone + 1e-5).all()


def test_copies_of_one_person_are_no_population():
    alice, probes = users(1, EASY, 1), users(20, EASY, 2)
    copies = users(1, EASY, 3) * 100
    np.testing.assert_allclose(evidence(Aware(), alice, probes, copies), evidence(Aware(), alice, probes))


def test_copies_of_a_capture_too_poor_to_match_itself_are_no_population():
    alice, probes = users(1, EASY, 1), users(20, EASY, 2)
    copies = [{**each, "code": each["code"] / 2} for each in users(1, EASY, 3) * 100]
    np.testing.assert_allclose(evidence(Aware(), alice, probes, copies), evidence(Aware(), alice, probes))


@given(people=st.integers(3, 60), seed=st.integers(0, 99))
def test_the_order_of_enrolment_changes_no_score(people, seed):
    """With copies, two sensors, and more people than the cohort holds."""
    modality = CheckedModality("toy", Aware(), replace(Aware.calibration, cohort=40))
    rng, everyone = np.random.default_rng(seed), users(people, EASY, seed) + users(8, HARD, seed + 1)
    everyone += [{**each, "code": each["code"] + rng.normal(0, 0.03, WIDTH + 3)} for each in everyone[:3]]
    probes, order = users(3, EASY, 100) + users(3, HARD, 101), rng.permutation(len(everyone))
    first, second = (
        matcher_of(modality, [[everyone[at]] for at in some], list(map(str, some))).score(probes).evidence
        for some in (range(len(everyone)), order)
    )
    np.testing.assert_allclose(first[:, order], second, atol=1e-4)


def test_enrolling_one_more_person_compares_nobody_else_again():
    class Counting(Aware):
        pairs = 0

        def compare(self, probes, references):
            Counting.pairs += len(probes) * len(references)
            return super().compare(probes, references)

    *people, newcomer, probe = (Signal(each["code"], 100) for each in users(102, EASY, 1))
    register("toy", Counting)
    try:
        with Verifier() as verifier:
            for number, sample in enumerate(people):
                verifier.enroll(str(number), toy=sample)
            verifier.compare("0", toy=probe)
            Counting.pairs = 0
            verifier.enroll("newcomer", toy=newcomer)
            verifier.compare("0", toy=probe)
    finally:
        unregister("toy")
    assert 0 < Counting.pairs < 8 * len(people)


def test_a_verifier_follows_its_gallery_as_an_evaluation_would():
    def signal(features):
        return Signal(features["code"], fs=features["sensor"].item())

    people, probe = users(30, EASY, 1) + users(12, HARD, 2), users(1, HARD, 3)
    register("toy", Aware)
    try:
        with Verifier() as verifier:
            for number, features in enumerate(people):
                verifier.enroll(f"person {number}", toy=signal(features))
                verifier.compare("person 0", toy=signal(probe[0]))
            verifier.delete("person 35")
            found = verifier.compare("person 41", toy=signal(probe[0]))
    finally:
        unregister("toy")
    expected = evidence(Aware(), people[:35] + people[36:], probe)[0, -1]
    assert found.fmr == pytest.approx(rate_of(expected), rel=1e-3)
