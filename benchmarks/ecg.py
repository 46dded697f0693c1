"""ECG recognition: on each set, beside BioSPPy, with fewer leads, in hard conditions and after training."""

import re
import warnings
from functools import cache, partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.signal import resample
from scipy.spatial.distance import cdist

from benchmarks.measuring import figures, percent, site
from biofuse import Config, read
from biofuse.ecg.lead_sets import CODES
from biofuse.ecg.references import with_only
from biofuse.evaluation import Curve, evaluate, train
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.matcher import matcher_of, matcher_without_cohort
from training.damage import DAMAGE
from training.data import ECG_SOURCES, data_folder, experiment, extract_all

TARGET = evidence_of(1e-3)
ACROSS_DAYS = ("ecg-id-cross-day", "heartprint", "ptb-xl-b-lead-i")


def recognition():
    yield (
        "Manifest",
        "People, probes",
        "EER",
        "Rank 1",
        "Rejected",
        "Impostors",
        "Rejected, alone",
        "Impostors, alone",
    )
    for name in [*ECG_SOURCES, "ptb-xl-crowd"]:
        run, found = experiment(name), figures(name)
        alone = run.study.compare(run.modalities["ecg"], alone=True).evidence
        impostors, rejected = Curve.of_matrix(alone, run.study.truth).at(TARGET)
        yield (
            f"`{name}`",
            f"{len(run.study.enrolments)}, {len(run.study.truth)}",
            *(percent(rate.value) for rate in (found.eer, found.rank["1"], found.gfrr_at_threshold)),
            *(percent(found.fmr_at_threshold.value, 2), percent(rejected), percent(impostors, 2)),
        )


def peer():
    names = (*ACROSS_DAYS, "ptb-xl-12-lead", "ptb-xl-b-12-lead", "ecg-pcg", "wearable")
    yield "Manifest", *(f"`{name}`" for name in names)
    with warnings.catch_warnings(action="ignore"):
        yield (
            "BioSPPy's EER",
            *(percent(min(_peer_eer(name, "euclidean"), _peer_eer(name, "cosine"))) for name in names),
        )


@cache
def _peer_beats(source):
    """Each lead's beats, on one time base since the sets mix sampling rates."""
    from biosppy.signals import ecg

    signal, leads = read(source.path, channel=source.channel), []
    for lead in signal.columns.T:
        try:
            beats = ecg.ecg(np.nan_to_num(lead), signal.fs, show=False)["templates"]
            leads.append(resample(beats, 150, axis=1))
        except ValueError:  # too few beats
            leads.append(None)
    return leads


def _peer_eer(name, metric):
    """The mean distance to the three nearest enrolled beats, the median over the probe's, leads averaged."""
    study = experiment(name).study
    people = [[_peer_beats(each.row.sources["ecg"]) for each in rows] for rows in study.enrolments.values()]
    probes = [_peer_beats(probe.row.sources["ecg"]) for probe in study.probes]
    scores = np.full((len(probes[0]), len(probes), len(people)), np.nan)
    for lead, lead_scores in enumerate(scores):
        usable = [row for row, probe in enumerate(probes) if probe[lead] is not None]
        beats = np.concatenate([probes[row][lead] for row in usable])
        ends = np.cumsum([len(probes[row][lead]) for row in usable])[:-1]
        for column, records in enumerate(people):
            if enrolled := [record[lead] for record in records if record[lead] is not None]:
                nearest = np.sort(cdist(beats, np.concatenate(enrolled), metric), axis=1)[:, :3].mean(axis=1)
                lead_scores[usable, column] = [-np.median(each) for each in np.split(nearest, ends)]
    return Curve.of_matrix(np.nanmean(scores, axis=0), study.truth).eer


def fewer_leads():
    run = experiment("ptb-xl-b-12-lead")
    people, captures = run.study.enrolled_features("ecg"), run.study.probe_captures("ecg")
    matchers = [make(run.modalities["ecg"], people) for make in (matcher_of, matcher_without_cohort)]
    yield "The probe's leads", "EER", "Rejected", "Rejected, alone"
    for names in ("I", "II", "V5", "V5 V6", "I II", "II V1 V5"):
        codes = tuple(CODES[name] for name in names.split())
        has = [each and set(codes) <= set(each.features["leads"]) for each in captures]
        probes = [
            with_only(each.features, codes) if fits else None
            for each, fits in zip(captures, has, strict=True)
        ]
        curves = [Curve.of_matrix(matcher.score(probes).evidence, run.study.truth) for matcher in matchers]
        yield names, percent(curves[0].eer), *(percent(curve.at(TARGET)[1], 0) for curve in curves)


def far_tail():
    run, searched = experiment("ptb-xl-crowd"), figures("ptb-xl-crowd")
    curve = Curve.of_matrix(run.trials["ecg"].evidence, run.study.truth)
    yield "Target", "Impostors allowed", "Impostors accepted", "Rejected"
    for target in (1e-3, 1e-4, 1e-5, 1e-6):
        fmr, rejected = curve.at(evidence_of(target))
        yield (
            f"{target:g}",
            *(round(each * len(curve.impostor)) for each in (target, fmr)),
            percent(rejected, 0),
        )
    yield "`identify`", 0, round(searched.fpir.value * len(run.study.truth)), percent(searched.fnir.value, 0)


def conditions():
    yield "Condition", *(f"`{name}`" for name in ACROSS_DAYS)
    yield "As recorded", *map(_errors, ACROSS_DAYS)
    yield "One record enrolled", *map(partial(_errors, records=1), ACROSS_DAYS)
    for kind in ("5 s", "muscle noise", "electrode motion"):
        yield f"Probe: {kind}", *map(partial(_errors, damage=DAMAGE["ecg"][kind]), ACROSS_DAYS)


def _errors(name, damage=None, records=None):
    run = experiment(name)
    modality, people = run.modalities["ecg"], [own[:records] for own in run.study.enrolled_features("ecg")]
    probes = extract_all(modality.extract, [sample for _, sample in site(name).probes], damage)
    curve = Curve.of_matrix(matcher_of(modality, people).score(probes).evidence, run.study.truth)
    return f"{percent(curve.eer)}, {percent(curve.at(TARGET)[1], 0)}"


def groups():
    """On both ECG-ID manifests, whose headers give sex and age."""
    found = {"Sex: female": [], "Sex: male": [], r"Age: (1\d|2[0-4])": [], r"Age: (2[5-9]|[3-9]\d)": []}
    for run in map(experiment, ("ecg-id-same-day", "ecg-id-cross-day")):
        headers = [rows[0].row.sources["ecg"].path.read_text() for rows in run.study.enrolments.values()]
        for pattern, trials in found.items():
            members = np.array([bool(re.search(pattern, header)) for header in headers])
            others = run.study.truth[:, None] != np.arange(len(headers))
            trials.extend(run.trials["ecg"].evidence[np.outer(members[run.study.truth], members) & others])
    yield "Impostor and victim both", "Female", "Male", "Under 25", "25 and over"
    yield (
        "Accepted at a target of 1%",
        *(percent(np.mean(each >= evidence_of(0.01)), 2) for each in found.values()),
    )


def training():
    """Each third of Heartprint's people is tried after learning from the others. No weights are kept."""
    manifest = pd.read_csv(data_folder() / "heartprint.csv")
    manifest["ecg"] = [str(data_folder() / path) for path in manifest.ecg]
    people, found = np.random.default_rng(0).permutation(manifest.subject.unique()), []
    for fold in range(3):
        held_out = manifest.subject.isin(people[fold::3])
        with TemporaryDirectory() as folder:
            train(manifest.assign(role=manifest.role.where(held_out, "train")), folder)
            configs = Config(), Config(options={"ecg": {"model": folder}})
            curves = [evaluate(manifest[held_out], config=config).curve("ecg") for config in configs]
        found.append([[curve.eer, curve.fnmr_at(1e-3)] for curve in curves])
    yield "Model", "EER", "Missed at a true rate of 0.1%"
    for name, means in zip(("Shipped", "After `biofuse train`"), np.mean(found, axis=0), strict=True):
        yield name, *map(percent, means)
