"""`biofuse gallery ...` and `biofuse unlock`."""

import os
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from biofuse.cli import common
from biofuse.cli.common import Exit, JsonOption, Opener, Reply, on_gallery, parse_moment, say
from biofuse.cli.people import Subject
from biofuse.errors import InputError

if TYPE_CHECKING:
    from biofuse.results import Copied

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Check, copy, re-key and fill a gallery.")

NewFile = Annotated[Path, Argument(help="The file to write, which must not exist.")]


@on_gallery()
def unlock(opened: Opener, subject: Subject) -> Reply:
    """Clear a person's failed attempts, and any lockout."""
    opened().unlock(subject)
    return Reply({"unlocked": subject}, [f"Unlocked {subject}."])


@app.command()
@on_gallery("profile", only_reads=True)
def check(opened: Opener) -> Reply:
    """Decrypt and cross-check everything. Exits 1 if anything is damaged."""
    health = opened().gallery.check()
    lines = [f"People: {health.people}. Faults: {len(health.faults)}.", *health.faults]
    for name, count in health.outdated.items():
        advice = "They work, and `gallery rederive` updates them."
        lines.append(f"{count} {name} templates are of another model. {advice}")
    for name, count in health.uninstalled.items():
        lines.append(f"{count} people enrolled {name}, whose plugin is not installed. Install it.")
    return Reply(health.to_dict(), lines, Exit.ACCEPT if health else Exit.REJECT)


@app.command()
@on_gallery()
def backup(opened: Opener, file: NewFile) -> Reply:
    """Copy a gallery, even one in use, to a SQLite file that opens with the same key."""
    return _copied(opened().gallery.backup(file), file)


@app.command()
@on_gallery()
def export(opened: Opener, file: NewFile) -> Reply:
    """Write everyone to an encrypted text file, for `import`."""
    return _copied(opened().gallery.export_people(file), file)


@app.command("import")
@on_gallery("profile", create=True)
def import_people(
    opened: Opener,
    file: Annotated[Path, Argument(help="A file from `export`.", exists=True, dir_okay=False)],
    restore_deleted: Annotated[
        bool, Option("--restore-deleted", help="Import even those who were deleted from this gallery.")
    ] = False,
) -> Reply:
    """Add the people of an export. Its key is in BIOFUSE_IMPORT_KEY or FILE.key, or is the gallery's own."""
    key = os.environ.get("BIOFUSE_IMPORT_KEY")
    done = opened().gallery.import_people(file, key, restore_deleted=restore_deleted)
    lines = [f"Left out {name}, who was deleted; --restore-deleted overrules that." for name in done.deleted]
    lines.append(f"Imported: {done.people}. Already enrolled, and kept: {done.skipped}.")
    return Reply(done.to_dict(), lines)


@app.command()
@on_gallery()
def export_person(opened: Opener, subject: Subject, file: NewFile) -> Reply:
    """Write all that is stored of one person to a JSON file, which is not encrypted."""
    opened().gallery.export_person(subject, file)
    said = f"Wrote all that is stored of {subject} to {file}."
    return Reply({"subject": subject, "file": str(file)}, [said])


@app.command()
@on_gallery()
def expire(
    opened: Opener,
    subject: Subject,
    when: Annotated[str, Argument(help="The last valid day or moment, such as 2031-12-31; or never.")],
) -> Reply:
    """Set when a person's enrolment ends."""
    ends, verifier = parse_moment(when), opened()
    verifier.expire(subject, ends)
    found = verifier.status(subject)
    moment = "never" if found.expires is None else _moment(found.expires)
    return Reply(found.to_dict(), [f"The enrolment of {subject} ends: {moment}."])


@app.command()
@on_gallery()
def delete_expired(opened: Opener) -> Reply:
    """Erase everyone whose enrolment has ended."""
    names = opened().gallery.delete_expired()
    lines = [f"Deleted {name}." for name in names]
    return Reply({"deleted": names}, [*lines, f"People deleted: {len(names)}."])


@app.command()
@on_gallery()
def rotate_key(opened: Opener) -> Reply:
    """Encrypt everything anew, under the key in BIOFUSE_NEW_KEY. A key file gets a random one without it."""
    given = os.environ.get("BIOFUSE_NEW_KEY")
    opened().gallery.rotate_key(given)
    advice = "Set BIOFUSE_KEY to the new key: no file has it." if given else "The key file holds the new key."
    return Reply({"rotated": True}, [f"Rotated. {advice} Earlier backups still need the old one."])


@app.command()
def new_key(as_json: JsonOption = False) -> None:
    """Print a random key, for BIOFUSE_KEY."""
    from biofuse.gallery import keys

    key = keys.new_key()
    Reply({"key": key}, [key]).show(as_json)


@app.command()
@on_gallery("profile", create=True)
def enroll(
    opened: Opener,
    manifest: Annotated[Path, Argument(help="A manifest, as for `biofuse eval`.")],
    probes: Annotated[bool, Option("--probes", help="Enrol from the probe rows too.")] = False,
    modalities: Annotated[str | None, Option(help="Enrol only these, such as ecg,voice.")] = None,
    add: Annotated[bool, Option("--add", help="Add what those who are enrolled do not have yet.")] = False,
    supervised: common.SupervisedOption = False,
) -> Reply:
    """Enrol a manifest's people, on all cores. Run it again to resume. Exits 3 if anyone was refused."""
    from biofuse.evaluation.protocol.manifest import listed_names, read_manifest
    from biofuse.plugin.discovery import Modalities

    people: dict[str, dict[str, list[Any]]] = defaultdict(dict)
    listed = read_manifest(manifest, Modalities().names(), listed_names(modalities) or None)
    for row in listed.rows:
        if row.role == "enroll" or (probes and row.role == "probe"):
            samples = people[row.subject]
            for name, source in row.sources.items():
                samples.setdefault(name, []).append(source)
    if not people:
        raise InputError(f"{manifest} has no row with the role enroll.")
    for note in listed.notes:
        say(note, error=True)
    done = opened().gallery.enroll_many(people, add=add, supervised=supervised)
    lines = [f"Refused {name}: {reason}" for name, reason in done.refused.items()]
    for name, others in done.matches.items():
        lines.append(f"The samples of {name} also match {', '.join(others)}.")
    refused = len(done.refused)
    lines.append(f"Enrolled: {done.enrolled}. Already enrolled: {done.skipped}. Refused: {refused}.")
    return Reply(done.to_dict(), lines, Exit.UNUSABLE if done.refused else Exit.ACCEPT)


@app.command()
@on_gallery("profile")
def rederive(opened: Opener) -> Reply:
    """After a change of model, store the new vectors, so that a large gallery opens quickly again."""
    people = opened().gallery.rederive()
    return Reply({"people": people}, [f"People brought up to date: {people}."])


@app.command()
@on_gallery(only_reads=True)
def status(opened: Opener, subject: Subject) -> Reply:
    """Show what a person enrolled, their lockout and their pseudonym."""
    found = opened().status(subject).to_dict()
    return Reply(found, [f"{name}: {value}" for name, value in found.items()])


@app.command()
@on_gallery("profile")
def rollback(
    opened: Opener,
    subject: Subject,
    steps: Annotated[int | None, Option(help="How many updates to undo; all unless set.")] = None,
) -> Reply:
    """Undo a person's template updates."""
    undone = opened().rollback(subject, steps)
    return Reply({"undone": undone}, [f"Updates undone: {undone}."])


@app.command()
@on_gallery(only_reads=True)
def audit(
    opened: Opener,
    subject: Annotated[str | None, Argument(help="Show only their events.")] = None,
    since: Annotated[str | None, Option(help="From this day or moment, such as 2031-12-31.")] = None,
    until: Annotated[str | None, Option(help="Through this day, or before this moment.")] = None,
    limit: Annotated[int | None, Option(help="Show only the latest so many.")] = None,
) -> Reply:
    """Print the audit log, oldest first."""
    start, end = parse_moment(since), parse_moment(until)
    events = opened().gallery.audit(subject, since=start, until=end, limit=limit)
    lines = []
    for event in events:
        words = [_moment(event.time), f"{event.pseudonym or '-':24}", f"{event.action} {event.outcome}"]
        words += [f"{name}={value}" for name, value in event.context.items()]
        took = f"{event.duration:.3f} s" if event.duration else ""
        lines.append("  ".join(filter(None, [*words, event.code, "+".join(event.modalities), took])))
    return Reply({"events": [event.to_dict() for event in events]}, lines)


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _copied(copied: "Copied", file: Path) -> Reply:
    key = f"Its key is in {copied.key_file}: store that apart." if copied.key_file else "It has the same key."
    return Reply(copied.to_dict(), [f"People written to {file}: {copied.people}. {key}"])
