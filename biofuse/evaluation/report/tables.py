"""A report's tables, for the terminal, the page and the files alike."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from biofuse.evaluation.metrics.figures import FIXED_RATES, RANKS, SEARCH_RATES, Figures
from biofuse.evaluation.metrics.people import STAND_IN_RATE, errors_by_person
from biofuse.evaluation.metrics.resampling import Contrast, Rate
from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.report.model import Cell, Difference, Section
from biofuse.evaluation.systems.system import Roster

Label = TypeVar("Label")
Parts = TypeVar("Parts", bound=tuple[str, ...])
#: By group, then by system.
Groups: TypeAlias = Mapping[str, Mapping[str, Figures]]

#: More curves than this cannot be told apart.
MOST_CHARTED = 12
_WORST_PEOPLE = 6
#: So many fit one column of a paper that has two.
_COLUMNS_IN_A_PAPER = 5

_GFRR = {f"gfrr_at_fmr_{rate:g}": f"GFRR at FMR {100 * rate:g}%" for rate in FIXED_RATES}
_FNMR = {f"iso_fnmr_at_fmr_{rate:g}": f"FNMR at FMR {100 * rate:g}%" for rate in FIXED_RATES}
_RANKS = {f"rank_{rank}": f"Rank-{rank}" for rank in RANKS}
_PASSED = {f"stranger_fmr_at_fmr_{rate:g}": f"Strangers at FMR {100 * rate:g}%" for rate in FIXED_RATES}
_FNIR = {f"fnir_at_fpir_{rate:g}": f"FNIR at FPIR {100 * rate:g}%" for rate in SEARCH_RATES}
_AGREEMENT = {"kappa": "Kappa", "f1": "F1", "mcc": "MCC"}
HEADINGS = {
    "level": "Level",
    "eer": "EER",
    "stranger_eer": "Strangers' EER",
    "closed_set_eer": "Closed-set EER",
    "eer_sd": "SD over seeds",
    "auc": "AUC",
    **_GFRR,
    "fmr_at_threshold": "Impostors accepted",
    "gfrr_at_threshold": "Genuine rejected",
    "vetoed_genuine": "Genuine lost to the veto",
    **_RANKS,
    "tpir": "Named by identify",
    "fnir": "FNIR",
    "fpir": "Strangers named (FPIR)",
    **_FNIR,
    **_AGREEMENT,
    **_PASSED,
    "stranger_fmr_at_threshold": "Strangers accepted",
    "stranger_fpir": "Strangers named",
    "stranger_trials": "Strangers' trials",
    "failure_to_enrol": "Failure to enrol",
    "failure_to_acquire": "Failure to acquire",
    "iso_eer": "EER without failures",
    **_FNMR,
    "iso_fnmr_at_threshold": "FNMR at the threshold",
    "genuine_trials": "Genuine trials",
    "impostor_trials": "Impostor trials",
    "milliseconds": "ms per sample",
}
_COUNTS = ("genuine_trials", "impostor_trials", "stranger_trials")
_AT_THRESHOLD = ("fmr_at_threshold", "gfrr_at_threshold")


def percent(share: float) -> str:
    value = 100 * share
    if 10 <= abs(value) < 99 or abs(value) == 100:
        return f"{value:.1f}"
    return f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def texts(cell: Cell) -> tuple[str, str]:
    """A cell's value in %, and its interval if it has one."""
    if isinstance(cell, Rate):
        chance = ""
        if isinstance(cell, Contrast):
            chance = f", p {'at most' if cell.at_most else '='} {cell.p_value:.2g}"
        return percent(cell.value), f"{percent(cell.low)} to {percent(cell.high)}{chance}"
    return cell if isinstance(cell, str) else "-" if cell is None else percent(cell), ""


def summary(systems: Mapping[str, Figures], target_fmr: float) -> Section:
    title = f"Rates in %, at a target false-match rate of {100 * target_fmr:g}%"
    shown = ["level", "eer", "eer_sd", "stranger_eer", "closed_set_eer", "auc", "rank_1", *_AT_THRESHOLD]
    shown += ["stranger_fmr_at_threshold", "tpir", "failure_to_acquire", "milliseconds"]
    return _by_system(systems, title, "", shown)


def for_a_paper(
    figures: Mapping[Parts, Figures], corner: list[str], columns: Sequence[str] | None
) -> Section:
    """Unless they are chosen, the columns are a few in which no row has a gap."""
    if columns is None:
        rows = [cells for cells in map(_cells, figures.values()) if "eer" in cells]
        whole = [name for name in HEADINGS if rows and all(name in row for row in rows)]
        fnmr = [name for name in _FNMR if name in whole][:2][-1:]
        fails = any(each.failure_to_acquire and each.failure_to_acquire.value for each in figures.values())
        fair = any(each.stranger_trials == each.impostor_trials for each in figures.values())
        beside = "closed_set_eer" if fair else "stranger_eer"
        wanted = ["eer", beside, *fnmr, "rank_1", *["failure_to_acquire"] * fails]
        columns = [name for name in wanted if name in whole][: _COLUMNS_IN_A_PAPER - len(corner)]
    return _table(figures, corner, "Rates in %", "", dict.fromkeys(["level", *columns]))


def worst_people(system: str, tally: Tally, roster: Roster) -> dict[str, Section]:
    """The section of the people with the most errors, if anyone has any."""
    found = errors_by_person(tally, roster)
    total = sum(each.false_matches_as_probe for each in found)
    rows = []
    for name, tried, rejected, as_probe, as_reference, partner, shared in found[:_WORST_PEOPLE]:
        if (matches := as_probe + as_reference) or rejected:
            mostly = f"{partner} ({shared})" if matches else None
            rows.append([name, f"{rejected} of {tried}", f"{matches} of {total}", mostly])
    where = f"a false-match rate of {STAND_IN_RATE:.0%}" if tally.obstacle else "the threshold"
    section = Section(
        title=f"Who makes the errors of {system}, at {where}",
        explanation="A false match counts for both of its people. errors-by-person.csv has everyone.",
        columns=["Person", "Rejected", "False matches", "Mostly with"],
        rows=rows,
    )
    return {"errors_by_person": section} if rows else {}


def breakdown(column: str, groups: Groups) -> Section:
    shown = ["eer", "rank_1", *_AT_THRESHOLD, "tpir", "genuine_trials"]
    explanation = "Each group's probes are compared with everyone who enrolled."
    return _table(flattened(groups), ["System", column], f"Rates in %, by {column}", explanation, shown)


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
            ["level", "eer", "eer_sd", "auc", *_GFRR, *_AT_THRESHOLD, "vetoed_genuine", "milliseconds"],
        ),
        _by_system(
            {name: each for name, each in systems.items() if each.stranger_trials},
            "Strangers",
            "Strangers were not enrolled, so nothing was fitted on them. The closed-set figure has only"
            " enrolled people as impostors, and so does the FMR at which strangers pass.",
            ["closed_set_eer", *(name for name in HEADINGS if name.startswith("stranger_"))],
        ),
        _by_system(
            systems,
            "Identification",
            "Rank-k is how often the right person is among the first k. To name someone, identify also needs"
            " a score that reaches the threshold for this gallery. For FPIR, each probe searches with its own"
            " person removed; FNIR at an FPIR takes strangers, if there are any. Kappa, F1 and MCC are of the"
            " person who ranks first.",
            [*_RANKS, *_AGREEMENT, "tpir", "fpir", *_FNIR],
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
        " a real gain. differences.csv also corrects the p-values for their number.",
        columns=["System", *(f"Less {baseline}" for baseline in baselines)],
        rows=[[name, *(cells.get((name, baseline)) for baseline in baselines)] for name in systems],
    )


def comparison(system: str, baseline: str, contrasts: Mapping[str, Contrast]) -> Section:
    rows: list[list[Cell]] = [[HEADINGS[name], contrasts[name]] for name in HEADINGS if name in contrasts]
    return Section(title=f"{system} less {baseline}, in points", columns=["Figure", "Difference"], rows=rows)


def numbers(figures: Mapping[Label, Figures]) -> tuple[list[Label], list[str], list[list[float | str]]]:
    """Every figure unrounded: the rows' labels, the columns' names, and the rows."""
    rows = [_numbers(each) for each in figures.values()]
    columns = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    return list(figures), columns, [[row.get(name, math.nan) for name in columns] for row in rows]


def _numbers(figures: Figures) -> dict[str, float | str]:
    row: dict[str, float | str] = {"level": figures.level}
    for name, rate in figures.flat().items():
        row |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
        if name in figures.repeats:
            row[f"{name}_sd"] = statistics.stdev(figures.repeats[name])
    plain = {*_AGREEMENT, *_COUNTS, "seconds_per_sample"}
    return row | figures.model_dump(include=plain, exclude_none=True)


def _by_system(systems: Mapping[str, Figures], title: str, explanation: str, wanted: list[str]) -> Section:
    return _table({(name,): each for name, each in systems.items()}, ["System"], title, explanation, wanted)


def _table(
    figures: Mapping[Parts, Figures], corner: list[str], title: str, explanation: str, wanted: Iterable[str]
) -> Section:
    """Each row starts with its label's parts. A column that is empty throughout is left out."""
    cells = {label: _cells(each) for label, each in figures.items()}
    shown = [name for name in wanted if any(name in row for row in cells.values())]
    rows = [[*label, *map(row.get, shown)] for label, row in cells.items()]
    columns = [*corner, *(HEADINGS[name] for name in shown)]
    return Section(title=title, explanation=explanation, columns=columns, rows=rows)


def _cells(figures: Figures) -> dict[str, Cell]:
    cells: dict[str, Cell] = {**figures.flat(), **{name: str(getattr(figures, name)) for name in _COUNTS}}
    cells |= {name: f"{value:.3f}" for name in _AGREEMENT if (value := getattr(figures, name)) is not None}
    if figures.level:
        cells["level"] = figures.level
    if "eer" in figures.repeats:
        cells["eer_sd"] = statistics.stdev(figures.repeats["eer"])
    if figures.seconds_per_sample:
        cells["milliseconds"] = f"{1000 * figures.seconds_per_sample:.1f}"
    return cells
