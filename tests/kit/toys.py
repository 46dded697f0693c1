"""Small sound plugins, for the tests to break in one way at a time."""

import numpy as np

from biofuse import Signal, UnusableSampleError
from biofuse.plugin import Calibration, Finding, Modality

WIDTH, REPEATS = 64, 16


def unit(vector):
    return vector / np.linalg.norm(vector)


class Least(Modality):
    """The least that a plugin writes. A person is a pattern that their signal repeats."""

    sample_types = (Signal,)

    def extract(self, sample):
        values = sample.samples
        if len(values) != WIDTH * REPEATS or not np.isfinite(values).all() or np.ptp(values) == 0:
            raise UnusableSampleError("flat", "Record again.")
        return {"code": unit(values.reshape(REPEATS, WIDTH).mean(axis=0))}

    def compare(self, probes, references):
        return probes.stack("code") @ references.stack("code").T


class Calibrated(Least):
    calibration = Calibration({0.5: 0.0, 0.1: 0.16, 0.01: 0.3, 1e-3: 0.4, 1e-5: 0.55}, eer=0.01)


class Full(Calibrated):
    """Every optional part of the contract."""

    model_id = "toy"
    centre = 0.0

    def extract(self, sample):
        pattern = Least.extract(self, sample)["code"]
        return Full.rederive(self, {"pattern": pattern, "_start": np.sort(sample.samples)})

    def rederive(self, features):
        return {**features, "code": unit(features["pattern"] - self.centre)}

    def merge(self, captures):
        return [{"code": unit(sum(each["code"] for each in captures))}]

    def vector(self, features):
        return features["code"]

    def sensor(self, features):
        return np.zeros(1)

    def quality(self, features):
        return 0.5

    def beat_times(self, features):
        return np.arange(1.0, 9.0)

    def liveness(self, features):
        return [Finding("warmth", True, "It is warm.")]

    def mark(self, features):
        values = features["_start"]
        return {"start": (values[::64] - values[0]) / (np.ptp(values) + 1e-9)}

    def repeats(self, mark, earlier):
        return np.isclose(earlier.stack("start"), mark["start"]).all(axis=1)

    def learn(self, people):
        return {"centre": np.mean([visits[0][0]["pattern"] for visits in people], axis=0)}

    def adapted(self, learnt):
        other = type(self)()
        other.centre, other.model_id = learnt["centre"], "toy, centred"
        return other

    def plot(self, sample, figure):
        figure.subplots().plot(sample.samples)

    def simulate(self, person, capture):
        return simulate(person, capture)


def simulate(person, capture):
    return Signal(np.tile(person.normal(size=WIDTH), REPEATS) + capture.normal(size=WIDTH * REPEATS), fs=100)


def sample(person, capture=0):
    return simulate(np.random.default_rng([2, person]), np.random.default_rng([3, person, capture]))


def people(count=3):
    return {f"person {person}": [sample(person), sample(person, 1)] for person in range(count)}
