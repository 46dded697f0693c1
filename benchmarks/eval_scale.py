"""An evaluation of few and of many simulated people: its time, and its largest process's peak memory."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.ecg_sets import print_table
from benchmarks.processes import run_measured
from biofuse import Source
from biofuse.ecg.simulation import simulate_ecg
from biofuse.evaluation.protocol.manifest import Row, write_manifest

FS = 250
MOST_RUN_AGAIN = 5000
API = "import sys; from biofuse.evaluation import evaluate; evaluate(sys.argv[1])"


def write_people(folder: Path, people: int) -> Path:
    rows = []
    for person in range(people):
        for visit, role in enumerate(("enroll", "probe"), start=1):
            signal = simulate_ecg(
                np.random.default_rng(person), np.random.default_rng([person, visit]), 8, FS
            )
            np.save(path := folder / f"{person}-{visit}.npy", signal.samples.astype(np.float32))
            rows.append(Row(0, f"person{person}", str(visit), role, {"ecg": Source(path, fs=FS)}))
    write_manifest(folder / "manifest.csv", rows, "simulated")
    return folder / "manifest.csv"


def main(sizes: Sequence[int]) -> None:
    rows = []
    for people in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            manifest = write_people(folder, people)
            command = ["-m", "biofuse", "eval", manifest, "--out", folder / "report"]
            runs = {"command, first run": command}
            if people <= MOST_RUN_AGAIN:
                runs |= {
                    "command, features cached": command,
                    "Python, cached, no files": ["-c", API, manifest],
                }
            for label, arguments in runs.items():
                environment = os.environ | {"BIOFUSE_CACHE": str(folder / "cache")}
                cost = run_measured([sys.executable, *arguments], environment)
                rows.append([f"{people:,}", label, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"])
    print_table("Each person enrols once and probes once", ["People", "Run", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[50, 1000, 20_000])
    main(parser.parse_args().people)
