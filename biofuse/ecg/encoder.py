"""An ECG model: the networks that turn averaged beats into vectors, and what is known of their scores.

A model is one ONNX file, or a folder as `biofuse train` writes it. docs/training.md gives the contract.
"""

import os
from functools import cache, cached_property
from hashlib import blake2b
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import RATE, Floats
from biofuse.ecg.lead_sets import JOINT_LEADS, LeadLevels
from biofuse.errors import ConfigError, InputError, PluginError
from biofuse.plugin import Calibration, Network

SHIPPED = Path(__file__).parent / "models"
ENCODER_FILE, JOINT_FILE, CARD_FILE = "encoder.onnx", "joint.onnx", "model.json"
#: The reader of channels serves every model.
CHANNEL_FILE = "channel.onnx"
#: The cosine that says nothing either way.
NEUTRAL_COSINE = 0.5
_MOST_DIMENSIONS = 1024
_ROUNDING = 1e-3


class Card(BaseModel, frozen=True, extra="forbid"):
    """What was measured of the networks with this `model_id`. It says nothing of any others."""

    model_id: str
    calibration: Calibration | None = None
    lead_levels: LeadLevels = LeadLevels()

    @classmethod
    def load(cls, folder: Path) -> "Card":
        try:
            return cls.model_validate_json((folder / CARD_FILE).read_bytes())
        except (OSError, ValidationError, InputError):
            raise ConfigError(f"{folder / CARD_FILE} is not from `biofuse train`, or is damaged.") from None

    def save(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(self.model_dump_json() + "\n", encoding="utf-8")


class Encoder:
    """One network. A vector's direction says who it is, and its length, up to 1, how certain that is."""

    def __init__(self, path: Path, leads: int = 1) -> None:
        self._path, self._network = path, Network(path)
        self._shape = (len(BEAT_OFFSETS),) if leads == 1 else (leads, len(BEAT_OFFSETS))

    def __call__(self, beats: Floats, intervals: Floats) -> Floats:
        return self._network(beats, intervals[:, None])

    def check(self) -> None:
        """Raises `ConfigError` that says how the network breaks the contract."""
        if fault := self._fault():
            raise ConfigError(f"{self._path} is no ECG encoder: {fault}. See docs/training.md.")

    def _fault(self) -> str | None:
        shape = ", ".join(map(str, self._shape))
        wanted = f"float32 beats shaped (rows, {shape}) and intervals shaped (rows, 1)"
        if len(self._network.inputs) != 2:
            return f"it must take two inputs, {wanted}, but takes {self._network.inputs}"
        widths = np.linspace(0.008, 0.03, 3, dtype=np.float32)[:, None]
        seconds = (BEAT_OFFSETS / RATE).astype(np.float32)
        waves = np.exp(-((seconds / widths) ** 2)) + 9 * widths * np.exp(-(((seconds - 0.25) / 0.06) ** 2))
        beats = waves if len(self._shape) == 1 else np.repeat(waves[:, None], self._shape[0], axis=1)
        intervals = np.array([0.6, 0.8, 1.0], np.float32)
        try:
            vectors, alone = self(beats, intervals), self(beats[:1], intervals[:1])
        except Exception as error:  # onnxruntime's errors share no narrower base
            takes = self._network.inputs
            return f"it must take {wanted}, for any number of rows, but takes {takes} ({error})"
        if not isinstance(vectors, np.ndarray) or vectors.dtype != np.float32:
            return "its first output must be a float32 tensor"
        if vectors.ndim != 2 or len(vectors) != len(beats) or not 2 <= vectors.shape[1] <= _MOST_DIMENSIONS:
            return (
                f"its first output must hold a vector of 2 to {_MOST_DIMENSIONS} numbers for each row,"
                f" but for {len(beats)} rows it is shaped {vectors.shape}"
            )
        lengths = np.linalg.norm(vectors, axis=1)
        if not ((lengths > 0) & (lengths < 1 + _ROUNDING)).all():
            return f"each vector's length must be above 0 and at most 1, not {lengths.round(3).tolist()}"
        if alone.shape != vectors[:1].shape or np.abs(alone - vectors[:1]).max() > _ROUNDING:
            return "a row's vector depends on the other rows, or on chance. Export it in evaluation mode"
        if np.ptp(vectors / lengths[:, None], axis=0).max() < _ROUNDING:
            return "it gives different beats the same vector"
        return None


class Model:
    """`encoder` takes any one lead. `joint`, if the model has one, takes several leads together."""

    def __init__(self, path: Path) -> None:
        is_folder = path.is_dir()
        self.encoder_path = path / ENCODER_FILE if is_folder else path
        self.joint_path = path / JOINT_FILE if is_folder and (path / JOINT_FILE).exists() else None
        try:
            digest = blake2b(self.encoder_path.read_bytes(), digest_size=8)
            digest.update(self.joint_path.read_bytes() if self.joint_path else b"")
        except OSError as error:
            raise ConfigError(f"The ECG model {error.filename} cannot be read: {error.strerror}.") from None
        self.model_id = f"encoder-{digest.hexdigest()}"
        self.encoder = Encoder(self.encoder_path)
        card = Card.load(path) if is_folder and (path / CARD_FILE).exists() else None
        self.card = card if card and card.model_id == self.model_id else Card(model_id=self.model_id)

    @cached_property
    def joint(self) -> Encoder | None:
        """Loaded late, so that a single lead never waits for it."""
        return Encoder(self.joint_path, len(JOINT_LEADS)) if self.joint_path else None


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """The shipped model, or the user's own once it has been checked against the contract."""
    if path is None:
        return _shipped()
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"The ecg option `model` must be a path, not {path!r:.200}.")
    try:
        model = Model(Path(path))
        for network in filter(None, (model.encoder, model.joint)):
            network.check()
    except PluginError as error:
        raise ConfigError(str(error)) from None
    return model


@cache
def _shipped() -> Model:
    return Model(SHIPPED)
