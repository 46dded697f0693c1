"""A report in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from biofuse.cli.common import plain_text, say
from biofuse.evaluation.report.model import Report
from biofuse.evaluation.report.tables import Table, section_table, summary

_FAILURES_SHOWN = 10


def show_report(report: Report) -> None:
    say(f"{report.source}: {report.people} people, {report.probes} probes ({', '.join(report.labels)})")
    for table in [summary(report), *map(section_table, report.sections.values())]:
        show_table(table)
    for note in report.all_notes():
        say(f"- {note}")
    for failure in report.failures[:_FAILURES_SHOWN]:
        say(f"  row {failure.row}, {failure.file}: {failure.reason}")
    if len(report.failures) > _FAILURES_SHOWN:
        say(f"  and {len(report.failures) - _FAILURES_SHOWN} more, listed in the report.")


def show_table(table: Table) -> None:
    drawn = RichTable(
        box=box.SIMPLE_HEAD, title=Text(table.title), title_justify="left", min_width=len(table.title)
    )
    for position, column in enumerate(table.columns):
        drawn.add_column(Text(plain_text(column)), justify="right" if position else "left", overflow="fold")
    for row in table.rows:
        texts = [Text(plain_text(cell.text)) for cell in row]
        if row[1:] and row[1].interval:
            texts[1].append(f" ({row[1].interval})", style="dim")
        drawn.add_row(*texts)
    # A table too wide for the window runs over its edge, since a number folded in two reads as another.
    console = Console(width=max(120, Console().width))
    console.print()
    console.print(drawn)
