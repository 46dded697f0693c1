"""Image files: the common formats through Pillow, and WSQ through its plugin."""

import importlib
import math
import struct
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from biofuse.errors import ReadError, require_extra
from biofuse.io import limits
from biofuse.samples import MAX_PIXELS, Image

#: Editors write a screen's 72, 96 or 144 dpi whatever the sensor was, so a figure below this says nothing.
LOWEST_CREDIBLE_DPI = 200
#: Not all that Pillow knows, since it hands some formats to other programs.
_FORMATS = ["PNG", "JPEG", "TIFF", "BMP", "PPM", "GIF", "WEBP"]
_WSQ_START, _WSQ_END, _WSQ_FRAME, _WSQ_HEADER_BYTES = b"\xff\xa0", b"\xff\xa1", b"\xff\xa2", 4096


def read_picture(path: Path, dpi: float | None) -> Image:
    """The first frame in grey, with transparency as white and 16-bit depth kept."""
    limits.check_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
    with path.open("rb") as file:
        if file.read(2) == _WSQ_START:
            image = _read_wsq(path)
            return image if dpi is None else image.with_dpi(dpi)
    try:
        picture = PIL.Image.open(path, formats=_FORMATS)
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise _too_large(path) from None
    except PIL.UnidentifiedImageError:
        raise ReadError(f"{path} is damaged, or not the picture it should be.") from None
    with picture:
        if picture.width * picture.height > _most_pixels(path):
            raise _too_large(path)
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        across, down = map(float, picture.info.get("dpi", (0, 0)))
        if not (LOWEST_CREDIBLE_DPI <= across < math.inf and LOWEST_CREDIBLE_DPI <= down < math.inf):
            return _image(picture, dpi)
        if not math.isclose(across, down, rel_tol=0.02):
            raise ReadError(f"{path} has {across:.0f} by {down:.0f} dpi. Resample it to square pixels.")
        return _image(picture, round(across) if dpi is None else dpi)


def _most_pixels(path: Path) -> int:
    return limits.MAX_UPLOAD_PIXELS if limits.is_uploaded(path) else MAX_PIXELS


def _too_large(path: Path) -> ReadError:
    limit = _most_pixels(path)
    return ReadError(f"{path} is too large: the limit is {limit:,} pixels. Crop it, or scale it down.")


def _image(picture: PIL.Image.Image, dpi: float | None) -> Image:
    if picture.mode.startswith(("I", "F")):
        return Image(np.asarray(picture), dpi)
    if picture.has_transparency_data:
        white = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(white, picture.convert("RGBA"))
    image = Image(np.asarray(picture.convert("L")), dpi)
    if picture.mode not in ("1", "L"):
        image.__dict__["colours"] = np.asarray(picture.convert("RGB"))
    return image


def _read_wsq(path: Path) -> Image:
    """At the resolution in NIST's comment, which the decoder does not pass on."""
    content = path.read_bytes()
    at = len(_WSQ_START)
    while content[at : at + 2] != _WSQ_FRAME:  # the segment with the size
        if content[at : at + 1] != b"\xff":
            raise ReadError(f"{path} is truncated or damaged: its WSQ header gives no size.")
        at += 2 + int.from_bytes(content[at + 2 : at + 4])
    height, width = struct.unpack_from(">HH", content, at + 6)
    if height * width > _most_pixels(path):
        raise _too_large(path)
    require_extra("wsq", "wsq")
    importlib.import_module("wsq")  # which registers the decoder
    if _WSQ_END not in content[-_WSQ_HEADER_BYTES:]:
        raise ReadError(f"{path} is truncated: its WSQ data has no end marker.")
    # Not `PIL.Image.open`: the plugin describes its tiles in a way that Pillow has dropped.
    picture = PIL.Image.frombytes("L", (width, height), content, "wsq", None)
    dots = content[:_WSQ_HEADER_BYTES].partition(b"\nPPI ")[2].partition(b"\n")[0]
    dpi = int(dots) if dots.isdigit() else 0
    return Image(np.asarray(picture), dpi if dpi >= LOWEST_CREDIBLE_DPI else None)
