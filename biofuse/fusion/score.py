"""The classical score-level rules: normalise each matcher's own scores, then join them.

After Jain, Nandakumar and Ross, "Score normalization in multimodal biometric systems" (2005).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from biofuse.fusion.trained import Learner, complete, genuine_mask
from biofuse.plugin import Features
from biofuse.scoring.trials import Array, Trials


def _range(scores: Array, _: Array) -> tuple[Array, Array]:
    return scores.min(axis=1), np.ptp(scores, axis=1)


def _moments(scores: Array, _: Array) -> tuple[Array, Array]:
    return scores.mean(axis=1), scores.std(axis=1)


def _median_and_mad(scores: Array, _: Array) -> tuple[Array, Array]:
    middle = np.median(scores, axis=1)
    deviation = np.median(np.abs(scores - middle[:, None]), axis=1)
    return middle, np.where(deviation > 0, deviation, scores.std(axis=1))  # most scores may tie


def _genuine_moments(scores: Array, genuine: Array) -> tuple[Array, Array]:
    """Trimmed moments stand in for the paper's Hampel estimators."""
    own = scores[:, genuine]
    low, high = np.quantile(own, [0.05, 0.95], axis=1, keepdims=True)
    return _moments(own.clip(low, high), genuine)


NORMALISATIONS: dict[str, Callable[[Array, Array], tuple[Array, Array]]] = {
    "minmax": _range,
    "zscore": _moments,
    "mad": _median_and_mad,
    "tanh": _genuine_moments,
}
COMBINATIONS = ("sum", "weighted-sum", "product", "min", "max")


@dataclass(frozen=True)
class Normalised(Learner):
    """With no data of the site's, it learns from scores drawn from the calibrations."""

    combination: str
    normalisation: str
    needs_training = False

    def learn(self, trials: Trials, truth: Array) -> Features:
        scored = complete(trials)
        scores = np.array([compared.raw[scored] for compared in trials.values()], dtype=np.float64)
        genuine = genuine_mask(truth, scored.shape[1])[scored]
        centre, scale = NORMALISATIONS[self.normalisation](scores, genuine)
        weights = np.array([compared.strength**2 for compared in trials.values()])
        return {"centre": centre, "scale": np.maximum(scale, 1e-12), "weights": weights / weights.sum()}

    def statistic(self, learnt: Features, trials: Trials) -> Array:
        raw = np.stack([compared.raw for compared in trials.values()], axis=-1)
        scores = (raw - learnt["centre"]) / learnt["scale"]
        scores = np.nan_to_num(scores)
        if self.normalisation == "tanh":
            scores = (np.tanh(0.01 * scores) + 1) / 2
        match self.combination:
            case "sum":
                joined = scores.sum(axis=-1)
            case "weighted-sum":
                joined = scores @ learnt["weights"]
            case "product":
                # Two negative scores must not multiply into a match, so signed ones are squeezed into 0 to 1.
                signed = self.normalisation in ("zscore", "mad")
                joined = (-np.logaddexp(0, -scores) if signed else np.log(scores.clip(1e-3))).sum(axis=-1)
            case "min":
                joined = scores.min(axis=-1)
            case _:
                joined = scores.max(axis=-1)
        return np.asarray(joined)
