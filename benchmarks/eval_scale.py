"""`biofuse eval` on many simulated people: time and peak memory, without the feature cache and with it."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.ecg_sets import print_table
from benchmarks.processes import run_measured
from biofuse import Source
from biofuse.ecg.simulation import simulate_ecg
from biofuse.evaluation.protocol.manifest import Row, write_manifest

FS = 250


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


def main(people: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        command = [
            sys.executable,
            "-m",
            "biofuse",
            "eval",
            write_people(folder, people),
            "--out",
            folder / "report",
        ]
        for label in ("first run", "features cached"):
            cost = run_measured(command, os.environ | {"BIOFUSE_CACHE": str(folder / "cache")})
            rows.append([label, f"{cost.seconds:.0f}", f"{cost.megabytes:.0f}"])
    print_table(
        f"{people:,} simulated people, {people**2:,} comparisons", ["Run", "Seconds", "Peak MB"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=10_000)
    main(parser.parse_args().people)
