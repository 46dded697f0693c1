"""`biofuse eval --method`: published ECG methods on the same trials as the default matcher."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from biofuse.ecg.methods.describing import Describer, Description
from biofuse.ecg.methods.matching import DescribedPeople, RecipeMatcher
from biofuse.ecg.methods.recipes import Recipe, Step
from biofuse.ecg.methods.segments import Record
from biofuse.errors import BiofuseError, InputError, UnusableSampleError
from biofuse.evaluation.fitting import calibration_of
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.protocol.manifest import Row
from biofuse.evaluation.protocol.study import by_halves, cropped
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.report.model import Cell, Section
from biofuse.evaluation.systems.rules import Asked
from biofuse.evaluation.systems.system import Attendance, System
from biofuse.fusion.rule import Rule
from biofuse.fusion.trained import Trained
from biofuse.parallel import tracked
from biofuse.samples import Signal
from biofuse.scoring.trials import Array, comparisons_of_scores

#: Recipes are run in batches whose features fit in this many bytes.
_FEATURE_BYTES = 1 << 30
_MOST_TRAINING_ROWS = 2000
_TIMED_SAMPLES = 5
_MOST_FUSIONS = 100
_TABULATED = "The method's scores are put on one scale by these very trials. To get them, match with it."
_EXPLANATION = (
    "A row is one beat or window. The classifier always fits on the enrolments, and no probe is learnt from."
    " Fitting is processor time, and includes compiling UMAP the first time."
)


#: One capture by `Recipe.features_id`: None if it was unusable, and an error if the recipe failed.
Described: TypeAlias = dict[int, Description | BiofuseError | None]


def add_methods(
    findings: Findings, experiment: Experiment, recipes: Sequence[Recipe], fusion: Asked, seed: int
) -> None:
    """Recipes share their cuts and features, and one that fails stops no other."""
    workers = experiment.workers
    usable = [each.row for each in experiment.rows if "ecg" in each.attempt.captures]
    if not usable:
        raise InputError(
            f"The methods are for ECG, and no usable ECG of {experiment.manifest.path} is evaluated."
        )
    training = [row for row in usable if row.role == "train"][:_MOST_TRAINING_ROWS]
    tested = [row for row in usable if row.role != "train"]
    taken, details, errors = {system.name for system in findings.systems}, [], []
    rules = experiment.rules(fusion, False, seed)
    if len(rules) * len(recipes) > _MOST_FUSIONS and len(experiment.modalities) > 1:
        rules = {"fused": rules["fused"]}
        findings.notes.append("So many methods are fused by the configured rule alone.")
    for batch in _batches(workers, recipes, training + tested):
        rows = tested + training if any(recipe.general_steps for recipe in batch) else tested
        describe = partial(_describe, workers, _features_of(batch), seed, experiment.probe_seconds)
        described = workers.map(describe, rows, "Describing")
        descriptions = {row.line: each for row, each in zip(rows, described, strict=True)}
        for recipe in tracked(batch, "Comparing methods"):
            name = recipe.name + " (method)" * (recipe.name in taken)  # a fusion rule may be called svm too
            try:
                system, detail = _compare(experiment, recipe, seed, descriptions)
                findings.systems.append(replace(system, name=name))
                details.append(detail)
                if len(experiment.modalities) > 1:
                    findings.systems += _fused(experiment, replace(system, name=recipe.name), rules, seed)
            except BiofuseError as error:
                errors.append(error)
                done = [each.name for each in findings.systems]
                findings.notes.append(f"{name} is {'not fused' if name in done else 'left out'}. {error}")
    if not details:
        raise errors[0]
    started, findings.ranked = time.thread_time(), True
    experiment.study.compare(ecg := experiment.modalities["ecg"])
    default = (time.thread_time() - started) / len(experiment.rows)
    default += _extracting(experiment, ecg.plugin.extract)
    findings.systems = [
        replace(each, seconds_per_sample=default) if each.name == "ecg" else each for each in findings.systems
    ]
    findings.sections["methods"] = Section(
        title="How the methods learnt",
        explanation=_EXPLANATION,
        columns=["Method", "Rows named rightly, %", "Reducers learn from", "Fitting, s"],
        rows=details,
    )


def _batches(workers: Workers, recipes: Sequence[Recipe], rows: Sequence[Row]) -> Iterator[list[Recipe]]:
    # This also loads the libraries, which no sample's time should count.
    sample = _describe(workers, recipes, 0, None, rows[0])
    sizes = {key: each.rows.nbytes for key, each in sample.items() if isinstance(each, Description)}
    batch: list[Recipe] = []
    for recipe in recipes:
        held = {each.features_id for each in [*batch, recipe]}
        if batch and len(rows) * sum(sizes.get(key, 0) for key in held) > _FEATURE_BYTES:
            yield batch
            batch = []
        batch.append(recipe)
    yield batch


def _features_of(recipes: Sequence[Recipe]) -> list[Recipe]:
    """What the workers need. A user's classifier stays behind, since it may not survive pickling."""
    plain = {"reduce": (), "classifier": Step(part="template")}
    return [recipe.model_copy(update=plain) for recipe in recipes]


def _describe(
    workers: Workers, recipes: Sequence[Recipe], seed: int, probe_seconds: float | None, row: Row
) -> Described:
    describer = Describer(Record(cropped(workers["ecg"].load(row.sources["ecg"]), row, probe_seconds)), seed)
    described: Described = {}
    for key, recipe in {recipe.features_id: recipe for recipe in recipes}.items():
        try:
            described[key] = describer.describe(recipe)
        except BiofuseError as error:
            described[key] = None if isinstance(error, UnusableSampleError) else error
    return described


def _compare(
    experiment: Experiment, recipe: Recipe, seed: int, descriptions: Mapping[int, Described]
) -> tuple[System, list[Cell]]:
    study, key = experiment.study, recipe.features_id
    found: dict[int, Description] = {}
    for line, described in descriptions.items():
        if isinstance(outcome := described[key], BiofuseError):
            raise outcome
        if outcome is not None:
            found[line] = outcome
    lines = ([each.row.line for each in own] for own in study.enrolments.values())
    people = [[found[line] for line in own if line in found] for own in lines]
    training = defaultdict(list)
    for row in (each.row for each in experiment.rows if each.row.role == "train" and each.row.line in found):
        training[row.subject].append(found[row.line])

    enrolled, started = RecipeMatcher(recipe, people, list(training.values()), seed), time.thread_time()
    if not enrolled.kinds or enrolled.model(enrolled.kinds[0])[1] is None:
        raise InputError(f"The {recipe.name} method needs two or more people enrolled with the same leads.")
    fitted, probes = time.thread_time(), [found.get(probe.row.line) for probe in study.probes]
    scores, choices = enrolled.score(probes)
    seconds = (time.thread_time() - fitted) / len(scores)
    seconds += _extracting(experiment, lambda signal: Describer(Record(signal), seed).describe(recipe))

    offered, enrolling, _ = Attendance.of(study, "ecg")
    system = System(recipe.name, _finite(scores), False, offered, enrolling, None, seconds, closed_set=True)

    def score(gallery: DescribedPeople) -> Array:
        return _finite(RecipeMatcher(recipe, gallery, list(training.values()), seed).score(probes).scores)

    if experiment.halves:
        with suppress(InputError):  # half of the people are too few for it
            scores, unseen = by_halves(score, people, study.truth)
            if np.allclose(scores, system.scores, atol=0, equal_nan=True):  # each person's model is their own
                system = replace(system, closed_set=False)
            else:
                system = replace(system, halved=replace(system, scores=scores, unseen=unseen))
    right = np.concatenate([choices[at] == study.truth[at] for at in np.flatnonzero(study.truth >= 0)])
    is_taught = recipe.general_steps and enrolled.trainers(enrolled.kinds[0])
    teachers = "train rows" if is_taught else "enrolments alone"
    per_row = float(right.mean()) if len(right) > len(choices) else None
    return system, [recipe.name, per_row, teachers if recipe.reduce else None, f"{fitted - started:.1f}"]


def _finite(scores: Array) -> Array:
    return np.where(np.isfinite(scores), scores, np.nan).astype(np.float32)


def _fused(experiment: Experiment, method: System, rules: Mapping[str, Rule], seed: int) -> list[System]:
    """The method in the place of the default ECG matcher, under each rule."""
    calibration = calibration_of(method.name, method.scores, experiment.study.truth)
    compared = comparisons_of_scores(method.scores, calibration, experiment.trials["ecg"].quality)
    # What a profile learnt of the default matcher says nothing of this one.
    rules = {name: rule.learner if isinstance(rule, Trained) else rule for name, rule in rules.items()}
    halves = _fused(experiment, method.halved, rules, seed) if method.halved else []
    found = []
    for each in experiment.fused_systems({**experiment.trials, "ecg": compared}, rules, seed):
        name = f"{each.name} with {method.name}"
        halved = next((half for half in halves if half.name == name), None)
        undecided = replace(each, name=name, verdicts=None, obstacle=_TABULATED)
        found.append(replace(undecided, closed_set=method.closed_set, halved=halved, unseen=method.unseen))
    return found


def _extracting(experiment: Experiment, extract: Callable[[Signal], object]) -> float:
    """The usual seconds for one sample, with nothing cached or shared."""
    times = []
    for each in [each for each in experiment.rows if "ecg" in each.attempt.captures][:_TIMED_SAMPLES]:
        signal, started = experiment.modalities["ecg"].load(each.row.sources["ecg"]), time.thread_time()
        with suppress(UnusableSampleError):
            extract(signal)
        times.append(time.thread_time() - started)
    return float(np.median(times))
