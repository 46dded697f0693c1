"""The report's charts, as SVG text."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biofuse.evaluation.metrics.figures import Measured
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.trials import Array

#: More curves than this cannot be told apart.
MOST_SYSTEMS = 8
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "biofuse",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
}
_DET_TICKS = np.array([1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8])


def draw_charts(measured: Mapping[str, Measured], threshold: float) -> list[tuple[str, str]]:
    """Each chart's title and picture."""
    with matplotlib.rc_context(_STYLE):
        return [(title, _svg(axes)) for title, axes in _charts(measured, threshold)]


def _charts(measured: Mapping[str, Measured], threshold: float) -> Iterator[tuple[str, Axes]]:
    if measured:
        yield "Detection error trade-off (DET)", _det(measured)
    if ranked := {name: each for name, each in measured.items() if len(each.ranks)}:
        yield "Cumulative match characteristic (CMC)", _cmc(ranked)
    for name, each in measured.items():
        yield f"Score distributions: {name}", _distributions(each, threshold)


def _det(measured: Mapping[str, Measured]) -> Axes:
    def deviate(rates: Array) -> Array:
        return -evidence_of(np.clip(rates, 1e-6, 1 - 1e-6))

    axes = _axes("False-match rate, %", "False non-match rate, %")
    lines = [
        axes.step(deviate(np.append(1, fmr)), deviate(np.append(fnmr[0], fnmr)), where="pre")[0]
        for fmr, fnmr in ((each.curve.fmr, each.curve.fnmr) for each in measured.values() if each.curve)
    ]
    ticks, labels = deviate(_DET_TICKS), [f"{100 * rate:g}" for rate in _DET_TICKS]
    axes.plot(ticks, ticks, ":", color="grey", linewidth=0.8)
    axes.set(xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels)
    axes.set(xlim=ticks[[0, -2]], ylim=ticks[[1, -1]])
    names = [name if each.eer else f"{name} (no errors)" for name, each in measured.items()]
    axes.legend(lines, names, loc="upper right")
    return axes


def _cmc(measured: Mapping[str, Measured]) -> Axes:
    axes = _axes("Rank", "Right person found, %")
    ranks = np.arange(1, 21)
    lines = [
        axes.plot(ranks, 100 * (each.ranks[:, None] <= ranks).mean(axis=0), ".-")[0]
        for each in measured.values()
    ]
    axes.set(xticks=[1, 5, 10, 15, 20], ylim=(None, 100.5))
    axes.legend(lines, list(measured), loc="lower right")
    return axes


def _distributions(measured: Measured, threshold: float) -> Axes:
    calibrated = measured.figures.fmr_at_threshold is not None
    axes = _axes("Score, -10 log10(FMR)" if calibrated else "Score", "Share of trials, %")
    assert measured.curve is not None
    genuine, impostor = (
        each[np.isfinite(each)] for each in (measured.curve.genuine, measured.curve.impostor)
    )
    edges = np.histogram_bin_edges(np.append(genuine, impostor).astype(float), 50)
    for label, scores, colour in [
        ("impostor", impostor, "#c8372d"),
        ("genuine", genuine, "#1b7f5c"),
    ]:
        shares = 100 * np.histogram(scores, edges)[0] / max(1, len(scores))
        axes.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=label)
    if calibrated:
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    axes.legend()
    return axes


def _axes(across: str, up: str) -> Axes:
    figure = Figure(figsize=(5.4, 3.9))
    return figure.add_axes((0.14, 0.13, 0.83, 0.84), xlabel=across, ylabel=up, axisbelow=True)


def _svg(axes: Axes) -> str:
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]
