"""`biofuse eval --method`: published ECG methods on the same trials as the default matcher."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from biofuse.ecg.methods.describing import Describer, Description
from biofuse.ecg.methods.matching import RecipeMatcher
from biofuse.ecg.methods.recipes import Recipe, Step
from biofuse.ecg.methods.segments import Record
from biofuse.errors import BiofuseError, InputError, UnusableSampleError
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.protocol.manifest import Row
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.report.model import Section
from biofuse.evaluation.systems.system import System, offered_in
from biofuse.parallel import tracked

#: Recipes are run in batches whose features fit in this many bytes.
_FEATURE_BYTES = 1 << 30
_MOST_TRAINING_ROWS = 2000
_TIMED_SAMPLES = 20
_EXPLANATION = (
    "A row is one beat or window. The classifier always fits on the enrolments, and no probe is learnt from."
    " Fitting is processor time, and includes compiling UMAP the first time."
)


class TimedDescription(NamedTuple):
    """One capture under one recipe's features: None if it was unusable, an error if the recipe failed."""

    outcome: Description | BiofuseError | None
    seconds: float


#: By row number, then by `Recipe.features_id`.
Descriptions: TypeAlias = Mapping[int, Mapping[int, TimedDescription]]


@dataclass(repr=False)
class MethodResults:
    """`details` has a table row for each of `systems`, and `failed` an error for each other recipe."""

    systems: list[System] = field(default_factory=list)
    details: list[list[str | float | None]] = field(default_factory=list)
    failed: dict[str, BiofuseError] = field(default_factory=dict)


def add_methods(findings: Findings, experiment: Experiment, recipes: Sequence[Recipe], seed: int = 0) -> None:
    comparison = method_systems(experiment, recipes, seed)
    if not comparison.systems:
        raise next(iter(comparison.failed.values()))
    default = _default_seconds(experiment)
    taken = {system.name for system in findings.systems}  # a fusion rule may be called svm too
    findings.systems = [
        replace(system, seconds_per_sample=default) if system.name == "ecg" else system
        for system in findings.systems
    ] + [
        replace(each, name=f"{each.name} (method)") if each.name in taken else each
        for each in comparison.systems
    ]
    findings.ranked = True
    findings.notes += [f"{name} is left out. {error}" for name, error in comparison.failed.items()]
    findings.sections["methods"] = Section(
        title="How the methods learnt",
        explanation=_EXPLANATION,
        columns=["Method", "Rows named rightly, %", "Reducers learn from", "Fitting, s"],
        rows=comparison.details,
    )


def method_systems(experiment: Experiment, recipes: Sequence[Recipe], seed: int = 0) -> MethodResults:
    """Each recipe's scores. Recipes share their cuts and features, and one that fails stops no other."""
    usable = [each.row for each in experiment.rows if "ecg" in each.attempt.captures]
    if not usable:
        raise InputError(
            f"The methods are for ECG, and no usable ECG of {experiment.manifest.path} is evaluated."
        )
    training = [row for row in usable if row.role == "train"][:_MOST_TRAINING_ROWS]
    tested = [row for row in usable if row.role != "train"]
    comparison = MethodResults()
    for batch in _batches(experiment.workers, recipes, training + tested):
        rows = tested + training if any(recipe.general_steps for recipe in batch) else tested
        described = experiment.workers.map(
            partial(_describe, experiment.workers, _features_of(batch), seed), rows, "Describing"
        )
        descriptions = {row.line: each for row, each in zip(rows, described, strict=True)}
        for recipe in tracked(batch, "Comparing methods"):
            try:
                _compare(experiment, recipe, seed, descriptions, comparison)
            except BiofuseError as error:
                comparison.failed[recipe.name] = error
    return comparison


def _batches(workers: Workers, recipes: Sequence[Recipe], rows: Sequence[Row]) -> Iterator[list[Recipe]]:
    # This also loads the libraries, which no sample's time should count.
    sample = _describe(workers, recipes, 0, rows[0])
    sizes = {
        key: each.outcome.rows.nbytes for key, each in sample.items() if isinstance(each.outcome, Description)
    }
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
    return [
        recipe.model_copy(update={"reduce": (), "classifier": Step(part="template")}) for recipe in recipes
    ]


def _describe(
    workers: Workers, recipes: Sequence[Recipe], seed: int, row: Row
) -> dict[int, TimedDescription]:
    signal = workers["ecg"].load(row.sources["ecg"])
    started = time.thread_time()
    record = Record(signal)
    describer, _ = (
        Describer(record, seed),
        record.beats,
    )  # cut now, or the first recipe would be charged for all
    front_end = time.thread_time() - started
    described = {}
    for key, recipe in {recipe.features_id: recipe for recipe in recipes}.items():
        try:
            described[key] = TimedDescription(
                describer.describe(recipe), front_end + describer.seconds(recipe)
            )
        except BiofuseError as error:
            described[key] = TimedDescription(
                None if isinstance(error, UnusableSampleError) else error, front_end
            )
    return described


def _compare(
    experiment: Experiment, recipe: Recipe, seed: int, descriptions: Descriptions, into: MethodResults
) -> None:
    study, key = experiment.study, recipe.features_id
    found: dict[int, Description] = {}
    for line, described in descriptions.items():
        outcome = described[key].outcome
        if isinstance(outcome, BiofuseError):
            raise outcome
        if outcome is not None:
            found[line] = outcome
    people = [
        [found[each.row.line] for each in own if each.row.line in found] for own in study.enrolments.values()
    ]
    training = defaultdict(list)
    for row in (each.row for each in experiment.rows if each.row.role == "train" and each.row.line in found):
        training[row.subject].append(found[row.line])

    enrolled, started = RecipeMatcher(recipe, people, list(training.values()), seed), time.thread_time()
    if not enrolled.kinds or enrolled.model(enrolled.kinds[0])[1] is None:
        raise InputError(f"The {recipe.name} method needs two or more people enrolled with the same leads.")
    fitted = time.thread_time()
    scores, choices = enrolled.score([found.get(probe.row.line) for probe in study.probes])
    seconds = (time.thread_time() - fitted) / len(scores) + np.median(
        [each[key].seconds for each in descriptions.values()]
    )

    scores = np.where(np.isfinite(scores), scores, np.nan).astype(np.float32)
    into.systems.append(
        System(recipe.name, scores, False, *offered_in(study, "ecg"), seconds_per_sample=float(seconds))
    )
    right = np.concatenate(
        [own == truth for own, truth in zip(choices, study.truth, strict=True) if truth >= 0]
    )
    teachers = (
        "train rows" if recipe.general_steps and enrolled.trainers(enrolled.kinds[0]) else "enrolments alone"
    )
    per_row = float(right.mean()) if len(right) > len(choices) else None
    into.details.append(
        [recipe.name, per_row, teachers if recipe.reduce else None, f"{fitted - started:.1f}"]
    )


def _default_seconds(experiment: Experiment) -> float:
    """The default matcher's extraction, uncached, and its share of scoring."""
    modality, times = experiment.modalities["ecg"], []
    for each in [each for each in experiment.rows if "ecg" in each.attempt.captures][:_TIMED_SAMPLES]:
        signal, started = modality.load(each.row.sources["ecg"]), time.thread_time()
        modality.plugin.extract(signal)
        times.append(time.thread_time() - started)
    started = time.thread_time()
    experiment.study.compare(modality)
    return float(np.median(times)) + (time.thread_time() - started) / len(experiment.rows)
