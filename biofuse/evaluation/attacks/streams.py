"""Replays that are fed to a `Monitor`. Each gives None if the stream does not verify to begin with."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from biofuse.evaluation.attacks.replays import values
from biofuse.monitor import Monitor, State
from biofuse.samples import Signal

_LOOP_SECONDS, _LOOPED_SECONDS = 25, 600


class Result(NamedTuple):
    """Whether the replay went unnoticed, and whether it ended as a verified wearer."""

    live: bool
    accepted: bool


Feed: TypeAlias = Callable[[Callable[[], Monitor], Signal], Result | None]


def looped(start: Callable[[], Monitor], stream: Signal) -> Result | None:
    """The monitor's own first seconds, over and over for ten minutes."""
    monitor, piece = start(), values(stream)[: round(_LOOP_SECONDS * stream.fs)]
    if not (status := monitor.feed(piece)):
        return None
    while status.seconds < _LOOPED_SECONDS and status.state is not State.SPOOF:
        status = monitor.feed(piece)
    return Result(status.state is not State.SPOOF, status.verified)


def shared(start: Callable[[], Monitor], stream: Signal) -> Result | None:
    """One recording, second by second to two monitors."""
    monitors, seconds = (start(), start()), max(1, min(int(stream.seconds), _LOOP_SECONDS))
    for second in np.array_split(values(stream)[: round(seconds * stream.fs)], seconds):
        first, other = (monitor.feed(second) for monitor in monitors)
    if not (first or other):
        return None
    return Result(State.SPOOF not in (first.state, other.state), first.verified and other.verified)


STREAM_ATTACKS: dict[str, Feed] = {
    "a monitor's own stream, looped": looped,
    "one recording to two monitors": shared,
}
