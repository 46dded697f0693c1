"""A report's tables as text, for the terminal and the page alike."""

from collections.abc import Callable
from dataclasses import dataclass

from biofuse.evaluation.metrics.figures import FIXED_RATES, RANKS, Figures, Rate
from biofuse.evaluation.report.model import Report, Section


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    explanation: str
    columns: list[str]
    rows: list[list[Cell]]


def percent(share: float) -> str:
    value = 100 * share
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def summary(report: Report) -> Table:
    return _by_system(
        report,
        f"Rates in %, at a target false-match rate of {100 * report.target_fmr:g}%",
        "",
        {
            "EER": lambda f: f.eer,
            "Rank-1": lambda f: f.rank.get("1"),
            "FMR reached": lambda f: f.fmr_at_threshold,
            "FNMR reached": lambda f: f.fnmr_at_threshold,
            "Unusable probes": lambda f: f.failure_to_acquire,
        },
    )


def standard_tables(report: Report) -> list[Table]:
    def at_rate(rate: float) -> Callable[[Figures], Rate | None]:
        return lambda f: f.fnmr_at_fmr.get(f"{rate:g}")

    def at_rank(rank: int) -> Callable[[Figures], Rate | None]:
        return lambda f: f.rank.get(str(rank))

    tables = [
        _by_system(
            report,
            "Verification",
            "FMR is the share of impostor comparisons that match, FNMR the share of genuine ones that do"
            " not, and EER where the two meet. A genuine trial that could not be scored counts as a miss."
            f" “Reached” is at the threshold that biofuse sets for a target of {100 * report.target_fmr:g}%.",
            {"EER": lambda f: f.eer}
            | {f"FNMR at FMR {100 * rate:g}%": at_rate(rate) for rate in FIXED_RATES}
            | {"FMR reached": lambda f: f.fmr_at_threshold, "FNMR reached": lambda f: f.fnmr_at_threshold}
            | {"Genuine lost to the veto": lambda f: f.vetoed_genuine},
        ),
        _by_system(
            report,
            "Identification and failures",
            "Rank-k is how often the right person is among the first k. At the threshold for this gallery,"
            " FPIR is how often a stranger is named (each probe searches with its own person removed),"
            " and FNIR how often an enrolled person is not.",
            {f"Rank-{rank}": at_rank(rank) for rank in RANKS}
            | {"FPIR": lambda f: f.fpir, "FNIR": lambda f: f.fnir}
            | {"Failure to enrol": lambda f: f.failure_to_enrol}
            | {"Failure to acquire": lambda f: f.failure_to_acquire},
        ),
    ]
    if report.differences:
        baselines = list(dict.fromkeys(each.baseline for each in report.differences))
        found = {(each.system, each.baseline): each.eer for each in report.differences}
        rows = [
            [Cell(name), *(_cell(found.get((name, baseline))) for baseline in baselines)]
            for name in dict.fromkeys(each.system for each in report.differences)
        ]
        explanation = (
            "In points, on the same trials and draws of people. An interval wholly below zero is a real gain."
        )
        tables.append(
            Table("Differences in EER", explanation, ["System", *(f"Less {b}" for b in baselines)], rows)
        )
    return tables


def section_table(section: Section) -> Table:
    rows = [
        [Cell(value if isinstance(value, str) else "-" if value is None else percent(value)) for value in row]
        for row in section.rows
    ]
    return Table(section.title, section.explanation, section.columns, rows)


def _by_system(
    report: Report, title: str, explanation: str, columns: dict[str, Callable[[Figures], Rate | None]]
) -> Table:
    systems = report.systems
    shown = {label: pick for label, pick in columns.items() if any(map(pick, systems.values()))}
    rows = [
        [Cell(name), *(_cell(pick(figures)) for pick in shown.values())] for name, figures in systems.items()
    ]
    labels = ["System", *shown]
    if any(figures.seconds_per_sample for figures in systems.values()) and "EER" in shown:
        labels.append("ms per sample")
        for row, figures in zip(rows, systems.values(), strict=True):
            row.append(
                Cell(f"{1000 * figures.seconds_per_sample:.1f}" if figures.seconds_per_sample else "-")
            )
    return Table(title, explanation, labels, rows)


def _cell(rate: Rate | None) -> Cell:
    return (
        Cell("-")
        if rate is None
        else Cell(percent(rate.value), f"{percent(rate.low)} to {percent(rate.high)}")
    )
