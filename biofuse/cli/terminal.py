"""A report in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from biofuse.cli.common import plain_text, say
from biofuse.evaluation.report.formats import two_lines, with_first_interval
from biofuse.evaluation.report.model import Section
from biofuse.evaluation.report.report import Report

_FAILURES_SHOWN = 10


def show_report(report: Report) -> None:
    say(f"{report.source}: {report.people} people, {report.probes} probes ({', '.join(report.labels)})")
    for table in report.main_tables():
        show_table(table)
    for note in report.all_notes():
        say(f"- {note}")
    for failure in report.failures[:_FAILURES_SHOWN]:
        say(f"  row {failure.row}, {failure.file}: {failure.reason}")
    if len(report.failures) > _FAILURES_SHOWN:
        say(f"  and {len(report.failures) - _FAILURES_SHOWN} more, listed in the report.")


def show_table(table: Section) -> None:
    title = Text(table.title)
    drawn = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", min_width=len(title))
    for position, column in enumerate(table.columns):
        heading = "\n".join(two_lines(plain_text(column)))
        drawn.add_column(Text(heading), justify="right" if position else "left")
    for row in table.rows:
        drawn.add_row(*(Text(plain_text(text)) for text in with_first_interval(row)))
    # A table too wide for the window runs over its edge, since a number folded in two reads as another.
    console = Console(width=1000)
    console.print()
    console.print(drawn)
