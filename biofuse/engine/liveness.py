"""Runs every liveness check that some samples allow, and makes the marks by which a replay is known."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import permutations
from typing import NamedTuple

from biofuse.config import GallerySettings, LivenessSettings
from biofuse.engine.acquisition import Presentation, lasting
from biofuse.errors import UnusableSampleError
from biofuse.gallery.records import NO_MARKS, Kind, NewMark, Person
from biofuse.plugin import Batch, Features, Finding
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.results import Check, Liveness

PLAUSIBILITY, REPLAY, SYNCHRONY = "plausibility", "replay", "synchrony"
#: Refusals that speak of the recording's length, rate or sensor, and not of what it holds.
_UNJUDGED_PROBLEMS = frozenset({"too_short", "wrong_rate", "indistinct", "unreadable", "error"})
#: Twice what a person may enrol, so the present enrolment is always there, and replaced ones linger.
_ENROLMENT_MARKS = 200
_SYNCHRONY = {
    True: "The {} keeps time with the {}, beat by beat.",
    None: "The {} has too few clear beats, or too even a rhythm, to show that it keeps time with the {}.",
    False: "The {} does not keep time with the {}: they were not recorded together.",
}


class History(NamedTuple):
    """One person in one modality: the captures, and earlier marks, of which so many were enrolled."""

    captures: Sequence[Features] = ()
    marks: Batch = Batch()
    enrolled: int = 0


def histories(person: Person, modalities: Iterable[str]) -> dict[str, History]:
    found = {}
    for name in modalities:
        template, enrolled = person.templates.get(name), person.rings.get((name, "enrolled"), NO_MARKS)
        found[name] = History(template.captures if template else (), person.marks(name), len(enrolled.marks))
    return found


class Checker:
    def __init__(self, modalities: Modalities, settings: LivenessSettings) -> None:
        self._modalities = modalities
        self._settings = settings
        self._if_replay_counts = () if REPLAY in settings.skipped else (REPLAY, PLAUSIBILITY)

    def check(self, presented: Presentation, histories: Mapping[str, History] | None = None) -> Liveness:
        """With no `histories`, replay is not checked, and so not required either."""
        checks = []
        for name, refusal in presented.unusable.items():
            verdict = None if refusal.problem in _UNJUDGED_PROBLEMS else False
            checks.append(Check(name=PLAUSIBILITY, modalities=(name,), passed=verdict, reason=refusal.reason))
        for name in presented.captures:
            history = None if histories is None else histories.get(name, History())
            checks += self.alone(presented, name, history)
        return self.judge(checks + self.together(presented), excused=[REPLAY] if histories is None else [])

    def alone(self, presented: Presentation, name: str, history: History | None) -> list[Check]:
        """The checks of one sample."""
        modality = self._modalities[name]
        features = presented.captures[name].features
        found = modality.liveness(features, history.captures if history else ())
        if history is not None and (mark := self._mark(presented, name)) is not None:
            try:
                found.append(Finding(REPLAY, *_replay(modality, features, mark, history)))
            except UnusableSampleError as doubt:
                found += [Finding(each, None, doubt.reason) for each in self._if_replay_counts]
        return [Check(name=each, modalities=(name,), passed=is_so, reason=why) for each, is_so, why in found]

    def together(self, presented: Presentation) -> list[Check]:
        """The checks of each sample against a heartbeat that was recorded with it."""
        checks = []
        for (timer, heart), (name, capture) in permutations(presented.captures.items(), 2):
            clock, modality = self._modalities[timer], self._modalities[name]
            if not clock.plugin.times_heartbeat or heart.moment is None or capture.moment != heart.moment:
                continue
            beats = clock.beat_times(heart.features)
            if beats is not None and (
                modality.offers("in_step") or modality.beat_times(capture.features) is not None
            ):
                passed = modality.in_step(capture.features, beats)
                reason = _SYNCHRONY[passed].format(name, timer.upper())
                checks.append(Check(name=SYNCHRONY, modalities=(timer, name), passed=passed, reason=reason))
        return checks

    def undecided(self, checks: Iterable[Check]) -> list[Check]:
        """Those that must pass, and could not tell."""
        needed = {PLAUSIBILITY, *self._settings.required}.difference(self._settings.skipped)
        return [check for check in checks if check.passed is None and check.name in needed]

    def judge(self, made: Iterable[Check], excused: Iterable[str] = ()) -> Liveness:
        checks = tuple([check for check in made if check.name not in self._settings.skipped])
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
            reason = f"The {min(lacking)} check is required, and these samples do not allow it."
            reason += f" They allow: {ran}."
            return Liveness(live=False, reason=reason, checks=checks)
        passed = any(check.passed for check in checks)
        reason = "No check failed." if passed else "No check failed, but none had anything to go by."
        return Liveness(live=True, reason=reason, checks=checks)

    def marks(
        self, presented: Presentation, kind: Kind, names: Iterable[str], room: GallerySettings
    ) -> list[NewMark]:
        found = {name: self._mark(presented, name) for name in names if name in presented.captures}
        return [new_mark(name, kind, lasting(mark), room) for name, mark in found.items() if mark]

    def _mark(self, presented: Presentation, name: str) -> Features | None:
        if name not in presented.marks:
            presented.marks[name] = self._modalities[name].mark(presented.captures[name].features)
        return presented.marks[name]


def new_mark(modality: str, kind: Kind, mark: Features, room: GallerySettings) -> NewMark:
    """Each kind of mark has a ring of its own, so failures flush neither accepts nor enrolments."""
    return NewMark(modality, kind, mark, getattr(room, f"{kind}_history", _ENROLMENT_MARKS))


def _replay(
    modality: CheckedModality, features: Features, mark: Features, history: History
) -> tuple[bool | None, str]:
    earlier, name = history.marks, modality.name
    if not earlier:
        return True, f"No {name} sample has been seen before."
    same = modality.repeats(mark, earlier)
    if same is None:
        return None, f"The {name} sample is too short or plain to rule out that it was seen before."
    if not same.any():
        return True, f"The {name} sample is none of the {len(earlier)} remembered."
    if modality.call("excuses_repeat", features, Batch(history.captures), earlier) is True:
        return True, f"The {name} sample is new, but for a part that does not count."
    # The search may have stopped at a later copy of an enrolment sample.
    with suppress(UnusableSampleError):
        enrolled = modality.repeats(mark, Batch(earlier[: history.enrolled])) if history.enrolled else None
        if enrolled is not None and enrolled.any():
            return False, f"This {name} sample is the very recording that was enrolled. Make a new one."
    return False, f"This {name} sample has been offered before. Make a new one."
