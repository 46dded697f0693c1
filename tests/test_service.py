import io
import logging
import runpy
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import PIL.Image
import pytest
import soundfile
from fastapi.testclient import TestClient

from biofuse import GalleryError, Verifier, read
from biofuse.engine.administration import Administration
from biofuse.plugin.discovery import Modalities
from training.damage.fingerprint import colour_photo

ADMIN, DOOR = "sesame", "door's secret"


@pytest.fixture
def workers(tmp_path, monkeypatch):
    """Two of them, around one gallery."""
    monkeypatch.setenv("BIOFUSE_GALLERY", str(tmp_path / "people.db"))
    monkeypatch.setenv("SERVICE_TOKENS", f'{{"admin": "{ADMIN}", "door": "{DOOR}"}}')
    with ExitStack() as stack:
        services = [runpy.run_path(Path(__file__).parents[1] / "examples" / "service.py") for _ in range(2)]
        for service in services:
            service["verify"].__globals__["REFUSAL_SECONDS"] = 0
        yield [stack.enter_context(TestClient(service["app"])) for service in services]


@pytest.fixture
def ecg(heart):
    def upload(person, visit, seconds=12):
        return "\n".join(map(str, heart(person, visit, seconds=seconds, fs=500).samples)).encode()

    return upload


def finger(person, touch):
    generators = np.random.default_rng(person), np.random.default_rng([person, touch])
    file = io.BytesIO()
    PIL.Image.fromarray(Modalities()["fingerprint"].plugin.simulate(*generators).pixels).save(file, "png")
    return file.getvalue()


def post(worker, path, token=DOOR, subject="a/b", attempt=None, **files):
    fields = {"subject": subject} | ({"attempt": attempt} if attempt else {})
    return worker.post(path, data=fields, files=files, headers={"Authorization": f"Bearer {token}"})


def test_an_attempt_steps_up_across_workers(workers, ecg, tmp_path):
    one, other = workers
    assert post(one, "/enroll", ADMIN, ecg=ecg(1, 0), fingerprint=finger(1, 0)).status_code == 201
    first = post(one, "/verify/enter", ecg=ecg(1, 1)).json()
    assert (first["accepted"], first["prompt"], first["needs"]) == (
        False,
        "Use your finger.",
        ["fingerprint"],
    )
    last = post(other, "/verify/enter", attempt=first["attempt"], fingerprint=finger(1, 1)).json()
    assert last == {"accepted": True, "attempt": first["attempt"], "prompt": "Welcome.", "needs": []}
    assert not post(one, "/verify/pay", attempt=first["attempt"], fingerprint=finger(1, 1)).json()["accepted"]
    with Verifier(tmp_path / "people.db") as verifier:
        assert verifier.gallery.audit()[-1].context["device"] == "door"


def test_a_photo_of_a_finger_is_refused(workers):
    print_ = read(finger(1, 0)).with_dpi(500)
    photo = io.BytesIO()
    PIL.Image.fromarray(colour_photo(print_, np.random.default_rng(0)).pixels).save(photo, "png")
    refused = post(workers[0], "/enroll", ADMIN, fingerprint=photo.getvalue())
    assert refused.status_code >= 400
    assert "photo" in refused.text


def test_every_refusal_looks_the_same(workers, ecg):
    worker = workers[0]
    post(worker, "/enroll", ADMIN, ecg=ecg(1, 0))
    unknown = post(worker, "/verify/enter", subject="nobody", ecg=ecg(1, 1))
    replay = post(worker, "/verify/enter", ecg=ecg(1, 0))
    for subject in ("a/b", "nobody"):
        flat = post(worker, "/verify/enter", subject=subject, ecg=b"0\n" * 5000).json()
        assert (flat["prompt"], flat["needs"]) == ("Touch again.", ["ecg"])
    wrong = [post(worker, "/verify/enter", ecg=ecg(2, visit)) for visit in range(5)]
    assert post(worker, "/status", ADMIN).json()["wait_seconds"] > 0
    answers = [unknown, replay, *wrong]
    assert {(each.status_code, each.json()["accepted"], len(each.text)) for each in answers} == {
        (200, False, len(unknown.text))
    }
    post(worker, "/unlock", ADMIN)
    assert post(worker, "/verify/enter", ecg=ecg(1, 1)).json()["accepted"]
    post(worker, "/delete", ADMIN)
    assert post(worker, "/status", ADMIN).status_code == 404


def test_a_rate_that_a_file_states_holds(workers, ecg, heart):
    file = io.BytesIO()
    soundfile.write(file, heart(1, 0, seconds=12, fs=1000).samples, 1000, "FLOAT", format="WAV")
    assert post(workers[0], "/enroll", ADMIN, ecg=file.getvalue()).status_code == 201
    assert post(workers[0], "/verify/enter", ecg=ecg(1, 1)).json()["accepted"]


def test_a_second_file_is_enrolled_or_refused_and_never_dropped(workers, ecg):
    def two(path, visits):
        files, headers = [("ecg", ecg(1, visit)) for visit in visits], {"Authorization": f"Bearer {ADMIN}"}
        return workers[0].post(path, data={"subject": "a"}, files=files, headers=headers)

    assert len(two("/enroll", (0, 1)).json()["qualities"]["ecg"]) == 2
    assert "one file for each" in two("/verify/enter", (2, 3)).json()["detail"]


def test_it_logs_with_no_logging_set_up(request, monkeypatch, capsys, ecg):
    monkeypatch.setattr(logging.root, "handlers", [])
    request.addfinalizer(partial(logging.root.setLevel, logging.root.level))
    worker = request.getfixturevalue("workers")[0]
    post(worker, "/enroll", ADMIN, ecg=ecg(1, 0))
    post(worker, "/verify/enter", ecg=ecg(1, 0))
    assert " replay ecg " in capsys.readouterr().err


def test_its_health_is_that_of_the_gallery(workers, monkeypatch):
    assert workers[0].get("/health").status_code == 200
    monkeypatch.setattr(Administration, "audit", Mock(side_effect=GalleryError("The server is gone.")))
    assert workers[0].get("/health").status_code == 503


def test_callers_need_a_token(workers, ecg):
    worker = workers[0]
    assert worker.post("/verify/enter", data={"subject": "a"}).status_code == 401
    assert post(worker, "/verify/enter", "guess", ecg=ecg(1, 0)).status_code == 401
    for path in ("/enroll", "/confirm", "/status", "/unlock", "/delete"):
        assert post(worker, path, DOOR).status_code == 403


def test_the_service_chooses_what_a_sample_is(workers, ecg):
    worker, headers = workers[0], {"Authorization": f"Bearer {DOOR}"}
    assert "recording of 10 s" in post(worker, "/verify/enter", ecg=ecg(1, 0, seconds=6)).json()["detail"]
    assert post(worker, "/verify/enter", iris=ecg(1, 0)).status_code == 422
    assert (
        worker.post("/verify/enter", data={"subject": "a", "ecg": __file__}, headers=headers).status_code
        == 422
    )
    assert post(worker, "/verify/enter", ecg=b"1\n" * 1_000_000).status_code == 413
