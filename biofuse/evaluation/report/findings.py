"""From scored systems to the report and its three files."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import BiofuseError
from biofuse.evaluation.metrics.figures import measure_system
from biofuse.evaluation.report import page
from biofuse.evaluation.report.model import Failure, Report, ScoreMatrix, Section, differences
from biofuse.evaluation.systems.score_file import MOST_ROWS, impostor_share, write_scores
from biofuse.evaluation.systems.system import Roster, System
from biofuse.fusion.rule import WeightedEvidence


@dataclass(repr=False)
class Findings:
    """`modalities` names the systems that are single matchers."""

    source: Path
    roster: Roster
    modalities: list[str]
    systems: list[System] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sections: dict[str, Section] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    #: Whether the report lists the systems best first.
    ranked: bool = False

    def report(self, config: Config, out: Path | None = None) -> Report:
        """Measure every system and, given a folder, write the files into it."""
        policy = Policy(config, WeightedEvidence())
        measured = {
            system.name: measure_system(system, self.roster, config.target_fmr) for system in self.systems
        }
        if self.ranked:
            eers = {
                name: each.figures.eer.value if each.figures.eer else 1 for name, each in measured.items()
            }
            measured = dict(sorted(measured.items(), key=lambda item: eers[item[0]]))
        sampled = (
            f"With over {MOST_ROWS:,} comparisons, scores.csv holds every genuine one and a seeded"
            f" {impostor_share(self.roster):.1%} of the impostors'. The figures use them all."
        )
        report = Report(
            source=self.source.name,
            version=version("biofuse"),
            target_fmr=config.target_fmr,
            people=len(self.roster.people),
            probes=len(self.roster.probes),
            labels=self.labels,
            notes=self.notes + [sampled] * (impostor_share(self.roster) < 1),
            systems={name: each.figures for name, each in measured.items()},
            differences=differences(measured, self.modalities),
            sections=self.sections,
            failures=self.failures,
        )
        report._scores = {
            each.name: ScoreMatrix(
                each.scores,
                each.scores if each.raw is None else each.raw,
                each.truth(self.roster),
                self.roster.probes,
                self.roster.people,
                each.verdicts and each.verdicts.accepted,
                each.verdicts and each.verdicts.named,
            )
            for each in self.systems
        }
        if out is not None:
            html = page.render(report, measured, self.modalities, policy.threshold())
            try:
                (out / "report.html").write_text(html, encoding="utf-8")
                (out / "report.json").write_text(report.model_dump_json(indent=1), encoding="utf-8")
                write_scores(out / "scores.csv", self.roster, self.systems)
            except OSError as error:
                raise BiofuseError(f"The results cannot be written to {out}: {error.strerror}.") from None
        return report
