"""Writes a new plugin's package, ready to install and test."""

from importlib.resources import files
from pathlib import Path
from string import Template

from biofuse.errors import InputError, writing
from biofuse.plugin import CONTRACT_VERSION
from biofuse.plugin.discovery import Modalities, name_fault

_MAX_NAME_LENGTH = 40


def write_plugin(name: str, folder: Path | None = None) -> Path:
    """Returns the new folder, which is `biofuse-NAME` unless one is given. Overwrites nothing."""
    if fault := name_fault(name):
        raise InputError(fault)
    if len(name) > _MAX_NAME_LENGTH:
        raise InputError(f"A modality's name has at most {_MAX_NAME_LENGTH} characters, not {len(name)}.")
    if name in Modalities().names():
        raise InputError(f"A modality named {name!r} is already installed. Choose another name.")
    words = [word for word in name.split("_") if word]
    names = {
        "name": name,
        "distribution": "-".join(["biofuse", *words]),
        "module": f"biofuse_{name}",
        "kind": "".join(word.capitalize() for word in words) + "Modality",
        "contract": CONTRACT_VERSION,
    }
    folder = folder or Path(str(names["distribution"]))
    targets = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "plugin.py": f"{names['module']}.py",
        "test.py": "tests/test_contract.py",
    }
    with writing(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already. Choose an empty or new folder with --out.")
        (folder / "tests").mkdir(parents=True)
        for source, target in targets.items():
            template = files("biofuse.testing").joinpath(f"template/{source}.in").read_text(encoding="utf-8")
            (folder / target).write_text(Template(template).substitute(names), encoding="utf-8")
    return folder
