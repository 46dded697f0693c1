"""Learns a profile from a study: each modality's back end and calibration, then the fusion rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import InputError
from biofuse.evaluation.metrics.curve import Curve
from biofuse.evaluation.protocol.study import Study
from biofuse.fusion.catalogue import DEFAULT, find_rule
from biofuse.fusion.folds import INNER_FOLDS, Part, splits
from biofuse.fusion.rule import WeightedEvidence
from biofuse.fusion.trained import Trained, genuine_mask
from biofuse.plugin import Calibration
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.plugin.checked import CheckedModality
from biofuse.profile import ModalityProfile, Profile, RuleProfile
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.trials import Array, Comparisons, Trials, comparisons_of_scores

#: Beyond this rate, how low an impostor's chance is no longer helps to choose between two systems.
_CHOICE_FLOOR = 1e-3
#: In standard errors.
_ERRORS_TO_WIN, _ERRORS_TO_BE_UNSAFE = 1.0, 2.0
#: With this share of probes from the visit that enrolled, the data cannot show how people change.
_MOST_SAME_VISIT = 0.75
#: Enough for cross-validation inside cross-validation.
MIN_PEOPLE = 24


def learn_profile(
    study: Study,
    modalities: Mapping[str, CheckedModality],
    rules: Sequence[str] = (),
    config: Config | None = None,
) -> Profile:
    """Whatever is learnt replaces a default only if it does better on people it has not seen."""
    config, fitted, trials = config or Config(), {}, {}
    for name, modality in modalities.items():
        fitted[name], trials[name] = _fit_modality(study, modality, config)
    if len(trials) < 2:
        return Profile(modalities=fitted)
    relearn = _Relearning(study, trials, [modalities[name] for name in fitted if fitted[name].learnt])
    default, gains, trained = WeightedEvidence().evidence(trials), {DEFAULT: 0.0}, {}
    for name in rules:
        rule = find_rule(name)
        fair = relearn if rule.level == "feature" else None
        evidence = rule.cross_validated(trials, study.truth, relearn=fair)
        if not _is_a_loss(config, trials, evidence, default, study.truth):
            gains[name] = _gain(evidence, default, study.truth)
        if isinstance(taught := rule.trained(trials, study.truth, fair), Trained):
            names, learnt, calibration = taught.learnt
            trained[name] = RuleProfile(modalities=names, calibration=calibration, learnt=learnt)
    return Profile(fusion=max(gains, key=gains.__getitem__), modalities=fitted, rules=trained)


def profile_notes(study: Study, modalities: Mapping[str, CheckedModality], profile: Profile) -> list[str]:
    """What the fit changed, and what it could not."""
    notes = []
    if not _has_repeat_visits(study):
        notes.append(
            "Fitting needs repeat visits to learn how people change, and most of these probes are from the"
            " day of enrolment. Only false-match rates were fitted. Record another day, and fit again."
        )
    for name, fitted in profile.modalities.items():
        shipped = modalities[name].plugin.calibration
        if fitted.learnt is not None:
            notes.append(f"{name} is calibrated for this site, and a back end was learnt.")
        elif shipped is not None and fitted.calibration.thresholds == shipped.thresholds:
            notes.append(f"{name} keeps its defaults: they are safe here, and a fit would reject no fewer.")
        else:
            notes.append(f"{name} is calibrated for this site, and keeps its default matcher.")
    if len(profile.modalities) > 1:
        notes.append(f"The profile fuses by the {profile.fusion} rule, which did best.")
    return notes


def profiled_trials(study: Study, modalities: Mapping[str, CheckedModality], profile: Profile) -> Trials:
    return {
        name: study.compare(profile.adapt(each), profile.changes(name)) for name, each in modalities.items()
    }


def calibration_of(
    name: str, raw: Array, truth: Array, shipped: Calibration | None = None, caution: float = 0
) -> Calibration:
    """From a site's own trials. Past what they show, the rates follow the shipped curve's shape."""
    genuine = genuine_mask(truth, raw.shape[1])
    eer = min(0.5, max(Curve.of_matrix(raw, truth).eer, 0.5 / np.count_nonzero(genuine)))
    try:
        site = Calibration.from_impostors(raw[~genuine], eer=eer, caution=caution)
    except InputError:
        raise InputError(
            f"The impostor scores of {name} are too few, or vary too little, to calibrate."
        ) from None
    if shipped is None:
        return site
    first, last = max(site.thresholds), site.lowest_rate
    start, end = shipped.scores(evidence_of([first, last]))
    # A site whose impostors spread less than the shipped ones still gets the whole of the shipped tail.
    scale = max(1.0, (site.thresholds[last] - site.thresholds[first]) / float(end - start))
    tail = {
        rate: float(site.thresholds[last] + scale * (score - end))
        for rate, score in shipped.thresholds.items()
        if rate < last / 2 and score > end
    }
    one, next_one = shipped.scores(evidence_of(min(last, *shipped.thresholds) / np.array([10, 100])))
    return Calibration({**site.thresholds, **tail}, eer, shipped.cohort, scale * float(next_one - one), last)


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


def _fit_modality(
    study: Study, modality: CheckedModality, config: Config
) -> tuple[ModalityProfile, Comparisons]:
    name, shipped, truth = modality.name, modality.plugin.calibration, study.truth
    plain, repeat_visits = study.compare(modality), _has_repeat_visits(study)

    # A profile must hold in a gallery of one, where a modality cannot suit itself to the people.
    ways = (False, True) if modality.offers("among") else (False,)

    # The gallery loosens such a modality's scores in the faith that its calibration errs on the safe side.
    caution = _ERRORS_TO_BE_UNSAFE if shipped is not None and modality.offers("sensor") else 0

    def calibrated(raws: Sequence[Array]) -> Comparisons:
        calibration = calibration_of(name, raws[-1], truth, shipped, caution)
        if shipped is not None and not repeat_visits:  # one day's errors would overrate it in a fusion
            calibration = replace(calibration, eer=max(calibration.eer, shipped.eer))
        return comparisons_of_scores(raws[0], calibration, plain.quality, modality.offers("sensor"))

    raws = [study.compare(modality, alone=True).raw if alone else plain.raw for alone in ways]
    best = replace(calibrated(raws), vectors=plain.vectors)
    learnt = modality.learn(study.visits(name)) if repeat_visits or shipped is None else None
    if learnt is not None:
        raws = [np.full_like(plain.raw, np.nan) for _ in ways]
        for split in splits(truth, plain.raw.shape[1], INNER_FOLDS):
            taught = _taught_by(split.training, study, modality)
            for alone, raw in zip(ways, raws, strict=True):
                split.store(study.compare(taught, stale=True, alone=alone).raw[split.held_out.cells], raw)
        candidate = calibrated(raws)
        if _gain(candidate.evidence, best.evidence, truth) > 0:
            adapted = modality.adapted(learnt, None)
            best = replace(candidate, vectors=study.compare(adapted, stale=True).vectors)
        else:
            learnt = None
    calibration = best.calibration
    assert calibration is not None
    if shipped is not None and _is_a_loss(config, {name: plain}, best.evidence, plain.evidence, truth):
        calibration, learnt = replace(shipped, eer=calibration.eer), None
        best = replace(plain, calibration=calibration)
    return ModalityProfile(model_id=modality.plugin.model_id, calibration=calibration, learnt=learnt), best


def _has_repeat_visits(study: Study) -> bool:
    return study.same_visit_share() < _MOST_SAME_VISIT


def _taught_by(teachers: Part, study: Study, modality: CheckedModality) -> CheckedModality:
    """With a back end that saw only these people."""
    return modality.adapted(modality.learn(study.part(teachers).visits(modality.name)), None)


class _Relearning:
    """Gives the trials with vectors from back ends that saw only some people, once for every rule."""

    def __init__(self, study: Study, trials: Trials, with_back_ends: Sequence[CheckedModality]) -> None:
        self._study, self._trials, self._modalities = study, trials, with_back_ends
        self._known: dict[bytes, Trials] = {}

    def __call__(self, teachers: Part) -> Trials:
        if (key := teachers.people.tobytes()) not in self._known:
            trials = dict(self._trials)
            for modality in self._modalities:
                vectors = self._study.compare(_taught_by(teachers, self._study, modality), stale=True).vectors
                trials[modality.name] = replace(trials[modality.name], vectors=vectors)
            self._known[key] = trials
        return self._known[key]


def _is_a_loss(config: Config, trials: Trials, candidate: Array, default: Array, truth: Array) -> bool:
    """Whether the default already keeps to the target, and the candidate accepts no more people."""
    policy, genuine = Policy(config, WeightedEvidence()), genuine_mask(truth, default.shape[1])
    after, before = (policy.decide(trials, evidence=each).accepted for each in (candidate, default))
    allowed = config.target_fmr * np.count_nonzero(~genuine & ~np.isnan(default))
    is_safe = before[~genuine].sum() <= allowed + _ERRORS_TO_BE_UNSAFE * math.sqrt(allowed)
    won, lost = (after & ~before)[genuine].sum(), (before & ~after)[genuine].sum()
    return bool(is_safe and won - lost <= _ERRORS_TO_WIN * math.sqrt(won + lost) and won + lost > 0)


def _gain(candidate: Array, default: Array, truth: Array) -> float:
    """How much better the candidate's scores are, less what luck could give. Only above zero does it win."""
    gains = trial_costs(default, truth) - trial_costs(candidate, truth)
    return float(gains.mean() - _ERRORS_TO_WIN * gains.std() / np.sqrt(len(gains)))


def trial_costs(scores: Array, truth: Array) -> Array:
    """The log of the false-match rate at which each genuine trial passes.

    Every genuine trial moves their mean, so it is steadier than the EER, which rests on the few worst.
    """
    genuine = genuine_mask(truth, scores.shape[1])
    impostor = np.sort(scores[~genuine & ~np.isnan(scores)])
    reached = 1 - np.searchsorted(impostor, np.nan_to_num(scores[genuine], nan=-np.inf)) / len(impostor)
    return np.asarray(np.log(reached + _CHOICE_FLOOR))
