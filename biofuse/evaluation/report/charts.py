"""The report's charts. Every legend stands beside its axes, where it can cover no curve."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from biofuse.errors import InputError
from biofuse.evaluation.metrics.curve import Curve
from biofuse.evaluation.metrics.figures import band
from biofuse.evaluation.metrics.resampling import Bootstrap
from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.report.tables import Groups
from biofuse.io.text import printable
from biofuse.scoring.evidence import evidence_of, rate_of
from biofuse.scoring.trials import Array

TITLES = {
    "det": "Detection error trade-off (DET), with 95% bands",
    "roc": "Receiver operating characteristic (ROC)",
    "cmc": "Cumulative match characteristic (CMC)",
    "fnir": "Open-set identification (FNIR against FPIR)",
    "eer": "Equal error rates, with 95% intervals",
    "scores": "Score distributions",
}
#: matplotlib takes these from its global settings alone. Publishers refuse its default fonts, of Type 3.
_FILE_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "biofuse", "pdf.fonttype": 42}
_WRITING = Lock()
#: Without a date, the same evaluation writes the same files.
_METADATA = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",), "png": ()}
#: Okabe and Ito's, which colour-blind readers can tell apart, with grey for their faint yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c")
#: No two lines share both their dashes and their marker, so a print in grey tells them apart too.
_DASHES = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.5, 1, 1.5)),
    (0, (9, 2)),
    (0, (4, 1, 1, 1, 1, 1)),
    (0, (2, 3)),
)
_MARKERS = "os^DvP<X>*hp"
#: In inches.
_AXES_WIDTH, _AXES_HEIGHT, _MARGIN = 4.2, 3.5, 0.1
_DET_TICKS = np.array([1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])
_LABEL_WIDTH = 44
_BAND_POINTS = 40


class Chart(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return picture(self, "png")


def picture(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with _WRITING:  # rc_context would also undo whatever another thread has set meanwhile
        before = {name: matplotlib.rcParams[name] for name in _FILE_SETTINGS if name.startswith(kind)}
        matplotlib.rcParams.update({name: _FILE_SETTINGS[name] for name in before})
        try:
            figure.savefig(file, format=kind, metadata=dict.fromkeys(_METADATA[kind]))
        finally:
            matplotlib.rcParams.update(before)
    return file.getvalue()


def det(tallies: Mapping[str, Tally], bootstrap: Bootstrap) -> Figure:
    axes, curves = _axes("False-match rate, %", "False reject rate (GFRR), %"), _curves(tallies)
    lines, span = [], _deviate(np.array([_lowest_rate(curves), 0.6]))
    across, shade = np.linspace(span[0], span[1], _BAND_POINTS), 0.6 / (2 + len(curves))
    for at, (name, curve) in enumerate(curves.items()):
        fmr, misses = map(_deviate, _corners(curve))
        lines += axes.plot(fmr, misses, **_marked(at, fmr, span))
        ends = np.array([(each.low, each.high) for each in band(tallies[name], bootstrap, rate_of(-across))])
        axes.fill_between(across, *_deviate(ends.T), color=_line(at)["color"], alpha=shade, linewidth=0)
    ticks, labels = _deviate(_DET_TICKS), [f"{100 * rate:g}" for rate in _DET_TICKS]
    axes.plot(ticks, ticks, color="#b0b0b0", linewidth=0.6)
    axes.set(xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels)
    axes.set(xlim=span, ylim=ticks[[2, -1]])
    names = [_label(name, "" if curve.eer else " (no errors)") for name, curve in curves.items()]
    _legend(axes, lines, names)
    return _fitted(axes)


def fnir(tallies: Mapping[str, Tally]) -> Figure:
    axes, curves = _axes("Strangers named (FPIR), %", "Enrolled people missed (FNIR), %"), {}
    for name, tally in _searched(tallies).items():
        found, best = tally.searches()
        remark = "" if tally.with_strangers else " (own person left out)"
        curves[_label(name, remark)] = Curve(found[tally.probes.truth >= 0], best)
    lines = _on_log_rates(axes, list(map(_corners, curves.values())), _lowest_rate(curves))
    _legend(axes, lines, list(curves))
    axes.set(ylim=(-1, 101))
    return _fitted(axes)


def roc(tallies: Mapping[str, Tally]) -> Figure:
    axes, curves = _axes("False-match rate, %", "Genuine attempts accepted, %"), _curves(tallies)
    lowest = _lowest_rate(curves)
    lines = _on_log_rates(axes, [(fmr, 1 - fnmr) for fmr, fnmr in map(_corners, curves.values())], lowest)
    worst = max(curve.fnmr_at(lowest) for curve in curves.values())
    axes.set(ylim=(max(0, 95 - 100 * worst), 100 + 2 * worst + 0.1))
    _legend(axes, lines, [_label(name, f" (AUC {curve.auc:.3f})") for name, curve in curves.items()])
    return _fitted(axes)


def cmc(tallies: Mapping[str, Tally]) -> Figure:
    axes, ranks, lines = _axes("Rank", "Right person found, %"), np.arange(1, 21), {}
    for at, (name, tally) in enumerate(_searched(tallies).items()):
        found = 100 * (tally.probes.rank[tally.probes.truth >= 0, None] <= ranks).mean(axis=0)
        lines[name] = axes.plot(ranks, found, markevery=(at % 4, 4), **_line(at))[0]
    axes.set(xticks=[1, 5, 10, 15, 20], ylim=(None, 100.5))
    _legend(axes, list(lines.values()), list(map(_label, lines)))
    return _fitted(axes)


def equal_error_rates(names: Sequence[str], groups: Groups, column: str) -> Figure:
    """A row for each system or, in a breakdown, for each group."""
    rows = list(map(_label, groups if column else names))
    axes, marks = _axes("Equal error rate, %", _label(column)), []
    for at, name in enumerate(names):
        rates = [systems[name].eer for systems in groups.values()]
        low, value, high = 100 * np.array([(r.low, r.value, r.high) if r else [np.nan] * 3 for r in rates]).T
        places = np.arange(len(rows)) + 0.7 * ((at + 0.5) / len(names) - 0.5) if column else np.array([at])
        colour, marker = _line(at)["color"], _line(at)["marker"]
        axes.hlines(places, low, high, color=colour)
        marks += axes.plot(value, places, marker, color=colour, markersize=4, clip_on=False)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(visible=False, axis="y")
    if column:
        _legend(axes, marks, list(map(_label, names)))
    lines = max(row.count("\n") + 1 for row in rows)
    return _fitted(axes, len(rows) * max(0.15 + 0.15 * lines, 0.11 * len(names) if column else 0))


def distributions(tallies: Mapping[str, Tally], threshold: float) -> Figure:
    """A panel for each system, since their scales differ."""
    curves = _curves(tallies)
    across = min(len(curves), 2 if len(curves) == 4 else 3)
    down = -(-len(curves) // across)
    figure = Chart(figsize=(max(5.2, 3.6 * across), 0.4 + max(3.6, 2.6 * down)), layout="constrained")
    handles: dict[str, Artist] = {}
    for at, (name, curve) in enumerate(curves.items(), start=1):
        unit = "Score, -10 log10(FMR)" if tallies[name].calibrated else "Score"
        axes = _styled(figure.add_subplot(down, across, at, xlabel=unit, ylabel="Share of trials, %"))
        axes.set_title(_label(name), fontsize=9)
        both = np.append(curve.genuine, curve.impostor).astype(float)
        edges = np.histogram_bin_edges(both[np.isfinite(both)], 50)
        for label, scores, weights, look in (
            ("impostor", curve.impostor, curve.weights, {"color": _COLOURS[1], "fill": True, "alpha": 0.5}),
            ("genuine", curve.genuine, np.ones(len(curve.genuine)), {"color": _COLOURS[0], "linewidth": 1.4}),
        ):
            counts = np.histogram(scores, edges, weights=weights.astype(float))[0]
            handles[label] = axes.stairs(100 * counts / max(counts.sum(), 1), edges, **cast(Any, look))
        if tallies[name].calibrated and not tallies[name].obstacle:
            handles["threshold"] = axes.axvline(threshold, color="black", linestyle="--", linewidth=1)
    labels, marks = list(handles), list(handles.values())
    figure.legend(marks, labels, loc="outside lower center", ncols=len(handles), frameon=False)
    return _as_plain_text(figure)


def _curves(tallies: Mapping[str, Tally]) -> dict[str, Curve]:
    return {name: tally.curve() for name, tally in tallies.items()}


def _searched(tallies: Mapping[str, Tally]) -> dict[str, Tally]:
    found = {name: each for name, each in tallies.items() if each.searched and each.probes.truth.max() >= 0}
    if not found:
        raise InputError("Identification needs every probe to have met every person.")
    return found


def _on_log_rates(axes: Axes, curves: Sequence[tuple[Array, Array]], lowest: float) -> list[Artist]:
    lines: list[Artist] = []
    for at, (across, up) in enumerate(curves):
        rates = np.maximum(across, 1e-12)
        lines += axes.plot(100 * rates, 100 * up, **_marked(at, np.log(rates), np.log([lowest, 1])))
    axes.set(xscale="log", xlim=(100 * lowest, 100))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    return lines


def _marked(at: int, places: Array, span: Array) -> dict[str, Any]:
    """A line with five markers, spread over the `span` of its falling `places`, apart from the others'."""
    wanted = np.interp(np.arange(5) + (0.2 + 0.37 * at) % 1, (0, 5), span)
    return _line(at) | {"markevery": np.searchsorted(-places, -wanted).clip(0, len(places) - 1).tolist()}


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
    styles = {"color": _COLOURS, "linestyle": _DASHES, "marker": _MARKERS}
    return {name: each[at % len(each)] for name, each in styles.items()} | {"linewidth": 1.3, "markersize": 4}


def _label(name: str, remark: str = "") -> str:
    return textwrap.fill(printable(name, 3 * _LABEL_WIDTH) + remark, _LABEL_WIDTH, break_on_hyphens=False)


def _axes(across: str, up: str) -> Axes:
    return _styled(Chart().add_axes((0, 0, 1, 1), xlabel=across, ylabel=up))


def _styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(color="#e4e7eb")
    return axes


def _as_plain_text(figure: Figure) -> Figure:
    """A name between dollar signs is no formula, and one in any script stays whole in the SVG."""
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():  # or each letter that the font lacks is a warning
            text.set_fontfamily([*text.get_fontfamily(), "Last Resort High-Efficiency"])
    return figure


def _legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    legend = axes.legend(
        handles,
        ["."] * len(names),
        loc="upper left",
        bbox_to_anchor=(1.03, 1),
        handlelength=3.6,
        frameon=False,
        fontsize=9,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # afterwards, or a name that starts with an underscore would be left out


def _fitted(axes: Axes, height: float = _AXES_HEIGHT) -> Figure:
    """Grows the figure around axes of a fixed size, so that no number or length of names squeezes them."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_size_inches(_AXES_WIDTH, height)
    whole = _as_plain_text(figure).get_tightbbox().padded(_MARGIN)
    figure.set_size_inches(whole.width, whole.height)
    corner = -whole.x0 / whole.width, -whole.y0 / whole.height
    axes.set_position((*corner, _AXES_WIDTH / whole.width, height / whole.height))
    return figure
