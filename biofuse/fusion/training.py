"""Fits a learner and calibrates its statistic."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from biofuse.errors import InputError
from biofuse.fusion.folds import splits
from biofuse.fusion.rule import Rule, WeightedEvidence
from biofuse.fusion.trained import Learner, Trained, complete, genuine_mask
from biofuse.plugin import Calibration
from biofuse.scoring.trials import Array, Comparisons, Trials, part

FOLDS = 6
INNER_FOLDS = 4
#: A few look-alikes make up the tail of a small set, and other people bring their own.
_CAUTION = 1.5
_FEWEST_GENUINE, _FEWEST_IMPOSTORS = 8, 50
_IMAGINED_TRIALS = (500, 800)


def train(learner: Learner, trials: Trials, truth: Array) -> Trained:
    scored = complete(trials)
    genuine = genuine_mask(truth, scored.shape[1])
    if (
        np.count_nonzero(scored & genuine) < _FEWEST_GENUINE
        or np.count_nonzero(scored & ~genuine) < _FEWEST_IMPOSTORS
    ):
        raise InputError(f"Too few trials have all of {', '.join(trials)} to learn a fusion from.")
    learnt = learner.learn(trials, truth)
    if learner.memorises:

        def held_out(seen: Trials, seen_truth: Array, unseen: Trials) -> Array:
            return learner.statistic(learner.learn(seen, seen_truth), unseen)

        statistic = _by_person(held_out, trials, truth, INNER_FOLDS)
    else:
        statistic = learner.statistic(learnt, trials)
    return Trained(
        learner,
        tuple(trials),
        learnt,
        Calibration.from_impostors(statistic[scored & ~genuine], caution=_CAUTION),
    )


def cross_validated(learner: Learner, trials: Trials, truth: Array) -> Array:
    """The rule's evidence for every trial, each from a rule that never saw its two people."""
    return _by_person(
        lambda seen, own, unseen: train(learner, seen, own).evidence(unseen), trials, truth, FOLDS
    )


def _by_person(
    score: Callable[[Trials, Array, Trials], Array], trials: Trials, truth: Array, folds: int
) -> Array:
    scores: Array = np.full(complete(trials).shape, np.nan, dtype=np.float32)
    for split in splits(truth, scores.shape[1], folds):
        seen, unseen = (part(trials, side.probes, side.people) for side in (split.training, split.held_out))
        split.store(score(seen, split.training.truth, unseen), scores)
    return scores


@dataclass(frozen=True)
class FromCalibrations(Rule):
    """A classical rule with no data of the site's: it learns from scores drawn from the calibrations."""

    learner: Learner
    _rules: dict[str, Trained] = field(default_factory=dict)

    def evidence(self, trials: Trials) -> Array:
        return self._rule(trials).evidence(trials)

    def shown_evidence(self, trials: Trials) -> Array:
        return self._rule(trials).shown_evidence(trials)

    def _rule(self, trials: Trials) -> Rule:
        if len(trials) == 1:
            return WeightedEvidence()
        key = repr([(name, trait.calibration) for name, trait in trials.items()])
        if key not in self._rules:
            rng, truth = np.random.default_rng(0), np.arange(_IMAGINED_TRIALS[0])
            imagined = {name: _imagined(trait, rng) for name, trait in trials.items()}
            self._rules[key] = train(self.learner, imagined, truth)
        return self._rules[key]


def _imagined(trait: Comparisons, rng: np.random.Generator) -> Comparisons:
    assert trait.calibration is not None
    evidence = rng.standard_normal(_IMAGINED_TRIALS) + trait.strength * np.eye(*_IMAGINED_TRIALS)
    return Comparisons(
        trait.calibration.scores(evidence), evidence, np.ones(len(evidence)), trait.calibration
    )
