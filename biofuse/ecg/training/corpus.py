"""The examples as tensors, and how two records of one person are drawn from them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from biofuse.ecg.training.examples import Example
from biofuse.ecg.training.waves import MIDDLE, qrs_height, without_neighbours


class Drawn(NamedTuple):
    """Two views of some people: `beats` is (2, people, leads, samples), and `intervals` (2, people, 1, 1)."""

    beats: Tensor
    intervals: Tensor
    persons: Tensor


class Records:
    """Examples with the same number of leads. `persons` gives each subject a number."""

    def __init__(self, examples: Iterable[Example], persons: dict[str, int]) -> None:
        ordered = sorted(examples, key=lambda example: example[:3])
        self._persons = torch.tensor([persons[example.subject] for example in ordered])
        self._intervals = torch.tensor([example.interval for example in ordered]).clamp(0.3, 1.6)[
            :, None, None
        ]
        beats = torch.from_numpy(np.array([example.beats for example in ordered], dtype=np.float32))
        beats = without_neighbours(beats, self._intervals[:, None])
        beats -= beats[..., MIDDLE - 23 : MIDDLE - 15].mean(-1, keepdim=True)  # the PR segment
        self.beats, self.differences = (beats / qrs_height(beats[:, 0])[:, None]).unbind(1)
        self._starts, self._counts = _runs([example[:2] for example in ordered])
        visit_starts, visit_counts = _runs([example[:3] for example in ordered])
        self._visit_ends = (visit_starts + visit_counts).repeat_interleave(visit_counts)
        self._visit_counts = visit_counts.repeat_interleave(visit_counts)
        #: The people with several records, and those with one.
        self.repeated, self.lone = (self._counts > 1).nonzero()[:, 0], (self._counts == 1).nonzero()[:, 0]

    def draw(self, people: Tensor) -> Drawn:
        """Records of two visits if a person has them, or else of one visit, or else one record's halves."""
        start, count = self._starts[people], self._counts[people]
        first = start + (torch.rand(len(people)) * count).long()
        revisited = self._visit_counts[first] < count
        after = torch.where(revisited, self._visit_ends[first], first + 1)
        others = count - torch.where(revisited, self._visit_counts[first], 1)
        second = start + (after - start + (torch.rand(len(people)) * others).long()) % count
        rows, apart = torch.stack([first, second]), 0.9 * torch.randn(len(people), 1, 1)
        beats = self.beats[rows] + self.differences[rows] * torch.stack([apart, -apart])
        return Drawn(beats, self._intervals[rows], self._persons[first])


def _runs(keys: Sequence[object]) -> tuple[Tensor, Tensor]:
    """Where each run of equal keys starts, and its length."""
    counts = torch.tensor(list(Counter(keys).values()))
    return counts.cumsum(0) - counts, counts
