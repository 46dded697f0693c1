"""The shipped speaker model: supervectors of cepstra, compared in the widest band that both sides have."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Batch, Features
from biofuse_voice.frames import Floats, unpack

SHIPPED = Path(__file__).with_name("model.npz")
#: The kinds of cepstra in each band's supervector, with their weights. Telephone speech is only narrow.
BANDS = {"wide": {"mel": 0.75, "linear": 1.0, "pulse": 1.0}, "narrow": {"narrow": 1.0}}

_ALIGNING_CEPSTRA, _MOVING_CEPSTRA = 16, 24
_RELEVANCE = 4
_NEAREST_SHARE_OF_COHORT = 0.06
#: The spread of impostors' cosines that lies outside the cohort's few directions.
_RESIDUAL_SPREAD = 0.01
#: Longer speech sharpens an impostor's likeness too: scores grow by this power of each side's length.
_LENGTH_POWER, _USUAL_FRAMES, _FRAMES_THAT_COUNT = 0.14, 400, (300, 4000)
#: Each band's length and weight in `vector`.
_FOLDS = {"wide": (3072, 1.0), "narrow": (1024, 0.4)}


def observations(packed: NDArray[np.int8]) -> tuple[Floats, Floats]:
    """For each frame: what tells which sound it is, and what tells who made it."""
    cepstra = unpack(packed)
    cepstra -= cepstra.mean(axis=0)  # the mean spectrum is as much the microphone's as the speaker's
    around = np.pad(cepstra[:, :_MOVING_CEPSTRA], ((2, 2), (0, 0)), "edge")
    slopes = (around[3:-1] - around[1:-3] + 2 * (around[4:] - around[:-4])) / 10
    return (
        np.hstack([cepstra[:, :_ALIGNING_CEPSTRA], slopes[:, :_ALIGNING_CEPSTRA]]),
        np.hstack([cepstra, slopes]),
    )


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20))


@dataclass(frozen=True)
class Sounds:
    """A Gaussian mixture over speech sounds, as weights on a frame, its square and a constant."""

    weights: Floats

    def align(self, frames: Floats) -> tuple[Floats, Floats]:
        """Each frame's share in each sound, and its log-likelihood."""
        logarithms = np.hstack([frames, frames * frames]) @ self.weights[:-1] + self.weights[-1]
        best = logarithms.max(axis=1, keepdims=True)
        # The floor keeps clear of subnormal numbers, which are slow.
        shares = np.exp(np.maximum(logarithms - best, -30))
        total = shares.sum(axis=1, keepdims=True)
        return shares / total, (best + np.log(total))[:, 0]


@dataclass(frozen=True)
class Stream:
    """How one kind of cepstra departs from the average voice, sound by sound."""

    sounds: Floats
    means: Floats
    #: For each sound, the directions that best tell speakers apart.
    projections: Floats

    def offsets(self, packed: NDArray[np.int8]) -> Floats:
        aligning, describing = observations(packed)
        shares, _ = Sounds(self.sounds).align(aligning)
        counts = shares.sum(axis=0)[:, None]
        return np.asarray((shares.T @ describing - counts * self.means) / np.sqrt(counts + _RELEVANCE))

    def describe(self, packed: NDArray[np.int8]) -> Floats:
        return unit((self.projections @ self.offsets(packed)[:, :, None]).ravel())


@dataclass(frozen=True)
class Space:
    """One band's supervectors."""

    centre: Floats
    #: The directions in which rooms, microphones and words move one speaker.
    nuisance: Floats
    #: The directions in which speakers differ most, and made-up speakers' places along them.
    axes: Floats
    cohort: Floats

    def compensate(self, supervectors: Floats) -> Floats:
        centred = supervectors - self.centre
        return unit(centred - centred @ self.nuisance.T @ self.nuisance)

    def normalisation(self, vector: Floats, frames: int) -> Floats:
        """The mean and spread of the most similar other voices' cosines, and a factor for the length."""
        cosines = np.sort(self.cohort @ (self.axes @ vector))
        nearest = cosines[-round(_NEAREST_SHARE_OF_COHORT * len(cosines)) :]
        factor = (np.clip(frames, *_FRAMES_THAT_COUNT) / _USUAL_FRAMES) ** -_LENGTH_POWER
        return np.array([nearest.mean(), np.hypot(nearest.std(), _RESIDUAL_SPREAD), factor], np.float32)


@dataclass(frozen=True)
class SpeakerModel:
    streams: Mapping[str, Stream]
    spaces: Mapping[str, Space]
    model_id: str = ""

    @classmethod
    def load(cls, path: Path) -> "SpeakerModel":
        with np.load(path) as file:

            def arrays(part: type, prefix: str) -> list[Floats]:
                names = [f"{prefix}.{field.name}" for field in fields(part)]
                return [file[name] * file[f"{name}.scale"] for name in names]

            return cls(
                {kind: Stream(*arrays(Stream, kind)) for kinds in BANDS.values() for kind in kinds},
                {band: Space(*arrays(Space, band)) for band in BANDS},
                f"supervectors-{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}",
            )

    def supervector(self, cepstra: Features, band: str) -> Floats:
        parts = [weight * self.streams[kind].describe(cepstra[kind]) for kind, weight in BANDS[band].items()]
        return np.concatenate(parts)

    def derive(self, cepstra: Features) -> Features:
        """Each band's supervector and normalisation, for the bands that the cepstra cover."""
        bands = [band for band, kinds in BANDS.items() if kinds.keys() <= cepstra.keys()]
        derived: dict[str, np.ndarray] = {}
        for band in bands:
            vector = self.spaces[band].compensate(self.supervector(cepstra, band))
            derived |= self._describe(band, vector, len(cepstra["narrow"]))
        return derived

    def merge(self, captures: Sequence[Features]) -> Features:
        merged: dict[str, np.ndarray] = {}
        for band in BANDS:
            having = [capture for capture in captures if f"{band}_vector" in capture]
            if having:
                frames = np.array([len(capture["narrow"]) for capture in having])
                vectors = np.array([capture[f"{band}_vector"] for capture in having], dtype=np.float32)
                merged |= self._describe(band, unit(np.sqrt(frames) @ vectors), frames.sum())
        return merged

    def compare(self, probes: Batch, references: Batch) -> Floats:
        scores = np.empty((len(probes), len(references)), np.float32)
        left, right = probes.prepared(_by_band), references.prepared(_by_band)
        all_wide = len(left["wide"][0]) == len(probes) and len(right["wide"][0]) == len(references)
        for band in ("wide",) if all_wide else ("narrow", "wide"):
            (rows, first, first_norm), (columns, second, second_norm) = left[band], right[band]
            if len(rows) and len(columns):
                cosines = first @ second.T
                mean, spread, factor = first_norm.T[:, :, None]
                other_mean, other_spread, other_factor = second_norm.T
                standard = ((cosines - mean) / spread + (cosines - other_mean) / other_spread) / 2
                scores[np.ix_(rows, columns)] = standard * factor * other_factor
        return scores

    def vector(self, features: Features) -> Floats:
        """Supervectors folded onto themselves: their entries are uncorrelated, so cosines nearly survive."""
        parts = []
        for band, (length, weight) in _FOLDS.items():
            whole = features.get(f"{band}_vector", np.zeros(length))
            parts.append(weight * whole.astype(np.float32).reshape(-1, length).sum(axis=0))
        return unit(np.concatenate(parts))

    def _describe(self, band: str, vector: Floats, frames: int) -> dict[str, np.ndarray]:
        normalisation = self.spaces[band].normalisation(vector, frames)
        return {f"{band}_vector": vector.astype(np.float16), f"{band}_normalisation": normalisation}


@cache
def shipped() -> SpeakerModel:
    return SpeakerModel.load(SHIPPED)


def _by_band(batch: Batch) -> dict[str, tuple[list[int], Floats, Floats]]:
    """For each band: which captures have it, their supervectors and their normalisations."""
    layout = {}
    for band in BANDS:
        rows = [row for row, features in enumerate(batch) if f"{band}_vector" in features]
        vectors, normalisations = (
            np.array([batch[row][f"{band}_{part}"] for row in rows], dtype=np.float32)
            for part in ("vector", "normalisation")
        )
        layout[band] = rows, vectors, normalisations
    return layout
