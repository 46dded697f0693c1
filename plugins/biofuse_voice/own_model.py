"""A user's own ONNX speaker model, which is fed as the metadata of sherpa-onnx's exporters says."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from biofuse import PluginError
from biofuse.plugin import Batch, Features, Network, require_extra
from biofuse_voice.frames import RATE, Floats, resample
from biofuse_voice.supervectors import unit

_Milliseconds = Annotated[float, Field(ge=1, le=200)]
#: Each toolkit's own choices, which its models' metadata may leave unsaid.
_TOOLKITS = {
    "wespeaker": {"window_type": "hamming", "normalize_samples": False},
    "3d-speaker": {"window_type": "povey", "normalize_samples": True},
}
_MOST_BANDS = 128
_SHAPES = "(batch, samples), (batch, 1, samples), (batch, frames, bands) or (batch, bands, frames)"
#: How ONNX's protobuf names a file of external weights: the key, then the length of the name.
_EXTERNAL_WEIGHTS = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


class ModelInput(BaseModel, frozen=True):
    """The fields are named as in the metadata."""

    #: Speech is analysed at `RATE`, so a faster model would get none of the treble that it expects.
    sample_rate: Annotated[int, Field(ge=8000, le=RATE)] = RATE
    #: Whether samples reach 1, or 32,768 as in a 16-bit file.
    normalize_samples: bool
    window_type: Literal["hamming", "hann", "hanning", "povey", "rectangular", "blackman"] = "hamming"
    window_size_ms: _Milliseconds = 25
    window_stride_ms: _Milliseconds = 10
    feature_normalize_type: Literal["", "global-mean", "per_feature"] = "global-mean"
    #: The filterbank's bands, or 1 for the waveform.
    feat_dim: int

    @classmethod
    def of(cls, metadata: Mapping[str, str], bands: int, model: object) -> "ModelInput":
        """With no metadata, a filterbank is WeSpeaker's. Raises `PluginError` for what cannot be honoured."""
        toolkit = metadata.get("framework", "wespeaker").lower()
        if bands > 1 and toolkit not in _TOOLKITS:
            raise PluginError(
                f"{model} expects the features of {toolkit!r}, and biofuse computes those of"
                f" {' and '.join(_TOOLKITS)}. Export it with its front end, so that it takes the waveform."
            )
        usual = _TOOLKITS[toolkit] if bands > 1 else {"normalize_samples": True}
        try:
            settings = cls.model_validate({**usual, "feat_dim": bands, **metadata})
        except ValidationError as error:
            fault = error.errors()[0]
            raise PluginError(
                f"{model} asks for {fault['loc'][0]} = {fault['input']!r}, which biofuse cannot give."
                f" {fault['msg']}."
            ) from None
        if settings.feat_dim != bands:
            raise PluginError(f"{model} states feat_dim = {settings.feat_dim}, but its input has {bands}.")
        return settings

    def __call__(self, speech: Floats) -> Floats:
        """From speech at `RATE`, to values shaped (moments, `feat_dim`)."""
        wave = resample(speech, RATE, self.sample_rate)
        if not self.normalize_samples:
            wave = wave * 2**15
        if self.feat_dim == 1:
            return wave[:, None]
        energies = self._filterbank(wave)
        if self.feature_normalize_type:
            energies -= energies.mean(axis=0)
        if self.feature_normalize_type == "per_feature":
            energies /= energies.std(axis=0) + 1e-5
        return energies

    def _filterbank(self, wave: Floats) -> Floats:
        """Kaldi's log mel energies, without dither."""
        require_extra("voice", "kaldi_native_fbank")
        import kaldi_native_fbank as kaldi

        options = kaldi.FbankOptions()
        options.mel_opts.num_bins = self.feat_dim
        frames = options.frame_opts
        frames.samp_freq, frames.dither = self.sample_rate, 0
        frames.window_type = "hanning" if self.window_type == "hann" else self.window_type
        frames.frame_length_ms, frames.frame_shift_ms = self.window_size_ms, self.window_stride_ms
        computer = kaldi.OnlineFbank(options)
        computer.accept_waveform(self.sample_rate, wave)
        return np.array([computer.get_frame(at) for at in range(computer.num_frames_ready)], np.float32)


class OwnModel:
    def __init__(self, path: Path) -> None:
        self._path, self._network = path, Network(path)
        shapes = list(self._network.inputs.values())
        self._shape = shapes[0][1:] if len(shapes) == 1 else []
        fixed = [size for size in self._shape if isinstance(size, int)]
        if (
            len(self._shape) - len(fixed) != 1
            or len(fixed) != len(self._shape[1:2])
            or sum(fixed) > _MOST_BANDS
        ):
            raise PluginError(
                f"{path} takes {shapes}. Export it with one input of free length, shaped {_SHAPES}."
            )
        self.bands = bands = fixed[0] if fixed else 1
        self._input = ModelInput.of(self._network.metadata, bands, path)
        digest = hashlib.sha256()
        for content in _contents(path):
            digest.update(content)
        # A stored embedding that was made without regard to the metadata must not meet one made with it.
        if self._input != ModelInput.of({}, bands, path):
            digest.update(self._input.model_dump_json().encode())
        self.model_id = f"onnx-{digest.hexdigest()[:12]}"

    def embed(self, wave: Floats) -> Floats:
        return self.run(self._input(wave))

    def run(self, values: Floats) -> Floats:
        """From the input, shaped (moments, `bands`)."""
        if len(self._shape) == 1:
            values = values[:, 0]
        elif self._shape[0] == self._input.feat_dim:
            values = values.T
        try:
            output = self._network(np.ascontiguousarray(values[None]))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise PluginError(f"{self._path} failed on a float32 input: {error}") from error
        embedding = np.squeeze(output).astype(np.float32)
        if embedding.ndim != 1 or not np.isfinite(embedding).all() or not embedding.any():
            raise PluginError(
                f"{self._path} must give one finite, non-zero vector as its first output; its shape is"
                f" {output.shape}."
            )
        return unit(embedding)

    def derive(self, cepstra: Features) -> Features:
        """Nothing: the model needs the recording, which is never stored."""
        return {}

    def merge(self, captures: Sequence[Features]) -> Features:
        embeddings = [capture["embedding"] for capture in captures if "embedding" in capture]
        return {"embedding": unit(np.mean(embeddings, axis=0))} if embeddings else {}

    def compare(self, probes: Batch, references: Batch) -> Floats:
        scores = np.full((len(probes), len(references)), -np.inf, np.float32)
        (rows, first), (columns, second) = probes.prepared(_embedded), references.prepared(_embedded)
        if rows and columns:
            scores[np.ix_(rows, columns)] = first @ second.T
        return scores

    def vector(self, features: Features) -> Floats | None:
        return features.get("embedding")


def _contents(path: Path) -> Iterator[bytes]:
    """The model's file, and those beside it in which it keeps its weights."""
    yield (graph := path.read_bytes())
    names = {graph[found.end() : found.end() + ord(found[1])] for found in _EXTERNAL_WEIGHTS.finditer(graph)}
    for name in sorted(names):
        yield (path.parent / name.decode()).read_bytes()


def _embedded(batch: Batch) -> tuple[list[int], Floats]:
    rows = [row for row, features in enumerate(batch) if "embedding" in features]
    return rows, np.array([batch[row]["embedding"] for row in rows])
