"""What a `Monitor` reports."""

from dataclasses import dataclass
from enum import StrEnum

from biofuse.results import Result


class State(StrEnum):
    """How things stand with the wearer of a sensor.

    Attributes:
        WAITING: There is not yet enough to go by.
        VERIFIED: The wearer matches.
        UNSURE: The verified wearer is still in contact, but the signal is noisy or has changed. They count
            as verified until the grace runs out.
        REJECTED: The wearer has not matched in the time that a decision takes. The monitor goes on looking.
        CHANGED: The wearer was verified, and the beats are now clearly someone else's.
        LEADS_OFF: The signal is flat, missing or no ECG.
        LOCKED: The person is locked out, or their enrolment has expired.
        SPOOF: A liveness check failed. Only a new monitor can verify again.
        REVOKED: The person was deleted, or their enrolment replaced. Only a new monitor can verify again.
    """

    WAITING = "waiting"
    VERIFIED = "verified"
    UNSURE = "unsure"
    REJECTED = "rejected"
    CHANGED = "changed"
    LEADS_OFF = "leads_off"
    LOCKED = "locked"
    SPOOF = "spoof"
    REVOKED = "revoked"


TRUSTED = frozenset({State.VERIFIED, State.UNSURE})
FINAL = frozenset({State.SPOOF, State.REVOKED})


@dataclass(frozen=True, kw_only=True)
class Change(Result):
    """A `state` that began so many `seconds` into the stream, and the `reason`, in a sentence."""

    state: State
    reason: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class MonitorStatus(Result):
    """How things stand now. It is true while the wearer counts as verified.

    Attributes:
        state: The present state.
        reason: Why it holds, in a sentence.
        seconds: The length of the stream so far.
        changes: Each state that began within the last chunk.
        score: That of the latest look, on the scale of `verify`, or None if it could not be scored. Do not
            show it to the wearer, who could tune a signal by it.
        quality: That of the latest look, from 0 to 1, or None if it was unusable.
        heart_rate: Beats a minute in the latest look, or None if it was unusable.
    """

    state: State
    reason: str
    seconds: float
    changes: tuple[Change, ...] = ()
    score: float | None = None
    quality: float | None = None
    heart_rate: float | None = None

    @property
    def verified(self) -> bool:
        """Whether the state is `VERIFIED` or `UNSURE`."""
        return self.state in TRUSTED

    def __bool__(self) -> bool:
        return self.verified
