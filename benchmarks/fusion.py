"""Every fusion rule on virtual and on truly paired people, NIST's BSSR1 scores, the veto, and fitting."""

import numpy as np
import pandas as pd

from benchmarks.ecg_sets import data_folder, experiment, print_table
from biofuse import Config
from biofuse.engine.acquisition import acquire
from biofuse.engine.decision import Policy
from biofuse.evaluation import Report, evaluate
from biofuse.evaluation.report.tables import percent, texts
from biofuse.evaluation.systems.fused import Fusing, Subset
from biofuse.evaluation.systems.system import Attendance
from biofuse.fusion.rule import WeightedEvidence
from biofuse.scoring.matcher import matcher_of
from biofuse.scoring.trials import match
from training.ecg.damage import noisy

BSSR1_FAILURE = -1


def bssr1_scores() -> pd.DataFrame:
    tables = []
    for name, scores in np.load(data_folder() / "bssr1" / "set1.npz").items():
        probes, references = np.indices(scores.shape).reshape(2, -1)
        failed = (scores == BSSR1_FAILURE) & (name == "face_c")
        columns = {"probe": probes, "probe_subject": probes, "reference_subject": references}
        tables.append(
            pd.DataFrame({"system": name, **columns, "score": np.where(failed, np.nan, scores).ravel()})
        )
    return pd.concat(tables)


def cell(report: Report, system: str, rate: str) -> str:
    if system not in report.systems:
        return ""
    figures = report.systems[system]
    values = (figures.eer, figures.gfrr_at_fmr[rate], figures.gfrr_at_threshold, figures.fmr_at_threshold)
    return " / ".join("-" if each is None else percent(each.value) for each in values)


def veto_under_noise() -> None:
    """An impostor with a copied finger may spoil their ECG on purpose, and its owner may do so by chance."""
    run, rows = experiment("chimeric", ("ecg", "fingerprint")), []
    ecg, truth = run.modalities["ecg"], run.study.truth
    matcher = matcher_of(ecg, run.study.enrolled_features("ecg"))
    policy, own = Policy(Config(), WeightedEvidence(), run.modalities), (np.arange(len(truth)), truth)
    attendance = {name: Attendance.of(run.study, name) for name in run.modalities}
    for share in (0, 0.2, 0.4, 0.6):
        rng = np.random.default_rng(0)
        signals = (noisy(ecg.load(each.row.sources["ecg"]), rng, "ma", share) for each in run.study.probes)
        captures = [acquire(run.modalities, {"ecg": each}).captures.get("ecg") for each in signals]
        trials = {**run.trials, "ecg": match(matcher, captures)}
        decided = policy.decide(trials)
        fusing = Fusing(policy, attendance, truth, [Subset.whole(trials, truth)])
        copied = fusing.copied_traits({"fused": policy.rule})
        rates = (
            decided.accepted[own].mean(),
            np.mean(decided.vetoes["ecg"][own]),
            copied.rows[0][copied.columns.index("Copied fingerprint")],
        )
        quality = np.median([each.quality for each in captures if each])
        rows.append([share, f"{quality:.2f}", *map(percent, rates)])
    header = ["Muscle noise", "Median quality", "Owners accepted", "Owners vetoed", "Copied finger accepted"]
    print_table("ECG and fingerprint, in %", header, rows)


def main() -> None:
    data, figures = data_folder(), "EER / GFRR at FMR 0.1% / genuine rejected / impostors accepted, in %"
    reports = {
        "ECG, fingerprint, voice": (evaluate(data / "chimeric.csv", fusion="all"), "0.001"),
        "ECG, voice": (evaluate(data / "chimeric.csv", modalities="ecg,voice", fusion="all"), "0.001"),
        "ECG, PCG": (evaluate(data / "ecg-pcg.csv", fusion="all"), "0.001"),
        "BSSR1": (evaluate(bssr1_scores(), fusion="all", config=Config(target_fmr=1e-4)), "0.0001"),
    }
    names = dict.fromkeys(
        name for report, _ in reports.values() for name in report.systems if name != "fused"
    )
    rows = [[name, *(cell(report, name, rate) for report, rate in reports.values())] for name in names]
    print_table(f"{figures} (BSSR1 at 0.01%)", ["System", *reports], rows)

    three = reports["ECG, fingerprint, voice"][0]
    copied = three.sections["copied_trait"]
    print_table(copied.title, copied.columns, [[texts(each)[0] for each in row] for row in copied.rows])
    print(f"\nGenuine trials lost to the veto: {percent(three.systems['fused'].vetoed_genuine.value)}%")
    veto_under_noise()

    rows = []
    for name in ("heartprint", "ptb-xl-b-lead-i", "ecg-pcg"):
        report = evaluate(data / f"{name}.csv", fit=True)
        system = "fused" if "fused" in report.systems else "ecg"
        rows.append([name, cell(report, f"{system}, unfitted", "0.001"), cell(report, system, "0.001")])
    print_table(figures, ["Manifest", "Defaults", "Fitted"], rows)


if __name__ == "__main__":
    main()
