"""What a `Verifier` returns: immutable, and ready for JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, TypeVar

Value = TypeVar("Value")


class Outcome(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    #: Nothing could be decided from what was offered: try again, as the reason says.
    UNUSABLE = "unusable"
    SPOOF = "spoof"
    LOCKED = "locked"


class ByModality(Mapping[str, Value]):
    """A read-only mapping that, unlike a proxy, can be copied and sent to another process."""

    def __init__(self, values: Mapping[str, Value] | None = None) -> None:
        self._values = dict(values or {})

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(frozen=True, kw_only=True)
class Result:
    def to_dict(self) -> dict[str, Any]:
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)


@dataclass(frozen=True, kw_only=True)
class ModalityResult(Result):
    """One modality's part. `problem` is a code such as "noise" when its sample could not be used."""

    score: float | None = None
    fmr: float | None = None
    quality: float | None = None
    #: Its share of the weight in the default fusion.
    weight: float | None = None
    problem: str | None = None
    #: Whether it passed its liveness checks; None if none could say.
    liveness: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Enrolment(Result):
    """The quality of each capture that this call stored."""

    subject: str
    qualities: Mapping[str, tuple[float | None, ...]]


@dataclass(frozen=True, kw_only=True)
class Match(Result):
    """How alike the samples and one person are.

    `fmr` is the chance that another person scores this high, and `score` is -10 log10 of it.
    `extrapolated` marks a rate below what the calibration's data can show.
    """

    subject: str
    score: float
    fmr: float
    extrapolated: bool
    modalities: Mapping[str, ModalityResult]

    def __bool__(self) -> bool:
        raise TypeError("A Match holds no decision. Use verify(), or compare its score with a threshold.")


@dataclass(frozen=True, kw_only=True)
class Decision(Result):
    """True only when accepted. `threshold` is the score that had to be reached."""

    outcome: Outcome
    reason: str
    threshold: float
    score: float | None = None
    fmr: float | None = None
    extrapolated: bool = False
    modalities: Mapping[str, ModalityResult] = ByModality()
    #: The modalities to offer with the next attempt, beside these.
    needs: tuple[str, ...] = ()
    liveness: "Liveness | None" = None

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.ACCEPT

    def __bool__(self) -> bool:
        return self.accepted

    def to_dict(self) -> dict[str, Any]:
        return {"accepted": self.accepted, **super().to_dict()}


@dataclass(frozen=True, kw_only=True)
class Verification(Decision):
    """The answer to "is this `subject`?"."""

    subject: str


@dataclass(frozen=True, kw_only=True)
class Identification(Decision):
    """The answer to "who is this?". The scores are the first candidate's, who is not thereby recognised."""

    subject: str | None = None
    candidates: tuple[Match, ...] = ()


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, StrEnum) else value


@dataclass(frozen=True, kw_only=True)
class Check(Result):
    """`passed` is None when the check lacked the evidence to say."""

    name: str
    modalities: tuple[str, ...]
    passed: bool | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class Liveness(Result):
    """`live` means that no check failed and that every required check ran."""

    live: bool
    reason: str
    checks: tuple[Check, ...]

    @property
    def failed(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.passed is False)

    def __bool__(self) -> bool:
        return self.live


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    """One person. `captures` counts what they enrolled, and `updates` the accepts that can be rolled back."""

    subject: str
    pseudonym: str
    captures: Mapping[str, int]
    updates: int
    failures: int
    #: What is left of a delay.
    wait_seconds: float
    #: Until `unlock`.
    disabled: bool


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """A line of the audit log. `time` is in seconds since 1970; `pseudonym` is empty if it is nobody's."""

    time: float
    pseudonym: str
    action: str
    outcome: str


@dataclass(frozen=True, kw_only=True)
class Health(Result):
    """True when `faults` is empty.

    `outdated` counts the templates of an earlier model, and `uninstalled` those of a missing plugin.
    """

    people: int
    faults: tuple[str, ...]
    outdated: Mapping[str, int]
    uninstalled: Mapping[str, int]

    def __bool__(self) -> bool:
        return not self.faults


@dataclass(frozen=True, kw_only=True)
class Copied(Result):
    """`skipped` were enrolled already. `key_file` is a copy of the key, if one was made."""

    people: int
    skipped: int = 0
    key_file: str | None = None


@dataclass(frozen=True, kw_only=True)
class BulkEnrolment(Result):
    """`skipped` were enrolled already. `refused` gives the reason for each person who could not be."""

    enrolled: int
    skipped: int
    refused: Mapping[str, str]
