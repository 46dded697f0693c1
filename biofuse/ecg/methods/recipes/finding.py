"""Finds recipes by name or in a user's file. The named ones are written in the same format."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from biofuse.ecg.methods.recipes.recipe import Recipe
from biofuse.errors import ConfigError, suggestion
from biofuse.io.text import printable, read_text

_FILES = ("fiducial", "nonfiducial", "classifiers", "recent")
_LARGEST_FILE = 1 << 20


@cache
def catalogue() -> Mapping[str, Recipe]:
    folder = Path(__file__).parent
    return {recipe.name: recipe for name in _FILES for recipe in _read(folder / f"{name}.toml")}


def find_recipes(wanted: Iterable[str]) -> list[Recipe]:
    """Each word is a recipe's name, "all", or the path of a TOML file."""
    found: dict[str, Recipe] = {}
    for word in wanted:
        for recipe in _meant_by(word):
            if found.setdefault(recipe.name, recipe) != recipe:
                raise ConfigError(
                    f"Two different recipes are named {recipe.name!r}. Rename the one in your file."
                )
    return list(found.values())


def _meant_by(word: str) -> Iterable[Recipe]:
    name = word.lower().replace("_", "-")
    if name.endswith(".toml"):
        return _read(Path(word))
    if name == "all":
        return catalogue().values()
    if name not in catalogue():
        raise ConfigError(
            f"{printable(word)!r} is neither a method nor a .toml file.{suggestion(name, catalogue())}"
            " `biofuse methods` lists the methods."
        )
    return [catalogue()[name]]


def _read(path: Path) -> list[Recipe]:
    """A table for each recipe, or else one recipe that is named after the file."""
    try:
        tables = tomllib.loads(read_text(path, _LARGEST_FILE))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    if not tables or not all(isinstance(table, dict) for table in tables.values()):
        tables = {path.stem.replace(" ", "-"): tables}
    return [_recipe(path, {"name": name} | table) for name, table in tables.items()]


def _recipe(path: Path, table: dict[str, object]) -> Recipe:
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, [table["name"], *fault["loc"]]))
        raise ConfigError(
            printable(f"{path}, {place}: {fault['msg'].removeprefix('Value error, ')}", 2000)
        ) from None
