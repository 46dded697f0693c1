"""Trains the shipped ECG networks: all three, or those named of `lead`, `joint` and `channel`."""

import sys

from biofuse.ecg.encoder import CHANNEL_FILE, ENCODER_FILE, JOINT_FILE, SHIPPED
from biofuse.ecg.training.learning import Plan, build
from biofuse.ecg.training.networks import JointNetwork, LeadNetwork
from biofuse.evaluation.training import gather_examples
from training.data import rows_of
from training.ecg.channel import channel_network

MANIFESTS = ("train-ecg", "train-holter")
ENCODERS = {"lead": (LeadNetwork, ENCODER_FILE, 16_000), "joint": (JointNetwork, JOINT_FILE, 10_000)}

if __name__ == "__main__":
    rows = [row for name in MANIFESTS for row in rows_of(name)]
    examples = gather_examples(rows)
    for name in sys.argv[1:] or [*ENCODERS, "channel"]:
        if name == "channel":
            channel_network(examples, seed=0).save(SHIPPED / CHANNEL_FILE)
        else:
            kind, file, steps = ENCODERS[name]
            build(kind, None, examples, Plan(steps, steps), SHIPPED / file)
