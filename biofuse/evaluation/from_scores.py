"""Evaluates and fuses other matchers' scores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import InputError
from biofuse.evaluation.fitting import calibration_of
from biofuse.evaluation.from_arrays import check_direction
from biofuse.evaluation.metrics.curve import Curve
from biofuse.evaluation.report.findings import Findings
from biofuse.evaluation.systems.fused import Fusing, Subset
from biofuse.evaluation.systems.rules import Asked, spelt_out
from biofuse.evaluation.systems.score_file import ScoreFile
from biofuse.evaluation.systems.system import CLOSED_SET, UNFITTED, Attendance, System
from biofuse.fusion.catalogue import DEFAULT, find_rule, is_rule
from biofuse.fusion.trained import genuine_mask
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.trials import Array, comparisons_of_scores


def score_findings(
    file: ScoreFile, config: Config, wanted: Sequence[str] | None, fusion: Asked, seed: int
) -> Findings:
    """Each matcher in the file. They may be rivals, so they are fused only if a rule is asked for or set."""
    path, roster, systems, notes = file
    names, fusing_asked = [system.name for system in systems], bool(fusion or config.fusion)
    if unknown := [name for name in wanted or () if name not in names]:
        raise InputError(f"{path} has no system {unknown[0]!r}; it has {', '.join(map(repr, names))}.")
    # In a file that an evaluation wrote, the fusions and the systems before fitting are no further matchers.
    derived = [
        name
        for name in names
        if name.endswith((UNFITTED, CLOSED_SET))
        or name in fusion
        or ("fused" in names and (name == "fused" or is_rule(name) or " with " in name))
    ] * fusing_asked
    chosen = wanted or [name for name in names if name not in derived] or names
    systems = [system for system in systems if system.name in chosen]
    findings = Findings(
        path, roster, list(chosen), list(systems), labels=["scores from a file"], notes=list(notes)
    )
    findings.notes.append("Scores cannot tell whether probes come from later visits, or from real people.")
    for system in systems:
        _check_scores(path, system, genuine_mask(roster.truth, len(roster.people)))
    if left_out := [name for name in names if name not in chosen and not wanted]:
        findings.notes.append(f"Left out as results of the other systems: {', '.join(left_out)}.")
    listed = np.sum([system.listed for system in systems if system.listed is not None], axis=0)
    if listed.max() < 2 or not fusing_asked:
        why = "no two scored the same trial" if listed.max() < 2 else "they may be rivals, so name a rule"
        if fusing_asked or len(systems) > 1:
            findings.notes.append(f"The systems are not fused: {why}.")
        return findings
    try:
        rates = {each.name: calibration_of(each.name, each.scores, each.truth(roster)) for each in systems}
        trials = {each.name: comparisons_of_scores(each.scores, rates[each.name]) for each in systems}
    except InputError as error:
        findings.notes.append(f"Nothing is fused. {error}")
        return findings

    veto = config.veto
    if veto is None:  # a system that is named after a modality has its veto
        installed = Modalities()
        veto = {
            name: each.plugin.veto for name in trials if (each := installed.get(name)) and each.plugin.veto
        }
    lenient = Policy(config.with_changes(optional=trials.keys(), veto=veto), find_rule(DEFAULT))
    attendance = {
        each.name: Attendance(each.offered, each.enrolling, np.isfinite(each.scores).sum(axis=0) > 0)
        for each in systems
    }
    fusing = Fusing(lenient, attendance, roster.truth, [Subset.whole(trials, roster.truth)], None, seed, True)
    asked = spelt_out(fusion, config.fusion or DEFAULT, False, chosen, seed)
    rules = {name: find_rule(rule) if isinstance(rule, str) else rule for name, rule in asked.items()}
    fused = fusing.fused(rules, findings.notes)
    findings.best = fusing.best(fused, rules)
    judged = (each.judge.system(trials, roster.truth) for each in fused.values())
    findings.systems += [replace(system, listed=listed > 0) for system in judged]
    findings.notes.append(
        "The false-match rates of the matchers and of the untrained rules are tabulated from this file's own"
        " trials, so reaching the target proves nothing. Rules that learn are cross-validated by person."
        " Where a matcher failed, the others are fused."
    )
    return findings


def _check_scores(path: Path, system: System, genuine: Array) -> None:
    scored = ~np.isnan(system.scores)
    own, others = system.scores[genuine & scored], system.scores[~genuine & scored]
    if not (len(own) and len(others)):
        raise InputError(f"{path}: {system.name!r} needs both genuine and impostor scores.")
    check_direction(Curve(own, others), f"{path}: {system.name!r}")
