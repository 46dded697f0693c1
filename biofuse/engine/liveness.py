"""Runs every liveness check that some samples allow, and makes the marks by which a replay is known."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from biofuse.config import GallerySettings, LivenessSettings
from biofuse.engine.acquisition import Presentation, lasting
from biofuse.gallery.records import NO_MARKS, Kind, NewMark, Person
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.results import Check, Liveness

PLAUSIBILITY, REPLAY, SYNCHRONY = "plausibility", "replay", "synchrony"
#: Refusals that speak of the recording's length, rate or sensor, and not of what it holds.
_UNJUDGED_PROBLEMS = frozenset({"too_short", "wrong_rate", "indistinct", "unreadable", "error"})
#: Twice what a person may enrol, so the present enrolment is always there, and replaced ones linger.
_ENROLMENT_MARKS = 200
_KINDS: tuple[Kind, ...] = ("enrolled", "learnt", "streamed", "accepted", "failed")
_SYNCHRONY = {
    True: "The {} keeps time with the {}, beat by beat.",
    None: "The {} has too few clear beats, or too even a rhythm, to show that it keeps time with the {}.",
    False: "The {} does not keep time with the {}: they were not recorded together.",
}


@dataclass(frozen=True, repr=False)
class History:
    """One person in one modality: the marks of their earlier captures, and the enrolled captures."""

    enrolled: Sequence[Features] = ()
    offered: Sequence[Features] = ()
    captures: Sequence[Features] = ()


def histories(person: Person, modalities: Iterable[str]) -> dict[str, History]:
    found = {}
    for name in modalities:
        enrolled, *others = (person.rings.get((name, kind), NO_MARKS).marks for kind in _KINDS)
        template = person.templates.get(name)
        found[name] = History(enrolled, sum(others, ()), template.captures if template else ())
    return found


class Checker:
    def __init__(self, modalities: Modalities, settings: LivenessSettings) -> None:
        self._modalities = modalities
        self._settings = settings

    def check(self, presented: Presentation, histories: Mapping[str, History] | None = None) -> Liveness:
        """With no `histories`, replay is not checked, and so not required either."""
        return self.judge(self.run(presented, histories), excused=[REPLAY] if histories is None else [])

    def run(self, presented: Presentation, histories: Mapping[str, History] | None) -> list[Check]:
        return [
            check for check in self._checks(presented, histories) if check.name not in self._settings.skipped
        ]

    def run_joint(self, presented: Presentation) -> list[Check]:
        """Only the checks that span two modalities."""
        return [] if SYNCHRONY in self._settings.skipped else list(self._synchrony(presented))

    def undecided(self, checks: Iterable[Check]) -> list[Check]:
        """Those that must pass, and could not tell."""
        needed = {PLAUSIBILITY, *self._settings.required}
        return [check for check in checks if check.passed is None and check.name in needed]

    def judge(self, made: Iterable[Check], excused: Iterable[str] = ()) -> Liveness:
        checks = tuple(made)
        for check in checks:
            if check.passed is False:
                reason = f"The {check.name} check failed. {check.reason}"
                return Liveness(live=False, reason=reason, checks=checks)
        required = self._settings.required.difference(excused)
        for check in self.undecided(checks):
            reason = f"The {check.name} check must pass, and could not tell. {check.reason}"
            return Liveness(live=False, reason=reason, checks=checks)
        if lacking := required.difference(check.name for check in checks):
            ran = ", ".join(sorted({check.name for check in checks})) or "none"
            reason = (
                f"The {min(lacking)} check is required, and these samples do not allow it. They allow: {ran}."
            )
            return Liveness(live=False, reason=reason, checks=checks)
        passed = any(check.passed for check in checks)
        reason = "No check failed." if passed else "No check failed, but none had anything to go by."
        return Liveness(live=True, reason=reason, checks=checks)

    def mark(self, modality: str, features: Features) -> Features | None:
        """The compact trace by which this capture is recognised if it is offered again."""
        return self._modalities[modality].mark(features)

    def marks(
        self, presented: Presentation, kind: Kind, names: Iterable[str], room: GallerySettings
    ) -> list[NewMark]:
        """Each kind of mark has a ring of its own, so failures flush neither accepts nor enrolments."""
        keep = {
            "enrolled": _ENROLMENT_MARKS,
            "accepted": room.accepted_history,
            "failed": room.failed_history,
            "streamed": room.streamed_history,
        }
        found = {name: self._mark_once(presented, name) for name in names if name in presented.captures}
        return [NewMark(name, kind, lasting(mark), keep[kind]) for name, mark in found.items() if mark]

    def _mark_once(self, presented: Presentation, name: str) -> Features | None:
        if name not in presented.marks:
            presented.marks[name] = self.mark(name, presented.captures[name].features)
        return presented.marks[name]

    def _checks(self, presented: Presentation, histories: Mapping[str, History] | None) -> Iterator[Check]:
        for name, refusal in presented.unusable.items():
            verdict = None if refusal.problem in _UNJUDGED_PROBLEMS else False
            yield Check(name=PLAUSIBILITY, modalities=(name,), passed=verdict, reason=refusal.reason)
        for name, capture in presented.captures.items():
            modality = self._modalities[name]
            history = None if histories is None else histories.get(name, History())
            for found in modality.liveness(capture.features, Batch(history.captures) if history else None):
                yield Check(name=found.name, modalities=(name,), passed=found.passed, reason=found.reason)
            if history is not None and (mark := self._mark_once(presented, name)) is not None:
                passed, reason = _replay(modality, mark, history)
                yield Check(name=REPLAY, modalities=(name,), passed=passed, reason=reason)
        if len(presented.captures) > 1:
            yield from self._synchrony(presented)

    def _synchrony(self, presented: Presentation) -> Iterator[Check]:
        for (timer, heart), (name, capture) in permutations(presented.captures.items(), 2):
            clock, modality = self._modalities[timer], self._modalities[name]
            if not clock.plugin.times_heartbeat or heart.moment is None or capture.moment != heart.moment:
                continue
            beats = clock.beat_times(heart.features)
            if beats is not None and modality.beat_times(capture.features) is not None:
                passed = modality.in_step(capture.features, beats)
                reason = _SYNCHRONY[passed].format(name, timer.upper())
                yield Check(name=SYNCHRONY, modalities=(timer, name), passed=passed, reason=reason)


def _replay(modality: CheckedModality, mark: Features, history: History) -> tuple[bool | None, str]:
    earlier = Batch([*history.enrolled, *history.offered])
    if not earlier:
        return True, f"No {modality.name} sample has been seen before."
    same = modality.repeats(mark, earlier)
    if same is None:
        return None, f"The {modality.name} sample is too short or plain to rule out that it was seen before."
    if not same.any():
        return True, f"The {modality.name} sample is none of the {len(earlier)} remembered."
    # The search may have stopped at a later copy of an enrolment sample.
    enrolled = modality.repeats(mark, Batch(history.enrolled)) if history.enrolled else None
    if enrolled is not None and enrolled.any():
        return False, f"This {modality.name} sample is the very recording that was enrolled. Make a new one."
    return False, f"This {modality.name} sample has been offered before. Make a new one."
