"""Feature-level rules: the modalities' vectors become one template, and templates are compared by cosine."""

from collections.abc import Sequence

import numpy as np

from biofuse.errors import InputError
from biofuse.fusion.trained import Learner
from biofuse.plugin import Features
from biofuse.scoring.trials import Array, Trials

#: Covariances are drawn this far towards a sphere: a site has far fewer people than a vector has numbers.
_SHRINKAGE = 0.7
_KEPT_VARIANCE = 0.99
_ROWS_FOR_SPREAD = 1000
_ALMOST_ONE = 1 - 1e-6


class Concatenation(Learner):
    """Each modality's vector is centred, scaled to unit length and weighted before they are joined."""

    memorises = True
    level = "feature"

    def learn_axes(self, blocks: list[Array], labels: Array) -> Features:
        """From each modality's normalised vectors, and whose they are."""
        return {}

    def template(self, learnt: Features, blocks: list[Array]) -> Array:
        return np.hstack(blocks)

    def learn(self, trials: Trials, truth: Array) -> Features:
        blocks = [np.concatenate(both) for both in _vectors(trials)]
        labels = np.concatenate([truth, np.arange(len(blocks[0]) - len(truth))])
        whole = (labels >= 0) & ~np.isnan(np.hstack(blocks)).any(axis=1)
        blocks, labels = [block[whole] for block in blocks], np.unique(labels[whole], return_inverse=True)[1]
        learnt = {}
        for index, (block, compared) in enumerate(zip(blocks, trials.values(), strict=True)):
            learnt[f"centre {index}"] = centre = block.mean(axis=0)
            some = _unit(block[:_ROWS_FOR_SPREAD] - centre)
            strangers = (some @ some.T)[labels[: len(some), None] != labels[: len(some)]]
            # A long vector's cosines spread little, and would count for nothing beside a short one's.
            weight = compared.strength / (strangers.std() + 1e-6)
            learnt[f"weight {index}"] = np.sqrt(weight, dtype=np.float32)
        return {**learnt, **self.learn_axes(_normalised(learnt, blocks), labels)}

    def statistic(self, learnt: Features, trials: Trials) -> Array:
        sides = zip(*_vectors(trials), strict=True)
        probes, people = (_unit(self.template(learnt, _normalised(learnt, side))) for side in sides)
        return np.asarray(probes @ people.T)

    def tail(self, learnt: Features, trials: Trials, seen: Array, further: Array) -> Array:
        """Strangers' cosines are close to normal after Fisher's transformation."""
        middle, last = np.arctanh(seen.clip(-_ALMOST_ONE, _ALMOST_ONE))
        return np.asarray(np.tanh(middle + (last - middle) * further[1:] / further[0]))


class ConcatenationPca(Concatenation):
    def learn_axes(self, blocks: list[Array], labels: Array) -> Features:
        return {"axes": _principal(np.hstack(blocks))[0]}

    def template(self, learnt: Features, blocks: list[Array]) -> Array:
        return np.asarray(np.hstack(blocks) @ learnt["axes"])


class ConcatenationLda(Concatenation):
    """Regularised and at full rank: it shrinks the directions in which a person varies, and drops none.

    Newcomers differ along directions that the few training people never span.
    """

    def learn_axes(self, blocks: list[Array], labels: Array) -> Features:
        joined = np.hstack(blocks)
        axes, variances = _principal(joined - _class_means(joined, labels)[labels])
        ridge = _SHRINKAGE / (1 - _SHRINKAGE) * variances.mean() + 1e-12
        return {"axes": axes, "shrinking": 1 - np.sqrt(ridge / (ridge + variances))}

    def template(self, learnt: Features, blocks: list[Array]) -> Array:
        joined = np.hstack(blocks)
        return np.asarray(joined - (joined @ learnt["axes"] * learnt["shrinking"]) @ learnt["axes"].T)


class Cca(Concatenation):
    """Each modality's canonical variates, side by side (Sun et al. 2005); regularised, for any number."""

    def learn_axes(self, blocks: list[Array], labels: Array) -> Features:
        whitenings = [axes / np.sqrt(_shrunk(variances)) for axes, variances in self._bases(blocks, labels)]
        whitened = [block @ whitening for block, whitening in zip(blocks, whitenings, strict=True)]
        rank, learnt = min(each.shape[1] for each in whitened), {}
        for index, (own, whitening) in enumerate(zip(whitened, whitenings, strict=True)):
            others = np.hstack(whitened[:index] + whitened[index + 1 :])
            shared = np.linalg.svd(own.T @ others, full_matrices=False)[0]
            learnt[f"axes {index}"] = whitening @ shared[:, :rank]
        return learnt

    def template(self, learnt: Features, blocks: list[Array]) -> Array:
        return np.hstack([_unit(block @ learnt[f"axes {index}"]) for index, block in enumerate(blocks)])

    def _bases(self, blocks: list[Array], labels: Array) -> list[tuple[Array, Array]]:
        return [_principal(block) for block in blocks]


class Dca(Cca):
    """Discriminant correlation analysis (Haghighat et al. 2016): it whitens class means, not samples."""

    def _bases(self, blocks: list[Array], labels: Array) -> list[tuple[Array, Array]]:
        return [_principal(_class_means(block, labels)) for block in blocks]


def _normalised(learnt: Features, blocks: Sequence[Array]) -> list[Array]:
    return [_unit(block - learnt[f"centre {at}"]) * learnt[f"weight {at}"] for at, block in enumerate(blocks)]


def _principal(rows: Array) -> tuple[Array, Array]:
    """The leading axes, as columns, and their variances."""
    centred = (rows - rows.mean(axis=0)).astype(np.float64)
    wide = centred.shape[0] < centred.shape[1]  # then the small product has the same spectrum
    squares, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    squares, axes = squares[::-1].clip(1e-12), axes[:, ::-1]
    count = np.searchsorted(squares.cumsum(), _KEPT_VARIANCE * squares.sum()) + 1
    kept = centred.T @ axes[:, :count] / np.sqrt(squares[:count]) if wide else axes[:, :count]
    return kept.astype(np.float32), (squares[:count] / len(rows)).astype(np.float32)


def _shrunk(variances: Array) -> Array:
    return np.asarray((1 - _SHRINKAGE) * variances + _SHRINKAGE * variances.mean())


def _class_means(rows: Array, labels: Array) -> Array:
    members = labels == np.arange(labels.max() + 1)[:, None]
    return np.asarray(members @ rows / members.sum(axis=1, keepdims=True))


def _vectors(trials: Trials) -> list[tuple[Array, Array]]:
    found = []
    for name, compared in trials.items():
        if compared.vectors is None or not compared.vectors()[0].shape[1]:
            raise InputError(f"Feature-level fusion needs a fixed-length vector, which {name} does not give.")
        found.append(compared.vectors())
    return found


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))
