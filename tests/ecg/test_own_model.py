import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from biofuse import Config, ConfigError, NotCalibratedError, Verifier
from biofuse.ecg import Ecg
from biofuse.ecg.encoder import SHIPPED

INPUTS = "float[rows,230] beats, float[rows,1] interval"
BODY = "raw = MatMul(beats, weights) vectors = LpNormalization(raw)"


def write(path, inputs=INPUTS, body=BODY, output="float[rows,32]", samples=230, seed=0):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    model = parser.parse_model(f"{header} encoder ({inputs}) => ({output} vectors) {{ {body} }}")
    if "weights" in body:
        weights = np.random.default_rng(seed).normal(size=(samples, 32)).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    onnx.save(model, path)
    return path


def test_another_model_decides_nothing_until_it_is_calibrated(tmp_path, heart, leads):
    config = Config(options={"ecg": {"model": str(write(tmp_path / "own.onnx"))}})
    with Verifier(config=config) as verifier:
        verifier.enroll("alice", ecg=leads(["I", "II"]))
        with pytest.raises(NotCalibratedError):
            verifier.verify("alice", ecg=heart(2))


def test_the_id_and_the_calibration_follow_the_files_content(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    assert (Ecg(folder).model_id, Ecg(folder).calibration) == (Ecg().model_id, Ecg().calibration)
    assert Ecg().calibration is not None
    seen = {Ecg().model_id}
    for seed in range(2):
        write(folder / "encoder.onnx", seed=seed)
        assert Ecg(folder).calibration is None
        seen.add(Ecg(folder).model_id)
    assert len(seen) == 3


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"inputs": "float[rows,230] beats"}, "two inputs"),
        ({"inputs": INPUTS.replace("230", "200"), "samples": 200}, r"shaped \(rows, 230\)"),
        ({"inputs": INPUTS.replace("rows", "1"), "output": "float[1,32]"}, "any number of rows"),
        ({"body": "vectors = MatMul(beats, weights)"}, "at most 1"),
        ({"body": "raw = Sub(beats, beats) vectors = Div(raw, raw)", "output": "float[rows,230]"}, "nan"),
        ({"body": "vectors = Identity(interval)", "output": "float[rows,1]"}, "2 to 1024 numbers"),
        ({"body": "vectors = Cast<to=11>(beats)", "output": "double[rows,230]"}, "float32"),
        (
            {
                "body": BODY.replace("LpNormalization(raw)", "LpNormalization(up)").replace(
                    "vectors =", "up = Softmax<axis=0>(raw) vectors ="
                )
            },
            "other rows",
        ),
    ],
)
def test_a_broken_contract_is_refused_with_the_reason(tmp_path, changes, complaint):
    with pytest.raises(ConfigError, match=complaint):
        Ecg(write(tmp_path / "own.onnx", **changes))


def test_what_is_no_model_is_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    damaged = shutil.copytree(SHIPPED, tmp_path / "damaged")
    (damaged / "model.json").write_text("{")
    for model in (tmp_path / "absent.onnx", tmp_path, tmp_path / "text.onnx", damaged, 3):
        with pytest.raises(ConfigError):
            Ecg(model)


def test_the_shipped_models_are_small():
    assert sum(path.stat().st_size for path in SHIPPED.glob("*.onnx")) < 10e6
