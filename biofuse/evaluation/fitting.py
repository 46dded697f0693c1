"""Learns a profile from a study: each modality's back end and calibration, then the fusion rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from biofuse.errors import InputError
from biofuse.evaluation.metrics.curve import Curve
from biofuse.evaluation.protocol.study import Study
from biofuse.fusion.catalogue import DEFAULT, find_rule
from biofuse.fusion.folds import INNER_FOLDS, splits
from biofuse.fusion.rule import WeightedEvidence
from biofuse.fusion.trained import genuine_mask
from biofuse.plugin import Calibration
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.plugin.checked import CheckedModality
from biofuse.profile import ModalityProfile, Profile, RuleProfile
from biofuse.scoring.trials import Array, Comparisons, Trials, trait_of_scores

#: Beyond this rate, how low an impostor's chance is no longer helps to choose between two systems.
_CHOICE_FLOOR = 1e-3
_ERRORS_TO_WIN = 1.0
#: The shipped curve's shape vouches for rates this many times below a site's, if made this much steeper.
_BORROWED_TAIL, _TAIL_CAUTION = 100, 1.4
#: Enough for cross-validation inside cross-validation.
MIN_PEOPLE = 24


def learn_profile(
    study: Study, modalities: Mapping[str, CheckedModality], rules: Sequence[str] = ()
) -> Profile:
    """Whatever is learnt replaces a default only if it does better on people it has not seen."""
    fitted, trials = {}, {}
    for name, modality in modalities.items():
        fitted[name], trials[name] = _fit_modality(study, modality)
    if len(trials) < 2:
        return Profile(modalities=fitted)
    default, gains, trained = WeightedEvidence().evidence(trials), {DEFAULT: 0.0}, {}
    for name in rules:
        rule = find_rule(name)
        gains[name] = _gain(rule.cross_validated(trials, study.truth), default, study.truth)
        if saved := rule.trained(trials, study.truth).saved():
            trained[name] = RuleProfile(
                modalities=saved.modalities, calibration=saved.calibration, learnt=saved.parameters
            )
    return Profile(fusion=max(gains, key=gains.__getitem__), modalities=fitted, rules=trained)


def profiled_trials(study: Study, modalities: Mapping[str, CheckedModality], profile: Profile) -> Trials:
    return {
        name: study.trait(profile.adapt(each), profile.changes(name)) for name, each in modalities.items()
    }


def calibration_of(name: str, raw: Array, truth: Array, shipped: Calibration | None = None) -> Calibration:
    """From a site's own trials. A little past what they show, the rates follow the shipped curve's shape."""
    genuine = genuine_mask(truth, raw.shape[1])
    eer = min(0.5, max(Curve.of_matrix(raw, truth).eer, 0.5 / np.count_nonzero(genuine)))
    try:
        site = Calibration.from_impostors(raw[~genuine], eer=eer)
    except InputError:
        raise InputError(
            f"The impostor scores of {name} are too few, or vary too little, to calibrate."
        ) from None
    if shipped is None:
        return site
    first, last = max(site.thresholds), site.lowest_rate
    start, end = shipped.scores(site.evidence([site.thresholds[first], site.thresholds[last]]))
    scale = _TAIL_CAUTION * (site.thresholds[last] - site.thresholds[first]) / (end - start)
    tail = {
        rate: float(site.thresholds[last] + scale * (score - end))
        for rate, score in shipped.thresholds.items()
        if last / _BORROWED_TAIL / 1.01 < rate < last and score > end
    }
    return Calibration({**site.thresholds, **tail}, eer, shipped.cohort)


def check_support(study: Study, names: Sequence[str], target_fmr: float) -> None:
    needed = math.ceil(ERRORS_TO_SHOW_A_RATE / target_fmr)
    for name in names:
        people = sum(map(bool, study.enrolled_features(name)))
        probes = sum(name in probe.attempt.captures for probe in study.probes)
        trials = probes * max(people - 1, 0)
        if trials < needed:
            each = max(probes, 1) / max(people, 1)
            enough = math.ceil(0.5 + math.sqrt(0.25 + needed / each))
            raise InputError(
                f"Showing a rate of {target_fmr:g} takes {needed:,} impostor trials, and {name} has"
                f" {trials:,}. At {each:.1f} probes a person, record {enough - people} more people"
                f" ({enough} in all), or raise the target."
            )


def _fit_modality(study: Study, modality: CheckedModality) -> tuple[ModalityProfile, Comparisons]:
    plain, shipped = study.trait(modality), modality.plugin.calibration

    def calibrated(raw: Array) -> Comparisons:
        return trait_of_scores(raw, calibration_of(modality.name, raw, study.truth, shipped), plain.quality)

    best, learnt = (
        replace(calibrated(plain.raw), vectors=plain.vectors),
        modality.learn(study.visits(modality.name)),
    )
    if learnt is not None:
        raw = np.full_like(plain.raw, np.nan)
        for split in splits(study.truth, raw.shape[1], INNER_FOLDS):
            adapted = modality.adapted(modality.learn(study.part(split.training).visits(modality.name)), None)
            split.store(study.part(split.held_out).trait(adapted, stale=True).raw, raw)
        candidate = calibrated(raw)
        if _gain(candidate.evidence, best.evidence, study.truth) > 0:
            best = replace(candidate, vectors=study.trait(modality.adapted(learnt, None), stale=True).vectors)
        else:
            learnt = None
    assert best.calibration is not None
    return ModalityProfile(
        model_id=modality.plugin.model_id, calibration=best.calibration, learnt=learnt
    ), best


def _gain(candidate: Array, default: Array, truth: Array) -> float:
    """How much better the candidate's scores are, less what luck could give. Only above zero does it win."""
    gains = _costs(default, truth) - _costs(candidate, truth)
    return float(gains.mean() - _ERRORS_TO_WIN * gains.std() / np.sqrt(len(gains)))


def _costs(scores: Array, truth: Array) -> Array:
    """The log of the false-match rate at which each genuine trial passes.

    Every genuine trial moves their mean, so it is steadier than the EER, which rests on the few worst.
    """
    genuine = genuine_mask(truth, scores.shape[1])
    impostor = np.sort(scores[~genuine & ~np.isnan(scores)])
    reached = 1 - np.searchsorted(impostor, np.nan_to_num(scores[genuine], nan=-np.inf)) / len(impostor)
    return np.asarray(np.log(reached + _CHOICE_FLOOR))
