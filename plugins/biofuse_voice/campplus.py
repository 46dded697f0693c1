"""CAM++, the pretrained speaker model: where it is published, how it is known, and its cosines' scale."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from biofuse.plugin import Batch, Calibration, Features, Pretrained
from biofuse_voice.frames import FILTERBANK_STEP, Floats
from biofuse_voice.own_model import OwnModel
from biofuse_voice.strangeness import signs_of_speech
from biofuse_voice.supervectors import damage_of, unit

PUBLISHED = Pretrained(
    title="CAM++ by 3D-Speaker, Apache-2.0",
    folder_url="https://huggingface.co/csukuangfj/speaker-embedding-models/resolve/"
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    file="3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    megabytes=28,
)
#: Two seconds of simulated voices, CAM++'s embedding of them, and its calibrations.
FACTS = Path(__file__).with_name("campplus.npz")
#: The mean of natural speech's signs, and then the matrix that whitens them. CAM++ had no part in it.
NATURAL = Path(__file__).with_name("natural.npy")
WIDTH = 192

#: An export is faithful when its embedding of that sound has this cosine with the known one.
_FAITHFUL = 0.98
#: Above this cosine with it a voice is simulated too, and CAM++ hardly tells those apart.
_SIMULATED = 0.32
#: Shared damage adds about this much to a cosine, times the product of the built-in gauge's readings.
_SHARED_DAMAGE = 0.35
#: And shared strangeness this much, over this range of the product of both sides' whitened signs.
_STRANGENESS, _SHARED_STRANGENESS = (30, 100), (0, 0.17)
_COSINE_PER_DECADE = 0.1


class CamPlusPlus:
    """Its features are the embedding, and the recording's damage, share of narrow speech and strangeness."""

    def __init__(self, model: OwnModel, scale: Calibration) -> None:
        self._model, self._scale = model, scale
        with np.load(FACTS) as facts:
            self._known, heard = facts["embedding"], model.embed(facts["sound"] / np.float32(2**15))
            tables = [dict(zip(facts["rates"], row, strict=True)) for row in facts["thresholds"]]
        self.is_faithful = heard.shape == self._known.shape and heard @ self._known > _FAITHFUL
        #: For pairs of which no side is narrowband, one is, and both are.
        self._calibrations = [Calibration(table, per_decade=_COSINE_PER_DECADE) for table in tables]

    def derive(self, features: Features) -> Features:
        """An export that has its own front end needs the recording, and so derives nothing when stored."""
        if self._model.bands > 1 and "filterbank" in features:
            embedding = self._model.run(energies_of(features))
        elif "_spoken" in features:
            embedding = self._model.embed(features["_spoken"])
        else:
            return {}
        return {"campplus": embedding} if embedding @ self._known < _SIMULATED else {}

    def scores(self, probes: Batch, references: Batch) -> Floats:
        """On the built-in model's scale, and NaN where a side has no embedding."""
        cosines = self.cosines(probes, references)
        ours, theirs = (side.prepared(_laid_out).bands for side in (probes, references))
        evidence = sum(
            np.outer(ours[a], theirs[b]) * self._calibrations[a + b].evidence(cosines)
            for a, b in product((0, 1), repeat=2)
        )
        return self._scale.scores(evidence).astype(np.float32)

    @staticmethod
    def cosines(probes: Batch, references: Batch) -> Floats:
        ours, theirs = (side.prepared(_laid_out) for side in (probes, references))
        damage = _SHARED_DAMAGE * np.outer(ours.damage, theirs.damage)
        strangeness = np.interp(ours.signs @ theirs.signs.T, _STRANGENESS, _SHARED_STRANGENESS)
        return np.asarray(ours.embeddings @ theirs.embeddings.T - damage - strangeness)


def energies_of(features: Features) -> Floats:
    energies = features["filterbank"] * np.float32(FILTERBANK_STEP)
    return np.asarray(energies - energies.mean(axis=0))


def merge(captures: Sequence[Features]) -> Features:
    if not (having := [capture for capture in captures if "campplus" in capture]):
        return {}
    return {
        "campplus": unit(np.mean([capture["campplus"] for capture in having], axis=0)),
        "conditions": np.mean(list(map(_conditions, having)), axis=0),
    }


def _conditions(features: Features) -> Floats:
    """Narrow speech is all strange, and has calibrations of its own."""
    if "conditions" in features:
        return features["conditions"]
    is_wide, natural = "wide_damage" in features, _natural()
    signs = signs_of_speech(energies_of(features)) if is_wide and "filterbank" in features else natural[0]
    return np.array([damage_of(features), not is_wide, *(signs - natural[0]) @ natural[1:]], np.float32)


@cache
def _natural() -> Floats:
    return np.asarray(np.load(NATURAL), np.float32)


class _Layout(NamedTuple):
    """`bands` holds the shares of wide and of narrow speech, and `signs` are whitened."""

    embeddings: Floats
    damage: Floats
    bands: Floats
    signs: Floats


def _laid_out(batch: Batch) -> _Layout:
    missing, conditions = np.full(WIDTH, np.nan, np.float32), np.array(list(map(_conditions, batch)))
    embeddings, narrow = np.array([each.get("campplus", missing) for each in batch]), conditions[:, 1]
    return _Layout(embeddings, conditions[:, 0], np.array([1 - narrow, narrow]), conditions[:, 2:])
