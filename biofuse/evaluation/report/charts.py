"""The report's charts. Every legend stands beside its axes, where it can cover no curve."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biofuse.errors import InputError
from biofuse.evaluation.metrics.curve import Curve
from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.report.tables import Groups
from biofuse.io.text import printable
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.trials import Array

TITLES = {
    "det": "Detection error trade-off (DET)",
    "roc": "Receiver operating characteristic (ROC)",
    "cmc": "Cumulative match characteristic (CMC)",
    "eer": "Equal error rates, with 95% intervals",
    "scores": "Score distributions",
}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "biofuse",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
    "legend.fontsize": 9,
}
#: Without a date, the same evaluation writes the same files.
_METADATA = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",), "png": ()}
#: Okabe and Ito's, which colour-blind readers can tell apart, with grey for their faint yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"
#: In inches.
_AXES_WIDTH, _AXES_HEIGHT, _MARGIN = 4.2, 3.5, 0.1
_DET_TICKS = np.array([1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])
_LABEL_WIDTH = 44


class Chart(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return picture(self, "png")


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks is still whole in the SVG, which leaves fonts to its viewer.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@_styled()
def picture(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, metadata=dict.fromkeys(_METADATA[kind]))
    return file.getvalue()


@_styled()
def det(tallies: Mapping[str, Tally]) -> Figure:
    axes, curves = _axes("False-match rate, %", "False reject rate (GFRR), %"), _curves(tallies)
    lines = [
        axes.plot(*map(_deviate, _corners(curve)), **_line(at))[0] for at, curve in enumerate(curves.values())
    ]
    ticks, labels = _deviate(_DET_TICKS), [f"{100 * rate:g}" for rate in _DET_TICKS]
    axes.plot(ticks, ticks, ":", color="grey", linewidth=0.8)
    axes.set(xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels)
    axes.set(xlim=_deviate(np.array([_lowest_rate(curves), 0.6])), ylim=ticks[[2, -1]])
    _legend(
        axes, lines, [_label(name, "" if curve.eer else " (no errors)") for name, curve in curves.items()]
    )
    return _fitted(axes)


@_styled()
def roc(tallies: Mapping[str, Tally]) -> Figure:
    axes, curves = _axes("False-match rate, %", "Genuine attempts accepted, %"), _curves(tallies)
    lines = [
        axes.plot(100 * np.maximum(fmr, 1e-12), 100 * (1 - fnmr), **_line(at))[0]
        for at, (fmr, fnmr) in enumerate(map(_corners, curves.values()))
    ]
    lowest = _lowest_rate(curves)
    worst = max(curve.fnmr_at(lowest) for curve in curves.values())
    axes.set(xscale="log", xlim=(100 * lowest, 100), ylim=(max(0, 95 - 100 * worst), 100 + 2 * worst + 0.1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    _legend(axes, lines, [_label(name, f" (AUC {curve.auc:.3f})") for name, curve in curves.items()])
    return _fitted(axes)


@_styled()
def cmc(tallies: Mapping[str, Tally]) -> Figure:
    axes, ranks, lines = _axes("Rank", "Right person found, %"), np.arange(1, 21), {}
    for at, (name, tally) in enumerate(tallies.items()):
        if tally.searched and len(own := tally.probes.rank[tally.probes.truth >= 0]):
            found = 100 * (own[:, None] <= ranks).mean(axis=0)
            lines[name] = axes.plot(ranks, found, marker=".", **_line(at))[0]
    if not lines:
        raise InputError("Ranks need every probe to have met every person.")
    axes.set(xticks=[1, 5, 10, 15, 20], ylim=(None, 100.5))
    _legend(axes, list(lines.values()), list(map(_label, lines)))
    return _fitted(axes)


@_styled()
def equal_error_rates(names: Sequence[str], groups: Groups, column: str) -> Figure:
    """A row for each system or, in a breakdown, for each group."""
    rows = list(map(_label, groups if column else names))
    axes, marks = _axes("Equal error rate, %", _label(column)), []
    for at, name in enumerate(names):
        rates = [systems[name].eer for systems in groups.values()]
        low, value, high = 100 * np.array([(r.low, r.value, r.high) if r else [np.nan] * 3 for r in rates]).T
        places = np.arange(len(rows)) + 0.7 * ((at + 0.5) / len(names) - 0.5) if column else np.array([at])
        colour, marker = _line(at)["color"], _MARKERS[at // len(_COLOURS) % len(_MARKERS)]
        axes.hlines(places, low, high, color=colour)
        marks += axes.plot(value, places, marker, color=colour, markersize=4, clip_on=False)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(visible=False, axis="y")
    if column:
        _legend(axes, marks, list(map(_label, names)))
    lines = max(row.count("\n") + 1 for row in rows)
    return _fitted(axes, len(rows) * max(0.15 + 0.15 * lines, 0.11 * len(names) if column else 0))


@_styled()
def distributions(tallies: Mapping[str, Tally], threshold: float) -> Figure:
    """A panel for each system, since their scales differ."""
    curves = _curves(tallies)
    across = min(len(curves), 2 if len(curves) == 4 else 3)
    down = -(-len(curves) // across)
    figure = Chart(figsize=(max(5.2, 3.6 * across), 0.4 + max(3.6, 2.6 * down)), layout="constrained")
    handles: dict[str, Artist] = {}
    for at, (name, curve) in enumerate(curves.items(), start=1):
        unit = "Score, -10 log10(FMR)" if tallies[name].calibrated else "Score"
        axes = figure.add_subplot(down, across, at, xlabel=unit, ylabel="Share of trials, %")
        axes.set_title(_label(name), fontsize=9)
        both = np.append(curve.genuine, curve.impostor).astype(float)
        edges = np.histogram_bin_edges(both[np.isfinite(both)], 50)
        for label, scores, weights, colour in (
            ("impostor", curve.impostor, curve.weights, _COLOURS[1]),
            ("genuine", curve.genuine, np.ones(len(curve.genuine)), _COLOURS[0]),
        ):
            counts = np.histogram(scores, edges, weights=weights.astype(float))[0]
            shares = 100 * counts / max(counts.sum(), 1)
            handles[label] = axes.stairs(shares, edges, fill=True, alpha=0.6, color=colour)
        if tallies[name].calibrated and not tallies[name].obstacle:
            handles["threshold"] = axes.axvline(threshold, color="black", linestyle="--", linewidth=1)
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=len(handles))
    return figure


def _curves(tallies: Mapping[str, Tally]) -> dict[str, Curve]:
    if not tallies:
        raise InputError("No system has both genuine and impostor scores to draw.")
    return {name: tally.curve() for name, tally in tallies.items()}


def _corners(curve: Curve) -> tuple[Array, Array]:
    """The whole curve, as false-match rates and misses. Tied scores make a slope, not a step."""
    just_above = np.nextafter(curve.thresholds, np.inf)
    fmr, fnmr = curve.at(np.column_stack([curve.thresholds, just_above]).ravel())
    return np.append(1, fmr), np.append(fnmr[0], fnmr)


def _lowest_rate(curves: Mapping[str, Curve]) -> float:
    """As low as the trials reach, within the chart's scale."""
    trials = max(float(curve.weights.sum()) for curve in curves.values())
    return float(np.clip(1 / trials, _DET_TICKS[0], 0.01))


def _deviate(rates: Array) -> Array:
    return -evidence_of(np.clip(rates, 1e-7, 1 - 1e-7))


def _line(at: int) -> dict[str, Any]:
    lap, colour = divmod(at, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _DASHES[lap % len(_DASHES)], "linewidth": 1.4}


def _label(name: str, remark: str = "") -> str:
    return textwrap.fill(printable(name, 3 * _LABEL_WIDTH) + remark, _LABEL_WIDTH, break_on_hyphens=False)


def _axes(across: str, up: str) -> Axes:
    return Chart().add_axes((0, 0, 1, 1), xlabel=across, ylabel=up)


def _legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    legend = axes.legend(
        handles, ["."] * len(names), loc="upper left", bbox_to_anchor=(1.03, 1), handlelength=2.6
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # afterwards, or a name that starts with an underscore would be left out


def _fitted(axes: Axes, height: float = _AXES_HEIGHT) -> Figure:
    """Grows the figure around axes of a fixed size, so that no number or length of names squeezes them."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_size_inches(_AXES_WIDTH, height)
    whole = figure.get_tightbbox().padded(_MARGIN)
    figure.set_size_inches(whole.width, whole.height)
    corner = -whole.x0 / whole.width, -whole.y0 / whole.height
    axes.set_position((*corner, _AXES_WIDTH / whole.width, height / whole.height))
    return figure
