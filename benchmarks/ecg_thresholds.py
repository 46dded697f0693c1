"""Whether the ECG threshold means what it says, with each set left out of the calibration that judges it."""

from collections import Counter

import numpy as np

from benchmarks.ecg_sets import SOURCES, experiment, figures, print_table
from biofuse import MixedEnrolmentError
from biofuse.ecg.lead_sets import CODES
from biofuse.ecg.references import with_only
from biofuse.engine.enrolment import check_one_person
from biofuse.evaluation import Curve
from biofuse.scoring.cohort import Cohort
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.matcher import Matcher, matcher_of
from training.ecg.calibration import calibration

TARGET = 1e-3
#: The last two are not among the sets that the model's card lists.
LEAD_SETS = ("I", "II", "V1", "V5", "V5 V6", "I II", "I II III aVR aVL aVF", "II V1 V5", "V4 V5 V6 aVL")


def errors(evidence: np.ndarray, truth: np.ndarray, target: float = TARGET) -> str:
    fmr, fnmr = Curve.of_matrix(evidence, truth).at(evidence_of(target))
    return f"{100 * fmr:.2f} / {100 * fnmr:.0f}"


def fewer_leads() -> None:
    run, rows = experiment("ptb-xl-b-12-lead"), []
    modality, people = run.modalities["ecg"], run.study.enrolled_features("ecg")
    matchers = (
        matcher_of(modality, people),
        Matcher(Cohort(modality), [own and modality.merge(own) for own in people]),
    )
    for names in LEAD_SETS:
        codes = tuple(CODES[name] for name in names.split())
        probes = [
            with_only(probe.features, codes) if probe and set(codes) <= set(probe.features["leads"]) else None
            for probe in run.study.probe_captures("ecg")
        ]
        everyone, alone = (matcher.score(probes).evidence for matcher in matchers)
        eer = Curve.of_matrix(everyone, run.study.truth).eer
        rows.append(
            [names, f"{100 * eer:.1f}", *(errors(each, run.study.truth) for each in (everyone, alone))]
        )
    print_table(
        "Against twelve enrolled leads",
        ["The probe's leads", "EER", "Everyone enrolled", "One enrolled"],
        rows,
    )


def far_tail() -> None:
    run = experiment("ptb-xl-crowd")
    curve = Curve.of_matrix(run.trials["ecg"].evidence, run.study.truth)
    rows = []
    for target in (1e-3, 1e-4, 1e-5, 1e-6):
        fmr, fnmr = curve.at(evidence_of(target))
        counts = (f"{each * len(curve.impostor):.1f}".removesuffix(".0") for each in (target, fmr))
        rows.append([f"{target:g}", *counts, f"{100 * fnmr:.0f}"])
    print_table(
        "ptb-xl-crowd", ["Target", "Impostors allowed", "Impostors accepted", "Genuine rejected %"], rows
    )
    searched = figures("ptb-xl-crowd")
    print(f"identify names {searched.tpir.value:.0%}, and {searched.fpir.value:.1%} of strangers.")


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
    for name in SOURCES:
        run = experiment(name)
        shipped = run.modalities["ecg"]
        unseen = shipped.adapted(None, calibration(without=[name]))
        cells = [
            errors(scores.evidence, run.study.truth)
            for modality in (shipped, unseen)
            for scores in (run.study.compare(modality), run.study.compare(modality, alone=True))
        ]
        rows.append([name, *cells, mixed_enrolments(name)])
    header = [
        "Manifest",
        "Everyone enrolled",
        "One enrolled",
        "Everyone, source left out",
        "One, source left out",
    ]
    print_table(
        "Impostors accepted % / genuine rejected %", [*header, "Refused as mixed, own / other %"], rows
    )
    fewer_leads()
    far_tail()


if __name__ == "__main__":
    main()
