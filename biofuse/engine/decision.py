"""The one decision, on arrays of trials, for `verify`, `identify`, `eval`, `fit` and the attacks.

It keeps no state. A `Verifier` asks about one probe, and an evaluation about many at once.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from biofuse.config import Config
from biofuse.errors import NotCalibratedError
from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.plugin.discovery import ModalitiesByName
from biofuse.profile import Profile
from biofuse.scoring.evidence import evidence_of, rate_for_each, score_of, with_tries
from biofuse.scoring.trials import Array, Trials

#: Below this quality a sample that does not match may just be poor, so its veto asks for another.
_CLEAR_QUALITY = 0.5
#: Its bar also falls, to this multiple of the veto's rate. Any further, and noise would be a way round it.
_LENIENCY = 2


@dataclass(frozen=True, repr=False)
class Decisions:
    """What was decided of each trial, in arrays shaped (probes, people). `score` is NaN where none was made.

    By modality: the trials that are `lacking` it, those that it `vetoes`, and those that it `doubts`, being
    too poor to speak against the person. `obstacle` says why the scores cannot decide, if they cannot.
    """

    score: Array
    rank: Array
    threshold: float
    lacking: Mapping[str, Array]
    vetoes: Mapping[str, Array]
    doubts: Mapping[str, Array]
    obstacle: str | None = None

    @property
    def incomplete(self) -> Array:
        """The trials that lack a required modality, or have no score at all."""
        return np.asarray(self._any(self.lacking) | np.isnan(self.score))

    @property
    def vetoed(self) -> Array:
        """The trials that one modality keeps from being accepted, whatever their score."""
        return np.asarray(self._any(self.vetoes) | self._any(self.doubts))

    @property
    def accepted(self) -> Array:
        """Raises `NotCalibratedError` if there is an `obstacle`."""
        if self.obstacle:
            raise NotCalibratedError(self.obstacle)
        accepted: Array = self.score >= self.threshold
        for barred in (*self.lacking.values(), *self.vetoes.values(), *self.doubts.values()):
            accepted &= ~barred
        return accepted

    @property
    def named(self) -> Array:
        """For each probe, the column of its first candidate if that one is accepted, or else -1."""
        first = np.where(np.isnan(self.score), -np.inf, self.rank).argmax(axis=1)
        return np.where(self.accepted[np.arange(len(first)), first], first, -1)

    def candidates(self, probe: int, top: int) -> list[int]:
        """The columns of the people who rank highest for one probe, best first."""
        keys = np.where(np.isnan(self.score[probe]), np.inf, -self.rank[probe])
        best = np.sort(np.argpartition(keys, top)[:top]) if top < len(keys) else np.arange(len(keys))
        ranked = best[keys[best].argsort(kind="stable")].tolist()
        return [column for column in ranked if keys[column] < np.inf]

    def _any(self, masks: Mapping[str, Array]) -> Array:
        return np.asarray(np.logical_or.reduce([np.zeros(self.score.shape, dtype=bool), *masks.values()]))


class Policy:
    """The settings that decide: the target rate, the fusion rule, the required modalities and the veto.

    Without `modalities`, as for scores from a file, only `config` can give a modality a veto.
    """

    def __init__(self, config: Config, rule: Rule, modalities: ModalitiesByName | None = None) -> None:
        self.config = config
        self.rule = rule
        self.modalities = modalities or {}

    @classmethod
    def in_force(cls, config: Config, profile: Profile, modalities: ModalitiesByName) -> Self:
        """With the rule that the settings name, or else the one that the profile chose."""
        return cls(config, profile.rule(config.fusion, modalities), modalities)

    def with_target(self, target_fmr: float | None) -> Self:
        """For one call that has a target of its own."""
        if target_fmr is None:
            return self
        return type(self)(self.config.with_changes(target_fmr=target_fmr), self.rule, self.modalities)

    def threshold(self, people: int = 1) -> float:
        """The score at which a stranger matches any of so many people at the target rate."""
        return -10 * math.log10(rate_for_each(self.config.target_fmr, people))

    def required(self, enrolled: Collection[str]) -> list[str]:
        """The modalities without which a person who enrolled these is never accepted."""
        required = [name for name in self.stages(enrolled) if name not in self.config.optional]
        return required[:1] if self.rule.staged else required

    def stages(self, names: Collection[str]) -> list[str]:
        """The order in which to ask for modalities: required first, then with a veto, then the strongest."""

        def place(name: str) -> tuple[bool, bool, float, str]:
            modality = self.modalities.get(name)
            plugin = None if modality is None else modality.plugin
            eer = plugin.calibration.eer if plugin and plugin.calibration else 0.5
            return name in self.config.optional, plugin is None or plugin.veto is None, eer, name

        return sorted(names, key=place) if len(names) > 1 else list(names)

    def decide(
        self,
        trials: Trials,
        enrolled: Mapping[str, Array] | None = None,
        *,
        among: int = 1,
        look: int | None = None,
        evidence: Array | None = None,
    ) -> Decisions:
        """Decide every trial, or raise `NotCalibratedError` if a modality's scores have no rates.

        `enrolled` marks who has each modality, and `among` is the size of a gallery that is searched. `look`
        numbers an attempt's decisions from 1: the first spends half of the target rate, the second a quarter,
        and so on. `evidence` stands in for the rule's own, as when it was cross-validated.
        """
        for name, compared in trials.items():
            if compared.calibration is None:
                raise NotCalibratedError(
                    f"{name} ships no calibration, and the gallery shows none: either its scores hardly vary"
                    " between people, or too few people are enrolled. Check the model, run `biofuse fit`,"
                    " or enrol more people."
                )
        # The looks of an attempt are a cascade already.
        rule = WeightedEvidence() if look and self.rule.staged else self.rule
        if rule.staged:
            trials = {name: trials[name] for name in self.stages(trials)}
        if evidence is None:
            evidence = rule.evidence(trials)
        if look:
            evidence = with_tries(evidence, 2.0**look)
        if enrolled is None:
            enrolled = {name: np.ones(evidence.shape[1], dtype=bool) for name in trials}
        order = rule.order(trials)
        return Decisions(
            score_of(evidence).astype(np.float32),
            evidence if order is None else order,
            self.threshold(among),
            self._lacking_in(trials, enrolled, evidence.shape),
            *self._vetoes(trials),
            self._obstacle(trials),
        )

    def _obstacle(self, trials: Trials) -> str | None:
        """A modality that only the gallery calibrates decides once that shows the target rate."""
        target = self.config.target_fmr
        for name, compared in trials.items():
            modality, shown = self.modalities.get(name), compared.calibration
            if modality is None or shown is None or shown.lowest_rate <= target:
                continue
            if people := modality.call("people_needed", target):
                return (
                    f"This {name} matcher takes its rates from the gallery, and needs {people} different"
                    f" people to show {target:g}. Enrol more, or set target_fmr to {shown.lowest_rate:g}."
                )
            if modality.calibration is None:
                return (
                    f"{name} ships no calibration, and the gallery cannot show a false-match rate of"
                    f" {target:g}: too few people are enrolled, or their scores tie. Run `biofuse fit`, or"
                    " enrol more people."
                )
        return None

    def _lacking_in(
        self, trials: Trials, enrolled: Mapping[str, Array], shape: tuple[int, ...]
    ) -> dict[str, Array]:
        lacking, earlier = {}, np.zeros(shape[1], dtype=bool)
        for name in self.stages(enrolled):
            if name not in self.config.optional:
                missing = np.isnan(trials[name].raw) if name in trials else np.ones(shape, dtype=bool)
                lacking[name] = missing & (enrolled[name] & ~earlier)
                if self.rule.staged:
                    earlier = earlier | enrolled[name]
        return lacking

    def _vetoes(self, trials: Trials) -> tuple[dict[str, Array], dict[str, Array]]:
        vetoes, doubts = {}, {}
        for name, compared in trials.items():
            rate = self._veto_rate(name)
            # Alone, a modality just decides, unless a cascade would otherwise ask for more.
            if rate is not None and (len(trials) > 1 or self.rule.staged):
                quality = compared.quality[:, None]
                allowed = rate * np.interp(quality, (0, _CLEAR_QUALITY), (_LENIENCY, 1))
                below = compared.evidence < evidence_of(np.maximum(allowed, self.config.target_fmr))
                vetoes[name] = below & (quality >= _CLEAR_QUALITY)
                if name not in self.config.optional:  # else it might as well have been left out
                    doubts[name] = below & (quality < _CLEAR_QUALITY)
        return vetoes, doubts

    def _veto_rate(self, name: str) -> float | None:
        if self.config.veto is not None:
            return self.config.veto.get(name)
        modality = self.modalities.get(name)
        return None if modality is None else modality.plugin.veto
