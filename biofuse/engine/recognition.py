"""Takes an attempt through lockout, liveness and matching, and stores what it leaves behind.

A result is returned only once it is stored, and it is stored only if the person's record is still the one
that it was judged by. So attempts that arrive at once, from any thread or process, count one after another.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from biofuse.config import Config
from biofuse.engine.acquisition import Presentation
from biofuse.engine.decision import Policy
from biofuse.engine.liveness import Checker, histories
from biofuse.engine.lockout import Lockout
from biofuse.engine.population import Population
from biofuse.engine.search import Search, ShortList
from biofuse.engine.template_update import Updater
from biofuse.errors import GalleryError, NotCalibratedError
from biofuse.gallery.records import Kind, Mark, Person, Template
from biofuse.gallery.store import Store
from biofuse.results import (
    ByModality,
    Decision,
    Identification,
    Liveness,
    Match,
    ModalityResult,
    Outcome,
    Verification,
)
from biofuse.scoring.trials import Trials

Decided = TypeVar("Decided", bound=Decision)

_SEARCHES = 10


class Recogniser:
    def __init__(self, config: Config, policy: Policy, store: Store, population: Population) -> None:
        self.lockout = Lockout(config.lockout, store.clock)
        self.checker = Checker(population.modalities, config.liveness)
        self.config, self.policy, self.store, self.population = config, policy, store, population
        self._updater = Updater(config.update, policy, population)

    def verify(self, subject: str, acquire: Callable[[], Presentation]) -> Verification:
        attempt = None
        while True:
            person = self.store.require(subject)
            if refusal := self.refusal(person, "verify"):
                threshold = self.policy.threshold()
                return Verification(
                    subject=subject, outcome=Outcome.LOCKED, reason=refusal, threshold=threshold
                )
            attempt = attempt or acquire()
            result = self._screened(self._verification(person, attempt), attempt, person)
            if self._record(
                person, "verify", result, attempt, self._updater.updated(person, attempt, result)
            ):
                return result

    def identify(self, attempt: Presentation, search: Search, top: int) -> Identification:
        """It counts as an attempt on the first candidate, so it buys no guess that `verify` would refuse."""
        for _ in range(_SEARCHES):
            if (result := self._identification(attempt, search.find(attempt, top), top)) is not None:
                return result
        raise GalleryError("The closest person's record keeps vanishing. Run `biofuse gallery check`.")

    def _identification(self, attempt: Presentation, found: ShortList, top: int) -> Identification | None:
        """None if the first candidate has been deleted since the search."""
        enrolled = {name: person.templates for name, person in found.people.items()}
        judged = self.policy.identification(enrolled, attempt, self.decisive(found.trials), top, found.size)
        if not judged.candidates:
            result = self._screened(judged, attempt, None)
            self.store.log("", "identify", result.outcome.value)
            return result
        first, *others = judged.candidates
        judged = replace(judged, candidates=(first, *filter(self._is_open, others)))
        while True:
            person = self.store.find(first.subject)
            if person is None or person.number != found.people[first.subject].number:
                return None
            if refusal := self.refusal(person, "identify"):
                reason = f"The closest match is locked out. {refusal}"
                return Identification(outcome=Outcome.LOCKED, reason=reason, threshold=judged.threshold)
            result = self._screened(judged, attempt, person)
            if self._record(person, "identify", result, attempt):
                return result

    def compare(self, person: Person, attempt: Presentation) -> Match | None:
        trials = self.decisive(self.population.trials(person.templates, attempt))
        return next(iter(self.policy.matches(trials, attempt, [person.name])), None) if trials else None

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
        marks: list[Mark],
        templates: Mapping[str, Template] | None = None,
    ) -> bool:
        failures = self.lockout.after(person.failures, succeeded)
        events = events + self.lockout.events(person.failures, failures)
        return self.store.save(person, events, failures, marks, templates)

    def decisive(self, trials: Trials) -> Trials:
        """A modality that only the gallery calibrates decides once that shows the target rate."""
        target = self.config.target_fmr
        for name, trait in trials.items():
            plugin = self.population.modalities[name].plugin
            if (
                self.population.modalities[name].offers("fitted_to")
                and trait.calibration
                and trait.calibration.lowest_rate > target
            ):
                raise NotCalibratedError(
                    f"This {name} matcher takes its rates from the gallery, and needs"
                    f" {plugin.people_needed(target)} different people to show {target:g}. Enrol more, or"
                    f" set target_fmr to {trait.calibration.lowest_rate:g}."
                )
            if self.population.modalities[name].calibration is None and (
                trait.calibration is None or trait.calibration.lowest_rate > target
            ):
                raise NotCalibratedError(
                    f"{name} ships no calibration, and too few people are enrolled to show a false-match"
                    f" rate of {target:g}. Run `biofuse fit` on your data, or enrol more people."
                )
        return trials

    def _verification(self, person: Person, attempt: Presentation) -> Verification:
        refusal = self.policy.refusal(person.name, person.templates, attempt)
        if refusal is None:
            trials = self.decisive(self.population.trials(person.templates, attempt))
            return self.policy.verification(person.name, person.templates, attempt, trials)
        for name in refusal.needs:
            if name not in self.population.modalities.entry_points:
                reason = f"This person enrolled {name}, whose plugin is not installed. Install it."
                return replace(refusal, reason=reason)
        return refusal

    def _is_open(self, candidate: Match) -> bool:
        """A locked person's score is not shown, even further down the list."""
        if not self.config.lockout.enabled:
            return True
        failures = self.store.failures(candidate.subject)
        return failures is not None and not self.lockout.refusal(failures)

    def _screened(self, result: Decided, attempt: Presentation, person: Person | None) -> Decided:
        """The result with its liveness. Samples that are not live get no score to improve on.

        An unusable sample is left out: leads that came off are no attack, and it is compared with nobody.
        """
        if not (self.config.liveness.enabled and attempt.captures):
            return result
        usable = replace(attempt, unusable={})
        liveness = self.checker.check(usable, histories(person.rings if person else {}, attempt.captures))
        verdicts = _verdicts(liveness)
        if liveness.live or (result.score is None and not liveness.failed):
            parts = {
                name: replace(part, liveness=verdicts.get(name)) for name, part in result.modalities.items()
            }
            return replace(result, modalities=ByModality(parts), liveness=liveness)
        parts = {
            name: ModalityResult(quality=part.quality, problem=part.problem, liveness=verdicts.get(name))
            for name, part in result.modalities.items()
        }
        claimed: dict[str, Any] = {"subject": result.subject} if isinstance(result, Verification) else {}
        return type(result)(
            outcome=Outcome.SPOOF if liveness.failed else Outcome.UNUSABLE,
            reason=liveness.reason,
            threshold=result.threshold,
            modalities=ByModality(parts),
            liveness=liveness,
            **claimed,
        )

    def _record(
        self,
        person: Person,
        action: str,
        result: Decision,
        attempt: Presentation,
        updated: Mapping[str, Template] | None = None,
    ) -> bool:
        events = [(action, result.outcome.value)] + ([("update", "done")] if updated else [])
        if result.outcome is Outcome.UNUSABLE and result.score is None:  # it told nothing about the person
            return self.store.save(person, events)
        marks = []
        # A cascade's open attempt comes back with the same samples and one more, which is no replay.
        if result.liveness is not None and result.outcome is not Outcome.UNUSABLE:
            kind: Kind = "accepted" if result else "failed"
            marks = self.checker.marks(attempt, kind, _unspoilt(person, result), self.config.gallery)
        return self.count(person, events, result.accepted, marks, updated)


def _verdicts(liveness: Liveness) -> dict[str, bool]:
    verdicts: dict[str, bool] = {}
    for check in liveness.checks:
        if check.passed is not None:
            for name in check.modalities:
                verdicts[name] = check.passed and verdicts.get(name, True)
    return verdicts


def _unspoilt(person: Person, result: Decision) -> Collection[str]:
    """What failed a check of its own will fail it again, and needs no place in the history."""
    failed = result.liveness.failed if result.liveness is not None else ()
    return [name for name in person.templates if not any(check.modalities == (name,) for check in failed)]
