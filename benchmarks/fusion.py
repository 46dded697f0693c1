"""Every fusion rule on virtual and on truly paired people, NIST's BSSR1 scores, and what fitting gains."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.ecg_sets import data_folder, print_table
from biofuse.evaluation import Report, evaluate
from biofuse.evaluation.report.tables import percent, section_table
from biofuse.evaluation.systems.score_file import write_scores
from biofuse.evaluation.systems.system import Layout, System

BSSR1_FAILURE = -1


def bssr1_scores(path: Path) -> Path:
    matchers = dict(np.load(data_folder() / "bssr1" / "set1.npz"))
    matchers["face_c"] = np.where(matchers["face_c"] == BSSR1_FAILURE, np.nan, matchers["face_c"])
    people = [f"person{number}" for number in range(len(matchers["face_c"]))]
    everyone = np.ones(len(people), dtype=bool)
    systems = [System(name, scores, False, everyone, everyone) for name, scores in matchers.items()]
    write_scores(path, Layout(people, people, people, np.arange(len(people))), systems)
    return path


def cell(report: Report, system: str, rate: str) -> str:
    if system not in report.systems:
        return ""
    figures = report.systems[system]
    values = (figures.eer, figures.fnmr_at_fmr[rate], figures.fmr_at_threshold)
    return " / ".join("-" if each is None else percent(each.value) for each in values)


def main() -> None:
    data = data_folder()
    with tempfile.TemporaryDirectory() as folder:
        reports = {
            "ECG, fingerprint, voice": (evaluate(data / "chimeric.csv", fusion="all"), "0.001"),
            "ECG, voice": (evaluate(data / "chimeric.csv", modalities="ecg,voice", fusion="all"), "0.001"),
            "ECG, PCG": (evaluate(data / "ecg-pcg.csv", fusion="all"), "0.001"),
            "BSSR1": (evaluate(bssr1_scores(Path(folder) / "bssr1.csv"), fusion="all"), "0.0001"),
        }
    names = dict.fromkeys(
        name for report, _ in reports.values() for name in report.systems if name != "fused"
    )
    rows = [[name, *(cell(report, name, rate) for report, rate in reports.values())] for name in names]
    print_table("EER / FNMR at FMR 0.1% (BSSR1: 0.01%) / FMR reached, in %", ["System", *reports], rows)

    three = reports["ECG, fingerprint, voice"][0]
    copied = section_table(three.sections["copied_trait"])
    print_table(copied.title, copied.columns, [[each.text for each in row] for row in copied.rows])
    print(f"\nGenuine trials lost to the veto: {percent(three.systems['fused'].vetoed_genuine.value)}%")

    rows = []
    for name in ("heartprint", "ptb-xl-lead-i", "ecg-pcg"):
        report = evaluate(data / f"{name}.csv", fit=True)
        system = "fused" if "fused" in report.systems else "ecg"
        rows.append([name, cell(report, f"{system}, unfitted", "0.001"), cell(report, system, "0.001")])
    print_table("EER / FNMR at FMR 0.1% / FMR reached, in %", ["Manifest", "Defaults", "Fitted"], rows)


if __name__ == "__main__":
    main()
