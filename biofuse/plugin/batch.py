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
    Do not write to what they return.

    Args:
        captures: The features of each capture.
    """

    def __init__(self, captures: Iterable[Features] = ()) -> None:
        self._layouts: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (tuple(self),)  # a layout may hold what cannot travel to a worker

    def stack(self, name: str) -> NDArray[Any]:
        """Gather one array from every capture.

        Args:
            name: The array's name. It must have one shape in all of them.

        Returns:
            An array with a row for each capture.
        """
        if name not in self._layouts:
            self._layouts[name] = np.array([features[name] for features in self])
        return cast(NDArray[Any], self._layouts[name])

    def prepared(self, prepare: Callable[["Batch"], Prepared]) -> Prepared:
        """Lay the batch out in a way of your own, once.

        Args:
            prepare: A named function or method that takes the batch. A fresh lambda is never found again.

        Returns:
            What `prepare` returned the first time.
        """
        if prepare not in self._layouts:
            self._layouts[prepare] = prepare(self)
        return cast(Prepared, self._layouts[prepare])
