"""Reads all of a gallery and says what is wrong with it."""

from collections import Counter
from collections.abc import Iterator

from biofuse.engine.population import Population
from biofuse.errors import DamagedRecordError
from biofuse.gallery import statements
from biofuse.gallery.records import Person, label
from biofuse.gallery.reports import Health
from biofuse.gallery.rows import open_head
from biofuse.gallery.schema import COHORT, VECTORS
from biofuse.gallery.store import Store
from biofuse.results import ByModality


def check(store: Store, population: Population) -> Health:
    database = store.database
    models: Counter[tuple[str, str]] = Counter()
    people = 0
    with store.snapshot():
        faults = database.backend.faults(database)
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
        if (modality := population.installed(name)) is None:
            uninstalled[name] += count
        elif model_id != modality.plugin.model_id:
            outdated[name] += count
    return Health(
        people=people,
        faults=tuple(faults),
        outdated=ByModality(outdated),
        uninstalled=ByModality(uninstalled),
    )


def _faults(store: Store, person: Person) -> Iterator[str]:
    """In the rows that only repeat what the templates say."""
    entries = dict(store.database.rows(statements.ROWS_OF[VECTORS], person=person.number))
    members = {name for (name,) in store.database.rows(statements.ROWS_OF[COHORT], person=person.number)}
    for name, template in person.templates.items():
        if person.cipher.open(entries.get(name, b""), label(VECTORS.name, name)) is None:
            yield f"Their {name} entry in the search index is missing or altered."
        if template.in_cohort != (name in members):
            yield f"Their place in the {name} cohort was altered."
