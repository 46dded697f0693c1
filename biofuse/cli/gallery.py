"""`biofuse gallery ...` and `biofuse unlock`."""

import os
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from biofuse.cli.common import (
    DEFAULT_GALLERY,
    ConfigOption,
    Exit,
    GalleryOption,
    JsonOption,
    ProfileOption,
    open_verifier,
    say,
    say_json,
)
from biofuse.errors import InputError

if TYPE_CHECKING:
    from biofuse.results import Copied

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Check, copy, re-key and fill a gallery.")

Subject = Annotated[str, typer.Argument(help="The person's name.")]
NewFile = Annotated[Path, typer.Argument(help="The file to write, which must not exist.")]


def unlock(
    subject: Subject,
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Clear a person's failed attempts, and any lockout."""
    with open_verifier(gallery, config) as verifier:
        verifier.unlock(subject)
    _report(as_json, {"unlocked": subject}, f"Unlocked {subject}.")


@app.command()
def check(
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Decrypt and cross-check everything. Exits 1 if anything is damaged."""
    with open_verifier(gallery, config, profile=profile) as verifier:
        health = verifier.gallery.check()
    _report(
        as_json,
        health.to_dict(),
        f"People: {health.people}. Faults: {len(health.faults)}.",
        *health.faults,
        *(
            f"{count} {name} templates are another model's. They work; `gallery rederive` updates them."
            for name, count in health.outdated.items()
        ),
        *(
            f"{count} people enrolled {name}, whose plugin is not installed. Install it to verify them."
            for name, count in health.uninstalled.items()
        ),
    )
    raise typer.Exit(Exit.ACCEPT if health else Exit.REJECT)


@app.command()
def backup(
    file: NewFile,
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a gallery, even one in use, to a SQLite file that opens with the same key."""
    with open_verifier(gallery, config) as verifier:
        _report_copy(as_json, verifier.gallery.backup(file), file)


@app.command()
def export(
    file: NewFile,
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write everyone to an encrypted text file, for `import`."""
    with open_verifier(gallery, config) as verifier:
        _report_copy(as_json, verifier.gallery.export_people(file), file)


@app.command("import")
def import_people(
    file: Annotated[Path, typer.Argument(help="A file from `export`.", exists=True, dir_okay=False)],
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add the people of an export. Its key is in BIOFUSE_IMPORT_KEY or FILE.key, or is the gallery's own."""
    with open_verifier(gallery, config, create=True, profile=profile) as verifier:
        copied = verifier.gallery.import_people(file, os.environ.get("BIOFUSE_IMPORT_KEY"))
    _report(
        as_json, copied.to_dict(), f"Imported: {copied.people}. Already enrolled, and kept: {copied.skipped}."
    )


@app.command()
def rotate_key(
    gallery: GalleryOption = DEFAULT_GALLERY, config: ConfigOption = None, as_json: JsonOption = False
) -> None:
    """Encrypt everything anew, under the key in BIOFUSE_NEW_KEY. A key file gets a random one without it."""
    with open_verifier(gallery, config) as verifier:
        verifier.gallery.rotate_key(os.environ.get("BIOFUSE_NEW_KEY"))
    advice = (
        "Set BIOFUSE_KEY to the new key."
        if "BIOFUSE_KEY" in os.environ
        else "The key file holds the new key."
    )
    _report(as_json, {"rotated": True}, f"Rotated. {advice} Earlier backups still need the old one.")


@app.command()
def new_key(as_json: JsonOption = False) -> None:
    """Print a random key, for BIOFUSE_KEY."""
    from biofuse.gallery import keys

    key = keys.new_key()
    _report(as_json, {"key": key}, key)


@app.command()
def enroll(
    manifest: Annotated[Path, typer.Argument(help="A manifest, as for `biofuse eval`.")],
    gallery: GalleryOption = DEFAULT_GALLERY,
    probes: Annotated[bool, typer.Option("--probes", help="Enrol from the probe rows too.")] = False,
    modalities: Annotated[str | None, typer.Option(help="Enrol only these, such as ecg,voice.")] = None,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Enrol a manifest's people, on all cores. Run it again to resume. Exits 3 if anyone was refused."""
    from biofuse.evaluation.protocol.manifest import read_manifest
    from biofuse.plugin.discovery import Modalities

    wanted = None if modalities is None else [name.strip() for name in modalities.split(",")]
    people: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    for row in read_manifest(manifest, Modalities().names(), wanted).rows:
        if row.role == "enroll" or (probes and row.role == "probe"):
            samples = people[row.subject]
            for name, source in row.sources.items():
                samples.setdefault(name, []).append(source)
    if not people:
        raise InputError(f"{manifest} has no row with the role enroll.")
    with open_verifier(gallery, config, create=True, profile=profile) as verifier:
        done = verifier.gallery.enroll_many(people)
    _report(
        as_json,
        done.to_dict(),
        *(f"Refused {name}: {reason}" for name, reason in done.refused.items()),
        f"Enrolled: {done.enrolled}. Already enrolled: {done.skipped}. Refused: {len(done.refused)}.",
    )
    raise typer.Exit(Exit.UNUSABLE if done.refused else Exit.ACCEPT)


@app.command()
def rederive(
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """After a change of model, store the new vectors, so that a large gallery opens quickly again."""
    with open_verifier(gallery, config, profile=profile) as verifier:
        people = verifier.gallery.rederive()
    _report(as_json, {"people": people}, f"People brought up to date: {people}.")


@app.command()
def status(
    subject: Subject,
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a person enrolled, their lockout and their pseudonym."""
    with open_verifier(gallery, config) as verifier:
        found = verifier.status(subject).to_dict()
    _report(as_json, found, *(f"{name}: {value}" for name, value in found.items()))


@app.command()
def rollback(
    subject: Subject,
    steps: Annotated[int | None, typer.Option(help="How many updates to undo; all unless set.")] = None,
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo a person's template updates."""
    with open_verifier(gallery, config, profile=profile) as verifier:
        undone = verifier.rollback(subject, steps)
    _report(as_json, {"undone": undone}, f"Updates undone: {undone}.")


@app.command()
def audit(
    subject: Annotated[str | None, typer.Argument(help="Show only this person's events.")] = None,
    gallery: GalleryOption = DEFAULT_GALLERY,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the audit log, oldest first."""
    with open_verifier(gallery, config) as verifier:
        events = verifier.gallery.audit(subject)
    if as_json:
        say_json({"events": [event.to_dict() for event in events]})
        return
    for event in events:
        moment = datetime.fromtimestamp(event.time, UTC).isoformat(timespec="seconds")
        say(f"{moment}  {event.pseudonym or '-':24}  {event.action} {event.outcome}")


def _report(as_json: bool, value: object, *lines: str) -> None:
    if as_json:
        say_json(value)
    else:
        for line in lines:
            say(line)


def _report_copy(as_json: bool, copied: "Copied", file: Path) -> None:
    key = (
        f"Its key is in {copied.key_file}: store that apart from it."
        if copied.key_file
        else "It has the same key."
    )
    _report(as_json, copied.to_dict(), f"People written to {file}: {copied.people}. {key}")
