"""A report's tables, for the terminal and the page alike."""

from collections.abc import Callable

from biofuse.evaluation.metrics.figures import FIXED_RATES, RANKS, Figures, Rate
from biofuse.evaluation.report.model import Cell, Report, Section

_COLUMNS: dict[str, Callable[[Figures], Cell]] = {
    "EER": lambda f: f.eer,
    "FMR reached": lambda f: f.fmr_at_threshold,
    "FNMR reached": lambda f: f.fnmr_at_threshold,
    "Genuine lost to the veto": lambda f: f.vetoed_genuine,
    "FPIR": lambda f: f.fpir,
    "FNIR": lambda f: f.fnir,
    "Failure to enrol": lambda f: f.failure_to_enrol,
    "Failure to acquire": lambda f: f.failure_to_acquire,
    "ms per sample": lambda f: f"{1000 * f.seconds_per_sample:.1f}" if f.seconds_per_sample else None,
}


def percent(share: float) -> str:
    value = 100 * share
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def texts(cell: Cell) -> tuple[str, str]:
    """A cell's value in %, and its interval if it has one."""
    if isinstance(cell, Rate):
        return percent(cell.value), f"{percent(cell.low)} to {percent(cell.high)}"
    return cell if isinstance(cell, str) else "-" if cell is None else percent(cell), ""


def summary(report: Report) -> Section:
    title = f"Rates in %, at a target false-match rate of {100 * report.target_fmr:g}%"
    columns = ["EER", "Rank-1", "FMR reached", "FNMR reached", "Failure to acquire", "ms per sample"]
    return _by_system(report, title, "", columns)


def standard_tables(report: Report) -> list[Section]:
    at_rates = [f"FNMR at FMR {100 * rate:g}%" for rate in FIXED_RATES]
    tables = [
        _by_system(
            report,
            "Verification",
            "FMR is the share of impostor comparisons that match, FNMR the share of genuine ones that do"
            " not, and EER where the two meet. A genuine trial that could not be scored counts as a miss."
            f" “Reached” is at the threshold that biofuse sets for a target of {100 * report.target_fmr:g}%.",
            ["EER", *at_rates, "FMR reached", "FNMR reached", "Genuine lost to the veto", "ms per sample"],
        ),
        _by_system(
            report,
            "Identification and failures",
            "Rank-k is how often the right person is among the first k. At the threshold for this gallery,"
            " FPIR is how often a stranger is named (each probe searches with its own person removed),"
            " and FNIR how often an enrolled person is not.",
            [*(f"Rank-{rank}" for rank in RANKS), "FPIR", "FNIR", "Failure to enrol", "Failure to acquire"],
        ),
    ]
    if found := {(each.system, each.baseline): each.eer for each in report.differences}:
        systems, baselines = (list(dict.fromkeys(names)) for names in zip(*found, strict=True))
        differences = Section(
            title="Differences in EER",
            explanation="In points, on the same trials and draws of people. An interval wholly below zero is"
            " a real gain.",
            columns=["System", *(f"Less {baseline}" for baseline in baselines)],
            rows=[[name, *(found.get((name, baseline)) for baseline in baselines)] for name in systems],
        )
        tables.append(differences)
    return tables


def _by_system(report: Report, title: str, explanation: str, columns: list[str]) -> Section:
    cells = {
        name: {label: pick(figures) for label, pick in _COLUMNS.items()}
        | {f"FNMR at FMR {100 * float(rate):g}%": cell for rate, cell in figures.fnmr_at_fmr.items()}
        | {f"Rank-{rank}": cell for rank, cell in figures.rank.items()}
        for name, figures in report.systems.items()
    }
    shown = [label for label in columns if any(row.get(label) for row in cells.values())]
    rows = [[name, *map(row.get, shown)] for name, row in cells.items()]
    return Section(title=title, explanation=explanation, columns=["System", *shown], rows=rows)
