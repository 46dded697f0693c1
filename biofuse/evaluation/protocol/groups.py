"""Sorts the probes into groups, by a manifest column or by the time since enrolment."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from natsort import natsorted

from biofuse.errors import InputError, suggestion
from biofuse.evaluation.protocol.manifest import Row
from biofuse.scoring.trials import Array

GAP = "gap"
BLANK = "(blank)"
MOST_GROUPS = 200
#: A column with more different numbers than this, such as an age, is cut at its quartiles.
_MOST_NUMBERS = 12
_GAP_DAYS = (0, 7, 30, 365)
_GAPS = ("0 days", "1-7 days", "8-30 days", "31-365 days", "over 365 days")


def probe_columns(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Each column's cell for each probe. An empty one is filled from the person's enrolment."""
    enrolments = defaultdict(list)
    for row in rows:
        if row.role == "enroll":
            enrolments[row.subject].append(row)
    probes = [(row, enrolments[row.subject]) for row in rows if row.role == "probe"]
    columns = {}
    for name in rows[0].details:
        cells = ([each.details[name] for each in (row, *own)] for row, own in probes)
        columns[name] = [next(filter(None, each), "") for each in cells]
    gaps = [_gap(row, own) for row, own in probes]
    return ({GAP: gaps} if any(gaps) else {}) | columns


def column_named(name: str, columns: Collection[str]) -> str | None:
    """Whatever its case and punctuation."""
    known = {_plain(column): column for column in columns}
    return known.get(_plain(name)) or known.get(_plain(name).replace("timegap", GAP))


def groups_by(name: str, columns: Mapping[str, Sequence[str]]) -> tuple[str, dict[str, Array]]:
    """The column that is meant and, for each of its groups in order, which probes belong to it."""
    if (column := column_named(name, columns)) is None:
        if column_named(name, [GAP]):
            raise InputError(
                "A breakdown by time gap needs dates: write the sessions as dates, such as 2024-03-01."
                " You can also break down by session, or by a column of your own."
            )
        hint = suggestion(name, columns) or f" There are: {', '.join(columns)}."
        raise InputError(f"There is no column {name!r} to break the figures down by.{hint}")
    cells = np.array([cell or BLANK for cell in _binned(columns[column])], dtype=object)
    labels = natsorted(set(cells), key=lambda label: (label == BLANK, label))
    if len(labels) > MOST_GROUPS:
        raise InputError(
            f"{name!r} has {len(labels)} different values; a breakdown takes {MOST_GROUPS} at most."
        )
    return column, {label: cells == label for label in labels}


def _gap(probe: Row, enrolments: Sequence[Row]) -> str:
    """To the nearest enrolment, in calendar days."""
    if probe.day is None:
        return ""
    days = [abs(probe.day // 1 - row.day // 1) for row in enrolments if row.day is not None]
    return _GAPS[bisect_left(_GAP_DAYS, min(days))] if days else ""


def _binned(cells: Sequence[str]) -> Sequence[str]:
    # A number with a leading zero is a name.
    if not all(re.fullmatch(r"|[+-]?(0|[1-9]\d*)([.,]\d+)?", cell) for cell in cells):
        return cells
    numbers = np.array([float(cell.replace(",", ".") or "nan") for cell in cells])
    if len(np.unique(numbers[~np.isnan(numbers)])) <= _MOST_NUMBERS:
        return cells
    quarters = np.searchsorted(np.nanquantile(numbers, [0.25, 0.5, 0.75]), numbers)
    labels = np.full(len(cells), "", dtype=object)
    for quarter in np.unique(quarters[~np.isnan(numbers)]):
        members = (quarters == quarter) & ~np.isnan(numbers)
        labels[members] = f"{numbers[members].min():.10g} to {numbers[members].max():.10g}"
    return list(labels)


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
