"""The gallery's side of continuous verification."""

import numpy as np

from biofuse.engine.acquisition import Presentation, acquire, lasting
from biofuse.engine.answers import Judgement
from biofuse.engine.liveness import histories
from biofuse.engine.looks import Look
from biofuse.engine.recognition import Recogniser
from biofuse.errors import InputError
from biofuse.gallery.audit import Context, Entry, in_context
from biofuse.gallery.index import unit_vectors
from biofuse.gallery.records import Kind, NewMark, StoredTemplate
from biofuse.monitor.status import State
from biofuse.plugin import Batch, Features
from biofuse.results import Code, Liveness, Outcome
from biofuse.samples import Signal
from biofuse.scoring.evidence import evidence_of, rate_of, with_tries

_UNCHECKED = Liveness(live=True, reason="Not checked.", checks=())
_REVOKED = "The enrolment that this monitor followed was deleted or replaced. Start a new monitor."
#: For the log. Any other state is its own code.
_CODES = {State.VERIFIED: "accepted", State.UNSURE: "poor_sample", State.REJECTED: "no_match"}


class Barred(Exception):
    """The person may not be verified at present, whatever the stream shows."""

    def __init__(self, state: State, reason: str) -> None:
        self.state, self.reason = state, reason


class MonitorSession:
    """One enrolment of one person, in the modality that is followed."""

    def __init__(
        self, subject: str, recogniser: Recogniser, target_fmr: float | None, context: Context
    ) -> None:
        self._policy = recogniser.policy.with_target(target_fmr)
        with in_context(context):  # which refuses a bad one now, and not in the middle of the stream
            self.config, self.context = self._policy.config, context and dict(context)
        self._recogniser, self._store = recogniser, recogniser.store
        self._person = self._store.require(subject)
        self._enrolment = self._person.enrolment
        modalities, enrolled = recogniser.population.modalities, self._person.templates
        streams = [name for name in enrolled if (each := modalities.get(name)) and each.plugin.continuous]
        if not streams or set(recogniser.policy.required(enrolled)) - {streams[0]}:
            raise InputError(
                f"A monitor sees only an ECG, and {subject!r} enrolled {' and '.join(enrolled)}."
                " They need an ECG, with their other modalities set as optional."
            )
        self.modality = modalities[streams[0]]
        self._locked = False
        self._remembered = 0
        self._landmarks: dict[int, Features] = {}

    def refresh(self) -> None:
        """Read the person afresh. Raises `Barred`."""
        person = self._store.find(self._person.name)
        if person is None or person.enrolment != self._enrolment:
            raise Barred(State.REVOKED, _REVOKED)
        self._person = person
        # A lock is logged when the monitor first meets it, and not at every look.
        if self._locked:
            bar = self._recogniser.lockout.bar(person.access)
        else:
            bar = self._recogniser.barred(person, "monitor", offered=[self.modality.name])
        self._locked = bar is not None
        if bar:
            raise Barred(State.LOCKED, bar.reason)

    def acquire(self, signal: Signal) -> Presentation:
        return acquire({self.modality.name: self.modality}, {self.modality.name: signal})

    def rate(self, presented: Presentation, portrait: StoredTemplate | None) -> float | None:
        """The false-match rate against the enrolment or an earlier look. None if no leads pair."""
        population, name = self._recogniser.population, self.modality.name
        trials = population.trials(self._person.templates, presented)
        match = Judgement(self._policy, presented, trials, [self._person]).best(deciding=True)
        # A classifier knows only the people to whom it was fitted.
        if match is None or portrait is None or self.modality.offers("fitted_to"):
            return None if match is None else match.fmr
        evidence = population.trials({name: portrait}, presented)[name].evidence.item()
        return float(rate_of(with_tries(np.fmax(evidence, evidence_of(match.fmr)), 2)))

    def as_template(self, features: Features) -> StoredTemplate:
        return StoredTemplate(self.modality.plugin.model_id, [lasting(features)])

    def vectors(self, features: Features) -> dict[int, np.ndarray]:
        """Of unit length, by lead. A matcher that has none is followed by its enrolment alone."""
        found = unit_vectors(self.modality, features)
        return dict(zip(*found, strict=True)) if found else {}

    def liveness(self, presented: Presentation) -> Liveness:
        if not self._recogniser.config.liveness.enabled:
            return _UNCHECKED
        name = self.modality.name
        history = histories(self._person, [name])[name]
        if self._landmarks:
            history = history._replace(marks=Batch([*history.marks, *self._landmarks.values()]))
        return self._recogniser.checker.check(presented, {name: history})

    def log(self, state: State, cause: Code | None) -> None:
        """A change of state. `refresh` has logged a lock already."""
        if state is not State.LOCKED:
            code = cause or _CODES.get(state, state.value)
            self._store.log(self._person.pseudonym, "monitor", state.value, str(code), [self.modality.name])

    def count(self, code: str, succeeded: bool) -> None:
        while not self._count(code, succeeded, []):
            self.refresh()

    def accept(self, presented: Presentation) -> bool:
        """Clear the person's failures. False if their record has changed since it was read."""
        return self._count(Code.ACCEPTED, True, self._marks(presented, "accepted"))

    def remember(self, presented: Presentation) -> bool:
        """Keep any other monitor or `verify` from taking these seconds again. False as for `accept`."""
        marks = self._marks(presented, "streamed")
        if marks and not self._store.save(self._person, [], marks=marks):
            return False
        # The gallery forgets after a while. A mark whose number ends in k zero bits stays here for 2**(k+1)
        # turns, so a loop of any length meets one again, and their number grows only as the logarithm.
        for mark in marks:
            self._remembered += 1
            self._landmarks[self._remembered & -self._remembered] = mark.features
        return True

    def _count(self, code: str, succeeded: bool, marks: list[NewMark]) -> bool:
        outcome = Outcome.ACCEPT if succeeded else Outcome.REJECT
        event = Entry("monitor", outcome.value, str(code), [self.modality.name])
        return Look(self._recogniser, self._policy, self._person).save(event, succeeded, marks=marks)

    def _marks(self, presented: Presentation, kind: Kind) -> list[NewMark]:
        config = self._recogniser.config
        names = [self.modality.name] if config.liveness.enabled else []
        return self._recogniser.checker.marks(presented, kind, names, config.gallery)
