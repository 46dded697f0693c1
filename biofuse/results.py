"""What a `Verifier` returns: immutable, and ready for JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, TypeVar

Value = TypeVar("Value")


class Outcome(StrEnum):
    """The kind of answer. `Code` gives its cause.

    Attributes:
        ACCEPT: The samples match, and no check failed.
        REJECT: They are another person's, or the same person's on a bad day.
        UNUSABLE: Nothing could be decided from what was offered. Try again, as the reason says.
        SPOOF: A liveness check failed.
        LOCKED: The person may not be recognised at present, so the samples were not judged.
    """

    ACCEPT = "accept"
    REJECT = "reject"
    UNUSABLE = "unusable"
    SPOOF = "spoof"
    LOCKED = "locked"


class Code(StrEnum):
    """The cause of an answer, as a word that stays the same between releases. It equals that word as text.

    Attributes:
        ACCEPTED: The one code of `ACCEPT`.
        NO_MATCH: `REJECT`. The score is below the threshold. An attempt may go on with what is in `needs`.
        VETOED: `REJECT`. The score suffices, but one modality clearly does not match.
        NO_CANDIDATE: `REJECT`. A search found nobody with whom the samples can be compared.
        ATTEMPT_OVER: `REJECT`. The attempt has ended, or has used up its samples or its time.
        MORE_NEEDED: `UNUSABLE`. The answer is still open, and a modality in `needs` is still untried.
        MISSING_SAMPLE: `UNUSABLE`. A required modality was not offered.
        POOR_SAMPLE: `UNUSABLE`. A sample is too poor. `ModalityResult.problem` may say how.
        INCOMPARABLE: `UNUSABLE`. A sample has other leads, or is of another kind, than the enrolment.
        MISSING_PLUGIN: `UNUSABLE`. The person enrolled a modality whose plugin is not installed.
        UNPROVEN: `UNUSABLE`. A required liveness check could not tell.
        REPLAY: `SPOOF`. The recording was enrolled or offered before.
        NOT_LIVE: `SPOOF`. Another liveness check failed.
        DELAYED: `LOCKED` for `retry_after` seconds, after too many failures.
        SEARCH_DELAYED: Given only by release 0.2. Failed searches now raise the threshold instead.
        DISABLED: `LOCKED` until `Verifier.unlock`.
        EXPIRED: `LOCKED` until `Verifier.expire` extends the enrolment.
    """

    ACCEPTED = "accepted"
    NO_MATCH = "no_match"
    VETOED = "vetoed"
    NO_CANDIDATE = "no_candidate"
    ATTEMPT_OVER = "attempt_over"
    MORE_NEEDED = "more_needed"
    MISSING_SAMPLE = "missing_sample"
    POOR_SAMPLE = "poor_sample"
    INCOMPARABLE = "incomparable"
    MISSING_PLUGIN = "missing_plugin"
    UNPROVEN = "unproven"
    REPLAY = "replay"
    NOT_LIVE = "not_live"
    DELAYED = "delayed"
    SEARCH_DELAYED = "search_delayed"
    DISABLED = "disabled"
    EXPIRED = "expired"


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
    """What all results can do."""

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as a dict that holds only dicts, lists, text, numbers, booleans and None."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}

    def to_json(self) -> str:
        """Give `to_dict` as one line of JSON."""
        return json.dumps(self.to_dict(), allow_nan=False)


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
    """One liveness check of some `modalities`, under the `name` by which the `[liveness]` settings know it.

    `passed` is None when it lacked the evidence to say. `reason` is one sentence.
    """

    name: str
    modalities: tuple[str, ...]
    passed: bool | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class Liveness(Result):
    """All the `checks` that ran on some samples, and one sentence of `reason`.

    It is true, and `live`, when no check failed and every required one passed.
    """

    live: bool
    reason: str
    checks: tuple[Check, ...]

    @property
    def failed(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self.checks if check.passed is False)

    def __bool__(self) -> bool:
        return self.live


@dataclass(frozen=True, kw_only=True)
class ModalityResult(Result):
    """One modality's part in a result. A field is None where it does not apply.

    Attributes:
        score: This modality's own score.
        fmr: This modality's own false-match rate.
        quality: The sample's, from 0 to 1.
        weight: Its share of the weight in the default fusion.
        problem: A code such as "noise", when the sample could not be used.
        liveness: Whether it passed its liveness checks; None if none could say.
    """

    score: float | None = None
    fmr: float | None = None
    quality: float | None = None
    weight: float | None = None
    problem: str | None = None
    liveness: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Match(Result):
    """How alike some samples and one person are. It holds no decision, and raises in an `if`.

    Attributes:
        subject: The person's name.
        score: -10 log10 of `fmr`, so 30 is one in a thousand.
        fmr: The chance that another person scores this high.
        extrapolated: The rate is below what the calibration's data can show.
        modalities: Each sample's part.
    """

    subject: str
    score: float
    fmr: float
    extrapolated: bool
    modalities: Mapping[str, ModalityResult]

    def __bool__(self) -> bool:
        raise TypeError("A Match holds no decision. Use verify(), or compare its score with a threshold.")


@dataclass(frozen=True, kw_only=True)
class Enrolment(Result):
    """What `Verifier.enroll` stored of the `subject`: for each modality, the new captures' `qualities`.

    `matches` are the others whom `identify` could name by one of them: perhaps one person under two names.
    """

    subject: str
    qualities: Mapping[str, tuple[float | None, ...]]
    matches: tuple[Match, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Decision(Result):
    """What `Verification` and `Identification` share. It is true only when accepted.

    Attributes:
        outcome: The kind of answer.
        code: Its cause, for programs.
        reason: Its cause, as a sentence that may change between releases.
        threshold: The score that had to be reached.
        score: -10 log10 of `fmr`. It is None when nothing was scored, and for `SPOOF` and `LOCKED`.
        fmr: The chance that another person scores this high.
        extrapolated: The rate is below what the calibration's data can show.
        modalities: Each sample's part.
        needs: From `verify`, the modalities to offer next time, beside these. From an attempt, those of
            which a further sample would help; it is empty once the attempt has ended.
        liveness: The checks that ran.
        retry_after: The seconds until a delay ends, or None if there is none to wait out.
    """

    outcome: Outcome
    code: Code
    reason: str
    threshold: float
    score: float | None = None
    fmr: float | None = None
    extrapolated: bool = False
    modalities: Mapping[str, ModalityResult] = ByModality()
    needs: tuple[str, ...] = ()
    liveness: Liveness | None = None
    retry_after: float | None = None

    @property
    def accepted(self) -> bool:
        """Whether the outcome is `ACCEPT`."""
        return self.outcome is Outcome.ACCEPT

    def __bool__(self) -> bool:
        return self.accepted

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values, with `accepted` too."""
        return {"accepted": self.accepted, **super().to_dict()}


@dataclass(frozen=True, kw_only=True)
class Verification(Decision):
    """The answer to "is this `subject`?"."""

    subject: str


@dataclass(frozen=True, kw_only=True)
class Identification(Decision):
    """The answer to "who is this?": the `subject`, or None, and the nearest `candidates`, best first.

    The scores are the first candidate's, who is not thereby recognised.
    """

    subject: str | None = None
    candidates: tuple[Match, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    """One enrolled person. Times are in seconds since 1970.

    Attributes:
        subject: Their name.
        pseudonym: What stands for them in the audit log.
        captures: For each modality, how many samples they enrolled.
        updates: How many template updates can be rolled back.
        failures: How many attempts have failed since the last success.
        wait_seconds: What is left of a delay.
        disabled: Whether they are locked out until `unlock`.
        search_wait_seconds: How long failed searches still raise their threshold in `identify`.
        enrolled_at: When they were first enrolled; None if that was by release 0.1.
        expires: When the enrolment ends, if it does.
        expired: Whether it has ended.
    """

    subject: str
    pseudonym: str
    captures: Mapping[str, int]
    updates: int
    failures: int
    wait_seconds: float
    disabled: bool
    search_wait_seconds: float
    enrolled_at: float | None
    expires: float | None
    expired: bool


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """A line of the audit log.

    Attributes:
        time: In seconds since 1970.
        pseudonym: Whom it concerns; empty if nobody.
        action: What was done, such as "verify".
        outcome: How it ended, such as "accept".
        code: The `Code` of a decision, or the cause of a monitor's change; otherwise None.
        modalities: Those that were judged, stored or removed.
        duration: The seconds from the start of the call. Events from before release 0.3 lack these three.
        context: What the caller passed as `context`.
    """

    time: float
    pseudonym: str
    action: str
    outcome: str
    code: str | None = None
    modalities: tuple[str, ...] = ()
    duration: float | None = None
    context: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Health(Result):
    """What a check of a gallery of so many `people` found. It is true when no sentence is in `faults`.

    By modality, `outdated` counts the templates of an earlier model, and `uninstalled` those with no plugin.
    """

    people: int
    faults: tuple[str, ...]
    outdated: Mapping[str, int]
    uninstalled: Mapping[str, int]

    def __bool__(self) -> bool:
        return not self.faults


@dataclass(frozen=True, kw_only=True)
class Copied(Result):
    """How many `people` a backup, export or import copied, and the `key_file` if the key was copied too.

    An import `skipped` so many who were enrolled already, and left out the names that were `deleted` here.
    """

    people: int
    skipped: int = 0
    deleted: tuple[str, ...] = ()
    key_file: str | None = None


@dataclass(frozen=True, kw_only=True)
class BulkEnrolment(Result):
    """How many people `enroll_many` has `enrolled`, and how many it `skipped` as enrolled already.

    By name, `refused` gives each reason, and `matches` the other people whom a newcomer's samples match.
    """

    enrolled: int
    skipped: int
    refused: Mapping[str, str]
    matches: Mapping[str, tuple[str, ...]]
