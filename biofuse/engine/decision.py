"""From scores to decisions: thresholds, required modalities and the veto. It keeps no state."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from biofuse.config import Config
from biofuse.engine.acquisition import Presentation
from biofuse.errors import NotCalibratedError
from biofuse.fusion.rule import Rule, weights
from biofuse.fusion.votes import Cascade
from biofuse.results import ByModality, Identification, Match, ModalityResult, Outcome, Verification
from biofuse.scoring.evidence import evidence_of, rate_for_each, score_of
from biofuse.scoring.trials import Array, Trials, part

_INCOMPARABLE = "The {} cannot be compared with what was enrolled. Use the leads or sensor of the enrolment."


class Policy:
    def __init__(self, config: Config, rule: Rule) -> None:
        self._config = config
        self._rule = rule

    def threshold(self, people: int = 1) -> float:
        """The score at which a stranger matches any of so many people at the target rate."""
        return -10 * math.log10(rate_for_each(self._config.target_fmr, people))

    def required(self, enrolled: Collection[str]) -> list[str]:
        """The modalities without which a person who enrolled these is never accepted."""
        if isinstance(self._rule, Cascade):
            return self._rule.stages(enrolled)[:1]
        return [name for name in enrolled if name not in self._config.optional]

    def vetoes(self, trials: Trials) -> dict[str, Array]:
        """For each modality that may veto, the trials in which it does. Alone, it just decides."""
        rates = self._config.veto if len(trials) > 1 else {}
        return {name: trials[name].evidence < evidence_of(rates[name]) for name in rates if name in trials}

    def matches(
        self, trials: Trials, attempt: Presentation, subjects: Sequence[str], top: int = 1
    ) -> list[Match]:
        """The first probe's best comparisons, best first."""
        evidence = self._rule.evidence(_calibrated(trials))[0]
        order = self._rule.order(trials)
        keys = np.where(np.isnan(evidence), np.inf, -(evidence if order is None else order[0]))
        best = np.argpartition(keys, top)[:top] if top < len(keys) else np.arange(len(keys))
        shown = self._rule.shown_evidence(trials)[0]
        return [
            Match(
                subject=subjects[person],
                **_rates(evidence[person]),
                extrapolated=bool(shown[person] < evidence[person] - 1e-4),
                modalities=_parts(attempt, trials, person),
            )
            for person in best[keys[best].argsort(kind="stable")].tolist()
            if keys[person] < np.inf
        ]

    def refusal(self, subject: str, enrolled: Collection[str], attempt: Presentation) -> Verification | None:
        """The result when what was offered cannot decide, whatever its scores."""
        lacking = self._lacking(enrolled, attempt.captures)
        return self._unusable(subject, attempt, lacking) if lacking else None

    def verification(
        self, subject: str, enrolled: Collection[str], attempt: Presentation, trials: Trials
    ) -> Verification:
        compared = _compared(trials, 0)
        if lacking := self._lacking(enrolled, compared):
            return self._unusable(subject, attempt, lacking)
        match = self.matches(trials, attempt, [subject])[0]
        outcome, reason, needs = self._judge(match, self.threshold(), attempt, trials, 0, enrolled)
        return Verification(
            subject=subject,
            outcome=outcome,
            reason=reason,
            threshold=self.threshold(),
            needs=needs,
            **_scores(match),
        )

    def identification(
        self,
        people: Mapping[str, Collection[str]],
        attempt: Presentation,
        trials: Trials,
        top: int,
        gallery_size: int,
    ) -> Identification:
        """`people` are the columns of `trials`, each with the modalities they enrolled."""
        threshold, subjects = self.threshold(gallery_size), list(people)
        candidates = self.matches(trials, attempt, subjects, top) if people and trials else []
        needed = self.required(people[candidates[0].subject]) if candidates else attempt.unusable
        spoilt = [name for name in attempt.unusable if name in needed]
        if spoilt:
            reason, parts = attempt.unusable[spoilt[0]].reason, _parts(attempt, {}, 0)
            return Identification(
                outcome=Outcome.UNUSABLE,
                reason=reason,
                threshold=threshold,
                modalities=parts,
                needs=tuple(spoilt),
            )
        if not candidates:
            reason, parts = (
                "Nobody is enrolled with samples that these can be compared with.",
                _parts(attempt, {}, 0),
            )
            return Identification(
                outcome=Outcome.REJECT, reason=reason, threshold=threshold, modalities=parts
            )

        best = candidates[0]
        person, enrolled = subjects.index(best.subject), people[best.subject]
        outcome, reason, needs = self._judge(best, threshold, attempt, trials, person, enrolled)
        if outcome is Outcome.REJECT and best.score < threshold:
            reason = f"Nobody among {gallery_size} reaches the score of {threshold:.1f} needed to be named."
        shown = self._rule.shown_evidence(part(trials, np.array([0]), np.array([person])))[0, 0]
        if outcome is Outcome.ACCEPT and score_of(shown) < threshold - 1e-3:
            outcome = Outcome.REJECT
            reason = (
                f"Naming one of {gallery_size} people would rest on a rate that the calibration cannot show."
                " Add a modality, or verify the first candidate with a new sample."
            )
        if outcome is Outcome.ACCEPT and (lacking := self._lacking(enrolled, _compared(trials, person))):
            outcome, reason, needs = Outcome.UNUSABLE, _why_lacking(attempt, lacking), tuple(lacking)
        return Identification(
            subject=best.subject if outcome is Outcome.ACCEPT else None,
            candidates=tuple(candidates),
            outcome=outcome,
            reason=reason,
            threshold=threshold,
            needs=needs,
            **_scores(best),
        )

    def _judge(
        self,
        match: Match,
        threshold: float,
        attempt: Presentation,
        trials: Trials,
        person: int,
        enrolled: Collection[str],
    ) -> tuple[Outcome, str, tuple[str, ...]]:
        vetoing = [name for name, vetoed in self.vetoes(trials).items() if vetoed[0, person]]
        if match.score >= threshold:
            if vetoing:
                return (
                    Outcome.REJECT,
                    f"The {vetoing[0]} clearly does not match, which nothing else outweighs.",
                    (),
                )
            return Outcome.ACCEPT, f"The score of {match.score:.1f} reaches the {threshold:.1f} needed.", ()
        if isinstance(self._rule, Cascade):
            parts, veto = match.modalities, self._config.veto
            settled = any((parts[name].fmr or 0) > veto[name] for name in veto if name in parts)
            remaining = [
                name for name in self._rule.stages(enrolled) if name not in _compared(trials, person)
            ]
            if remaining and not settled:
                advice = attempt.unusable.get(remaining[0], f"Add a {remaining[0]} sample.")
                return Outcome.UNUSABLE, f"The answer is still open. {advice}", (remaining[0],)
        return (
            Outcome.REJECT,
            f"The score of {match.score:.1f} is below the {threshold:.1f} needed; try a new sample.",
            (),
        )

    def _lacking(self, enrolled: Collection[str], present: Collection[str]) -> list[str]:
        if any(name in present for name in enrolled):
            return [name for name in self.required(enrolled) if name not in present]
        return self.required(enrolled) or list(enrolled)

    def _unusable(self, subject: str, attempt: Presentation, lacking: list[str]) -> Verification:
        return Verification(
            subject=subject,
            outcome=Outcome.UNUSABLE,
            reason=_why_lacking(attempt, lacking),
            threshold=self.threshold(),
            modalities=_parts(attempt, {}, 0),
            needs=tuple(lacking),
        )


def _why_lacking(attempt: Presentation, lacking: list[str]) -> str:
    for name in lacking:
        if name in attempt.unusable:
            return attempt.unusable[name].reason
        if name in attempt.captures:
            return _INCOMPARABLE.format(name)
    return f"This person enrolled {' and '.join(lacking)}, so that must be offered too."


def _calibrated(trials: Trials) -> Trials:
    for name, trait in trials.items():
        if trait.calibration is None:
            raise NotCalibratedError(
                f"{name} has no calibration yet. Run `biofuse fit` on your data, or enrol more people."
            )
    return trials


def _compared(trials: Trials, person: int) -> list[str]:
    return [name for name, trait in trials.items() if not math.isnan(trait.raw[0, person])]


def _rates(evidence: float) -> dict[str, Any]:
    score = float(score_of(evidence))
    return {"score": score, "fmr": 10 ** (-score / 10)}


def _scores(match: Match) -> dict[str, Any]:
    return {name: getattr(match, name) for name in ("score", "fmr", "extrapolated", "modalities")}


def _parts(attempt: Presentation, trials: Trials, person: int) -> ByModality[ModalityResult]:
    parts = {name: ModalityResult(problem=refusal.problem) for name, refusal in attempt.unusable.items()}
    compared = {name: trials[name] for name in _compared(trials, person)}
    shares = dict(zip(compared, weights(compared).ravel().tolist(), strict=True))
    for name, capture in attempt.captures.items():
        scored = _rates(compared[name].evidence[0, person]) if name in compared else {}
        weight = shares[name] / sum(shares.values()) if name in compared else None
        parts[name] = ModalityResult(quality=capture.quality, weight=weight, **scored)
    return ByModality(parts)
