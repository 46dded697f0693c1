"""After Sepahvand and Abdali-Mohammadi (multilead-evolved-cnn), whose text gives no settings.

A matrix holds how the leads' wavelet bands correlate, and genetic programming evolves CNN trees that read
it. Every operator of a tree takes and gives a stack of square maps.
"""

import json
import math
import time
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.arrays import TINY, Array, centred, halves, spread_evenly, unit
from biofuse.ecg.methods.estimators import JointFeature, Reducer, library
from biofuse.parallel import tracked

_BAND_HZ = (3.0, 28.0)
_FEWEST_NODES = 16
_FEWEST_BANDS = 3


class ExtendedAdjacency(JointFeature):
    """The correlation of every band of every lead with every other, as a square matrix flattened by rows.

    Nodes run through the leads within each band, so the diagonal blocks are the within-correlation of one
    band and the others the cross-correlation of two. Unless `bands` is set there are at least three, and
    enough for 16 nodes. Our own choices: Mexican-hat bands from 3 to 28 Hz; and below the diagonal, which
    would only repeat what is above, the correlation of the bands' magnitudes.
    """

    bands: int | None = None
    fs: float = RATE

    def _describe(self, rows: Array) -> Array:
        pywt = library("pywt")
        count = self.bands or max(_FEWEST_BANDS, _FEWEST_NODES // rows.shape[1])
        scales = pywt.frequency2scale("mexh", np.geomspace(*_BAND_HZ, count) / self.fs)
        bands = pywt.cwt(centred(rows), scales, "mexh", method="fft")[0]
        nodes = bands.swapaxes(0, 1).reshape(len(rows), -1, rows.shape[2])
        signed, magnitudes = unit(centred(nodes)), unit(centred(np.abs(nodes)))
        matrices = np.triu(signed @ signed.mT) + np.tril(magnitudes @ magnitudes.mT, -1)
        return np.asarray(matrices.reshape(len(rows), -1))


KERNELS = {
    "centre": [[0, 0, 0], [0, 1, 0], [0, 0, 0]],
    "blur": np.outer([1, 2, 1], [1, 2, 1]) / 16,
    "edge": np.outer([1, 2, 1], [-1, 0, 1]) / 4,
    "step": [[0, 0, 0], [-1, 1, 0], [0, 0, 0]],
    "laplace": np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]]) / 4,
    "slant": [[-1, 0, 0], [0, 1, 0], [0, 0, 0]],
}
ELEMENTS = {
    "pair": [[0, 0, 0], [1, 1, 0], [0, 0, 0]],
    "line": [[0, 0, 0], [1, 1, 1], [0, 0, 0]],
    "diagonal": np.eye(3),
    "cross": [[0, 1, 0], [1, 1, 1], [0, 1, 0]],
}


class Maps:
    """The types of a tree's branches, which crossover must respect."""


class Kernel:
    pass


class Element:
    pass


def convolve(maps: Array, kernel: Array) -> Array:
    return np.asarray(ndimage.convolve(maps, kernel[None], mode="nearest"))


def _morphed(operation: Callable[..., Array], maps: Array, element: Array) -> Array:
    return operation(maps, footprint=element[None], mode="nearest")


def _pooled(pool: Callable[..., Array], maps: Array) -> Array:
    even = np.pad(maps, [(0, 0), (0, maps.shape[1] % 2), (0, maps.shape[2] % 2)], mode="edge")
    return pool([even[:, row::2, column::2] for row in (0, 1) for column in (0, 1)], axis=0)


def fisher(maps: Array) -> Array:
    """Fisher's transform, which spreads out the correlations that crowd near 1."""
    return np.asarray(np.arctanh(0.98 * np.clip(maps, -1, 1)))


def add(first: Array, second: Array) -> Array:
    """The larger map is pooled until they fit."""
    while first.shape != second.shape:
        first, second = _pooled(np.mean, max(first, second, key=np.size)), min(first, second, key=np.size)
    return np.asarray(first + second)


@cache
def primitives() -> Any:
    """DEAP's set of the operators. A tree's input is called `matrix`."""
    found = library("deap.gp").PrimitiveSetTyped("cnn", [Maps], Maps)
    found.renameArguments(ARG0="matrix")
    morphology = {"erode": "erosion", "dilate": "dilation", "opening": "opening", "closing": "closing"}
    found.addPrimitive(convolve, [Maps, Kernel], Maps)
    for name, kind in morphology.items():
        found.addPrimitive(partial(_morphed, getattr(ndimage, f"grey_{kind}")), [Maps, Element], Maps, name)
    found.addPrimitive(partial(_pooled, np.max), [Maps], Maps, "max_pool")
    found.addPrimitive(partial(_pooled, np.mean), [Maps], Maps, "mean_pool")
    found.addPrimitive(partial(np.maximum, 0), [Maps], Maps, "relu")
    found.addPrimitive(np.abs, [Maps], Maps, "magnitude")
    found.addPrimitive(fisher, [Maps], Maps)
    found.addPrimitive(add, [Maps, Maps], Maps)
    found.addPrimitive(lambda first, second: add(first, -second), [Maps, Maps], Maps, "subtract")
    found.addPrimitive(np.add, [Kernel, Kernel], Kernel, "mix")
    found.addPrimitive(np.rot90, [Kernel], Kernel, "turn")
    found.addPrimitive(np.rot90, [Element], Element, "turned")
    for name, kernel in KERNELS.items():
        found.addTerminal(np.array(kernel, dtype=np.float32), Kernel, name)
    for name, element in ELEMENTS.items():
        found.addTerminal(np.array(element, dtype=bool), Element, name)
    return found


def run_tree(tree: str, maps: Array) -> Array:
    """The flattened output for (rows, side, side) of a tree such as "convolve(relu(matrix), edge)"."""
    gp = library("deap.gp")
    parsed = gp.PrimitiveTree.from_string(tree, primitives())
    return np.asarray(gp.compile(parsed, primitives())(maps).reshape(len(maps), -1))


_DEPTH = (1, 3)
_DEEPEST = 6
_ELITE = 2
_TOURNAMENT = 4
_GENE_SWAP, _CROSSOVER = 0.25, 0.3
SHIPPED_TREES = Path(__file__).with_name("trees.json")


class Individual(NamedTuple):
    fitness: float
    genes: tuple[str, ...]


class _Trees(Reducer):
    """Gives the outputs of `trees_` side by side, each standardised on the fitted people."""

    def _learn_scales(self, maps: Array) -> None:
        outputs = [run_tree(tree, maps).astype(np.float64) for tree in self.trees_]
        self.scales_ = [(output.mean(axis=0), _spread(output)) for output in outputs]

    def _reduce(self, rows: Array) -> Array:
        maps = _square(rows)
        pairs = zip(self.trees_, self.scales_, strict=True)
        return np.hstack([unit((run_tree(tree, maps) - mean) / spread) for tree, (mean, spread) in pairs])


class ShippedTrees(_Trees):
    """The `trees_` that `python -m training.ecg.evolution` evolved on patients' repeat visits.

    There is a set for the matrix of one lead and one for that of twelve. The nearer in size is used.
    """

    def _learn(self, rows: Array, people: Array) -> None:
        maps = _square(np.vstack(halves(rows, people)))
        sets = json.loads(SHIPPED_TREES.read_text(encoding="utf-8"))
        self.trees_ = tuple(min(sets, key=lambda each: abs(each["side"] - maps.shape[1]))["trees"])
        self._learn_scales(maps)


class EvolvedCnn(_Trees):
    """Evolves a few trees of convolution, pooling and morphology, and gives their outputs side by side.

    Rows are flattened square matrices. Fitness is d', on `most_people` at most: how far the cosine between
    the two halves of one person's rows lies above that between two people's. List a person's visits in order,
    and the halves are visits. A `population` of individuals, each of so many `genes`, evolves for at most
    `generations`, or `seconds` of processor time; the seed settles the result only if those are not reached.
    `trees_` holds the best one's trees as text, and `history_` the best of each generation.
    """

    genes: int = 3
    population: int = 30
    generations: int = 20
    seconds: float = 60.0
    random_state: int = 0
    most_people: int = 150

    def _learn(self, rows: Array, people: Array) -> None:
        deadline = time.thread_time() + self.seconds
        earlier, later = halves(rows, people)
        chosen = spread_evenly(len(earlier), self.most_people)
        maps = _square(np.vstack([earlier[chosen], later[chosen]]))
        cosines = lru_cache(maxsize=self.population * self.genes)(partial(_cosines, maps))

        def judged(genes: tuple[str, ...]) -> Individual:
            return Individual(_separation(np.mean([cosines(gene) for gene in genes], axis=0)), genes)

        random = Random(self.random_state)
        living = [judged(tuple(_new_tree(random) for _ in range(self.genes))) for _ in range(self.population)]
        self.history_ = [max(living)]
        for _ in tracked(range(1, self.generations), "Evolving"):
            if time.thread_time() > deadline:
                break
            elite = sorted(living, reverse=True)[:_ELITE]
            living = elite + [judged(_child(living, random)) for _ in range(self.population - len(elite))]
            self.history_.append(max(living))
        self.trees_ = self.history_[-1].genes
        self._learn_scales(maps)


def _square(rows: Array) -> Array:
    side = math.isqrt(rows.shape[1] - 1) + 1
    return np.pad(rows.astype(np.float32), [(0, 0), (0, side**2 - rows.shape[1])]).reshape(-1, side, side)


def _spread(outputs: Array) -> Array:
    """Floored, so that a cell which hardly varies does not have its noise blown up."""
    spreads = outputs.std(axis=0)
    return np.asarray(spreads + 0.2 * spreads.mean() + 1e-6)


def _cosines(maps: Array, tree: str) -> Array:
    outputs = run_tree(tree, maps)
    earlier, later = np.split(unit((outputs - outputs.mean(axis=0)) / _spread(outputs)), 2)
    return np.asarray(earlier @ later.T)


def _separation(cosines: Array) -> float:
    if len(cosines) < 2:
        return 0.0
    genuine, impostor = cosines.diagonal(), cosines[~np.eye(len(cosines), dtype=bool)]
    return float((genuine.mean() - impostor.mean()) / np.sqrt((genuine.var() + impostor.var()) / 2 + TINY))


def _new_tree(random: Random) -> str:
    """Koza's ramped half-and-half: a full tree, or one whose branches may end early."""
    height = random.randint(*_DEPTH)
    nodes = _grown(random, Maps, random.choice([height, _DEPTH[0]]), height)
    return str(library("deap.gp").PrimitiveTree(nodes))


def _grown(random: Random, kind: type, least: int, most: int) -> list[Any]:
    """A branch's nodes, depth first. DEAP's own generators draw from the process's random numbers."""
    known = primitives()
    if most <= 0 or (least <= 0 and random.random() < known.terminalRatio):
        return [random.choice(known.terminals[kind])]
    node = random.choice(known.primitives[kind])
    return [node, *(each for takes in node.args for each in _grown(random, takes, least - 1, most - 1))]


def _child(living: list[Individual], random: Random) -> tuple[str, ...]:
    """One parent's genes, with one of them swapped for the other parent's, crossed with it, or mutated."""
    gp = library("deap.gp")
    mother, father = (max(random.choices(living, k=_TOURNAMENT)).genes for _ in range(2))
    place, chance = random.randrange(len(mother)), random.random()
    genes = mother[place], random.choice(father)
    own, other = (gp.PrimitiveTree.from_string(gene, primitives()) for gene in genes)
    if chance < _GENE_SWAP:
        own = other
    elif chance < _GENE_SWAP + _CROSSOVER:
        maps = ([at for at, node in enumerate(tree) if node.ret is Maps] for tree in (own, other))
        cut, graft = map(random.choice, maps)
        own[own.searchSubtree(cut)] = other[other.searchSubtree(graft)]
    else:
        cut = random.randrange(len(own))
        own[own.searchSubtree(cut)] = _grown(random, own[cut].ret, 0, random.randint(0, 2))
    return mother if own.height > _DEEPEST else (*mother[:place], str(own), *mother[place + 1 :])
