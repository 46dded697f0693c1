"""Tables as HTML and as LaTeX. In both, a user's names stay text."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import jinja2

from biofuse.evaluation.metrics.resampling import Rate
from biofuse.evaluation.report.model import Cell, Section
from biofuse.evaluation.report.tables import HEADINGS, texts
from biofuse.io.text import printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.globals["texts"] = texts
_HEADING_WIDTH, _NAME_WIDTH = 6, 16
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


def latex(table: Section, labels: int, digits: int) -> str:
    """The first `labels` columns name a row. A column of levels becomes headings between the rows."""
    headings, rows, body, above = list(table.columns), [list(row) for row in table.rows], [], None
    levels: list[Cell] = [None] * len(rows)
    if HEADINGS["level"] in headings[labels:]:
        del headings[labels]
        levels = [row.pop(labels) for row in rows]
    for level, row in zip(levels, rows, strict=True):
        if level != above:
            heading = rf"\emph{{Fusion at {level} level}}"
            body.append(rf"\addlinespace\multicolumn{{{len(row)}}}{{@{{}}l}}{{{heading}}} \\")
        cells = [_folded(str(name), _NAME_WIDTH // labels) for name in row[:labels]]
        cells += [_fixed(cell, digits, interval=at == 0) for at, cell in enumerate(row[labels:])]
        body.append(" & ".join(cells) + r" \\")
        above = level
    names = " & ".join(_stacked(heading, "l" if at < labels else "r") for at, heading in enumerate(headings))
    lines = [
        f"% {table.title}, with the 95% interval of the first. Needs \\usepackage{{booktabs}}.",
        r"\begingroup\footnotesize\setlength{\tabcolsep}{2pt}",
        rf"\begin{{tabular}}{{@{{}}{'l' * labels}{'r' * (len(headings) - labels)}@{{}}}}",
        rf"\toprule {names} \\ \midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\endgroup",
    ]
    return "\n".join(lines) + "\n"


def _fixed(cell: Cell, digits: int, interval: bool) -> str:
    if isinstance(cell, Rate):
        value, low, high = (_fixed(share, digits, False) for share in (cell.value, cell.low, cell.high))
        return f"{value} ({low}--{high})" if interval else value
    if isinstance(cell, float):  # a rate that is not zero must not read as zero
        return f"$<${10**-digits:.{digits}f}" if 0 < 200 * cell < 10**-digits else f"{100 * cell:.{digits}f}"
    return "--" if cell is None else _escaped(cell)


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


def _folded(name: str, width: int) -> str:
    lines = r"\\".join(map(_escaped, parts := textwrap.wrap(name, width)))
    return rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{lines}\end{{tabular}}" if len(parts) > 1 else lines


def _stacked(heading: str, side: str) -> str:
    lines = textwrap.wrap(heading, _HEADING_WIDTH, break_long_words=False)
    return rf"\shortstack[{side}]{{" + r"\\".join(map(_escaped, lines)) + "}"


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX).replace("--", "-{}-{}")
