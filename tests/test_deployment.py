"""A locked-down host: nothing may be written but the gallery, and nothing is sent."""

import os
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

import biofuse.ecg
from biofuse.plugin import Network

LOCKED_DOWN = """
import os, sys

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT

def refuse(event, arguments):
    writes = event == "open" and arguments[2] & WRITING and arguments[0] != os.devnull
    if writes or event in ("os.mkdir", "socket.connect", "socket.sendto", "socket.getaddrinfo"):
        print("refused", event, arguments[0], flush=True)
        raise PermissionError(event)

sys.addaudithook(refuse)

import biofuse
import onnxruntime
import numpy as np
from biofuse.plugin.discovery import Modalities

name = sys.argv[1]
simulate = Modalities()[name].plugin.simulate
first, second = (simulate(np.random.default_rng(1), np.random.default_rng([1, day])) for day in (1, 2))
with biofuse.Verifier() as verifier:
    verifier.enroll("alice", **{name: first})
    print(verifier.verify("alice", **{name: second}).score is not None)
"""


@pytest.mark.parametrize("modality", ["ecg", "fingerprint", "voice", "pcg"])
def test_a_modality_works_without_writing_or_sending_anything(modality, tmp_path):
    """Native code escapes the audit hook, so it gets an empty home in which anything it leaves would show."""
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-B", "-c", LOCKED_DOWN, modality]
    ran = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("True\n", "")
    assert not list(tmp_path.iterdir())


def test_an_onnxruntime_that_was_imported_first_is_silenced_before_it_sees_a_model(monkeypatch):
    calls, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("silence"))
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda *given, **named: calls.append("load") or session(*given, **named),
    )
    Network(next(Path(biofuse.ecg.__file__).parent.glob("models/*.onnx")))
    assert calls == ["silence", "load"]
