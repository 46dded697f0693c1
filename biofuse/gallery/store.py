"""Reads and writes people. Every call sees what other processes have stored before it."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from biofuse.errors import DamagedRecordError, GalleryError, UnknownSubjectError
from biofuse.gallery import sealing
from biofuse.gallery.keys import SALT_BYTES, KeySource
from biofuse.gallery.records import Enrollee, Failures, NewMark, Person, StoredTemplate, new_stamp, with_marks
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.database import Database
from biofuse.gallery.sql.opening import open_gallery
from biofuse.gallery.sql.schema import CHANGES, MARKS, PEOPLE, SALTS, TEMPLATES
from biofuse.gallery.sql.statements import INSERT, ROWS_OF
from biofuse.plugin.checked import CheckedModality

#: People are read in bulk by ranges of this many numbers.
BLOCK = 1 << 14
_RECENT_PEOPLE = 256
_log = logging.getLogger("biofuse")

#: Actions and their outcomes, for the audit log.
Events = Sequence[tuple[str, str]]


class Store:
    """`revision` and `stamp` say how the templates stood at the last read.

    A revision may be used again after a rollback, and a stamp never.
    """

    def __init__(
        self,
        database: Database,
        key: str | bytes | None,
        create: bool,
        clock: Callable[[], float],
        entry: Callable[[str, StoredTemplate], bytes],
    ) -> None:
        """`entry` gives a template's entry in the search index."""
        self.keys = KeySource(key, database.path, f"the gallery {database.label}")
        self.database, self._entry = database, entry
        self.clock = clock
        self.revision = self.stamp = -1
        self._recent: dict[str, Person] = {}
        try:
            self.keyring = open_gallery(self.database, self.keys, create)
        except BaseException:
            self.database.close()
            raise

    def close(self) -> None:
        self.database.close()
        self._recent.clear()

    def refresh(self, statement: Any = statements.STATE, **values: Any) -> Any:
        """Catch up with other processes. Returns the statement's last column."""
        with self.database.lock:
            rows = self.database.rows(statement, **values)
            if len(rows) != 1:
                raise GalleryError(f"The gallery {self.database.label} is damaged. Restore a backup.")
            self.revision, self.stamp, locked = rows[0][:3]
            if locked != self.keyring.locked:
                self.keyring = self.keys.unlock(locked)
                self._recent.clear()
            return rows[0][-1]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """The transaction in which templates may change. All processes take turns at it."""
        with self.database.lock:
            try:
                with self.database.writing():
                    self.refresh(statements.LOCK_STATE)
                    yield
            except BaseException:
                self.stamp = new_stamp()  # nothing that was read inside still counts as current
                raise

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """The transaction in which all that is read is of one moment."""
        with self.database.reading():
            self.refresh()
            yield

    def find(self, name: str, hold: bool = False) -> Person | None:
        """With `hold`, inside `changing`, nobody else writes this person until the transaction ends."""
        database = self.database
        with database.lock:
            known = self._recent.get(name)
            if known and not hold and self.refresh(statements.STATE_AND_HEAD, tag=known.tag) == known.head:
                return known
            with self.snapshot():
                rows = database.rows(
                    statements.LOCK_HEAD if hold else statements.HEAD, tag=self.keyring.tag(name)
                )
                earlier = self._recent.pop(name, None)
                return self._remember(self.person_of(*rows[0], earlier=earlier)) if rows else None

    def require(self, name: str, hold: bool = False) -> Person:
        person = self.find(name, hold)
        if person is None:
            raise UnknownSubjectError(f"{name!r} is not enrolled.")
        return person

    def person_of(
        self, number: int, salt: bytes, tag: bytes, sealed: bytes, *, earlier: Person | None = None
    ) -> Person:
        """From a row of `heads`, inside a transaction."""
        cipher, pseudonym = self.keyring.cipher(salt), self.keyring.pseudonym(salt)
        earlier = earlier if earlier and earlier.pseudonym == pseudonym else None
        head = sealing.open_head(cipher, tag, sealed)
        templates = sealing.open_templates(
            cipher, head, self.database.rows(ROWS_OF[TEMPLATES], person=number), earlier
        )
        rings = sealing.open_rings(cipher, head, self.database.rows(ROWS_OF[MARKS], person=number), earlier)
        return Person(
            number, head.name, templates, Failures(*head.failures), rings, sealed, cipher, tag, pseudonym
        )

    def load(self, number: int) -> Enrollee | None:
        """None for someone who was deleted, or whose record is damaged: that must not stop others' calls."""
        rows = self.database.rows(statements.HEAD_AND_TEMPLATES, person=number)
        if not rows:
            return None
        _, salt, tag, sealed = rows[0][:4]
        keyring = self.keyring
        cipher = keyring.cipher(salt)
        try:
            head = sealing.open_head(cipher, tag, sealed)
            return Enrollee(
                number, head.name, sealing.open_templates(cipher, head, [row[4:] for row in rows])
            )
        except DamagedRecordError:
            self.refresh()
            if self.keyring is not keyring:
                return self.load(number)
            report_damage(number)
            return None

    def failures(self, name: str) -> Failures | None:
        """Quicker than `find`. None for someone who was deleted, or whose record is damaged."""
        for _, salt, tag, sealed in self.database.rows(statements.HEAD, tag=self.keyring.tag(name)):
            with suppress(DamagedRecordError):
                return Failures(*sealing.open_head(self.keyring.cipher(salt), tag, sealed).failures)
        return None

    def people_from(self, modality: str, number: int, count: int) -> list[tuple[int, int]]:
        """The numbers and template stamps of the first people with this modality, from this number on."""
        return self.database.rows(statements.PEOPLE_FROM, modality=modality, start=number, count=count)

    def blocks(self) -> range:
        """The first number of each block of people."""
        return range(0, self.last_number() + 1, BLOCK)

    def numbers(self) -> list[int]:
        return [number for (number,) in self.database.rows(statements.EVERYONE)]

    def heads(self) -> Iterator[Any]:
        """Everyone's number, salt, tag and sealed head, in enrolment order. Call it inside `snapshot`."""
        for start in self.blocks():
            yield from self.database.rows(statements.HEADS, start=start, stop=start + BLOCK)

    def names(self) -> list[str]:
        names = []
        with self.snapshot():
            for number, salt, tag, sealed in self.heads():
                try:
                    names.append(sealing.open_head(self.keyring.cipher(salt), tag, sealed).name)
                except DamagedRecordError:
                    report_damage(number)
        return sorted(names)

    def add(self, name: str) -> Person:
        """A new person, to be given templates in the same `changing`."""
        number, salt, tag = self.last_number() + 1, os.urandom(SALT_BYTES), self.keyring.tag(name)
        cipher, pseudonym = self.keyring.cipher(salt), self.keyring.pseudonym(salt)
        self.database.run(INSERT[SALTS], person=number, salt=salt)
        self.database.run(INSERT[PEOPLE], person=number, tag=tag, sealed=b"")
        return Person(number, name, {}, Failures(), {}, b"", cipher, tag, pseudonym)

    def save(
        self,
        person: Person,
        events: Events,
        failures: Failures | None = None,
        marks: Sequence[NewMark] = (),
        templates: Mapping[str, StoredTemplate] | None = None,
    ) -> bool:
        """Store the changes and log the events, in one durable write.

        False, with nothing stored, if the person has changed meanwhile: read them and decide again.
        """
        rings = with_marks(person.rings, marks)
        changed = replace(person, failures=failures or person.failures, rings=rings)
        if templates is not None:
            changed.templates = templates
        changed.head, database = sealing.seal_head(changed), self.database
        with database.lock:
            with database.writing() if templates is None else self.changing():
                if not database.run(
                    statements.SWAP_HEAD, number=person.number, old=person.head, new=changed.head
                ):
                    return False
                sealing.write_marks(database, person, rings)
                if templates is not None:
                    sealing.write_templates(database, person, templates, self._entry)
                    self._advance(person.number)
                for action, outcome in events:
                    self.log(person.pseudonym, action, outcome)
                self._recent.pop(person.name, None)
            if not database.is_writing:  # else a larger transaction may yet be rolled back
                self._remember(changed)
        return True

    def rederive(self, numbers: Sequence[int], modalities: Callable[[str], CheckedModality | None]) -> int:
        """Store these people's templates under the installed models, and count those that changed."""
        changed = 0
        with self.changing():
            for enrollee in filter(None, map(self.load, numbers)):
                with suppress(DamagedRecordError):
                    person = self.require(enrollee.name, hold=True)
                    templates = {
                        name: template.under(modality) if (modality := modalities(name)) else template
                        for name, template in person.templates.items()
                    }
                    if templates != person.templates:
                        changed += self.save(person, [("rederive", "done")], templates=templates)
        return changed

    def delete(self, name: str) -> None:
        """Works on a damaged record too."""
        with self.changing():
            rows = self.database.rows(statements.LOCK_HEAD, tag=self.keyring.tag(name))
            if not rows:
                raise UnknownSubjectError(f"{name!r} is not enrolled.")
            number, salt = rows[0][:2]
            for statement in statements.DELETE_PERSON.values():
                self.database.run(statement, person=number)
            self.database.run(statements.SHRED, number=number, zeros=statements.NO_SALT)
            self._advance(number)
            self.log(self.keyring.pseudonym(salt), "delete", "done")
            self._recent.pop(name, None)
        self.database.purge()

    def log(self, pseudonym: str, action: str, outcome: str) -> None:
        now = float(self.clock())
        self.database.run(statements.LOG, time=now, pseudonym=pseudonym, action=action, outcome=outcome)

    def _advance(self, number: int) -> None:
        self.revision, self.stamp = self.revision + 1, new_stamp()
        self.database.run(statements.ADVANCE, new_revision=self.revision, new_stamp=self.stamp)
        self.database.run(statements.DELETE_PERSON[CHANGES], person=number)
        self.database.run(INSERT[CHANGES], person=number, revision=self.revision)

    def last_number(self) -> int:
        return self.database.rows(statements.LAST_PERSON)[0][0] or 0

    def _remember(self, person: Person) -> Person:
        self._recent[person.name] = person
        if len(self._recent) > _RECENT_PEOPLE:
            del self._recent[next(iter(self._recent))]
        return person


def report_damage(number: int) -> None:
    _log.warning("Record %d of the gallery is damaged and was left out. Run `biofuse gallery check`.", number)
