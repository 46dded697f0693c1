"""From scored systems to the report and its three files."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import jinja2

from biofuse.config import Config
from biofuse.engine.decision import Policy
from biofuse.errors import BiofuseError
from biofuse.evaluation.metrics.figures import Measured, measure_system
from biofuse.evaluation.report.charts import MOST_SYSTEMS, draw_charts
from biofuse.evaluation.report.model import Failure, Report, ScoreMatrix, Section, differences
from biofuse.evaluation.report.tables import standard_tables, texts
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
        measured = {
            system.name: measure_system(system, self.roster, config.target_fmr) for system in self.systems
        }
        if self.ranked:
            measured = dict(sorted(measured.items(), key=lambda item: item[1].eer))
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
            html = self._page(report, measured, Policy(config, WeightedEvidence()).threshold())
            try:
                (out / "report.html").write_text(html, encoding="utf-8")
                (out / "report.json").write_text(report.model_dump_json(indent=1), encoding="utf-8")
                write_scores(out / "scores.csv", self.roster, self.systems)
            except OSError as error:
                raise BiofuseError(f"The results cannot be written to {out}: {error.strerror}.") from None
        return report

    def _page(self, report: Report, measured: dict[str, Measured], threshold: float) -> str:
        """One page that needs no other file."""
        scored = [name for name, each in measured.items() if each.curve]
        first = sorted(scored, key=lambda name: (name not in {*self.modalities, "fused"}, measured[name].eer))
        source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
        template: jinja2.Template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
        return template.render(
            report=report,
            texts=texts,
            tables=[*standard_tables(report), *report.sections.values()],
            charts=draw_charts({name: measured[name] for name in first[:MOST_SYSTEMS]}, threshold),
            omitted=len(first[MOST_SYSTEMS:]),
        )
