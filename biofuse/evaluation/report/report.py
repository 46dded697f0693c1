"""All that an evaluation found. `report.json` is this model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from biofuse.errors import InputError, nearest_or_all
from biofuse.evaluation.metrics.curve import Curve
from biofuse.evaluation.metrics.figures import Estimates, Figures
from biofuse.evaluation.metrics.people import PersonErrors, errors_by_person, first_choices
from biofuse.evaluation.metrics.resampling import Bootstrap, Contrast
from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.protocol.groups import column_named
from biofuse.evaluation.report import formats, tables
from biofuse.evaluation.report.model import Difference, Failure, Procedure, ScoreMatrix, Section
from biofuse.evaluation.systems.system import UNFITTED, Roster
from biofuse.fusion.catalogue import DEFAULT, is_rule

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Measured(NamedTuple):
    """What lies behind one system's figures. `scores` is None where they were too many to hold."""

    tally: Tally
    estimates: Estimates
    scores: ScoreMatrix | None


class Report(Procedure, BaseModel):
    """The figures of an evaluation, with its scores, curves and charts. A notebook shows it as a table.

    Attributes:
        source: The name of the manifest or the file of scores.
        version: Of biofuse.
        target_fmr: The false-match rate that the threshold was set for.
        threshold: The score that `verify` then accepts.
        people: How many came to enrol.
        probes: How many attempts were compared with them.
        labels: Any of "cross-visit", "same-visit", "partly same-visit", "virtual people" and "simulated".
        notes: What to know before trusting the figures.
        systems: The figures of each modality, fusion rule and method, by level.
        best: For each level, the rule that did best on the training people.
        breakdowns: The figures again, by column, then group, then system.
        differences: Each system's EER against the best single modality's and the default fusion's.
        sections: Further tables, such as the attacks.
        failures: The samples that could not be used.
        charts: The files that the charts were written to.
        seed: Of the resampling, and of whatever learns by chance.
        repeats: How many seeds, counting up from that one, those systems ran under.
        settings: The `Config` under "config", and the options of the evaluation itself.
        models: Each modality's `model_id`.
        recipes: Each method, and each fusion rule of your own, with an estimator as its class and settings.
        libraries: The versions of Python and of the libraries that compute the figures.
    """

    source: str
    version: str
    target_fmr: float
    threshold: float
    people: int
    probes: int
    labels: list[str]
    notes: list[str]
    systems: dict[str, Figures]
    best: dict[str, str] = {}
    breakdowns: dict[str, dict[str, dict[str, Figures]]] = {}
    differences: list[Difference] = []
    sections: dict[str, Section] = {}
    failures: list[Failure] = []
    charts: list[str] = []
    _measured: Mapping[str, Measured] = {}
    _roster: Roster

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.model_dump() == other.model_dump()

    def __repr__(self) -> str:
        return f"<Report of {self.source!r}: {', '.join(map(repr, self.systems))}>"

    def _repr_html_(self) -> str:
        return formats.html("notebook", report=self, tables=self.main_tables())

    def to_frame(self, by: str | None = None) -> pd.DataFrame:
        """Give the figures with a row for each system, or for each system and group of the breakdown `by`.

        A rate such as `eer` is a share from 0 to 1, with its interval in `eer_low` and `eer_high` and, after
        repeats, its standard deviation between seeds in `eer_sd`. NaN is a figure that could not be measured.
        `level` is that of a fusion, and otherwise empty.
        """
        if by is None:
            names, columns, rows = tables.numbers(self.systems)
            return pd.DataFrame(rows, pd.Index(names, name="system"), columns)
        column, groups = self._groups(by)
        labels, columns, rows = tables.numbers(tables.flattened(groups))
        return pd.DataFrame(rows, pd.MultiIndex.from_tuples(labels, names=["system", column]), columns)

    def to_latex(self, by: str | None = None, columns: Sequence[str] | None = None, digits: int = 1) -> str:
        """Give a `tabular` for the `booktabs` package, with rates in % to so many `digits`.

        `by` and the `columns` are named as in `to_frame`, and the first has its interval. By default they are
        the EER, ISO's FNMR at a fixed FMR and rank 1, which fit one column of a paper that has two.
        """
        figures: Mapping[tuple[str, ...], Figures] = {(name,): each for name, each in self.systems.items()}
        corner, columns = ["System"], [columns] if isinstance(columns, str) else columns
        if by is not None:
            column, groups = self._groups(by)
            corner, figures = [*corner, column], dict(tables.flattened(groups).items())
        known = [name for name in tables.numbers(figures)[1] if name in tables.HEADINGS]
        for name in set(columns or ()).difference(known):
            raise InputError(f"The table can have no column {name!r}.{nearest_or_all(name, known)}")
        if digits not in range(10):
            raise InputError(f"digits must be a whole number from 0 to 9, not {digits!r}.")
        return formats.latex(tables.for_a_paper(figures, corner, columns), len(corner), digits)

    def errors_by_person(self, system: str) -> pd.DataFrame:
        """Give a row for each person, the most false matches of the `system` first.

        They are counted at its threshold or, if it has none, at a false-match rate of 1%. `mostly_with` is
        the other person in most of theirs, and `with_them` counts those.
        """
        tally = self._behind(system).tally
        if self._roster.groups is not None:
            raise InputError("These scores name no people.")
        errors = errors_by_person(tally, self._roster)
        return pd.DataFrame(errors, columns=PersonErrors._fields).set_index("person")

    def confusion(self, system: str) -> pd.DataFrame:
        """Count how many of each person's probes rank each column's person first, in this `system`.

        The last column, "", counts the probes with no score. Every probe must have met every person.
        """
        if not (tally := self._behind(system).tally).searched:
            raise InputError("A confusion matrix needs every probe to have met every person.")
        people = list(self._roster.people)
        counts = np.zeros((len(people), len(people) + 1), dtype=np.int32)
        np.add.at(counts, first_choices(tally, tally.probes.offered), 1)
        return pd.DataFrame(counts, pd.Index(people, name="person"), pd.Index([*people, ""], name="first"))

    def scores(self, system: str) -> ScoreMatrix:
        """Give the scores and decisions of every trial of one `system`, if they were few enough to hold.

        One that trains on the gallery has only strangers' scores as impostors', and all of them under a name
        such as "mlp, closed set". After repeats, these and the curves are the first seed's.
        """
        if (scores := self._behind(system).scores) is None:
            raise InputError(
                f"The {self.probes * self.people:,} scores were too many to hold. Use curve(), or the sample"
                " of them in scores.csv."
            )
        return scores

    def curve(self, system: str) -> Curve:
        """Give one `system`'s errors at every threshold, with its genuine and its impostor scores."""
        return self._behind(system).tally.curve()

    def compare(self, system: str, baseline: str, figure: str = "eer") -> Contrast:
        """Give a `system`'s `figure` less the `baseline`'s, with its 95% interval and a p-value.

        The figure is a rate's column in `to_frame`, such as "eer", "rank_1" or "gfrr_at_fmr_0.001".
        """
        ours, theirs = self._behind(system).estimates, self._behind(baseline).estimates
        if figure not in (shared := [name for name in ours if name in theirs]):
            raise InputError(f"The two share no figure {figure!r}.{nearest_or_all(figure, shared)}")
        return ours[figure].less(theirs[figure])

    def comparison(self, system: str, baseline: str) -> Section:
        """Give a table that compares each figure that the `system` and the `baseline` both have."""
        shared = self._behind(system).estimates.keys() & self._behind(baseline).estimates.keys()
        differences = {name: self.compare(system, baseline, name) for name in shared}
        return tables.comparison(system, baseline, differences)

    def plot(
        self, chart: str = "det", systems: str | Sequence[str] | None = None, by: str | None = None
    ) -> "Figure":
        """Give a matplotlib figure of these `systems`, or else of those that are `charted`.

        The `chart` is "det", "roc" or "cmc" for those curves, "fnir" for FNIR against FPIR, "scores" for
        their distributions, or "eer" for the equal error rates. Only that one can show a breakdown, `by`.
        """
        from biofuse.evaluation.report import charts

        names = [systems] if isinstance(systems, str) else systems or self.charted()
        tallies = {name: self._behind(name).tally for name in names}
        if chart not in charts.TITLES:
            raise InputError(f"There is no chart {chart!r}.{nearest_or_all(chart, list(charts.TITLES))}")
        if not names:
            raise InputError("No system has both genuine and impostor scores to draw.")
        if by is not None and chart != "eer":
            raise InputError("Only the chart 'eer' can be broken down by a column.")
        if chart == "eer":
            column, groups = ("", {"": self.systems}) if by is None else self._groups(by)
            return charts.equal_error_rates([name for name in names if name in self.systems], groups, column)
        if chart == "scores":
            return charts.distributions(tallies, self.threshold)
        if chart == "det":
            return charts.det(tallies, Bootstrap(*self._roster.persons(), self.seed))
        return {"roc": charts.roc, "cmc": charts.cmc, "fnir": charts.fnir}[chart](tallies)

    def charted(self) -> list[str]:
        """Name the systems that the charts show unless others are chosen: all, up to twelve.

        Of more, they are the modalities, their fusion and each level's `best` rule, then your own rules and
        the methods with the lowest EER.
        """
        eers = {name: figures.eer.value for name, figures in self.systems.items() if figures.eer}
        if DEFAULT in eers and self.systems[DEFAULT] == self.systems.get("fused"):
            del eers[DEFAULT]
        always, crowded = {*self.models, "fused", *self.best.values()}, len(eers) > tables.MOST_CHARTED
        rules = {name for name in eers if is_rule(name.removesuffix(UNFITTED))}
        kept = [name for name in eers if name in always or not (crowded and name in rules)]
        kept.sort(key=lambda name: (name not in always, eers[name]))
        return [name for name in eers if name in kept[: tables.MOST_CHARTED]]

    def main_tables(self) -> list[Section]:
        """Give the tables that the terminal and a notebook show: the summary, breakdowns and sections."""
        breakdowns = [tables.breakdown(column, groups) for column, groups in self.breakdowns.items()]
        return [tables.summary(self.systems, self.target_fmr), *breakdowns, *self.sections.values()]

    def all_notes(self) -> list[str]:
        """Give each note once, with the systems that it concerns unless that is all of them."""
        systems = defaultdict(list)
        for name, figures in self.systems.items():
            for note in figures.notes:
                systems[note].append(name)
        everyone = len(self.systems)
        said = [note if len(of) == everyone else f"{_some(of)}: {note}" for note, of in systems.items()]
        return self.notes + said

    def _behind(self, system: str) -> Measured:
        if system not in self.systems and system not in self._measured:
            raise InputError(f"There is no system {system!r}.{nearest_or_all(system, list(self.systems))}")
        if system not in self._measured:
            raise InputError("A report that was read from JSON has no scores. Evaluate its scores.csv.")
        return self._measured[system]

    def _groups(self, by: str) -> tuple[str, tables.Groups]:
        if (column := column_named(by, self.breakdowns)) is None:
            raise InputError(f"The figures were not broken down by {by!r}. Pass by={by!r} to evaluate().")
        return column, self.breakdowns[column]


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 6 else f"{', '.join(names[:3])} and {len(names) - 3} more"
