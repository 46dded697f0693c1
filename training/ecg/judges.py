"""Writes a fitted scikit-learn network in the form that `biofuse.ecg.judges` reads."""

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from biofuse.ecg.judges import FOLDER, LAYERS


def save_judge(name: str, scaler: StandardScaler, network: MLPClassifier) -> None:
    first = network.coefs_[0] / scaler.scale_[:, None]
    layers = (
        first,
        network.intercepts_[0] - scaler.mean_ @ first,
        network.coefs_[1],
        network.intercepts_[1],
    )
    named = {key: np.float32(layer) for key, layer in zip(LAYERS, layers, strict=True)}
    np.savez(FOLDER / f"{name}.npz", **named)
