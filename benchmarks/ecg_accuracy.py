"""ECG recognition beside BioSPPy, and beat detection beside sleepecg and NeuroKit2."""

import warnings
from functools import cache

import numpy as np
import wfdb
from scipy.spatial.distance import cdist

import biofuse
from benchmarks.ecg_sets import SOURCES, data_folder, eer_and_rank_one, experiment, print_table
from biofuse.ecg.conditioning import RATE, condition
from biofuse.ecg.detection import detect
from biofuse.evaluation.metrics.rates import eer_of

BEAT_LABELS = set("NLRBAaJSVrFejnE/fQ?")
MATCH_SECONDS = 0.15
PEER_BEAT_SAMPLES = 150


@cache
def biosppy_beats(source: biofuse.Source) -> list[np.ndarray | None]:
    """Each lead's beats, on one time base since the sets mix sampling rates."""
    from biosppy.signals import ecg
    from scipy.signal import resample

    signal, leads = biofuse.read(source.path, channel=source.channel), []
    for lead in signal.columns.T:
        try:
            beats = ecg.ecg(np.nan_to_num(lead), signal.fs, show=False)["templates"]
            leads.append(resample(beats, PEER_BEAT_SAMPLES, axis=1))
        except ValueError:  # too few beats
            leads.append(None)
    return leads


def biosppy_scores(name: str, metric: str) -> np.ndarray:
    """The mean distance to the three nearest enrolled beats, the median over the probe's, leads averaged."""
    study = experiment(name).study
    people = [[biosppy_beats(each.row.sources["ecg"]) for each in rows] for rows in study.enrolments.values()]
    probes = [biosppy_beats(probe.row.sources["ecg"]) for probe in study.probes]
    scores = np.full((len(probes[0]), len(probes), len(people)), np.nan)
    for lead, lead_scores in enumerate(scores):
        usable = [row for row, probe in enumerate(probes) if probe[lead] is not None]
        beats = np.concatenate([probes[row][lead] for row in usable])
        ends = np.cumsum([len(probes[row][lead]) for row in usable])[:-1]
        for column, records in enumerate(people):
            if enrolled := [record[lead] for record in records if record[lead] is not None]:
                nearest = np.sort(cdist(beats, np.concatenate(enrolled), metric), axis=1)[:, :3].mean(axis=1)
                lead_scores[usable, column] = [-np.median(each) for each in np.split(nearest, ends)]
    return np.nanmean(scores, axis=0)


def recognition(with_peer: bool) -> None:
    rows = []
    for name in SOURCES:
        run = experiment(name)
        truth, trait = run.study.truth, run.trials["ecg"]
        tried = [biosppy_scores(name, metric) for metric in ("euclidean", "cosine") if with_peer]
        peer = eer_and_rank_one(min(tried, key=lambda scores: eer_of(scores, truth)), truth) if tried else "-"
        unusable = np.isnan(trait.raw).all(axis=1)
        ours = [eer_and_rank_one(scores, truth) for scores in (trait.evidence, trait.raw)]
        rows.append(
            [name, f"{len(run.study.enrolments)}, {len(truth)}", *ours, peer, f"{100 * unusable.mean():.1f}"]
        )
    print_table(
        "EER % / rank-1 %",
        ["Manifest", "People, probes", "biofuse", "No cohort", "BioSPPy", "Unusable %"],
        rows,
    )


def detection(with_peer: bool) -> None:
    detectors = {"biofuse": lambda lead, fs: detect(condition(lead[:, None], fs).clean)[0] / RATE}
    if with_peer:
        import neurokit2
        import sleepecg

        detectors["sleepecg"] = lambda lead, fs: sleepecg.detect_heartbeats(lead, fs) / fs
        detectors["NeuroKit2"] = lambda lead, fs: (
            neurokit2.ecg_peaks(neurokit2.ecg_clean(lead, fs), fs)[1]["ECG_R_Peaks"] / fs
        )
    counts = {name: np.zeros(2) for name in detectors}
    for header in sorted((data_folder() / "mitdb").glob("*.hea")):
        signal, labels = biofuse.read(header), wfdb.read_annotations(header.with_suffix(".atr"))
        truth = labels.sample[[symbol in BEAT_LABELS for symbol in labels.symbol]] / signal.fs
        for name, find in detectors.items():
            found = find(signal.columns[:, 0], int(signal.fs))
            gaps = np.abs(truth[:, None] - found)
            hits = len(set(gaps.argmin(axis=1)[gaps.min(axis=1) <= MATCH_SECONDS]))
            counts[name] += 2 * hits, len(truth) + len(found)
    print_table(
        "Beat detection on mitdb",
        ["Detector", "F1 %"],
        [[name, f"{100 * a / b:.2f}"] for name, (a, b) in counts.items()],
    )


def main(with_peer: bool = True) -> None:
    warnings.simplefilter("ignore")
    recognition(with_peer)
    detection(with_peer)


if __name__ == "__main__":
    main()
