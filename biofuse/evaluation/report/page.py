"""`report.html`: one page that needs no other file."""

from collections.abc import Collection, Mapping
from pathlib import Path

import jinja2

from biofuse.evaluation.metrics.figures import Measured
from biofuse.evaluation.report.charts import MOST_SYSTEMS, draw_charts
from biofuse.evaluation.report.model import Report
from biofuse.evaluation.report.tables import section_table, standard_tables


def render(
    report: Report, measured: Mapping[str, Measured], modalities: Collection[str], threshold: float
) -> str:
    eers = {name: each.figures.eer.value for name, each in measured.items() if each.figures.eer}
    charted = sorted(eers, key=lambda name: (name not in {*modalities, "fused"}, eers[name]))[:MOST_SYSTEMS]
    source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    template: jinja2.Template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        report=report,
        tables=standard_tables(report) + [section_table(section) for section in report.sections.values()],
        charts=draw_charts({name: measured[name] for name in eers if name in charted}, threshold),
        omitted=len(eers) - len(charted),
    )
