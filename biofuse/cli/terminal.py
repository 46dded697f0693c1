"""A report in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from biofuse.cli.common import plain_text, say
from biofuse.evaluation.report.model import Report, Section
from biofuse.evaluation.report.tables import summary, texts

_FAILURES_SHOWN = 10


def show_report(report: Report) -> None:
    say(f"{report.source}: {report.people} people, {report.probes} probes ({', '.join(report.labels)})")
    for table in [summary(report), *report.sections.values()]:
        show_table(table)
    for note in report.all_notes():
        say(f"- {note}")
    for failure in report.failures[:_FAILURES_SHOWN]:
        say(f"  row {failure.row}, {failure.file}: {failure.reason}")
    if len(report.failures) > _FAILURES_SHOWN:
        say(f"  and {len(report.failures) - _FAILURES_SHOWN} more, listed in the report.")


def show_table(table: Section) -> None:
    drawn = Table(
        box=box.SIMPLE_HEAD, title=Text(table.title), title_justify="left", min_width=len(table.title)
    )
    for position, column in enumerate(table.columns):
        drawn.add_column(Text(plain_text(column)), justify="right" if position else "left", overflow="fold")
    for row in table.rows:
        cells = [Text(plain_text(texts(cell)[0])) for cell in row]
        if row[1:] and (interval := texts(row[1])[1]):
            cells[1].append(f" ({interval})", style="dim")
        drawn.add_row(*cells)
    # A table too wide for the window runs over its edge, since a number folded in two reads as another.
    console = Console(width=max(120, Console().width))
    console.print()
    console.print(drawn)
