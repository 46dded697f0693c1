"""The ways in which a recording or a picture is altered before it is offered again."""

from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from typing import Any, TypeAlias

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import signal

from biofuse.samples import Image, Signal

Alter: TypeAlias = Callable[[Any, np.random.Generator], Any]

#: How far added noise lies below the signal's power, in decibels.
NOISE_DB = (15.0, 30.0)
_CROPPED_SHARE = (0.6, 0.9)
_SPEEDS, _SLOWED = (0.8, 1.25), 0.88
_PADDING_SECONDS = 6
#: Hiss is this share of the signal's level.
_HISS = 0.05
_PIECES = 3
_SOUND_RATE, _SPEECH_RATE, _CODEC_RATE = 800, 8000, 16_000
#: The ranges of a filter's lower and upper edge.
_BANDS_HZ = {
    "trace": ((0.3, 1.5), (25, 45)),
    "body": ((10, 30), (200, 400)),
    "speech": ((80, 300), (3400, 7000)),
}


def values(real: Signal) -> NDArray[np.float64]:
    """(samples, channels), with gaps at the usual level."""
    columns = real.columns.astype(np.float64)
    known = np.isfinite(columns)
    levels = [
        np.median(lead[good]) if good.any() else 0 for lead, good in zip(columns.T, known.T, strict=True)
    ]
    return np.where(known, columns, levels)


def like(real: Signal, columns: NDArray[Any], fs: float | None = None) -> Signal:
    return Signal(columns, fs or real.fs, real.channels)


def cropped(real: Signal, random: np.random.Generator) -> Signal:
    length = round(len(real.samples) * random.uniform(*_CROPPED_SHARE))
    start = random.integers(len(real.samples) - length + 1)
    return like(real, real.columns[start : start + length])


def rescaled(real: Signal, random: np.random.Generator) -> Signal:
    return like(real, values(real) * 10 ** random.uniform(-1, 1) + random.normal() * values(real).std())


def inverted(real: Signal, random: np.random.Generator) -> Signal:
    return like(real, -values(real))


def resampled(real: Signal, random: np.random.Generator) -> Signal:
    up, down = [(1, 2), (18, 25), (4, 5), (3, 2), (2, 1)][random.integers(0 if real.fs > 200 else 3, 5)]
    return like(real, signal.resample_poly(values(real), up, down, padtype="line"), real.fs * up / down)


def filtered(real: Signal, random: np.random.Generator, sound: bool = False) -> Signal:
    """A band-pass as in a monitor, a stethoscope or a telephone, which also shifts the phase."""
    lows, highs = _BANDS_HZ["trace" if not sound else "body" if real.fs < _SPEECH_RATE else "speech"]
    band = random.uniform(*lows), min(random.uniform(*highs), 0.45 * real.fs)
    sections = signal.butter(2, band, "bandpass", fs=real.fs, output="sos")
    columns = values(real)
    return like(real, signal.sosfilt(sections, columns - columns[0], axis=0))


def reencoded(real: Signal, random: np.random.Generator) -> Signal:
    """Through MP3 or Opus, at a low bit rate."""
    import soundfile

    wave = signal.resample(values(real)[:, :2], round(real.seconds * _CODEC_RATE))
    container, codec = [("MP3", "MPEG_LAYER_III"), ("OGG", "OPUS")][random.integers(2)]
    file = BytesIO()
    wave *= 0.8 / np.abs(wave).max()
    soundfile.write(file, wave, _CODEC_RATE, codec, format=container, compression_level=0.9)
    return Signal(*soundfile.read(BytesIO(file.getvalue())))


def level(real: Signal) -> NDArray[np.float64]:
    """Each channel's deviation in the typical second, since steps and drift would pass for signal."""
    seconds = np.array_split(values(real), max(1, int(real.seconds)))
    return np.asarray(np.median([second.std(axis=0) for second in seconds], axis=0))


def noisy(real: Signal, random: np.random.Generator) -> Signal:
    strength = level(real) * 10 ** (-random.uniform(*NOISE_DB) / 20)
    return like(real, values(real) + strength * random.normal(size=real.columns.shape))


def sped(real: Signal, random: np.random.Generator) -> Signal:
    """The same samples, with a rate that is stated up to a quarter higher or a fifth lower."""
    return like(real, real.columns, real.fs * np.exp(random.uniform(*np.log(_SPEEDS))))


def slowed(real: Signal, random: np.random.Generator) -> Signal:
    return like(real, real.columns, real.fs * _SLOWED)


def after_silence(real: Signal, random: np.random.Generator, hiss: float = 0) -> Signal:
    columns = values(real)
    padding = random.normal(size=(round(_PADDING_SECONDS * real.fs), columns.shape[1])) * hiss * level(real)
    return joined(real, [padding + np.median(columns, axis=0), columns])


def after_hiss(real: Signal, random: np.random.Generator) -> Signal:
    return after_silence(real, random, _HISS)


def reordered(real: Signal, random: np.random.Generator) -> Signal:
    """Cut into three, and put together backwards."""
    return joined(real, np.array_split(values(real), _PIECES)[::-1])


def spliced(real: Signal, random: np.random.Generator, other: Signal) -> Signal:
    """Most of it, between two pieces of another recording."""
    filler = signal.resample(values(other), round(other.seconds * real.fs)) * level(real).mean()
    filler = filler[: len(real.samples) // 2, np.arange(real.columns.shape[1]) % filler.shape[1]]
    before, after = np.array_split(filler / (level(other).mean() + 1e-30), 2)
    return joined(real, [before, values(cropped(real, random)), after])


def one_channel(real: Signal, random: np.random.Generator) -> Signal:
    return real.pick([int(random.integers(real.columns.shape[1]))])


def joined(real: Signal, pieces: Sequence[NDArray[Any]]) -> Signal:
    """End to end, around one level."""
    middle = np.median(values(real), axis=0)
    return like(real, np.concatenate([piece - np.median(piece, axis=0) + middle for piece in pieces]))


def disguised(real: Signal, random: np.random.Generator, sound: bool = False) -> Signal:
    real = filtered(cropped(real, random), random, sound)
    for alter in (resampled, inverted, rescaled, noisy):
        real = alter(real, random)
    return real


def recompressed(real: Image, random: np.random.Generator) -> Image:
    file = BytesIO()
    _picture(real).save(file, "JPEG", quality=int(random.integers(40, 90)))
    return Image(np.asarray(PIL.Image.open(file)), real.dpi)


def trimmed(real: Image, random: np.random.Generator) -> Image:
    height, width = real.pixels.shape[:2]
    top, bottom, left, right = random.integers(0, min(height, width) // 12 + 1, 4)
    return Image(real.pixels[top : height - bottom, left : width - right], real.dpi)


def resized(real: Image, random: np.random.Generator) -> Image:
    picture, factor = _picture(real), random.uniform(0.8, 1.3)
    size = round(picture.width * factor), round(picture.height * factor)
    return Image(np.asarray(picture.resize(size)), (real.dpi or 500) * factor)


def turned(real: Image, random: np.random.Generator) -> Image:
    picture = _picture(real)
    paper = int(np.median(np.asarray(picture)[[0, -1]]))
    picture = picture.rotate(random.uniform(-20, 20), PIL.Image.Resampling.BICUBIC, fillcolor=paper)
    return Image(np.asarray(picture), real.dpi)


def grainy(real: Image, random: np.random.Generator) -> Image:
    """With other contrast, too."""
    grey = np.asarray(_picture(real), dtype=np.float64)
    grey += random.normal(size=grey.shape) * grey.std() * 10 ** (-random.uniform(*NOISE_DB) / 20)
    return Image((random.uniform(0.7, 1) * grey).clip(0, 255).astype(np.uint8), real.dpi)


def unchanged(real: Any, random: np.random.Generator) -> Any:
    return real


def alterations(sample: object, is_ecg: bool, other: object = None) -> dict[str, Alter]:
    """By name. Any other signal that is sampled quickly enough is taken for a sound.

    `other` is somebody else's sample, to splice with.
    """
    ways: list[Alter] = [unchanged]
    if isinstance(sample, Signal):
        ways += [cropped, rescaled, resampled, inverted, filtered, noisy, disguised]
        ways += [sped, after_silence, after_hiss, reordered]
        if sample.columns.shape[1] > 1:
            ways.append(one_channel)
    elif isinstance(sample, Image):
        ways += [recompressed, trimmed, resized, turned, grainy]
    named = {way.__name__.replace("_", " "): way for way in ways}
    if isinstance(sample, Signal):
        named["slowed by 12%"] = slowed
        if isinstance(other, Signal):
            named["spliced"] = partial(spliced, other=other)
        if sample.fs >= _SOUND_RATE and not is_ecg:
            named |= {"filtered": partial(filtered, sound=True), "disguised": partial(disguised, sound=True)}
            named["re-encoded"] = reencoded
    return named


def _picture(real: Image) -> PIL.Image.Image:
    grey = real.pixels if real.pixels.ndim == 2 else real.pixels[..., :3].mean(axis=2)
    if grey.dtype != np.uint8:
        grey = np.interp(grey, (grey.min(), grey.max()), (0, 255)).astype(np.uint8)
    return PIL.Image.fromarray(grey)
