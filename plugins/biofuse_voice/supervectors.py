"""The shipped speaker model: supervectors of cepstra, compared in the widest band that both sides have."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from biofuse.plugin import Batch, DamageGauge, Features, Labels
from biofuse_voice.frames import Floats, unpack

SHIPPED, SHIPPED_GAUGES = (Path(__file__).with_name(name) for name in ("model.npz", "gauges.npz"))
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
#: The length of each band in the search index, which holds every enrolled person in memory.
_SEARCH_FOLD = 1024
#: Spreads readings of damage so far apart that no two damaged recordings count as one sensor's.
_DAMAGE_APART = 1e6
_LEVEL_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.95])
#: The background fills the quietest frames first, so frames are summed up in so many ranks of loudness.
_RANKS = 4
_COARSE_CEPSTRA = 4


def observations(packed: NDArray[np.int8]) -> tuple[Floats, Floats]:
    """For each frame: what tells which sound it is, and what tells who made it."""
    cepstra = unpack(packed)
    cepstra -= cepstra.mean(axis=0)  # the mean spectrum is as much the microphone's as the speaker's
    around = np.pad(cepstra[:, :_MOVING_CEPSTRA], ((2, 2), (0, 0)), "edge")
    slopes = (around[3:-1] - around[1:-3] + 2 * (around[4:] - around[:-4])) / 10
    aligning = np.hstack([cepstra[:, :_ALIGNING_CEPSTRA], slopes[:, :_ALIGNING_CEPSTRA]])
    return aligning, np.hstack([cepstra, slopes])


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

    def offsets(self, packed: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """Each sound's offset, and the signs of damage in these frames."""
        aligning, describing = observations(packed)
        shares, log_likelihoods = Sounds(self.sounds).align(aligning)
        counts = shares.sum(axis=0)[:, None]
        offsets = (shares.T @ describing - counts * self.means) / np.sqrt(counts + _RELEVANCE)
        return offsets, frame_signs(packed, describing, shares @ self.means, log_likelihoods, counts[:, 0])

    def describe(self, packed: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """This stream's part of a supervector, and the signs of damage in it."""
        offsets, signs = self.offsets(packed)
        projected = (self.projections @ offsets[:, :, None])[:, :, 0]
        return unit(projected.ravel()), np.concatenate([offset_signs(projected), signs])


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
    gauges: Mapping[str, DamageGauge]
    model_id: str = ""

    @classmethod
    def load(cls, path: Path, gauges_path: Path) -> "SpeakerModel":
        with np.load(path) as file:

            def arrays(part: type, prefix: str) -> list[Floats]:
                names = [f"{prefix}.{field.name}" for field in fields(part)]
                return [file[name] * file[f"{name}.scale"] for name in names]

            streams = {kind: Stream(*arrays(Stream, kind)) for kinds in BANDS.values() for kind in kinds}
            spaces = {band: Space(*arrays(Space, band)) for band in BANDS}
        gauges: dict[str, dict[str, Floats]] = {band: {} for band in BANDS}
        with np.load(gauges_path) as file:
            for key, values in file.items():
                band, name = key.split(".")
                gauges[band][name] = values
        digest = hashlib.sha256(path.read_bytes() + gauges_path.read_bytes()).hexdigest()
        readers = {band: DamageGauge(gauges[band]) for band in BANDS}
        return cls(streams, spaces, readers, f"supervectors-{digest[:12]}")

    def supervector(self, cepstra: Features, band: str) -> tuple[Floats, Floats]:
        """The supervector before compensation, and the signs of damage in its streams."""
        parts, signs = zip(*(self.streams[kind].describe(cepstra[kind]) for kind in BANDS[band]), strict=True)
        weighted = [weight * part for weight, part in zip(BANDS[band].values(), parts, strict=True)]
        return np.concatenate(weighted), np.concatenate(signs)

    def measure(self, cepstra: Features, band: str) -> tuple[Floats, Floats]:
        """The supervector of a few seconds of speech, and the signs of damage in them."""
        space = self.spaces[band]
        whole, signs = self.supervector(cepstra, band)
        centred = whole - space.centre
        nuisance = space.nuisance @ centred
        summary = np.log(len(cepstra["narrow"])), "mel" in cepstra, np.log(nuisance @ nuisance)
        parts = summary, nuisance, signs, cepstra["quality"]
        every_sign = np.concatenate(parts, axis=None, dtype=np.float32)
        return unit(centred - nuisance @ space.nuisance), every_sign

    def derive(self, cepstra: Features) -> Features:
        """Each band's supervector, damage and normalisation, for the bands that the cepstra cover."""
        # The gauges know clips of a few seconds, so longer speech counts as several clips.
        count = max(round(len(cepstra["narrow"]) / _USUAL_FRAMES), 1)
        streams = {kind: np.array_split(cepstra[kind], count) for kind in self.streams if kind in cepstra}
        clips = [{**cepstra, **{kind: parts[at] for kind, parts in streams.items()}} for at in range(count)]
        derived: dict[str, np.ndarray] = {}
        for band in (band for band, kinds in BANDS.items() if kinds.keys() <= cepstra.keys()):
            vectors, signs = zip(*(self.measure(clip, band) for clip in clips), strict=True)
            damages = [min(self.gauges[band](each), 1) for each in signs]
            derived |= self.pool(band, vectors, damages, [len(clip["narrow"]) for clip in clips])
        return derived

    def merge(self, captures: Sequence[Features]) -> Features:
        merged: dict[str, np.ndarray] = {}
        for band in BANDS:
            if having := Batch(capture for capture in captures if f"{band}_vector" in capture):
                frames = [len(capture["narrow"]) for capture in having]
                vectors, damages = having.stack(f"{band}_vector"), having.stack(f"{band}_damage")
                merged |= self.pool(band, vectors, damages, frames)
        return merged

    def pool(
        self, band: str, vectors: ArrayLike, damages: ArrayLike, frames: Sequence[int]
    ) -> dict[str, np.ndarray]:
        """Words average out and damage does not, so it is a larger share of the pooled supervector."""
        weights = np.sqrt(frames, dtype=np.float32)
        total = weights @ np.asarray(vectors, dtype=np.float32)
        length = max(np.linalg.norm(total), np.float32(1e-20))
        return {
            f"{band}_vector": (total / length).astype(np.float16),
            f"{band}_damage": np.array(weights @ np.asarray(damages) / length, np.float32),
            f"{band}_normalisation": self.spaces[band].normalisation(total / length, sum(frames)),
        }

    def compare(self, probes: Batch, references: Batch) -> Floats:
        scores = np.empty((len(probes), len(references)), np.float32)
        left, right = probes.prepared(_by_band), references.prepared(_by_band)
        all_wide = len(left["wide"][0]) == len(probes) and len(right["wide"][0]) == len(references)
        for band in ("wide",) if all_wide else ("narrow", "wide"):
            rows, first, first_damage, first_norm = left[band]
            columns, second, second_damage, second_norm = right[band]
            if len(rows) and len(columns):
                cosines = first @ second.T - np.outer(first_damage, second_damage)
                mean, spread, factor = first_norm.T[:, :, None]
                other_mean, other_spread, other_factor = second_norm.T
                standard = ((cosines - mean) / spread + (cosines - other_mean) / other_spread) / 2
                scores[np.ix_(rows, columns)] = standard * factor * other_factor
        return scores

    def vector(self, features: Features) -> Floats:
        folded = [weight * _folded(features, band, length) for band, (length, weight) in _FOLDS.items()]
        return unit(np.concatenate(folded))

    def sensor(self, features: Features) -> Floats:
        """Clean recordings of one band speak for each other. Loosening damaged ones would undo the gauge."""
        band = "wide" if "wide_vector" in features else "narrow"
        return np.array([2 * (band == "wide"), features[f"{band}_damage"] * _DAMAGE_APART], np.float32)

    def search_vectors(self, features: Features) -> tuple[Labels, Floats]:
        """Labelled by their place in `BANDS`, the widest first."""
        bands = {label: band for label, band in enumerate(BANDS) if f"{band}_vector" in features}
        return tuple(bands), np.array([_folded(features, band, _SEARCH_FOLD) for band in bands.values()])


@cache
def shipped() -> SpeakerModel:
    return SpeakerModel.load(SHIPPED, SHIPPED_GAUGES)


def damage_of(features: Features) -> float:
    """The gauge's reading in the widest band."""
    return float(features.get("wide_damage", features["narrow_damage"]))


def _folded(features: Features, band: str, length: int) -> Floats:
    """A supervector folded onto itself: its entries are uncorrelated, so cosines nearly survive."""
    whole = features.get(f"{band}_vector", np.zeros(length))
    return np.asarray(whole.astype(np.float32).reshape(-1, length).sum(axis=0))


def _by_band(batch: Batch) -> dict[str, tuple[list[int], Floats, Floats, Floats]]:
    """For each band: which captures have it, and their supervectors, damage and normalisations."""
    layout = {}
    for band in BANDS:
        rows = [row for row, features in enumerate(batch) if f"{band}_vector" in features]
        vectors, damages, normalisations = (
            np.array([batch[row][f"{band}_{part}"] for row in rows], dtype=np.float32)
            for part in ("vector", "damage", "normalisation")
        )
        layout[band] = rows, vectors, damages, normalisations
    return layout


def frame_signs(
    packed: NDArray[np.int8], frames: Floats, expected: Floats, log_likelihoods: Floats, counts: Floats
) -> Floats:
    """From cepstra, their `frames` with slopes, what the sounds expect of those, and each sound's frames."""
    order, width = np.argsort(frames[:, 0], kind="stable"), packed.shape[1]
    ranked = order[len(order) % _RANKS :].reshape(_RANKS, -1)
    groups = [0, 1, 3, 8, 16, width // 2 + 9, width, width + 1, width + 8]
    signs = [
        log_likelihoods[ranked].mean(axis=1),
        frames[order[(_LEVEL_QUANTILES * len(order)).astype(int)], 0],
    ]
    for values in (frames[ranked], (frames - expected)[ranked]):
        powers = np.einsum("rij,rij->rj", values, values) / ranked.shape[1] + 1e-4
        signs += [values[..., :_COARSE_CEPSTRA].mean(axis=1), np.log(np.add.reduceat(powers, groups, axis=1))]
        signs.append(np.log(powers.mean(axis=0)))
    use = counts / len(frames)
    signs += [packed.mean(axis=0), np.sqrt(use), np.log(use @ use)]
    return np.concatenate(signs, axis=None, dtype=np.float32)


def offset_signs(offsets: Floats) -> Floats:
    """From offsets shaped (sounds, directions): how large they are, and how they spread over both."""
    power = offsets * offsets + 1e-9
    shares = power / power.sum()
    by_sound, by_direction = shares.sum(axis=1), shares.sum(axis=0)
    return np.log([power.sum(), by_sound @ by_sound, by_direction @ by_direction, *by_direction])
