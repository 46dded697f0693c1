"""Which of one person's captures, taken in order, enrol and which probe. None leaves a capture out."""

from collections.abc import Callable, Sequence

from biofuse.evaluation.datasets.captures import Capture
from biofuse.evaluation.protocol.manifest import Role

Protocol = Callable[[Sequence[Capture]], list[Role | None]]


def first_capture(captures: Sequence[Capture]) -> list[Role | None]:
    """The first capture enrols and all others probe."""
    return ["probe" if index else "enroll" for index in range(len(captures))]


def later_visits(enrolments: int | None) -> Protocol:
    """The first visit enrols, with at most this many captures, and later visits probe."""

    def assign(captures: Sequence[Capture]) -> list[Role | None]:
        enrolled = [capture for capture in captures if capture.session == captures[0].session][:enrolments]
        return [
            "probe" if capture.session != captures[0].session else "enroll" if capture in enrolled else None
            for capture in captures
        ]

    return assign


def same_visit(captures: Sequence[Capture]) -> list[Role | None]:
    """The first capture enrols, and the next of that visit probes."""
    return [
        role if index < 2 and capture.session == captures[0].session else None
        for index, (capture, role) in enumerate(zip(captures, first_capture(captures), strict=True))
    ]
