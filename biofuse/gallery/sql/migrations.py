"""Brings a gallery of an earlier format up to this release's."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import sqlalchemy as sql

from biofuse.errors import GalleryError
from biofuse.gallery.keys import Keyring
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.database import Database

if TYPE_CHECKING:
    from alembic.operations import Operations


def _attempts_and_rights(operations: "Operations", keyring: Keyring) -> None:
    """Nothing is sealed anew: what format 2 adds to a person's head has defaults."""
    operations.add_column("biofuse_audit", sql.Column("context", sql.Text, nullable=False, server_default=""))
    operations.create_table(
        "biofuse_attempts",
        sql.Column(
            "person",
            sql.BigInteger().with_variant(sql.Integer, "sqlite"),
            primary_key=True,
            autoincrement=False,
        ),
        sql.Column("attempt", sql.Text, primary_key=True),
        sql.Column("step", sql.BigInteger, nullable=False),
        sql.Column("ends", sql.BigInteger, nullable=False),
        sql.Column("sealed", sql.LargeBinary, nullable=False),
    )
    operations.drop_table("biofuse_cohort")
    tag = sql.Column("tag", sql.LargeBinary, primary_key=True)
    operations.create_table("biofuse_deleted", tag, sqlite_with_rowid=False)


#: The first step turns format 1 into format 2, and so on. A released step is never changed.
STEPS: list[Callable[["Operations", Keyring], None]] = [_attempts_and_rights]


def current_format() -> int:
    return len(STEPS) + 1


def check_format(found: object, label: str) -> int:
    if not isinstance(found, int) or found < 1:
        raise GalleryError(f"{label} is damaged: it names no format. Restore a backup.")
    if found > current_format():
        raise GalleryError(
            f"{label} has format {found}, from a newer biofuse; this one reads up to {current_format()}."
            " Upgrade biofuse. Nothing was changed."
        )
    return found


def migrate(database: Database, found: int, keyring: Keyring) -> None:
    """Inside one transaction, so the gallery is either migrated or untouched."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    with database.toolkit() as connection:
        for step in STEPS[found - 1 :]:
            step(Operations(MigrationContext.configure(connection)), keyring)
    database.run(statements.SET_FORMAT, new=current_format())
