"""Every setting, in one validated and immutable object."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from biofuse.errors import ConfigError, ReadError, suggestion
from biofuse.io.limits import MAX_HEADER_BYTES
from biofuse.io.text import read_text

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Seconds = Annotated[float, Field(gt=0, le=1e9)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class GallerySettings(_Settings):
    #: How many accepted and how many failed probes are remembered, for each person and modality.
    accepted_history: Count = 100
    failed_history: Count = 20
    #: `identify` compares everyone in a gallery of up to this many people, and else searches an index first.
    exact_up_to: Count = 1000
    #: How many people the index then hands to the matcher, for a probe of one modality.
    short_list: Count = 64
    #: How long a call waits for another process's write, or for a server.
    timeout_seconds: Annotated[float, Field(gt=0, le=86400)] = 30


class LockoutSettings(_Settings):
    enabled: bool = True
    #: This many failures in a row bring the first delay, which doubles with each further one.
    delay_after: Count = 5
    delay_seconds: Seconds = 30
    longest_delay_seconds: Seconds = 3600
    #: This many disable the person until `unlock`.
    disable_after: Count = 50


class UpdateSettings(_Settings):
    enabled: bool = False
    #: How far an accept must score above the threshold, or above 30 if that is higher.
    margin: Annotated[float, Field(ge=0, le=100)] = 3
    #: How many updates a template holds beside its enrolment. The oldest makes way.
    keep: Annotated[int, Field(ge=1, le=100)] = 5


class LivenessSettings(_Settings):
    enabled: bool = True
    #: Checks that must have run and passed, by name.
    required: frozenset[str] = frozenset()
    #: Checks to leave out, by name.
    skipped: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.required & self.skipped:
            raise ValueError("a check cannot be both required and skipped")
        return self


class Config(_Settings):
    """Settings for a `Verifier` and for `biofuse eval`. docs/reference.md describes each."""

    #: The share of impostors that may be accepted, or of strangers that `identify` may name.
    target_fmr: Annotated[float, Field(ge=1e-12, le=0.5)] = 1e-3
    #: The rule that joins several modalities. With None, the profile's choice, or else "default".
    fusion: str | None = None
    #: A file from `biofuse fit`.
    profile: Path | None = None
    #: Modalities that a person may leave out, or offer unusable, although they enrolled them.
    optional: Annotated[
        frozenset[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = frozenset()
    #: A modality whose own false-match rate is above its entry here rejects, whatever the others say.
    #: With None, each modality's own `veto` holds.
    veto: Mapping[str, Rate] | None = None
    #: Keywords for each modality's constructor.
    options: Mapping[str, Mapping[str, Any]] = {}
    liveness: LivenessSettings = LivenessSettings()
    lockout: LockoutSettings = LockoutSettings()
    update: UpdateSettings = UpdateSettings()
    gallery: GallerySettings = GallerySettings()

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise ConfigError(" ".join(map(_explain, error.errors()))) from None

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        try:
            config = cls(**tomllib.loads(read_text(Path(path), MAX_HEADER_BYTES)))
        except ReadError as error:
            raise ConfigError(str(error)) from None
        except (OSError, ValueError) as error:
            raise ConfigError(f"{path}: {error}") from None
        return config.with_changes(profile=config.profile and Path(path).parent / config.profile)

    def with_changes(self, **settings: Any) -> Self:
        """A validated copy, with each setting that is not None replaced."""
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
    known = list(model.model_fields)
    hint = suggestion(str(error["loc"][-1]).lower(), known, cutoff=0.4) or f" There are {known}."
    return f"There is no setting {setting!r}.{hint}"
