"""A person to their sealed rows and back. Whatever was altered, moved or removed raises."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from biofuse.errors import DamagedRecordError
from biofuse.gallery import records
from biofuse.gallery.keys import Cipher
from biofuse.gallery.records import NO_MARKS, Access, Person, Ring, Rings, StoredTemplate, label
from biofuse.gallery.sql.database import Database
from biofuse.gallery.sql.schema import ATTEMPTS, MARKS, PEOPLE, TEMPLATES, VECTORS
from biofuse.gallery.sql.statements import DELETE_MODALITY, FORGET_ATTEMPT, FORGET_MARKS, INSERT, MARKS_FROM
from biofuse.plugin.codec import decode, encode

_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Head(NamedTuple):
    """It lists the person's other rows, so none can be taken away or swapped for an older one unseen."""

    name: str
    stamps: Mapping[str, int]
    #: Modality, kind, first serial number and count.
    spans: Sequence[tuple[str, records.Kind, int, int]]
    access: Access
    attempts: Mapping[str, Sequence[int]]


def seal_head(person: Person) -> bytes:
    stamps = {modality: template.stamp for modality, template in person.templates.items()}
    spans = [(*place, ring.first, len(ring.marks)) for place, ring in person.rings.items()]
    failures, *others, timers = person.access
    # The format has no place for timers, so they stand among the attempts, at a step that no attempt has.
    timed = {**person.attempts, **{name: (0, time) for name, time in timers.items()}}
    plain = _compact((person.name, stamps, spans, failures, others, timed)).encode()
    return person.cipher.seal(plain, label(PEOPLE.name, person.tag))


def write_attempts(
    database: Database, person: Person, kept: Collection[str], new: records.AttemptRow | None
) -> None:
    for key in person.attempts:
        if key not in kept or (new and key == new.key):
            database.run(FORGET_ATTEMPT, person=person.number, attempt=key)
    if new is not None and new.state:
        sealed = person.cipher.seal(new.state, label(ATTEMPTS.name, new.key, new.step, new.ends))
        place = {"person": person.number, "attempt": new.key, "step": new.step, "ends": new.ends}
        database.run(INSERT[ATTEMPTS], sealed=sealed, **place)


def write_marks(database: Database, person: Person, rings: Rings) -> None:
    """Only those that `person` does not have yet."""
    for modality, kind in person.rings.keys() - rings.keys():
        database.run(FORGET_MARKS, first=1 << 62, person=person.number, modality=modality, kind=kind)
    for (modality, kind), ring in rings.items():
        before = person.rings.get((modality, kind), NO_MARKS)
        if ring is before:
            continue
        place = {"person": person.number, "modality": modality, "kind": kind}
        if ring.first > before.first:
            database.run(FORGET_MARKS, first=ring.first, **place)
        for serial in range(max(ring.first, before.stop), ring.stop):
            plain = encode([ring.marks[serial - ring.first]])
            sealed = person.cipher.seal(plain, label(MARKS.name, modality, kind, serial))
            database.run(INSERT[MARKS], serial=serial, sealed=sealed, **place)


def write_templates(
    database: Database,
    person: Person,
    templates: Mapping[str, StoredTemplate],
    entry: Callable[[str, StoredTemplate], bytes],
) -> None:
    """Only those that differ from the person's."""
    for modality, before in person.templates.items():
        if templates.get(modality) is not before:
            for statement in DELETE_MODALITY.values():
                database.run(statement, person=person.number, modality=modality)
    for modality, template in templates.items():
        if person.templates.get(modality) is not template:
            place = {"person": person.number, "modality": modality}
            sealed = person.cipher.seal(template.to_bytes(), label(TEMPLATES.name, modality, template.stamp))
            database.run(INSERT[TEMPLATES], stamp=template.stamp, sealed=sealed, **place)
            sealed = person.cipher.seal(entry(modality, template), label(VECTORS.name, modality))
            database.run(INSERT[VECTORS], sealed=sealed, **place)


def open_head(cipher: Cipher, tag: bytes, sealed: bytes) -> Head:
    plain = _opened(cipher, sealed, "record", PEOPLE.name, tag)
    name, stamps, spans, failures, *since_format_2 = json.loads(plain.decode())
    others, timed = since_format_2 or ((), {})
    timers = {key: time for key, (step, time) in timed.items() if not step}
    attempts = {key: place for key, place in timed.items() if key not in timers}
    return Head(name, stamps, spans, Access.from_json(failures, *others)._replace(timers=timers), attempts)


def open_attempt(person: Person, key: str, sealed: bytes) -> bytes:
    return _opened(person.cipher, sealed, "attempt", ATTEMPTS.name, key, *person.attempts[key])


def open_templates(
    cipher: Cipher, head: Head, rows: Iterable[Sequence[Any]], earlier: Person | None = None
) -> dict[str, StoredTemplate]:
    """`earlier` spares decoding what has not changed."""
    known = {} if earlier is None else {template.stamp: template for template in earlier.templates.values()}
    found = {(modality, stamp): sealed for modality, stamp, sealed in rows}
    if found.keys() != set(head.stamps.items()):
        raise _damage("list of templates")
    templates = {}
    for modality, stamp in head.stamps.items():
        sealed = found[modality, stamp]
        plain = _opened(cipher, sealed, f"{modality} template", TEMPLATES.name, modality, stamp)
        templates[modality] = known.get(stamp) or StoredTemplate.from_bytes(plain, stamp)
    return templates


def read_rings(database: Database, number: int, cipher: Cipher, head: Head, earlier: Person | None) -> Rings:
    """Marks may be large, so those that `earlier` holds are not read again."""
    rings = {}
    for modality, kind, first, count in head.spans:
        known = NO_MARKS if earlier is None else earlier.rings.get((modality, kind), NO_MARKS)
        marks = list(known.marks[first - known.first :][:count]) if known.first <= first else []
        if unread := range(first + len(marks), first + count):
            place = {"person": number, "modality": modality, "kind": kind}
            found = dict(database.rows(MARKS_FROM, first=unread.start, **place))
            for serial in unread:
                sealed = found.get(serial, b"")
                marks += decode(_opened(cipher, sealed, "replay history", MARKS.name, modality, kind, serial))
        rings[modality, kind] = Ring(first, tuple(marks))
    return rings


def _opened(cipher: Cipher, sealed: bytes, what: str, *place: Any) -> bytes:
    plain = cipher.open(sealed, label(*place))
    if plain is None:
        raise _damage(what)
    return plain


def _damage(what: str) -> DamagedRecordError:
    return DamagedRecordError(
        f"This person's stored {what} has been altered or damaged, so they cannot be recognised."
        " Restore a backup, or delete them and enrol them again."
    )
