"""What the extractor sees, for `biofuse inspect`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biofuse import Image, InputError, UnusableSampleError
from biofuse.plugin import Features
from biofuse_fingerprint.extraction import analyse
from biofuse_fingerprint.geometry import CELL, COS, DIRECTION, DPI, QUALITY, SIN, TRUST, X, Y
from biofuse_fingerprint.minutiae_records import Minutiae

_STROKES: dict[str, Any] = {
    "angles": "xy",
    "scale_units": "xy",
    "scale": 1 / 12,
    "width": 0.005,
    "headwidth": 1,
    "headlength": 0,
    "headaxislength": 0,
}


def plot(sample: Image | Minutiae, extract: Callable[[Any], Features], figure: Figure) -> None:
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    found: Features = {}
    if isinstance(sample, Image):
        try:
            grey, minutiae, field = analyse(sample.pixels, sample.dpi or DPI)
            found = {"minutiae": minutiae, "field": field}
            left.imshow(grey, cmap="gray", vmin=0, vmax=255)
        except UnusableSampleError:
            left.text(0.5, 0.5, repr(sample), ha="center", transform=left.transAxes)
    try:
        found = extract(sample)
    except (UnusableSampleError, InputError) as refusal:
        figure.suptitle(f"Unusable: {refusal}", wrap=True)
    if found:
        _draw_minutiae(left, found["minutiae"])
        _draw_flow(right, found["field"].astype(np.float32))


def _draw_minutiae(axes: Axes, minutiae: np.ndarray) -> None:
    x, y, direction = minutiae[:, X], minutiae[:, Y], minutiae[:, DIRECTION]
    dots = axes.scatter(x, y, c=minutiae[:, QUALITY], s=22, cmap="RdYlGn", vmin=0, vmax=1, zorder=3)
    axes.quiver(x, y, np.cos(direction), np.sin(direction), color="tab:blue", **_STROKES)
    axes.set(title=f"{len(minutiae)} minutiae", xlabel=f"pixels at {DPI} dpi", aspect="equal")
    axes.figure.colorbar(dots, ax=axes, label="quality", shrink=0.6)


def _draw_flow(axes: Axes, field: np.ndarray) -> None:
    extent = (0, CELL * field.shape[1], CELL * field.shape[0], 0)
    shade = axes.imshow(field[..., TRUST], cmap="Blues", vmin=0, vmax=1, alpha=0.6, extent=extent)
    rows, columns = (2 * index for index in np.nonzero(field[::2, ::2, TRUST]))
    angle = np.arctan2(field[rows, columns, SIN], field[rows, columns, COS]) / 2
    x, y = CELL * (columns + 0.5), CELL * (rows + 0.5)
    axes.quiver(x, y, np.cos(angle), np.sin(angle), pivot="middle", **_STROKES)
    axes.set_title("ridge flow")
    axes.figure.colorbar(shade, ax=axes, label="trust", shrink=0.6)
