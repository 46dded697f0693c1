import numpy as np
import pandas as pd
import pytest

from biofuse import UnusableSampleError
from biofuse.plugin import Calibration, Modality, register, unregister


@pytest.fixture
def registering():
    """`register`, until the test ends."""
    names = []
    yield lambda name, modality: (names.append(name), register(name, modality))
    for name in names:
        unregister(name)


@pytest.fixture(scope="session")
def numbers(tmp_path_factory):
    """A manifest of 60 people at three visits, whose samples are 24 noisy numbers in each of two columns."""
    folder, rng, rows = tmp_path_factory.mktemp("numbers"), np.random.default_rng(0), []
    for person, own in enumerate(rng.normal(size=(60, 2, 24))):
        for day, noise in (("2024-01-01", 0.5), ("2024-01-04", 0.5), ("2025-06-01", 2.0)):
            row = {
                "subject": f"p{person}",
                "session": day,
                "age": 20 + person if day == "2024-01-01" else None,
            }
            for name, values in zip(("left", "right"), own, strict=True):
                row |= {name: folder / f"{name}-{person}-{day}.npy", f"{name}.fs": 100}
                np.save(row[name], values + noise * rng.normal(size=24))
            rows.append(row)
    return pd.DataFrame(rows)


class Cosine(Modality):
    calibration = Calibration({0.5: 0.0, 0.1: 0.27, 0.01: 0.47, 0.001: 0.6}, eer=0.1)

    def __init__(self, api_key=None):
        pass

    def extract(self, sample):
        if np.ptp(sample.samples) == 0:
            raise UnusableSampleError("flat", "It is flat.")
        return {"vector": sample.samples.ravel() / np.linalg.norm(sample.samples)}

    def compare(self, probes, references):
        return probes.stack("vector") @ references.stack("vector").T

    def vector(self, features):
        return features["vector"]


@pytest.fixture
def two_traits(numbers, registering):
    """The manifest, with a quick modality for each column."""
    registering("left", Cosine)
    registering("right", Cosine)
    return numbers.copy()
