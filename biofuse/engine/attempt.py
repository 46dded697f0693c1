"""One try at the door, in which samples come one at a time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from biofuse.engine.acquisition import Presentation, Sample, acquire, offered
from biofuse.engine.answers import Judgement
from biofuse.engine.looks import Look
from biofuse.engine.progress import Progress, Ticket, digest_of
from biofuse.engine.recognition import Recogniser, locked
from biofuse.engine.template_update import CONFIRMED_RATE
from biofuse.errors import InputError
from biofuse.gallery.audit import Context, Entry, in_context
from biofuse.gallery.records import AttemptRow, Person
from biofuse.results import Code, Outcome, Verification

_OVER: dict[str, Any] = {"outcome": Outcome.REJECT, "code": Code.ATTEMPT_OVER}
_OVER_ENTRY = Entry("attempt", "over", Code.ATTEMPT_OVER)


class Attempt:
    """One try by one person, however many samples it takes. `Verifier.attempt` begins or resumes one.

    The false-match target holds over the whole attempt, and it counts as one failure at most. It ends with an
    accept, a spoof or `confirm`, or when it has used up its samples or its time. Its state is in the gallery,
    encrypted, and holds no recording.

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
                began = self._ticket.target_fmr
                raise InputError(f"This attempt began with a target_fmr of {began:g}, and keeps it.")
        with in_context(context):  # a mistake in it is reported here
            self._context = context
        self._enrolment = person.number, self._ticket.generation
        self._policy = recogniser.policy.with_target(self._ticket.target_fmr)
        self.id = id or self._ticket.new_id(person, self._store.keyring)
        self.subject, self.target_fmr = subject, self._ticket.target_fmr

    def __repr__(self) -> str:
        return f"Attempt({self.subject!r})"

    def add(
        self, *, simultaneous: bool = False, context: Context = None, **samples: Sample | None
    ) -> Verification:
        """Take one or more `samples`, and give the decision on the latest of each modality.

        They, `simultaneous` and the errors are as for `Verifier.verify`; `context` adds to the attempt's.
        While the result's `needs` is not empty the attempt is open, and a sample of any modality in it would
        help. Each answer with a score costs the next one 3 points, and an unusable sample uses up nothing. A
        repeated request gets the same answer, and a sample may come again beside a new one.
        """
        given = offered(self._recogniser.population.modalities, samples)
        with in_context(self._context), in_context(context):
            return self._take(given, simultaneous)

    def confirm(self) -> tuple[str, ...]:
        """Say that you proved by other means who this was, and get the modalities whose templates learnt.

        It ends the attempt and clears the person's failures, as an accept does. It learns even when template
        update is off, and `Verifier.rollback` undoes it. A sample is learnt only if it was checked as live
        and bears some likeness to the enrolment. Nothing happens after a spoof, for a person who was locked
        out by other attempts, or once the time is up. A deleted person raises `UnknownSubjectError`.
        """
        with in_context(self._context):
            while True:
                person, progress = self._read()
                if not (progress and progress.samples):
                    return ()
                if self._recogniser.barred(person, "confirm", progress.counted):
                    return ()
                look = Look(self._recogniser, self._policy, person, progress, self._ticket)
                chosen = look.learnable(dict.fromkeys(person.templates, CONFIRMED_RATE))
                if progress.succeeded and not chosen:
                    return ()
                progress.closed = True
                learnt = tuple(dict.fromkeys(sample.modality for sample in chosen))
                if look.save(Entry("confirm", "done", modalities=learnt), True, chosen):
                    return learnt

    def _take(self, given: Mapping[str, object], simultaneous: bool) -> Verification:
        presented = None
        while True:
            person, progress = self._read()
            counted = progress.counted if progress else None
            if bar := self._recogniser.barred(person, "attempt", counted, given):
                return Verification(subject=self.subject, **locked(bar, self._policy.threshold()))
            if progress is None:  # it is erased, so that it stays over if the clock is set back
                if self._store.save(person, [_OVER_ENTRY], attempt=AttemptRow(self._ticket.key, 1, 0, b"")):
                    return self._over()
                continue
            presented = presented or acquire(self._recogniser.population.modalities, given, simultaneous)
            digests = {name: digest_of(name, capture) for name, capture in presented.captures.items()}
            request = " ".join(sorted([*digests.values(), *presented.unusable]))
            if request in progress.answers or (not presented.unusable and progress.has_as_latest(digests)):
                repeated = progress.answer(request)
                self._store.log(person.pseudonym, "attempt", "repeated", repeated.code, given)
                return repeated
            if progress.closed:
                self._store.log(person.pseudonym, *_OVER_ENTRY)
                return self._over()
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
        look = Look(self._recogniser, self._policy, person, progress, self._ticket)
        liveness, judged, latest = look.take(presented, digests), look.judge(), progress.latest()
        answer = judged.answer(0, liveness)
        if "score" in answer:
            progress.looks += 1
        if answer["code"] is Code.UNPROVEN:
            undecided = self._recogniser.checker.undecided(progress.checks())
            unproven = [name for check in undecided for name in check.modalities]
            progress.set_aside(unproven)  # so that they do not hold up the other modalities
            answer["needs"] = tuple(dict.fromkeys([*(unproven or latest), *judged.untried(0)]))
        progress.closed = answer["outcome"] in (Outcome.ACCEPT, Outcome.SPOOF)
        if not progress.closed and len(progress.samples) >= self._config.attempt.samples:
            progress.closed = True
            reason = f"Nothing matched within {len(progress.samples)} samples. Begin a new attempt."
            answer |= _OVER | {"reason": reason}
        answer["needs"] = () if progress.closed else answer["needs"] or judged.helpful(0)
        result = Verification(subject=self.subject, **answer)
        progress.answers[request] = result.to_dict()
        return result if look.record("attempt", result, judged) else None

    def _read(self) -> tuple[Person, Progress | None]:
        """There is no progress once the time is up, or the enrolment has changed."""
        with self._store.snapshot():
            person = self._store.require(self.subject)
            age = abs(self._store.clock() - self._ticket.began)
            if person.enrolment != self._enrolment or age > self._config.attempt.seconds:
                return person, None
            if self._ticket.is_unused(person):
                return person, Progress()
            state = self._store.attempt(person, self._ticket.key)
        return person, None if state is None else Progress.from_bytes(state)

    def _nothing_usable(self, person: Person, progress: Progress, presented: Presentation) -> Verification:
        judged = Judgement(self._policy, presented, {}, [person])
        needs = progress.answer().needs if progress.answers else judged.helpful(0)
        result = replace(Verification(subject=self.subject, **judged.answer(None, None)), needs=needs)
        self._store.log(person.pseudonym, *Entry.of("attempt", result))
        return result

    def _over(self) -> Verification:
        reason = "This attempt is over. Begin a new one."
        return Verification(subject=self.subject, reason=reason, threshold=self._policy.threshold(), **_OVER)
