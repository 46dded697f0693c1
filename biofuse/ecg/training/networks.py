"""The networks: an encoder for a lead alone, and one for several leads together."""

from pathlib import Path
from typing import Any, Self

import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn
from torch.nn import functional

from biofuse.ecg.lead_sets import JOINT_LEADS
from biofuse.ecg.training.waves import MIDDLE, TIME, USUAL_INTERVAL, rms, sample_at, slope, without_neighbours
from biofuse.errors import InputError

DIMENSIONS = 96
_WIDTH = 256
_CHANNELS = (32, 48, 64)
#: Where the networks look, in seconds from the QRS complex: closely at the complex itself.
_GRID_PARTS = (-0.28, -0.09, 20), (-0.08, 0.08, 41), (0.09, 0.46, 35)
GRID = torch.cat([torch.linspace(*part) for part in _GRID_PARTS])
_PR_SEGMENT, QRS, _END = slice(14, 22), slice(20, 61), slice(90, None)
#: The T wave is moved to where it would be at the usual heart rate. The QT interval lags a fast rate,
#: so past these limits the network judges by the rate itself.
_QT_EXPONENT, _STEADY_INTERVALS = 0.45, (0.5, 1.5)
#: Which way the QRS complex usually points in each of `JOINT_LEADS`.
_USUAL_SIGNS = torch.tensor([1, 1, -1, 0.01, 0.01, 0.5, 1, 1])[:, None]
_DOUBT = 0.12


class StoredNetwork(nn.Module):
    """Takes beats of so many `leads`, and their intervals. It is stored as ONNX."""

    leads: int

    def save(self, path: Path) -> None:
        """Writes the network as ONNX, with its weights under their own names for `load`."""
        shape = (len(TIME),) if self.leads == 1 else (self.leads, len(TIME))
        rows = {0: torch.export.Dim("rows")}
        program = torch.onnx.export(
            self.eval(),
            (torch.ones(3, *shape), torch.ones(3, 1)),
            input_names=["beats", "interval"],
            output_names=["vectors"],
            dynamic_shapes={"beats": rows, "interval": rows},
            optimize=False,
            verbose=False,
        )
        assert program is not None
        # Full optimisation would merge the normalisation layers' weights, which fine-tuning needs.
        optimizer.fold_constants(program.model)
        optimizer.remove_unused_nodes(program.model)
        save_exported(program, path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """The network that `save` wrote. Raises `InputError` for any other."""
        network = cls()
        stored = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
        for name, tensor in network.state_dict().items():
            if tensor.is_floating_point():
                if name not in stored or stored[name].shape != tensor.shape:
                    raise InputError(
                        f"{path} was not written by `biofuse train`, so it cannot be fine-tuned."
                    )
                tensor.copy_(torch.tensor(stored[name]))
        return network


class BeatNetwork(StoredNetwork):
    """Gives a vector whose direction says who it is, and whose length, up to 1, how certain that is.

    Gain, polarity and heart rate are dealt with inside, so that training and use take the same steps.
    """

    #: Whether to train in half precision, which is quick only on a CPU that has instructions for it.
    half_precision = False

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.BatchNorm1d(features + 1), nn.Linear(features + 1, _WIDTH))
        self.mixing = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH)
        )
        self.norm = nn.LayerNorm(_WIDTH)
        self.identity = nn.Sequential(nn.Linear(_WIDTH, DIMENSIONS), nn.BatchNorm1d(DIMENSIONS, affine=False))
        self.certainty = nn.Linear(_WIDTH, 1)

    def forward(self, beats: Tensor, interval: Tensor) -> Tensor:
        """Vectors for beats shaped (records, samples), or (records, 8, samples) with absent leads zero."""
        shape = on_the_grid(beats.reshape(-1, self.leads, len(TIME)), interval[:, None])
        height = rms(shape[..., QRS])
        shape = shape / (height + 0.02 * height.amax(1, keepdim=True))
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training and self.half_precision):
            hidden = self._hidden(shape, height, (interval / USUAL_INTERVAL).log())
            hidden = hidden + self.mixing(hidden)
        hidden = self.norm(hidden.float())
        return functional.normalize(self.identity(hidden)) * torch.sigmoid(self.certainty(hidden) + 2)

    def _hidden(self, shape: Tensor, height: Tensor, rate: Tensor) -> Tensor:
        """`_WIDTH` numbers for each record, which are the same if it is inverted."""
        raise NotImplementedError


class LeadNetwork(BeatNetwork):
    """For one lead, whichever it is."""

    leads = 1

    def __init__(self) -> None:
        widths = [3, *_CHANNELS]
        super().__init__(widths[-1] * len(GRID) // 8)
        layers: list[nn.Module] = []
        for inputs, outputs, size in zip(widths, widths[1:], (7, 5, 5), strict=False):
            convolution = nn.Conv2d(inputs, outputs, (1, size), (1, 2), (0, size // 2), bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        self.convolutions = nn.Sequential(*layers, nn.Flatten())

    def _hidden(self, shape: Tensor, height: Tensor, rate: Tensor) -> Tensor:
        steps = slope(shape)
        views = torch.cat([shape / (1 + 0.1 * shape**2).sqrt(), steps / rms(steps), small_waves(shape)], 1)
        # No rule tells which way up a beat with equal R and S waves is, so every beat is read both ways.
        image = torch.cat([views, -views])[:, :, None]
        if self.training:
            image = image.contiguous(memory_format=torch.channels_last)  # much faster on a CPU
        features = self.convolutions(image)
        hidden = self.first(torch.cat([features, rate.repeat(2, 1).to(features.dtype)], 1))
        return functional.silu(hidden).view(2, -1, _WIDTH).sum(0)


class JointNetwork(BeatNetwork):
    """For two or more of `JOINT_LEADS`. It sees the axis, and the leads' relative heights and polarity."""

    leads = len(JOINT_LEADS)

    def __init__(self) -> None:
        per_lead = 64
        super().__init__(self.leads * (per_lead + len(GRID) // 2 + 2))
        self.each_lead = nn.Sequential(nn.Linear(2 * len(GRID), per_lead), nn.SiLU())

    def _hidden(self, shape: Tensor, height: Tensor, rate: Tensor) -> Tensor:
        qrs = shape[..., QRS]
        upright = ((qrs * qrs.abs()).mean(-1, keepdim=True) * _USUAL_SIGNS).sum(1, keepdim=True)
        if (
            self.training
        ):  # a record that is neither clearly upright nor inverted must mean the same both ways
            upright = upright + _DOUBT * torch.randn_like(upright)
        shape = torch.where(upright < 0, -shape, shape)
        present = (height > 1e-5).float()
        relative = (height * present.sum(1, keepdim=True) / height.sum(1, keepdim=True)).sqrt() * present
        views = torch.cat([small_waves(shape), 3 * slope(shape)], 2)
        alone = self.each_lead(views.flatten(0, 1)).unflatten(0, (-1, self.leads))
        features = torch.cat([alone, shape[..., ::2] * relative, relative, present], 2).flatten(1)
        hidden: Tensor = self.first(torch.cat([features, rate], 1))
        return hidden


def on_the_grid(beats: Tensor, interval: Tensor) -> Tensor:
    """Centred on the QRS complex, at the usual heart rate, and with the baseline at zero."""
    first, last = MIDDLE - 30, MIDDLE + 30
    slopes = beats[..., first + 2 : last + 2] - beats[..., first - 2 : last - 2]
    energy = slopes.square().sum(1, keepdim=True)
    centre = (energy * TIME[first:last]).sum(2, keepdim=True) / (energy.sum(2, keepdim=True) + 1e-12)
    stretch = (interval.clamp(*_STEADY_INTERVALS) / USUAL_INTERVAL) ** _QT_EXPONENT
    seconds = GRID + (GRID - 0.05).clamp(min=0.0) * (stretch - 1)
    shape = without_neighbours(sample_at(beats, centre + seconds), interval, seconds)
    start, end = shape[..., _PR_SEGMENT].mean(-1, keepdim=True), shape[..., _END].mean(-1, keepdim=True)
    return shape - (0.7 * start + 0.3 * end)


def small_waves(shape: Tensor) -> Tensor:
    return shape / (0.05 + shape.abs()).sqrt()


def save_exported(program: Any, path: Path) -> None:
    """Without the source paths and stack traces that the exporter records."""
    model = program.model_proto
    for item in [model, graph := model.graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        del item.metadata_props[:]
    del graph.value_info[:]
    onnx.save(model, path)
