"""Whether the ECG threshold means what it says, with each set left out of the calibration that judges it."""

from collections import Counter

import numpy as np

from benchmarks.ecg_sets import SOURCES, experiment, print_table
from biofuse import MixedEnrolmentError
from biofuse.engine.enrolment import check_one_person
from biofuse.evaluation.metrics.rates import Trialled
from biofuse.scoring.evidence import evidence_of, rate_for_each
from training.ecg.calibration import calibration

TARGET = 1e-3


def errors(evidence: np.ndarray, truth: np.ndarray) -> str:
    fmr, fnmr = Trialled(evidence, truth, truth).curve(evidence_of([TARGET]))
    return f"{100 * fmr[0]:.2f} / {100 * fnmr[0]:.0f}"


def strangers_named(evidence: np.ndarray, truth: np.ndarray) -> str:
    others = Trialled(evidence, truth, truth).others
    named = (others >= evidence_of(rate_for_each(TARGET, evidence.shape[1]))).any(axis=1)
    return f"{named.sum()} of {len(named)}"


def mixed_enrolments(name: str) -> str:
    """How often two captures are refused as one enrolment: one person's, then two people's."""
    run, refused = experiment(name), Counter()
    people = run.study.enrolled_features("ecg")
    for probe, own in zip(run.study.probes, run.study.truth, strict=True):
        for kind, person in (("same", own), ("other", (own + 1) % len(people))):
            if "ecg" in probe.attempt.captures and people[person]:
                refused[kind, "tried"] += 1
                try:
                    check_one_person(
                        run.modalities["ecg"], [people[person][0], probe.attempt.captures["ecg"].features]
                    )
                except MixedEnrolmentError:
                    refused[kind] += 1
    return " / ".join(f"{100 * refused[kind] / refused[kind, 'tried']:.0f}" for kind in ("same", "other"))


def main() -> None:
    rows = []
    for name, sources in SOURCES.items():
        run, unseen = experiment(name), calibration(without=sources)
        truth, shipped = run.study.truth, run.trials["ecg"]
        everyone = run.study.trait(run.modalities["ecg"].adapted(None, unseen)).evidence
        alone = (
            np.where(np.isnan(shipped.raw), np.nan, each.evidence(shipped.raw))
            for each in (unseen, shipped.calibration)
        )
        figures = [errors(evidence, truth) for evidence in (everyone, *alone, shipped.evidence)]
        rows.append([name, *figures, strangers_named(everyone, truth), mixed_enrolments(name)])
    header = [
        "Manifest",
        "Everyone enrolled",
        "One enrolled",
        "One, shipped",
        "Everyone, shipped",
        "Strangers named",
    ]
    print_table("FMR % / FNMR % at a target of 0.1%", [*header, "Refused as mixed, own / other %"], rows)


if __name__ == "__main__":
    main()
