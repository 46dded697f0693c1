"""Made-up fingers: a wave that circles a core, with a spiral of phase for each minutia."""

import numpy as np

from biofuse import Image
from biofuse_fingerprint.geometry import DPI

HEIGHT, WIDTH = 352, 288
SPIRALS = 64


def simulate(person: np.random.Generator, capture: np.random.Generator) -> Image:
    rows, columns = np.indices((HEIGHT, WIDTH))
    sensor = (columns - WIDTH / 2 + 1j * (rows - HEIGHT / 2)).astype(np.complex64)
    placed = sensor * complex(np.exp(1j * capture.normal(0, 0.15))) + complex(*capture.normal(0, 10, 2))
    skin = placed + _ripple(sensor, capture, 1.5)

    core = (skin - complex(*person.normal(0, 18, 2))) * complex(np.exp(1j * person.normal(0, 0.3)))
    core += _ripple(skin, person, 5.0)
    # Below the core the rings are drawn out, a little for a whorl and far for a loop.
    drawn_out = np.where(core.imag > 0, person.uniform(0.3, 0.9), 1).astype(np.float32)
    phase = np.hypot(core.real, core.imag * drawn_out) * (2 * np.pi / person.uniform(8.3, 9.6))
    spirals = person.uniform(-1, 1, (SPIRALS, 2)) * (0.55 * WIDTH, 0.55 * HEIGHT)
    for index, (x, y) in enumerate(sorted(spirals.tolist())):
        phase += (-1) ** index * np.angle(skin - complex(x, y))

    rim = np.hypot(sensor.real / (0.46 * WIDTH), sensor.imag / (0.46 * HEIGHT))
    pressure = np.clip(8 * (1 - rim), 0, 1) * (0.8 + _ripple(sensor, capture, 0.08).real)
    ink = pressure * (1 + np.tanh(2 * np.cos(phase) + capture.normal(0, 0.3))) / 2
    grey = 235 - 200 * ink + capture.normal(0, 6, ink.shape)
    return Image(np.clip(grey, 0, 255).astype(np.uint8), DPI)


def _ripple(places: np.ndarray, random: np.random.Generator, size: float) -> np.ndarray:
    """A smooth random displacement of about `size`."""
    total = np.zeros_like(places)
    for across, down, offset, x, y in random.normal(size=(3, 5)).tolist():
        wave = np.sin((across * places.real + down * places.imag) / 70 + 3 * offset)
        total += size * complex(x, y) / 2 * wave
    return total
