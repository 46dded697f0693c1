"""What the ECG's quality gate lets through, and how well its beats are found."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import wfdb
from scipy import signal as shapes

from benchmarks.measuring import count, percent, site
from biofuse import Signal, read
from biofuse.ecg.conditioning import RATE, condition
from biofuse.ecg.detection import detect
from biofuse.plugin.discovery import Modalities
from training.data import ECG_SOURCES, data_folder, experiment, extract_all

BEAT_LABELS, MATCH_SECONDS = "NLRBAaJSVrFejnE/fQ?", 0.15


def made_up(count: int = 300) -> Iterator[tuple[str, Signal]]:
    rng = np.random.default_rng(8)
    for _ in range(count):
        fs = int(rng.choice([100, 250, 500, 1000]))
        time = np.arange(fs * rng.choice([5, 10, 30])) / fs
        white, phase = rng.normal(size=len(time)), 2 * np.pi * rng.uniform(0.5, 3) * time
        band = shapes.sosfilt(shapes.butter(2, [5, 15], "band", fs=fs, output="sos"), white)
        sine = np.sin(2 * np.pi * np.exp(rng.uniform(-1, 4.2)) * time) + rng.choice([0, 0.1]) * white
        waves = (
            shapes.square(phase, rng.uniform(0.02, 0.5)) + white / 100,
            shapes.sawtooth(phase) + white / 100,
        )
        for each in (white, white.cumsum(), band, sine, *waves):
            yield "Made-up noise and waves", Signal(each, fs)


def recorded() -> Iterator[tuple[str, Signal]]:
    data = data_folder()
    for noise in map(read, sorted(data.glob("nstdb/??.hea"))):
        for piece in noise.columns[len(noise.samples) // 2 :].T.reshape(-1, round(10 * noise.fs)):
            yield "Electrode noise", Signal(piece, noise.fs)
    for pattern, channel in ("bidmc/*.hea", "PLETH"), ("cinc2016/*.hea", "PCG"), ("librispeech/*.opus", None):
        for each in (read(path, channel=channel) for path in sorted(data.glob(pattern))):
            yield "Pulses, heart sounds and speech", Signal(each.samples, each.fs)
    for name in ("ecg-id-same-day", "heartprint", "ptb-xl-lead-i"):
        for _, ecg in site(name).probes[::3]:
            for factor in (0.5, 2):
                yield "ECGs at half or twice their rate", Signal(ecg.samples, ecg.fs * factor)


def passing():
    samples = defaultdict(list)
    for label, sample in (*made_up(), *recorded()):
        samples[label].append(sample)
    yield "Signals", "Passed"
    for label, names in (
        ("Real ECGs of `ecg-pcg`", ["ecg-pcg"]),
        ("Other real ECGs", ECG_SOURCES.keys() - {"ecg-pcg"}),
    ):
        yield label, count(row.attempt.captures for name in names for row in experiment(name).rows)
    for label, each in samples.items():
        yield label, count(extract_all(Modalities()["ecg"].extract, each))


def beats():
    import neurokit2
    import sleepecg

    detectors = {
        "biofuse": lambda lead, fs: detect(condition(lead[:, None], fs))[0] / RATE,
        "sleepecg": lambda lead, fs: sleepecg.detect_heartbeats(lead, fs) / fs,
        "NeuroKit2": lambda lead, fs: (
            neurokit2.ecg_peaks(neurokit2.ecg_clean(lead, fs), fs)[1]["ECG_R_Peaks"] / fs
        ),
    }
    counts = {name: np.zeros(2) for name in detectors}
    for header in sorted((data_folder() / "mitdb").glob("*.hea")):
        signal, labels = read(header), wfdb.read_annotations(header.with_suffix(".atr"))
        truth = labels.sample[[symbol in BEAT_LABELS for symbol in labels.symbol]] / signal.fs
        for name, find in detectors.items():
            found = find(signal.columns[:, 0], int(signal.fs))
            gaps = np.abs(truth[:, None] - found)
            hits = len(set(gaps.argmin(axis=1)[gaps.min(axis=1) <= MATCH_SECONDS]))
            counts[name] += 2 * hits, len(truth) + len(found)
    yield "Detector", *counts
    yield "F1", *(percent(hits / total, 2) for hits, total in counts.values())
