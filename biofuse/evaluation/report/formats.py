"""Tables as HTML and as LaTeX. In both, a user's names stay text."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from biofuse.evaluation.metrics.resampling import Rate
from biofuse.evaluation.report.model import Cell, Section
from biofuse.evaluation.report.tables import texts
from biofuse.io.text import printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.globals["texts"] = texts
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # At the start of a row, these would be read as part of the line break before it.
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def html(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(values)


def latex(table: Section) -> str:
    """As in the terminal, only the first rate of a row has its interval."""
    rows = [[_escaped(text) for text in with_first_interval(row)] for row in table.rows]
    headings = [_stacked(column) for column in table.columns]
    lines = [
        f"% {printable(table.title)}, with the 95% interval of the first. Needs \\usepackage{{booktabs}}.",
        r"\begingroup\small\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\endgroup",
    ]
    return "\n".join(lines) + "\n"


def with_first_interval(row: Sequence[Cell]) -> list[str]:
    first = next((at for at, cell in enumerate(row) if isinstance(cell, Rate)), None)
    return ["{} ({})".format(*texts(cell)) if at == first else texts(cell)[0] for at, cell in enumerate(row)]


def two_lines(heading: str) -> list[str]:
    """Broken near its middle, so that the table fits a page."""
    spaces = [at for at, mark in enumerate(heading) if mark == " "]
    if not spaces:
        return [heading]
    middle = min(spaces, key=lambda at: abs(at - len(heading) / 2))
    return [heading[:middle], heading[middle + 1 :]]


def _stacked(heading: str) -> str:
    return r"\shortstack[r]{" + r"\\".join(map(_escaped, two_lines(heading))) + "}"


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX).replace("--", "-{}-{}")
