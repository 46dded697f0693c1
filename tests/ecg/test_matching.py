import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt

from biofuse import Signal
from biofuse.ecg import Ecg
from biofuse.plugin import Batch

ECG = Ecg()
TIME = np.arange(7500) / 500


def as_in_format_1(features):
    return ECG.rederive(
        {name: array for name, array in features.items() if name not in ("detail", "recorder")}
    )


def score(probe, reference, ecg=ECG):
    return ecg.compare(Batch([probe]), Batch([reference]))[0, 0]


def crowd(seed, people, shared=0.0, fs=500):
    """Made-up features, whose vectors have this share of their power in common."""
    rng = np.random.default_rng(seed)
    common, *own = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(people + 1, 96)))
    vectors = (np.sqrt(shared) * common + np.sqrt(1 - shared) * vector for vector in own)
    recorder = np.array([20 * np.log2(fs), 0], np.float32)
    return [
        {"leads": np.zeros(1, np.int8), "recorder": recorder, "vectors": np.float32([v / np.linalg.norm(v)])}
        for v in vectors
    ]


def strangers(people, gallery):
    scores = ECG.among(Batch(gallery)).compare(Batch(people), Batch(people))
    return scores[np.triu_indices(len(people), 1)]


def test_a_gallery_discounts_what_its_people_share():
    people = crowd(0, 100, shared=0.5)
    newcomers, enrolled = people[:50], people[50:]
    assert strangers(newcomers, []).mean() > 0.45
    assert strangers(newcomers, enrolled).mean() < 0.15


def test_another_sensors_people_change_nothing():
    people = crowd(0, 30, shared=0.5)
    others = crowd(1, 200, shared=0.5, fs=250)
    assert strangers(people, others) == pytest.approx(strangers(people, []))
    assert strangers(people, others + people) == pytest.approx(strangers(people, people), abs=1e-5)


@pytest.mark.parametrize("shared", [0.5, 0.9, 0.999])
def test_a_gallery_of_near_copies_makes_no_strangers_alike(shared):
    people = crowd(0, 60)
    before, after = strangers(people, []), strangers(people, crowd(1, 100, shared))
    assert abs(after.mean() - before.mean()) < 0.005
    assert after.max() < before.max() + 0.03


@given(cosine=st.floats(-1, 1), certainty=st.floats(0.01, 1))
def test_an_uncertain_capture_never_scores_higher(cosine, certainty):
    def features(vector):
        return {"leads": np.zeros(1, np.int8), "vectors": np.float32([vector])}

    probe, reference = np.array([cosine, np.sqrt(1 - cosine**2)]), features([1, 0])
    sure, unsure = (score(features(probe * length), reference) for length in (1, certainty))
    assert unsure <= sure + 1e-5
    if cosine > 0.6 and certainty < 0.9:
        assert unsure < sure - 0.005


def trust(signal):
    return np.linalg.norm(ECG.extract(signal)["detail"].astype(float))


def test_detail_is_trusted_only_where_the_recorder_shows_it(heart):
    samples = heart(1).samples
    spikes = 0.1 * np.exp(-0.5 * ((TIME[:, None] - ECG.extract(heart(1))["beat_times"]) / 0.003) ** 2).sum(
        axis=1
    )
    sharp = samples + 3 * spikes
    noise = sosfilt(
        butter(4, 55, "high", fs=500, output="sos"), np.random.default_rng(0).normal(size=len(TIME))
    )
    assert trust(Signal(sharp, 500)) > 0.7
    assert trust(Signal(sharp[::5], 100)) == 0
    assert trust(Signal(samples + 0.3 * noise, 500)) < 0.5
    assert trust(Signal(sosfilt(butter(8, 30, fs=500, output="sos"), sharp), 500)) < 0.2


@pytest.mark.parametrize("hertz", [50, 60.1])
def test_hum_and_polarity_leave_the_detail_alone(heart, hertz):
    plain = ECG.extract(heart(1))
    spoilt = ECG.extract(Signal(0.5 * np.sin(2 * np.pi * hertz * TIME) - heart(1).samples, 500))
    assert score(spoilt, plain) == pytest.approx(score(plain, plain), abs=0.02)


def test_details_that_disagree_lower_the_score_and_absent_ones_do_not(heart):
    features = ECG.extract(heart(1))
    one, other = ({**features, "detail": np.eye(26, dtype=np.float16)[[at]]} for at in (0, 10))
    bare = score(one, as_in_format_1(features))
    assert score(one, other) < bare - 0.1
    assert score(one, one) > bare


def test_format_1_features_merge_and_match_with_new_ones(leads):
    names = ["I", "II", "V1"]
    old, new, probe = (ECG.extract(leads(names, visit)) for visit in range(3))
    old = as_in_format_1({name: array for name, array in old.items() if name != "joint"})
    assert np.isnan(ECG.sensor(old)[:2]).all()
    for captures in ([old], [old, old], [old, new]):
        (reference,) = ECG.merge(captures)
        assert score(probe, reference) > ECG.calibration.thresholds[1e-4]


def test_sensors_differ_by_rate_unit_and_leads(heart, leads):
    usual = ECG.sensor(ECG.extract(heart(1)))
    assert np.abs(ECG.sensor(ECG.extract(heart(2))) - usual).max() <= 1
    for other in (
        heart(1, fs=250),
        Signal(heart(1).samples * 1000, 500, "I"),
        leads(["II"]),
        leads(["I", "II"]),
    ):
        assert np.abs(ECG.sensor(ECG.extract(other)) - usual).max() > 1
