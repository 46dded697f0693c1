"""A user's own ONNX speaker model, which takes a 16 kHz waveform or Kaldi's log filterbank."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from biofuse import PluginError
from biofuse.plugin import Batch, Features, Network, require_extra
from biofuse_voice.frames import RATE, Floats
from biofuse_voice.supervectors import unit

_MOST_BANDS = 128
_SHAPES = "(batch, samples), (batch, 1, samples), (batch, frames, bands) or (batch, bands, frames)"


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
        self._bands = fixed[0] if fixed else 1
        with path.open("rb") as file:
            self.model_id = f"onnx-{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"

    def embed(self, wave: Floats) -> Floats:
        values = wave[:, None] if self._bands == 1 else filterbank(wave, self._bands)
        if len(self._shape) == 1:
            values = values[:, 0]
        elif self._shape[0] == self._bands:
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


def filterbank(wave: Floats, bands: int) -> Floats:
    """Kaldi's log mel energies as WeSpeaker sets them: Hamming window, no dither, the mean taken out."""
    require_extra("voice", "kaldi_native_fbank")
    import kaldi_native_fbank as kaldi

    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, "hamming", bands
    computer = kaldi.OnlineFbank(options)
    computer.accept_waveform(RATE, wave * 2**15)
    energies = np.array([computer.get_frame(at) for at in range(computer.num_frames_ready)])
    return np.asarray(energies - energies.mean(axis=0), dtype=np.float32)


def _embedded(batch: Batch) -> tuple[list[int], Floats]:
    rows = [row for row, features in enumerate(batch) if "embedding" in features]
    return rows, np.array([batch[row]["embedding"] for row in rows])
