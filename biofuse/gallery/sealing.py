"""A person to their sealed rows and back. Whatever was altered, moved or removed raises."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from biofuse.errors import DamagedRecordError
from biofuse.gallery.keys import Cipher
from biofuse.gallery.records import Kind, Person, Ring, Rings, StoredTemplate, label
from biofuse.gallery.sql.database import Database
from biofuse.gallery.sql.schema import COHORT, MARKS, PEOPLE, TEMPLATES, VECTORS
from biofuse.gallery.sql.statements import DELETE_MODALITY, FORGET_MARKS, INSERT
from biofuse.plugin.codec import decode, encode

_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Head(NamedTuple):
    """It lists the person's other rows, so none can be taken away or swapped for an older one unseen."""

    name: str
    stamps: Mapping[str, int]
    #: Modality, kind, first serial number and count.
    spans: Sequence[tuple[str, Kind, int, int]]
    failures: tuple[int, float]


def seal_head(person: Person) -> bytes:
    stamps = {modality: template.stamp for modality, template in person.templates.items()}
    spans = [(*place, ring.first, len(ring.marks)) for place, ring in person.rings.items()]
    plain = _compact((person.name, stamps, spans, person.failures)).encode()
    return person.cipher.seal(plain, label(PEOPLE.name, person.tag))


def write_marks(database: Database, person: Person, rings: Rings) -> None:
    """Only those that `person` does not have yet."""
    for (modality, kind), ring in rings.items():
        before = person.rings.get((modality, kind), Ring())
        place = {"person": person.number, "modality": modality, "kind": kind}
        if ring.first > before.first:
            database.run(FORGET_MARKS, first=ring.first, **place)
        for serial in range(max(ring.first, before.first + len(before.marks)), ring.first + len(ring.marks)):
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
            if template.in_cohort:
                database.run(INSERT[COHORT], **place)


def open_head(cipher: Cipher, tag: bytes, sealed: bytes) -> Head:
    return Head(*json.loads(_opened(cipher, sealed, "record", PEOPLE.name, tag).decode()))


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
        plain = _opened(
            cipher, found[modality, stamp], f"{modality} template", TEMPLATES.name, modality, stamp
        )
        templates[modality] = known.get(stamp) or StoredTemplate.from_bytes(plain, stamp)
    return templates


def open_rings(cipher: Cipher, head: Head, rows: Iterable[Sequence[Any]], earlier: Person | None) -> Rings:
    found = {(modality, kind, serial): sealed for modality, kind, serial, sealed in rows}
    rings = {}
    for modality, kind, first, count in head.spans:
        before = Ring() if earlier is None else earlier.rings.get((modality, kind), Ring())
        known = dict(enumerate(before.marks, before.first))
        marks = []
        for serial in range(first, first + count):
            place = (modality, kind, serial)
            if serial not in known or place not in found:
                plain = _opened(cipher, found.get(place, b""), "replay history", MARKS.name, *place)
                known[serial] = decode(plain)[0]
            marks.append(known[serial])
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
