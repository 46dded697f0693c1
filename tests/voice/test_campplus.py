"""The download, and CAM++ beside the built-in model.

Most tests put a tiny network in its place. `BIOFUSE_CAMPPLUS` names the real one for the rest.
"""

import hashlib
import json
import os
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest

from biofuse import PluginError, Signal, Verifier
from biofuse.engine.acquisition import lasting
from biofuse.plugin import Batch
from biofuse.plugin.discovery import Modalities
from biofuse.testing import check_modality
from biofuse_voice import Voice, campplus
from biofuse_voice.frames import FILTERBANK_STEP, filterbank
from biofuse_voice.own_model import ModelInput, OwnModel
from tests.voice.test_own_model import export
from training.damage.signals import tremolo
from training.damage.voice import DAMAGE
from training.data import Site, curve, extracted, sites_of

SPREAD = """spread = ReduceL2<axes=[1], keepdims=0>(x)
    mean = ReduceMean<axes=[1]>(spread)
    shape = Sub(spread, mean)
    twice = Concat<axis=1>(shape, shape)
    widths = Constant<value=int64[4]{0, 0, 0, 32}>()
    y = Pad(twice, widths)"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BIOFUSE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


@pytest.fixture
def tiny(tmp_path, monkeypatch, cache):
    """A network that is published and known in CAM++'s place."""
    (tmp_path / "hub").mkdir()
    path = export(tmp_path / "hub", "float[B,T,80] x", SPREAD, framework="3d-speaker")
    facts = dict(np.load(campplus.FACTS))
    facts["embedding"] = OwnModel(path).embed(facts["sound"] / np.float32(2**15))
    np.savez(tmp_path / "facts.npz", **facts)
    published = replace(
        campplus.PUBLISHED, file=path.name, sha256=hashlib.sha256(path.read_bytes()).hexdigest()
    )
    monkeypatch.setattr(campplus, "FACTS", tmp_path / "facts.npz")
    monkeypatch.setattr(campplus, "_SIMULATED", 1)
    monkeypatch.setattr(campplus, "PUBLISHED", published)
    monkeypatch.setattr(Voice, "pretrained", published)
    return path


@pytest.fixture
def get(tiny, biofuse_command, monkeypatch):
    monkeypatch.setattr("biofuse.evaluation.datasets.download.RETRIES", 0)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tiny.parent)
    ) as hub:
        Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield partial(
            biofuse_command, "models", "get", "voice", "--mirror", f"http://127.0.0.1:{hub.server_port}"
        )
        hub.shutdown()


@pytest.mark.parametrize("chosen", [False, True])
def test_once_downloaded_it_is_listed_and_used(get, biofuse_command, cache, tmp_path, chosen):
    assert "biofuse models get voice" in biofuse_command("models")[1]
    assert "biofuse models get voice" in Voice().advice
    assert not cache.exists()
    assert get(*["--folder", tmp_path / "mine"] * chosen)[0] == 0
    (listed,) = json.loads(biofuse_command("models", "--json")[1])["models"]
    assert listed["path"] == str((tmp_path / "mine" if chosen else cache) / "speaker.onnx")
    assert Voice().model_id.startswith("campplus")
    assert not Voice().advice


def test_an_altered_or_missing_download_leaves_nothing(get, tiny, cache):
    tiny.write_bytes(tiny.read_bytes() + b"\0")
    code, _, errors = get()
    assert (code, "SHA256" in errors) == (2, True)
    tiny.unlink()
    assert "404" in get()[2]
    assert not list(cache.iterdir())


def test_a_damaged_file_is_named_and_mended(get, cache):
    get()
    (cache / "speaker.onnx").write_bytes(b"damaged")
    with pytest.raises(PluginError, match="models get voice"):
        Voice()
    get()
    assert Voice().model_id.startswith("campplus")


def test_a_modality_without_a_model(biofuse_command):
    assert "These have: voice" in biofuse_command("models", "get", "ecg")[2]


def test_another_export_is_known_by_what_it_computes(tiny, tmp_path):
    turned = "x = Transpose<perm=[0, 2, 1]>(bands)\n" + SPREAD
    same = Voice(model=export(tmp_path, "float[1,80,T] bands", turned, framework="3d-speaker"))
    assert (same.model_id, same.calibration) == (Voice(model=tiny).model_id, Voice(model=tiny).calibration)
    assert Voice(model=export(tmp_path, "float[B,T,80] x", SPREAD.replace("Sub", "Add"))).calibration is None


def test_the_stored_filterbank_is_kaldi_s(speech):
    wave = speech[0][0].samples
    given = ModelInput.of({"framework": "3d-speaker"}, 80, "model")(wave[120:])
    stored = FILTERBANK_STEP * filterbank(wave, np.arange(2, len(given) + 2))
    assert np.abs(stored - stored.mean(axis=0) - given).mean() < FILTERBANK_STEP / 2


def test_each_pair_is_compared_by_the_best_model_that_both_have(voice, tiny, speech, features):
    better, plain = Voice(model=tiny), lasting(features[0][1])
    probe, new = (lasting(better.extract(clip)) for clip in speech[0])
    old = better.rederive({name: array for name, array in plain.items() if name != "filterbank"})
    first, upgraded, fallen = better.compare(Batch([probe]), Batch([new, better.rederive(plain), old]))[0]
    assert first == pytest.approx(upgraded)
    assert first != pytest.approx(fallen)
    assert fallen == pytest.approx(voice.compare(Batch([probe]), Batch([voice.rederive(new)])).item())
    assert "campplus" in voice.rederive(new)
    assert "campplus" in better.rederive({**old, "embedding": new["campplus"]})


def test_noise_is_unusable_unless_the_better_model_can_compare_it(voice, tiny, speech, features):
    noisy = DAMAGE["white noise at 15 dB"](speech[0][0], np.random.default_rng(0))
    with Verifier() as verifier:
        verifier.enroll("alice", voice=speech[0][1])
        result = verifier.verify("alice", voice=noisy)
        assert (result.outcome.name, verifier.status("alice").failures) == ("UNUSABLE", 0)
        assert "biofuse models get voice" in result.reason
    better = Voice(model=tiny)
    scores = better.compare(
        Batch([better.extract(noisy)]), Batch([better.rederive(features[0][1]), features[0][1]])
    )
    assert np.isfinite(scores).tolist() == [[True, False]]


@pytest.fixture(scope="module")
def real():
    if not (path := os.environ.get("BIOFUSE_CAMPPLUS")):
        pytest.skip("needs CAM++: set BIOFUSE_CAMPPLUS to its file")
    return Voice(model=path)


def test_simulated_voices_are_left_to_the_built_in_model(real, speech):
    assert not any("campplus" in real.extract(clips[0]) for clips in speech)


@pytest.fixture(scope="module")
def few(data):
    (site,) = sites_of(Modalities()["voice"], "voice")
    people = dict(list(site.enrolments.items())[:12])
    return Site("", people, [(name, dict(site.probes)[name]) for name in people])


@pytest.mark.parametrize(("kind", "most"), [(None, 0.1), ("white noise at 15 dB", 0.2), ("telephone", 0.3)])
def test_real_speakers_are_told_apart(real, few, kind, most):
    accepted, rejected = curve(real, extracted(real, few, DAMAGE.get(kind))).at(
        real.calibration.thresholds[1e-3]
    )
    assert (accepted <= 0.01, rejected <= most) == (True, True)


@pytest.mark.parametrize("hertz", [9, 45])
def test_strangers_who_share_a_strange_sound_do_not_match(real, few, hertz):
    found = curve(real, extracted(real, few, partial(tremolo, hertz=hertz, depth=0.8)))
    assert found.at(real.calibration.thresholds[1e-2])[0] <= 0.05  # three times the rate, and chance


def test_it_conforms(real, few):
    people = {
        name: [Signal(c.samples, c.fs) for c in own[:2]] for name, own in list(few.enrolments.items())[:3]
    }
    assert check_modality(lambda: real, people)["storage"] == "passed"
