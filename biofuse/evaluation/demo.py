"""A seeded cohort of made-up people, written out as files with a manifest."""

from pathlib import Path
from typing import cast

import numpy as np

from biofuse.errors import InputError, PluginError, writing
from biofuse.evaluation.protocol.manifest import Row, write_manifest
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.samples import Image, Signal, Source

NAMES = ("alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "ivan", "judy", "ken", "lena")
VISITS = 3
_MARKER = "SIMULATED.txt"
_LOWEST_SOUND_RATE = 2000


def simulating_modalities() -> tuple[list[CheckedModality], dict[str, str]]:
    """Those that can make up people, ECG first; and why each of the others did not load."""
    installed, found, left_out = Modalities(), [], {}
    for name in sorted(installed.names(), key=lambda name: name != "ecg"):
        try:
            modality = installed[name]
            if _simulate(modality, 0, 0, 0) is not None:
                found.append(modality)
        except PluginError as error:
            left_out[name] = str(error)
    return found, left_out


def write_cohort(folder: Path, modalities: list[CheckedModality], people: int, seed: int) -> list[Row]:
    """Each person enrols at visit 1 and probes at the others. The files are `NAME/MODALITY-VISIT`."""
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(
            f"{folder} holds other files, which the demo might overwrite. Choose another folder."
        )
    rows = []
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).write_bytes(b"Everyone in this folder is simulated by `biofuse demo`.\n")
        for person in range(people):
            subject = NAMES[person] if person < len(NAMES) else f"person{person + 1}"
            (folder / subject).mkdir(exist_ok=True)
            for visit in range(1, VISITS + 1):
                made = {each.name: _simulate(each, seed, person, visit) for each in modalities}
                sources = {name: _write(made[name], folder / subject / f"{name}-{visit}") for name in made}
                rows.append(Row(0, subject, str(visit), "enroll" if visit == 1 else "probe", sources))
        write_manifest(folder / "manifest.csv", rows, "simulated")
    return rows


def _simulate(modality: CheckedModality, seed: int, person: int, visit: int) -> Signal | Image | None:
    whose = [seed, person, *modality.name.encode()]
    generators = np.random.default_rng(whose), np.random.default_rng([*whose, 1 + visit])
    return cast("Signal | Image | None", modality.call("simulate", *generators))


def _write(sample: Signal | Image | None, stem: Path) -> Source:
    if isinstance(sample, Image):
        import PIL.Image

        path = stem.with_suffix(".png")
        PIL.Image.fromarray(sample.pixels.astype(np.uint8)).save(path, dpi=(sample.dpi or 0,) * 2)
        return Source(path)
    assert sample is not None
    if sample.fs >= _LOWEST_SOUND_RATE:
        import soundfile

        path = stem.with_suffix(".wav")
        soundfile.write(path, 0.9 * sample.samples / np.abs(sample.samples).max(), round(sample.fs))
        return Source(path)
    import wfdb

    values, fs = sample.columns.astype(np.float64), sample.fs
    names = list(sample.channels or [f"channel{number}" for number in range(values.shape[1])])
    units = ["mV"] * len(names)
    wfdb.write_signals(stem, values, fs=fs, kind="physical", formats="16", channel_names=names, units=units)
    return Source(stem.with_suffix(".hea"))
