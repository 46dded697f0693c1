"""What the rules that learn from data have in common: fitting, calibrating and cross-validating them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from biofuse.errors import InputError
from biofuse.fusion.folds import FOLDS, INNER_FOLDS, splits
from biofuse.fusion.rule import Learnt, Relearn, Rule, WeightedEvidence
from biofuse.plugin import Calibration, Features
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.trials import Array, Comparisons, Trials, evidence_stack, part

#: A few look-alikes make up the tail of a small set, and other people bring their own.
_CAUTION = 1.5
_FEWEST_GENUINE, _FEWEST_IMPOSTORS = 8, 50
#: The probes and people to imagine: for a rule that has no data at all, and for the shape of a rule's tail.
_IMAGINED_STUDY, _IMAGINED_TAIL = (500, 800), (100, 100)
#: The evidence, squared, around which the impostors of a tail are imagined.
_FAR_OUT = 16
_DECADES_OF_TAIL = 6


class Learner(Rule):
    """Its parameters are plain arrays, so that a profile can hold them."""

    learns = True
    needs_training = True
    #: Whether its statistic on the people it learnt from would mislead a calibration.
    memorises = False

    @abstractmethod
    def learn(self, trials: Trials, truth: Array) -> Features:
        """`truth` is each probe's own column, or -1."""

    @abstractmethod
    def statistic(self, learnt: Features, trials: Trials) -> Array:
        """(probes, people), higher for more alike. It may be anything where a modality is missing."""

    def evidence(self, trials: Trials) -> Array:
        return self._untrained(trials).evidence(trials)

    def extrapolated(self, trials: Trials) -> Array:
        return self._untrained(trials).extrapolated(trials)

    def tail(self, learnt: Features, trials: Trials, seen: Array, further: Array) -> Array:
        """The statistic at rates that the trials are too few to show.

        The modalities' calibrations reach that far, so impostors who are drawn from them give the tail its
        shape. The real ones place it, and stretch it if they spread more, as where two matchers agree. `seen`
        is their median and their lowest rate's statistic; `further` is the evidence from that rate on.
        """
        variance = 1 + _FAR_OUT / len(trials)
        drawn = np.random.default_rng(0).normal(0, np.sqrt(variance), (len(trials), *_IMAGINED_TAIL))
        imagined = {
            name: _imagined(compared.calibration, each, float(np.median(compared.quality)))
            for (name, compared), each in zip(trials.items(), drawn, strict=True)
        }
        statistic = self.statistic(learnt, imagined).ravel()
        order = statistic.argsort()
        chances = np.exp((1 / variance - 1) * (drawn**2).sum(axis=0) / 2).ravel()[order]
        levels, evidence = statistic[order], evidence_of(chances[::-1].cumsum()[::-1] / chances.sum())
        middle, last = np.interp(seen, levels, evidence)
        stretch = max(1, (last - middle) / further[0])
        beyond = last + stretch * (further[1:] - further[0])
        return np.asarray(np.interp(beyond, evidence, levels, right=np.nan))

    def trained(self, trials: Trials, truth: Array, relearn: Relearn | None = None) -> Rule:
        scored = complete(trials)
        genuine = genuine_mask(truth, scored.shape[1])
        if (scored & genuine).sum() < _FEWEST_GENUINE or (scored & ~genuine).sum() < _FEWEST_IMPOSTORS:
            raise InputError(f"Too few trials have all of {', '.join(trials)} to learn a fusion from.")
        learnt = self.learn(trials, truth)
        if self.memorises:
            statistic = _by_person(self._held_out_statistic, trials, truth, INNER_FOLDS, 0, relearn)
        else:
            statistic = self.statistic(learnt, trials)
        try:
            site = Calibration.from_impostors(statistic[scored & ~genuine], caution=_CAUTION)
        except InputError:
            raise InputError("Its impostors' scores vary too little to give false-match rates.") from None
        rates = site.lowest_rate / 10.0 ** np.arange(_DECADES_OF_TAIL + 1)
        seen = site.scores(evidence_of([0.5, rates[0]]))
        levels = self.tail(learnt, trials, seen, evidence_of(rates))
        rising = np.logical_and.accumulate(np.diff(levels, prepend=seen[1]) > 0)
        tail = dict(zip(rates[1:][rising].tolist(), levels[rising].tolist(), strict=True))
        calibration = replace(site, thresholds={**site.thresholds, **tail}, measured_to=site.lowest_rate)
        return Trained(self, Learnt(tuple(trials), learnt, calibration))

    def cross_validated(
        self, trials: Trials, truth: Array, seed: int = 0, relearn: Relearn | None = None
    ) -> Array:
        return _by_person(self._held_out_evidence, trials, truth, FOLDS, seed, relearn)

    def _held_out_evidence(self, seen: Trials, truth: Array, unseen: Trials) -> Array:
        return self.trained(seen, truth).evidence(unseen)

    def _held_out_statistic(self, seen: Trials, truth: Array, unseen: Trials) -> Array:
        return self.statistic(self.learn(seen, truth), unseen)

    def _untrained(self, trials: Trials) -> Rule:
        if self.needs_training:
            raise InputError("This fusion rule has not learnt from any data yet. Run `biofuse fit`.")
        if len(trials) == 1:
            return WeightedEvidence()
        known = _from_calibrations(self)
        if (key := repr([(name, compared.calibration) for name, compared in trials.items()])) not in known:
            rng, own = np.random.default_rng(0), np.eye(*_IMAGINED_STUDY)
            imagined = {
                name: _imagined(each.calibration, rng.standard_normal(own.shape) + each.strength * own)
                for name, each in trials.items()
            }
            known[key] = self.trained(imagined, np.arange(len(own)))
        return known[key]


@lru_cache(maxsize=32)
def _from_calibrations(learner: Learner) -> dict[str, Rule]:
    """What a learner that needs no training has learnt from imagined trials, by their calibrations."""
    return {}


def _imagined(calibration: Calibration | None, evidence: Array, quality: float = 1) -> Comparisons:
    assert calibration is not None
    return Comparisons(calibration.scores(evidence), evidence, np.full(len(evidence), quality), calibration)


@dataclass(frozen=True, repr=False)
class Trained(Rule):
    """A learner's statistic, calibrated. With any other set of modalities, the default rule stands in."""

    learner: Learner
    learnt: Learnt

    @property
    def level(self) -> str:  # type: ignore[override]
        return self.learner.level

    def evidence(self, trials: Trials) -> Array:
        modalities, parameters, calibration = self.learnt
        default = WeightedEvidence().evidence(trials)
        if not trials.keys() >= set(modalities):
            return default
        own = {name: trials[name] for name in modalities}
        present = ~np.isnan(evidence_stack(trials))
        applies = complete(own) & (present.sum(axis=0) == len(own))
        statistic = self.learner.statistic(parameters, own)
        return np.where(applies & ~np.isnan(statistic), calibration.evidence(statistic), default)

    def extrapolated(self, trials: Trials) -> Array:
        # What the modalities' own calibrations show together needs no extrapolation either.
        shown = np.fmax(WeightedEvidence().evidence(trials), evidence_of(self.learnt.calibration.lowest_rate))
        return np.asarray(super().extrapolated(trials) | (self.evidence(trials) > shown))


def complete(trials: Trials) -> Array:
    """The trials that every modality scored."""
    return np.asarray(~np.isnan(evidence_stack(trials)).any(axis=0))


def genuine_mask(truth: Array, people: int) -> Array:
    return np.asarray(truth[:, None] == np.arange(people))


def _by_person(
    score: Callable[[Trials, Array, Trials], Array],
    trials: Trials,
    truth: Array,
    folds: int,
    seed: int,
    relearn: Relearn | None,
) -> Array:
    scores: Array = np.full(complete(trials).shape, np.nan, dtype=np.float32)
    for split in splits(truth, scores.shape[1], folds, seed):
        fair = trials if relearn is None else relearn(split.training)
        seen, unseen = (part(fair, side.probes, side.people) for side in (split.training, split.held_out))
        split.store(score(seen, split.training.truth, unseen), scores)
    return scores
