"""`biofuse plugins`: list the installed modalities, or start a new one."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from biofuse.cli.common import ConfigOption, JsonOption, Reply, settings
from biofuse.errors import BiofuseError

app = Typer(rich_markup_mode=None)
#: Each optional part of the contract, and the methods that supply it.
_OFFERS = {
    "quality": ["quality"],
    "vector": ["vector"],
    "liveness": ["liveness", "liveness_of_person"],
    "replay": ["mark"],
    "beat times": ["beat_times", "in_step"],
    "learning": ["learn"],
    "plot": ["plot"],
    "simulation": ["simulate"],
}


@app.callback(invoke_without_command=True)
def plugins(context: Context, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """List the installed modalities, what each offers, and why one failed to load."""
    if context.invoked_subcommand is not None:
        return
    from biofuse.plugin import CONTRACT_VERSION
    from biofuse.plugin.discovery import Modalities

    installed, options, lines = Modalities().entry_points, settings(config).options, []
    with redirect_stdout(sys.stderr):  # a plugin may print as it loads
        found = [_listed(each, named, options) for named in installed.values() for each in named]
    for each in found:
        state = "Calibrated." if each["calibrated"] else "Decides after `biofuse fit`, or in a large gallery."
        offers = f" Offers {', '.join(each['offers'])}." if each["offers"] else ""
        about = f"Takes {' or '.join(each['takes'])}. {state}{offers}"
        lines.append("{name}  ({package} {version}, {target})".format_map(each))
        lines.append(f"  NOT LOADED. {each['error']}" if each["error"] else f"  {about}")
    Reply({"contract": CONTRACT_VERSION, "plugins": found}, lines).show(as_json)


@app.command()
def new(
    name: Annotated[str, Argument(help="The modality's name, such as iris or palm_vein.")],
    out: Annotated[Path | None, Option(help="The folder to write.", show_default="biofuse-NAME")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a plugin package that installs and passes the conformance kit."""
    from biofuse.testing.scaffold import write_plugin

    name = name.replace("-", "_")
    folder = write_plugin(name, out)
    commands = [f"  cd {shlex.quote(str(folder))}", "  pip install -e . pytest", "  pytest"]
    lines = [f"Wrote {folder}. To install and test it:", *commands]
    Reply({"name": name, "folder": str(folder)}, lines).show(as_json)


def _listed(found: Any, namesakes: list[Any], options: Any) -> dict[str, Any]:
    """One entry point. Its `error` is None if it loaded."""
    from biofuse.plugin.discovery import load
    from biofuse.plugin.protocols import offers

    package, version = (None, None) if found.dist is None else (found.dist.name, found.dist.version)
    origin = {"name": found.name, "package": package, "version": version, "target": found.value}
    try:
        plugin = load(found, namesakes, options.get(found.name, {}))
    except BiofuseError as error:
        return dict(origin, error=str(error), model_id=None, takes=[], calibrated=False, offers=[])
    return origin | {
        "error": None,
        "model_id": plugin.model_id,
        "takes": [kind.__name__ for kind in plugin.sample_types],
        "calibrated": plugin.calibration is not None,
        "offers": [part for part, names in _OFFERS.items() if any(offers(plugin, each) for each in names)],
    }
