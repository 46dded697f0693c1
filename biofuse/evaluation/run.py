"""`biofuse eval` and `biofuse fit`, from Python."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from biofuse.config import Config, as_config
from biofuse.errors import InputError
from biofuse.evaluation.fitting import check_support, learn_profile
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.from_scores import score_findings
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.report.model import Report
from biofuse.evaluation.systems.score_file import is_score_file
from biofuse.evaluation.systems.system import UNFITTED
from biofuse.fusion.catalogue import expand
from biofuse.profile import Profile

_OUTPUTS = ("report.html", "report.json", "scores.csv")


def evaluate(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    modalities: Sequence[str] | None = None,
    fusion: Sequence[str] = (),
    method: Sequence[str] = (),
    fit: bool = False,
    attacks: bool = False,
    cache: bool = True,
    scheduler: str | None = None,
    config: Config | str | os.PathLike[str] | None = None,
) -> Report:
    """Evaluate a manifest, or a file of scores, and write the report into the folder `out`.

    Args:
        modalities: Evaluate only these.
        fusion: Rules to compare with the configured one, or "all".
        method: Published ECG methods to rank beside the default: names, "all", or TOML files of recipes.
        fit: Measure the modalities and their fusion as `fit` would leave them, by person. The
            systems without it are then named "ecg, unfitted" and so on.
        attacks: Build presentation attacks from the captures, and report how many get through.
        cache: Keep the extracted features, encrypted, for the next run.
        scheduler: The address of a Dask scheduler on which to extract and score.
    """
    path, settings = _file(source), as_config(config)
    fusion, modalities = _listed(fusion), modalities and _listed(modalities)
    expand(fusion)  # a misspelt name fails before the long work
    if method := _listed(method):
        from biofuse.ecg.methods.recipes import find_recipes
        from biofuse.evaluation.systems.methods import add_methods

        recipes = find_recipes(method)
    folder = None if out is None else _folder(Path(out), path)
    if is_score_file(path):
        if fit or attacks or method:
            work = "fitting needs" if fit else "attacks need" if attacks else "methods need"
            raise InputError(f"{path} holds scores, and {work} a manifest of captures.")
        return score_findings(path, settings, modalities, fusion).report(settings, folder)

    plain = settings.model_copy(update={"profile": None}) if fit else settings
    experiment = Experiment.of(path, plain, modalities, Workers.of(plain, cache, scheduler))
    findings = experiment.findings(fusion)
    if attacks:
        from biofuse.evaluation.attacks.sections import attack_sections

        findings.sections |= attack_sections(experiment)
    if fit:
        _add_fitted(findings, experiment, _candidates(settings, fusion), expand(fusion))
    if method:
        add_methods(findings, experiment, recipes)
    return findings.report(settings, folder)


def fit(
    manifest: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    modalities: Sequence[str] | None = None,
    fusion: Sequence[str] = (),
    config: Config | str | os.PathLike[str] | None = None,
) -> tuple[Profile, Report]:
    """Adapt to a site's own sensor and people, and save the profile as `out`.

    Every rule in `fusion` is trained and kept; the best becomes the profile's own, unless the default
    beats it. The report has cross-validated figures before and after.
    """
    settings = as_config(config)
    rules = _candidates(settings, _listed(fusion))
    if out is not None and Path(out).exists():
        try:
            Profile.load(out)
        except InputError:
            raise InputError(f"{out} exists and is not a profile. Choose another name.") from None
    unfitted = settings.model_copy(update={"profile": None, "fusion": None})
    experiment = Experiment.of(
        _file(manifest), unfitted, modalities and _listed(modalities), Workers.of(unfitted), for_fitting=True
    )
    check_support(experiment.study, list(experiment.modalities), settings.target_fmr)
    findings = experiment.findings()
    _add_fitted(findings, experiment, rules)
    profile = learn_profile(experiment.study, experiment.modalities, rules)
    for name in profile.modalities:
        learnt = "and a back end was learnt" if profile.changes(name) else "and keeps its default matcher"
        findings.notes.append(f"{name} is calibrated for this site, {learnt}.")
    if len(profile.modalities) > 1:
        findings.notes.append(f"The profile fuses by the {profile.fusion} rule, which did best.")
    if out is not None:
        _folder(Path(out).parent, None)
        profile.save(out)
    return profile, findings.report(settings)


def _add_fitted(
    findings: Findings, experiment: Experiment, rules: Sequence[str], named: Sequence[str] = ()
) -> None:
    fitted = experiment.fitted_systems(rules, named)
    findings.systems = fitted + [replace(system, name=system.name + UNFITTED) for system in findings.systems]
    how = "learnt from the train rows" if experiment.training else "are cross-validated by person"
    findings.notes.append(f"The fitted systems {how}.")


def _candidates(config: Config, rules: Sequence[str]) -> list[str]:
    return expand([*rules, *filter(None, [config.fusion])] or ["logistic"])


def _listed(names: Sequence[str]) -> list[str]:
    joined = names if isinstance(names, str) else ",".join(names)
    return [name.strip() for name in joined.split(",") if name.strip()]


def _file(source: str | os.PathLike[str]) -> Path:
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):  # noqa: PTH113 - never raises
        raise InputError(f"{source} is not a file that can be read.")
    return Path(source)


def _folder(out: Path, source: Path | None) -> Path:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {out} cannot be made: {error.strerror}.") from None
    if source is not None and any(
        (out / name).exists() and (out / name).samefile(source) for name in _OUTPUTS
    ):
        raise InputError(f"Writing into {out} would overwrite {source}. Choose another folder.")
    return out
