"""The figures of docs/figures/ecg-gate.md: `python -m benchmarks.ecg_gate [real others beats]`.

`beats` needs `pip install neurokit2 sleepecg`.
"""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import wfdb
from scipy import signal as shapes

from benchmarks.ecg_sets import data_folder, print_table
from biofuse import Signal, UnusableSampleError, read
from biofuse.ecg.analysis import analyse
from biofuse.ecg.conditioning import RATE, condition
from biofuse.ecg.detection import detect
from biofuse.evaluation.protocol.manifest import read_manifest

MANIFESTS = ["ecg-pcg", "wearable", "after-exercise", "heartprint", "ecg-id-cross-day", "ecg-ppg"]
MANIFESTS += ["ptb-xl-lead-i", "ptb-xl-12-lead", "ptb-xl-b-lead-i", "ptb-xl-b-12-lead"]
BEAT_LABELS, MATCH_SECONDS = "NLRBAaJSVrFejnE/fQ?", 0.15


def records(manifest: str) -> Iterator[tuple[str, bool, Signal]]:
    """Each row's person, whether it is a probe, and its ECG."""
    for row in read_manifest(data_folder() / f"{manifest}.csv", ["ecg"], ["ecg"]).rows:
        source = row.sources["ecg"]
        yield row.subject, row.role != "enroll", read(source.path, channel=source.channel, fs=source.fs)


def verdict(sample: Signal) -> str:
    try:
        analyse(sample)
    except UnusableSampleError as refusal:
        return refusal.problem
    return "usable"


def made_up(count: int = 300) -> Iterator[tuple[str, Signal]]:
    rng = np.random.default_rng(8)
    for _ in range(count):
        fs = int(rng.choice([100, 250, 500, 1000]))
        time = np.arange(fs * rng.choice([5, 10, 30])) / fs
        white, phase = rng.normal(size=len(time)), 2 * np.pi * rng.uniform(0.5, 3) * time
        band = shapes.sosfilt(shapes.butter(2, [5, 15], "band", fs=fs, output="sos"), white)
        sine = np.sin(2 * np.pi * np.exp(rng.uniform(-1, 4.2)) * time) + rng.choice([0, 0.1]) * white
        yield from (
            ("white, brown and QRS-band noise", Signal(each, fs)) for each in (white, white.cumsum(), band)
        )
        waves = (sine, shapes.square(phase) + white / 100, shapes.sawtooth(phase) + white / 100)
        yield from (("sine, square and sawtooth waves", Signal(each, fs)) for each in waves)
        pulses = shapes.square(phase, rng.uniform(0.02, 0.2)) + white * rng.choice([0, 0.02])
        yield "rectangular pulses", Signal(pulses, fs)
        hum = np.sin(2 * np.pi * rng.choice([50, 60]) * rng.normal(1, 0.001) * time + 1)
        yield "mains hum", Signal(hum + 0.2 * hum**3 + rng.choice([0, 0.01, 0.1]) * white, fs)


def recorded() -> Iterator[tuple[str, Signal]]:
    data = data_folder()
    for kind in ("bw", "em", "ma"):
        noise = read(data / "nstdb" / f"{kind}.hea")
        for piece in noise.columns[len(noise.samples) // 2 :].T.reshape(-1, round(10 * noise.fs)):
            yield "nstdb noise", Signal(piece, noise.fs)
    for label, pattern, channel in (
        ("pulse waves", "bidmc/*.hea", "PLETH"),
        ("heart sounds", "cinc2016/*.hea", "PCG"),
    ):
        yield from ((label, read(path, channel=channel)) for path in sorted(data.glob(pattern)))
    for row in read_manifest(data / "pcg.csv", ["pcg"]).rows:
        yield "heart sounds of pcg.csv", read(row.sources["pcg"].path)
    for path in sorted(data.glob("librispeech/*.opus")):
        speech = read(path)
        yield "speech", speech
        yield (
            "speech, resampled to 500 Hz",
            Signal(np.tile(shapes.resample_poly(speech.samples, 1, 32), 3), 500),
        )
        yield "speech, said to be 500 Hz", Signal(speech.samples[:10_000], 500)
    for name in ("ecg-id-same-day", "heartprint", "ptb-xl-lead-i"):
        for ecg in [ecg for _, probe, ecg in records(name) if probe][::3]:
            yield "ECG at half its rate", Signal(ecg.samples, ecg.fs / 2)
            yield "ECG at twice its rate", Signal(ecg.samples, ecg.fs * 2)


def real() -> None:
    rows = []
    for name in MANIFESTS:
        unusable = np.array([(verdict(ecg) != "usable", probe) for _, probe, ecg in records(name)])
        probes = unusable[unusable[:, 1], 0]
        rows.append(
            [name, *(f"{each.sum()} of {len(each)} ({each.mean():.1%})" for each in (probes, unusable[:, 0]))]
        )
    print_table("Real ECGs that the gate refuses", ["Manifest", "Probes", "All records"], rows)


def others() -> None:
    verdicts: dict[str, Counter[str]] = {}
    for label, sample in (each for source in (made_up(), recorded()) for each in source):
        verdicts.setdefault(label, Counter())[verdict(sample)] += 1
    rows = [
        [label, f"{each['usable']} of {each.total()}", each.most_common(1)[0][0]]
        for label, each in verdicts.items()
    ]
    print_table("Signals that the gate should refuse", ["Signal", "Passed", "Usual problem"], rows)


def beats() -> None:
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
    rows = [[name, f"{100 * hits / total:.2f}"] for name, (hits, total) in counts.items()]
    print_table("Beat detection on mitdb", ["Detector", "F1 %"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["real", "others", "beats"]:
        {"real": real, "others": others, "beats": beats}[part]()
