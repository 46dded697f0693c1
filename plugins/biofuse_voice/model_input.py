"""What a user's speaker model is fed, by the ONNX metadata that sherpa-onnx's exporters write."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from biofuse import PluginError
from biofuse.plugin import require_extra
from biofuse_voice.frames import RATE, Floats, resample

_Milliseconds = Annotated[float, Field(ge=1, le=200)]
#: Each toolkit's own choices, which its models' metadata may leave unsaid.
_TOOLKITS = {
    "wespeaker": {"window_type": "hamming", "normalize_samples": False},
    "3d-speaker": {"window_type": "povey", "normalize_samples": True},
}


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
