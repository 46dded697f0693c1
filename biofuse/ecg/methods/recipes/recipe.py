"""One method, as data."""

import json
import re
import tomllib
from collections.abc import Iterator
from inspect import Parameter, isclass, signature
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zlib import crc32

from pydantic import BaseModel, ConfigDict, Field, ModelWrapValidatorHandler, model_validator

from biofuse.ecg.methods.recipes import own
from biofuse.ecg.methods.recipes.parts import CLASSIFIERS, CUTS, FEATURES, REDUCERS, Parts, settings_of
from biofuse.errors import nearest_or_all

PAPERS: dict[str, str] = tomllib.loads(Path(__file__).with_name("papers.toml").read_text(encoding="utf-8"))
#: These keep a number for every person at every node or round, so their cost grows as the people squared.
_QUADRATIC, _MOST_PEOPLE = {"random-forest", "extra-trees", "adaboost", "out-of-fold", "lightgbm", "svm"}, 400
#: Steps that learn about the enrolled people themselves, so `train` rows cannot stand in for them.
_CLOSED_SET = ("out-of-fold", "nearest-umap", ".OutOfFold", ".NearestUmap")


class Step(BaseModel):
    """A part's name, a table with `part` and that part's settings, or an estimator.

    A name with a dot or a colon in it is an importable class, such as "sklearn.svm.SVC".
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    part: str
    _estimator: Any = None

    @model_validator(mode="wrap")
    @classmethod
    def _from_any(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not own.is_estimator(given):
            return validate({"part": given} if isinstance(given, str) else given)
        if isclass(given):
            raise ValueError(f"{given.__name__} is a class. Give an instance: {given.__name__}().")
        step = validate(own.as_table(given))
        step._estimator = given
        return step

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords for the part."""
        return dict(self.model_extra or {})

    @property
    def is_own(self) -> bool:
        """Whether it is the user's estimator or class, and not one of the named parts."""
        return "." in self.part or ":" in self.part

    def build(self, parts: Parts, seed: int = 0) -> Any:
        """A new, unfitted part. It takes `seed` unless it was given a seed of its own."""
        if not self.is_own:
            seeding = {"random_state": seed} if "random_state" in settings_of(parts[self.part]) else {}
            return parts[self.part](**seeding | self.settings)
        if self._estimator is not None:
            return own.fresh(self._estimator, seed)
        settings = {name: _built(value) for name, value in self.settings.items()}
        return own.fresh(own.imported(self.part)(**settings), seed)

    def check(self, parts: Parts, job: str) -> None:
        """Raise `ValueError` unless it can do this job, with these settings."""
        if self.is_own and parts is not CUTS:
            self._check_own(parts, job)
        elif self.part in parts:
            self._check_settings(settings_of(parts[self.part]))
        else:
            raise ValueError(f"{self.part!r} is not {job}.{nearest_or_all(self.part, parts)}")

    def _check_own(self, parts: Parts, job: str) -> None:
        if self._estimator is None:
            known = signature(own.imported(self.part)).parameters
            if all(each.kind is not Parameter.VAR_KEYWORD for each in known.values()):
                self._check_settings(list(known))
        try:
            built = self.build(parts)
        except (TypeError, AttributeError, RuntimeError) as error:
            raise ValueError(f"{self.part} cannot be built: {error}") from None
        if parts is not CLASSIFIERS:
            if not hasattr(built, "transform"):
                raise ValueError(f"{self.part} is not {job}: it has no transform method for new rows.")
        elif not (own.classifies(built) or own.models_one_person(built)):
            raise ValueError(
                f"{self.part} is not {job}. Give one that learns labels and has predict, predict_proba or"
                " decision_function, or a one-class model with score_samples."
            )

    def _check_settings(self, known: list[str]) -> None:
        for name in self.settings.keys() - known:
            raise ValueError(f"{self.part} has no setting {name!r}. It has {', '.join(known) or 'none'}.")


def _built(setting: Any) -> Any:
    """Among a class's settings, a table with a `part` is an estimator too."""
    if isinstance(setting, list):
        return tuple(map(_built, setting)) if _is_named_part(setting) else list(map(_built, setting))
    if isinstance(setting, dict) and "part" in setting:
        settings = {name: _built(value) for name, value in setting.items() if name != "part"}
        return own.imported(setting["part"])(**settings)
    return setting


def _is_named_part(setting: list[Any]) -> bool:
    """scikit-learn's ensembles want each of theirs as a tuple, which TOML cannot write."""
    return [type(each) for each in setting] == [str, dict]


class Recipe(BaseModel):
    """Cut and describe a record, reduce the features, and classify them. docs/methods.md gives the keys."""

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
    def citation(self) -> str:
        """`paper`, with a short name spelt out in full."""
        return re.sub(r"[\w-]+", lambda word: PAPERS.get(word[0], word[0]), self.paper)

    @property
    def features_id(self) -> int:
        """Equal for recipes that store the same features."""
        return crc32(f"{self.model_dump_json(include={'features'})}{self.leads == 'first'}".encode())

    @property
    def general_steps(self) -> int:
        """How many of the first reducers could learn from any people, not only from those who enrol."""
        return [*(step.part.endswith(_CLOSED_SET) for step in self.reduce), True].index(True)

    @property
    def needs_global_seed(self) -> bool:
        """Whether any step runs the user's own code, which may draw from the global generators."""
        estimators = (step.build(parts) for step, parts, _ in self._steps() if step.is_own)
        return not all(map(own.takes_its_seed, estimators))

    @property
    def is_random(self) -> bool:
        """Whether another seed could change its scores."""
        steps = self._steps()
        return any(step.is_own or "random_state" in settings_of(parts[step.part]) for step, parts, _ in steps)

    def record(self) -> dict[str, Any]:
        """The recipe as JSON can hold it, with each estimator as its class and settings."""
        return dict(own.as_table(self.model_dump() | {"paper": self.citation}))

    @property
    def most_people(self) -> int | None:
        """The largest gallery that its parts can hold, if they have a limit."""
        return _MOST_PEOPLE if any(step.part in _QUADRATIC for step, *_ in self._steps()) else None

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
    source = f"# {' '.join(recipe.citation.split())}\n" if recipe.paper else ""
    return source + "".join(f"{key} = {_value(value)}\n" for key, value in fields.items())


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict) and value.keys() != {"part"}:
        return f"{{ {', '.join(f'{key} = {_value(each)}' for key, each in value.items())} }}"
    return json.dumps(value["part"] if isinstance(value, dict) else value, ensure_ascii=False)
