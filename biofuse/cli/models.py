"""`biofuse models`: list the pretrained models, or download one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from biofuse.cli.common import JsonOption, Reply
from biofuse.errors import InputError

if TYPE_CHECKING:
    from biofuse.plugin import Pretrained

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def models(context: Context, as_json: JsonOption = False) -> None:
    """List the pretrained models that can be downloaded, and those that have been."""
    if context.invoked_subcommand is None:
        _listing(_declared()).show(as_json)


@app.command()
def get(
    name: Annotated[str, Argument(help="The modality, such as voice.")],
    folder: Annotated[
        Path | None, Option(help="Keep it here from now on.", show_default="the user's cache")
    ] = None,
    mirror: Annotated[str | None, Option(help="Download from a copy of the publisher's folder.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Download a modality's pretrained model and check it. It is then used without a setting."""
    from biofuse.evaluation.datasets.download import fetching, save

    if (model := (declared := _declared()).get(name)) is None:
        raise InputError(f"{name!r} has no model to download. These have: {', '.join(declared)}.")
    place = (folder or model.path.parent).absolute()
    with fetching(mirror or model.folder_url, place, {model.file: f"sha256:{model.sha256}"}) as store:
        store.fetch(model.file, downloader=save)
        if folder:
            model.folder_note.parent.mkdir(parents=True, exist_ok=True)
            model.folder_note.write_bytes(os.fsencode(place))
    found = _listing({name: model})
    advice = "Restart what is running, and run `biofuse gallery rederive` on each gallery with this trait."
    found._replace(lines=[*found.lines, advice]).show(as_json)


def _declared() -> dict[str, "Pretrained"]:
    """From the plugins' classes, so that a damaged file or a missing extra hides none."""
    from biofuse.plugin.discovery import Modalities

    found = {}
    for name, (origin, *_) in Modalities().entry_points.items():
        try:
            found[name] = origin.load().pretrained
        except (Exception, SystemExit):  # `biofuse plugins` says why
            continue
    return {name: model for name, model in found.items() if model}


def _listing(declared: dict[str, "Pretrained"]) -> Reply:
    rows, lines = [], []
    for name, model in declared.items():
        path = str(model.path) if model.is_downloaded else None
        rows.append({"name": name, "title": model.title, "megabytes": model.megabytes, "path": path})
        state = f"In use: {path}" if path else f"Not downloaded. Run: biofuse models get {name}"
        lines += [f"{name}  {model.title}, {model.megabytes} MB", f"  {state}"]
    return Reply({"models": rows}, lines)
