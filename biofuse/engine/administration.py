"""What is done to a gallery as a whole: `Verifier.gallery`."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from datetime import time, timedelta
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from biofuse import errors
from biofuse.config import Config
from biofuse.engine.acquisition import Presentation, Sample, checked_name, offered
from biofuse.engine.enrolment import Registrar, acquire_all
from biofuse.engine.moments import Moment, seconds_of
from biofuse.engine.recognition import Recogniser
from biofuse.errors import GalleryError, InputError
from biofuse.gallery import audit
from biofuse.gallery.audit import Context, in_context
from biofuse.gallery.files import new_files
from biofuse.gallery.maintenance import copies, integrity, rotation
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.database import tidying
from biofuse.parallel import run_all
from biofuse.plugin.discovery import Modalities
from biofuse.profile import Profile, configure
from biofuse.results import BulkEnrolment, ByModality, Copied, Event, Health

#: People are stored this many at a time, so an interruption loses no more work than theirs.
_BATCH = 50
_ONE_PERSONS_FAULT = (InputError, errors.SpoofError, errors.UnusableSampleError)


class Administration:
    """What is done to a gallery as a whole. It is `Verifier.gallery`.

    Other threads and processes may use the gallery meanwhile. Only `rotate_key`, `import_people` and
    `delete_expired` make them wait. Every method raises `GalleryError` if the gallery cannot be used.
    """

    def __init__(self, recogniser: Recogniser, registrar: Registrar, profile: Profile) -> None:
        self._recogniser, self._registrar = recogniser, registrar
        self._store, self._lockout = recogniser.store, recogniser.lockout
        self._modalities = recogniser.population.modalities
        self._settings = recogniser.config.model_dump_json(), profile.model_dump_json()

    def enroll_many(
        self,
        people: Mapping[str, Mapping[str, Sample | Sequence[Sample] | None]],
        *,
        add: bool = False,
        supervised: bool = False,
        context: Context = None,
    ) -> BulkEnrolment:
        """Enrol many people, on all cores. Whoever is enrolled already is skipped, so it can be run again.

        It returns who was refused and why, and who matches someone else. If the gallery fails after some were
        stored, the rest are refused. A name that is not text of 1 to 256 characters raises `InputError`.

        Args:
            people: For each name, the samples by modality, as for `Verifier.enroll`.
            add: Give those who are enrolled the modalities and samples that they do not have yet. Without
                it, someone who lacks one of the modalities is refused, since they may be a namesake.
            supervised: As for `Verifier.enroll`, for all of them.
            context: For the audit log.
        """
        self._store.refresh()
        waiting, refused, matches, enrolled, done = [], {}, {}, 0, 0
        for name, samples in people.items():
            if (head := self._store.head(checked_name(name))) is None or add:
                waiting.append(name)
            elif new := [each for each in samples if samples[each] is not None and each not in head.stamps]:
                refused[name] = f"{name!r} is already enrolled, without {new[0]}. Ask to add it."
        work = partial(_acquire, uuid4(), *self._settings)
        with in_context(context):
            outcomes = run_all(work, [people[name] for name in waiting], "Enrolling")
            acquired = zip(waiting, outcomes, strict=True)
            while batch := dict(islice(acquired, _BATCH)):
                try:
                    stored, refusals = self._enroll_batch(batch, add, supervised)
                except GalleryError as error:
                    if not enrolled:
                        raise
                    refused |= dict.fromkeys(waiting[done:], str(error))
                    break
                refused, enrolled, done = refused | refusals, enrolled + len(stored), done + len(batch)
                with tidying("The search for people who are enrolled twice"):
                    for name, presented in stored.items():
                        if found := self._registrar.duplicates(name, presented):
                            matches[name] = tuple(match.subject for match in found)
        self._store.database.checkpoint()
        skipped = len(people) - enrolled - len(refused)
        return BulkEnrolment(
            enrolled=enrolled, skipped=skipped, refused=ByModality(refused), matches=ByModality(matches)
        )

    def _enroll_batch(
        self, batch: Mapping[str, list[Presentation] | str], add: bool, supervised: bool
    ) -> tuple[dict[str, list[Presentation]], dict[str, str]]:
        """What was stored and who was refused, in one transaction."""
        stored, refused = {}, {}
        with self._store.changing():
            for name, presented in batch.items():
                if isinstance(presented, str):
                    refused[name] = presented
                    continue
                try:
                    if new := self._registrar.not_enrolled(name, presented) if add else presented:
                        with in_context(None):
                            self._registrar.enroll(name, new, add, supervised=supervised)
                        stored[name] = new
                except errors.AlreadyEnrolledError:  # by another process, meanwhile
                    pass
                except (*_ONE_PERSONS_FAULT, errors.DamagedRecordError) as error:
                    refused[name] = str(error)
        return stored, refused

    def check(self) -> Health:
        """Decrypt and cross-check everything, change nothing, and say what is damaged or out of date."""
        with self._store.apart() as store:
            return integrity.check(store, self._modalities)

    def backup(self, path: str | os.PathLike[str]) -> Copied:
        """Copy the gallery, as it stands at one moment, to a new SQLite file at `path` with the same key.

        If biofuse keeps the key, it is copied to that name plus `.key`. The result counts the people.
        """
        with self._store.apart() as store:
            return copies.backup(store, Path(path))

    def export_people(self, path: str | os.PathLike[str]) -> Copied:
        """Write everyone's templates, replay marks, lockout and expiry to a new text file at `path`.

        It has this gallery's key, which is copied as for `backup`. A damaged record raises `GalleryError`.
        """
        with self._store.apart() as store:
            return copies.export_people(store, Path(path))

    def export_person(self, subject: str, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Give what is stored of the `subject` in readable form, as when they ask for their data.

        That is their `status`, their `events`, and their templates and replay marks under `modalities`. It is
        also written to a new JSON file at `path`, if given, unencrypted and for its owner alone.
        """
        person = self._store.require(checked_name(subject))
        with in_context(None), nullcontext() if path is None else new_files(Path(path)):
            readable = {
                "status": self._recogniser.status(person).to_dict(),
                "events": [event.to_dict() for event in self.audit(subject)],
                "modalities": copies.readable(person),
            }
            if path is not None:
                copies.write_json(Path(path), readable)
            self._store.log(person.pseudonym, "export", "done", None, person.templates)
        return readable

    def import_people(
        self, path: str | os.PathLike[str], key: str | bytes | None = None, *, restore_deleted: bool = False
    ) -> Copied:
        """Add the people of the export at `path`, all or none. Whoever is enrolled already stays as they are.

        Without its `key`, the key file beside it serves, or else this gallery's key; a wrong one raises
        `GalleryKeyError`. Names that were deleted from this gallery are only listed in the result, unless
        `restore_deleted` is set. A file that is cut short or altered raises `GalleryError`.
        """
        with in_context(None):
            return copies.import_people(self._store, Path(path), key, restore_deleted, self._modalities.get)

    def rotate_key(self, new_key: str | bytes | None = None) -> None:
        """Encrypt everything anew, in one transaction.

        A `new_key` is yours to keep: it is written nowhere, and the key file is removed. Without one, the key
        file gets a random key. `GalleryKeyError` says that it is too weak, or that there is neither.
        """
        with in_context(None):
            rotation.rotate_key(self._store, new_key)

    def rederive(self) -> int:
        """Store the installed models' vectors, which each process otherwise derives, and count the people."""
        numbers = self._store.numbers()
        batches = (numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH))
        with in_context(None):
            return sum(self._store.rederive(batch, self._modalities.get) for batch in batches)

    def delete_expired(self) -> list[str]:
        """Erase everyone whose enrolment has expired, all or none, and give their names in order."""
        with self._store.apart() as store:
            accesses = store.accesses()
            due = sorted(name for name in accesses if self._lockout.has_expired(accesses[name]))
        deleted = []
        with in_context(None), self._store.changing():
            for name in due:
                person = self._store.find(name, hold=True)
                if person and self._lockout.has_expired(person.access):  # it may have been extended
                    self._store.delete(name, "expired")
                    deleted.append(name)
        self._store.forget_ended_attempts()
        self._registrar.erase_traces()
        return deleted

    def audit(
        self,
        subject: str | None = None,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        limit: int | None = None,
    ) -> list[Event]:
        """Give the events of the audit log, oldest first: all, or one `subject`'s, or the latest `limit`.

        `since` and `until` are each a `datetime`, a `date`, seconds since 1970, or a `timedelta` for so long
        ago; anything else raises `InputError`. A date counts whole. Without a zone, local time is meant.
        """
        if limit is not None and (not isinstance(limit, int) or limit < 0):
            raise InputError(f"limit must be a whole number from 0, not {limit!r:.60}.")
        pseudonym = None if subject is None else self._store.require(checked_name(subject)).pseudonym
        since, until = (-abs(each) if isinstance(each, timedelta) else each for each in (since, until))
        now = self._store.clock()
        span = seconds_of(since, now, "since", time.min), seconds_of(until, now, "until")
        with self._store.apart() as store, store.snapshot():
            return audit.read(store.database, pseudonym, *span, limit)

    def prune_audit(self, before: float) -> int:
        """Drop the events from `before` this time, in seconds since 1970, and say how many they were."""
        with in_context(None), self._store.changing():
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
