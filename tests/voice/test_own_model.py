import hashlib

import numpy as np
import pytest

from biofuse import PluginError
from biofuse.plugin import Batch
from biofuse_voice import Voice
from biofuse_voice.frames import resample
from biofuse_voice.own_model import ModelInput

onnx = pytest.importorskip("onnx")
parser = pytest.importorskip("onnx.parser")

SPREAD_OF_BANDS = "y = ReduceL2<axes=[{}], keepdims=0>(x)"
EXTREMES = """high = ReduceMax<axes=[-1]>(x)
    low = ReduceMin<axes=[-1]>(x)
    y = Concat<axis=-1>(high, low)"""


def export(folder, inputs, body, **metadata):
    path = folder / "speaker.onnx"
    header = '<ir_version: 8, opset_import: ["" : 13]>'
    model = parser.parse_model(f"{header} speaker ({inputs}) => (float y) {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("inputs", "body", "length"),
    [
        ("float[B,T,80] x", SPREAD_OF_BANDS.format(1), 80),
        ("float[1,40,T] x", SPREAD_OF_BANDS.format(2), 40),
        ("float[B,N] x", EXTREMES, 2),
        ("float[1,1,N] x", EXTREMES, 2),
    ],
)
def test_each_input_layout(tmp_path, speech, inputs, body, length):
    own = Voice(model=export(tmp_path, inputs, body))
    batch = Batch(own.extract(clip) for clip in (*speech[0], speech[1][0]))
    scores = own.compare(batch, Batch([batch[0], *own.merge(batch[:2])]))
    assert own.vector(batch[0]).shape == (length,)
    assert scores[0, 0] == pytest.approx(1)
    assert scores[1, 1] > scores[1, 0]
    assert own.calibration is None


def test_templates_return_to_the_shipped_model_but_never_match_under_another(
    tmp_path, voice, speech, features
):
    own = Voice(model=export(tmp_path, "float[B,T,80] x", SPREAD_OF_BANDS.format(1)))
    fresh = own.extract(speech[0][0])
    assert own.model_id != voice.model_id
    np.testing.assert_array_equal(voice.rederive(fresh)["wide_vector"], features[0][0]["wide_vector"])
    stale = own.merge([own.rederive(one) for one in features[0]])
    assert own.compare(Batch([fresh]), Batch(stale)).item() == -np.inf


@pytest.mark.parametrize("inputs", ["float[B,T,F] x", "float[1,200,80] x", "float[B,N] x, float[B] lengths"])
def test_an_input_that_cannot_be_fed_is_refused_on_loading(tmp_path, inputs):
    with pytest.raises(PluginError, match="Export it with one input"):
        Voice(model=export(tmp_path, inputs, "y = Identity(x)"))


@pytest.mark.parametrize("body", ["y = Identity(x)", "a = Log(x)\n y = ReduceSum<keepdims=0>(a)"])
def test_an_output_that_is_no_embedding_is_refused(tmp_path, speech, body):
    with pytest.raises(PluginError, match="one finite, non-zero vector"):
        Voice(model=export(tmp_path, "float[B,T,80] x", body)).extract(speech[0][0])


def test_a_missing_file(tmp_path):
    with pytest.raises(PluginError, match="cannot be loaded"):
        Voice(model=tmp_path / "none.onnx")


def kaldi_energies(wave, rate, window, size, stride, bands):
    """Kaldi's filterbank, written out from its definition."""
    frames = np.lib.stride_tricks.sliding_window_view(wave.astype(float), size)[::stride]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    padded = 1 << (size - 1).bit_length()
    power = np.abs(np.fft.rfft(frames * window(size), padded)) ** 2
    mels = np.log1p(np.fft.rfftfreq(padded, 1 / rate) / 700)
    edges = np.linspace(np.log1p(20 / 700), mels[-1], bands + 2)
    return np.log(power @ np.array([np.interp(mels, edges[at : at + 3], [0, 1, 0]) for at in range(bands)]).T)


@pytest.mark.parametrize(
    ("metadata", "rate", "scale", "window", "size", "stride"),
    [
        ({}, 16_000, 2**15, np.hamming, 400, 160),
        ({"framework": "wespeaker", "sample_rate": "8000"}, 8000, 2**15, np.hamming, 200, 80),
        ({"framework": "3d-speaker"}, 16_000, 1, lambda size: np.hanning(size) ** 0.85, 400, 160),
        (
            {
                "normalize_samples": "1",
                "window_type": "hann",
                "window_size_ms": "20",
                "window_stride_ms": "5",
            },
            16_000,
            1,
            np.hanning,
            320,
            80,
        ),
    ],
)
def test_the_filterbank_follows_the_metadata(metadata, rate, scale, window, size, stride):
    wave = np.random.default_rng(0).normal(0, 0.2, 16_000).astype(np.float32)
    expected = kaldi_energies(scale * resample(wave, 16_000, rate), rate, window, size, stride, 40)
    centred = expected - expected.mean(axis=0)
    for how, values in {
        "": expected,
        "global-mean": centred,
        "per_feature": centred / centred.std(axis=0),
    }.items():
        given = ModelInput.of(metadata | {"feature_normalize_type": how}, 40, "model")(wave)
        np.testing.assert_allclose(given, values, atol=0.01)


def test_a_waveform_follows_the_metadata():
    wave = np.sin(np.arange(16_000, dtype=np.float32) / 10)
    given = ModelInput.of({"sample_rate": "8000", "normalize_samples": "0"}, 1, "model")(wave)
    assert given.shape == (8000, 1)
    assert given.std() == pytest.approx(2**15 * wave.std(), rel=0.01)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("framework", "nemo"),
        ("sample_rate", "48000"),
        ("sample_rate", "fast"),
        ("window_type", "kaiser"),
        ("window_size_ms", "0"),
        ("feature_normalize_type", "all_features"),
        ("feat_dim", "64"),
    ],
)
def test_metadata_that_cannot_be_honoured_is_refused(tmp_path, key, value):
    with pytest.raises(PluginError, match=value):
        Voice(model=export(tmp_path, "float[B,T,80] x", SPREAD_OF_BANDS.format(1), **{key: value}))


def test_the_model_id_is_the_file_s_digest_unless_the_metadata_changes_the_features(tmp_path):
    def keeps_digest(**metadata):
        path = export(tmp_path, "float[B,T,80] x", SPREAD_OF_BANDS.format(1), **metadata)
        return Voice(model=path).model_id == f"onnx-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"

    assert keeps_digest()
    assert keeps_digest(framework="wespeaker", sample_rate="16000", normalize_samples="0")
    assert not keeps_digest(framework="3d-speaker")


def test_the_model_id_follows_weights_in_another_file(tmp_path):
    path = export(tmp_path, "float[B,T,80] x", "a = ReduceL2<axes=[1], keepdims=0>(x)\n y = Mul(a, w)")
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(80, np.float32), "w"))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    before = Voice(model=path).model_id
    np.full(80, 2, np.float32).tofile(tmp_path / "weights.bin")
    assert Voice(model=path).model_id != before
