"""Every setting, in one validated and immutable object."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, Unpack

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from biofuse.errors import ConfigError, ReadError, nearest_or_all
from biofuse.io.limits import MAX_HEADER_BYTES
from biofuse.io.text import read_text

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Seconds = Annotated[float, Field(gt=0, le=1e9)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class GallerySettings(_Settings):
    """The `[gallery]` table.

    Attributes:
        accepted_history: How many accepted samples the replay check remembers, for each person and modality.
        failed_history: Likewise, how many failed ones.
        streamed_history: Likewise, how many stretches of the streams that monitors followed.
        exact_up_to: `identify` compares everyone in a gallery of up to this many people. In a larger one it
            searches an index first.
        short_list: How many people the index then hands to the matcher, for a probe of one modality.
        find_duplicates: Whether enrolment searches the gallery for the same person under another name.
        timeout_seconds: How long a call waits for another process's write, or for a server.
    """

    accepted_history: Count = 100
    failed_history: Count = 20
    streamed_history: Count = 90
    exact_up_to: Count = 1000
    short_list: Count = 64
    find_duplicates: bool = True
    timeout_seconds: Annotated[float, Field(gt=0, le=86400)] = 30


class AttemptSettings(_Settings):
    """The `[attempt]` table: an attempt ends after so many usable `samples`, or after `seconds`."""

    samples: Annotated[int, Field(ge=1, le=20)] = 6
    seconds: Annotated[float, Field(gt=0, le=86400)] = 180


class LockoutSettings(_Settings):
    """The `[lockout]` table.

    Attributes:
        enabled: Whether failures are counted and lock a person out.
        delay_after: This many failures in a row bring the first delay.
        delay_seconds: That delay. It doubles with each further failure.
        longest_delay_seconds: Where the doubling stops.
        disable_after: This many failures in a row disable the person until `unlock`.
    """

    enabled: bool = True
    delay_after: Count = 5
    delay_seconds: Seconds = 30
    longest_delay_seconds: Seconds = 3600
    disable_after: Count = 50


class UpdateSettings(_Settings):
    """The `[update]` table.

    If it is `enabled`, an accept adds its samples to the template when it scores `margin` above the
    threshold, or above 30 if that is higher. A template holds `keep` of those, and the oldest makes way.
    """

    enabled: bool = False
    margin: Annotated[float, Field(ge=0, le=100)] = 3
    keep: Annotated[int, Field(ge=1, le=100)] = 5


class LivenessSettings(_Settings):
    """The `[liveness]` table. The checks run if it is `enabled`.

    `required` names those that must have run and passed, and `skipped` those to leave out.
    """

    enabled: bool = True
    required: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.required & self.skipped:
            raise ValueError("a check cannot be both required and skipped")
        return self


class MonitorSettings(_Settings):
    """The `[monitor]` table. Times are whole seconds of the stream.

    Attributes:
        look_seconds: How much of the stream each look at a verified wearer takes in.
        pace_seconds: The time between those looks.
        gap_seconds: A signal that is flat or missing for this long means that the leads are off.
        grace_seconds: How long a verified wearer stays so while the signal is too noisy to tell. With no
            heartbeat in it at all, they get half of this.
        confirm_seconds: How long they stay so without a look of 20 s that is live and resembles them.
        tolerance: How far a look may stray from the wearer's earlier ones. Lower notices more handovers,
            and gives more false alarms.
        follow_fmr: A look that matches the enrolment at this rate resembles the wearer, however far it
            strays. With None, it is the target rate.
    """

    look_seconds: Annotated[int, Field(ge=5, le=20)] = 6
    pace_seconds: Annotated[int, Field(ge=1, le=10)] = 2
    gap_seconds: Annotated[int, Field(ge=1, le=20)] = 4
    grace_seconds: Annotated[int, Field(ge=0, le=3600)] = 50
    confirm_seconds: Annotated[int, Field(ge=20, le=3600)] = 120
    tolerance: Annotated[float, Field(gt=0, le=2)] = 0.48
    follow_fmr: Rate | None = None


class _Keywords(TypedDict, total=False):
    """What `Config` may be given, so that a type checker finds a misspelt setting."""

    target_fmr: float
    fusion: str | None
    profile: str | os.PathLike[str] | None
    optional: Iterable[str]
    veto: Mapping[str, float] | None
    options: Mapping[str, Mapping[str, Any]]
    attempt: AttemptSettings | Mapping[str, Any]
    liveness: LivenessSettings | Mapping[str, Any]
    lockout: LockoutSettings | Mapping[str, Any]
    update: UpdateSettings | Mapping[str, Any]
    monitor: MonitorSettings | Mapping[str, Any]
    gallery: GallerySettings | Mapping[str, Any]


class Config(_Settings):
    """The `settings` for a `Verifier` and for `biofuse eval`. A table is given as a dict.

    One that is unknown or out of range raises `ConfigError`.

    Attributes:
        target_fmr: The share of impostors that may be accepted, or of strangers that `identify` may name.
        fusion: The rule that joins several modalities. With None, the profile's choice, or else "default".
        profile: A file from `biofuse fit`.
        optional: Modalities that a person may leave out, or offer unusable, although they enrolled them.
        veto: A modality whose own false-match rate is above its entry here rejects, whatever the others
            say. With None, each modality's own `veto` holds.
        options: For each modality, the keywords for its constructor.
        attempt: The limits of an attempt.
        liveness: Which checks run.
        lockout: How guessing is limited.
        update: When templates learn.
        monitor: The timings of continuous verification.
        gallery: The replay history, the search and waiting for the database.
    """

    target_fmr: Annotated[float, Field(ge=1e-12, le=0.5)] = 1e-3
    fusion: str | None = None
    profile: Path | None = None
    optional: Annotated[
        frozenset[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = frozenset()
    veto: Mapping[str, Rate] | None = None
    options: Mapping[str, Mapping[str, Any]] = {}
    attempt: AttemptSettings = AttemptSettings()
    liveness: LivenessSettings = LivenessSettings()
    lockout: LockoutSettings = LockoutSettings()
    update: UpdateSettings = UpdateSettings()
    monitor: MonitorSettings = MonitorSettings()
    gallery: GallerySettings = GallerySettings()

    def __init__(self, /, **settings: Unpack[_Keywords]) -> None:
        try:
            super().__init__(**dict(settings))
        except ValidationError as error:
            raise ConfigError(" ".join(map(_explain, error.errors()))) from None

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """Read the TOML file at `path`, or raise `ConfigError`. A `profile` in it is relative to the file."""
        try:
            config = cls(**tomllib.loads(read_text(Path(path), MAX_HEADER_BYTES)))
        except ReadError as error:
            raise ConfigError(str(error)) from None
        except (OSError, ValueError) as error:
            raise ConfigError(f"{path}: {error}") from None
        return config.with_changes(profile=config.profile and Path(path).parent / config.profile)

    def with_changes(self, **settings: Any) -> Self:
        """Give a copy with other `settings`. None leaves one as it is, and a table is replaced whole."""
        changes = {name: value for name, value in settings.items() if value is not None}
        return type(self)(**(dict(self) | changes)) if changes else self


def as_config(config: Config | str | os.PathLike[str] | None) -> Config:
    if config is None or isinstance(config, Config):
        return config or Config()
    if not isinstance(config, str | os.PathLike):
        raise ConfigError(f"config must be a Config or the path of a TOML file, not {type(config).__name__}.")
    return Config.from_toml(config)


def _explain(error: ErrorDetails) -> str:
    setting = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        return f"{setting}: {error['msg']}, not {error['input']!r}."
    model: Any = Config
    for table in error["loc"][:-1]:
        model = model.model_fields[table].annotation
    hint = nearest_or_all(str(error["loc"][-1]).lower(), model.model_fields, cutoff=0.4)
    return f"There is no setting {setting!r}.{hint}"
