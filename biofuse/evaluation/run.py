"""`biofuse eval` and `biofuse fit`, from Python."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
from pydantic_core import to_jsonable_python

from biofuse.config import Config, as_config
from biofuse.errors import ConfigError, InputError
from biofuse.evaluation.fitting import check_support, learn_profile, profile_notes
from biofuse.evaluation.from_arrays import checked_seed
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.from_scores import score_findings
from biofuse.evaluation.protocol.manifest import listed_names
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.report.files import prepare_folder
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.report.model import Procedure
from biofuse.evaluation.report.report import Report
from biofuse.evaluation.systems.rules import Asked, Fusion, asked_rules
from biofuse.evaluation.systems.score_file import read_scores
from biofuse.evaluation.systems.system import UNFITTED
from biofuse.fusion.catalogue import DEFAULT, expand, find_rule
from biofuse.profile import Profile
from biofuse.samples import positive

if TYPE_CHECKING:
    from biofuse.ecg.methods.recipes import Methods, Recipe

MOST_REPEATS = 100
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "onnxruntime")
#: A report is for publishing, and a plugin's options may hold the key to a service.
_SECRET = re.compile(r"(?i)(^|_)(api_?key|key|secret|token|password)$")


def evaluate(
    source: str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str] | None = None,
    *,
    modalities: Sequence[str] | None = None,
    fusion: Fusion = (),
    method: "Methods" = None,
    strangers: float | None = None,
    probe_seconds: float | None = None,
    by: Sequence[str] = (),
    seed: int = 0,
    repeats: int = 1,
    fit: bool = False,
    attacks: bool = False,
    cache: bool = True,
    scheduler: str | None = None,
    config: Config | str | os.PathLike[str] | None = None,
) -> Report:
    """Measure how well people are recognised, and give the report.

    Args:
        source: A manifest of captures or a table of scores, as a file or a DataFrame. Or two files: PyEER's
            genuine and impostor scores, or Kaldi's scores and trials.
        out: A folder for the page, the tables, the charts and the scores. With None, nothing is written.
        modalities: Evaluate only these.
        fusion: Rules to compare with the configured one, or "all". Each is a name, a scikit-learn estimator,
            or a function of the evidence, shaped (trials, modalities). Give one, a list, or a mapping from
            your names.
        method: ECG methods to rank beside the default. Each is a name, "all", the path of a TOML file, a
            recipe, or a scikit-learn estimator or pipeline. Give one, a list, or a mapping from your names.
        strangers: The share of people to leave unenrolled. Without it, whatever trains on the gallery enrols
            each half of the people in turn. With 0, it meets only enrolled people.
        probe_seconds: Use only so much of the start of each probe's recordings.
        by: Columns to break the figures down by, or "gap" for the time since enrolment.
        seed: Of the resampling, and of whatever learns by chance.
        repeats: Run what learns by chance under so many seeds, and report the mean and the spread.
        fit: Measure the modalities and their fusion as `fit` would leave them, by person. The
            systems without it are then named "ecg, unfitted" and so on.
        attacks: Build presentation attacks from the captures, and report how many get through.
        cache: Keep the extracted features, encrypted, for the next run.
        scheduler: The address of a Dask scheduler on which to extract and score.
        config: The settings, or a TOML file of them.

    Raises:
        ManifestError: The table is malformed, or uses a recording or a person on both sides of a test.
        InputError: An argument does not fit the data, or there are too few people for what was asked.
        ConfigError: A setting, a fusion rule or a method is unknown or cannot work.
        PluginError: A modality cannot be loaded.
        BiofuseError: The results cannot be written, or the scheduler cannot be reached.
    """
    several = isinstance(source, list | tuple)
    given = [_table(each) for each in cast(Any, source if several else [source])]
    files = [each for each in given if isinstance(each, Path)]
    if len(given) != 1 and not len(given) == len(files) == 2:
        raise InputError("Give one manifest or table of scores, or two files of scores.")
    table, settings, recipes, rules = given[0], as_config(config), _recipes(method), asked_rules(fusion)
    modalities, by = listed_names(modalities) or None, listed_names(by)
    seconds = None if probe_seconds is None else positive(probe_seconds, "probe_seconds")
    if not isinstance(repeats, int) or not 1 <= repeats <= MOST_REPEATS:
        raise InputError(f"repeats must be a whole number from 1 to {MOST_REPEATS}, not {repeats!r}.")
    protocol: dict[str, Any] = {"strangers": strangers, "probe_seconds": seconds}
    asked = {"modalities": modalities, "fusion": list(rules), "by": by, "fit": fit, "attacks": attacks}
    procedure = _procedure(settings, asked | protocol, checked_seed(seed), repeats)
    procedure.recipes = _own_rules(rules)
    named = expand([*(rule for rule in rules.values() if isinstance(rule, str)), settings.fusion or DEFAULT])
    by_chance = [recipe for recipe in recipes if recipe.is_random]
    folder = None if out is None else prepare_folder(Path(out), *files)

    varies = fit or by_chance or procedure.recipes or any(find_rule(name).learns for name in named)
    further_seeds = range(procedure.seed + 1, procedure.seed + repeats) if varies else ()

    if file := read_scores(files if isinstance(table, Path) else table):
        for option, value in {"fit": fit, "attacks": attacks, "method": recipes, **protocol}.items():
            if value:
                raise InputError(f"{file.path} holds scores, and `{option}` needs a manifest of captures.")
        findings = score_findings(file, settings, modalities, rules, procedure.seed)
        for each in further_seeds:
            findings.add_repeat(score_findings(file, settings, modalities, rules, each), procedure.seed)
    else:
        plain = settings.model_copy(update={"profile": None}) if fit else settings
        workers, learns = Workers.of(plain, cache, scheduler), fit or bool(recipes)
        experiment = Experiment.of(
            table, plain, modalities, workers, learns=learns, by=by, seed=seed, **protocol
        )
        procedure.models = experiment.models
        findings = _findings(experiment, rules, fit, recipes, procedure.seed)
        procedure.recipes |= {recipe.name: recipe.record() for recipe in recipes}
        if "ecg" in experiment.modalities:
            for recipe in _recipes(settings.options.get("ecg", {}).get("method")):
                procedure.recipes["ecg"] = recipe.record()
        if attacks:
            from biofuse.evaluation.attacks.bench import attack_sections

            findings.sections |= attack_sections(experiment, procedure.seed)
        for each in further_seeds:
            findings.add_repeat(_findings(experiment, rules, fit, by_chance, each), procedure.seed)
        del experiment  # a large study's features make room for the resampling
    return findings.report(settings, procedure, by, folder)


def fit(
    manifest: str | os.PathLike[str] | pd.DataFrame,
    out: str | os.PathLike[str] | None = None,
    *,
    modalities: Sequence[str] | None = None,
    fusion: Sequence[str] = (),
    config: Config | str | os.PathLike[str] | None = None,
) -> tuple[Profile, Report]:
    """Adapt to the sensor and people of a `manifest` with repeat visits, given as a file or a DataFrame.

    It gives the profile, which is saved to `out` if that is set, and a report with cross-validated figures
    before and after. `fusion` names the rules to train and keep, "logistic" unless given; the best becomes
    the profile's own, unless the default beats it. `modalities`, `config` and the errors are as for
    `evaluate`. Too few people, or an `out` that is some other file, raise `InputError`.
    """
    settings = as_config(config)
    asked, modalities = asked_rules(fusion), listed_names(modalities) or None
    if any(name != rule for name, rule in asked.items()):
        raise ConfigError("A profile holds only the named rules. Measure one of your own with evaluate().")
    fusion = list(asked)
    rules = _candidates(settings, fusion)
    if out is not None and Path(out).exists():
        try:
            Profile.load(out)
        except InputError:
            raise InputError(f"{out} exists and is not a profile. Choose another name.") from None
    unfitted = settings.model_copy(update={"profile": None, "fusion": None})
    experiment = Experiment.of(_table(manifest), unfitted, modalities, Workers.of(unfitted), for_fitting=True)
    study = experiment.study
    check_support(study, list(experiment.modalities), settings.target_fmr)
    findings = experiment.findings()
    _add_fitted(findings, experiment, rules)
    profile = learn_profile(study, experiment.modalities, rules, unfitted)
    findings.notes += profile_notes(study, experiment.modalities, profile)
    if out is not None:
        prepare_folder(Path(out).parent)
        profile.save(out)
    procedure = _procedure(settings, {"modalities": modalities, "fusion": fusion, "fit": True})
    procedure.models = experiment.models
    return profile, findings.report(settings, procedure)


def _findings(
    experiment: Experiment, fusion: Asked, fit: bool, recipes: Sequence["Recipe"], seed: int
) -> Findings:
    findings = experiment.findings(fusion, seed)
    if fit:
        named = [name for name, rule in fusion.items() if name == rule]
        further = expand(named, besides=experiment.config.fusion or DEFAULT)
        _add_fitted(findings, experiment, _candidates(experiment.config, named), further, seed)
        # Each fold has its own profile, so only what holds for the data itself can be said.
        findings.notes += profile_notes(experiment.training or experiment.study, {}, Profile())
    if recipes:
        from biofuse.evaluation.systems.methods import add_methods

        add_methods(findings, experiment, recipes, fusion, seed)
    return findings


def _add_fitted(
    findings: Findings, experiment: Experiment, rules: Sequence[str], named: Sequence[str] = (), seed: int = 0
) -> None:
    fitted = experiment.fitted_systems(rules, named, seed)
    findings.systems = fitted + [replace(system, name=system.name + UNFITTED) for system in findings.systems]
    how = "learnt from the train rows" if experiment.training else "are cross-validated by person"
    findings.notes.append(f"The fitted systems {how}.")


def _candidates(config: Config, rules: Sequence[str]) -> list[str]:
    return expand([*rules, *filter(None, [config.fusion])] or ["logistic"])


def _recipes(method: "Methods") -> list["Recipe"]:
    if method is None:
        return []
    from biofuse.ecg.methods.recipes import find_recipes  # slow to import

    return find_recipes(method)


def _own_rules(rules: Asked) -> dict[str, dict[str, Any]]:
    own = {name: rule.given for name, rule in rules.items() if not isinstance(rule, str)}
    if not own:
        return {}
    from biofuse.ecg.methods.recipes.own import as_table  # slow to import

    return {name: {"fusion": as_table(given)} for name, given in own.items()}


def _procedure(config: Config, asked: Mapping[str, object], seed: int = 0, repeats: int = 1) -> Procedure:
    settings = to_jsonable_python({"config": _published(config.model_dump()), **asked}, fallback=repr)
    libraries = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return Procedure(seed=seed, repeats=repeats, settings=settings, libraries=libraries)


def _published(setting: Any) -> Any:
    if isinstance(setting, Mapping):
        secret = {key for key in setting if _SECRET.search(str(key))}
        return {key: "hidden" if key in secret else _published(each) for key, each in setting.items()}
    return sorted(setting) if isinstance(setting, frozenset | set) else setting


def _table(source: str | os.PathLike[str] | pd.DataFrame) -> Path | pd.DataFrame:
    if not isinstance(source, str | os.PathLike):
        return source
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):  # noqa: PTH113 - never raises
        raise InputError(f"{source} is not a file that can be read.")
    return Path(source)
