"""What the heart-sound matcher sees in a recording."""

import numpy as np
from matplotlib.figure import Figure

from biofuse import Signal
from biofuse_pcg import conditioning
from biofuse_pcg.conditioning import ENVELOPE_RATE, RATE
from biofuse_pcg.pictures import AROUND_FIRST, AROUND_SECOND, BAND_EDGES_HZ, describe
from biofuse_pcg.segmentation import segment

_AUDIBLE_HZ = (20, 400)
_DB_PER_UNIT = 10 / np.log(10)


def plot_pcg(sample: Signal, figure: Figure) -> None:
    wave = conditioning.waveform(sample)
    envelope = conditioning.envelope(wave)
    beats = segment(envelope)
    axes = figure.subplot_mosaic([["sound", "sound"], ["envelope", "envelope"], ["S1", "S2"]])
    audible = conditioning.bands(wave, _AUDIBLE_HZ)[0].real
    axes["sound"].plot(np.arange(len(wave)) / RATE, audible, linewidth=0.5)
    axes["sound"].set(title=f"{len(beats.first)} beats, {60 / beats.cycle:.0f} a minute", ylabel="sound")
    axes["envelope"].sharex(axes["sound"])
    axes["envelope"].plot(np.arange(len(envelope)) / ENVELOPE_RATE, envelope, color="grey", linewidth=0.8)
    picture = describe(wave, beats)["picture"].astype(np.float64)
    picture = _DB_PER_UNIT * (picture - picture.mean(axis=1, keepdims=True))
    times, arounds = (beats.first, beats.second), (AROUND_FIRST, AROUND_SECOND)
    sounds = zip(("S1", "S2"), times, arounds, np.hsplit(picture, 2), strict=True)
    for name, frames, around, half in sounds:
        axes["envelope"].plot(frames / ENVELOPE_RATE, envelope[frames], "o", markersize=4, label=name)
        edges = np.append(around[::2], around[-1] + 1) / ENVELOPE_RATE
        low, high = picture.min(), picture.max()
        mesh = axes[name].pcolormesh(edges, BAND_EDGES_HZ, half, vmin=low, vmax=high, cmap="magma")
        axes[name].set(yscale="log", xlabel=f"seconds from {name}", ylabel="Hz")
    figure.colorbar(mesh, ax=axes["S2"], label="dB over the band's mean")
    axes["envelope"].set(xlabel="seconds", ylabel="envelope")
    axes["envelope"].legend(loc="upper right", ncols=2)
