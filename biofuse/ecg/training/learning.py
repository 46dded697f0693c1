"""Trains a model's networks: each person's two views must be nearer to each other than to anyone else's."""

import logging
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from biofuse.ecg.encoder import ENCODER_FILE, JOINT_FILE, NEUTRAL_COSINE, Model
from biofuse.ecg.training.examples import Example
from biofuse.ecg.training.networks import BeatNetwork, JointNetwork, LeadNetwork
from biofuse.ecg.training.pairs import Lesson, Pairs
from biofuse.parallel import tracked

#: With fewer people who have all twelve leads, a joint network would only learn them by heart.
_FEWEST_FOR_JOINT = 20
_PEOPLE_PER_STEP = 384
_SITES, _JOINT_SITES = 8, 5
_TEMPERATURE, _JOINT_TEMPERATURE = 0.04, 0.05
#: In temperatures: by how much a person's own pair must win.
_MARGIN = 3.5
#: Strangers from another site are easy to tell apart, so they count for less.
_OTHER_SITES = 0.5
#: Strangers count for this much behind each `Channel`, as a margin for sensors outside the family.
_CAUTION = torch.tensor([1.0, 1.0, 3.5])
#: This share of a person's rivals have a heart rate like theirs, to within about this ratio's logarithm.
_OF_ONE_PACE, _PACE = 0.35, 0.1
#: A pair must beat its own rivals, and for this share the whole batch's. So one threshold suits every sensor,
#: and a beat that says little gets a short vector. Sets of leads are put on one scale afterwards.
_POOLED, _JOINT_POOLED = 0.3, 0.1
_MATRIX_RATE, _OTHER_RATE, _DECAY, _MOMENTUM = 0.015, 3e-3, 0.1, 0.95
_WARM_UP = 0.04
#: Fine-tuning takes steps this much smaller, so that a few people do not undo what thousands taught.
_FINE_TUNING = 0.05


class Plan(NamedTuple):
    """How to train. `start` is the model to fine-tune, or None to begin from random weights."""

    steps: int
    joint_steps: int
    seed: int = 0
    start: Model | None = None
    bfloat16: bool = False


def build_networks(examples: Sequence[Example], folder: Path, plan: Plan) -> None:
    """Writes the encoder and, if there is one to keep or enough to learn from, the joint network."""
    encoder, joint = (plan.start.encoder_path, plan.start.joint_path) if plan.start else (None, None)
    build(LeadNetwork, encoder, examples, plan, folder / ENCODER_FILE)
    if len({example.subject for example in examples if example.beats.shape[1] > 1}) >= _FEWEST_FOR_JOINT:
        build(JointNetwork, joint, examples, plan._replace(steps=plan.joint_steps), folder / JOINT_FILE)
    elif joint is not None:
        shutil.copyfile(joint, folder / JOINT_FILE)


def build(
    kind: type[BeatNetwork], start: Path | None, examples: Sequence[Example], plan: Plan, path: Path
) -> None:
    """It changes the process's random numbers, logging and arithmetic, so `train` calls it in another."""
    torch.manual_seed(plan.seed)
    torch.set_flush_denormal(True)  # the far tails of the simulated waves would slow every step
    network = kind() if start is None else kind.load(start)  # type: ignore[call-arg]
    network.half_precision = plan.bfloat16
    teach(network, Pairs(examples, joint=network.leads > 1), plan.steps, fine_tune=start is not None)
    torch.set_flush_denormal(False)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's are about its own insides
        network.save(path)


def teach(network: BeatNetwork, pairs: Pairs, steps: int, fine_tune: bool = False) -> None:
    """Trains `network` in place, drawing on PyTorch's own random numbers."""
    network.train()
    for layer in network.modules():
        if fine_tune and isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.eval()
    matrices = [each for each in network.parameters() if each.ndim > 1 and len(each) > 1]
    others = [each for each in network.parameters() if not (each.ndim > 1 and len(each) > 1)]
    adam = torch.optim.AdamW(others, weight_decay=_DECAY, fused=True)
    momenta = [torch.zeros_like(matrix) for matrix in matrices]
    for step in tracked(range(steps), "Training"):
        size = min((step + 1) / (_WARM_UP * steps), (1 - step / steps) / (1 - _WARM_UP), 1)
        size *= _FINE_TUNING if fine_tune else 1
        network.zero_grad()
        sites = _SITES if network.leads == 1 else _JOINT_SITES
        torch.autograd.backward(loss_of(network, pairs.batch(_PEOPLE_PER_STEP, sites)))
        adam.param_groups[0]["lr"] = size * _OTHER_RATE
        adam.step()
        with torch.no_grad():
            _muon_step(matrices, momenta, size * _MATRIX_RATE, network.half_precision)
    network.eval()


def loss_of(network: BeatNetwork, lesson: Lesson) -> Tensor:
    first, second = network(lesson.beats.flatten(0, 1), lesson.intervals.reshape(-1, 1)).chunk(2)
    certainty = first.norm(dim=1, keepdim=True) * second.norm(dim=1)
    temperature = _TEMPERATURE if network.leads == 1 else _JOINT_TEMPERATURE
    scores = (first @ second.T - certainty * NEUTRAL_COSINE) / temperature
    own = scores.diagonal() - certainty.diagonal() * _MARGIN
    rivals = scores.exp() * _rivalry(lesson)
    each = torch.stack([rivals.sum(0), rivals.sum(1)])
    rivalry = each.lerp(each.mean(), _POOLED if network.leads == 1 else _JOINT_POOLED)
    return 2 * functional.softplus(rivalry.log() - own).mean()


def _rivalry(lesson: Lesson) -> Tensor:
    """How much each pair of strangers counts."""
    same_site = lesson.sites[:, None] == lesson.sites
    pace = lesson.intervals.log().flatten(1)
    alike = torch.exp(-0.5 * ((pace[0, :, None] - pace[1]) / _PACE) ** 2) + 1e-3
    alike = alike / (alike.mean(0) * alike.mean(1, keepdim=True)).sqrt()
    weights = (lesson.persons[:, None] != lesson.persons) * torch.where(same_site, 1.0, _OTHER_SITES)
    weights = weights * (1 - _OF_ONE_PACE + _OF_ONE_PACE * alike) / weights.mean(1, keepdim=True)
    return weights * torch.where(same_site, _CAUTION[lesson.channels], 1.0)


def _muon_step(matrices: Sequence[Tensor], momenta: Sequence[Tensor], rate: float, bfloat16: bool) -> None:
    """Muon (Jordan et al. 2024). PyTorch's own always computes in bfloat16, which most CPUs only emulate."""
    for matrix, momentum in zip(matrices, momenta, strict=True):
        assert matrix.grad is not None
        step = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
        step = (step / (step.norm() + 1e-9)).to(torch.bfloat16 if bfloat16 else torch.float32)
        tall = step.shape[0] > step.shape[1]
        step = step.T if tall else step
        for _ in range(4):  # Newton-Schulz steps towards the nearest orthogonal matrix
            gram = step @ step.T
            step = step.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), step, beta=3.4445)
        matrix.mul_(1 - rate * _DECAY).sub_((step.T if tall else step).reshape(matrix.shape), alpha=rate)
