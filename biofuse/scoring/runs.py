"""Finds runs of people who enrolled one after another, and are more alike than chance allows.

They share something that the modality cannot see in a capture, such as a new device that records at the old
one's rate. The rest of the gallery does not speak for them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from biofuse.plugin import Batch

_LENGTHS = (5, 8, 12, 20)
#: A run stands out when its mean score lies this many standard deviations, over its length, above the rest.
#: Of runs drawn at random from one sensor's people, fewer than one in 10,000 do.
_STANDING_OUT = 10
_FEWEST_PEOPLE, _BLOCK, _SAMPLE = 30, 32, 64


class Runs:
    """`people` are in the order in which they enrolled. They are compared in blocks, on demand."""

    def __init__(self, compare: Callable[[Batch, Batch], NDArray[Any]], people: Batch) -> None:
        self._compare, self._people = compare, people
        self._sample = Batch(people[:: max(1, len(people) // _SAMPLE)])
        self._blocks: dict[int, NDArray[np.float64]] = {}

    def level(self, person: int) -> float:
        """The mean score within the most alike run that holds this person, or minus infinity if none does."""
        if len(self._people) < _FEWEST_PEOPLE:
            return -np.inf
        block, place = divmod(person, _BLOCK)
        if block not in self._blocks:
            self._blocks[block] = self._levels(block * _BLOCK)
        return float(self._blocks[block][place])

    def _levels(self, first: int) -> NDArray[np.float64]:
        start = max(0, first - max(_LENGTHS) + 1)
        near = Batch(self._people[start : first + _BLOCK + max(_LENGTHS) - 1])
        levels, others = np.full(len(near), -np.inf), self._compare(near, self._sample)
        if others.max() == -np.inf:
            return levels
        low, usual, high = np.quantile(others[others > -np.inf], [0.16, 0.5, 0.84])
        scores = self._compare(near, near)
        gains = np.where(scores > -np.inf, scores - usual, 0)
        np.fill_diagonal(gains, 0)
        for length in (each for each in _LENGTHS if each <= len(near)):
            sums = np.einsum("iijk->i", sliding_window_view(gains, (length, length)))
            means = sums / (length * (length - 1))
            for at in np.flatnonzero(means > (high - low) / 2 * _STANDING_OUT / length):
                levels[at : at + length] = np.maximum(levels[at : at + length], usual + means[at])
        return levels[first - start :]
