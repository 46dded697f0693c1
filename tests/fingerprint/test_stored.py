"""What version 0.1 stored for simulated finger 0: a picture, and a template that states a quality of 0.1."""

from pathlib import Path

import numpy as np
import pytest

from biofuse import Image
from biofuse.plugin import Batch
from biofuse_fingerprint import Minutiae

with np.load(Path(__file__).with_name("stored_by_0_1.npz")) as file:
    ARRAYS = dict(file)


def stored(name):
    return {key.partition(".")[2]: array for key, array in ARRAYS.items() if key.startswith(f"{name}.")}


@pytest.mark.parametrize("kind", ["picture", "template"])
def test_old_features_match(plugin, finger, threshold, kind):
    probes = Batch([plugin.extract(finger(0, 1)), plugin.extract(finger(1))])
    own, other = plugin.compare(probes, Batch([plugin.rederive(stored(kind))])).ravel()
    assert own > 3 * threshold > threshold > other


def test_an_old_template_loses_the_quality_that_it_stated(plugin):
    fresh = plugin.extract(Minutiae(ARRAYS["points"]))
    np.testing.assert_allclose(plugin.rederive(stored("template"))["minutiae"], fresh["minutiae"], atol=1e-3)


def test_old_marks_know_their_copies_beside_new_ones(plugin, finger):
    earlier = Batch(
        [stored("picture mark"), plugin.mark(plugin.extract(finger(0, 2))), stored("template mark")]
    )

    def repeats(sample):
        return plugin.repeats(plugin.mark(plugin.extract(sample)), earlier).tolist()

    assert repeats(Image(np.rot90(finger(0).pixels[40:]), 500)) == [True, False, False]
    assert repeats(Minutiae(ARRAYS["points"])) == [False, False, True]
    assert repeats(finger(0, 2)) == [False, True, False]
    assert repeats(finger(0, 1)) == [False, False, False]
