"""Reads and writes people. Every call sees what other processes have stored before it."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from typing import Any

from cachetools import LRUCache

from biofuse.errors import DamagedRecordError, GalleryError, UnknownSubjectError
from biofuse.gallery import audit, records, sealing
from biofuse.gallery.audit import Entry
from biofuse.gallery.keys import SALT_BYTES, KeySource
from biofuse.gallery.records import Access, AttemptRow, Enrollee, NewMark, Person, StoredTemplate
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.database import Database, log
from biofuse.gallery.sql.opening import open_gallery
from biofuse.gallery.sql.schema import CHANGES, DELETED, PEOPLE, SALTS, TEMPLATES
from biofuse.gallery.sql.statements import INSERT, ROWS_OF
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.cohort import lot_of

#: People are read in bulk by ranges of this many numbers.
BLOCK = 1 << 14
#: So many stay in memory. Someone with more marks than this counts as several.
_RECENT_PEOPLE, _MARK_BYTES_EACH = 256, 512 << 10
#: For each person. The oldest makes way.
STORED_ATTEMPTS = 16
#: At most so many people's names are unsealed to draw a cohort.
_LOTS = 2048
_SWEEP_SECONDS = 60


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
        self._swept = -math.inf
        self._recent: LRUCache[str, Person] = LRUCache(_RECENT_PEOPLE, _weight)
        self._lots: dict[str, dict[bytes, bytes]] = {}
        try:
            self.keyring = open_gallery(self.database, self.keys, create)
        except BaseException:
            self.database.close()
            raise

    def close(self) -> None:
        with self.database.lock:
            self.database.close()
            self._recent.clear()

    @contextmanager
    def apart(self) -> Iterator["Store"]:
        """The gallery on a connection of its own, so that a long read keeps no other thread waiting."""
        self.database.require_open()
        if self.database.in_memory:
            yield self
            return
        twin = copy(self)
        twin.database, twin._recent = self.database.twin(), LRUCache(_RECENT_PEOPLE, _weight)
        try:
            yield twin
            seen = twin.revision
            with suppress(GalleryError):  # the work is done, and the deleting process tries again
                twin.refresh()
                if twin.revision != seen:  # someone may have been deleted while this read held on to them
                    twin.database.empty_log()
        finally:
            twin.close()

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
                self.stamp = records.new_stamp()  # nothing that was read inside still counts as current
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
                statement = statements.LOCK_HEAD if hold else statements.HEAD
                rows = database.rows(statement, tag=self.keyring.tag(name))
                earlier = self._recent.pop(name, None)
                if rows:
                    self._recent[name] = self.person_of(*rows[0], earlier=earlier)
                return self._recent.get(name)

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
        stored = self.database.rows(ROWS_OF[TEMPLATES], person=number)
        templates = sealing.open_templates(cipher, head, stored, earlier)
        rings = sealing.read_rings(self.database, number, cipher, head, earlier)
        return Person(
            number, head.name, templates, head.access, rings, head.attempts, sealed, cipher, tag, pseudonym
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
            templates = sealing.open_templates(cipher, head, [row[4:] for row in rows])
            return Enrollee(number, head.name, templates)
        except DamagedRecordError:
            self.refresh()
            if self.keyring is not keyring:
                return self.load(number)
            report_damage(number)
            return None

    def head(self, name: str) -> sealing.Head | None:
        """Quicker than `find`. None for someone who was deleted, or whose record is damaged."""
        for _, salt, tag, sealed in self.database.rows(statements.HEAD, tag=self.keyring.tag(name)):
            with suppress(DamagedRecordError):
                return sealing.open_head(self.keyring.cipher(salt), tag, sealed)
        return None

    def attempt(self, person: Person, key: str) -> bytes | None:
        """The state of one of `person.attempts`, or None once it is erased. Read both in one `snapshot`."""
        rows = self.database.rows(statements.ATTEMPT, person=person.number, attempt=key)
        return sealing.open_attempt(person, key, rows[0][0]) if rows else None

    def was_deleted(self, name: str) -> bool:
        return bool(self.database.rows(statements.WAS_DELETED, tag=self.keyring.tag(name, b"deleted")))

    def drawn_people(self, modality: str, count: int) -> list[tuple[int, int]]:
        """The numbers and template stamps of so many people with this modality, drawn by lot.

        A lot needs a name, which must be unsealed. So a very large gallery offers only its lowest tags.
        """
        rows = self.database.rows(statements.DRAWN_PEOPLE, modality=modality, count=max(count, _LOTS))
        if len(rows) > count:
            known = self._lots.get(modality, {})
            lots = {tag: known.get(tag) or self._lot(salt, tag, sealed) for _, _, salt, tag, sealed in rows}
            self._lots[modality], rows = lots, sorted(rows, key=lambda row: lots[row[3]])[:count]
        return [row[:2] for row in rows]

    def _lot(self, salt: bytes, tag: bytes, sealed: bytes) -> bytes:
        try:
            return lot_of(sealing.open_head(self.keyring.cipher(salt), tag, sealed).name)
        except DamagedRecordError:
            return tag

    def modalities(self) -> list[str]:
        """Those that anyone enrolled."""
        return [name for (name,) in self.database.rows(statements.MODALITIES)]

    def blocks(self) -> range:
        """The first number of each block of people."""
        return range(0, self.last_number() + 1, BLOCK)

    def numbers(self) -> list[int]:
        return [number for (number,) in self.database.rows(statements.EVERYONE)]

    def heads(self) -> Iterator[Any]:
        """Everyone's number, salt, tag and sealed head, in enrolment order. Call it inside `snapshot`."""
        for start in self.blocks():
            yield from self.database.rows(statements.HEADS, start=start, stop=start + BLOCK)

    def accesses(self) -> dict[str, Access]:
        """Everyone's, by name."""
        found = {}
        with self.snapshot():
            for number, salt, tag, sealed in self.heads():
                try:
                    head = sealing.open_head(self.keyring.cipher(salt), tag, sealed)
                    found[head.name] = head.access
                except DamagedRecordError:
                    report_damage(number)
        return found

    def add(self, name: str) -> Person:
        """A new person, to be given templates in the same `changing`."""
        number, salt, tag = self.last_number() + 1, os.urandom(SALT_BYTES), self.keyring.tag(name)
        cipher, pseudonym = self.keyring.cipher(salt), self.keyring.pseudonym(salt)
        self.database.run(INSERT[SALTS], person=number, salt=salt)
        self.database.run(INSERT[PEOPLE], person=number, tag=tag, sealed=b"")
        access = Access(enrolled_at=float(self.clock()))
        return Person(number, name, {}, access, {}, {}, b"", cipher, tag, pseudonym)

    def save(
        self,
        person: Person,
        events: Sequence[Entry | tuple[str, str]],
        access: Access | None = None,
        marks: Sequence[NewMark] = (),
        templates: Mapping[str, StoredTemplate] | None = None,
        attempt: AttemptRow | None = None,
    ) -> bool:
        """Store the changes and log the events, in one durable write.

        False, with nothing stored, if the person has changed meanwhile: read them and decide again.
        """
        changed = person.changed(access or person.access, records.with_marks(person.rings, marks))
        if templates is not None:
            removed = person.templates.keys() - templates.keys()
            changed.rings = {place: ring for place, ring in changed.rings.items() if place[0] not in removed}
            changed.templates = templates
        if changed.enrolment != person.enrolment:
            changed.attempts = {}
        elif attempt:
            known = {**person.attempts, attempt.key: (attempt.step, attempt.ends)}
            changed.attempts = {key: known[key] for key in sorted(known, key=serial_of)[-STORED_ATTEMPTS:]}
        head = changed.head = sealing.seal_head(changed)
        database = self.database
        with database.writing() if templates is None else self.changing():
            if not database.run(statements.SWAP_HEAD, number=person.number, old=person.head, new=head):
                return False
            sealing.write_marks(database, person, changed.rings)
            sealing.write_attempts(database, person, changed.attempts, attempt)
            if templates is not None:
                sealing.write_templates(database, person, templates, self._entry)
                self._advance(person.number)
            for event in events:
                audit.write(database, float(self.clock()), person.pseudonym, Entry(*event))
            database.once_stored.append(partial(self._recent.__setitem__, changed.name, changed))
        self.forget_ended_attempts()
        return True

    def rederive(self, numbers: Sequence[int], modalities: Callable[[str], CheckedModality | None]) -> int:
        """Store these people's templates under the installed models, and count those that changed."""
        changed = 0
        with self.changing():
            for enrollee in filter(None, map(self.load, numbers)):
                with suppress(DamagedRecordError):
                    person = self.require(enrollee.name, hold=True)
                    templates = {
                        name: each.under(modalities(name)) for name, each in person.templates.items()
                    }
                    if templates != person.templates:
                        event = Entry("rederive", "done", modalities=templates)
                        changed += self.save(person, [event], templates=templates)
        return changed

    def delete(self, name: str, outcome: str = "done") -> None:
        """Works on a damaged record too. Call `database.purge` once it is committed."""
        with self.changing():
            rows = self.database.rows(statements.LOCK_HEAD, tag=self.keyring.tag(name))
            if not rows:
                raise UnknownSubjectError(f"{name!r} is not enrolled.")
            number, salt = rows[0][:2]
            for statement in statements.DELETE_PERSON.values():
                self.database.run(statement, person=number)
            self.database.run(statements.SHRED, number=number, zeros=statements.NO_SALT)
            if not self.was_deleted(name):
                self.database.run(INSERT[DELETED], tag=self.keyring.tag(name, b"deleted"))
            self._advance(number)
            self.log(self.keyring.pseudonym(salt), "delete", outcome)
            self._recent.pop(name, None)

    def forget_ended_attempts(self) -> None:
        """Everyone's, at most once a minute. Whatever is missed is erased the next time."""
        now = float(self.clock())
        if abs(now - self._swept) > _SWEEP_SECONDS:
            with self.database.lock, suppress(GalleryError):
                if not self.database.is_writing:  # a failure here must not spoil a larger transaction
                    self._swept = now
                    with self.database.writing():
                        self.database.run(statements.FORGET_ENDED, now=int(now))

    def log(self, pseudonym: str, *entry: Any) -> None:
        """From the fields of an `Entry`."""
        with self.database.writing():
            audit.write(self.database, float(self.clock()), pseudonym, Entry(*entry))

    def last_number(self) -> int:
        return self.database.rows(statements.LAST_PERSON)[0][0] or 0

    def _advance(self, number: int) -> None:
        self.revision, self.stamp = self.revision + 1, records.new_stamp()
        self.database.run(statements.ADVANCE, new_revision=self.revision, new_stamp=self.stamp)
        self.database.run(statements.DELETE_PERSON[CHANGES], person=number)
        self.database.run(INSERT[CHANGES], person=number, revision=self.revision)


def _weight(person: Person) -> int:
    """A ring's newest mark stands for the size of all, which spares a pass over them at each call."""
    rings = [ring.marks for ring in person.rings.values() if ring.marks]
    size = sum(len(marks) * array.nbytes for marks in rings for array in marks[-1].values())
    return min(1 + size // _MARK_BYTES_EACH, _RECENT_PEOPLE)


def serial_of(attempt: str) -> int:
    """From its key. One that began after another was stored has the higher serial."""
    return int(attempt, 16)


def report_damage(number: int) -> None:
    log.warning("Record %d of the gallery is damaged and was left out. Run `biofuse gallery check`.", number)
