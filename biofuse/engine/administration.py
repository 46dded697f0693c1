"""What is done to a gallery as a whole: `Verifier.gallery`."""

import os
from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from biofuse.config import Config
from biofuse.engine.acquisition import Presentation, checked_name, offered
from biofuse.engine.enrolment import Registrar, acquire_all
from biofuse.engine.population import Population
from biofuse.errors import (
    AlreadyEnrolledError,
    InputError,
    SpoofError,
    UnusableSampleError,
)
from biofuse.gallery.maintenance import copies, integrity, rotation
from biofuse.gallery.sql import statements
from biofuse.gallery.store import Store
from biofuse.parallel import run_all
from biofuse.plugin.discovery import Modalities
from biofuse.profile import Profile, configure
from biofuse.results import BulkEnrolment, ByModality, Copied, Event, Health

#: People are stored this many at a time, so an interruption loses no more work than theirs.
_BATCH = 50
_ONE_PERSONS_FAULT = (InputError, SpoofError, UnusableSampleError)


class Administration:
    """Other processes may use the gallery meanwhile. `rotate_key` and `import_people` make them wait."""

    def __init__(
        self, store: Store, population: Population, registrar: Registrar, config: Config, profile: Profile
    ) -> None:
        self._store, self._population, self._registrar = store, population, registrar
        self._modalities = population.modalities
        self._settings = config.model_dump_json(), profile.model_dump_json()

    def enroll_many(self, people: Mapping[str, Mapping[str, Any]]) -> BulkEnrolment:
        """Enrol each name with its samples, given as for `enroll`, on all cores.

        Whoever is enrolled already is skipped, so a run that was cut short can be started again.
        """
        store = self._store
        store.refresh()
        waiting = [name for name in people if store.failures(checked_name(name)) is None]
        work = partial(_acquire, uuid4(), *self._settings)
        acquired = zip(waiting, run_all(work, [people[name] for name in waiting], "Enrolling"), strict=True)
        enrolled, refused = 0, {}
        while batch := list(islice(acquired, _BATCH)):
            with store.changing():
                for name, attempts in batch:
                    if isinstance(attempts, str):
                        refused[name] = attempts
                        continue
                    try:
                        self._registrar.enroll(name, attempts)
                        enrolled += 1
                    except AlreadyEnrolledError:  # by another process, meanwhile
                        pass
                    except _ONE_PERSONS_FAULT as error:
                        refused[name] = str(error)
        skipped = len(people) - enrolled - len(refused)
        return BulkEnrolment(enrolled=enrolled, skipped=skipped, refused=ByModality(refused))

    def check(self) -> Health:
        """Decrypt and cross-check everything. It changes nothing."""
        return integrity.check(self._store, self._modalities)

    def backup(self, path: str | os.PathLike[str]) -> Copied:
        """Copy the gallery as it stands at one moment to a new SQLite gallery, with the same key."""
        return copies.backup(self._store, Path(path))

    def export_people(self, path: str | os.PathLike[str]) -> Copied:
        """Write everyone's templates, history and lockout to a new text file, under this gallery's key."""
        return copies.export_people(self._store, Path(path))

    def import_people(self, path: str | os.PathLike[str], key: str | bytes | None = None) -> Copied:
        """Add the people of an export. Its key is `key`, the key file beside it, or else this gallery's."""
        return copies.import_people(self._store, Path(path), key, self._population.admitted)

    def rotate_key(self, new_key: str | bytes | None = None) -> None:
        """Encrypt everything anew. With no `new_key`, the gallery's key file gets a random one."""
        rotation.rotate_key(self._store, new_key)

    def rederive(self) -> int:
        """Store the installed models' vectors, which are otherwise derived at each start. Counts people."""
        numbers = self._store.numbers()
        batches = (numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH))
        return sum(self._store.rederive(batch, self._modalities.get) for batch in batches)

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


def _acquire(
    run: UUID, config_json: str, profile_json: str, samples: Mapping[str, Any]
) -> list[Presentation] | str:
    """One person's captures, or why there are none."""
    modalities = _modalities(run, config_json, profile_json)
    try:
        return acquire_all(modalities, offered(modalities, samples), simultaneous=False)
    except _ONE_PERSONS_FAULT as error:
        return str(error)


@lru_cache(maxsize=1)
def _modalities(run: UUID, config_json: str, profile_json: str) -> Modalities:
    """Loaded once in each process for each run: plugins and model files may change between runs."""
    return configure(Config.model_validate_json(config_json), Profile.model_validate_json(profile_json))[0]
