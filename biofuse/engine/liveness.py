"""Runs every liveness check that an attempt allows. It keeps no state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from biofuse.config import LivenessSettings
from biofuse.engine.acquisition import Presentation
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.results import Check, Liveness

PLAUSIBILITY, REPLAY, SYNCHRONY = "plausibility", "replay", "synchrony"
#: Refusals that speak of the recording's length or rate, and not of what it holds.
_UNJUDGED_PROBLEMS = frozenset({"too_short", "wrong_rate", "sampling_rate", "unreadable", "error"})
_SYNCHRONY = {
    True: "The {} keeps time with the ECG, beat by beat.",
    None: "The {} has too few clear beats, or too even a rhythm, to show that it keeps time with the ECG.",
    False: "The {} does not keep time with the ECG: they were not recorded together.",
}


@dataclass(frozen=True, repr=False)
class History:
    """The marks of one person's earlier captures in one modality."""

    enrolled: Sequence[Features] = ()
    offered: Sequence[Features] = ()


class Checker:
    def __init__(self, modalities: Modalities, settings: LivenessSettings) -> None:
        self._modalities = modalities
        self._settings = settings

    def check(self, attempt: Presentation, histories: Mapping[str, History] | None = None) -> Liveness:
        """With no `histories`, replay is not checked, and so not required either."""
        checks = tuple(
            check for check in self._checks(attempt, histories) if check.name not in self._settings.skipped
        )
        for check in checks:
            if check.passed is False:
                reason = f"The {check.name} check failed. {check.reason}"
                return Liveness(live=False, reason=reason, checks=checks)
        required = self._settings.required - ({REPLAY} if histories is None else set())
        for check in checks:
            if check.passed is None and (check.name in required or check.name == PLAUSIBILITY):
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

    def _checks(self, attempt: Presentation, histories: Mapping[str, History] | None) -> Iterator[Check]:
        for name, refusal in attempt.unusable.items():
            verdict = None if refusal.problem in _UNJUDGED_PROBLEMS else False
            yield Check(name=PLAUSIBILITY, modalities=(name,), passed=verdict, reason=refusal.reason)
        for name, capture in attempt.captures.items():
            modality = self._modalities[name]
            for found in modality.liveness(capture.features):
                yield Check(name=found.name, modalities=(name,), passed=found.passed, reason=found.reason)
            if histories is not None and (mark := modality.mark(capture.features)) is not None:
                passed, reason = _replay(modality, mark, histories.get(name, History()))
                yield Check(name=REPLAY, modalities=(name,), passed=passed, reason=reason)
        yield from self._synchrony(attempt)

    def _synchrony(self, attempt: Presentation) -> Iterator[Check]:
        ecg = attempt.captures.get("ecg")
        for name, capture in attempt.captures.items():
            if ecg is None or name == "ecg" or ecg.moment is None or capture.moment != ecg.moment:
                continue
            modality, r_peaks = self._modalities[name], self._modalities["ecg"].beat_times(ecg.features)
            if r_peaks is not None and modality.beat_times(capture.features) is not None:
                passed = modality.in_step(capture.features, r_peaks)
                reason = _SYNCHRONY[passed].format(name)
                yield Check(name=SYNCHRONY, modalities=("ecg", name), passed=passed, reason=reason)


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
