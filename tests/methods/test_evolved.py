import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from biofuse.ecg.methods.evolved import EvolvedCnn, ExtendedAdjacency, run_tree

DOT = np.pad([[[1.0]]], [(0, 0), (2, 2), (2, 2)])
CROSS = np.pad([[0, 1, 0], [1, 1, 1], [0, 1, 0]], 1)


def test_adjacency_shows_which_leads_move_together():
    lead, other = np.random.default_rng(0).normal(size=(2, 5000))
    matrix = ExtendedAdjacency(bands=2).transform([[lead, -3 * lead, other]]).reshape(6, 6)
    for band in (matrix[:3, :3], matrix[3:, 3:]):
        assert (band[0, 1], band[1, 0]) == pytest.approx((-1, 1))
        assert abs(band[0, 2]) < 0.2
    assert np.abs(matrix[:3, 3:]).max() < 0.2


def test_one_lead_gives_the_correlation_between_its_bands():
    matrix = ExtendedAdjacency().transform(np.random.default_rng(0).normal(size=(1, 20_000))).reshape(16, 16)
    # Under white noise, Mexican hats whose scales differ by r correlate as (2r / (1 + r^2))^2.5.
    ratios = (28 / 3) ** (np.arange(8) / 15)
    assert_allclose(matrix[0, :8], (2 * ratios / (1 + ratios**2)) ** 2.5, atol=0.06)


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        ("dilate(matrix, cross)", CROSS),
        ("erode(dilate(matrix, cross), cross)", DOT),
        ("opening(matrix, line)", 0 * DOT),
        ("closing(matrix, turned(line))", DOT),
        ("convolve(matrix, laplace)", (5 * DOT - CROSS) / 4),
        ("relu(subtract(matrix, dilate(matrix, cross)))", 0 * DOT),
        ("add(max_pool(matrix), matrix)", np.pad([[1.25]], 1)),
    ],
)
def test_operators_worked_by_hand(tree, expected):
    assert_allclose(run_tree(tree, DOT)[0], np.ravel(expected))


def people(seed):
    """Each person is a smooth map, under noise that smoothing would remove."""
    generator = np.random.default_rng(seed)
    maps = np.kron(generator.normal(size=(20, 2, 2)), np.ones((6, 6))).reshape(20, -1)
    return np.repeat(maps, 2, axis=0) + generator.normal(0, 3, (40, 144)), np.repeat(np.arange(20), 2)


def test_evolution_is_seeded_and_leaves_pythons_generator_alone():
    state = random.getstate()
    runs = [EvolvedCnn(population=8, generations=4, random_state=seed).fit(*people(0)) for seed in (1, 1, 2)]
    assert runs[0].history_ == runs[1].history_ != runs[2].history_
    assert all("matrix" in tree for tree in runs[0].trees_)
    assert random.getstate() == state


def test_evolution_beats_its_first_generation_on_other_people():
    def likeness(generations):
        features = EvolvedCnn(population=10, generations=generations).fit(*people(0)).transform(people(1)[0])
        return np.vecdot(features[::2], features[1::2]).mean()

    assert likeness(15) > likeness(1) + 0.1


def test_a_spent_budget_stops_evolution():
    assert len(EvolvedCnn(population=4, seconds=-1).fit(*people(0)).history_) == 1
