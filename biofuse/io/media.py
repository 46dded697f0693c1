"""What phones and browsers record: AAC, WebM, AMR and their kin, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.recording import Recording, Track

_OPTIONS = {
    # Containers that hold their own data. FFmpeg would otherwise follow a playlist to files or addresses.
    "format_whitelist": "mov,matroska,amr,aac,asf,caf,mp3,ogg,wav",
    # Opening a video would otherwise decode its first frames, however large.
    "max_pixels": "1",
}
#: A stated duration includes the encoder's padding.
_LEAST_SHARE = 0.9
#: For the other containers, FFmpeg estimates the length from the size.
_STATE_A_LENGTH = ("mov", "matroska", "asf", "caf", "wav")
_OGG_PAGE_BYTES = 1 << 16
#: Kilobits a second, by the index in a frame's header.
_MPEG_1_RATES = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG_2_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)


def open_media(path: Path, **options: str) -> Recording:
    """The first sound track. It is decoded whole, since a browser's file states no length."""
    limits.check_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
    with _sound_track(path, options) as (container, track):
        seconds, end, last, codec = 0.0, 0.0, b"", track.codec_context
        for count, packet in enumerate(container.demux()):  # measures it without decoding
            limits.check_parts(path, count)
            end = max(end, float(((packet.pts or 0) + (packet.duration or 0)) * (packet.time_base or 0)))
            if packet.size and packet.stream_index == track.index:
                seconds, last = seconds + float((packet.duration or 0) * packet.time_base), bytes(packet)
                _check_length(path, seconds * codec.sample_rate * codec.channels)
        kind, stated = container.format.name, (container.duration or 0) / av.time_base
        if not options and kind.startswith(_STATE_A_LENGTH) and end < _LEAST_SHARE * stated - 0.1:
            limits.check_complete(path, round(1000 * end), round(1000 * stated))
        is_live = kind.startswith("matroska") and not stated
        ends = _webm_ends(path) if is_live else kind != "ogg" or _ogg_ends(path)
        if not ends or (codec.name == "mp3float" and _is_cut(last, codec)):
            raise ReadError(f"{path} is truncated: it ends in the middle of its sound. Copy it again.")
    parts, values, fs = [], 0, 0
    with _sound_track(path, options) as (container, track):
        to_floats = av.AudioResampler(format="fltp")
        for frame in container.decode(track):
            for part in to_floats.resample(frame):
                parts.append(part.to_ndarray())
                values, fs = values + parts[-1].size, part.sample_rate
                _check_length(path, values)
        if not parts:
            raise ReadError(f"{path} holds no samples.")
        sound = np.concatenate(parts, axis=1)
        parts.clear()
    return Recording.of([Track("", channel, float(fs)) for channel in sound])


def _ogg_ends(path: Path) -> bool:
    """Whether its last page is marked as the end of the stream."""
    _, _, page = path.read_bytes()[-_OGG_PAGE_BYTES:].rpartition(b"OggS\0")
    return bool(page and page[0] & 4)


def _webm_ends(path: Path) -> bool:
    """Whether its last element is whole. A live stream states no length, but each of its blocks does."""
    content, at, count = path.read_bytes(), 0, 0
    while at < len(content):
        limits.check_parts(path, count := count + 1)
        # The first bit that is set gives the width of an id, and then of a size. All ones mean "unknown".
        start = at + 9 - content[at].bit_length()
        width = 9 - int.from_bytes(content[start : start + 1]).bit_length()
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(content[start : start + width]) & unknown
        at = start + width + (0 if size == unknown else size)
    return at == len(content)


def _is_cut(frame: bytes, codec: av.AudioCodecContext) -> bool:
    """Whether an MP3 frame is shorter than its bit rate makes it. Nothing else tells of a cut."""
    if len(frame) < 3 or frame[0] != 0xFF:
        return False
    samples, rates = (1152, _MPEG_1_RATES) if codec.sample_rate >= 32_000 else (576, _MPEG_2_RATES)
    return len(frame) < samples * 125 * rates[frame[2] >> 4] // codec.sample_rate


@contextmanager
def _sound_track(
    path: Path, options: dict[str, str]
) -> Iterator[tuple[av.container.InputContainer, av.AudioStream]]:
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", options=_OPTIONS | options) as container,
        ):
            if not container.streams.audio:
                raise ReadError(f"{path} has no sound track.")
            if not container.streams.audio[0].codec_context:
                raise ReadError(f"{path} holds sound in an unknown coding. Convert it to WAV.")
            yield container, container.streams.audio[0]
    except av.FFmpegError as error:
        raise ReadError(
            f"{path} is damaged, truncated, or not the sound file it should be: {error.strerror}."
        ) from error


def _check_length(path: Path, values: float) -> None:
    if values > limits.MAX_MEDIA_VALUES:
        raise ReadError(
            f"{path} is too long: the limit for this kind of file is {limits.MAX_MEDIA_VALUES:,} samples. "
            "Keep a shorter part, or convert it to WAV or FLAC."
        )
