import io

import cv2
import numpy as np
import PIL.Image
import pytest
from matplotlib.cbook import get_sample_data
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image

from biofuse import Image, InputError, UnusableSampleError
from biofuse_fingerprint import Minutiae

Y, X = np.indices((400, 400))
NOISE = np.random.default_rng(0).normal(size=X.shape)


def portrait():
    with PIL.Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as picture:
        return np.asarray(picture)


NOT_FINGERS = {
    "blank": lambda: np.full((300, 300), 255, np.uint8),
    "black": lambda: np.zeros((300, 300)),
    "nan": lambda: np.where(X > 9, NOISE, np.nan),
    "infinite": lambda: np.where(X > 9, NOISE, np.inf),
    "empty": lambda: np.zeros((0, 0)),
    "tiny": lambda: NOISE[:20, :20],
    "huge": lambda: np.broadcast_to(np.uint8(0), (7000, 7000)),
    "gradient": lambda: X + Y,
    "noise": lambda: NOISE,
    "blurred noise": lambda: cv2.GaussianBlur(NOISE, (0, 0), 2.5),
    "brushed metal": lambda: cv2.GaussianBlur(NOISE, (0, 0), 8, sigmaY=1.5),
    "stripes": lambda: np.sin(0.6 * X + 0.3 * Y) + NOISE,
    "waves": lambda: np.sin(0.7 * X + 5 * np.sin(Y / 20)),
    "rings": lambda: np.sin(0.7 * np.hypot(X - 200, Y - 200)),
    "chequers": lambda: (X // 8 + Y // 8) % 2,
    "grid": lambda: (X % 10 == 0) | (Y % 10 == 0),
    "temple": lambda: load_sample_image("china.jpg"),
    "flower": lambda: load_sample_image("flower.jpg"),
    "portrait": portrait,
}


@pytest.mark.parametrize("dpi", [500, None])
@pytest.mark.parametrize("name", NOT_FINGERS)
def test_other_pictures_are_unusable(plugin, name, dpi):
    with pytest.raises(UnusableSampleError):
        plugin.extract(Image(NOT_FINGERS[name](), dpi))


def test_no_dpi_is_500_when_the_ridges_agree(plugin, finger):
    np.testing.assert_equal(plugin.extract(Image(finger(0).pixels)), plugin.extract(finger(0)))


@pytest.mark.parametrize("scale", [0.5, 0.6, 1.5, 2, 2.4, 4])
def test_no_dpi_is_an_error_when_they_do_not(plugin, finger, scale):
    with pytest.raises(InputError, match="states no dpi"):
        plugin.extract(Image(cv2.resize(finger(0).pixels, None, fx=scale, fy=scale)))


@pytest.mark.parametrize("dpi", [72, 300, 1000, 1e9])
def test_a_wrong_dpi_is_named(plugin, finger, dpi):
    with pytest.raises(UnusableSampleError, match="dpi"):
        plugin.extract(Image(finger(0).pixels, dpi))


def test_everything_can_be_plotted(plugin, finger):
    template = Minutiae(plugin.extract(finger(0))["minutiae"])
    unusable = [Image(NOISE, 500), Image(NOISE[:5]), Minutiae(np.zeros((0, 4)))]
    for sample in [finger(0), template, *unusable]:
        figure = Figure()
        plugin.plot(sample, figure)
        figure.savefig(io.BytesIO())
        assert figure.get_suptitle().startswith("Unusable") == (sample in unusable)
