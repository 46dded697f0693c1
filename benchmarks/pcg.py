"""Heart sound: accuracy beside an MFCC-GMM, damage and replays. `python -m benchmarks.pcg [PART ...]`."""

import sys
import time
from dataclasses import replace

import librosa
import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks import sounds
from benchmarks.ecg_sets import print_table
from benchmarks.false_matches import extracted, sites_of
from biofuse import Signal
from biofuse.ecg import Ecg
from biofuse.evaluation import measure_matrix
from biofuse.plugin import Batch, Modality
from biofuse.plugin.discovery import Modalities
from training.pcg.damage import DAMAGE
from training.voice.other_sounds import gate_report
from training.voice.samples import extract_all, read_samples

PCG = Modalities()["pcg"]
MANIFESTS = ("pcg", "ecg-pcg")
EVERYDAY = ("white noise at 15 dB", "high-pass at 40 Hz", "4.5 s clips")
#: An S1 is right when it peaks within this span of an R peak, in seconds.
AFTER_R = (-0.05, 0.18)


class MfccGmm(Modality):
    """The usual published method: a mixture for each person, against one for everybody."""

    def __init__(self):
        self._everybody = self._mixture(map(self.extract, read_samples("train-pcg.csv", "pcg").signal))

    def extract(self, sample):
        wave = np.nan_to_num(sample.columns[:, 0])
        settings = {"n_mfcc": 16, "n_mels": 24, "n_fft": 256, "hop_length": 32}
        return {
            "frames": librosa.feature.mfcc(y=wave / wave.std(), sr=sample.fs, **settings)[1:].T.astype(float)
        }

    def merge(self, captures):
        return [{"mixture": self._mixture(captures)}]

    def compare(self, probes, references):
        frames = np.concatenate([probe["frames"] for probe in probes])
        starts = np.cumsum([len(probe["frames"]) for probe in probes])[:-1]
        ratios = np.column_stack([one["mixture"].score_samples(frames) for one in references])
        ratios -= probes.prepared(self._background)[:, None]
        return np.array([part.mean(axis=0) for part in np.split(ratios, starts)])

    def _background(self, probes):
        return self._everybody.score_samples(np.concatenate([probe["frames"] for probe in probes]))

    @staticmethod
    def _mixture(captures):
        frames = np.concatenate([capture["frames"] for capture in captures])
        return GaussianMixture(8, covariance_type="diag", random_state=0).fit(frames)


def r_peaks(records) -> list[np.ndarray]:
    """Each record's R peaks, or none where its ECG is unusable."""
    ecg = Ecg()
    found = extract_all(ecg.extract, [record.pick([record.channels.index("ECG")]) for record in records])
    return [np.empty(0) if features is None else ecg.beat_times(features) for features in found]


def s1_agreement(features, peaks) -> float:
    """F1 of the S1s found without the ECG, over the records whose ECG is usable."""
    hits = total = 0
    for found, r_times in zip(features, peaks, strict=True):
        if len(r_times):
            s1_times = np.empty(0) if found is None else found["s1_times"]
            delays = s1_times[:, None] - r_times
            hits += ((delays > AFTER_R[0]) & (delays < AFTER_R[1])).any(axis=0).sum()
            total += len(s1_times) + len(r_times)
    return 2 * hits / total


def accuracy() -> None:
    rows = []
    for manifest in MANIFESTS:
        rows.append([manifest, "biofuse", *sounds.cells(sounds.evaluated(manifest, "pcg"))])
        (site,), start = sites_of(PCG, manifest), time.process_time()
        found = extracted(PCG, site)
        count = len(site.probes) + sum(map(len, site.enrolments.values()))
        print(f"{manifest}: {1000 * (time.process_time() - start) / count:.0f} ms to extract a record")
        steady = replace(
            found,
            enrolments={name: list(map(without_rhythm, own)) for name, own in found.enrolments.items()},
            probes=[(name, without_rhythm(each)) for name, each in found.probes],
        )
        figures = sounds.measured(PCG, steady, steady, site)
        rows.append([manifest, "without heart rate and systole", *sounds.cells(figures)[:2], "", ""])
    print_table("Accuracy", ["Manifest", "System", *sounds.ACCURACY], rows)


def without_rhythm(features):
    return {**features, "rhythm": np.zeros(2)}


def peer() -> None:
    mixtures, rows = MfccGmm(), []
    for manifest in MANIFESTS:
        (site,) = sites_of(PCG, manifest)
        found, names = extracted(mixtures, site), list(site.enrolments)
        references = Batch(mixtures.merge(own)[0] for own in found.enrolments.values())
        scores = mixtures.compare(Batch(each for _, each in found.probes), references)
        figures = measure_matrix(scores, [names.index(name) for name, _ in found.probes])
        rows.append([manifest, f"{figures.eer.value:.1%}", f"{figures.rank['1'].value:.0%}"])
    print_table("MFCC-GMM", ["Manifest", *sounds.ACCURACY[:2]], rows)


def segmentation() -> None:
    records = read_samples("ecg-pcg.csv", "pcg").signal
    agreement = s1_agreement(extract_all(PCG.extract, records), r_peaks(records))
    print(f"\nS1 found without the ECG, against R peaks: F1 {agreement:.1%}")
    ecgs = [Signal(record.columns[:, record.channels.index("ECG")], record.fs) for record in records]
    passed = sum(one is not None for one in extract_all(PCG.extract, ecgs))
    print(f"{passed} of {len(ecgs)} unlabelled ECGs and {gate_report(PCG.plugin, 2000, 8)}")


def damage() -> None:
    sounds.print_damage(PCG, sites_of(PCG, "pcg")[0], {kind: DAMAGE[kind] for kind in EVERYDAY})


def replays() -> None:
    sounds.print_replays(PCG, sites_of(PCG, "pcg"), 25)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, peer, segmentation, damage, replays)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
