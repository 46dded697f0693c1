"""What phones and browsers record: AAC, WebM, AMR and their kin, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.recording import Recording

_OPTIONS = {
    # Containers that hold their own data. FFmpeg would otherwise follow a playlist to files or addresses.
    "format_whitelist": "mov,matroska,amr,aac,asf,caf",
    # Opening a video would otherwise decode its first frames, however large.
    "max_pixels": "1",
}
#: A stated duration includes the encoder's padding.
_LEAST_SHARE = 0.9


def open_media(path: Path) -> Recording:
    """The first sound track. It is decoded whole, since a browser's file states no length."""
    limits.check_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
    with _sound_track(path) as (container, track):
        seconds, codec = 0.0, track.codec_context
        for count, packet in enumerate(container.demux(track)):  # measures it without decoding
            limits.check_parts(path, count)
            seconds += float((packet.duration or 0) * (track.time_base or 0))
            _check_length(path, seconds * codec.sample_rate * codec.channels)
    parts, values, fs = [], 0, 0
    with _sound_track(path) as (container, track):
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
        if "mov" in container.format.name and track.duration and track.time_base:
            promised = int(track.duration * track.time_base * fs)
            if sound.shape[1] < _LEAST_SHARE * promised - fs / 10:
                limits.check_complete(path, sound.shape[1], promised)
    return Recording.of([("", channel, float(fs)) for channel in sound])


@contextmanager
def _sound_track(path: Path) -> Iterator[tuple[av.container.InputContainer, av.AudioStream]]:
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", options=_OPTIONS) as container,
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
