"""Builds the shipped ECG model: both encoders, the reader of channels, and then their calibration.

BIOFUSE_DATA=... python -m training.ecg.encoder
"""

import argparse

from benchmarks.ecg_sets import data_folder
from biofuse.ecg.encoder import CHANNEL_FILE, SHIPPED
from biofuse.ecg.training.building import Plan, build_networks
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.evaluation.training import gather_examples
from training.ecg.calibration import write_card
from training.ecg.channel import channel_network

MANIFESTS = ("train-ecg", "train-holter")
STEPS, JOINT_STEPS = 16_000, 5_000

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bfloat16", action="store_true", help="quicker on a CPU with such instructions")
    arguments = parser.parse_args()
    rows = [row for name in MANIFESTS for row in read_manifest(data_folder() / f"{name}.csv", ["ecg"]).rows]
    plan = Plan(STEPS, JOINT_STEPS, arguments.seed, bfloat16=arguments.bfloat16)
    examples = gather_examples(rows)
    build_networks(examples, SHIPPED, plan)
    channel_network(examples, arguments.seed).save(SHIPPED / CHANNEL_FILE)
    write_card()
