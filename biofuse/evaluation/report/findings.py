"""From scored systems to their report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.evaluation.metrics.figures import Estimates, Figures, figures_of
from biofuse.evaluation.metrics.resampling import Bootstrap
from biofuse.evaluation.metrics.tally import MOST_KEPT, Tally, kept_share
from biofuse.evaluation.protocol.groups import groups_by
from biofuse.evaluation.report import tables
from biofuse.evaluation.report.files import write_report
from biofuse.evaluation.report.model import Difference, Failure, Procedure, ScoreMatrix, Section
from biofuse.evaluation.report.report import Measured, Report
from biofuse.evaluation.systems.system import CLOSED_SET, Roster, System
from biofuse.fusion.rule import LEVELS, WeightedEvidence


@dataclass(repr=False)
class Findings:
    """What one run found. `modalities` names the systems that are single matchers."""

    source: Path
    roster: Roster
    modalities: list[str]
    systems: list[System] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sections: dict[str, Section] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    #: By level, the rule that did best on the training people.
    best: dict[str, str] = field(default_factory=dict)
    #: Whether the report lists each level's systems best first.
    ranked: bool = False
    #: The systems that were scored in blocks, whose scores are not held.
    tallied: list[Tally] = field(default_factory=list)
    #: By system, its tallies under further seeds.
    repeats: dict[str, list[Tally]] = field(default_factory=lambda: defaultdict(list))

    def tallies(self, seed: int) -> dict[str, Tally]:
        held = [Tally.of(system, self.roster, seed) for system in self.systems]
        return {tally.name: tally for tally in [*self.tallied, *held]}

    def add_repeat(self, other: "Findings", seed: int) -> None:
        for name, tally in other.tallies(seed).items():
            self.repeats[name].append(tally)

    def report(
        self, config: Config, procedure: Procedure, by: Sequence[str] = (), out: Path | None = None
    ) -> Report:
        """Measure every system and, given a folder, write the files into it."""
        roster, tallies = self.roster, self.tallies(procedure.seed)
        bootstrap = Bootstrap(*roster.persons(), procedure.seed)
        runs = {name: _unless_alike([tally, *self.repeats[name]]) for name, tally in tallies.items()}
        figures, estimates = {}, {}
        for name, each in runs.items():
            figures[name], estimates[name] = figures_of(each, bootstrap, config.target_fmr)
        for system in self.systems:
            figures[system.name].seconds_per_sample = system.seconds_per_sample
        if any(each.closed_set_eer for each in figures.values()):  # so that the column compares them all
            for name, own in figures.items():
                own.closed_set_eer = own.closed_set_eer if tallies[name].with_strangers else own.eer
        figures = dict(sorted(figures.items(), key=lambda item: self._place(item[1])))
        if roster.groups is None:
            main = "fused" if "fused" in figures and not tallies["fused"].obstacle else self.modalities[0]
            self.sections |= tables.worst_people(main, tallies[main], roster)
        breakdowns: dict[str, Any] = defaultdict(dict)
        for column, groups in (groups_by(name, roster.columns) for name in by):
            for group, probes in groups.items():
                within = {
                    name: figures_of(runs[name], bootstrap, config.target_fmr, probes) for name in figures
                }
                breakdowns[column][group] = {name: each for name, (each, _) in within.items()}
        report = Report(
            **dict(procedure),
            source=self.source.name,
            version=version("biofuse"),
            target_fmr=config.target_fmr,
            threshold=Policy(config, WeightedEvidence()).threshold(),
            people=len(roster.people) if roster.groups is None else 0,
            probes=len(roster.probes),
            labels=self.labels,
            notes=self.notes + self._remarks(procedure, any(len(each) > 1 for each in runs.values())),
            systems=figures,
            breakdowns=breakdowns,
            differences=_differences({name: estimates[name] for name in figures}, self.modalities),
            best=self.best,
            sections=self.sections,
            failures=self.failures,
        )
        measured, held = {}, {system.name: system for system in self.systems}
        for name in figures:
            tally, whole = tallies[name], held.get(name)
            measured[name] = Measured(tally, estimates[name], self._matrix(whole))
            if tally.closed_set and (eer := estimates[name].get("closed_set_eer")):
                closed = tally.only(strangers=False)
                measured[name + CLOSED_SET] = Measured(closed, {"eer": eer}, measured[name].scores)
                fair = self._matrix(whole.against_strangers(roster) if whole else None)
                measured[name] = Measured(tally, estimates[name], fair)
        report._measured, report._roster = measured, roster
        if out is not None:
            write_report(out, report, roster, {name: each.tally.headline for name, each in measured.items()})
        return report

    def _place(self, figures: Figures) -> tuple[int, float]:
        return ("", *LEVELS).index(figures.level), self.ranked * (figures.eer.value if figures.eer else 1)

    def _remarks(self, procedure: Procedure, varied: bool) -> list[str]:
        notes = []
        if (share := kept_share(self.roster)) < 1:
            notes.append(
                f"With over {MOST_KEPT:,} comparisons, scores.csv holds every genuine one and a seeded"
                f" {share:.1%} of the impostors'. The curves use that sample and as many of the highest"
                " impostor scores. The ranks and the figures at the threshold count every trial."
            )
        if varied:
            notes.append(
                f"Systems that depend on chance give the mean of {procedure.repeats} seeds, and their"
                " intervals allow for the seed. The curves and scores are those of the first."
            )
        elif procedure.repeats > 1:
            notes.append("No system's scores depend on the seed, so the repeats change nothing.")
        return notes

    def _matrix(self, system: System | None) -> ScoreMatrix | None:
        if system is None:
            return None
        roster, verdicts = self.roster, system.verdicts
        raw = system.scores if system.raw is None else system.raw
        decided = (verdicts.accepted, verdicts.named) if verdicts else (None, None)
        return ScoreMatrix(system.scores, raw, system.truth(roster), roster.probes, roster.people, *decided)


def _unless_alike(repeats: list[Tally]) -> list[Tally]:
    """Just the first, if the seed made no difference."""
    first = repeats[0].trials.score
    alike = all(np.array_equal(first, each.trials.score, equal_nan=True) for each in repeats[1:])
    return repeats[:1] if alike else repeats


def _differences(estimates: Mapping[str, Estimates], modalities: list[str]) -> list[Difference]:
    """Every other system against the best single modality, and against the default fusion."""
    eers = {name: each["eer"] for name, each in estimates.items() if "eer" in each}
    best = min((name for name in modalities if name in eers), key=lambda name: eers[name].value, default=None)
    return [
        Difference(system=name, baseline=baseline, eer=eers[name].less(eers[baseline]))
        for baseline, name in permutations(eers, 2)
        if baseline == best or (baseline == "fused" and name not in modalities)
    ]
