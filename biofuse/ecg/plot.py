"""What `biofuse inspect` draws for an ECG."""

import numpy as np
from matplotlib.figure import Figure

from biofuse.ecg.analysis import STRETCHES, analyse
from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import RATE
from biofuse.ecg.leads import name_leads
from biofuse.errors import UnusableSampleError
from biofuse.samples import Signal

_KEPT, _DROPPED = "#1b7f5c", "#c8372d"


def plot_ecg(signal: Signal, figure: Figure) -> None:
    columns = name_leads(signal)
    try:
        analysis = analyse(signal)
    except UnusableSampleError:
        analysis = None
    lead = analysis.leads[0] if analysis else next(iter(columns))
    first = round(analysis.start * signal.fs) if analysis else 0
    recorded = signal.columns[first : first + round(STRETCHES.seconds * signal.fs), columns[lead]]

    rows = [["recorded"] * 2, ["clean"] * 2, ["beats", "average"]] if analysis else [["recorded"]]
    panels = figure.subplot_mosaic(rows)  # type: ignore[arg-type]
    panels["recorded"].plot((first + np.arange(len(recorded))) / signal.fs, recorded, "k", linewidth=0.5)
    panels["recorded"].set(title=f"As recorded{lead and f', lead {lead}'}", xlabel="seconds")
    if analysis is None:
        return

    beats, clean = analysis.beats, analysis.traces.clean[0]
    panels["clean"].sharex(panels["recorded"])
    panels["clean"].plot(analysis.start + np.arange(len(clean)) / RATE, clean, "k", linewidth=0.6)
    milliseconds = BEAT_OFFSETS * 1000 / RATE
    for label, chosen, colour, marker in [
        ("dropped", ~beats.kept, _DROPPED, "x"),
        ("kept", beats.kept, _KEPT, "o"),
    ]:
        positions = beats.positions[chosen]
        heights, legend = clean.take(positions, mode="clip"), f"{len(positions)} {label}"
        panels["clean"].plot(analysis.beat_times[chosen], heights, marker, color=colour, label=legend)
        shapes = clean.take(BEAT_OFFSETS[:, None] + positions, mode="clip")
        panels["beats"].plot(milliseconds, shapes, color=colour, linewidth=0.6, alpha=0.6)
    panels["clean"].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
    title = f"Cleaned, {60 / beats.interval:.0f} beats a minute"
    panels["clean"].set(title=title, xlabel="seconds", yticks=[])
    panels["beats"].set(title="Aligned beats", xlabel="ms", yticks=[])
    panels["average"].plot(milliseconds, beats.average.T, linewidth=1.2)
    panels["average"].set(title="Averaged beat", xlabel="ms", yticks=[])
    if len(analysis.leads) > 1:
        panels["average"].legend(analysis.leads, ncols=4, fontsize="x-small", frameon=False)
