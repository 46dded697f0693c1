"""How the ECG error changes with the probe, the enrolment, time, noise, heart rate, sex and age."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
from scipy.signal import resample_poly

import biofuse
from benchmarks.ecg_sets import data_folder, experiment, print_table
from biofuse.ecg import Ecg
from biofuse.engine.acquisition import acquire
from biofuse.evaluation import Curve
from biofuse.evaluation.protocol.study import Study
from biofuse.scoring.evidence import evidence_of

SETS = ("ecg-id-cross-day", "heartprint", "ptb-xl-b-lead-i")


def eer_of(scores: np.ndarray, truth: np.ndarray) -> float:
    return Curve.of_matrix(scores, truth).eer


def with_probes(name: str, change: Callable[[biofuse.Signal], biofuse.Signal]) -> str:
    run = experiment(name)
    signals = (change(run.modalities["ecg"].load(probe.row.sources["ecg"])) for probe in run.study.probes)
    attempts = (acquire(run.installed, {"ecg": signal}) for signal in signals)
    probes = [
        replace(probe, attempt=attempt) for probe, attempt in zip(run.study.probes, attempts, strict=True)
    ]
    evidence = Study(run.study.enrolments, probes).compare(run.modalities["ecg"]).evidence
    return f"{100 * eer_of(evidence, run.study.truth):.1f}"


def cropped(seconds: float) -> Callable[[biofuse.Signal], biofuse.Signal]:
    return lambda signal: biofuse.Signal(
        signal.samples[: round(seconds * signal.fs)], signal.fs, signal.channels
    )


def noisy(kind: str, decibels: float) -> Callable[[biofuse.Signal], biofuse.Signal]:
    """With noise from the half of the record that training never saw. The ratio is of the two variances."""
    record, rng = biofuse.read(data_folder() / "nstdb" / f"{kind}.hea"), np.random.default_rng(0)

    def change(signal: biofuse.Signal) -> biofuse.Signal:
        length = round((signal.seconds + 1) * record.fs)
        start = rng.integers(len(record.samples) // 2, len(record.samples) - length)
        noise = record.columns[start : start + length, 0]
        noise = resample_poly(noise - noise.mean(), round(signal.fs), round(record.fs))[: len(signal.samples)]
        lead = signal.columns[:, 0]
        return biofuse.Signal(
            lead + noise * lead.std() / noise.std() / 10 ** (decibels / 20), signal.fs, signal.channels
        )

    return change


def of_some(name: str, chosen: np.ndarray) -> str:
    run = experiment(name)
    if chosen.sum() < 10:
        return "-"
    return f"{100 * eer_of(run.trials['ecg'].evidence[chosen], run.study.truth[chosen]):.1f} ({chosen.sum()})"


def heart_rate_changes(name: str) -> np.ndarray:
    study = experiment(name).study
    rest = [
        np.mean([60 / each["interval"] for each in captures] or np.nan)
        for captures in study.enrolled_features("ecg")
    ]
    now = [
        60 / probe.attempt.captures["ecg"].features["interval"] if probe.attempt.captures else np.nan
        for probe in study.probes
    ]
    return np.abs(now - np.array(rest)[study.truth])


def days_since_enrolment(name: str) -> np.ndarray:
    study = experiment(name).study
    pairs = [
        (probe.row.session, study.enrolments[probe.row.subject][0].row.session) for probe in study.probes
    ]
    return np.array([(date.fromisoformat(now) - date.fromisoformat(then)).days for now, then in pairs])


def by_enrolment_records() -> None:
    run = experiment("heartprint")
    rows = []
    for count in (1, 2, None):
        study = Study(
            {subject: each[:count] for subject, each in run.study.enrolments.items()}, run.study.probes
        )
        mean = np.mean([len(each) for each in study.enrolments.values()])
        rows.append(
            [f"{mean:.1f}", f"{100 * eer_of(study.compare(run.modalities['ecg']).evidence, study.truth):.1f}"]
        )
    print_table("EER % on heartprint", ["Enrolment records, mean", "EER"], rows)


def by_sex_and_age() -> None:
    """Impostors of the victim's own group, over both ECG-ID manifests, whose headers give sex and age."""
    counts = {}
    for name in ("ecg-id-same-day", "ecg-id-cross-day"):
        run = experiment(name)
        headers = [rows[0].row.sources["ecg"].path.read_text() for rows in run.study.enrolments.values()]
        sexes = np.array([re.search(r"Sex: (\w+)", header)[1] for header in headers])
        ages = np.array([int(re.search(r"Age: (\d+)", header)[1]) for header in headers])
        groups = {
            "female": sexes == "female",
            "male": sexes == "male",
            "under 25": ages < 25,
            "25 and over": ages >= 25,
        }
        own = run.study.truth[:, None] == np.arange(len(headers))
        others = np.where(own, np.nan, run.trials["ecg"].evidence)
        for label, members in (groups | {"everyone": ages >= 0}).items():
            trials = others[np.ix_(members[run.study.truth], members)]
            tallies = [np.sum(trials >= evidence_of(rate)) for rate in (1e-2, 1e-3)] + [
                np.sum(~np.isnan(trials))
            ]
            counts[label] = counts.get(label, 0) + np.array(tallies)
    rows = [
        [label, *(f"{100 * each / tried:.2f}" for each in passed), tried]
        for label, (*passed, tried) in counts.items()
    ]
    print_table("FMR % reached", ["Impostor and victim both", "Target 1%", "Target 0.1%", "Trials"], rows)


def on_a_treadmill() -> None:
    """Each recording's first 30 s, at rest, enrol alone. Every later 15 s are a probe."""
    rates, scores, ecg = [], [], Ecg()
    for header in sorted((data_folder() / "treadmill").glob("*.hea")):
        signal = biofuse.read(header)
        step = round(15 * signal.fs)
        with biofuse.Verifier(liveness=False) as verifier:
            verifier.enroll("runner", ecg=biofuse.Signal(signal.samples[: 2 * step], signal.fs))
            for start in range(2 * step, len(signal.samples) - step + 1, step):
                probe = biofuse.Signal(signal.samples[start : start + step], signal.fs)
                try:
                    rates.append(60 / ecg.extract(probe)["interval"])
                except biofuse.UnusableSampleError:
                    rates.append(np.nan)
                    scores.append(0)
                else:
                    scores.append(verifier.compare("runner", ecg=probe).score)
    rates, scores, rows = np.array(rates), np.array(scores), []
    for low, high in pairwise((0, 100, 120, 140, 160, 220)):
        some = scores[(rates >= low) & (rates < high)]
        shares = (f"{100 * np.mean(some >= needed):.0f}" for needed in (20, 30))
        rows.append([f"{low} to {high}", len(some), f"{np.median(some):.0f}", *shares])
    rows.append(["unusable", np.isnan(rates).sum(), "-", 0, 0])
    print_table("Treadmill", ["Beats a minute", "Probes", "Median score", "Accepted at 1%", "At 0.1%"], rows)


def main() -> None:
    on_a_treadmill()
    changes = {"whole": lambda signal: signal} | {
        f"first {seconds} s": cropped(seconds) for seconds in (10, 5, 3)
    }
    changes |= {
        f"{kind} at {level} dB": noisy(kind, level) for kind in ("bw", "ma", "em") for level in (6, 0)
    }
    rows = [[label, *(with_probes(name, change) for name in SETS)] for label, change in changes.items()]
    for low, high in ((0, 10), (10, 20), (20, 200)):
        picks = ((heart_rate_changes(name) >= low) & (heart_rate_changes(name) < high) for name in SETS)
        rows.append([f"heart rate {low} to {high} off", *map(of_some, SETS, picks)])
    print_table("EER % (probes)", ["Probe", *SETS], rows)
    by_enrolment_records()

    days, visits = (
        days_since_enrolment("ptb-xl-b-lead-i"),
        [probe.row.session for probe in experiment("heartprint").study.probes],
    )
    rows = [
        [f"heartprint, visit {visit}", of_some("heartprint", np.array(visits) == visit)] for visit in "23"
    ]
    for low, high in ((0, 7), (7, 60), (60, 10_000)):
        rows.append(
            [
                f"ptb-xl-b-lead-i, {low} to {high} days",
                of_some("ptb-xl-b-lead-i", (days >= low) & (days < high)),
            ]
        )
    print_table("EER % (probes)", ["Time since enrolment", "EER"], rows)
    by_sex_and_age()


if __name__ == "__main__":
    main()
