"""Writes a report into its folder."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np

from biofuse.errors import InputError, writing
from biofuse.evaluation.metrics.people import PersonErrors, errors_by_person, first_choices
from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.report import formats, tables
from biofuse.evaluation.report.report import Report
from biofuse.evaluation.systems.score_file import write_scores
from biofuse.evaluation.systems.system import Roster
from biofuse.io.tables.table import write_table

_TABLES = ("scores", "summary", "differences", "breakdowns", "errors-by-person", "confusion")
_COMPARED = ("eer", "auc", "rank_1", "gfrr_at_fmr_0.001", "gfrr_at_threshold")


def prepare_folder(out: Path, *sources: Path) -> Path:
    """Fails before the long work, not after it."""
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    for source in sources:
        if any(
            file.stem in _TABLES and file.exists() and file.samefile(source) for file in out.glob("*.csv")
        ):
            raise InputError(f"Writing into {out} would overwrite {source}. Choose another folder.")
    return out


def write_report(out: Path, report: Report, roster: Roster, tallies: Mapping[str, Tally]) -> None:
    with writing(out):
        _remove_earlier(out)
        pictures = list(_write_charts(out, report))
        write_scores(out / "scores.csv", roster, tallies)
        _write_tables(out, report)
        _write_people(out, report, roster)
        (out / "report.html").write_text(_page(report, pictures), encoding="utf-8")
        (out / "report.json").write_text(report.model_dump_json(indent=1), encoding="utf-8")


def _remove_earlier(out: Path) -> None:
    """What an earlier report wrote, and this one may not, must not pass for this one's."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        earlier = json.loads((out / "report.json").read_bytes())
        stale = [*earlier["charts"], *(["breakdowns.csv"] if earlier["breakdowns"] else [])]
        for file in list(out.iterdir()):
            if file.name in stale:
                file.unlink()


def _write_charts(out: Path, report: Report) -> Iterator[tuple[str, str]]:
    """Yields each one's title and SVG element."""
    from biofuse.evaluation.report.charts import TITLES, picture

    if not (shown := report.charted()):
        return
    kinds = ["det", "roc", *(["cmc", "fnir"] if any(report.systems[name].rank for name in shown) else [])]
    wanted: dict[str, tuple[str, str | None]] = {kind: (kind, None) for kind in kinds}
    if len(shown) > 1:
        wanted["eer"] = "eer", None
    for column in report.breakdowns:
        stem = "-".join(["eer-by", *re.findall(r"[a-z0-9]+", column.lower())])[:50]
        wanted[f"{stem}-{len(wanted)}" if stem in wanted else stem] = "eer", column
    wanted["scores"] = "scores", None
    for stem, (kind, by) in wanted.items():
        figure = report.plot(kind, by=by)
        svg = picture(figure, "svg")
        (out / f"{stem}.svg").write_bytes(svg)
        (out / f"{stem}.pdf").write_bytes(picture(figure, "pdf"))
        report.charts += [f"{stem}.svg", f"{stem}.pdf"]
        yield TITLES[kind] if by is None else f"{TITLES[kind]}, by {by}", svg[svg.index(b"<svg") :].decode()


def _write_tables(out: Path, report: Report) -> None:
    names, columns, rows = tables.numbers(report.systems)
    named = ([name, *row] for name, row in zip(names, rows, strict=True))
    write_table(out / "summary.csv", ["system", *columns], named)
    (out / "summary.tex").write_text(report.to_latex(), encoding="utf-8")
    header = ["system", "baseline", "figure", "difference", "low", "high", "p_value", "p_adjusted", "p_is"]
    write_table(out / "differences.csv", header, _differences(report))
    grouped = {
        (name, column, group): figures
        for column, groups in report.breakdowns.items()
        for (name, group), figures in tables.flattened(groups).items()
    }
    if grouped:
        labels, columns, rows = tables.numbers(grouped)
        labelled = ([*label, *row] for label, row in zip(labels, rows, strict=True))
        write_table(out / "breakdowns.csv", ["system", "by", "group", *columns], labelled)


def _write_people(out: Path, report: Report, roster: Roster) -> None:
    tallies = {name: report._measured[name].tally for name in report.systems if roster.groups is None}
    errors = ([name, *row] for name, each in tallies.items() for row in errors_by_person(each, roster))
    write_table(out / "errors-by-person.csv", ["system", *PersonErrors._fields], errors)
    people = [*roster.people, ""]
    confusions = (
        [name, people[own], people[first], count]
        for name, each in tallies.items()
        if each.searched
        for pairs in [zip(*first_choices(each, each.probes.offered), strict=True)]
        for (own, first), count in Counter(pairs).items()
    )
    write_table(out / "confusion.csv", ["system", "person", "first", "probes"], confusions)


def _differences(report: Report) -> Iterator[list[object]]:
    """Corrected after Benjamini and Hochberg. Holm's factor would lift the draws' floor past any level."""
    from scipy.stats import false_discovery_control

    rates = {name: figures.flat() for name, figures in report.systems.items()}
    found = {
        (system, baseline, figure): report.compare(system, baseline, figure)
        for baseline, system in combinations(rates, 2)
        for figure in _COMPARED
        if figure in rates[system] and figure in rates[baseline]
    }
    adjusted = np.atleast_1d(false_discovery_control([each.p_value for each in found.values()]))
    for (names, each), corrected in zip(found.items(), adjusted, strict=True):
        bound = "at most" if each.at_most else ""
        yield [*names, each.value, each.low, each.high, each.p_value, corrected, bound]


def _page(report: Report, pictures: list[tuple[str, str]]) -> str:
    """One page that needs no other file."""
    sections = tables.details(report.systems, report.target_fmr)
    if report.differences:
        sections.append(tables.differences(report.differences))
    return formats.html(
        "page",
        report=report,
        tables=[table for table in [*sections, *report.main_tables()[1:]] if table.columns[1:]],
        charts=pictures,
        omitted=sum(figures.eer is not None for figures in report.systems.values()) - len(report.charted()),
    )
