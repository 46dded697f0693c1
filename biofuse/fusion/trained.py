"""What the rules that learn from data have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.plugin import Calibration, Features
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.trials import Array, Trials, evidence_stack


class Learner(ABC):
    """Its parameters are plain arrays, so that a profile can hold them."""

    #: Whether its statistic on the people it learnt from would mislead a calibration.
    memorises = False

    @abstractmethod
    def learn(self, trials: Trials, truth: Array) -> Features:
        """`truth` is each probe's own column, or -1."""

    @abstractmethod
    def statistic(self, learnt: Features, trials: Trials) -> Array:
        """(probes, people), higher for more alike. It may be anything where a modality is missing."""


@dataclass(frozen=True, repr=False)
class Trained(Rule):
    """A learner's statistic, calibrated. With any other set of modalities, the default rule stands in."""

    learner: Learner
    modalities: tuple[str, ...]
    learnt: Features
    calibration: Calibration

    def evidence(self, trials: Trials) -> Array:
        default = WeightedEvidence().evidence(trials)
        if not trials.keys() >= set(self.modalities):
            return default
        own = {name: trials[name] for name in self.modalities}
        present = ~np.isnan(evidence_stack(trials))
        applies = complete(own) & (present.sum(axis=0) == len(own))
        statistic = self.learner.statistic(self.learnt, own)
        return np.where(applies & ~np.isnan(statistic), self.calibration.evidence(statistic), default)

    def shown_evidence(self, trials: Trials) -> Array:
        limit = np.fmax(WeightedEvidence().shown_evidence(trials), evidence_of(self.calibration.lowest_rate))
        shown: Array = np.minimum(self.evidence(trials), limit)
        return shown


def complete(trials: Trials) -> Array:
    """The trials that every modality scored."""
    return np.asarray(~np.isnan(evidence_stack(trials)).any(axis=0))


def genuine_mask(truth: Array, people: int) -> Array:
    genuine: Array = truth[:, None] == np.arange(people)
    return genuine
