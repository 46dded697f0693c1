"""Takes samples through lockout, liveness and matching, and stores what they leave behind.

A result is returned only once it is stored, and it is stored only if the person's record is still the one
that it was judged by. So calls that arrive at once, from any thread or process, count one after another.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from biofuse.engine.acquisition import Presentation, acquire, lasting
from biofuse.engine.answers import Judgement
from biofuse.engine.decision import Policy
from biofuse.engine.liveness import Checker, History
from biofuse.engine.lockout import Bar, Lockout
from biofuse.engine.looks import Look
from biofuse.engine.population import Population
from biofuse.engine.search import Search, ShortList
from biofuse.engine.template_update import Updater, serials
from biofuse.errors import GalleryError, NotCalibratedError
from biofuse.gallery.audit import Entry
from biofuse.gallery.records import Enrollee, Failures, Person, StoredTemplate
from biofuse.gallery.store import Store
from biofuse.plugin import Batch
from biofuse.results import ByModality, Code, Identification, Outcome, Status, Verification

_SEARCHES = 10


class Recogniser:
    def __init__(self, policy: Policy, store: Store, population: Population) -> None:
        self.config, self.policy, self.store, self.population = policy.config, policy, store, population
        self.lockout = Lockout(self.config.lockout, store.clock)
        self.checker = Checker(population.modalities, self.config.liveness)
        self.updater = Updater(self.config.update, population)

    def verify(
        self, subject: str, given: Mapping[str, object], simultaneous: bool, target_fmr: float | None = None
    ) -> Verification:
        policy, presented = self.policy.with_target(target_fmr), None
        while True:
            person = self.store.require(subject)
            if bar := self.barred(person, "verify", offered=given):
                return Verification(subject=subject, **locked(bar, policy.threshold()))
            presented = presented or acquire(self.population.modalities, given, simultaneous)
            look = Look(self, policy, person)
            liveness = look.take(presented)
            judged = look.judge()
            result = Verification(subject=subject, **judged.answer(0, liveness))
            if look.record("verify", result, judged):
                return result

    def identify(
        self, presented: Presentation, search: Search, top: int, target_fmr: float | None = None
    ) -> Identification:
        policy = self.policy.with_target(target_fmr)
        for _ in range(_SEARCHES):
            found = search.find(presented, top)
            if (result := self._identification(policy, presented, found, top)) is not None:
                return result
        raise GalleryError("The closest person's record keeps vanishing. Run `biofuse gallery check`.")

    def warm_up(self, name: str) -> None:
        """Takes a made-up sample down the whole path, which loads the model and the cohort."""
        modality, random = self.population.modalities[name], np.random.default_rng(0)
        if not modality.offers("fitted_to"):
            self.population.cohort(name)
        if (sample := modality.call("simulate", random, random)) is None:
            return
        presented = acquire(self.population.modalities, {name: sample})
        for capture in presented.captures.values():
            marks = self.checker.marks(presented, "failed", [name], self.config.gallery)
            self.checker.check(presented, {name: History(marks=Batch(mark.features for mark in marks))})
            template = StoredTemplate(modality.plugin.model_id, [lasting(capture.features)])
            with suppress(NotCalibratedError):
                self.population.trials({name: template}, presented)

    def barred(
        self, person: Person, action: str, counted: Failures | None = None, offered: Collection[str] = ()
    ) -> Bar | None:
        """Why the person is locked out or expired, if they are. That is logged, but lengthens no delay."""
        bar = self.lockout.bar(person.access, counted)
        if bar:
            if (access := self.lockout.noticed(person.access)) != person.access:
                self.store.save(person, [], access)
            outcome = "expired" if bar.code is Code.EXPIRED else "locked"
            self.store.log(person.pseudonym, action, outcome, bar.code, offered)
        return bar

    def status(self, person: Person) -> Status:
        access = person.access
        return Status(
            subject=person.name,
            pseudonym=person.pseudonym,
            captures=ByModality({name: len(each.captures) for name, each in person.templates.items()}),
            updates=len(serials(person.templates)),
            failures=access.failures.in_a_row,
            wait_seconds=self.lockout.wait(access),
            disabled=self.lockout.disables(access.failures),
            search_wait_seconds=self.lockout.search_wait(access),
            enrolled_at=access.enrolled_at or None,
            expires=access.expires,
            expired=self.lockout.has_expired(access),
        )

    def _identification(
        self, policy: Policy, presented: Presentation, found: ShortList, top: int
    ) -> Identification | None:
        """None if the first candidate has been deleted or changed since the search."""
        judged = Judgement(policy, presented, found.trials, found.people, found.size)
        if not (columns := judged.candidates(top)):
            checks = self.config.liveness.enabled and presented.captures
            liveness = self.checker.check(presented.usable(), {}) if checks else None
            result = Identification(**judged.answer(None, liveness))
            self.store.log("", *Entry.of("identify", result))
            return result
        first = found.people[columns[0]]
        listed = columns[:1] + [column for column in columns[1:] if self._is_open(found.people[column].name)]
        while (person := self.store.find(first.name)) is not None and _stamps(person) == _stamps(first):
            if bar := self.barred(person, "identify", offered=presented.captures):
                bar = bar._replace(reason=f"The closest match is locked out. {bar.reason}")
                return Identification(**locked(bar, judged.threshold))
            if (wariness := self.lockout.wariness(person.access)) > 1:
                judged = Judgement(
                    policy, presented, found.trials, found.people, found.size, wariness=wariness
                )
            look = Look(self, policy, person)
            answer = judged.answer(columns[0], look.take(presented))
            result = Identification(
                subject=person.name if answer["outcome"] is Outcome.ACCEPT else None,
                candidates=tuple(map(judged.match, listed)) if "score" in answer else (),
                **answer,
            )
            if look.record("identify", result, judged, columns[0]):
                return result
        return None

    def _is_open(self, name: str) -> bool:
        """A locked person's score is not shown, even further down the list."""
        head = self.store.head(name)
        return head is not None and not self.lockout.bar(head.access)


def locked(bar: Bar, threshold: float) -> dict[str, Any]:
    """The fields of a result."""
    return {"outcome": Outcome.LOCKED, "threshold": threshold, **bar._asdict()}


def _stamps(person: Enrollee) -> list[int]:
    return [template.stamp for template in person.templates.values()]
