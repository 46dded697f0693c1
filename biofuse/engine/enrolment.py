"""Changes who is enrolled, and with what."""

import os
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from operator import attrgetter

import numpy as np

from biofuse import errors
from biofuse.engine.acquisition import Presentation, acquire, lasting
from biofuse.engine.answers import Judgement
from biofuse.engine.decision import Policy
from biofuse.engine.liveness import Checker, History
from biofuse.engine.population import Population
from biofuse.engine.progress import digest_of
from biofuse.engine.search import Search
from biofuse.engine.template_update import serials, without
from biofuse.errors import InputError, MixedEnrolmentError, UnusableSampleError
from biofuse.gallery.audit import Entry
from biofuse.gallery.records import Access, Person, StoredTemplate
from biofuse.gallery.sql.database import tidying
from biofuse.gallery.store import Store
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.results import Match
from biofuse.scoring.cohort import Cohort
from biofuse.scoring.evidence import evidence_of, score_of
from biofuse.scoring.matcher import Matcher
from biofuse.scoring.trials import Capture

MAX_CAPTURES = 100
#: Two captures are plainly different people's when they match no better than this share of impostors,
#: or than this many times the equal error rate of a weaker modality.
_DIFFERENT_PEOPLE_RATE = 0.2
_EERS_TO_DIFFERENT_PEOPLE = 2.5
#: Likewise for a sample that is added, which meets the whole template and so can be held to more.
_ADDED_RATE, _EERS_TO_ADD = 0.1, 1.5
#: How many of a modality's samples are searched for among the other people.
_SEARCHED_CAPTURES = 3
#: In points of score.
_MOST_COHORT_GAIN = 20
_SCORE = attrgetter("score")


def acquire_all(
    modalities: Modalities, given: Mapping[str, object], simultaneous: bool
) -> list[Presentation]:
    """From one sample or a list for each modality. The lists' n-th samples are taken together."""
    lists = {name: list(each) if isinstance(each, list | tuple) else [each] for name, each in given.items()}
    for name, samples in lists.items():
        if samples and isinstance(samples[0], float | int):
            raise InputError(f"{name} is a bare list of numbers. Wrap it: Signal(samples, fs=...).")
        check_count(name, len(samples))
    attempts = []
    for index in range(max(map(len, lists.values()))):
        together = {name: samples[index] for name, samples in lists.items() if index < len(samples)}
        attempt = acquire(modalities, together, simultaneous)
        for name, refusal in attempt.unusable.items():
            sample = together[name]
            label = os.fspath(sample) if isinstance(sample, str | os.PathLike) else f"sample {index + 1}"
            raise UnusableSampleError(refusal.problem, f"{name} {label}: {refusal.reason}")
        attempts.append(attempt)
    return attempts


def check_count(name: str, count: int) -> None:
    if not 0 < count <= MAX_CAPTURES:
        raise InputError(f"A person has 1 to {MAX_CAPTURES} {name} samples, not {count}.")


def check_one_person(modality: CheckedModality, captures: Sequence[Features]) -> None:
    """Raise unless a chain of resemblances joins all the captures."""
    batch, calibration = Batch(captures), modality.calibration
    if calibration is None and modality.offers("fitted_to"):
        return
    # Even a lone capture is compared: features that cannot be scored would break everyone's calls.
    scores = modality.compare(batch, batch)
    if calibration is None or len(captures) < 2:
        return
    evidence = calibration.evidence(scores)
    rate = min(0.9, max(_DIFFERENT_PEOPLE_RATE, _EERS_TO_DIFFERENT_PEOPLE * calibration.eer))
    alike = np.maximum(evidence, evidence.T) >= evidence_of(rate)
    groups = np.linalg.matrix_power(alike | np.eye(len(batch), dtype=bool), len(batch))
    # Captures that cannot be compared, such as different leads, say nothing against each other.
    apart = np.argwhere(~groups & np.isfinite(evidence))
    if len(apart):
        first, second = apart[0] + 1
        raise MixedEnrolmentError(
            f"{modality.name} samples {first} and {second} seem to be different people's. Nothing was"
            " stored. Record them again or, if you saw one person give them, enrol them as supervised."
        )


class Registrar:
    def __init__(self, policy: Policy, store: Store, population: Population, search: Search) -> None:
        self._policy, self._config = policy, policy.config
        self._store, self._population, self._search = store, population, search
        self._checker = Checker(population.modalities, self._config.liveness)

    def enroll(
        self,
        subject: str,
        presented: Sequence[Presentation],
        add: bool = False,
        renew: bool = False,
        supervised: bool = False,
        expires: float | None = None,
    ) -> Mapping[str, Sequence[Capture]]:
        """What was stored. A refusal comes before anything is written, so it spoils no larger transaction."""
        if self._config.liveness.enabled:
            known = self._store.find(subject) if add or renew else None
            for each in presented:
                self._require_live(each, known, supervised)
        # Marked even with liveness off: a gallery is often filled under other settings than it is used with.
        room = self._config.gallery
        of_each = (self._checker.marks(each, "enrolled", each.captures, room) for each in presented)
        marks = [mark for found in of_each for mark in found]
        captures = by_modality(presented)
        with self._store.changing():
            person = self._store.find(subject, hold=True)
            if person and not (add or renew):
                raise errors.AlreadyEnrolledError(
                    f"{subject!r} is already enrolled. Ask to add samples or to replace them."
                )
            earlier = person.templates if person else {}
            templates = dict(earlier)
            for name, new in captures.items():
                templates[name] = self._template(name, new, earlier.get(name) if add else None, supervised)
            outcome = "new" if person is None else "added" if add else "replaced"
            events = [Entry("enroll", outcome, None, captures)]
            if supervised:
                events.append(Entry("supervise", "done", modalities=captures))
            person = person or self._store.add(subject)
            access = person.access if add and templates.keys() == earlier.keys() else _revoked(person)
            if expires is not None:
                access = access._replace(expires=expires)
            self._store.save(person, events, access, marks, templates)
        self._store.database.checkpoint()
        return captures

    def not_enrolled(self, subject: str, presented: Sequence[Presentation]) -> list[Presentation]:
        """Without the very samples that the person has enrolled."""
        templates = person.templates if (person := self._store.find(subject)) else {}
        known = {
            digest_of(name, Capture(each, None)) for name in templates for each in templates[name].captures
        }
        new = [{n: c for n, c in each.captures.items() if digest_of(n, c) not in known} for each in presented]
        return [Presentation(captures) for captures in new if captures]

    def duplicates(self, subject: str, presented: Sequence[Presentation]) -> list[Match]:
        """Whom else `identify` could name by any one of these samples, best first."""
        found: dict[str, Match] = {}
        if self._config.gallery.find_duplicates:
            for name, captures in by_modality(presented).items():
                for capture in captures[:_SEARCHED_CAPTURES]:
                    for match in self._named_by(name, capture, subject):
                        found[match.subject] = max(match, found.get(match.subject, match), key=_SCORE)
        return sorted(found.values(), key=_SCORE, reverse=True)

    def _named_by(self, name: str, capture: Capture, subject: str) -> list[Match]:
        modality, alone = self._population.modalities[name], Presentation({name: capture})
        if modality.calibration is None or modality.offers("fitted_to"):  # each would cost a new fit
            return []
        nearest, size = self._search.nearest(name, capture.features)
        others = [person for person in nearest if person.name != subject]
        references = [self._population.references(name, person.templates[name]) for person in others]
        # Each enrolment changes the cohort, so it is worked out only for whoever comes close without it.
        plain = Matcher(Cohort(modality), references).score([capture.features]).evidence[0]
        close = score_of(plain) >= self._policy.threshold(size) - _MOST_COHORT_GAIN
        named = []
        for person in compress(others, close):
            trials = self._population.trials(person.templates, alone)
            judged = Judgement(self._policy, alone, trials, [person], among=size)
            if (match := judged.best()) is not None and match.score >= judged.threshold:
                named.append(match)
        return named

    def remove(self, subject: str, modality: str) -> None:
        with self._store.changing():
            person = self._store.require(subject, hold=True)
            kept = {name: template for name, template in person.templates.items() if name != modality}
            if len(kept) == len(person.templates):
                raise InputError(f"{subject!r} enrolled {' and '.join(kept)}, and not {modality!r:.60}.")
            if not kept:
                raise InputError(f"{subject!r} enrolled nothing but {modality}. Delete the person instead.")
            event = Entry("remove", "done", modalities=[modality])
            self._store.save(person, [event], _revoked(person), templates=kept)

    def change_access(self, subject: str, action: str, change: Callable[[Access], Access]) -> None:
        while True:
            person = self._store.require(subject)
            if self._store.save(person, [(action, "done")], change(person.access)):
                return

    def rollback(self, subject: str, steps: int | None) -> int:
        if steps is not None and (not isinstance(steps, int) or steps < 1):
            raise InputError(f"steps must be a whole number from 1, or None for all, not {steps!r}.")
        with self._store.changing():
            person = self._store.require(subject, hold=True)
            undone = serials(person.templates)[-(steps or 0) :]
            if undone:
                kept = without(person.templates, undone)
                self._store.save(person, [("rollback", "done")], _revoked(person), templates=kept)
        return len(undone)

    def erase_traces(self) -> None:
        """Take whatever was deleted out of this process's memory and out of the files."""
        with tidying("Clearing this process's memory"):
            self._population.forget_changed()
            self._search.forget_changed()
        self._store.database.purge()

    def _template(
        self, name: str, new: Sequence[Capture], kept: StoredTemplate | None, supervised: bool
    ) -> StoredTemplate:
        modality, features = self._population.modalities[name], [lasting(each.features) for each in new]
        base = kept.under(modality) if kept else StoredTemplate(modality.plugin.model_id, [])
        check_count(name, len(base.captures) + len(new))
        for group in [[each] for each in features] if supervised else [features]:
            check_one_person(modality, group)
        if kept and not supervised:
            self._require_likeness(modality, base, new)
        return base.changed(captures=[*base.captures, *features])

    def _require_likeness(
        self, modality: CheckedModality, kept: StoredTemplate, new: Sequence[Capture]
    ) -> None:
        """Each added sample must resemble the whole template, as the gallery scores it.

        Those that do may vouch for the others, since a visit's samples are most like each other.
        """
        name = modality.name
        if modality.calibration is None:
            return
        least = evidence_of(min(0.9, max(_ADDED_RATE, _EERS_TO_ADD * modality.calibration.eer)))
        waiting = dict(enumerate(new, 1))
        while waiting:
            # A sample that cannot be compared, such as another lead, says nothing against the person.
            passed = []
            for number, capture in waiting.items():
                compared = self._population.trials({name: kept}, Presentation({name: capture}))[name]
                passed += [] if compared.evidence[0, 0] < least else [number]
            if not passed:
                raise MixedEnrolmentError(
                    f"{name} sample {min(waiting)} is unlike what this person enrolled. Nothing was stored."
                    " Record it again or, if you saw them give it, enrol it as supervised."
                )
            kept = kept.changed(captures=[*kept.captures, *(waiting.pop(each).features for each in passed)])

    def _require_live(self, presented: Presentation, person: Person | None, supervised: bool) -> None:
        """Replay is left out: whoever may enrol may use a recording that they have used before.

        A supervised capture is judged against itself, which is how a paced heart is enrolled.
        """
        stored = {name: lasting(each.features) for name, each in presented.captures.items()}
        itself = {name: History(captures=[features]) for name, features in stored.items()}
        templates = person.templates if person else {}
        enrolled = {name: History(captures=template.captures) for name, template in templates.items()}
        liveness = self._checker.check(presented, itself if supervised else enrolled)
        if liveness.failed:
            advice = ""
            if not supervised and self._checker.check(presented, itself).live:
                advice = " If you saw the person give this sample, enrol it as supervised."
            raise errors.SpoofError(f"{liveness.reason} Nothing was stored.{advice}")
        if not liveness.live:
            raise UnusableSampleError("liveness", liveness.reason)


def by_modality(presented: Sequence[Presentation]) -> dict[str, list[Capture]]:
    names = dict.fromkeys(name for each in presented for name in each.captures)
    return {name: [each.captures[name] for each in presented if name in each.captures] for name in names}


def _revoked(person: Person) -> Access:
    """Ends the attempts and monitors that began under the earlier templates."""
    return person.access._replace(generation=person.access.generation + 1, timers={})
