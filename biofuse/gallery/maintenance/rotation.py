"""Encrypts a whole gallery anew, under a new key."""

import sqlalchemy as sql

from biofuse.errors import GalleryKeyError
from biofuse.gallery.keys import Keyring, checked_key, new_key
from biofuse.gallery.records import label
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.opening import settle_key
from biofuse.gallery.sql.schema import SEALED_TABLES
from biofuse.gallery.store import Store

_PEOPLE_AT_ONCE = 256


def rotate_key(store: Store, given: str | bytes | None) -> None:
    """In one transaction: if it is cut short, all is still under the old key."""
    if given is None and store.keys.is_given:
        raise GalleryKeyError(
            "This gallery's key is kept by you, not in a key file, so give the new key too (BIOFUSE_NEW_KEY)."
        )
    key = checked_key(new_key() if given is None else given, "The new key")
    database = store.database
    with database.lock:
        with store.changing():
            store.keys.settle()  # the key in use may itself still be waiting where the new one goes
            keyring = Keyring.create(key, store.keyring)
            if given is None:
                store.keys.stage(key)
            # Heads go first: once they are held, no attempt can add a mark under the old key.
            for table in SEALED_TABLES:
                _reseal(store, table, keyring)
            database.run(statements.SET_KEYRING, new=keyring.locked)
        store.keys.key = key
        if given is not None:
            store.keys.hand_over(key)
        store.refresh()
        settle_key(database, store.keys)
        store.log("", "rotate-key", "done")
    database.purge(thorough=True)


def _reseal(store: Store, table: sql.Table, new: Keyring) -> None:
    select, update = statements.sealed_rows(table), statements.reseal(table)
    names = [f"of_{column.name}" for column in table.c]
    for start in range(0, store.blocks().stop, _PEOPLE_AT_ONCE):
        for number, salt, *place, sealed in store.database.rows(
            select, start=start, stop=start + _PEOPLE_AT_ONCE
        ):
            bound = label(table.name, *place)
            plain = store.keyring.cipher(salt).open(sealed, bound)
            if plain is not None:  # what is damaged stays so, for `check` to name
                where = dict(zip(names, [number, *place], strict=False))
                store.database.run(update, new=new.cipher(salt).seal(plain, bound), **where)
