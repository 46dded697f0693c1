"""A recipe as a Verifier's ECG matcher."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri
from sklearn.naive_bayes import GaussianNB

from biofuse import (
    Config,
    ConfigError,
    GalleryError,
    MixedEnrolmentError,
    NotCalibratedError,
    Outcome,
    Signal,
    Verifier,
)
from biofuse.ecg.methods.arrays import unit
from biofuse.ecg.methods.describing import Description
from biofuse.ecg.methods.modality import MethodEcg
from biofuse.ecg.methods.rates import CalibratedMatcher, GalleryMatcher, find_sensors, people_needed
from biofuse.ecg.methods.recipes import catalogue, find_recipes
from biofuse.evaluation.run import evaluate


def using(method, **settings):
    return Config(options={"ecg": {"method": method}}, **{"target_fmr": 0.01} | settings)


@pytest.fixture
def filled(heart):
    opened = []

    def fill(config, people, gallery=None, **keywords):
        opened.append(Verifier(gallery, config=config, **keywords))
        for person in range(people):
            opened[-1].enroll(str(person), ecg=heart(person))
        return opened[-1]

    yield fill
    for verifier in opened:
        verifier.close()


@pytest.mark.parametrize("method", ["hybrid", "svm"])
def test_a_method_verifies_with_liveness(filled, heart, method):
    verifier = filled(using(method), people_needed(0.01))
    assert verifier.verify("3", ecg=heart(3, 1))
    assert verifier.verify("3", ecg=heart(3, 1)).outcome is Outcome.SPOOF
    assert verifier.verify("3", ecg=heart(99, 1)).outcome is Outcome.REJECT
    assert verifier.identify(ecg=heart(5, 1)).candidates[0].subject == "5"


def test_it_says_how_many_people_it_needs(filled, heart):
    verifier = filled(using("lda"), 7)
    with pytest.raises(NotCalibratedError, match="needs 8 different people"):
        verifier.compare("0", ecg=heart(0, 1))
    verifier.enroll("7", ecg=heart(7))
    assert verifier.compare("0", ecg=heart(0, 1)).extrapolated
    with pytest.raises(NotCalibratedError, match=f"needs {people_needed(0.01)} different people"):
        verifier.verify("0", ecg=heart(0, 1))


def test_it_refits_once_after_each_change(filled, heart, monkeypatch):
    fits, fitted_to = [], MethodEcg.fitted_to
    monkeypatch.setattr(
        MethodEcg, "fitted_to", lambda self, people: fits.append(len(people)) or fitted_to(self, people)
    )
    verifier = filled(using("lda", target_fmr=0.1), 9)
    for visit in (1, 2):
        verifier.verify("0", ecg=heart(0, visit))
    verifier.enroll("new", ecg=heart(50))
    assert verifier.verify("new", ecg=heart(50, 1))
    verifier.delete("new")
    assert "new" not in [each.subject for each in verifier.identify(ecg=heart(50, 2)).candidates]
    assert fits == [9, 10, 9]


def test_other_features_must_be_enrolled_again(filled, heart, tmp_path):
    gallery = tmp_path / "people.db"
    filled(Config(), 9, gallery).close()
    verifier = filled(using("lda"), 0, gallery)
    with pytest.raises(NotCalibratedError, match="Enrol them again"):
        verifier.compare("0", ecg=heart(0, 1))
    for person in range(8):
        verifier.enroll(str(person), ecg=heart(person), replace=True)
    with pytest.raises(GalleryError, match="Enrol them again"):
        verifier.compare("8", ecg=heart(8, 1))
    for config in (using("lda"), using("pca"), Config()):  # the second stores the same features
        assert filled(config, 0, gallery).compare("0", ecg=heart(0, 1)).fmr < 0.1


def test_two_people_are_still_refused_as_one(filled, heart):
    with pytest.raises(MixedEnrolmentError):
        filled(using("lda"), 0).enroll("both", ecg=[heart(person) for person in range(8)])


def test_running_statistics_learn_only_from_accepted_probes(filled, heart):
    config = using("running-statistics", target_fmr=1e-3, update={"enabled": True, "margin": 0})
    verifier = filled(config, people_needed(1e-3))
    own = max(range(10), key=lambda person: verifier.compare(str(person), ecg=heart(person, 1)).score)
    before = verifier.compare(str(own), ecg=heart(own, 9)).score
    assert not verifier.verify(str(own), ecg=heart(99, 1))
    assert verifier.compare(str(own), ecg=heart(own, 9)).score == before
    assert verifier.verify(str(own), ecg=heart(own, 1))
    assert verifier.compare(str(own), ecg=heart(own, 9)).score != before


def test_a_method_takes_part_in_fusion(heart):
    pcg = pytest.importorskip("biofuse_pcg").Pcg()

    def both(person, visit):
        generators = np.random.default_rng(person), np.random.default_rng([person, visit])
        return {"ecg": heart(person, visit), "pcg": pcg.simulate(*generators)}

    with Verifier(config=using("lda", target_fmr=0.1)) as verifier:
        verifier.enroll("0", **both(0, 0))
        for person in range(1, 9):
            verifier.enroll(str(person), ecg=heart(person))
        result = verifier.verify("0", **both(0, 1))
    assert result.accepted
    assert all(0 < result.modalities[name].weight < 1 for name in ("ecg", "pcg"))


def test_the_threshold_holds_for_a_closed_set_classifier(ecg_cohort):
    figures = evaluate(ecg_cohort, config=using("svm")).systems["ecg"]
    assert figures.fmr_at_threshold.value <= 0.02
    assert figures.gfrr_at_threshold.value < 0.2


def test_fewer_leads_have_their_own_rates():
    """Their distances are smaller, which the rates of all the leads would take for a match."""
    random = np.random.default_rng(0)
    people = [[Description((0, 1, 2), random.normal(size=(2, 3, 20)))] for _ in range(40)]
    enrolled = CalibratedMatcher(catalogue()["averaged-beat"], people)
    strangers = [Description((1,), random.normal(size=(2, 1, 20))) for _ in range(100)]
    assert (enrolled.score(strangers).scores >= enrolled.calibration.thresholds[0.01]).mean() < 0.03


def test_a_lead_that_the_liveness_checks_pass_over_is_not_matched(heart):
    live = heart(0).samples
    hiss = np.random.default_rng(0).normal(0, live.std(), len(live))
    features = MethodEcg("ac-lda").extract(
        Signal(np.column_stack([0 * live, live, hiss]), 500, ["I", "II", "V1"])
    )
    assert features["method_channels"].tolist() == features["leads"].tolist() == [1]


def users(count, recorder, seed, rows=4):
    """People whose sensor adds the same large pattern to all of their rows."""
    random, pattern = np.random.default_rng(seed), np.random.default_rng(sum(recorder)).normal(0, 3, 20)
    shapes = pattern + random.normal(size=(count, 1, 1, 20))
    return [Description((0,), own + random.normal(0, 0.3, (rows, 1, 20)), recorder) for own in shapes]


def accepted(matcher, probes, rate):
    return matcher.calibration.evidence(matcher.scores(probes)) >= -ndtri(rate)


@pytest.mark.parametrize("method", ["ccorr", "lda"])
@pytest.mark.parametrize("few", [1, 10, 25])
def test_a_second_sensors_strangers_do_not_pass_as_its_few_users(method, few):
    everyone = users(70, (0, 0), 1) + users(few, (9, 0), 2)
    matcher = GalleryMatcher(catalogue()[method], [[each] for each in everyone])
    assert accepted(matcher, users(200, (9, 0), 3), 0.01)[:, 70:].mean() < 0.02
    assert accepted(matcher, everyone, 0.01).diagonal().tolist() == [True] * 70 + [few > 20] * few
    assert matcher.rated[70:].tolist() == [few > 7] * few


def with_beats(captures):
    return [each._replace(recorder=(0, 0), beat=each.rows.mean(axis=0)[0]) for each in captures]


def test_sensors_with_the_same_rate_and_gain_are_told_apart_by_their_beats():
    everyone = with_beats(users(70, (0, 0), 1) + users(12, (9, 0), 2))
    sensors = find_sensors([[each] for each in everyone])
    assert [sum(map(bool, sensor.people)) for sensor in sensors] == [70, 12]
    matcher = GalleryMatcher(catalogue()["lda"], [[each] for each in everyone])
    assert not accepted(matcher, with_beats(users(200, (9, 0), 3)), 0.01)[:, 70:].any()


def test_a_classifier_that_is_sure_of_an_unfamiliar_beat_is_doubted():
    matcher = GalleryMatcher(
        find_recipes(GaussianNB())[0], [[each] for each in with_beats(users(70, (0, 0), 1))]
    )
    assert accepted(matcher, with_beats(users(200, (9, 0), 3)), 0.01).mean() < 0.005


def test_someone_alone_with_their_sensor_is_told_why_there_is_no_rate(filled, heart):
    def other_device(person, visit):
        return Signal(heart(person, visit).samples[::2], heart(person, visit).fs / 2)

    verifier = filled(using("lda", target_fmr=0.1), 9)
    verifier.enroll("alone", ecg=other_device(50, 0))
    with pytest.raises(NotCalibratedError, match="this person's sensor"):
        verifier.verify("alone", ecg=other_device(51, 0))
    assert verifier.identify(ecg=heart(5, 1)).candidates[0].subject == "5"


def test_a_probe_from_another_sensor_has_ten_times_the_rate():
    everyone = users(70, (0, 0), 1)
    matcher = GalleryMatcher(catalogue()["ccorr"], [[each] for each in everyone])
    probes = [everyone[0]._replace(recorder=recorder) for recorder in [(0.5, 1), (), (0, 2)]]
    near, unknown, other = ndtr(-matcher.calibration.evidence(matcher.scores(probes)[:, 0]))
    assert near == unknown == pytest.approx(other / 10, rel=0.01)


def test_someone_who_joins_a_gallery_of_older_templates_has_a_rate():
    *older, new = users(30, (0, 0), 1)
    people = [[each._replace(recorder=())] for each in older] + [[new]]
    assert accepted(GalleryMatcher(catalogue()["ccorr"], people), [new], 0.01)[0, -1]


def test_a_classifier_that_only_names_someone_claims_no_lower_rate_than_chance():
    class Nearest:
        def fit(self, X, y):
            self.rows = X

        def predict(self, X):
            return cdist(X, self.rows).argmin(axis=1)

    matcher = GalleryMatcher(find_recipes(Nearest())[0], [[each] for each in users(200, (0, 0), 1, rows=1)])
    assert matcher.calibration.lowest_rate == pytest.approx(1 / 150)
    assert not accepted(matcher, users(50, (0, 0), 2, rows=1), 0.002).any()


@pytest.mark.parametrize("rate", [0.5, 0.05, 0.02, 0.01, 1e-3])
def test_the_stated_number_of_people_shows_the_rate(rate):
    rows = np.random.default_rng(0).normal(size=(people_needed(rate), 1, 1, 9))
    assert (
        CalibratedMatcher(
            catalogue()["ccorr"], [[Description((0,), own)] for own in rows]
        ).calibration.lowest_rate
        <= rate
    )


@pytest.mark.parametrize("method", ["all", "nothing", 3, None])
def test_the_option_must_name_one_recipe(method, heart):
    with pytest.raises(ConfigError), Verifier(config=using(method)) as verifier:
        verifier.enroll("a", ecg=heart(0))


def test_noise_never_enrols(filled):
    from biofuse import UnusableSampleError

    with pytest.raises(UnusableSampleError):
        filled(using("ac-lda"), 0).enroll("a", ecg=Signal(np.random.default_rng(0).normal(size=5000), 500))


def test_the_default_matcher_imports_no_method():
    script = (
        "import sys, numpy as np, biofuse, biofuse.ecg.simulation as s; r = np.random.default_rng\n"
        "v = biofuse.Verifier(); v.enroll('a', ecg=s.simulate_ecg(r(0), r(1)))\n"
        "v.verify('a', ecg=s.simulate_ecg(r(0), r(2))); print('biofuse.ecg.methods' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


@pytest.fixture(scope="module")
def hybrid_features(heart):
    method = MethodEcg("hybrid")
    return method, [[method.extract(heart(person, visit)) for person in range(24)] for visit in (0, 1)]


def test_feature_fusion_gets_the_features_after_the_methods_reduction(hybrid_features):
    method, (enrolments, probes) = hybrid_features
    fitted = method.fitted_to([[each] for each in enrolments])
    known, unknown = (unit(np.array(list(map(fitted.vector, side)))) for side in (enrolments, probes))
    scores = fitted.compare(probes, [fitted.merge([each])[0] for each in enrolments])
    assert np.allclose(unknown @ known.T - 1, scores, atol=1e-4)


def test_a_vector_keeps_its_meaning_in_another_gallery(hybrid_features):
    """A profile's rule is learnt on one gallery, and the reducers are fitted again to each later one."""
    method, (enrolments, probes) = hybrid_features
    first, second = (
        unit(np.array(list(map(method.fitted_to([[each] for each in gallery]).vector, probes))))
        for gallery in (enrolments, enrolments[:4:-1])
    )
    assert np.vecdot(first, second).mean() > 0.8
