from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = sorted(path.relative_to(ROOT) for path in ROOT.glob("training/**/[a-z]*.py"))


@pytest.mark.parametrize("name", [".".join(path.with_suffix("").parts) for path in FILES])
def test_a_training_script_still_finds_what_it_uses(name):
    pytest.importorskip("torch", reason="needs the train extra")
    assert import_module(name).__doc__
