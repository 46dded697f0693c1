"""The list of commands, and how errors end a run."""

import atexit
import gc
import io
import sys
import traceback
from typing import Annotated

import typer

from biofuse.cli import dataset, demo, evaluate, gallery, inspect, link, models, people, plugins
from biofuse.cli.common import Exit, say, say_json
from biofuse.cli.samples import TAKES_SAMPLES
from biofuse.errors import BiofuseError, SpoofError, UnusableSampleError

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command()(demo.demo)
for command in (people.enroll, people.verify, people.attempt, people.identify, people.liveness, link.compare):
    app.command(**TAKES_SAMPLES)(command)
app.command()(link.link)
app.command("list")(people.list_people)
app.command()(people.delete)
app.command()(people.remove)
app.command()(gallery.unlock)
app.add_typer(gallery.app, name="gallery")
app.command()(inspect.inspect)
app.command("eval")(evaluate.evaluate)
for tool in (evaluate.fit, evaluate.train, evaluate.methods, evaluate.pair, dataset.dataset):
    app.command()(tool)
app.add_typer(models.app, name="models")
app.add_typer(plugins.app, name="plugins")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"biofuse {version('biofuse')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Recognise people by their ECG, alone or fused with fingerprint, voice or heart sound."""


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Most of a command's time goes on imports, whose objects the collector would search again and again.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that its encoding lacks must not end the run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="biofuse")
    except BiofuseError as error:
        if "--json" in arguments:
            say_json({"error": type(error).__name__, "message": str(error)})
        say(f"Error: {error}", error=True)
        unusable, spoof = isinstance(error, UnusableSampleError), isinstance(error, SpoofError)
        sys.exit(Exit.UNUSABLE if unusable else Exit.SPOOF if spoof else Exit.ERROR)
    except Exception:
        # Python would exit with 1, which here means a reject.
        traceback.print_exc()
        sys.exit(Exit.ERROR)
