"""The features of many captures, as `Modality.compare` receives them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Features: TypeAlias = Mapping[str, NDArray[Any]]
Prepared = TypeVar("Prepared")


class Batch(tuple[Features, ...]):
    """A tuple of features that remembers how a matcher laid it out.

    The core reuses one batch for many calls, so packing it through `stack` or `prepared` is paid once.
    """

    def __init__(self, _: Iterable[Features] = ()) -> None:
        self._layouts: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (tuple(self),)  # a layout may hold what cannot travel to a worker

    def stack(self, name: str) -> NDArray[Any]:
        """The arrays called `name`, which must share a shape, with one row for each capture."""
        if name not in self._layouts:
            self._layouts[name] = np.array([features[name] for features in self])
        return cast(NDArray[Any], self._layouts[name])

    def prepared(self, prepare: Callable[["Batch"], Prepared]) -> Prepared:
        """`prepare(self)`, computed once. Pass a named function or method: a fresh lambda is never found."""
        if prepare not in self._layouts:
            self._layouts[prepare] = prepare(self)
        return cast(Prepared, self._layouts[prepare])
