"""From a picture or a template to minutiae and a field of ridge flow."""

from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from biofuse import Image, InputError, UnusableSampleError
from biofuse_fingerprint import quality
from biofuse_fingerprint.descriptors import best_of
from biofuse_fingerprint.flow import blur, estimate_flow, relief_of
from biofuse_fingerprint.geometry import CELL, DIRECTION, DPI, QUALITY, TRUST, X, Y
from biofuse_fingerprint.minutiae import find_minutiae, spacious
from biofuse_fingerprint.minutiae_records import Minutiae
from biofuse_fingerprint.photos import is_photo

#: 3 mm to 8 cm; a rolled print is 4 cm across.
SHORTEST_SIDE, LONGEST_SIDE = 64, 1600
LOWEST_DPI = 200
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def canvas(pixels: np.ndarray, dpi: float) -> NDArray[np.uint8]:
    height, width = pixels.shape[:2]
    scale = DPI / dpi
    size = f"The image is {width}x{height} pixels at {dpi:g} dpi"
    if dpi < LOWEST_DPI:
        raise UnusableSampleError("low_resolution", f"{size}, and ridges need {LOWEST_DPI}. Check its dpi.")
    if min(height, width) * scale < SHORTEST_SIDE:
        raise UnusableSampleError("too_small", f"{size}, too small. Use a larger sensor, or check its dpi.")
    if max(height, width) * scale > LONGEST_SIDE:
        raise UnusableSampleError("too_large", f"{size}, too large for one finger. Crop it or check its dpi.")
    grey = _grey(pixels)
    if scale == 1:
        return grey
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=method), np.uint8)


def _grey(pixels: np.ndarray) -> NDArray[np.uint8]:
    if pixels.ndim == 2 and pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.atleast_3d(pixels).astype(np.float32)
        grey = values[..., :3] @ LUMA if values.shape[2] > 1 else values[..., 0]
        if values.shape[2] == 4 and (opaque := values[..., 3].max()) != 0:
            grey = opaque + (grey - opaque) * (values[..., 3] / opaque)
        span = np.ptp(grey)
    if not np.isfinite(span):
        raise UnusableSampleError("not_finite", "The image holds NaN or infinite pixels. Capture it again.")
    if pixels.dtype != np.uint8:
        grey = (grey - grey.min()) / (span or 1) * 255
    return np.asarray(np.rint(np.clip(grey, 0, 255)), np.uint8)


#: Tried on an image that states no dpi and is no fingerprint at 500, only to choose the error.
OTHER_DPI = (1000, 250, 2000)
#: Editors write these for a printer, whatever the sensor was.
PRINTERS_DPI = (200, 240, 300, 350, 400, 600)
#: Another extractor's minutiae say less about where none are than the picture would.
TEMPLATE_TRUST, TEMPLATE_QUALITY, TEMPLATE_MARGIN = 0.7, 0.9, 16


class Impression(NamedTuple):
    grey: NDArray[np.uint8]
    minutiae: np.ndarray
    field: np.ndarray


def analyse(pixels: np.ndarray, dpi: float) -> Impression:
    """What the picture shows, before its quality is judged."""
    grey = canvas(pixels, dpi)
    relief = relief_of(np.pad(grey, [(0, -side % CELL) for side in grey.shape], mode="edge"))
    flow = estimate_flow(relief)
    minutiae, trust = find_minutiae(relief, flow)
    field = np.dstack([np.cos(2 * flow.orientation), np.sin(2 * flow.orientation), flow.period, trust])
    return Impression(grey, minutiae, (field * (trust > 0)[..., None]).astype(np.float32))


def from_image(image: Image) -> Impression:
    if is_photo(image.colours):
        reason = "This is a camera's photo, which is not safe to match. Use a fingerprint sensor."
        raise UnusableSampleError("finger_photo", reason)
    if image.dpi is not None:
        return _as_stated(image, image.dpi)
    unstated = InputError(
        f"The image states no dpi, and its ridge spacing does not fit {DPI}. "
        "Give its resolution: Image(pixels, dpi=...), read(path, dpi=...) or a fingerprint.dpi column."
    )
    try:
        analysis = _checked(image.pixels, DPI)
    except UnusableSampleError as refusal:
        if refusal.problem == "wrong_scale" or any(_fits(image, dpi) for dpi in OTHER_DPI):
            raise unstated from None
        raise
    # Ridges at twice the scale have a harmonic at the right spacing.
    if not _usual_spacing(analysis) or _fits(image, 2 * DPI):
        raise unstated
    return analysis


def _as_stated(image: Image, dpi: float) -> Impression:
    reason = f"The image states {dpi:g} dpi, but its ridges fit {DPI}. Give the sensor's own dpi."
    mistagged = UnusableSampleError("wrong_scale", reason)
    try:
        analysis = _checked(image.pixels, dpi)
    except UnusableSampleError:
        if dpi in PRINTERS_DPI and _fits(image, DPI):
            raise mistagged from None
        raise
    if dpi in PRINTERS_DPI and not _usual_spacing(analysis) and _fits(image, DPI):
        raise mistagged
    return analysis


def _checked(pixels: np.ndarray, dpi: float) -> Impression:
    analysis = analyse(pixels, dpi)
    quality.check_ridges(analysis.field)
    quality.check_count(analysis.minutiae)
    quality.check_contact(*analysis)
    return analysis


def _usual_spacing(analysis: Impression) -> bool:
    return quality.USUAL_PERIOD[0] <= quality.median_period(analysis.field) <= quality.USUAL_PERIOD[1]


def _fits(image: Image, dpi: float) -> bool:
    with suppress(UnusableSampleError):
        return _usual_spacing(_checked(image.pixels, dpi))
    return False


def graded(minutiae: np.ndarray) -> np.ndarray:
    """A template's minutiae, with the quality that their layout shows in place of the one that it states."""
    return np.column_stack([minutiae[:, :QUALITY], TEMPLATE_QUALITY * spacious(minutiae)])


def from_template(template: Minutiae) -> tuple[np.ndarray, np.ndarray]:
    """The minutiae, and the field that they imply: the finger is their hull, and ridges run as they point."""
    minutiae = template.points[np.unique(template.points[:, [X, Y]], axis=0, return_index=True)[1]]
    quality.check_count(minutiae)
    minutiae[:, [X, Y]] += 2 * TEMPLATE_MARGIN - minutiae[:, [X, Y]].min(axis=0)
    if minutiae[:, [X, Y]].max() > LONGEST_SIDE:
        raise UnusableSampleError(
            "too_large", "The minutiae spread wider than a finger. Check their resolution."
        )
    quality.check_irregular(minutiae)
    minutiae = graded(best_of(graded(minutiae)))
    cells = (minutiae[:, [X, Y]] // CELL).astype(np.int32)
    margin = TEMPLATE_MARGIN // CELL
    columns, rows = cells.max(axis=0) + 2 * margin + 1
    hull = cv2.convexHull(cells)
    if cv2.contourArea(hull) < quality.LEAST_AREA / 4:
        raise UnusableSampleError(
            "too_small", "The minutiae cover too little of a finger. Check their resolution."
        )
    field = np.zeros((rows, columns, 4), np.float32)
    inside = cv2.fillConvexPoly(np.zeros((rows, columns), np.uint8), hull, 1)
    widened = cv2.dilate(inside, np.ones((3, 3), np.uint8))
    field[..., TRUST] = TEMPLATE_TRUST * blur(widened.astype(np.float32), 1.0)
    row, column = np.nonzero(field[..., TRUST])
    apart = (column[:, None] - cells[:, 0]) ** 2 + (row[:, None] - cells[:, 1]) ** 2
    doubled = np.angle((apart + 4.0) ** -2 @ (minutiae[:, QUALITY] * np.exp(2j * minutiae[:, DIRECTION])))
    field[row, column, :2] = np.c_[np.cos(doubled), np.sin(doubled)]
    return minutiae, field
