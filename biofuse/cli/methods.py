"""`biofuse methods`: the published ECG methods."""

from typing import Annotated

import typer

from biofuse.cli.common import JsonOption, say, say_json


def methods(
    name: Annotated[
        str | None, typer.Argument(help="Print this method's recipe, to start your own from.")
    ] = None,
    parts: Annotated[bool, typer.Option("--parts", help="List the parts that recipes are made of.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the published ECG methods that `eval --method` and a Verifier can run."""
    from biofuse.ecg.methods.recipes import as_toml, catalogue, find_recipes, list_parts

    if parts:
        if as_json:
            say_json(list_parts())
            return
        for job, named in list_parts().items():
            say(f"{job}:")
            for part, settings in named.items():
                say(f"  {part:26}{', '.join(settings)}".rstrip())
        return
    recipes = find_recipes([name]) if name else list(catalogue().values())
    if as_json:
        say_json([recipe.model_dump(mode="json") for recipe in recipes])
    elif name:
        for line in "\n".join(map(as_toml, recipes)).splitlines():
            say(line)
    else:
        for recipe in recipes:
            say(f"{recipe.name:21}{recipe.summary} ({recipe.paper})")
