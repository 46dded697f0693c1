"""Changes who is enrolled, and with what."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from biofuse.engine.acquisition import Presentation, acquire
from biofuse.engine.history import histories, lasting
from biofuse.engine.population import Population
from biofuse.engine.recognition import Gate, why_not_live
from biofuse.engine.template_update import serials, without
from biofuse.errors import (
    AlreadyEnrolledError,
    InputError,
    MixedEnrolmentError,
    SpoofError,
    UnusableSampleError,
)
from biofuse.gallery.records import Failures, Person, Template, new_stamp
from biofuse.gallery.store import Store
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.results import ByModality, Enrolment
from biofuse.scoring.evidence import evidence_of

MAX_NAME_LENGTH = 256
MAX_CAPTURES = 100
#: Two captures are plainly different people's when they match no better than this share of impostors,
#: or than this many times the equal error rate of a weaker modality.
_DIFFERENT_PEOPLE_RATE = 0.2
_EERS_TO_DIFFERENT_PEOPLE = 2.5


def checked_name(subject: object) -> str:
    if not isinstance(subject, str) or not subject.strip() or len(subject) > MAX_NAME_LENGTH:
        raise InputError(f"A subject is a name of 1 to {MAX_NAME_LENGTH} characters, not {subject!r:.60}.")
    return subject


def offered(modalities: Modalities, samples: Mapping[str, object]) -> dict[str, object]:
    """The samples that are not None."""
    for name in samples:
        modalities.require(name)
    given = {name: sample for name, sample in samples.items() if sample is not None}
    if not given:
        raise InputError("Give at least one sample, such as ecg=Signal(samples, fs=500) or ecg='record.hea'.")
    return given


def acquire_all(
    modalities: Modalities, given: Mapping[str, object], simultaneous: bool
) -> list[Presentation]:
    """From one sample or a list for each modality. The lists' n-th samples are taken together."""
    lists = {
        name: list(value) if isinstance(value, list | tuple) else [value] for name, value in given.items()
    }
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
            f"{modality.name} samples {first} and {second} (counting any enrolled before) seem to be"
            " different people's. Nothing was stored. Check them, or record again."
        )


class Registrar:
    def __init__(self, store: Store, population: Population, gate: Gate, checks_liveness: bool) -> None:
        self._store = store
        self._population = population
        self._gate = gate
        self._checks_liveness = checks_liveness

    def enroll(
        self, subject: str, attempts: Sequence[Presentation], add: bool = False, renew: bool = False
    ) -> Enrolment:
        """A refusal comes before anything is written, so it spoils no larger transaction."""
        for attempt in attempts if self._checks_liveness else ():
            self._require_live(attempt)
        # Pinned even with liveness off: a gallery is often filled under other settings than it is used with.
        marks = [
            mark for each in attempts for mark in self._gate.marker.marks(each, "enrolled", each.captures)
        ]
        names = dict.fromkeys(name for attempt in attempts for name in attempt.captures)
        captures = {
            name: [each.captures[name] for each in attempts if name in each.captures] for name in names
        }
        with self._store.changing():
            person = self._store.find(subject, hold=True)
            if person and not (add or renew):
                raise AlreadyEnrolledError(
                    f"{subject!r} is already enrolled. Ask to add samples or to replace them."
                )
            templates = dict(person.templates) if person and add else {}
            for name, new in captures.items():
                features = [lasting(capture.features) for capture in new]
                templates[name] = self._template(name, features, templates.get(name), person)
            outcome = "new" if person is None else "added" if add else "replaced"
            self._store.save(
                person or self._store.add(subject), [("enroll", outcome)], None, marks, templates
            )
        database = self._store.database
        with database.lock:
            if not database.is_writing:
                database.backend.checkpoint(database)
        qualities = {name: tuple(capture.quality for capture in new) for name, new in captures.items()}
        return Enrolment(subject=subject, qualities=ByModality(qualities))

    def unlock(self, subject: str) -> None:
        while not self._store.save(self._store.require(subject), [("unlock", "done")], Failures()):
            pass

    def rollback(self, subject: str, steps: int | None) -> int:
        if steps is not None and (not isinstance(steps, int) or steps < 1):
            raise InputError(f"steps must be a whole number from 1, or None for all, not {steps!r}.")
        with self._store.changing():
            person = self._store.require(subject, hold=True)
            undone = serials(person.templates)[-(steps or 0) :]
            if undone:
                self._store.save(person, [("rollback", "done")], templates=without(person.templates, undone))
        return len(undone)

    def _template(
        self, name: str, new: list[Features], kept: Template | None, person: Person | None
    ) -> Template:
        modality = self._population.modalities[name]
        base = self._population.current(name, kept) if kept else Template(modality.plugin.model_id, [], False)
        captures = [*base.captures, *new]
        check_count(name, len(captures))
        check_one_person(modality, captures)
        was_member = person is not None and name in person.templates and person.templates[name].in_cohort
        in_cohort = was_member or self._population.admits(name, captures)
        return replace(base, captures=captures, in_cohort=in_cohort, stamp=new_stamp())

    def _require_live(self, attempt: Presentation) -> None:
        """The history is left out: whoever may enrol may use a recording that they have used before."""
        liveness = self._gate.checker.check(attempt, histories({}, attempt.captures))
        if liveness.failed:
            raise SpoofError(f"{why_not_live(liveness)} Nothing was stored.")
        if not liveness.live:
            raise UnusableSampleError("liveness", liveness.reason)
