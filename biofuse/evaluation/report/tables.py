"""A report's tables, for the terminal, the page and the files alike."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from biofuse.evaluation.metrics.figures import FIXED_RATES, RANKS, Figures
from biofuse.evaluation.metrics.resampling import Contrast, Rate
from biofuse.evaluation.report.model import Cell, Difference, Section

Label = TypeVar("Label")
Parts = TypeVar("Parts", bound=tuple[str, ...])
#: By group, then by system.
Groups: TypeAlias = Mapping[str, Mapping[str, Figures]]

#: More curves than this cannot be told apart.
MOST_CHARTED = 16

_GFRR = {f"gfrr_at_fmr_{rate:g}": f"GFRR at FMR {100 * rate:g}%" for rate in FIXED_RATES}
_FNMR = {f"iso_fnmr_at_fmr_{rate:g}": f"FNMR at FMR {100 * rate:g}%" for rate in FIXED_RATES}
_RANKS = {f"rank_{rank}": f"Rank-{rank}" for rank in RANKS}
HEADINGS = {
    "eer": "EER",
    "eer_sd": "SD over seeds",
    "auc": "AUC",
    **_GFRR,
    "fmr_at_threshold": "Impostors accepted",
    "gfrr_at_threshold": "Genuine rejected",
    "vetoed_genuine": "Genuine lost to the veto",
    **_RANKS,
    "tpir": "Named by identify",
    "fpir": "Strangers named (FPIR)",
    "failure_to_enrol": "Failure to enrol",
    "failure_to_acquire": "Failure to acquire",
    "iso_eer": "EER without failures",
    **_FNMR,
    "iso_fnmr_at_threshold": "FNMR at the threshold",
    "genuine_trials": "Genuine trials",
    "milliseconds": "ms per sample",
}
_AT_THRESHOLD = ("fmr_at_threshold", "gfrr_at_threshold")


def percent(share: float) -> str:
    value = 100 * share
    if 10 <= abs(value) < 99 or abs(value) == 100:
        return f"{value:.1f}"
    return f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def texts(cell: Cell) -> tuple[str, str]:
    """A cell's value in %, and its interval if it has one."""
    if isinstance(cell, Rate):
        chance = f", p = {cell.p_value:.2g}" if isinstance(cell, Contrast) else ""
        return percent(cell.value), f"{percent(cell.low)} to {percent(cell.high)}{chance}"
    return cell if isinstance(cell, str) else "-" if cell is None else percent(cell), ""


def summary(systems: Mapping[str, Figures], target_fmr: float) -> Section:
    title = f"Rates in %, at a target false-match rate of {100 * target_fmr:g}%"
    shown = ["eer", "eer_sd", "auc", "rank_1", *_AT_THRESHOLD, "tpir", "failure_to_acquire", "milliseconds"]
    return _by_system(systems, title, "", shown)


def breakdown(column: str, groups: Groups) -> Section:
    return _table(
        flattened(groups),
        ["System", column],
        f"Rates in %, by {column}",
        "Each group's probes are compared with everyone who enrolled.",
        ["eer", "rank_1", *_AT_THRESHOLD, "tpir", "genuine_trials"],
    )


def flattened(groups: Groups) -> dict[tuple[str, str], Figures]:
    """By system and group."""
    names = dict.fromkeys(name for systems in groups.values() for name in systems)
    return {(name, group): systems[name] for name in names for group, systems in groups.items()}


def details(systems: Mapping[str, Figures], target_fmr: float) -> list[Section]:
    return [
        _by_system(
            systems,
            "Verification",
            "FMR is the share of impostor comparisons that match. GFRR is the share of genuine attempts that"
            " fail, by a low score or an unusable sample, and EER is where the two meet. “Accepted” and"
            f" “rejected” are at the threshold that biofuse sets for a target of {100 * target_fmr:g}%.",
            ["eer", "eer_sd", "auc", *_GFRR, *_AT_THRESHOLD, "vetoed_genuine", "milliseconds"],
        ),
        _by_system(
            systems,
            "Identification",
            "Rank-k is how often the right person is among the first k. To name someone, identify also needs"
            " a score that reaches the threshold for this gallery. For FPIR, each probe searches with its own"
            " person removed.",
            [*_RANKS, "tpir", "fpir"],
        ),
        _by_system(
            systems,
            "Failures, and the rates without them",
            "FNMR, as ISO/IEC 19795-1 defines it, leaves out the attempts that gave no score.",
            ["failure_to_enrol", "failure_to_acquire", "iso_eer", *_FNMR, "iso_fnmr_at_threshold"],
        ),
    ]


def differences(found: Sequence[Difference]) -> Section:
    cells = {(each.system, each.baseline): each.eer for each in found}
    systems, baselines = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return Section(
        title="Differences in EER",
        explanation="In points, on the same trials and draws of people. An interval wholly below zero is"
        " a real gain. The p-values are not corrected for the number of comparisons.",
        columns=["System", *(f"Less {baseline}" for baseline in baselines)],
        rows=[[name, *(cells.get((name, baseline)) for baseline in baselines)] for name in systems],
    )


def comparison(system: str, baseline: str, contrasts: Mapping[str, Contrast]) -> Section:
    return Section(
        title=f"{system} less {baseline}, in points",
        explanation="",
        columns=["Figure", "Difference"],
        rows=[[heading, contrasts[name]] for name, heading in HEADINGS.items() if name in contrasts],
    )


def numbers(figures: Mapping[Label, Figures]) -> tuple[list[Label], list[str], list[list[float]]]:
    """Every figure unrounded: the rows' labels, the columns' names, and the rows."""
    rows = [_numbers(each) for each in figures.values()]
    columns = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    return list(figures), columns, [[row.get(name, math.nan) for name in columns] for row in rows]


def _numbers(figures: Figures) -> dict[str, float]:
    row: dict[str, float] = {}
    for name, rate in figures.flat().items():
        row |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
        if name in figures.repeats:
            row[f"{name}_sd"] = statistics.stdev(figures.repeats[name])
    if figures.seconds_per_sample is not None:
        row["seconds_per_sample"] = figures.seconds_per_sample
    return row | {"genuine_trials": figures.genuine_trials, "impostor_trials": figures.impostor_trials}


def _by_system(systems: Mapping[str, Figures], title: str, explanation: str, wanted: list[str]) -> Section:
    return _table({(name,): each for name, each in systems.items()}, ["System"], title, explanation, wanted)


def _table(
    figures: Mapping[Parts, Figures], corner: list[str], title: str, explanation: str, wanted: Iterable[str]
) -> Section:
    """Each row starts with its label's parts. A column that is empty throughout is left out."""
    cells = {label: _cells(each) for label, each in figures.items()}
    shown = [name for name in wanted if any(name in row for row in cells.values())]
    return Section(
        title=title,
        explanation=explanation,
        columns=[*corner, *(HEADINGS[name] for name in shown)],
        rows=[[*label, *map(row.get, shown)] for label, row in cells.items()],
    )


def _cells(figures: Figures) -> dict[str, Cell]:
    cells: dict[str, Cell] = {**figures.flat(), "genuine_trials": str(figures.genuine_trials)}
    if "eer" in figures.repeats:
        cells["eer_sd"] = statistics.stdev(figures.repeats["eer"])
    if figures.seconds_per_sample:
        cells["milliseconds"] = f"{1000 * figures.seconds_per_sample:.1f}"
    return cells
