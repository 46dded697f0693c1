"""ECG recognition beside BioSPPy.

python -m benchmarks.ecg_accuracy [--no-peers]
"""

import sys
import warnings
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

import biofuse
from benchmarks.ecg_sets import SOURCES, experiment, figures, print_table
from biofuse.evaluation import Curve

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


def errors(curve: Curve) -> str:
    return f"{100 * curve.eer:.1f} / {100 * curve.fnmr_at(1e-3):.0f}"


def recognition(with_peer: bool) -> None:
    rows = []
    for name in [*SOURCES, "ptb-xl-crowd"]:
        run, reported = experiment(name), figures(name)
        truth = run.study.truth
        ours = run.trials["ecg"].evidence, run.study.compare(run.modalities["ecg"], alone=True).raw
        metrics = ("euclidean", "cosine") if with_peer and name in SOURCES else ()
        peers = [Curve.of_matrix(biosppy_scores(name, metric), truth).eer for metric in metrics]
        rows.append(
            [
                name,
                f"{len(run.study.enrolments)}, {len(truth)}",
                *(errors(Curve.of_matrix(scores, truth)) for scores in ours),
                *(
                    f"{100 * rate.value:.1f}"
                    for rate in (reported.gfrr_at_threshold, reported.rank["1"], reported.failure_to_acquire)
                ),
                f"{100 * min(peers):.1f}" if peers else "-",
            ]
        )
    header = ["Manifest", "People, probes", "EER / missed at 0.1%", "The same, with no gallery"]
    print_table("In %", [*header, "Rejected by default", "Rank 1", "Unusable", "BioSPPy's EER"], rows)


def main(with_peer: bool = True) -> None:
    warnings.simplefilter("ignore")
    recognition(with_peer)


if __name__ == "__main__":
    main(with_peer="--no-peers" not in sys.argv)
