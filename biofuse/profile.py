"""What `biofuse fit` learnt about one site, and its file."""

import base64
import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, PlainSerializer, PlainValidator

from biofuse.config import Config
from biofuse.errors import BiofuseError, ConfigError
from biofuse.fusion.catalogue import DEFAULT, find_rule
from biofuse.fusion.rule import Learnt, Rule
from biofuse.fusion.trained import Learner, Trained
from biofuse.plugin import Calibration, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.codec import decode, encode
from biofuse.plugin.discovery import Modalities, ModalitiesByName

FORMAT_VERSION = 1

Arrays = Annotated[
    Features,
    PlainValidator(lambda value: decode(base64.b64decode(value))[0] if isinstance(value, str) else value),
    PlainSerializer(lambda arrays: base64.b64encode(encode([arrays])).decode()),
]


class ModalityProfile(BaseModel, frozen=True, extra="forbid"):
    """`model_id` is the plugin's at the time; `learnt` is None where its defaults won."""

    model_id: str
    calibration: Calibration
    learnt: Arrays | None = None


class RuleProfile(BaseModel, frozen=True, extra="forbid"):
    modalities: tuple[str, ...]
    calibration: Calibration
    learnt: Arrays


class Profile(BaseModel, frozen=True, extra="forbid"):
    """What `biofuse fit` learnt about one site. It holds fitted parameters, and no one's name or features.

    `fusion` is the rule that did best, and `rules` has the parameters of each that was trained. `modalities`
    has each one's calibration, and whatever its `learn` returned.
    """

    biofuse_profile: int = FORMAT_VERSION
    fusion: str = DEFAULT
    modalities: Mapping[str, ModalityProfile] = {}
    rules: Mapping[str, RuleProfile] = {}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the file at `path`. One that is missing, damaged or too new raises `ConfigError`."""
        try:
            text = Path(path).read_bytes()
            if json.loads(text)["biofuse_profile"] > FORMAT_VERSION:
                raise ConfigError(f"{path} was written by a newer biofuse. Upgrade to use it.")
            return cls.model_validate_json(text)
        except OSError as error:
            raise ConfigError(f"The profile {path} cannot be read: {error.strerror}.") from None
        except ConfigError:
            raise
        except (ValueError, TypeError, LookupError, RecursionError):
            raise ConfigError(f"{path} is not a profile from `biofuse fit`, or is damaged.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON to `path`, or raise `BiofuseError`. An earlier file is replaced whole or not at all."""
        unfinished = Path(f"{path}.unfinished")
        try:
            unfinished.write_text(self.model_dump_json(indent=1), encoding="utf-8")
            unfinished.replace(path)
        except OSError as error:
            unfinished.unlink(missing_ok=True)
            raise BiofuseError(f"The profile {path} cannot be written: {error.strerror}.") from None

    def changes(self, modality: str) -> bool:
        """Say whether the named `modality`'s features must be re-derived under this profile."""
        return modality in self.modalities and self.modalities[modality].learnt is not None

    def adapt(self, modality: CheckedModality) -> CheckedModality:
        """Give the `modality` as fitted to the site. If its model has changed, it warns and stays as is."""
        fitted = self.modalities.get(modality.name)
        if fitted is None:
            return modality
        if fitted.model_id != modality.plugin.model_id:
            warnings.warn(
                f"The profile was fitted to another {modality.name} model, so that keeps its defaults."
                " Run `biofuse fit` again.",
                stacklevel=2,
            )
            return modality
        return modality.adapted(fitted.learnt, fitted.calibration)

    def rule(self, name: str | None, modalities: ModalitiesByName) -> Rule:
        """Give the fusion rule of this `name`, or with None the best, for the adapted `modalities`.

        If a model has changed since the fit, a rule that needs training gives way to the default, with a
        warning. One that is unknown, or needs training that this profile lacks, raises `ConfigError`.
        """
        rule = find_rule(name or self.fusion)
        fitted = next((each for known, each in self.rules.items() if find_rule(known) is rule), None)
        # A rule that was learnt on another model's scores says nothing of this one's.
        if fitted and isinstance(rule, Learner):
            names = fitted.modalities
            if all(modalities[each].calibration is self.modalities[each].calibration for each in names):
                return Trained(rule, Learnt(names, fitted.learnt, fitted.calibration))
        if not rule.needs_training:
            return rule
        if fitted:
            warnings.warn(
                f"The profile's {name or self.fusion} rule was fitted to another model, so the default rule"
                " decides. Run `biofuse fit` again.",
                stacklevel=2,
            )
        if fitted or name is None:
            return find_rule(DEFAULT)
        raise ConfigError(
            f"The {name} rule needs your data. Run `biofuse fit MANIFEST --fusion {name} --out PROFILE`,"
            " and pass that profile."
        )


def configure(config: Config, profile: Profile | None = None) -> tuple[Modalities, Profile]:
    """`profile` stands in for the file that `config` names."""
    if profile is None:
        profile = Profile() if config.profile is None else Profile.load(config.profile)
    modalities = Modalities(config.options, profile.adapt)
    for name in [*config.optional, *(config.veto or ()), *config.options]:
        modalities.require(name)
    return modalities, profile
