"""The vectors of some people who share a layout, packed for scanning."""

import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.gallery.entries import STORED, Layout
from biofuse.plugin import Labels

Numbers = NDArray[np.int64]
Floats = NDArray[np.float32]

#: A scan takes as long as reading its bytes, and an encoder's vectors seldom fill all of their dimensions.
#: So a matrix of this many people drops the directions that together hold this share of their variance.
_FEWEST_TO_REDUCE = 4096
_LOST_VARIANCE = 1e-3
#: Whoever would lose more than this share of the average person's variance is kept whole.
_MOST_LOST_BY_ONE = 1e-2


class Matrix(NamedTuple):
    """`vectors` is (vectors of a person, dimensions, people), in the rows of `basis` if there is one."""

    layout: Layout
    references: tuple[Labels, ...]
    numbers: Numbers
    vectors: Floats
    basis: Floats | None = None

    @classmethod
    def of(cls, header: bytes, bodies: Mapping[int, bytes]) -> "Matrix":
        layout = Layout(*json.loads(header))
        shape = (len(bodies), sum(map(len, layout.references)), layout.width)
        vectors = np.frombuffer(b"".join(bodies.values()), STORED).reshape(shape).transpose(1, 2, 0)
        references = tuple(map(tuple, layout.references))
        return cls(
            layout, references, np.array(list(bodies), np.int64), vectors.astype(np.float32, order="C")
        )

    def without(self, numbers: Collection[int]) -> "Matrix":
        return self._only(~np.isin(self.numbers, list(numbers)))

    def joined(self, other: "Matrix") -> "Matrix":
        numbers = np.concatenate([self.numbers, other.numbers])
        return self._replace(numbers=numbers, vectors=np.concatenate([self.vectors, other.vectors], axis=2))

    def reduced(self) -> list["Matrix"]:
        """The same people, most of them in fewer dimensions where that loses next to nothing."""
        if len(self.numbers) < _FEWEST_TO_REDUCE or not self.references:
            return [self]
        variance = self.vectors.var(axis=2).sum(axis=1).mean()
        moments = (self.vectors @ self.vectors.swapaxes(1, 2)).mean(axis=0) / len(self.numbers)
        energies, directions = np.linalg.eigh(moments.astype(np.float64))
        dropped = int((energies.cumsum() < _LOST_VARIANCE * variance).sum())
        if not 0 < dropped < len(energies):
            return [self]
        basis = directions.T.astype(np.float32, order="C")
        fits = (
            np.square(basis[:dropped] @ self.vectors).sum(axis=1).max(axis=0) < _MOST_LOST_BY_ONE * variance
        )
        smaller = self._replace(vectors=basis[dropped:] @ self.vectors, basis=basis[dropped:])
        return [smaller._only(fits), self._only(~fits)]

    def _only(self, chosen: NDArray[np.bool_]) -> "Matrix":
        if chosen.all():
            return self
        return self._replace(numbers=self.numbers[chosen], vectors=self.vectors.compress(chosen, axis=2))
