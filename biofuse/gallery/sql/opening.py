"""Opens a gallery or creates one, and refuses whatever is not one without changing it."""

import os
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sql

from biofuse.errors import GalleryError
from biofuse.gallery.files import OWNER_ONLY, file_errors
from biofuse.gallery.keys import Keyring, KeySource
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.backends import PAGE_BYTES
from biofuse.gallery.sql.database import Database, tidying
from biofuse.gallery.sql.migrations import check_format, current_format, migrate
from biofuse.gallery.sql.schema import GALLERY, TABLES


def open_gallery(database: Database, keys: KeySource, create: bool) -> Keyring:
    if database.path is not None:
        _find_file(database.path, keys, create)
    with database.reading():
        found = _existing(database, keys)
    if found is None or found[0] < current_format() or keys.is_staged():
        with database.writing():
            database.exclude_other_openers()
            found = _existing(database, keys) or _create(database, keys, create)
            if found[0] < current_format():
                migrate(database, found[0])
        settle_key(database, keys)
    with tidying("Switching to a write-ahead log"):
        database.prepare()
    return found[1]


def settle_key(database: Database, keys: KeySource) -> None:
    with tidying(f"Its key is in {keys.file}.new, so keep that file. Renaming it"):
        if keys.is_staged():
            with database.writing():
                keys.unlock(database.rows(statements.LOCK_STATE)[0][-1])
                keys.settle()


def create_tables(database: Database) -> None:
    with database.toolkit() as connection:
        TABLES.create_all(connection, checkfirst=False)


def _find_file(path: Path, keys: KeySource, create: bool) -> None:
    with file_errors(path):
        if path.is_file():
            # SQLite would pad a partial last page with zeros. Beside a log, it may be being written.
            if path.stat().st_size % PAGE_BYTES and not Path(f"{path}-wal").exists():
                raise GalleryError(f"{path} is cut short, or is not a biofuse gallery. Restore a backup.")
            return
        if path.is_dir():
            raise GalleryError(f"{path} is a folder. A gallery is a file, such as {path / 'people.db'}.")
        if not create:
            raise GalleryError(f"There is no gallery at {path}. Check the path, or enrol someone first.")
        if not path.parent.is_dir():
            raise GalleryError(f"There is no folder {path.parent} for the gallery. Create it first.")
        keys.set_aside()
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, OWNER_ONLY))


def _existing(database: Database, keys: KeySource) -> tuple[int, Keyring] | None:
    """The format and the keyring, or None where there is no gallery yet."""
    label = database.label
    with database.toolkit() as connection:
        tables = set(sql.inspect(connection).get_table_names())
    if GALLERY.name not in tables:
        # A server's database may serve other programs too; a file may not.
        if tables & TABLES.tables.keys() or (tables and database.path):
            raise GalleryError(f"{label} is a database, but not a biofuse gallery. Check the path.")
        return None
    rows = database.rows(statements.FORMAT)
    found = check_format(rows[0][0] if len(rows) == 1 else None, label)
    return found, keys.unlock(database.rows(statements.STATE)[0][-1])


def _create(database: Database, keys: KeySource, create: bool) -> tuple[int, Keyring]:
    if keys.file is not None and keys.file.exists() and not keys.is_given:
        raise GalleryError(
            f"{database.label} is empty although it has a key file, so it has been cut short."
            " Restore a backup, or delete it to start again."
        )
    if not create and not database.in_memory:
        raise GalleryError(
            f"There is no gallery in {database.label}. Check the name, or enrol someone first."
        )
    if database.path is not None:
        with file_errors(database.path):
            database.path.chmod(OWNER_ONLY)
    elif not (database.in_memory or keys.is_given):
        raise keys.missing()
    keyring = Keyring.create(keys.first_key())
    create_tables(database)
    state = {"format": current_format(), "revision": 0, "stamp": 0, "keyring": keyring.locked}
    database.run(statements.INSERT[GALLERY], **state)
    return current_format(), keyring
