"""The tables of the current format. Changing them needs a step in `migrations`."""

from typing import Any

import sqlalchemy as sql

TABLES = sql.MetaData()
# SQLite numbers and orders rows by a primary key only if it is declared as INTEGER.
_Serial = sql.BigInteger().with_variant(sql.Integer, "sqlite")


def _table(name: str, *columns: sql.Column, **options: Any) -> sql.Table:  # type: ignore[type-arg]
    for column in columns:
        column.nullable = False
    return sql.Table(f"biofuse_{name}", TABLES, *columns, **options)


def _person() -> sql.Column[int]:
    return sql.Column("person", _Serial, primary_key=True, autoincrement=False)


def _modality() -> sql.Column[str]:
    return sql.Column("modality", sql.Text, primary_key=True)


def _sealed() -> sql.Column[bytes]:
    return sql.Column("sealed", sql.LargeBinary)


#: One row. Every change of a template locks it, counts `revision` up and draws a new `stamp`.
GALLERY = _table(
    "gallery",
    sql.Column("format", sql.Integer),
    sql.Column("revision", sql.BigInteger),
    sql.Column("stamp", sql.BigInteger),
    sql.Column("keyring", sql.LargeBinary),
)
#: A person's key derives from their salt. Rows are only appended or overwritten at the same size, so SQLite
#: never moves one and leaves a copy behind: zeroing it destroys the key.
SALTS = _table("salts", _person(), sql.Column("salt", sql.LargeBinary))
#: `tag` is a keyed hash of the name. Sealed here are the name, the lockout and the list of the person's rows.
PEOPLE = _table("people", _person(), sql.Column("tag", sql.LargeBinary, unique=True), _sealed())
TEMPLATES = _table("templates", _person(), _modality(), sql.Column("stamp", sql.BigInteger), _sealed())
#: What the search index needs of a template, kept apart so that a million load in seconds.
VECTORS = _table("vectors", _person(), _modality(), _sealed())
#: The replay history.
MARKS = _table(
    "marks",
    _person(),
    _modality(),
    sql.Column("kind", sql.Text, primary_key=True),
    sql.Column("serial", sql.BigInteger, primary_key=True),
    _sealed(),
)
#: Unfinished attempts, which any process may go on with until `ends`.
ATTEMPTS = _table(
    "attempts",
    _person(),
    sql.Column("attempt", sql.Text, primary_key=True),
    sql.Column("step", sql.BigInteger),
    sql.Column("ends", sql.BigInteger),
    _sealed(),
)
#: A keyed hash of each name that was deleted. Without row ids, their order does not lead to the audit log.
DELETED = _table("deleted", sql.Column("tag", sql.LargeBinary, primary_key=True), sqlite_with_rowid=False)
#: The revision at which each person last changed or was deleted, by which other processes catch up.
CHANGES = _table("changes", _person(), sql.Column("revision", sql.BigInteger, index=True))
AUDIT = _table(
    "audit",
    sql.Column("serial", _Serial, primary_key=True),
    sql.Column("time", sql.Double),
    sql.Column("pseudonym", sql.Text),
    sql.Column("action", sql.Text),
    sql.Column("outcome", sql.Text),
    sql.Column("context", sql.Text, server_default=""),
)

#: A sealed value is bound to its table and to the columns between `person` and `sealed`.
SEALED_TABLES = (PEOPLE, TEMPLATES, VECTORS, MARKS, ATTEMPTS)
