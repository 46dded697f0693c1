"""Puts what was decided of one presentation into the fields and sentences of a result."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from biofuse.engine.acquisition import Presentation
from biofuse.engine.decision import Decisions, Policy
from biofuse.engine.liveness import REPLAY
from biofuse.errors import NotCalibratedError
from biofuse.fusion.rule import weights
from biofuse.gallery.records import Enrollee
from biofuse.results import ByModality, Code, Liveness, Match, ModalityResult, Outcome
from biofuse.scoring.evidence import evidence_of, rate_of_score, score_of
from biofuse.scoring.trials import Array, Trials

#: Samples that match no better than this share of strangers clearly do not match.
_CLEAR_MISMATCH = evidence_of(0.05)


class Verdict(NamedTuple):
    outcome: Outcome
    code: Code
    reason: str
    needs: tuple[str, ...] = ()


def lacking(policy: Policy, enrolled: Collection[str], present: Collection[str]) -> list[str]:
    """The modalities for want of which nothing can be decided."""
    absent = [name for name in enrolled if name not in present]
    if len(absent) < len(enrolled):
        return absent and [name for name in policy.required(enrolled) if name in absent]
    return policy.required(enrolled) or policy.stages(enrolled)


class Judgement:
    """One presentation against some people, who are the columns of `trials`.

    `among` is the size of the gallery, if it was searched, and `look` numbers the answers of an attempt.
    `wariness` makes a search so many times stricter.
    """

    def __init__(
        self,
        policy: Policy,
        presented: Presentation,
        trials: Trials,
        people: Sequence[Enrollee],
        among: int = 0,
        look: int | None = None,
        wariness: float = 1,
    ) -> None:
        self._policy, self._presented, self._trials = policy, presented, trials
        self._people, self._among, self._look = people, among, look
        self._is_wary, among = wariness > 1, math.ceil(among * wariness)
        self.threshold = policy.threshold(among)
        self._decided = None
        if trials:
            names = {name for person in people for name in person.templates}
            enrolled = {name: np.array([name in person.templates for person in people]) for name in names}
            self._decided = policy.decide(trials, enrolled, among=among, look=look)
            self._extrapolated = policy.rule.extrapolated(trials)[0]

    def candidates(self, top: int) -> list[int]:
        return self._decided.candidates(0, top) if self._decided else []

    def best(self, deciding: bool = False) -> Match | None:
        """With `deciding`, it raises where no decision may rest on the scores."""
        for column in self.candidates(1):
            if deciding and self._decided and self._decided.obstacle:
                raise NotCalibratedError(self._decided.obstacle)
            return self.match(column)
        return None

    def match(self, column: int) -> Match:
        return Match(subject=self._people[column].name, **self._scores(column, None))

    def answer(self, column: int | None, liveness: Liveness | None) -> dict[str, Any]:
        """The fields of a result about one of the people, or about nobody.

        Samples that are incomplete or not live get no score, which a forger could improve on.
        """
        scores: dict[str, Any] = {}
        refusal = self._refusal(column)
        if liveness is not None and liveness.failed:
            replayed = all(check.name == REPLAY for check in liveness.failed)
            verdict = Verdict(Outcome.SPOOF, Code.REPLAY if replayed else Code.NOT_LIVE, liveness.reason)
        elif refusal:
            verdict = refusal
        elif liveness is not None and not liveness.live:
            verdict = Verdict(Outcome.UNUSABLE, Code.UNPROVEN, liveness.reason)
        else:
            assert self._decided is not None and column is not None  # noqa: PT018
            verdict, scores = self._verdict(self._decided, column), self._scores(column, liveness)
        scores = scores or {"modalities": self._parts({}, 0, liveness)}
        return {**verdict._asdict(), "threshold": self.threshold, "liveness": liveness, **scores}

    def _refusal(self, column: int | None) -> Verdict | None:
        """When what was offered cannot decide, whatever its scores."""
        unusable = self._presented.unusable
        if column is None and unusable:
            return self._asking_for(list(unusable))
        if column is None:
            nobody = "Nobody is enrolled with samples that these can be compared with."
            return Verdict(Outcome.REJECT, Code.NO_CANDIDATE, nobody)
        present = self.compared(column) if self._trials else self._presented.captures
        missing = lacking(self._policy, self._people[column].templates, present)
        if self._among:  # a searcher is told what someone enrolled only if the rest matches
            missing = [name for name in missing if name in unusable]
        return self._asking_for(missing) if missing else None

    def _verdict(self, decided: Decisions, column: int) -> Verdict:
        score, threshold = float(decided.score[0, column]), self.threshold
        if decided.accepted[0, column]:
            reason = f"The score of {score:.1f} reaches the {threshold:.1f} needed."
            return Verdict(Outcome.ACCEPT, Code.ACCEPTED, reason)
        vetoing = self.vetoing(column)
        if score >= threshold:
            if vetoing:
                reason = f"The {vetoing[0]} clearly does not match, which nothing else outweighs."
                return Verdict(Outcome.REJECT, Code.VETOED, reason)
            if missing := _marked(decided.lacking, column):
                return self._asking_for(missing)
            doubtful = _marked(decided.doubts, column)
            reason = f"The {doubtful[0]} is too poor to confirm the other samples. Record it again."
            return Verdict(Outcome.UNUSABLE, Code.POOR_SAMPLE, reason, tuple(doubtful))
        if (self._policy.rule.staged or self._look) and not vetoing and (untried := self.untried(column)):
            advice = self._presented.unusable.get(untried[0], f"Add a {untried[0]} sample.")
            if self._look and all(
                each.evidence[0, column] < _CLEAR_MISMATCH for each in self._trials.values()
            ):
                return Verdict(Outcome.REJECT, Code.NO_MATCH, f"The samples do not match. {advice}", untried)
            reason = f"The answer is still open. {advice}"
            # A cascade takes its stages in order, and an attempt in any.
            return Verdict(Outcome.UNUSABLE, Code.MORE_NEEDED, reason, untried if self._look else untried[:1])
        if self._among:
            reason = f"Nobody among {self._among} reaches the score of {threshold:.1f} needed to be named."
            if self._is_wary:
                reason += " Failed searches have raised it: add another modality, or verify by name."
        else:
            reason = f"The score of {score:.1f} is below the {threshold:.1f} needed; try a new sample."
        hints = (each.plugin.advice for each in map(self._policy.modalities.get, self._trials) if each)
        return Verdict(Outcome.REJECT, Code.NO_MATCH, " ".join([reason, *filter(None, hints)]))

    def _asking_for(self, missing: list[str]) -> Verdict:
        code = Code.MISSING_SAMPLE
        reason = f"This person enrolled {' and '.join(missing)}, so that must be offered too."
        for name in reversed(missing):
            if name in self._presented.unusable:
                code, reason = Code.POOR_SAMPLE, self._presented.unusable[name].reason
            elif name in self._presented.captures:
                code = Code.INCOMPARABLE
                reason = f"The {name} cannot be compared with the enrolment. Use the same leads or sensor."
            elif not self._is_installed(name):
                code = Code.MISSING_PLUGIN
                reason = f"This person enrolled {name}, whose plugin is not installed. Install it."
        return Verdict(Outcome.UNUSABLE, code, reason, tuple(missing))

    def _is_installed(self, name: str) -> bool:
        return self._policy.modalities is not None and self._policy.modalities.get(name) is not None

    def untried(self, column: int) -> tuple[str, ...]:
        """The modalities that the person enrolled and that have not been compared."""
        enrolled, compared = self._policy.stages(self._people[column].templates), self.compared(column)
        return tuple(name for name in enrolled if name not in compared and self._is_installed(name))

    def helpful(self, column: int) -> tuple[str, ...]:
        """The modalities of which another sample could turn a refusal into an accept."""
        return self.vetoing(column) or (*self.untried(column), *self.compared(column))

    def vetoing(self, column: int) -> tuple[str, ...]:
        return tuple(_marked(self._decided.vetoes, column)) if self._decided else ()

    def reaches_threshold(self, column: int) -> bool:
        return self._decided is not None and bool(self._decided.score[0, column] >= self.threshold)

    def compared(self, column: int) -> Trials:
        return {name: each for name, each in self._trials.items() if not math.isnan(each.raw[0, column])}

    def _scores(self, column: int, liveness: Liveness | None) -> dict[str, Any]:
        assert self._decided is not None
        return {
            **_rates(self._decided.score[0, column]),
            "extrapolated": bool(self._extrapolated[column]),
            "modalities": self._parts(self.compared(column), column, liveness),
        }

    def _parts(self, compared: Trials, column: int, liveness: Liveness | None) -> ByModality[ModalityResult]:
        parts = {name: ModalityResult(problem=why.problem) for name, why in self._presented.unusable.items()}
        weighed = weights(compared).ravel().tolist() if len(compared) > 1 else [1.0] * len(compared)
        shares = dict(zip(compared, weighed, strict=True))
        for name, capture in self._presented.captures.items():
            scored = {}
            if name in compared:
                scored = _rates(score_of(compared[name].evidence[0, column]))
                scored["weight"] = shares[name] / sum(shares.values())
            checks = [] if liveness is None else liveness.checks
            passed = [each.passed for each in checks if name in each.modalities and each.passed is not None]
            is_live = all(passed) if passed else None
            parts[name] = ModalityResult(quality=capture.quality, liveness=is_live, **scored)
        return ByModality(parts)


def _marked(masks: Mapping[str, Array], column: int) -> list[str]:
    return [name for name, mask in masks.items() if mask[0, column]]


def _rates(score: Any) -> dict[str, Any]:
    score = float(np.float32(score))  # as the decision rounds it, so that a lone modality's is the same
    return {"score": score, "fmr": float(rate_of_score(score))}
