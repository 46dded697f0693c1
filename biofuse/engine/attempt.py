"""One try at the door, in which samples come one at a time."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from biofuse.engine.acquisition import Presentation, acquire, lasting, offered
from biofuse.engine.answers import Judgement
from biofuse.engine.liveness import histories
from biofuse.engine.progress import HeldSample, Progress, Ticket, digest_of
from biofuse.engine.recognition import Recogniser, locked, unspoilt
from biofuse.engine.template_update import CONFIRMED_RATE
from biofuse.errors import InputError
from biofuse.gallery.records import AttemptRow, Kind, NewMark, Person
from biofuse.gallery.store import Context, in_context
from biofuse.results import Code, Outcome, Verification

_OVER: dict[str, Any] = {"outcome": Outcome.REJECT, "code": Code.ATTEMPT_OVER}


class Attempt:
    """One try by one person, however many samples it takes. `Verifier.attempt` begins or resumes one.

    The false-match target holds over the whole attempt, and it counts as one failure at most. It ends with
    an accept, a spoof or `confirm`, or when it has used up its samples or its time. Its state is in the
    gallery, encrypted, and holds no recording.

    Args:
        recogniser: The `Verifier`'s engine.
        subject, id, target_fmr, context: As for `Verifier.attempt`, which is the way to make one.

    Attributes:
        id: Resumes it in any process that shares the gallery. It looks like `secrets.token_urlsafe(60)`.
        subject: Who the samples are claimed to be from.
        target_fmr: The share of impostors' attempts that may be accepted.
    """

    def __init__(
        self,
        recogniser: Recogniser,
        subject: str,
        id: str | None,
        target_fmr: float | None,
        context: Context,
    ) -> None:
        self._recogniser, self._store, self._config = recogniser, recogniser.store, recogniser.config
        person = self._store.require(subject)
        target = recogniser.policy.with_target(target_fmr).config.target_fmr
        if id is None:
            self._ticket = Ticket.new(person, float(self._store.clock()), target)
        else:
            self._ticket = Ticket.of_id(id, person, self._store.keyring)
            if target_fmr is not None and target != self._ticket.target_fmr:
                raise InputError(
                    f"This attempt began with a target_fmr of {self._ticket.target_fmr:g}, and keeps it."
                )
        with in_context(context):  # a mistake in it is reported here
            self._context = context
        self._enrolment = person.number, self._ticket.generation
        self._policy = recogniser.policy.with_target(self._ticket.target_fmr)
        self.id = id or self._ticket.new_id(person, self._store.keyring)
        self.subject, self.target_fmr = subject, self._ticket.target_fmr

    def __repr__(self) -> str:
        return f"Attempt({self.subject!r})"

    def add(self, *, simultaneous: bool = False, context: Context = None, **samples: Any) -> Verification:
        """Take one or more samples, and decide on the latest of each modality.

        A request that this attempt has had before gets the same answer again, and a sample that it has had
        before may come again beside a new one. An unusable sample uses up nothing.

        Args:
            simultaneous: The signals of this call began together.
            context: Added to the attempt's context, for the audit log.
            **samples: As for `Verifier.verify`.

        Returns:
            The decision so far. While `needs` is not empty the attempt is open, and a sample of any
            modality in it would help. Each answer with a score costs the next one 3 points.

        Raises:
            InputError: A sample cannot be read, or the person has been deleted.
            NotCalibratedError: A modality has no calibration that shows the target rate.
            GalleryError: The gallery cannot be read or written.
        """
        modalities = self._recogniser.population.modalities
        given = offered(modalities, samples)
        with in_context(self._context), in_context(context):
            return self._take(lambda: acquire(modalities, given, simultaneous))

    def confirm(self) -> tuple[str, ...]:
        """Say that you proved by other means who this was, so that their template learns from the samples.

        It ends the attempt and clears the person's failures, as an accept does. It learns even when template
        update is off, and `Verifier.rollback` undoes it. A sample is learnt only if it was checked as live
        and bears some likeness to the enrolment. Nothing happens after a spoof, for a person who was locked
        out by other attempts, or once the attempt's time is up.

        Returns:
            The modalities whose templates learnt something.

        Raises:
            UnknownSubjectError: The person has been deleted.
            GalleryError: The gallery cannot be read or written.
        """
        with in_context(self._context):
            while True:
                person, progress = self._read()
                if not (progress and progress.samples):
                    return ()
                if self._recogniser.barred(person, "confirm", progress.counted):
                    return ()
                chosen = self._to_learn(person, progress, dict.fromkeys(person.templates, CONFIRMED_RATE))
                if progress.succeeded and not chosen:
                    return ()
                progress.closed = True
                if self._save(person, progress, ("confirm", "done"), True, chosen, []):
                    return tuple(dict.fromkeys(sample.modality for sample in chosen))

    def _take(self, present: Callable[[], Presentation]) -> Verification:
        presented = None
        while True:
            person, progress = self._read()
            if bar := self._recogniser.barred(person, "attempt", progress.counted if progress else None):
                return Verification(subject=self.subject, **locked(bar, self._policy.threshold()))
            if progress is None:
                return self._over(person)
            presented = presented or present()
            digests = {name: digest_of(name, capture) for name, capture in presented.captures.items()}
            request = " ".join(sorted([*digests.values(), *presented.unusable]))
            if request in progress.answers or (not presented.unusable and progress.has_as_latest(digests)):
                self._store.log(person.pseudonym, "attempt", "repeated")
                return progress.answer(request)
            if progress.closed:
                return self._over(person)
            if not digests:
                return self._nothing_usable(person, progress, presented)
            if (result := self._step(person, progress, presented, digests, request)) is not None:
                return result

    def _step(
        self,
        person: Person,
        progress: Progress,
        presented: Presentation,
        digests: dict[str, str],
        request: str,
    ) -> Verification | None:
        """None if the person has changed meanwhile."""
        recogniser = self._recogniser
        fresh = self._hold(person, progress, presented, digests)
        latest = progress.latest()
        held = Presentation({name: sample.capture for name, sample in latest.items()}, presented.unusable)
        liveness = recogniser.checker.judge(progress.checks()) if self._config.liveness.enabled else None
        trials = recogniser.population.trials(person.templates, held)
        judged = Judgement(self._policy, held, trials, [person], look=progress.looks + 1)
        answer = judged.answer(0, liveness)
        if "score" in answer:
            progress.looks += 1
        if answer["code"] is Code.UNPROVEN:
            undecided = recogniser.checker.undecided(progress.checks())
            unproven = [name for check in undecided for name in check.modalities]
            progress.set_aside(unproven)  # so that they do not hold up the other modalities
            answer["needs"] = tuple(dict.fromkeys([*(unproven or latest), *judged.untried(0)]))
        progress.closed = answer["outcome"] in (Outcome.ACCEPT, Outcome.SPOOF)
        if not progress.closed and len(progress.samples) >= self._config.attempt.samples:
            progress.closed = True
            answer |= _OVER | {
                "reason": f"Nothing matched within {len(progress.samples)} samples. Begin a new attempt."
            }
        answer["needs"] = () if progress.closed else answer["needs"] or judged.helpful(0)
        result = Verification(subject=self.subject, **answer)
        progress.answers[request] = result.to_dict()

        compared = judged.compared(0)
        marks = []
        if liveness is not None and not result.accepted:
            names = unspoilt(compared, liveness)
            marks = self._marks([sample for sample in fresh if sample.modality in names], "failed")
        # Samples that could not be compared or checked told the caller nothing about the person.
        tried = result.outcome is Outcome.SPOOF or (bool(compared) and result.code is not Code.UNPROVEN)
        if result.outcome is Outcome.SPOOF:
            progress.samples.clear()
        rates = recogniser.updater.earned(self._policy, person, held, result)
        learnt = self._to_learn(person, progress, rates)
        succeeded = result.accepted if tried else None
        saved = self._save(person, progress, ("attempt", result.outcome.value), succeeded, learnt, marks)
        return result if saved else None

    def _hold(
        self, person: Person, progress: Progress, presented: Presentation, digests: dict[str, str]
    ) -> list[HeldSample]:
        """Make these the latest samples, and return the new ones. The others keep their own checks."""
        checker = self._recogniser.checker
        new = {
            name: each for name, each in presented.captures.items() if digests[name] not in progress.samples
        }
        single, joint = [], []
        if self._config.liveness.enabled:
            for name, capture in new.items():
                single += checker.run(
                    Presentation({name: capture}, {}, presented.marks), histories(person, [name])
                )
            joint = checker.run_joint(presented)
        # Or else signals that must be offered together could pass one at a time, each beside a flat line.
        progress.set_aside(presented.unusable)
        for name, capture in presented.captures.items():
            if name in new:
                features, mark = lasting(capture.features), lasting(presented.marks.get(name) or {})
                own = [check for check in single if name in check.modalities]
                sample = HeldSample(name, features, mark, capture.quality, progress.step, own)
            else:
                sample = progress.samples.pop(digests[name])
            if shared := [check for check in joint if name in check.modalities]:
                sample.checks = [check for check in sample.checks if check.modalities == (name,)] + shared
                sample.step = progress.step
            sample.aside, progress.samples[digests[name]] = False, sample
        return [progress.samples[digests[name]] for name in new]

    def _to_learn(self, person: Person, progress: Progress, rates: Mapping[str, float]) -> list[HeldSample]:
        """Of all the attempt's samples, the live ones that match the enrolment at these rates."""
        checker, updater = self._recogniser.checker, self._recogniser.updater
        if not (rates and self._config.liveness.enabled):
            return []
        tries = Counter(sample.modality for sample in progress.samples.values())
        return [
            sample
            for sample in progress.samples.values()
            if not sample.learnt
            and checker.judge(sample.checks).live
            and updater.resembling(person, sample.presentation, rates, tries[sample.modality])
        ]

    def _save(
        self,
        person: Person,
        progress: Progress,
        event: tuple[str, str],
        succeeded: bool | None,
        learnt: list[HeldSample],
        marks: list[NewMark],
    ) -> bool:
        """With `succeeded` None, the step counts neither way."""
        lockout, access = self._recogniser.lockout, person.access
        if succeeded:
            if not progress.succeeded:
                access, progress.counted, progress.succeeded = lockout.after(access, True), None, True
                # Failures could flush these from their own ring.
                own = [sample for sample in progress.samples.values() if sample.modality in person.templates]
                marks = self._marks(own, "accepted")
        elif succeeded is False and progress.counted is None:
            access = lockout.after(access, False)
            progress.counted = access.failures
        for sample in learnt:
            sample.learnt = True
        lesson = self._recogniser.updater.lesson(
            person, [(each.modality, each.presentation) for each in learnt]
        )
        events = [event, *lesson.events, *lockout.events(person.access, access)]
        progress.step += 1
        ends = math.ceil(self._ticket.began + self._config.attempt.seconds)
        row = AttemptRow(self._ticket.key, progress.step, ends, progress.to_bytes())
        return self._store.save(person, events, access, [*marks, *lesson.marks], lesson.templates, row)

    def _marks(self, samples: list[HeldSample], kind: Kind) -> list[NewMark]:
        checker, room = self._recogniser.checker, self._config.gallery
        return [
            mark for each in samples for mark in checker.marks(each.presentation, kind, [each.modality], room)
        ]

    def _read(self) -> tuple[Person, Progress | None]:
        """There is no progress once the time is up, or the enrolment has changed."""
        with self._store.snapshot():
            person = self._store.require(self.subject)
            age = abs(self._store.clock() - self._ticket.began)
            if person.enrolment != self._enrolment or age > self._config.attempt.seconds:
                return person, None
            if self._ticket.key not in person.attempts:
                return person, Progress()
            state = self._store.attempt(person, self._ticket.key)
        return person, None if state is None else Progress.from_bytes(state)

    def _nothing_usable(self, person: Person, progress: Progress, presented: Presentation) -> Verification:
        judged = Judgement(self._policy, presented, {}, [person])
        needs = progress.answer().needs if progress.answers else judged.helpful(0)
        self._store.log(person.pseudonym, "attempt", Outcome.UNUSABLE.value)
        return replace(Verification(subject=self.subject, **judged.answer(None, None)), needs=needs)

    def _over(self, person: Person) -> Verification:
        self._store.log(person.pseudonym, "attempt", "over")
        self._store.forget_ended_attempts()
        reason = "This attempt is over. Begin a new one."
        return Verification(subject=self.subject, reason=reason, threshold=self._policy.threshold(), **_OVER)
