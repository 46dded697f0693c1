"""Takes an attempt through lockout, liveness and matching, and stores what it leaves behind.

A result is returned only once it is stored, and it is stored only if the person's record is still the one
that it was judged by. So attempts that arrive at once, from any thread or process, count one after another.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from biofuse.config import Config
from biofuse.engine.acquisition import Presentation
from biofuse.engine.answers import Judgement, lacking
from biofuse.engine.decision import Policy
from biofuse.engine.liveness import Checker, histories
from biofuse.engine.lockout import Lockout
from biofuse.engine.population import Population
from biofuse.engine.search import Search, ShortList
from biofuse.engine.template_update import Updater
from biofuse.errors import GalleryError
from biofuse.gallery.records import Kind, NewMark, Person, StoredTemplate
from biofuse.gallery.store import Store
from biofuse.results import Decision, Identification, Liveness, Outcome, Verification

_SEARCHES = 10


class Recogniser:
    def __init__(self, config: Config, policy: Policy, store: Store, population: Population) -> None:
        self.lockout = Lockout(config.lockout, store.clock)
        self.checker = Checker(population.modalities, config.liveness)
        self.config, self.policy, self.store, self.population = config, policy, store, population
        self._updater = Updater(config.update, policy, population)

    def verify(self, subject: str, acquire: Callable[[], Presentation]) -> Verification:
        presented = None
        while True:
            person = self.store.require(subject)
            if refusal := self.refusal(person, "verify"):
                threshold = self.policy.threshold()
                return Verification(
                    subject=subject, outcome=Outcome.LOCKED, reason=refusal, threshold=threshold
                )
            presented = presented or acquire()
            complete = not lacking(self.policy, person.templates, presented.captures)
            trials = self.population.trials(person.templates, presented) if complete else {}
            judged = Judgement(self.policy, presented, trials, [person])
            result = Verification(subject=subject, **judged.answer(0, self._liveness(presented, person)))
            if self._record(
                person, "verify", result, presented, self._updater.updated(person, presented, result)
            ):
                return result

    def identify(self, presented: Presentation, search: Search, top: int) -> Identification:
        """It counts as an attempt on the first candidate, so it buys no guess that `verify` would refuse."""
        for _ in range(_SEARCHES):
            if (result := self._identification(presented, search.find(presented, top), top)) is not None:
                return result
        raise GalleryError("The closest person's record keeps vanishing. Run `biofuse gallery check`.")

    def _identification(self, presented: Presentation, found: ShortList, top: int) -> Identification | None:
        """None if the first candidate has been deleted since the search."""
        judged = Judgement(self.policy, presented, found.trials, found.people, found.size)
        if not (columns := judged.candidates(top)):
            result = Identification(**judged.answer(None, self._liveness(presented, None)))
            self.store.log("", "identify", result.outcome.value)
            return result
        first = found.people[columns[0]]
        listed = columns[:1] + [column for column in columns[1:] if self._is_open(found.people[column].name)]
        while (person := self.store.find(first.name)) is not None and person.number == first.number:
            if refusal := self.refusal(person, "identify"):
                reason = f"The closest match is locked out. {refusal}"
                return Identification(outcome=Outcome.LOCKED, reason=reason, threshold=judged.threshold)
            answer = judged.answer(columns[0], self._liveness(presented, person))
            result = Identification(
                subject=person.name if answer["outcome"] is Outcome.ACCEPT else None,
                candidates=tuple(map(judged.match, listed)) if "score" in answer else (),
                **answer,
            )
            if self._record(person, "identify", result, presented):
                return result
        return None

    def judgement(self, person: Person, presented: Presentation) -> Judgement:
        return Judgement(
            self.policy, presented, self.population.trials(person.templates, presented), [person]
        )

    def refusal(self, person: Person, action: str) -> str | None:
        """Why the person is locked out, if they are. That is logged, but lengthens no delay."""
        refusal = self.lockout.refusal(person.failures)
        if refusal:
            self.store.log(person.pseudonym, action, Outcome.LOCKED.value)
        return refusal

    def count(
        self,
        person: Person,
        events: list[tuple[str, str]],
        succeeded: bool,
        marks: list[NewMark],
        templates: Mapping[str, StoredTemplate] | None = None,
    ) -> bool:
        failures = self.lockout.after(person.failures, succeeded)
        events = events + self.lockout.events(person.failures, failures)
        return self.store.save(person, events, failures, marks, templates)

    def _is_open(self, name: str) -> bool:
        """A locked person's score is not shown, even further down the list."""
        if not self.config.lockout.enabled:
            return True
        failures = self.store.failures(name)
        return failures is not None and not self.lockout.refusal(failures)

    def _liveness(self, presented: Presentation, person: Person | None) -> Liveness | None:
        """An unusable sample is left out: leads that came off are no attack."""
        if not (self.config.liveness.enabled and presented.captures):
            return None
        earlier = histories(person.rings if person else {}, presented.captures)
        return self.checker.check(replace(presented, unusable={}), earlier)

    def _record(
        self,
        person: Person,
        action: str,
        result: Decision,
        attempt: Presentation,
        updated: Mapping[str, StoredTemplate] | None = None,
    ) -> bool:
        events = [(action, result.outcome.value)] + ([("update", "done")] if updated else [])
        if result.outcome is Outcome.UNUSABLE and result.score is None:  # it told nothing about the person
            return self.store.save(person, events)
        marks = []
        # A cascade's open attempt comes back with the same samples and one more, which is no replay.
        if result.liveness is not None and result.outcome is not Outcome.UNUSABLE:
            kind: Kind = "accepted" if result else "failed"
            # What failed a check of its own will fail it again, and needs no place in the history.
            spoilt = [check.modalities for check in result.liveness.failed]
            names = [name for name in person.templates if (name,) not in spoilt]
            marks = self.checker.marks(attempt, kind, names, self.config.gallery)
        return self.count(person, events, result.accepted, marks, updated)
