"""The features of many captures, as `Modality.compare` receives them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

Features: TypeAlias = Mapping[str, np.ndarray]
Prepared = TypeVar("Prepared")

_MOST_LAYOUTS, _MISSING = 64, object()


class Batch(tuple[Features, ...]):
    """A tuple of the features of some `captures`, which remembers how a matcher laid it out.

    The core reuses one batch for many calls, so packing it through `stack` or `prepared` is paid once. Do not
    write to what they return.
    """

    def __init__(self, captures: Iterable[Features] = ()) -> None:
        self._layouts: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (tuple(self),)  # a layout may hold what cannot travel to a worker

    def stack(self, name: str) -> np.ndarray:
        """Give the array of this `name` with a row for each capture. It must have one shape in all."""
        return self.prepared(_stacked, name)

    def prepared(self, prepare: Callable[..., Prepared], *settings: Hashable) -> Prepared:
        """Give what `prepare(batch, *settings)` returned the first time that it had these `settings`.

        `prepare` must be a named function or method, since a fresh lambda is never found again.
        """
        if (layout := self._layouts.get(key := (prepare, *settings), _MISSING)) is _MISSING:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts = {}
            layout = self._layouts[key] = prepare(self, *settings)
        return cast(Prepared, layout)


def _stacked(batch: Batch, name: str) -> np.ndarray:
    return np.array([features[name] for features in batch])
