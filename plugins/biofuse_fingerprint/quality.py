"""Refuses what is not a fingerprint, or too little of one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from biofuse import UnusableSampleError
from biofuse_fingerprint.flow import blur, straightness
from biofuse_fingerprint.geometry import CELL, COS, DPI, PERIOD, QUALITY, SHRINK, SIN, TRUST, places_of

#: In cells of clear ridges: 25 square millimetres.
LEAST_AREA = 150
#: Ridges near the edge count for less, so a picture of fewer cells seldom shows that much.
AMPLE_PICTURE = 250
#: The share of the area over which ridges keep their direction. Noise and texture keep none.
LEAST_ORDER, ORDERLY, ORDER_SIGMA = 0.65, 0.8, 2.0
#: The share of the cells with ridges that must be solidly ridged. A photo has only edges and patches.
LEAST_SOLIDITY, SOLID = 0.28, 0.9
#: How far the whole print's ridges may be parallel. Stripes and gratings are.
MOST_PARALLEL = 0.98
LEAST_MINUTIAE = 5
#: Among this many minutiae or more, the distance to the nearest varies by at least this share of its mean.
ENOUGH_FOR_A_PATTERN, LEAST_IRREGULARITY = 25, 0.17
#: The median pixels between ridges at 500 dpi: of any finger, and of one whose dpi nobody stated.
ANY_PERIOD, USUAL_PERIOD = (5.8, 13.5), (6.7, 11.5)
#: A photo's minutiae have a lower mean quality than this, and the log of its ridges' power varies more.
PHOTO_QUALITY, PHOTO_BLOTCHINESS = 0.45, 0.62
#: The most that its brightness varies from place to place, as a share of the ridges' own depth.
PHOTO_SHADING = 0.5


def check_ridges(field: np.ndarray) -> None:
    trust = field[..., TRUST]
    area = trust.sum()
    if area < LEAST_AREA and trust.size < AMPLE_PICTURE:
        height, width = (side * CELL * 25.4 / DPI for side in trust.shape)
        raise UnusableSampleError(
            "too_small",
            f"The sensor is too small: its picture covers about {width:.0f} by {height:.0f} mm. "
            "Use one of 7 by 7 mm or more, or check the dpi.",
        )
    if area < LEAST_AREA:
        raise UnusableSampleError("no_ridges", "Too few ridges show. Press the finger flat on the sensor.")
    axis = field[..., [COS, SIN]] * trust[..., None]
    orderly = straightness(field, ORDER_SIGMA) > ORDERLY
    parallel = np.linalg.norm(axis.sum(axis=(0, 1))) / area
    solidity = np.mean(trust[trust > 0] > SOLID)
    if trust[orderly].sum() < LEAST_ORDER * area or solidity < LEAST_SOLIDITY or parallel > MOST_PARALLEL:
        raise UnusableSampleError(
            "not_a_fingerprint",
            "The pattern does not flow like a finger's ridges. Clean the sensor, or check the image's dpi.",
        )
    if not ANY_PERIOD[0] <= (period := median_period(field)) <= ANY_PERIOD[1]:
        fault = "fine" if period < ANY_PERIOD[0] else "coarse"
        raise UnusableSampleError("wrong_scale", f"The ridges are too {fault} for a finger. Check the dpi.")


def check_count(minutiae: np.ndarray) -> None:
    if len(minutiae) < LEAST_MINUTIAE:
        raise UnusableSampleError(
            "too_few_minutiae",
            f"Fewer than {LEAST_MINUTIAE} minutiae show. Put the middle of the finger on the sensor.",
        )


def check_irregular(minutiae: np.ndarray) -> None:
    """Two grids of points fit each other in many ways, whoever they are said to be from."""
    places = places_of(minutiae)
    nearest = np.partition(np.abs(places[:, None] - places), 1)[:, 1]
    if len(nearest) >= ENOUGH_FOR_A_PATTERN and nearest.std() < LEAST_IRREGULARITY * nearest.mean():
        raise UnusableSampleError(
            "not_a_fingerprint",
            "The minutiae lie on a grid, as no finger's do. Check what made the template.",
        )


def check_contact(grey: NDArray[np.uint8], minutiae: np.ndarray, field: np.ndarray) -> None:
    """In a photo, light and pores break the ridges into blotches, and most minutiae are false.

    A dry finger leaves blotches on a sensor too, but there the picture is darker wherever ridges touch.
    """
    if minutiae[:, QUALITY].mean() >= PHOTO_QUALITY:
        return
    smooth = cv2.pyrDown(grey.astype(np.float32))
    trust = cv2.resize(field[..., TRUST], None, fx=CELL // SHRINK, fy=CELL // SHRINK)
    finger = trust[: smooth.shape[0], : smooth.shape[1]] > 0.3
    shading = blur(smooth, 2.5)
    power = blur((smooth - shading) ** 2, 1.5) + 1e-6
    blotchiness = np.log(power / blur(power, 5))[finger].std()
    if (
        blotchiness > PHOTO_BLOTCHINESS
        and shading[finger].std() < PHOTO_SHADING * power[finger].mean() ** 0.5
    ):
        raise UnusableSampleError(
            "finger_photo",
            "This looks like a photo of a finger, with ridges too broken to match. Use a fingerprint sensor.",
        )


def median_period(field: np.ndarray) -> float:
    return float(np.median(field[..., PERIOD][field[..., TRUST] >= field[..., TRUST].max() / 2]))
