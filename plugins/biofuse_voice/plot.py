"""What the voice matcher sees in a recording."""

import numpy as np
from matplotlib.figure import Figure

from biofuse import Signal
from biofuse_voice.frames import FRAME_RATE, HOP, RATE, power_spectra
from biofuse_voice.utterance import PITCH_STRIDE, analyse

_WINDOW, _RANGE_DB = 256, 75


def plot_voice(sample: Signal, figure: Figure) -> None:
    utterance = analyse(sample)
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=(1, 2, 1))
    frames = np.arange(len(utterance.level))
    times = frames / FRAME_RATE
    top.plot(times, utterance.level, linewidth=0.8)
    used = np.isin(frames, utterance.speech)
    top.fill_between(times, 0, 1, where=used.tolist(), alpha=0.15, transform=top.get_xaxis_transform())
    band = "wideband" if utterance.is_wideband else "narrowband"
    top.set(
        title=f"{used.sum() / FRAME_RATE:.1f} s used, contrast {utterance.contrast_db:.0f} dB, {band}",
        ylabel="level, dB",
    )
    power = power_spectra(np.pad(utterance.wave, _WINDOW), _WINDOW + HOP * frames, _WINDOW, _WINDOW)
    decibels = 10 * np.log10(power.T + 1e-20)
    extent = (0, len(frames) / FRAME_RATE, 0, RATE / 2000)
    floor = decibels.max() - _RANGE_DB
    middle.imshow(decibels, origin="lower", aspect="auto", extent=extent, vmin=floor, cmap="magma")
    middle.set_ylabel("kHz")
    bottom.plot(utterance.speech[::PITCH_STRIDE] / FRAME_RATE, utterance.pitch, ".", markersize=3)
    bottom.set(xlabel="seconds", ylabel="pitch, Hz")
