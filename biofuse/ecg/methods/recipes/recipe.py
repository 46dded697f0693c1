"""One method, as data."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from zlib import crc32

from pydantic import BaseModel, ConfigDict, Field, model_validator

from biofuse.ecg.methods.recipes.parts import (
    CLASSIFIERS,
    CUTS,
    FEATURES,
    MOST_PEOPLE,
    REDUCERS,
    Parts,
    settings_of,
)
from biofuse.errors import suggestion


class Step(BaseModel):
    """A part's name, or a table with `part` and that part's settings."""

    model_config = ConfigDict(frozen=True, extra="allow")

    part: str

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: object) -> object:
        return {"part": given} if isinstance(given, str) else given

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def build(self, parts: Parts) -> Any:
        return parts[self.part](**self.settings)

    def check(self, parts: Parts, job: str) -> None:
        if self.part not in parts:
            hint = suggestion(self.part, parts) or f" There are {', '.join(parts)}."
            raise ValueError(f"{self.part!r} is not {job}.{hint}")
        known = settings_of(parts[self.part])
        for name in self.settings.keys() - known:
            raise ValueError(f"{self.part} has no setting {name!r}. It has {', '.join(known) or 'none'}.")


class Recipe(BaseModel):
    """Cut and describe a record, reduce the features, and classify them.

    Attributes:
        features: Chains that each start with a cut. Their outputs are set side by side.
        reduce: Steps that learn from people.
        leads: Concatenate the leads' features, let a classifier for each lead vote, or use the first alone.
        pool: A probe's score: the mean of its rows' scores, their vote, or the score of its average row.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.+-]{0,59}$")]
    paper: str = ""
    summary: str = ""
    features: Annotated[tuple[Annotated[tuple[Step, ...], Field(min_length=1)], ...], Field(min_length=1)]
    reduce: tuple[Step, ...] = ()
    classifier: Step
    leads: Literal["concatenate", "vote", "first"] = "concatenate"
    pool: Literal["mean", "vote", "average"] = "mean"

    @model_validator(mode="after")
    def _known_parts(self) -> Self:
        for step, parts, job in self._steps():
            step.check(parts, job)
        return self

    @property
    def features_id(self) -> int:
        """Equal for recipes that store the same features."""
        return crc32(f"{self.model_dump_json(include={'features'})}{self.leads == 'first'}".encode())

    @property
    def most_people(self) -> int | None:
        steps = (*self.reduce, self.classifier)
        return min((MOST_PEOPLE[step.part] for step in steps if step.part in MOST_PEOPLE), default=None)

    def _steps(self) -> Iterator[tuple[Step, Parts, str]]:
        for cut, *steps in self.features:
            yield cut, CUTS, "a cut, which a chain of features starts with"
            yield from ((step, FEATURES, "a feature") for step in steps)
        yield from ((step, REDUCERS, "a reducer") for step in self.reduce)
        yield self.classifier, CLASSIFIERS, "a classifier"


def list_parts() -> dict[str, dict[str, list[str]]]:
    """For each job, its parts with the names of their settings."""
    jobs = {"cuts": CUTS, "features": FEATURES, "reducers": REDUCERS, "classifiers": CLASSIFIERS}
    return {job: {name: settings_of(parts[name]) for name in sorted(parts)} for job, parts in jobs.items()}


def as_toml(recipe: Recipe) -> str:
    """Without its name, so that a file of it is named after the file."""
    fields = recipe.model_dump(mode="json", exclude={"name"})
    return "".join(f"{key} = {_value(value)}\n" for key, value in fields.items())


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict) and len(value) > 1:
        return f"{{ {', '.join(f'{key} = {_value(each)}' for key, each in value.items())} }}"
    return json.dumps(value["part"] if isinstance(value, dict) else value, ensure_ascii=False)
