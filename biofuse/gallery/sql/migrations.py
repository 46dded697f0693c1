"""Brings a gallery of an earlier format up to this release's."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from biofuse.errors import GalleryError
from biofuse.gallery.keys import Keyring
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.database import Database

if TYPE_CHECKING:
    from alembic.operations import Operations

#: The first step turns format 1 into format 2, and so on. A released step is never changed.
STEPS: list[Callable[["Operations", Keyring], None]] = []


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
