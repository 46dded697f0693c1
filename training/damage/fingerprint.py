"""What a poor sensor or a careless pipeline does to every print that passes through it."""

from collections.abc import Callable
from functools import cache
from io import BytesIO

import cv2
import numpy as np
import PIL.Image

from biofuse import Image
from biofuse_fingerprint import Fingerprint, Minutiae


def _like(image, pixels):
    return Image(np.clip(np.rint(pixels), 0, 255).astype(np.uint8), image.dpi)


def _blur(pixels, sigma):
    return cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), sigma)


def _noise(image, random):
    return random.standard_normal(image.pixels.shape, np.float32)


def _blotches(image, random, sigma):
    blotches = _blur(_noise(image, random), sigma)
    return blotches / blotches.std()


def _ridges(image):
    return image.pixels - _blur(image.pixels, 4)


def middle_of(image):
    """The row and column around which the ridges lie."""
    energy = _blur(_ridges(image), 1) ** 2
    return [int(np.average(np.arange(len(sums)), weights=sums)) for sums in (energy.sum(1), energy.sum(0))]


def _coded(image, kind, **settings):
    file = BytesIO()
    PIL.Image.fromarray(image.pixels).save(file, kind, **settings)
    return Image(np.asarray(PIL.Image.open(file)), image.dpi)


def noise(image, random):
    return _like(image, 96 + image.pixels / 4 + _ridges(image).std() * _noise(image, random))


def blur(image, random):
    return _like(image, _blur(image.pixels, 2.8) + 2 * _noise(image, random))


def low_contrast(image, random):
    return _like(image, 120 + 0.06 * image.pixels + 1.5 * _noise(image, random))


def crop(image, random):
    """A sensor of 9 by 9 mm."""
    side = round(0.36 * (image.dpi or 500))
    top, left = (max(at - side // 2, 0) for at in middle_of(image))
    return _like(image, image.pixels[top : top + side, left : left + side])


def fingertip(image, random):
    """Only the arches above the core, which are alike in all fingers."""
    return _like(image, image.pixels[: middle_of(image)[0]])


def jpeg(image, random):
    return _coded(image, "JPEG", quality=5)


def wavelets(image, random):
    """JPEG 2000 at 40 to 1. WSQ has the same wavelet, at about 15 to 1."""
    return _coded(image, "JPEG2000", quality_layers=[40], irreversible=True)


def dpi_too_low(image, random):
    return Image(image.pixels, 0.8 * (image.dpi or 500))


def dpi_too_high(image, random):
    return Image(image.pixels, 1.3 * (image.dpi or 500))


def coarse_sensor(image, random):
    return Image(cv2.resize(image.pixels, None, fx=0.5, fy=0.5), (image.dpi or 500) / 2)


def photo_like(image, random):
    """Faint, blotchy ridges on grey, as in a phone photo whose shading was taken out."""
    ridges = _ridges(image) * (0.6 + 0.8 * _blotches(image, random, 4))
    return _like(image, 128 + _blur(12 * ridges / ridges.std() + 10 * _noise(image, random), 1.2))


def colour_photo(image, random):
    """A whole finger of any skin, with pores and a sheen, under any light and before a plain background."""
    between, (row, column) = random.uniform, middle_of(image)
    pad = _ridges(image)[max(row - 150, 0) : row + 110, max(column - 100, 0) : column + 100]
    scale, height = between(0.9, 1.25), random.integers(750, 1050)
    pad = np.pad(cv2.resize(pad / pad.std(), None, fx=scale, fy=scale), ((40, 900), (85, 200)), "reflect")
    frame = Image(pad[:height, :400], 500)
    rows, columns = np.indices(frame.pixels.shape, np.float32)
    across, along = (columns - 200) / between(150, 230), np.minimum(rows - 270, 0) / 250
    facing = np.sqrt(np.clip(1 - across**2 - along**2, 0, 1))
    relief = frame.pixels * (1 + 0.4 * _blotches(frame, random, 6))
    relief += between(0.3, 1.3) * _blotches(frame, random, between(1, 2))
    light = 1 - between(0.1, 0.5) * (1 - facing) + between(-0.15, 0.15) * across
    skin = np.array([1, between(0.62, 0.85), between(0.55, 0.85)]) * between(110, 225)
    skin = skin * (light * (1 + between(0.02, 0.07) * facing * relief))[..., None]
    skin[..., 1:] *= 1 + between(0.005, 0.03) * _blotches(frame, random, 15)[..., None]
    sheen = between(0, 40) * np.exp(-(((across - between(-0.4, 0.4)) / 0.3) ** 2)) * (1 + relief / 2).clip(0)
    wall = between(10, 240) * between(0.8, 1.05, 3)
    scene = np.where(facing[..., None] > 0, skin + sheen[..., None], wall)
    picture = _blur(scene, 0.8) + 1.5 * _noise(frame, random)[..., None]
    return _coded(_like(frame, picture), "JPEG", quality=90)


def grey_photo(image, random):
    """That photo as an app hands it on: grey, with its contrast evened out."""
    grey = cv2.cvtColor(colour_photo(image, random).pixels, cv2.COLOR_RGB2GRAY)
    return Image(cv2.createCLAHE(8, (8, 8)).apply(grey), 500)


#: The colours that a sensor's software gives to black and to white.
TINTS = {
    "pink": ((0, 0, 0), (255, 190, 180)),
    "faint pink": ((168, 126, 112), (204, 153, 136)),
    "red ink": ((215, 0, 0), (255, 255, 255)),
    "sepia": ((60, 30, 10), (255, 240, 210)),
    "blue on cream": ((20, 30, 130), (250, 235, 205)),
    "green light": ((0, 10, 0), (40, 255, 60)),
}


def tinted(image, tint):
    return _coded(_like(image, np.linspace(*TINTS[tint], 256)[image.pixels]), "JPEG", quality=75)


def creases(image, random):
    """The white lines of dry or old skin."""
    marks = np.zeros_like(image.pixels)
    for x, y, angle in random.uniform(0, (*image.pixels.shape[::-1], 0.6), (image.pixels.size // 2500, 3)):
        reach = 50 * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(marks, *np.rint(np.add([-reach, reach], (x, y))).astype(int).tolist(), 1, 3)
    return _like(image, np.where(marks, np.quantile(image.pixels, 0.9), image.pixels))


def scratched_sensor(image, random):
    """The same scratches lie across every print."""
    marks = np.zeros_like(image.pixels)
    for start, end in np.random.default_rng(0).uniform(0, image.pixels.shape[::-1], (12, 2, 2)).astype(int):
        cv2.line(marks, start.tolist(), end.tolist(), 1, 3)
    return _like(image, np.where(marks, image.pixels.max(), image.pixels))


@cache
def _residue():
    return _ridges(Fingerprint().simulate(np.random.default_rng(0), np.random.default_rng(0)))


def latent_print(image, random):
    """The last user's print lies on the glass, and shows through every other at half its depth."""
    residue = cv2.copyMakeBorder(_residue(), 0, 300, 0, 400, cv2.BORDER_REFLECT)
    residue = residue[: image.pixels.shape[0], : image.pixels.shape[1]]
    return _like(image, 40 + 0.7 * (image.pixels + 0.5 * residue * _ridges(image).std() / residue.std()))


def _points(image):
    return np.array(Fingerprint().extract(image)["minutiae"], np.float64)


def template(image, random):
    """The minutiae alone, which state a quality of 0.1."""
    return Minutiae(_points(image) * (1, 1, 1, 0) + (0, 0, 0, 0.1))


def sparse_template(image, random):
    return Minutiae(_points(image)[:12])


def small_template(image, random):
    """The 16 minutiae nearest the middle, as a smart card keeps them."""
    points = _points(image)
    apart = np.linalg.norm(points[:, :2] - points[:, :2].mean(axis=0), axis=1)
    return Minutiae(points[np.argsort(apart)[:16]])


def crowded_template(image, random):
    """Three false minutiae for each true one. They follow the ridges, as an extractor's do."""
    points = _points(image)[:60]
    false = np.repeat(points, 3, axis=0)
    false[:, :2] += random.normal(0, 18, (len(false), 2))
    false[:, 2] += np.pi * random.integers(0, 2, len(false))
    return Minutiae(np.vstack([points, false]))


def coarse_template(image, random):
    """Minutiae that were rounded to a grid of 16 pixels and to 16 directions."""
    steps = np.array([16, 16, np.pi / 8, 0.01])
    return Minutiae(np.rint(_points(image) / steps) * steps)


def shrunken_template(image, random):
    """A record that states too high a resolution."""
    return Minutiae(_points(image) * (0.6, 0.6, 1, 1))


def swollen_template(image, random):
    return Minutiae(_points(image) * (1.6, 1.6, 1, 1))


#: Each takes an 8-bit grey picture.
DAMAGE: dict[str, Callable[[Image, np.random.Generator], Image | Minutiae]] = {
    way.__name__.replace("_", " "): way
    for way in (
        noise,
        blur,
        low_contrast,
        crop,
        fingertip,
        jpeg,
        wavelets,
        dpi_too_low,
        dpi_too_high,
        coarse_sensor,
        photo_like,
        colour_photo,
        grey_photo,
        creases,
        scratched_sensor,
        latent_print,
        template,
        sparse_template,
        small_template,
        crowded_template,
        coarse_template,
        shrunken_template,
        swollen_template,
    )
}
