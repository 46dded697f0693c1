import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from biofuse import MissingExtraError, Signal
from biofuse.engine.acquisition import lasting
from biofuse.plugin import Batch
from biofuse_voice import Voice
from biofuse_voice.frames import resample
from training.damage.voice import DAMAGE


def firsts(features):
    return Batch(clips[0] for clips in features)


def seconds(features):
    return Batch(clips[1] for clips in features)


def assert_is_first_person(voice, features, sample):
    scores = voice.compare(Batch([voice.extract(sample)]), seconds(features))[0]
    assert scores.argmax() == 0
    assert scores[0] > voice.calibration.thresholds[1e-3]


def test_made_up_people_are_told_apart_at_the_shipped_threshold(voice, features):
    scores = voice.compare(firsts(features), seconds(features))
    assert ((scores > voice.calibration.thresholds[1e-3]) == np.eye(len(features), dtype=bool)).all()


@settings(max_examples=10)
@given(exponent=st.integers(-300, 300), sign=st.sampled_from([1, -1]), offset=st.floats(-3, 3))
def test_gain_polarity_and_offset_do_not_matter(voice, speech, exponent, sign, offset):
    wave = (speech[0][0].samples.astype(float) + offset) * sign * 10.0**exponent
    assert (
        voice.vector(voice.extract(Signal(wave, 16_000))) @ voice.vector(voice.extract(speech[0][0])) > 0.99
    )


@pytest.mark.parametrize(
    ("name", "rate"),
    [("a.wav", 8000), ("a.wav", 11_025), ("a.flac", 44_100), ("a.mp3", 48_000), ("a.ogg", 22_050)],
)
def test_formats_rates_and_a_dead_channel(voice, speech, features, tmp_path, name, rate):
    wave = resample(speech[0][0].samples, 16_000, rate)
    soundfile.write(tmp_path / name, np.column_stack([np.zeros_like(wave), wave]), rate)
    assert_is_first_person(voice, features, voice.read(tmp_path / name))


def test_channels_in_opposite_phase_do_not_cancel(voice, speech, features):
    assert_is_first_person(voice, features, Signal(speech[0][0].columns * [1, -1], 16_000))


def test_a_named_channel_beats_a_louder_one(voice, speech, features):
    both = np.column_stack([10 * speech[1][0].samples, speech[0][0].samples])
    assert_is_first_person(voice, features, Signal(both, 16_000, ["room", "Voice"]))


def test_a_dropout_is_survived(voice, speech, features):
    wave = speech[0][0].samples.copy()
    wave[20_000:22_000] = np.nan
    assert_is_first_person(voice, features, Signal(wave, 16_000))


def test_a_shared_whine_does_not_make_strangers_match(voice, speech):
    whine = 0.01 * np.sin(1.7 * np.arange(64_000))
    batch = Batch(voice.extract(Signal(clips[0].samples + whine, 16_000)) for clips in speech)
    assert np.triu(voice.compare(batch, batch), 1).max() < voice.calibration.thresholds[1e-3]


@pytest.mark.parametrize("kind", ["white noise at 15 dB", "crackle at 15 dB", "aliasing"])
def test_shared_damage_does_not_make_strangers_match(voice, speech, kind, monkeypatch):
    monkeypatch.setattr("biofuse_voice.quality.NOISY_CONTRAST_DB", 0)  # or they would be refused
    rng = np.random.default_rng(0)
    batch = Batch(voice.extract(DAMAGE[kind](clips[0], rng)) for clips in speech)
    assert np.triu(voice.compare(batch, batch), 1).max() < voice.calibration.thresholds[1e-3]


def test_search_pairs_the_widest_band_that_both_have(voice, speech, features):
    narrow = voice.extract(Signal(resample(speech[0][0].samples, 16_000, 8000), 8000))
    for probe in (narrow, features[0][0]):
        labels, vectors = voice.search_vectors(probe)
        cosines = []
        for known, theirs in map(voice.search_vectors, seconds(features)):
            [((ours,), (other,))] = voice.search_pairs(labels, known)
            assert labels[ours] == known[other] == labels[0]
            cosines.append(vectors[ours] @ theirs[other])
        assert np.argmax(cosines) == 0


def test_each_score_depends_on_its_pair_alone_across_bandwidths(voice, speech, features):
    narrow = voice.extract(Signal(resample(speech[0][0].samples, 16_000, 8000), 8000))
    assert "wide_vector" not in narrow
    assert voice.quality(narrow) < voice.quality(features[0][0])
    batch = Batch([narrow, *features[0], features[1][0], *voice.merge([narrow, features[0][1]])])
    alone = [[voice.compare(Batch([a]), Batch([b])).item() for b in batch] for a in batch]
    np.testing.assert_allclose(voice.compare(batch, batch), alone, atol=1e-3)
    assert len({voice.vector(one).shape for one in batch}) == 1


def test_merged_clips_match_a_new_one_better(voice, speech, features):
    probe = Batch([voice.extract(voice.simulate(np.random.default_rng(0), np.random.default_rng(77)))])
    (merged,) = voice.merge(features[0])
    assert voice.vector(merged) @ voice.vector(probe[0]) > voice.vector(features[0][0]) @ voice.vector(
        probe[0]
    )


def test_vectors_are_rederived_from_the_cepstra_alone(voice, features):
    original = {name: array for name, array in features[0][0].items() if not name.startswith("_")}
    stale = original | {"wide_vector": np.zeros(3), "embedding": np.ones(4)}
    rederived = voice.rederive(stale)
    assert rederived.keys() == original.keys()
    assert all(np.array_equal(rederived[name], original[name]) for name in original)


def test_threads_agree(voice, speech, features):
    with ThreadPoolExecutor(4) as pool:
        again = list(pool.map(voice.extract, [clips[0] for clips in speech]))
    np.testing.assert_array_equal(Batch(again).stack("wide_vector"), firsts(features).stack("wide_vector"))


def test_an_hour_leaves_a_bounded_template(voice, speech):
    found = voice.extract(Signal(np.tile((speech[0][0].samples * 2**15).astype(np.int16), 900), 16_000))
    assert sum(array.nbytes for array in lasting(found).values()) < 900_000


@pytest.mark.parametrize(("kind", "panels"), [("speech", 3), ("silence", 1), ("empty", 1), ("noise", 3)])
def test_anything_is_drawn(voice, speech, kind, panels):
    noise = np.random.default_rng(0).normal(size=32_000)
    wave = {"speech": speech[0][0].samples, "silence": 0 * noise, "empty": noise[:0], "noise": noise}[kind]
    figure = Figure()
    voice.plot(Signal(wave, 16_000), figure)
    assert len(figure.axes) == panels


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr("biofuse.errors.find_spec", lambda _: None)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[voice\]"):
        Voice()


def test_import_is_light_and_extraction_compiles_nothing():
    script = """
import sys, numpy, biofuse_voice
assert not {"librosa", "soxr", "onnxruntime", "matplotlib", "scipy.signal"} & set(sys.modules)
voice, rng = biofuse_voice.Voice(), numpy.random.default_rng(0)
voice.extract(voice.simulate(rng, rng))
assert not {"torch", "librosa.util.utils", "librosa.core.audio"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
