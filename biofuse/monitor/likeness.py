"""The wearer as this stream has shown them, which follows a change of posture, effort or rhythm.

A change is judged against how much the stream's own looks differ from each other. Neither the calibration nor
the gallery has a part in that, so it serves a sensor that neither knows.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from biofuse.engine.acquisition import Presentation
from biofuse.gallery.records import StoredTemplate

LONGEST_LOOK = 20
_REMEMBERED = 64
#: However still someone has kept, their next posture differs by about this much.
_LEAST_SPREAD = 0.033
#: A steady heart is another's when it lies this many times further off than its own spread would allow.
_PLAINLY = 2.25
#: New beats may be the wearer's, conducted differently, at a rate this close to one of their last so many.
_SAME_PACE, _PACES = 0.05, 5
#: A heart's rate moves by less than this share from one look to the next. Another heart's may lie anywhere.
_GRADUAL = 0.08


class Shape(NamedTuple):
    """The stream from `start` to `end`, as a unit vector for each usable lead, and its heart rate."""

    start: int
    end: int
    vectors: Mapping[int, np.ndarray] = {}
    heart_rate: float | None = None

    def distance(self, to: "Shape") -> float:
        """One less the mean cosine of the leads that both have."""
        cosines = [row.dot(to.vectors[lead]) for lead, row in self.vectors.items() if lead in to.vectors]
        return 1 - fmean(cosines) if cosines else math.inf


@dataclass(frozen=True, repr=False)
class Look:
    """Without a `template` it was unusable. `rate` is its false-match rate, if it could be compared."""

    shape: Shape
    presented: Presentation
    template: StoredTemplate | None = None
    rate: float | None = None
    quality: float | None = None

    def reaches(self, rate: float) -> bool:
        return self.rate is not None and self.rate <= rate

    @property
    def problem(self) -> str:
        return next(iter(self.presented.unusable.values())).reason


class Likeness:
    """A look may lie `tolerance` times the root of the wearer's spread from the nearest one remembered."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._known: list[Shape] = []
        self._unproven: deque[Shape] = deque(maxlen=_REMEMBERED)
        #: How far each of the wearer's latest looks lay from those before it.
        self._distances = deque([_LEAST_SPREAD] * 3, maxlen=_REMEMBERED)
        #: Whether a confirmed wearer has yet to show a heartbeat.
        self._awaited = False
        #: The latest heart rate, unless it has jumped since the wearer was last recognised.
        self._pace: float | None = None

    def begin(self, shape: Shape) -> None:
        """With a look that is known to be the wearer's. If it is unusable, the next usable one is theirs."""
        self._unproven.clear()
        self._awaited, self._pace = not shape.vectors, shape.heart_rate
        if shape.vectors:
            self._remember(shape)

    def resembles(self, shape: Shape) -> bool:
        if self._awaited:
            return bool(shape.vectors)
        return self._nearest(shape) <= self._tolerance * math.sqrt(fmean(self._distances) + _LEAST_SPREAD)

    def is_someone_else(self, shape: Shape) -> bool:
        """Noise is unlike the wearer too, but it is also unlike the noise before it."""
        paces = [each.heart_rate for each in self._known[-_PACES:] if each.heart_rate]
        if any(math.isclose(pace, shape.heart_rate or 0, rel_tol=_SAME_PACE) for pace in paces):
            return False
        before = [each for each in self._unproven if each.end <= shape.start]
        spread = max(0, shape.distance(before[-1])) if before else math.inf
        return math.inf > self._nearest(shape) > _PLAINLY * self._tolerance * math.sqrt(spread)

    def follow(self, shape: Shape, resembles: bool) -> None:
        """Learn a look once a wholly later one resembles the wearer.

        Any sooner, one that holds both them and an intruder would bridge the two. Unlike looks are learnt as
        well, since a run of ectopic beats or a posture that came and went will come again.
        """
        if not shape.vectors:
            return
        self._unproven.append(shape)
        nearest = self._nearest(shape)
        self._pace = shape.heart_rate if resembles or self._is_gradual(shape) else None
        if not resembles:
            return
        if self._awaited:
            self.begin(shape)
        elif math.isfinite(nearest):
            self._distances.append(nearest)
        while self._unproven and self._unproven[0].end <= shape.start:
            self._remember(self._unproven.popleft())

    def _nearest(self, shape: Shape) -> float:
        """Less what effort explains: a beat strays about as far as the logarithm of its rate has risen."""
        nearest = min(self._known, key=shape.distance, default=Shape(0, 0))
        rise = (shape.heart_rate or 0) / (nearest.heart_rate or math.inf) if self._is_gradual(shape) else 1
        return max(0, shape.distance(nearest) - math.log(max(rise, 1)))

    def _is_gradual(self, shape: Shape) -> bool:
        return bool(self._pace and math.isclose(self._pace, shape.heart_rate or 0, rel_tol=_GRADUAL))

    def _remember(self, shape: Shape) -> None:
        """With no room left, it replaces the one that is most like it."""
        if len(self._known) == _REMEMBERED:
            distances = list(map(shape.distance, self._known))
            del self._known[distances.index(min(distances))]
        self._known.append(shape)
