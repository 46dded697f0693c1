"""A backup is the whole gallery as a SQLite file. An export is its people as text, to merge elsewhere."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from biofuse.errors import DamagedRecordError, GalleryError
from biofuse.gallery.audit import Entry
from biofuse.gallery.files import file_errors, new_files, private_file
from biofuse.gallery.keys import Cipher, Keyring, KeySource, key_file, read_key, write_key
from biofuse.gallery.records import Access, NewMark, Person, StoredTemplate, label, new_stamp
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.backends import Sqlite
from biofuse.gallery.sql.opening import create_tables
from biofuse.gallery.sql.schema import TABLES
from biofuse.gallery.store import Store
from biofuse.plugin import Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.codec import decode, encode
from biofuse.results import Copied

EXPORT_FORMAT = 2
_LONGEST_HEADER = 4096
#: A list of numbers reads better on one line than on thousands.
_BEFORE_A_NUMBER = re.compile(r"\n +(?=[-\d])")


def backup(store: Store, path: Path) -> Copied:
    source = store.database
    with _copy(store, path) as unfinished, closing(Sqlite(unfinished.resolve(), 1)) as target:
        target.rows("PRAGMA journal_mode=OFF")  # an unfinished copy is never opened again
        with store.snapshot(), target.writing():
            create_tables(target)
            for table in TABLES.tables.values():
                names = table.c.keys()
                for row in source.all_rows(table):
                    target.run(statements.INSERT[table], **dict(zip(names, row, strict=True)))
            people = target.rows(statements.COUNT_PEOPLE, start=0, stop=store.blocks().stop)[0][0]
    return _copied(store, path, people)


def export_people(store: Store, path: Path) -> Copied:
    """A line of JSON, a numbered and sealed line for each person, and a sealed line that marks the end."""
    people = 0
    with _copy(store, path) as unfinished, unfinished.open("wb") as file, store.snapshot():
        keyring = Keyring.create(store.keys.first_key())
        cipher = keyring.cipher(b"export")
        header = {"biofuse_export": EXPORT_FORMAT, "keyring": keyring.locked.hex()}
        file.write(json.dumps(header).encode() + b"\n")
        for row in store.heads():
            try:
                person = store.person_of(*row)
            except DamagedRecordError:
                raise GalleryError(
                    "The gallery holds a damaged record. `biofuse gallery check` names it."
                ) from None
            file.write(base64.b64encode(cipher.seal(_pack(person), label("person", people))) + b"\n")
            people += 1
        file.write(base64.b64encode(cipher.seal(b"", label("person", people))) + b"\n")
    return _copied(store, path, people)


def import_people(
    store: Store,
    path: Path,
    key: str | bytes | None,
    restore_deleted: bool,
    modalities: Callable[[str], CheckedModality | None],
) -> Copied:
    """All or nothing. People who are already enrolled stay as they are."""
    people, skipped, deleted = 0, 0, []
    with file_errors(path), path.open("rb") as file, store.changing():
        if key is None:
            key = key_file(path).read_bytes() if key_file(path).exists() else store.keys.key
        for about, parts in _records(file, _cipher(file, path, key), path):
            if store.find(about["name"]) is not None:
                skipped += 1
                continue
            if not restore_deleted and store.was_deleted(about["name"]):
                deleted.append(about["name"])
                continue
            templates = {
                name: StoredTemplate.from_bytes(next(parts), new_stamp()).under(modalities(name))
                for name in about["modalities"]
            }
            rings = [(name, kind, decode(next(parts))) for name, kind in about["rings"]]
            marks = [NewMark(name, kind, mark, len(ring)) for name, kind, ring in rings for mark in ring]
            access = Access.from_json(*about.get("access") or [about["failures"]])
            imported = Entry("enroll", "imported", None, templates)
            store.save(store.add(about["name"]), [imported], access, marks, templates)
            people += 1
    return Copied(people=people, skipped=skipped, deleted=tuple(deleted))


def readable(person: Person) -> dict[str, Any]:
    """A person's templates and replay marks as plain lists and numbers."""

    def plain(captures: Iterable[Features]) -> list[dict[str, Any]]:
        return [{name: _listed(array) for name, array in features.items()} for features in captures]

    return {
        modality: {
            "model": template.model_id,
            "enrolled": plain(template.captures),
            "updates": plain(update.features for update in template.updates),
            "replay_marks": {
                kind: plain(ring.marks) for (name, kind), ring in person.rings.items() if name == modality
            },
        }
        for modality, template in person.templates.items()
    }


def _listed(array: np.ndarray) -> Any:
    """With None for what JSON has no number for."""
    listed = array.astype(object)
    listed[~np.isfinite(array)] = None
    return listed.tolist()


def write_json(path: Path, value: object) -> None:
    indented = json.dumps(value, indent=1, ensure_ascii=False)
    with private_file(path) as unfinished:
        unfinished.write_text(_BEFORE_A_NUMBER.sub(" ", indented), "utf-8", "backslashreplace")


def _pack(person: Person) -> bytes:
    parts = [template.to_bytes() for template in person.templates.values()]
    parts += [encode(ring.marks) for ring in person.rings.values()]
    about = {
        "name": person.name,
        "access": person.access[:-1],
        "modalities": list(person.templates),
        "rings": list(person.rings),
        "sizes": list(map(len, parts)),
    }
    return b"".join([json.dumps(about).encode(), b"\n", *parts])


def _cipher(file: BinaryIO, path: Path, key: str | bytes | None) -> Cipher:
    try:
        header = json.loads(file.readline(_LONGEST_HEADER))
        if header["biofuse_export"] > EXPORT_FORMAT:
            raise GalleryError(f"{path} was exported by a newer biofuse. Upgrade to import it.")
        locked = bytes.fromhex(header["keyring"])
    except (ValueError, TypeError, LookupError, RecursionError):
        raise GalleryError(
            f"{path} is not from `biofuse gallery export`. A backup is opened, not imported."
        ) from None
    return KeySource(key, None, f"the export {path}").unlock(locked).cipher(b"export")


def _records(file: BinaryIO, cipher: Cipher, path: Path) -> Iterator[tuple[Any, Iterator[bytes]]]:
    for number in count():
        try:
            plain = cipher.open(base64.b64decode(file.readline()), label("person", number))
        except ValueError:
            plain = None
        if plain is None:
            raise GalleryError(f"{path} is cut short or altered at line {number + 2}. Nothing was imported.")
        if not plain:
            return
        header, _, body = plain.partition(b"\n")
        about, parts = json.loads(header), []
        for size in about["sizes"]:
            parts.append(body[:size])
            body = body[size:]
        yield about, iter(parts)


@contextmanager
def _copy(store: Store, path: Path) -> Iterator[Path]:
    """A key that biofuse keeps is lost at the next rotation, so it is copied too, and appears first."""
    beside = key_file(path)
    is_there = read_key(beside) == store.keys.first_key()  # as after a try that was killed
    with new_files(path, *([] if is_there else [beside])), private_file(path) as unfinished:
        yield unfinished
        if not store.keys.is_given:
            write_key(beside, store.keys.first_key())


def _copied(store: Store, path: Path, people: int) -> Copied:
    return Copied(people=people, key_file=None if store.keys.is_given else str(key_file(path)))
