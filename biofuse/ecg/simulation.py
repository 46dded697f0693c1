"""Made-up people's ECGs, for the demo and for tests. No figure is measured on them."""

import numpy as np

from biofuse.samples import Signal

#: For P, Q, R, S, a late notch, the ST segment and T: the ranges of time (s), height (mV) and width (s).
_WAVES = np.array(
    [
        [(-0.21, -0.12), (0.03, 0.18), (0.015, 0.03)],
        [(-0.035, -0.018), (-0.25, 0.05), (0.006, 0.012)],
        [(0.0, 0.0), (0.5, 1.2), (0.007, 0.015)],
        [(0.018, 0.042), (-0.7, 0.0), (0.007, 0.018)],
        [(0.045, 0.07), (-0.12, 0.15), (0.007, 0.015)],
        [(0.14, 0.2), (-0.04, 0.12), (0.04, 0.06)],
        [(0.21, 0.3), (0.08, 0.45), (0.028, 0.055)],
    ]
)
_REPOLARISATION = slice(5, None)


def simulate_ecg(
    person: np.random.Generator,
    capture: np.random.Generator,
    seconds: float = 15,
    fs: float = 500,
    variability: float = 1,
) -> Signal:
    """Lead I as a sum of bell-shaped waves, with breathing, an uneven rhythm, wander and noise.

    With no `variability`, every beat and interval is the same, as from a patient simulator.
    """
    times, heights, widths = person.uniform(_WAVES[..., 0], _WAVES[..., 1]).T
    interval = person.uniform(0.7, 1.0) * capture.uniform(0.92, 1.08)
    heights = heights * capture.normal(1, 0.03, len(heights))
    times[_REPOLARISATION] *= (interval / 0.85) ** 0.4
    breaths_per_second, phase = capture.uniform(0.18, 0.32), capture.uniform(0, 2 * np.pi)

    clock = np.arange(round(seconds * fs)) / fs
    trace = 0.08 * np.sin(2 * np.pi * breaths_per_second * clock + phase)
    trace += capture.normal(0, 0.012, len(clock))
    beat = -capture.uniform(0, interval)
    while beat < seconds + 0.3:
        breath = np.sin(2 * np.pi * breaths_per_second * beat + phase)
        near = slice(max(0, int((beat - 0.4) * fs)), max(0, int((beat + 0.6) * fs)))
        bells = np.exp(-0.5 * ((clock[near, None] - beat - times) / widths) ** 2)
        change = 0.06 * breath + capture.normal(0, 0.02, len(heights))
        trace[near] += bells @ (heights * (1 + variability * change))
        beat += interval * (1 + variability * (0.03 * breath + capture.normal(0, 0.025)))
    return Signal(trace, fs, ["I"])
