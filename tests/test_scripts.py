from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPTS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts) for path in sorted(ROOT.glob("training/**/*.py"))
]


@pytest.mark.parametrize("name", [".".join(path.with_suffix("").parts) for path in FILES])
def test_a_training_script_still_finds_what_it_uses(name):
    pytest.importorskip("torch", reason="needs the train extra")
    assert import_module(name).__doc__
