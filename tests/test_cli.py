import io
import json
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture
def files(ecg_cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("noise.npy", np.random.default_rng(0).normal(size=5000))
    return lambda person, visit: ecg_cohort.parent / person / f"ecg-{visit}.hea"


def test_exit_codes_tell_the_outcomes_apart(biofuse_command, files):
    assert biofuse_command("enroll", "alice", "--ecg", files("alice", 1))[0] == 0
    attempts = [
        ["alice", "--ecg", files("alice", 2)],
        ["alice", f"--ecg={files('bob', 2)}"],
        ["nobody", "--ecg", files("bob", 2)],
        ["alice", "--ecg", "noise.npy", "--ecg.fs", 500],
        ["alice", "--ecg", files("alice", 1)],
    ]
    results = [biofuse_command("verify", *words, "--json") for words in attempts]
    assert [code for code, _, _ in results] == [0, 1, 2, 3, 4]
    outcomes = [json.loads(printed).get("outcome") for _, printed, _ in results]
    assert outcomes == ["accept", "reject", None, "unusable", "spoof"]


def test_people_are_listed_identified_and_deleted(biofuse_command, files):
    name = "\x1b[31m[bold]=1+1"
    biofuse_command("enroll", name, "--ecg", files("alice", 1), files("alice", 2), "-g", "own.db")
    assert json.loads(biofuse_command("list", "-g", "own.db", "--json")[1]) == {"subjects": [name]}
    code, printed, _ = biofuse_command("identify", "--ecg", files("alice", 3), "-g", "own.db")
    assert code == 0
    assert "\\x1b[31m[bold]=1+1" in printed
    assert biofuse_command("identify", "--ecg", files("bob", 3), "-g", "own.db")[0] == 1
    assert biofuse_command("delete", name, "-g", "own.db")[0] == 0
    assert biofuse_command("list", "-g", "own.db")[1] == ""


def test_a_name_that_the_terminal_cannot_show_is_still_accepted(biofuse_command, files, monkeypatch):
    biofuse_command("enroll", "Łucja", "--ecg", files("alice", 1))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        assert biofuse_command("verify", "Łucja", "--ecg", files("alice", 2))[0] == 0
    assert terminal.buffer.getvalue().startswith(rb"ACCEPT \u0141ucja")


def test_an_attempt_goes_on_from_one_command_to_the_next(biofuse_command, files):
    biofuse_command("enroll", "alice", "--ecg", files("alice", 1))
    code, printed, _ = biofuse_command("attempt", "alice", "--ecg", files("bob", 1), "--context", "door=3")
    resume = printed.split()[-1]
    assert (code, resume[:5]) == (1, "--id=")
    for _ in range(2):
        assert biofuse_command("attempt", "alice", resume, "--ecg", files("alice", 2))[0] == 0
    assert biofuse_command("attempt", "alice", resume, "--confirm")[:2] == (0, "Learnt from: ecg.\n")
    assert "attempt reject  door=3" in biofuse_command("gallery", "audit")[1]


def test_people_are_matched_exported_and_expired(biofuse_command, files, tmp_path):
    biofuse_command("enroll", "alice", "--ecg", files("alice", 1), "--expires", "2001-12-31")
    assert "also match alice" in biofuse_command("enroll", "again", "--ecg", files("alice", 2))[1]
    assert biofuse_command("verify", "alice", "--ecg", files("alice", 3))[0] == 5
    assert biofuse_command("gallery", "export-person", "alice", "alice.json")[0] == 0
    assert json.loads((tmp_path / "alice.json").read_text())["status"]["expired"]
    assert "2099-01-01T12:00" in biofuse_command("gallery", "expire", "again", "2099-01-01T13:00+01:00")[1]
    assert "nothing but ecg" in biofuse_command("remove", "again", "ecg")[2]
    biofuse_command("gallery", "export", "people.txt")
    assert json.loads(biofuse_command("gallery", "delete-expired", "--json")[1]) == {"deleted": ["alice"]}
    assert "Left out alice" in biofuse_command("gallery", "import", "people.txt")[1]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["list", "-g", "typo.db"], "typo.db"),
        (["enroll", "alice", "record.hea"], "--ecg record.hea"),
        (["enroll", "alice", "--ecg"], "lacks its file"),
        (["enroll", "--ecg", "record.hea", "alice"], "comes before"),
        (["enroll", "alice", "--ecg", "noise.npy", "--ecg.rate", "500"], "channel, fs, dpi or sensor"),
        (["enroll", "alice", "--ecg", "noise.npy", "--expires", "soon"], "2031-12-31"),
        (["list", "--context", "door"], "a name and a value"),
        (["eval", "missing.csv", "--out", "report"], "missing.csv"),
        (["inspect", "noise.npy"], "rate"),
    ],
)
def test_a_mistake_gets_one_line(biofuse_command, files, tmp_path, words, says):
    code, printed, errors = biofuse_command(*words)
    assert (code, printed, errors.count("\n")) == (2, "", 1)
    assert says in errors
    assert not list(tmp_path.glob("*.db"))


def test_inspect_plots_and_judges(biofuse_command, files, tmp_path):
    code, printed, _ = biofuse_command("inspect", files("alice", 1), "--json")
    assert (code, json.loads(printed)["usable"]) == (0, True)
    code, printed, _ = biofuse_command("inspect", "noise.npy", "--fs", 500, "--json")
    assert (code, json.loads(printed)["problem"]) == (3, "noise")
    assert [path.read_bytes()[1:4] for path in tmp_path.glob("*-inspect.png")] == [b"PNG"] * 2


def test_the_demo_overwrites_nothing_of_the_users(biofuse_command, tmp_path):
    (tmp_path / "manifest.csv").write_text("mine")
    assert biofuse_command("demo", "--out", tmp_path)[0] == 2
    assert (tmp_path / "manifest.csv").read_text() == "mine"


def test_help_loads_no_numerical_library():
    listing = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "biofuse", "--help"], capture_output=True, text=True
    )
    assert "verify" in listing.stdout
    assert "numpy" not in listing.stderr
