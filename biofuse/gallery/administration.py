"""What is done to a gallery as a whole: `Verifier.gallery`."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from biofuse.config import Config
from biofuse.engine.enrolment import Registrar, checked_name
from biofuse.engine.population import Population
from biofuse.errors import DamagedRecordError
from biofuse.gallery import bulk, checking, copies, rotation, statements
from biofuse.gallery.reports import BulkEnrolment, Copied, Event, Health
from biofuse.gallery.store import Store
from biofuse.profile import Profile

_PEOPLE_AT_ONCE = 200


class Administration:
    """Other processes may use the gallery meanwhile. `rotate_key` and `import_people` make them wait."""

    def __init__(
        self, store: Store, population: Population, registrar: Registrar, config: Config, profile: Profile
    ) -> None:
        self._store = store
        self._population = population
        self._enroll_many = partial(bulk.enroll_many, store, registrar, config, profile)

    def enroll_many(self, people: Mapping[str, Mapping[str, Any]]) -> BulkEnrolment:
        """Enrol each name with its samples, given as for `enroll`, on all cores.

        Whoever is enrolled already is skipped, so a run that was cut short can be started again.
        """
        return self._enroll_many(people)

    def check(self) -> Health:
        """Decrypt and cross-check everything. It changes nothing."""
        return checking.check(self._store, self._population)

    def backup(self, path: str | os.PathLike[str]) -> Copied:
        """Copy the gallery as it stands at one moment to a new SQLite gallery, with the same key."""
        return copies.backup(self._store, Path(path))

    def export_people(self, path: str | os.PathLike[str]) -> Copied:
        """Write everyone's templates, history and lockout to a new text file, under this gallery's key."""
        return copies.export_people(self._store, Path(path))

    def import_people(self, path: str | os.PathLike[str], key: str | bytes | None = None) -> Copied:
        """Add the people of an export. Its key is `key`, the key file beside it, or else this gallery's."""
        return copies.import_people(self._store, self._population, Path(path), key)

    def rotate_key(self, new_key: str | bytes | None = None) -> None:
        """Encrypt everything anew. With no `new_key`, the gallery's key file gets a random one."""
        rotation.rotate_key(self._store, new_key)

    def rederive(self) -> int:
        """Store the installed models' vectors, which are otherwise derived at each start. Counts people."""
        store, current = self._store, self._population.current
        numbers = [number for (number,) in store.database.rows(statements.EVERYONE)]
        changed = 0
        for start in range(0, len(numbers), _PEOPLE_AT_ONCE):
            with store.changing():
                for enrolled in filter(None, map(store.load, numbers[start : start + _PEOPLE_AT_ONCE])):
                    try:
                        person = store.require(enrolled.name, hold=True)
                    except DamagedRecordError:
                        continue
                    templates = {
                        name: current(name, template) if self._population.installed(name) else template
                        for name, template in person.templates.items()
                    }
                    if templates != person.templates:
                        changed += store.save(person, [("rederive", "done")], templates=templates)
        return changed

    def audit(self, subject: str | None = None) -> list[Event]:
        """The log, oldest first: all of it, or one person's part."""
        store = self._store
        pseudonym = None if subject is None else store.require(checked_name(subject)).pseudonym
        with store.snapshot():
            rows = store.database.rows(
                statements.EVENTS_OF if pseudonym else statements.EVENTS, pseudonym=pseudonym
            )
        return [
            Event(time=time, pseudonym=pseudonym, action=action, outcome=outcome)
            for time, pseudonym, action, outcome in rows
        ]

    def prune_audit(self, before: float) -> int:
        """Drop the events before this time, in seconds since 1970, and count them."""
        with self._store.changing():
            dropped = self._store.database.run(statements.PRUNE_EVENTS, before=float(before))
            self._store.log("", "prune-audit", "done")
        return dropped
