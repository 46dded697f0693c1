"""What the replay check is told of a person's earlier captures, and what is remembered of a new one."""

from collections.abc import Iterable

from biofuse.config import GallerySettings
from biofuse.engine.acquisition import Presentation
from biofuse.engine.liveness import Checker, History
from biofuse.gallery.records import Kind, Mark, Ring, Rings
from biofuse.plugin import Features

#: Twice what a person may enrol, so the present enrolment is always there, and replaced ones linger.
_PINNED = 200
_EMPTY = Ring()


def histories(rings: Rings, modalities: Iterable[str]) -> dict[str, History]:
    return {
        name: History(
            rings.get((name, "enrolled"), _EMPTY).marks,
            rings.get((name, "accepted"), _EMPTY).marks + rings.get((name, "failed"), _EMPTY).marks,
        )
        for name in modalities
    }


def lasting(features: Features) -> Features:
    """Without what only the liveness checks of one attempt may see."""
    return {name: array for name, array in features.items() if not name.startswith("_")}


class Marker:
    """Each kind of mark has a ring of its own, so failures flush neither accepts nor enrolments."""

    def __init__(self, checker: Checker, settings: GallerySettings) -> None:
        self._checker = checker
        self.keep: dict[Kind, int] = {
            "enrolled": _PINNED,
            "accepted": settings.accepted_history,
            "failed": settings.failed_history,
        }

    def marks(self, attempt: Presentation, kind: Kind, modalities: Iterable[str]) -> list[Mark]:
        return [
            Mark(name, kind, mark, self.keep[kind])
            for name in modalities
            if name in attempt.captures
            and (mark := self._checker.mark(name, attempt.captures[name].features)) is not None
        ]
