"""Heart sound: error rates, clean and under damage, and beside its peer."""

from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.false_matches import shared_damage
from benchmarks.measuring import count
from benchmarks.sounds import HEADER, accuracy, peer_rates
from biofuse import Signal
from biofuse_pcg import Pcg
from training.damage.signals import resampled
from training.data import extract_all, read_samples, recordings

false_matches = partial(shared_damage, "pcg", "pcg", "ecg-pcg", "pcg-children")


def recognition():
    yield HEADER
    yield from accuracy("pcg", "pcg", ["white noise at 15 dB"])
    yield from accuracy("pcg", "ecg-pcg")
    yield from accuracy("pcg", "pcg-children")


def gate():
    sets = {f"`{name}`": read_samples(f"{name}.csv", "pcg").signal for name in ("pcg", "pcg-children")}
    sets["Speech of `voice`"] = read_samples("voice.csv", "voice", 100).signal
    ecgs = read_samples("ecg-id-same-day.csv", "ecg", 100).signal
    sets["ECG-ID at 1 kHz"] = [resampled(Signal(each.columns[:, 0], each.fs), None, 1000) for each in ecgs]
    yield "Recordings", "Refused"
    for name, samples in sets.items():
        yield name, count(each is None for each in extract_all(Pcg().extract, samples))


def peer():
    return peer_rates(MfccGmm(), "pcg", "pcg", "ecg-pcg")


class MfccGmm:
    """A Gaussian mixture of MFCCs"""

    def extract(self, sample):
        from librosa.feature import mfcc

        wave = np.nan_to_num(sample.columns[:, 0])
        frames = mfcc(y=wave / wave.std(), sr=sample.fs, n_mfcc=16, n_mels=24, n_fft=256, hop_length=32)
        return {"frames": frames[1:].T.astype(float)}

    def merge(self, captures):
        frames = np.concatenate([capture["frames"] for capture in captures])
        return [{"mixture": GaussianMixture(8, covariance_type="diag", random_state=0).fit(frames)}]

    def compare(self, probes, references):
        everybody = self.merge(map(self.extract, recordings("pcg")))
        mixtures = [one["mixture"] for one in (*references, *everybody)]
        scores = np.array([[mixture.score(each["frames"]) for mixture in mixtures] for each in probes])
        return scores[:, :-1] - scores[:, -1:]
