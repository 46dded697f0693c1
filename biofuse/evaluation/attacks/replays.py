"""The ways in which a recording or a picture is altered and offered again, or is fed to a `Monitor`."""

from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import signal

from biofuse.monitor import Monitor, State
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
_LOOP_SECONDS, _LOOPED_SECONDS = 25, 600


def values(real: Signal) -> NDArray[np.float64]:
    """(samples, channels), with gaps at the usual level."""
    columns = real.columns.astype(np.float64)
    known = np.isfinite(columns)
    present = (lead[good] for lead, good in zip(columns.T, known.T, strict=True))
    levels = [np.median(values) if len(values) else 0 for values in present]
    return np.where(known, columns, levels)


def like(real: Signal, columns: np.ndarray, fs: float | None = None) -> Signal:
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


def after_silence(real: Signal, random: np.random.Generator, hiss: float = 0) -> Signal:
    columns = values(real)
    padding = random.normal(size=(round(_PADDING_SECONDS * real.fs), columns.shape[1])) * hiss * level(real)
    return joined(real, [padding + np.median(columns, axis=0), columns])


def reordered(real: Signal, random: np.random.Generator) -> Signal:
    """Cut into three, and put together backwards."""
    return joined(real, np.array_split(values(real), _PIECES)[::-1])


def spliced(real: Signal, random: np.random.Generator, other: Signal) -> Signal:
    """Most of it, between two pieces of another recording."""
    filler = signal.resample(values(other), round(other.seconds * real.fs)) * level(real).mean()
    filler = filler[: len(real.samples) // 2, np.arange(real.columns.shape[1]) % filler.shape[1]]
    before, after = np.array_split(filler / (level(other).mean() + 1e-30), 2)
    return joined(real, [before, values(cropped(real, random)), after])


def joined(real: Signal, pieces: Sequence[np.ndarray]) -> Signal:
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


def alterations(sample: object, is_ecg: bool, other: object = None) -> dict[str, Alter]:
    """By name. Any other signal that is sampled quickly enough is taken for a sound.

    `other` is somebody else's sample, to splice with.
    """
    ways: dict[str, Alter] = {"unchanged": lambda real, _: real}
    if isinstance(sample, Image):
        ways |= {way.__name__: way for way in (recompressed, trimmed, resized, turned, grainy)}
    if isinstance(sample, Signal):
        plain = cropped, rescaled, resampled, inverted, filtered, noisy, disguised, sped
        ways |= {way.__name__: cast(Alter, way) for way in plain} | {"after silence": after_silence}
        ways |= {"after hiss": partial(after_silence, hiss=_HISS), "reordered": reordered}
        if (channels := sample.columns.shape[1]) > 1:
            ways["one channel"] = lambda real, random: real.pick([int(random.integers(channels))])
        ways["slowed by 12%"] = lambda real, _: like(real, real.columns, real.fs * _SLOWED)
        if isinstance(other, Signal):
            ways["spliced"] = partial(spliced, other=other)
        if sample.fs >= _SOUND_RATE and not is_ecg:
            ways |= {"filtered": partial(filtered, sound=True), "disguised": partial(disguised, sound=True)}
            ways["re-encoded"] = reencoded
    return ways


def _picture(real: Image) -> PIL.Image.Image:
    grey = real.pixels if real.pixels.ndim == 2 else real.pixels[..., :3].mean(axis=2)
    if grey.dtype != np.uint8:
        grey = np.interp(grey, (grey.min(), grey.max()), (0, 255)).astype(np.uint8)
    return PIL.Image.fromarray(grey)


class Result(NamedTuple):
    """Whether the replay went unnoticed, and whether it ended as a verified wearer."""

    live: bool
    accepted: bool


Feed: TypeAlias = Callable[[Callable[[], Monitor], Signal], Result | None]


def looped(start: Callable[[], Monitor], stream: Signal) -> Result | None:
    """The monitor's own first seconds, over and over for ten minutes."""
    monitor, piece = start(), values(stream)[: round(_LOOP_SECONDS * stream.fs)]
    if not (status := monitor.feed(piece)):
        return None
    while status.seconds < _LOOPED_SECONDS and status.state is not State.SPOOF:
        status = monitor.feed(piece)
    return Result(status.state is not State.SPOOF, status.verified)


def shared(start: Callable[[], Monitor], stream: Signal) -> Result | None:
    """One recording, second by second to two monitors."""
    monitors, seconds = (start(), start()), max(1, min(int(stream.seconds), _LOOP_SECONDS))
    for second in np.array_split(values(stream)[: round(seconds * stream.fs)], seconds):
        first, other = (monitor.feed(second) for monitor in monitors)
    if not (first or other):
        return None
    return Result(State.SPOOF not in (first.state, other.state), first.verified and other.verified)


STREAM_ATTACKS: dict[str, Feed] = {
    "a monitor's own stream, looped": looped,
    "one recording to two monitors": shared,
}
