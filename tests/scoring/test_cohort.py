"""The gallery may make a score stricter from the third person on, and looser only for its own sensor."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from biofuse import Signal, Verifier
from biofuse.plugin import Calibration, Modality, register, unregister
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.cohort import cohort_sample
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
    assert false_matches(Aware(), HARD, 25, others=users(300, EASY, 7)) < 2


@pytest.mark.parametrize("people", [8, 15, 60])
def test_a_new_sensor_that_looks_like_the_old_is_found_by_its_run(people):
    class Fooled(Blind):
        def sensor(self, features):
            return np.zeros(1)

    assert false_matches(Fooled(), HARD, people, others=users(300, EASY, 7)) < 2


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


@given(st.integers(1, 100_000))
def test_a_large_gallery_is_sampled_from_first_to_last(size):
    numbers = range(1, size + 1)
    sample = cohort_sample(
        CheckedModality("toy", Aware()), size, lambda first, count: numbers[first - 1 :][:count]
    )
    assert min(size, 150) <= len(sample) <= 400 + 32
    assert {*numbers[:32], *numbers[-32:]} <= set(sample)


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
