"""Trains the network that finds beats and says what kind of signal it was given."""

from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch import nn
from torch.nn import functional

from biofuse.ecg.detection import MODEL, Kind
from biofuse.ecg.training.networks import save_exported
from training.ecg.detector_examples import Example, Examples

STEPS, WIDTH = 14_000, 32
FRAME = 4
#: Samples in a trace, and traces in a batch: about 4, 8 and 16 seconds.
BATCHES = [(512, 64), (1024, 36), (1024, 36), (2048, 20)]
#: By `Kind`. Beats in other signals cost little, so an ECG that resembles one still has its own found.
BEAT_WEIGHTS = torch.tensor([1, 0.3, 0, 0.5, 0.5])


class Detector(nn.Module):
    """Finds each beat by its shape, by the rhythm of four seconds each way, and by the whole trace."""

    def __init__(self) -> None:
        super().__init__()
        # Two-dimensional layers of height one: both torch and onnxruntime run them faster.
        self.stem = nn.Sequential(_layer(2, 16, 9, stride=2), _layer(16, WIDTH, 5, stride=2))
        self.shape = nn.Sequential(_Block(1), _Block(3))
        self.rhythm = nn.Sequential(_layer(WIDTH, WIDTH, 7, stride=4), *map(_Block, (1, 2, 4, 8, 16)))
        self.whole = nn.Conv2d(WIDTH, WIDTH, 1)
        self.spread = nn.ConvTranspose2d(WIDTH, WIDTH, (1, 4), (1, 4))
        self.join = _Block(2)
        self.beats = nn.Conv2d(WIDTH, FRAME, 1)
        self.kinds = nn.Sequential(nn.Linear(3 * WIDTH + 1, 64), nn.ReLU(), nn.Linear(64, len(Kind)))

    def logits(self, traces: torch.Tensor, audible: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`traces` are (leads, a multiple of 16 samples), and `audible` is (leads, 1)."""
        slope = functional.pad(traces[:, 1:] - traces[:, :-1], (1, 0))
        scale = slope.abs().sqrt().mean(1, keepdim=True).square() + 1e-12
        inputs = torch.stack([slope / (6 * scale), traces / (30 * scale)], 1)[:, :, None]
        inputs = inputs / (1 + inputs.abs()).sqrt()
        shape = self.shape(self.stem(inputs))
        rhythm = self.rhythm(shape)
        whole = rhythm.mean((2, 3), keepdim=True)
        hidden = self.join(shape + self.spread(rhythm + self.whole(whole)))
        beats, hidden = self.beats(hidden)[:, :, 0], hidden[:, :, 0]
        attention = beats.amax(1, keepdim=True).detach().sigmoid() + 1e-3
        at_beats = (hidden * attention).sum(2) / attention.sum(2)
        summary = [hidden.mean(2), at_beats, whole.flatten(1), (audible + 0.01).log()]
        return beats.transpose(1, 2).flatten(1), self.kinds(torch.cat(summary, 1))

    def forward(self, traces: torch.Tensor, audible: torch.Tensor) -> torch.Tensor:
        beats, kinds = self.logits(traces, audible)
        return torch.cat([kinds.softmax(1), beats.sigmoid()], 1)


class _Block(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.layer = _layer(WIDTH, WIDTH, 3, dilation=dilation)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden + self.layer(hidden)


def _layer(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(
        inputs, outputs, (1, size), (1, stride), (0, size // 2 * dilation), (1, dilation), bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _batch(drawn: list[Example]) -> list[torch.Tensor]:
    """Traces, their power above the mains frequencies, a bell at each beat, and kinds."""
    traces = np.array([each.trace for each in drawn], dtype=np.float32)
    bells = np.zeros_like(traces)
    for row, example in zip(bells, drawn, strict=True):
        near = example.beats.round().astype(int)[:, None] + np.arange(-7, 8)
        inside = (near >= 0) & (near < len(row))
        row[near[inside]] = np.exp(-0.5 * ((near - example.beats[:, None]) / 2.5) ** 2)[inside]
    audible = np.array([[each.audible] for each in drawn], dtype=np.float32)
    return list(map(torch.from_numpy, [traces, audible, bells, np.array([each.kind for each in drawn])]))


def train(examples: Examples, steps: int) -> Detector:
    network = Detector().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps, pct_start=0.1)
    for step in track(range(steps), "Training"):
        length, count = BATCHES[step % len(BATCHES)]
        traces, audible, bells, kinds = _batch([examples.draw(length) for _ in range(count)])
        beat_logits, kind_logits = network.logits(traces, audible)
        loss = 14 * functional.binary_cross_entropy_with_logits(beat_logits, bells, BEAT_WEIGHTS[kinds, None])
        loss = loss + functional.cross_entropy(kind_logits, kinds)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
    return network


def save(network: Detector, path: Path) -> None:
    leads = torch.export.Dim.DYNAMIC
    free = {"traces": {0: leads, 1: 16 * torch.export.Dim("blocks", min=2)}, "audible": {0: leads}}
    example = torch.randn(2, 1024), torch.rand(2, 1)
    program = torch.onnx.export(
        network.eval(), example, input_names=list(free), dynamic_shapes=free, verbose=False
    )
    save_exported(program, path)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    save(train(Examples(np.random.default_rng(0)), STEPS), MODEL)
