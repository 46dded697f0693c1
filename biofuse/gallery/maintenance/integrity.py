"""Reads all of a gallery and says what is wrong with it."""

from collections import Counter
from collections.abc import Iterator

from biofuse.errors import DamagedRecordError
from biofuse.gallery.records import Person, label
from biofuse.gallery.sealing import open_head
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.schema import VECTORS
from biofuse.gallery.store import Store
from biofuse.plugin.discovery import Modalities
from biofuse.results import ByModality, Health


def check(store: Store, modalities: Modalities) -> Health:
    database = store.database
    models: Counter[tuple[str, str]] = Counter()
    people = 0
    with store.snapshot():
        faults = database.faults()
        for number, salt, tag, sealed in store.heads():
            people += 1
            who = f"Record {number}"
            try:
                who = repr(open_head(store.keyring.cipher(salt), tag, sealed).name)
                person = store.person_of(number, salt, tag, sealed)
            except DamagedRecordError as error:
                faults.append(f"{who}: {error}")
                continue
            faults += [f"{who}: {fault} Enrol them again with replace." for fault in _faults(store, person)]
            models.update((name, template.model_id) for name, template in person.templates.items())
        faults += [
            f"Record {number} was removed other than by `delete`."
            for (number,) in database.rows(statements.VANISHED, zeros=statements.NO_SALT)
        ]
    outdated: Counter[str] = Counter()
    uninstalled: Counter[str] = Counter()
    for (name, model_id), count in models.items():
        if (modality := modalities.get(name)) is None:
            uninstalled[name] += count
        elif model_id != modality.plugin.model_id:
            outdated[name] += count
    counts = {"outdated": ByModality(outdated), "uninstalled": ByModality(uninstalled)}
    return Health(people=people, faults=tuple(faults), **counts)


def _faults(store: Store, person: Person) -> Iterator[str]:
    """In the rows that only repeat what the templates say."""
    entries = dict(store.database.rows(statements.ROWS_OF[VECTORS], person=person.number))
    for name in person.templates:
        if person.cipher.open(entries.get(name, b""), label(VECTORS.name, name)) is None:
            yield f"Their {name} entry in the search index is missing or altered."
