"""Teaches the small network that reads a beat's channel to put the users of one sensor together."""

from collections.abc import Sequence

import torch
from torch import Tensor

from biofuse.ecg.training.channels import Channel
from biofuse.ecg.training.examples import Example
from biofuse.ecg.training.networks import ChannelNetwork
from biofuse.ecg.training.pairs import Lesson, Pairs

STEPS, PEOPLE, SITES = 5000, 192, 20
#: Two plain sites differ only in their lead, which one beat hardly shows.
_PLAIN_WEIGHT = 0.2
#: The numbers are scaled so that this share of a sensor's pairs of users lie within 1 of each other.
_WITHIN_ONE = 0.9


def channel_network(examples: Sequence[Example], seed: int) -> ChannelNetwork:
    torch.manual_seed(seed)
    network, pairs = ChannelNetwork(), Pairs(examples)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=STEPS, pct_start=0.05)
    for _ in range(STEPS):
        lesson = pairs.batch(PEOPLE, SITES)
        gaps, own = _gaps(network, lesson)
        plain, others = lesson.channels == Channel.PLAIN, lesson.sites[:, None] != lesson.sites
        weights = others * torch.where(plain[:, None] & plain, _PLAIN_WEIGHT, 1.0)
        closeness = -(gaps.square().sum(2) + 1e-6).sqrt()
        rivals = (closeness + (weights + own + 1e-9).log()).logsumexp(1, keepdim=True)
        optimiser.zero_grad()
        (rivals - closeness)[own].mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        network.eval()
        batches = (_gaps(network, pairs.batch(PEOPLE, SITES)) for _ in range(50))
        radius = torch.cat([gaps[own].abs().amax(1) for gaps, own in batches]).quantile(_WITHIN_ONE)
        for parameter in network.layers[-1].parameters():
            parameter /= radius
    return network


def _gaps(network: ChannelNetwork, lesson: Lesson) -> tuple[Tensor, Tensor]:
    """The differences between all people's numbers, and which pairs are two users of one sensor."""
    first, second = network(lesson.beats.flatten(0, 1), lesson.intervals.reshape(-1, 1)).chunk(2)
    own = (lesson.sites[:, None] == lesson.sites) & (lesson.persons[:, None] != lesson.persons)
    return first[:, None] - second, own
