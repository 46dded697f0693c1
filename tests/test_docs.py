"""Runs the manual's examples in a folder made by `biofuse demo`.

Each page's `python` blocks and `console` commands run in order. Other blocks cannot run here. A command must
exit with 0, unless its line ends in a comment such as `# exit 1`.
"""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from benchmarks.__main__ import PAGES as FIGURES
from benchmarks.__main__ import TABLE
from docs import make_api

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, subprocess.check_output(
        [sys.executable, "-m", "biofuse", "demo", "--out", folder], text=True
    )


def test_the_demo_says_it_is_simulated_and_decides_rightly(demo):
    folder, printed = demo
    assert "None is real" in printed
    outcomes = re.findall(r"\b(ACCEPT|REJECT|SPOOF|UNUSABLE)\b", printed)
    assert outcomes == ["ACCEPT", "REJECT", "SPOOF", "ACCEPT", "REJECT", "ACCEPT", "REJECT"]
    assert "simulated" in (folder / "report" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, demo, tmp_path, monkeypatch, biofuse_command):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    names = {"__name__": "example"}
    for language, text in examples(page):
        if language == "python":
            if re.search(r"\.(verify|identify)\(", text):
                assert "assert " in text, "An example that decides must assert its outcome."
            exec(compile(text, str(page), "exec"), names)
            continue
        for command in re.findall(r"^\$ biofuse (.*)", text, re.M):
            code, printed, errors = biofuse_command(*shlex.split(command, comments=True))
            expected = re.search(r"# exit (\d)", command)
            assert code == (int(expected[1]) if expected else 0), f"biofuse {command}: {printed}{errors}"


#: An example need not annotate its functions.
AS_A_USER_CHECKS = (
    "# mypy: allow-untyped-defs, allow-untyped-calls, allow-any-generics, allow-subclassing-any\n"
)
CALLS = """\
from biofuse import Config, Signal, Verifier, compare
verifier, pulse = Verifier(), Signal([0.0], 100)
verifier.verify("alice", ppg=pulse, ecg=open("a.edf", "rb"), voice=b"", pcg=None, target_fmr=1e-5)
verifier.enroll("alice", ppg=[pulse, "b.csv"])
verifier.verify("alice", ecg=12345)  # wrong
verifier.verify("alice", ecg=pulse.samples)  # wrong
verifier.verify("alice", ecg=pulse, target_frm=1e-5)  # wrong
verifier.identify(ecg=pulse, target_frm=1e-5)  # wrong
verifier.enroll("alice", ecg=pulse, supervized=True)  # wrong
verifier.attempt("alice").add(ecg=12345)  # wrong
verifier.compare("alice", ecg=12345)  # wrong
verifier.check_liveness(ecg=12345)  # wrong
verifier.gallery.enroll_many({"alice": {"ecg": 12345}})  # wrong
Config(optional=["ecg"], lockout={"delay_after": 3})
Config(target_frm=1e-5)  # wrong
compare(ecg=12345)  # wrong
"""


def test_mypy_passes_every_example_and_finds_mistakes(tmp_path):
    """Each page is a module with the page's line numbers. The project's settings keep mypy's cache valid."""
    for page in filter(examples, PAGES):
        parts = re.split(r"(?ms)(?<=^```python\n)(.*?)^(?=```)", page.read_text(encoding="utf-8"))
        code = "".join(part if at % 2 else "\n" * part.count("\n") for at, part in enumerate(parts))
        name = re.sub(r"\W", "_", str(page.relative_to(ROOT)))
        (tmp_path / f"{name}.py").write_text(AS_A_USER_CHECKS + code[1:], encoding="utf-8")
    (tmp_path / "calls.py").write_text(CALLS)
    command = [sys.executable, "-m", "mypy", *tmp_path.iterdir(), *(ROOT / "examples").glob("*.py")]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    wrong = {f"calls.py:{at}" for at, line in enumerate(CALLS.splitlines(), 1) if line.endswith("# wrong")}
    assert set(re.findall(r"(\w+\.py:\d+): error", printed)) == wrong, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_every_table_of_figures_is_written_by_a_benchmark():
    for page in FIGURES:
        text = page.read_text(encoding="utf-8")
        assert "|" not in TABLE.sub("", text) or page.name == "README.md"
        for table in TABLE.finditer(text):
            assert callable(getattr(import_module(f"benchmarks.{table[2]}"), table[3]))
            assert "|" in table[0], f"Run: make figures ONLY={table[1]}"


def test_the_api_reference_is_that_of_the_docstrings():
    assert make_api.PAGE.read_text(encoding="utf-8") == make_api.page(), "Run: python docs/make_api.py"


def test_public_docstrings_name_every_argument():
    lacking, classes = [], {name: each for _, name, each in make_api.entries() if inspect.isclass(each)}
    for _, name, each in make_api.entries():
        # A class may describe, once, the arguments that its methods share.
        text = (inspect.getdoc(each) or "") + (inspect.getdoc(classes.get(name.rpartition(".")[0])) or "")
        named = {*re.findall(r"`(\w+)[`\[]", text), *re.findall(r"(?m)^    \**(\w+):", text)}
        lacking += [f"{name}: {one.name}" for one in make_api.parameters(each) if one.name not in named]
        lacking += [] if inspect.getdoc(each) else [name]
    assert lacking == []
