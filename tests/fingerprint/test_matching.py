import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biofuse import ConfigError, Image, MissingExtraError
from biofuse.plugin import Batch
from biofuse_fingerprint import Fingerprint


@pytest.fixture(scope="module")
def visits(plugin, finger):
    return [Batch(plugin.extract(finger(person, visit)) for person in range(12)) for visit in (0, 1)]


def test_simulated_people_are_told_apart(plugin, visits, threshold):
    np.testing.assert_array_equal(plugin.compare(*visits) > threshold, np.eye(12))


def test_a_score_depends_on_its_pair_alone_in_any_thread(plugin, visits):
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda probe: plugin.compare(Batch([probe]), Batch(visits[1][::-1])), visits[0]))
    np.testing.assert_array_equal(np.vstack(rows)[:, ::-1], plugin.compare(*visits))
    alone = [plugin.compare(Batch(visits[0][:1]), Batch([reference])).item() for reference in visits[1]]
    np.testing.assert_allclose(alone, plugin.compare(*visits)[0], atol=1e-3)


def test_vectors_find_the_person(plugin, visits):
    first, second = ([plugin.vector(features) for features in visit] for visit in visits)
    np.testing.assert_array_equal(np.inner(first, second).argmax(axis=1), np.arange(12))


def test_minutiae_and_field_rebuild_the_rest(plugin, visits):
    features = {name: array for name, array in visits[0][0].items() if not name.startswith("_")}
    np.testing.assert_equal(
        plugin.rederive({name: features[name] for name in ("minutiae", "field")}), features
    )


@given(degrees=st.floats(0, 360), dpi=st.integers(350, 1200))
def test_any_rotation_and_resolution(finger, score, threshold, degrees, dpi):
    padded = np.pad(finger(1, 1).pixels, ((24, 24), (56, 56)), mode="edge")
    turn = cv2.getRotationMatrix2D((200, 200), degrees, 1)
    turned = cv2.warpAffine(padded, turn, (400, 400), borderValue=235)
    scaled = cv2.resize(turned, None, fx=dpi / 500, fy=dpi / 500, interpolation=cv2.INTER_CUBIC)
    assert score(Image(scaled, dpi), finger(1)) > threshold


def test_partial_overlap_and_stretched_skin(finger, score, threshold):
    pixels = finger(2, 1).pixels
    assert score(Image(pixels[:240], 500), Image(finger(2).pixels[70:], 500)) > threshold
    assert score(Image(cv2.resize(pixels, None, fx=1.07, fy=0.94), 500), finger(2)) > threshold


@pytest.mark.parametrize(
    "convert",
    [
        lambda p: 255 - p,
        lambda p: p / 255,
        lambda p: p.astype(np.uint16) * 16,
        lambda p: p < 140,
        lambda p: np.dstack([p, p, p]),
        lambda p: np.dstack([0 * p, 0 * p, 0 * p, 255 - p]),
        np.asfortranarray,
    ],
    ids=["negative", "float", "12-bit", "binary", "colour", "ink-as-alpha", "column-major"],
)
def test_any_kind_of_pixel(finger, score, threshold, convert):
    assert score(Image(convert(finger(3, 1).pixels), 500), finger(3)) > threshold


def test_a_part_of_a_print_has_lower_quality(plugin, finger):
    whole, part = (plugin.extract(Image(finger(4).pixels[:rows], 500)) for rows in (352, 180))
    assert 0 < plugin.quality(part) < plugin.quality(whole) <= 1


def test_loading_the_plugin_imports_nothing_heavy():
    code = "import sys, biofuse_fingerprint as f; f.Fingerprint()\n"
    code += "assert 'cv2' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_works_with_no_writable_home_and_compiles_nothing():
    code = "import sys, numpy as np, biofuse, biofuse_fingerprint as f; r = np.random.default_rng\n"
    code += "first, second = (f.Fingerprint().simulate(r(0), r(day)) for day in (1, 2))\n"
    code += "verifier = biofuse.Verifier(); verifier.enroll('alice', fingerprint=first)\n"
    code += "assert verifier.verify('alice', fingerprint=second).accepted and 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-B", "-c", code], check=True, env=os.environ | {"HOME": os.devnull})


def test_the_neural_option_is_checked(monkeypatch):
    with pytest.raises(ConfigError, match="true or false"):
        Fingerprint(neural="no")
    monkeypatch.setitem(sys.modules, "pyfing", None)
    with pytest.raises(MissingExtraError, match="fingerprint-neural"):
        Fingerprint(neural=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:keras")
def test_leader_feeds_the_same_matcher(plugin, finger, threshold):
    try:
        neural = Fingerprint(neural=True)
    except MissingExtraError:
        pytest.skip("needs the fingerprint-neural extra")
    probe = neural.extract(Image(np.pad(finger(0, 1).pixels, 200, mode="edge"), 500))
    enrolled = Batch(plugin.extract(finger(person)) for person in (0, 1))
    assert (plugin.compare(Batch([probe]), enrolled) > threshold).tolist() == [[True, False]]


def test_real_prints(plugin, data, threshold):
    rows = pd.read_csv(data / "fingerprint.csv").groupby("subject").head(3)
    found = [plugin.extract(plugin.read(data / name, dpi=dpi)) for name, dpi in rows.iloc[:, -2:].to_numpy()]
    probe, subject = (rows.role == "probe").to_numpy(), rows.subject.to_numpy()
    accepted = (
        plugin.compare(Batch(np.compress(probe, found)), Batch(np.compress(~probe, found))) >= threshold
    )
    genuine = subject[probe, None] == subject[~probe]
    assert accepted[genuine].mean() > 0.95
    assert accepted[~genuine].mean() < 2e-3
