"""Builds the shipped ECG model: both networks, and then their calibration.

BIOFUSE_DATA=... python -m training.ecg.encoder
"""

import argparse

from benchmarks.ecg_sets import data_folder
from biofuse.ecg.encoder import SHIPPED
from biofuse.ecg.training.building import Plan, build_networks
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.evaluation.training import gather_examples
from training.ecg.calibration import write_card

MANIFESTS = ("train-ecg", "train-holter")
STEPS, JOINT_STEPS = 16_000, 4_000

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--float32", action="store_true", help="quicker on a CPU without bfloat16 instructions"
    )
    arguments = parser.parse_args()
    rows = [row for name in MANIFESTS for row in read_manifest(data_folder() / f"{name}.csv", ["ecg"]).rows]
    plan = Plan(STEPS, JOINT_STEPS, arguments.seed, bfloat16=not arguments.float32)
    build_networks(gather_examples(rows), SHIPPED, plan)
    write_card()
