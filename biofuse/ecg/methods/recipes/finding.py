"""Turns whatever a user calls a method into recipes: a name, a file, a table or an estimator."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from inspect import isclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from pydantic import ValidationError
from sklearn.pipeline import Pipeline

from biofuse.ecg.methods import fiducial
from biofuse.ecg.methods.estimators import Feature
from biofuse.ecg.methods.nonfiducial import Autocorrelation, Chaos, LpcSpectrum, Mfcc, PhaseSpace
from biofuse.ecg.methods.recipes import own
from biofuse.ecg.methods.recipes.recipe import Recipe
from biofuse.ecg.methods.segments import MarkedFeature
from biofuse.errors import ConfigError, suggestion
from biofuse.io.text import printable, read_text


class Estimator(Protocol):
    """Anything that is fitted as scikit-learn's estimators are."""

    def fit(self, X: Any, y: Any, /) -> Any: ...


Method: TypeAlias = str | os.PathLike[str] | Recipe | Estimator
Methods: TypeAlias = Method | Iterable[Method] | Mapping[str, Any] | None

_FILES = ("fiducial", "nonfiducial", "classifiers", "recent")
_LARGEST_FILE = 1 << 20
_CLASS_NAME = re.compile(r"[\w.]+[.:][A-Z]\w*")
#: The cut that each kind of feature expects. Any other estimator gets beats from the P wave to the T wave.
_CUT_BEFORE: dict[type | tuple[type, ...], str] = {
    MarkedFeature: "marked-beats",
    fiducial.HighFrequency: "wideband-beats",
    (Autocorrelation, Chaos, LpcSpectrum, Mfcc, PhaseSpace): "windows",
}


@cache
def catalogue() -> Mapping[str, Recipe]:
    """The named recipes. They are written in the same format as a user's."""
    folder = Path(__file__).parent
    return {recipe.name: recipe for name in _FILES for recipe in _read(folder / f"{name}.toml")}


def find_recipes(wanted: Methods) -> list[Recipe]:
    """The recipes for one method, a list of methods, or a mapping from names to methods, in order.

    A method is a recipe's name, "all", a TOML file, a `Recipe` or its table, an estimator or pipeline, or a
    class's name such as "sklearn.svm.SVC". One string may list several. Any other raises `ConfigError`.
    """
    found: dict[str, Recipe] = {}
    for method in _listed(wanted):
        for recipe in _meant_by(method, found):
            if found.setdefault(recipe.name, recipe) != recipe:
                raise ConfigError(f"Two different recipes are named {recipe.name!r}. Rename one of them.")
    return list(found.values())


def _listed(wanted: object) -> list[object]:
    if isinstance(wanted, str) and not os.path.isfile(wanted):  # noqa: PTH113 - never raises
        return [word.strip() for word in wanted.split(",") if word.strip()]
    # A forest or a pipeline can be iterated over too, and so can a recipe.
    if isinstance(wanted, str | bytes | Mapping | Recipe) or own.is_estimator(wanted):
        return [wanted]
    if isinstance(wanted, Iterable):
        return [method for each in wanted for method in _listed(each)]
    return [] if wanted is None else [wanted]


def _meant_by(method: object, taken: Mapping[str, Recipe]) -> Iterable[Recipe]:
    if isinstance(method, Recipe):
        return [method]
    if isinstance(method, str):
        return _named(method)
    if isinstance(method, os.PathLike):
        return _read(Path(method))
    if isinstance(method, Mapping):
        if isinstance(method.get("features"), list | tuple):
            return [_recipe("The recipe", {"name": _unused("recipe", taken), **method})]
        return [_renamed(name, each) for name, each in method.items()]
    if isclass(method) and own.is_estimator(method):
        raise ConfigError(f"{method.__name__} is a class. Give an instance: {method.__name__}().")
    if own.is_estimator(method):
        return [_of_estimator(method, taken)]
    raise ConfigError(
        f"{printable(repr(method))} is not a method. Give a name, the path of a .toml file, a recipe,"
        " or an estimator with a fit method."
    )


def _named(word: str) -> Iterable[Recipe]:
    name = word.lower().replace("_", "-")
    if name.endswith(".toml"):
        return _read(Path(word))
    if name == "all":
        return catalogue().values()
    if _CLASS_NAME.fullmatch(word):
        recipe = _recipe(None, {"name": "class", "features": [_cut_for([])], "classifier": word})
        return [recipe.model_copy(update={"name": re.split("[.:]", word)[-1]})]
    if name not in catalogue():
        raise ConfigError(
            f"{printable(word)!r} is neither a method nor a .toml file.{suggestion(name, catalogue())}"
            " `biofuse methods` lists the methods."
        )
    return [catalogue()[name]]


def _renamed(name: object, method: Methods) -> Recipe:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise ConfigError(f"A method's name must be one line of text, which {printable(repr(name))} is not.")
    recipes = find_recipes(method)
    if len(recipes) != 1:
        raise ConfigError(f"The name {name!r} must stand for one method, not {len(recipes)}.")
    return recipes[0].model_copy(update={"name": name})


def _of_estimator(estimator: object, taken: Mapping[str, Recipe]) -> Recipe:
    """A pipeline is taken apart: its features see one lead at a time, and its reducers `train` rows."""
    steps = _flattened(estimator)
    name = _unused("+".join(type(step).__name__ for step in steps), taken)
    features = list(takewhile(lambda step: isinstance(step, Feature), steps))
    learners = steps[len(features) :]
    if not learners or (hasattr(learners[-1], "transform") and not own.classifies(learners[-1])):
        learners.append({"part": "template", "metric": "cosine"})
    # A search, a union or an ensemble may hold features. They stay inside, so each lead needs its own copy.
    inner = _features_within(steps[0]) if steps else []
    table = {
        "name": "estimator",
        "features": [[*_cut_for(features or inner), *features]],
        "reduce": learners[:-1],
        "classifier": learners[-1],
        "leads": "vote" if inner else "concatenate",
    }
    return _recipe(None, table).model_copy(update={"name": name or "template"})


def _flattened(estimator: Any) -> list[Any]:
    if type(estimator) is Pipeline:
        return [inner for _, step in estimator.steps for inner in _flattened(step)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]  # "passthrough"


def _features_within(estimator: Any) -> list[Feature]:
    own.as_table(estimator)  # explains an estimator whose settings cannot be read
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return [each for each in settings.values() if isinstance(each, Feature)]


def _cut_for(features: list[Feature]) -> list[str]:
    for kinds, cut in _CUT_BEFORE.items():
        if features and isinstance(features[0], kinds):
            return [cut]
    return ["beats"] if any(isinstance(step, fiducial.Span) for step in features) else ["beats", "span"]


def _unused(name: str, taken: Mapping[str, Recipe]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in names if each not in taken)


def _read(path: Path) -> list[Recipe]:
    """A table for each recipe, or else one recipe that is named after the file."""
    try:
        tables = tomllib.loads(read_text(path, _LARGEST_FILE))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    if not tables or not all(isinstance(table, dict) for table in tables.values()):
        tables = {path.stem.replace(" ", "-"): tables}
    return [_recipe(path, {"name": name} | table) for name, table in tables.items()]


def _recipe(source: object, table: Mapping[str, Any]) -> Recipe:
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        if source is not None:
            message = f"{source}, {'.'.join(map(str, [table['name'], *fault['loc']]))}: {message}"
        raise ConfigError(printable(message, 2000)) from None
