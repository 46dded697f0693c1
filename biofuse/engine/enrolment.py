"""Changes who is enrolled, and with what."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from biofuse.config import Config
from biofuse.engine.acquisition import Presentation, acquire, lasting
from biofuse.engine.liveness import Checker
from biofuse.engine.population import Population
from biofuse.engine.template_update import serials, without
from biofuse.errors import (
    AlreadyEnrolledError,
    InputError,
    MixedEnrolmentError,
    SpoofError,
    UnusableSampleError,
)
from biofuse.gallery.records import Failures, Person, StoredTemplate
from biofuse.gallery.store import Store
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.results import ByModality, Enrolment
from biofuse.scoring.evidence import evidence_of

MAX_CAPTURES = 100
#: Two captures are plainly different people's when they match no better than this share of impostors,
#: or than this many times the equal error rate of a weaker modality.
_DIFFERENT_PEOPLE_RATE = 0.2
_EERS_TO_DIFFERENT_PEOPLE = 2.5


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
    def __init__(self, config: Config, store: Store, population: Population) -> None:
        self._config, self._store, self._population = config, store, population
        self._checker = Checker(population.modalities, config.liveness)

    def enroll(
        self, subject: str, attempts: Sequence[Presentation], add: bool = False, renew: bool = False
    ) -> Enrolment:
        """A refusal comes before anything is written, so it spoils no larger transaction."""
        for attempt in attempts if self._config.liveness.enabled else ():
            self._require_live(attempt)
        # Pinned even with liveness off: a gallery is often filled under other settings than it is used with.
        room = self._config.gallery
        marks = [
            mark for each in attempts for mark in self._checker.marks(each, "enrolled", each.captures, room)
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
        self._store.database.checkpoint()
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
        self, name: str, new: list[Features], kept: StoredTemplate | None, person: Person | None
    ) -> StoredTemplate:
        modality = self._population.modalities[name]
        base = kept.under(modality) if kept else StoredTemplate(modality.plugin.model_id, [], False)
        template = base.changed(captures=[*base.captures, *new])
        check_count(name, len(template.captures))
        check_one_person(modality, template.captures)
        if person is not None and name in person.templates and person.templates[name].in_cohort:
            return template.changed(in_cohort=True)
        return self._population.admitted(name, template)

    def _require_live(self, attempt: Presentation) -> None:
        """The history is left out: whoever may enrol may use a recording that they have used before."""
        liveness = self._checker.check(attempt, {})
        if liveness.failed:
            raise SpoofError(f"{liveness.reason} Nothing was stored.")
        if not liveness.live:
            raise UnusableSampleError("liveness", liveness.reason)
