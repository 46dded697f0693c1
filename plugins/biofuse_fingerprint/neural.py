"""Minutiae from the LEADER network, through its authors' pyfing package."""

import os
import threading
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from biofuse_fingerprint.geometry import CELL, TRUST

#: Lower than pyfing's default, because the matcher weighs each minutia by its confidence.
LEAST_CONFIDENCE = 0.25
#: The network's memory grows with the picture, so one larger than this is cropped to the finger.
WHOLE_PIXELS = 640 * 640


class Leader:
    """Loads the network on first use and runs one picture at a time, on the CPU."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._network: Any = None

    def __call__(self, grey: NDArray[np.uint8], field: np.ndarray) -> np.ndarray:
        left = top = 0
        if grey.size > WHOLE_PIXELS:
            box = cv2.boundingRect((field[..., TRUST] > 0).astype(np.uint8))
            left, top, width, height = (CELL * cells for cells in box)
            grey = grey[top : top + height, left : left + width]
        with self._lock:
            os.environ.setdefault("KERAS_BACKEND", "torch")
            import keras
            import pyfing
            import torch

            with keras.device("cpu"), torch.no_grad():
                if self._network is None:
                    settings = pyfing.LeaderParameters(minutia_quality_threshold=LEAST_CONFIDENCE)
                    self._network = pyfing.Leader(settings)
                found = self._network.run(grey)
        rows = [(left + point.x, top + point.y, -point.direction, point.quality) for point in found]
        return np.array(rows).reshape(-1, 4)
