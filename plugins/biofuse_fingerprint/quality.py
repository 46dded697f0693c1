"""Refuses what is not a fingerprint, or too little of one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse import UnusableSampleError
from biofuse_fingerprint.flow import blur
from biofuse_fingerprint.geometry import COS, PERIOD, SIN, TRUST

#: In cells of clear ridges: 25 square millimetres.
LEAST_AREA = 150
#: The share of the area over which ridges keep their direction. Noise and texture keep none.
LEAST_ORDER, ORDERLY, ORDER_SIGMA = 0.65, 0.8, 2.0
#: The share of the cells with ridges that must be solidly ridged. A photo has only edges and patches.
LEAST_SOLIDITY, SOLID = 0.28, 0.9
#: How far the whole print's ridges may be parallel. Stripes and gratings are.
MOST_PARALLEL = 0.98
LEAST_MINUTIAE = 5
#: The median pixels between ridges at 500 dpi: of any finger, and of one whose dpi nobody stated.
ANY_PERIOD, USUAL_PERIOD = (5.8, 13.5), (6.7, 11.5)


def check_ridges(field: NDArray[Any]) -> None:
    trust = field[..., TRUST]
    area = trust.sum()
    if area < LEAST_AREA:
        raise UnusableSampleError("no_ridges", "Too few ridges show. Press the finger flat on the sensor.")
    axis = field[..., [COS, SIN]] * trust[..., None]
    orderly = np.linalg.norm(blur(axis, ORDER_SIGMA), axis=-1) > ORDERLY * blur(trust, ORDER_SIGMA)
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


def check_count(minutiae: NDArray[Any]) -> None:
    if len(minutiae) < LEAST_MINUTIAE:
        raise UnusableSampleError(
            "too_few_minutiae",
            f"Fewer than {LEAST_MINUTIAE} minutiae show. Put the middle of the finger on the sensor.",
        )


def median_period(field: NDArray[Any]) -> float:
    return float(np.median(field[..., PERIOD][field[..., TRUST] >= field[..., TRUST].max() / 2]))
