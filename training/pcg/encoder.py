"""Trains the heart-sound encoder. Strangers come from one session, so shared damage earns them nothing."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool1d, dropout, interpolate, normalize, softplus

from biofuse.ecg.training.networks import save_exported
from biofuse_pcg import matcher, pictures
from biofuse_pcg.matcher import PLACE_WEIGHT, RHYTHM_SPREADS, RHYTHM_WEIGHTS, SIZE
from training.pcg.sessions import PEOPLE, TAKES, sessions

SESSIONS, STEPS, SESSIONS_A_STEP, DROPOUT = 640, 7000, 3, 0.3
#: The log odds at which a miss and a false match cost alike.
ODDS = 2.0


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        shapes = (2, 16, (3, 5), (1, 2), (1, 2)), (16, 32, 3, 2, 1), (32, 16, 3, (2, 1), 1)
        layers = [(nn.Conv2d(*each), nn.BatchNorm2d(each[1]), nn.ReLU()) for each in shapes]
        self.beat = nn.Sequential(*sum(layers, ()), nn.Flatten())
        self.tone = nn.Sequential(nn.Linear(207, 64), nn.BatchNorm1d(64), nn.ReLU())
        self.deep, self.direct = nn.Linear(944, 2 * SIZE), nn.Linear(978, 2 * SIZE, bias=False)
        self.doubt = nn.Sequential(nn.Linear(944, 32), nn.GELU(), nn.Linear(32, 3))

    def forward(self, picture, spectrum, pace):
        levels, tone = picture.mean(2, keepdim=True), spectrum - spectrum.mean(1, keepdim=True)
        shape, balance = picture - levels, (levels - levels.mean(1, keepdim=True)) / 3
        smooth = avg_pool1d(tone[:, None], 9, 1, 4, count_include_pad=False)[:, 0]
        tone = torch.cat([tone / 3, 2 * (tone - smooth)], 1)
        beat = self.beat(torch.stack([shape, shape / 3 + balance / 2], 3).permute(0, 3, 1, 2))
        rest = self.tone(torch.cat([tone, 3 * (pace - torch.tensor([-0.3, -1.2, 2.4]))], 1))
        hidden = dropout(torch.cat([beat, rest], 1), DROPOUT, self.training)
        plain = dropout(torch.cat([shape.flatten(1), tone, balance[..., 0]], 1), DROPOUT / 2, self.training)
        (heart, place), doubt = (self.deep(hidden) + self.direct(plain)).chunk(2, 1), self.doubt(hidden)
        heart = 4.2 * normalize(heart) * doubt[:, :1].sigmoid()
        return torch.cat([heart, place, doubt[:, 1:] + torch.tensor([-1, 4.5]), pace[:, :2]], 1)


def odds(readings):
    """The two halves of `matcher.compare`, for each session."""
    heart, place, rarity, rhythm = readings.split([SIZE, SIZE, 2, 2], -1)
    changes = (rhythm[:, :, None] - rhythm[:, None]) / torch.tensor(RHYTHM_SPREADS).float()
    cost = changes.square().log1p() @ torch.tensor(RHYTHM_WEIGHTS).float()
    rarity, squares = rarity[:, :, None] + rarity[:, None], place.square().sum(-1, keepdim=True)
    apart = (squares + squares.mT - 2 * place @ place.mT).clamp(0) / SIZE
    return rarity[..., 0] + heart @ heart.mT - cost, rarity[..., 1] - PLACE_WEIGHT * apart.log1p() - cost


def floored(picture, spectrum, pace):
    """Adds to some sessions a steady noise or hum, which leaves everyone's quiet bands alike."""
    count, hertz = len(picture), torch.tensor(pictures.SPECTRUM_HZ[1:103]).float()
    mains, edges = 40 + 30 * torch.rand(count, 1, 1), torch.tensor(pictures.BAND_EDGES_HZ).float()[:, None]
    comb = 1e-6 + torch.exp(-(((hertz - mains * (hertz / mains).round().clamp(1)) / 4) ** 2))
    power = hertz ** (-2 * torch.rand(count, 1, 1)) * torch.where(torch.rand(count, 1, 1) < 0.5, comb, 1)
    power *= 10 ** (-0.5 - 2.5 * torch.rand(count, 1, 1)) / power.sum(2, keepdim=True)
    power *= torch.rand(count, 1, 1) < 0.25
    responses = ((1 + (edges[:-1] / hertz) ** 6) * (1 + (hertz / edges[1:]) ** 6)) ** -2
    floor = (2 * power @ responses.T).log()[..., None]
    floor = floor + 0.15 * torch.rand(count, 1, 1, 1) * torch.randn_like(picture)
    return picture.logaddexp(floor), spectrum.logaddexp((power / hertz[0]).log()), pace


def disguised(picture, spectrum, pace):
    """Gives each session a response, a contrast and a pace of its own, and some a pattern over every beat."""
    count, levels = len(picture), picture.mean(3, keepdim=True)
    gains = 3 * torch.rand(count, 1, 1) * torch.randn(count, 1, 7)
    gains = interpolate(gains, 18, mode="linear", align_corners=True)
    bands = np.searchsorted(pictures.BAND_EDGES_HZ[1:], pictures.SPECTRUM_HZ[1:103])
    fine = avg_pool1d(gains[..., bands], 5, 1, 2, count_include_pad=False)
    strength = 0.7 * torch.rand(count, 1, 1) * (torch.rand(count, 1, 1) < 0.3)
    pattern = torch.randn(count, 1, *(torch.rand(2) * torch.tensor([7, 36]) + torch.tensor([2, 6])).int())
    pattern = strength[..., None] * interpolate(pattern, (18, 42), mode="bilinear")
    picture = levels + (picture - levels) * (0.12 * torch.randn(count, 1, 1, 1)).exp()
    spectrum = spectrum + fine + strength * torch.randn(count, 1, 102) / 2
    pace = pace + torch.randn(count, 1, 3) * torch.tensor([0.15, 0.07, 0.2])
    return picture + gains[..., None] + pattern, spectrum, pace


def train(groups) -> Encoder:
    torch.manual_seed(0)
    of_children, ids, captures = zip(*groups, strict=True)
    read = [matcher.inputs(each) for session in captures for each in session]
    data = [torch.tensor(np.array(part)).unflatten(0, (len(ids), -1)) for part in zip(*read, strict=True)]
    ids, at = torch.tensor(ids), torch.arange(PEOPLE * TAKES)
    own, half = at[:, None] // TAKES == at // TAKES, at % TAKES < 2
    genuine = own & (ids[:, :, None] != ids[:, None])
    moved = genuine & ~(half[:, None] & half) & torch.tensor(of_children)[:, None, None]
    stayed, network = genuine & ~moved, Encoder()
    weights, others = ([each for each in network.parameters() if (each.ndim > 1) == big] for big in (1, 0))
    optimiser = torch.optim.AdamW([{"params": weights, "weight_decay": 0.5}, {"params": others}], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, STEPS, pct_start=0.1)
    for chosen in torch.randint(len(ids), (STEPS, SESSIONS_A_STEP)):
        altered = disguised(*floored(*(part[chosen] for part in data)))
        readings = network(*(part.flatten(0, 1) for part in altered))
        loss, wanted = 0, (moved[chosen] + 0.15 * stayed[chosen], stayed[chosen])
        for scores, pairs in zip(odds(readings.unflatten(0, (len(chosen), -1))), wanted, strict=True):
            loss += (softplus(ODDS - scores) * pairs).sum() / pairs.sum()
            loss += np.exp(ODDS) * (softplus(scores - ODDS) * ~own).mean() / (~own).float().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def save(network: Encoder) -> None:
    example = torch.randn(1, 18, 42), torch.randn(1, 102), torch.randn(1, 3)
    save_exported(torch.onnx.export(network, example, verbose=False), matcher.SHIPPED)


if __name__ == "__main__":
    save(train(sessions(SESSIONS)))
