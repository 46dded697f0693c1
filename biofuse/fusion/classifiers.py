"""Score-level rules that learn to tell genuine from impostor evidence. More evidence never scores lower."""

from functools import lru_cache
from typing import Any

import numpy as np

from biofuse.fusion.trained import Learner, complete, genuine_mask
from biofuse.plugin import Features
from biofuse.scoring.trials import Array, Trials, evidence_stack

_MOST_IMPOSTORS = 60_000
_LEVELS = np.linspace(-4, 12, 161)


def columns(trials: Trials) -> Array:
    """(probes, people, modalities)"""
    return np.nan_to_num(np.moveaxis(evidence_stack(trials), 0, -1).astype(np.float64))


def examples(
    inputs: Array, trials: Trials, truth: Array, most: int = _MOST_IMPOSTORS
) -> tuple[Array, Array, Array]:
    """Inputs, labels, and weights under which genuine and impostor trials each count as the genuine do."""
    scored = complete(trials)
    genuine = genuine_mask(truth, scored.shape[1])
    own, others = inputs[scored & genuine], inputs[scored & ~genuine]
    others = np.random.default_rng(0).permutation(others)[:most]
    labels = np.repeat([True, False], [len(own), len(others)])
    return np.concatenate([own, others]), labels, np.where(labels, 1, len(own) / len(others))


class LikelihoodRatio(Learner):
    """The sum of each modality's log likelihood ratio, with genuine evidence as a Gaussian mixture.

    After Nandakumar et al. (2008), but with independent modalities, which far fewer trials can support.
    """

    def learn(self, trials: Trials, truth: Array) -> Features:
        from scipy.stats import norm
        from sklearn.mixture import GaussianMixture

        inputs, labels, _ = examples(columns(trials), trials, truth)
        tables = []
        for genuine in inputs[labels].clip(_LEVELS[0], _LEVELS[-1]).T:
            mixture = GaussianMixture(2, reg_covar=0.3, init_params="k-means++", random_state=0)
            mixture.fit(genuine[:, None])
            # Any trait fails now and then, and the genuine person then scores as an impostor does.
            fitted = mixture.score_samples(_LEVELS[:, None]) - norm.logpdf(_LEVELS)
            ratio = np.logaddexp(fitted, -np.log(len(genuine)))
            is_before_lowest = np.arange(len(ratio)) < ratio.argmin()
            rising = np.maximum.accumulate(np.where(is_before_lowest, ratio.min(), ratio))
            tables.append(rising + 0.01 * _LEVELS)  # the slope breaks ties
        return {"tables": np.array(tables)}

    def statistic(self, learnt: Features, trials: Trials) -> Array:
        pairs = zip(trials.values(), learnt["tables"], strict=True)
        total: Array = np.sum([np.interp(each.evidence, _LEVELS, table) for each, table in pairs], axis=0)
        return total


class Logistic(Learner):
    def learn(self, trials: Trials, truth: Array) -> Features:
        from sklearn.linear_model import LogisticRegression

        inputs, labels, weights = examples(columns(trials), trials, truth)
        model = LogisticRegression(C=1.0, max_iter=500).fit(inputs, labels, np.where(labels, 1, 10 * weights))
        slopes = model.coef_[0].clip(0)
        return {"slopes": slopes + 0.01 * (slopes.max() or 1)}

    def statistic(self, learnt: Features, trials: Trials) -> Array:
        return np.asarray(columns(trials) @ learnt["slopes"])


class BoostedTrees(Learner):
    """LightGBM on evidence and quality, on top of the logistic rule, which carries it past the data."""

    def learn(self, trials: Trials, truth: Array) -> Features:
        import lightgbm

        linear = Logistic().learn(trials, truth)
        inputs, labels, weights = examples(self._inputs(trials), trials, truth)
        start = inputs[:, : len(trials)] @ linear["slopes"]
        start -= (np.quantile(start[labels], 0.05) + np.quantile(start[~labels], 0.95)) / 2
        settings = {
            "objective": "binary",
            "monotone_constraints": [1] * len(trials) + [0] * len(trials),
            "num_leaves": 4,
            "learning_rate": 0.1,
            "lambda_l2": 3.0,
            "max_bin": 63,
            "num_threads": 1,
            "deterministic": True,
            "force_row_wise": True,
            "verbosity": -1,
        }
        dataset = lightgbm.Dataset(inputs, labels, weight=weights, init_score=start)
        booster = lightgbm.train(settings, dataset, 40)
        return {**linear, "trees": np.frombuffer(booster.model_to_string().encode(), np.uint8)}

    def statistic(self, learnt: Features, trials: Trials) -> Array:
        inputs = self._inputs(trials)
        rows = inputs.reshape(-1, inputs.shape[-1])
        correction = _booster(learnt["trees"].tobytes()).predict(rows, raw_score=True, num_threads=1)
        return np.asarray(Logistic().statistic(learnt, trials) + correction.reshape(inputs.shape[:2]))

    def _inputs(self, trials: Trials) -> Array:
        evidence = columns(trials)
        quality = np.array([compared.quality for compared in trials.values()]).T[:, None]
        return np.concatenate([evidence, np.broadcast_to(quality, evidence.shape)], axis=-1)


@lru_cache(maxsize=8)
def _booster(text: bytes) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text.decode())
