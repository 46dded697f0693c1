"""Options, exit codes and output that the commands share."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import date, datetime
from enum import IntEnum
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn

import typer
from typer import Option

import biofuse
from biofuse.errors import InputError


class Exit(IntEnum):
    """Named as the outcomes are."""

    ACCEPT = 0
    REJECT = 1
    ERROR = 2
    UNUSABLE = 3
    SPOOF = 4
    LOCKED = 5


GalleryOption = Annotated[
    str, Option("--gallery", "-g", envvar="BIOFUSE_GALLERY", help="A SQLite file or a PostgreSQL URL.")
]
ConfigOption = Annotated[Path | None, Option("--config", help="A TOML file of settings.")]
TargetOption = Annotated[float | None, Option(help="The false-match rate to allow; 0.001 unless set.")]
ProfileOption = Annotated[Path | None, Option(help="A profile from `biofuse fit`.")]
Opener = Callable[..., "biofuse.Verifier"]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
SimultaneousOption = Annotated[bool, Option("--simultaneous", help="The signals began together.")]
SupervisedOption = Annotated[
    bool, Option("--supervised", help="You saw the person give these samples: store even unusual ones.")
]


def settings(config: Path | None, **changes: Any) -> "biofuse.Config":
    from biofuse.config import as_config

    return as_config(config).with_changes(**changes)


class Reply(NamedTuple):
    """What a command prints with `--json`, what it prints without, and its exit code."""

    value: object
    lines: Sequence[str]
    code: Exit = Exit.ACCEPT

    def show(self, as_json: bool) -> NoReturn:
        if as_json:
            say_json(self.value)
        for line in () if as_json else self.lines:
            say(line)
        raise typer.Exit(self.code)


_ContextOption = Annotated[
    list[str] | None,
    Option("--context", metavar="NAME=VALUE", help="For the audit log; may be repeated."),
]
_OVERRULING: dict[str, Any] = {
    "target_fmr": TargetOption,
    "fusion": Annotated[str | None, Option(help="The rule that joins several modalities.")],
    "profile": ProfileOption,
}


def on_gallery(
    *overruling: str, create: bool = False, only_reads: bool = False
) -> Callable[[Callable[..., Reply]], Callable[..., None]]:
    """Gives a command `--gallery`, `--config`, `--context`, `--json`, and an option for each of `overruling`.

    Its first parameter receives a function that opens the `Verifier`, which is closed after the command.
    Unless it `only_reads`, it has made its change by the time it prints, and so cannot fail there.
    """

    def decorate(command: Callable[..., Reply]) -> Callable[..., None]:
        @wraps(command)
        def run(
            gallery: str, config: Path | None, about: list[str] | None, as_json: bool, **given: Any
        ) -> None:
            from biofuse.gallery.audit import in_context

            chosen = settings(config, **{name: given.pop(name) for name in overruling})
            with ExitStack() as opened, in_context(_context_of(about)):
                verifier = partial(biofuse.Verifier, config=chosen, create=create)
                reply = command(lambda place=gallery: opened.enter_context(verifier(place)), **given)
            try:
                reply.show(as_json)
            except OSError as error:  # as when the output goes to a full disk
                if only_reads:
                    raise
                with suppress(OSError):
                    say(f"The work is done. Printing its result failed: {error}", error=True)
            finally:
                _drop_unprintable()
            raise typer.Exit(reply.code)

        shared: list[tuple[str, Any, Any]] = [
            ("gallery", GalleryOption, "people.db"),
            ("config", ConfigOption, None),
            ("about", _ContextOption, None),
        ]
        shared += [*((name, _OVERRULING[name], None) for name in overruling), ("as_json", JsonOption, False)]
        added = [Parameter(n, Parameter.KEYWORD_ONLY, annotation=kind, default=d) for n, kind, d in shared]
        parameters = [*list(signature(command).parameters.values())[1:], *added]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _drop_unprintable() -> None:
    """Python would try to print it again as it exits, and exit with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()


def _context_of(words: list[str] | None) -> dict[str, str] | None:
    if not words:
        return None
    if not all("=" in word for word in words):
        raise InputError("--context takes a name and a value, as in: --context device=door-3")
    return dict(word.split("=", 1) for word in words)


def parse_moment(text: str | None) -> date | None:
    """None for "never" too."""
    if text is None or text == "never":
        return None
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(text)
    raise InputError(f"Give a time as 2031-12-31 or 2031-12-31T18:00+01:00, not {text!r:.60}.")


def plain_text(text: str) -> str:
    """With whatever would steer a terminal spelt out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def say(text: str, error: bool = False) -> None:
    typer.echo(plain_text(text), err=error)


def say_json(value: object) -> None:
    typer.echo(json.dumps(value, allow_nan=False))
