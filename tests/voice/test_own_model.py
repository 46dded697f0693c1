import numpy as np
import pytest

from biofuse import PluginError
from biofuse.plugin import Batch
from biofuse_voice import Voice

onnx = pytest.importorskip("onnx")
parser = pytest.importorskip("onnx.parser")

SPREAD_OF_BANDS = "y = ReduceL2<axes=[{}], keepdims=0>(x)"
EXTREMES = """high = ReduceMax<axes=[-1]>(x)
    low = ReduceMin<axes=[-1]>(x)
    y = Concat<axis=-1>(high, low)"""


def export(folder, inputs, body):
    path = folder / "speaker.onnx"
    header = '<ir_version: 8, opset_import: ["" : 13]>'
    model = parser.parse_model(f"{header} speaker ({inputs}) => (float y) {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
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
