"""Every query that the gallery runs in everyday use."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import bindparam as given

from biofuse.gallery.keys import SALT_BYTES
from biofuse.gallery.sql import schema
from biofuse.gallery.sql.schema import ATTEMPTS, AUDIT, CHANGES, GALLERY, MARKS, PEOPLE, SALTS, TEMPLATES


def _where(table: sql.Table, *columns: str) -> sql.ColumnElement[bool]:
    return sql.and_(*(table.c[name] == given(name) for name in columns))


def _in_range(table: sql.Table) -> sql.ColumnElement[bool]:
    return sql.and_(table.c.person >= given("start"), table.c.person < given("stop"))


def _salted(table: sql.Table, *columns: Any) -> Any:
    """The person, their salt, and then the columns."""
    joined = table.join(SALTS, SALTS.c.person == table.c.person)
    return sql.select(table.c.person, SALTS.c.salt, *columns).select_from(joined)


def insert(table: sql.Table, *skipped: str) -> sql.Insert:
    values: dict[str, Any] = {name: given(name) for name in table.c.keys() if name not in skipped}  # noqa: SIM118
    return sql.insert(table).values(values).inline()


_STATE = (GALLERY.c.revision, GALLERY.c.stamp, GALLERY.c.keyring)
STATE = sql.select(*_STATE)
_SEALED_HEAD = sql.select(PEOPLE.c.sealed).where(_where(PEOPLE, "tag")).scalar_subquery()
STATE_AND_HEAD = sql.select(*_STATE, _SEALED_HEAD)
LOCK_STATE = STATE.with_for_update()
FORMAT = sql.select(GALLERY.c.format)
SET_FORMAT = sql.update(GALLERY).values(format=given("new"))
SET_KEYRING = sql.update(GALLERY).values(keyring=given("new"))
ADVANCE = sql.update(GALLERY).values(revision=given("new_revision"), stamp=given("new_stamp"))

LAST_PERSON = sql.select(sql.func.max(SALTS.c.person))
HEAD = _salted(PEOPLE, PEOPLE.c.tag, PEOPLE.c.sealed).where(_where(PEOPLE, "tag"))
LOCK_HEAD = HEAD.with_for_update(of=PEOPLE)
HEADS = _salted(PEOPLE, PEOPLE.c.tag, PEOPLE.c.sealed).where(_in_range(PEOPLE)).order_by(PEOPLE.c.person)
HEAD_AND_TEMPLATES = (
    _salted(
        PEOPLE, PEOPLE.c.tag, PEOPLE.c.sealed, TEMPLATES.c.modality, TEMPLATES.c.stamp, TEMPLATES.c.sealed
    )
    .join(TEMPLATES, TEMPLATES.c.person == PEOPLE.c.person)
    .where(_where(PEOPLE, "person"))
)
#: Changes nothing if anyone else wrote since `old` was read.
SWAP_HEAD = (
    sql.update(PEOPLE)
    .where(PEOPLE.c.person == given("number"), PEOPLE.c.sealed == given("old"))
    .values(sealed=given("new"))
)
SHRED = sql.update(SALTS).where(SALTS.c.person == given("number")).values(salt=given("zeros"))
EVERYONE = sql.select(PEOPLE.c.person).order_by(PEOPLE.c.person)
COUNT_PEOPLE = sql.select(sql.func.count()).select_from(PEOPLE).where(_in_range(PEOPLE))
NO_SALT = bytes(SALT_BYTES)
_HAS_PERSON = sql.exists().where(PEOPLE.c.person == SALTS.c.person)
VANISHED = sql.select(SALTS.c.person).where(SALTS.c.salt != given("zeros"), ~_HAS_PERSON)
CHANGED = sql.select(CHANGES.c.person).where(CHANGES.c.revision > given("since"))
_SALTED_VECTORS = _salted(schema.VECTORS, schema.VECTORS.c.sealed)
ENTRIES = _SALTED_VECTORS.where(_in_range(schema.VECTORS), _where(schema.VECTORS, "modality"))
_IN_RING = _where(MARKS, "person", "modality", "kind")
MARKS_FROM = sql.select(MARKS.c.serial, MARKS.c.sealed).where(_IN_RING, MARKS.c.serial >= given("first"))
FORGET_MARKS = sql.delete(MARKS).where(_IN_RING, MARKS.c.serial < given("first"))
ATTEMPT = sql.select(ATTEMPTS.c.sealed).where(_where(ATTEMPTS, "person", "attempt"))
FORGET_ATTEMPT = sql.delete(ATTEMPTS).where(_where(ATTEMPTS, "person", "attempt"))
FORGET_ENDED = sql.delete(ATTEMPTS).where(ATTEMPTS.c.ends < given("now"))
WAS_DELETED = sql.select(schema.DELETED.c.tag).where(_where(schema.DELETED, "tag"))
MODALITIES = sql.select(TEMPLATES.c.modality).distinct()
DRAWN_PEOPLE = (
    sql.select(TEMPLATES.c.person, TEMPLATES.c.stamp, SALTS.c.salt, PEOPLE.c.tag, PEOPLE.c.sealed)
    .join_from(PEOPLE, TEMPLATES, TEMPLATES.c.person == PEOPLE.c.person)
    .join(SALTS, SALTS.c.person == PEOPLE.c.person)
    .where(_where(TEMPLATES, "modality"))
    .order_by(PEOPLE.c.tag)
    .suffix_with(sql.text("LIMIT :count"))
)

LOG = insert(AUDIT, "serial")
EVENTS = (
    sql.select(*list(AUDIT.c)[1:])
    .where(AUDIT.c.time >= given("since"), AUDIT.c.time < given("until"))
    .order_by(AUDIT.c.serial.desc())
    .suffix_with(sql.text("LIMIT :count"))
)
EVENTS_OF = EVENTS.where(_where(AUDIT, "pseudonym"))
PRUNE_EVENTS = sql.delete(AUDIT).where(AUDIT.c.time < given("before"))

INSERT = {table: insert(table) for table in schema.TABLES.tables.values()}
#: One person's rows, without the first column.
ROWS_OF = {
    table: sql.select(*list(table.c)[1:]).where(_where(table, "person")).order_by(*table.primary_key)
    for table in (TEMPLATES, schema.VECTORS)
}
_OF_A_PERSON = *schema.SEALED_TABLES, CHANGES
DELETE_PERSON = {table: sql.delete(table).where(_where(table, "person")) for table in _OF_A_PERSON}
DELETE_MODALITY = {
    table: sql.delete(table).where(_where(table, "person", "modality"))
    for table in (TEMPLATES, schema.VECTORS)
}


def sealed_rows(table: sql.Table) -> Any:
    return _salted(table, *list(table.c)[1:]).where(_in_range(table)).with_for_update(of=table)


def reseal(table: sql.Table) -> sql.Update:
    found = (column == given(f"of_{column.name}") for column in table.primary_key)
    return sql.update(table).where(*found).values(sealed=given("new"))
