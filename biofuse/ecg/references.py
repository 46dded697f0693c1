"""One person's captures merged into a reference, and many captures or references laid out for comparing."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from math import inf, isnan, log2, log10, nan
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg import detail
from biofuse.ecg.conditioning import Floats
from biofuse.ecg.encoder import Encoder
from biofuse.ecg.lead_sets import UNNAMED_ALONE, Codes, joint_beats, joint_leads, with_arms_swapped
from biofuse.plugin import Batch, Features

Recorder: TypeAlias = tuple[float, ...]
Kept = TypeVar("Kept")

_TINY = np.float32(1e-12)
_UNDISTORTED = np.zeros(2, np.float32)
_UNKNOWN_RECORDER = np.full(2, nan, np.float32)
#: Stands for what is unknown, which is then near itself and nothing else.
_FAR = -1e9
_MOST_REMEMBERED = 32


def recorder_of(fs: float, qrs_height: float) -> Floats:
    """Scaled so that one recorder's captures lie within 1: rates within 3.5%, and heights within tenfold."""
    return np.array([20 * log2(fs), log10(qrs_height) if 0 < qrs_height < inf else nan], np.float32)


def sensor_of(features: Features) -> Floats:
    """The recorder, which format 1 templates do not know, and a number for the set of leads."""
    leads = sum(2 << code + 1 for code in features["leads"].tolist())
    return np.array([*features.get("recorder", _UNKNOWN_RECORDER).tolist(), leads], np.float32)


def lengths(vectors: Floats) -> Floats:
    found: Floats = np.sqrt(np.vecdot(vectors, vectors)) + _TINY
    return found


def transformed(vectors: Floats, matrix: Floats) -> Floats:
    """Each vector keeps its length, which is its certainty."""
    moved = vectors @ matrix
    scaled: Floats = moved * (lengths(vectors) / lengths(moved))[..., None]
    return scaled


def joint_vectors(encoder: Encoder, beats: Floats, interval: float) -> Floats:
    """For one record's (8, samples): its vector as recorded, and with the arms swapped."""
    both = np.stack([beats, with_arms_swapped(beats) * beats.any(axis=1, keepdims=True)])
    return encoder(both, np.full(2, interval, np.float32))


def merge_captures(captures: Sequence[Features]) -> list[Features]:
    """Captures of an unnamed lead stay apart from the rest, since they pair more freely."""
    unnamed = [capture for capture in captures if _codes(capture) == UNNAMED_ALONE]
    named = [capture for capture in captures if _codes(capture) != UNNAMED_ALONE]
    return [_merged(some) for some in (named, unnamed) if some]


def with_only(features: Features, codes: Codes) -> Features:
    """A reference that offers only these of its leads."""
    own = _codes(features)
    rows = [own.index(code) for code in codes]
    fewer = {"leads": features["leads"][rows], "vectors": features["vectors"][rows]}
    if "joint" not in features:
        return fewer
    beats, intervals = _joint_inputs(features)
    joint_rows = np.array(_joint_rows(features), np.int8)
    return fewer | {
        "joint": features["joint"],
        "joint_rows": joint_rows,
        "joint_beats": beats,
        "intervals": intervals,
    }


def _merged(captures: Sequence[Features]) -> Features:
    if len(captures) == 1:
        (capture,) = captures
        kept = ("leads", "distortion", "vectors", "detail", "recorder", "joint", "beats", "interval")
        return {name: capture[name] for name in kept if name in capture}
    weights = np.array([capture["quality"] + 0.1 for capture in captures], np.float32)
    by_lead = defaultdict(list)
    for index, capture in enumerate(captures):
        for code, vector, fine in zip(_codes(capture), capture["vectors"], _detail(capture), strict=True):
            by_lead[code].append((vector, fine, weights[index]))
    codes = sorted(by_lead)
    vectors, details = [], []
    for code in codes:
        own, fine, shares = map(np.array, zip(*by_lead[code], strict=True))
        vectors.append(_mean_vector(own, shares))
        details.append(detail.merged_detail(fine.astype(np.float32)))
    merged: dict[str, NDArray[Any]] = {
        "leads": np.array(codes, np.int8),
        "vectors": np.array(vectors),
        "detail": np.array(details),
        "recorder": _shared_recorder(captures),
    }
    if (distortions := _distortions(captures)) is not None:
        merged["distortion"] = distortions.mean(axis=0)
    if several := [index for index, capture in enumerate(captures) if "joint" in capture]:
        most = max((_joint_rows(captures[index]) for index in reversed(several)), key=len)
        fullest = [index for index in several if _joint_rows(captures[index]) == most]
        inputs = [_joint_inputs(captures[index]) for index in fullest]
        both = np.array([captures[index]["joint"] for index in fullest])
        merged |= {
            "joint": np.array([_mean_vector(both[:, way], weights[fullest]) for way in (0, 1)]),
            "joint_rows": np.array(most, np.int8),
            "joint_beats": np.concatenate([beats for beats, _ in inputs]),
            "intervals": np.concatenate([intervals for _, intervals in inputs]),
        }
    return merged


def _mean_vector(vectors: Floats, weights: Floats) -> Floats:
    """As certain as the most certain of them."""
    certainty = lengths(vectors)
    total = (weights * certainty) @ vectors
    mean: Floats = total * (certainty.max() / lengths(total))
    return mean


def _shared_recorder(captures: Sequence[Features]) -> Floats:
    known = np.array([capture["recorder"] for capture in captures if "recorder" in capture])
    if not len(known) or not (known.max(axis=0) - known.min(axis=0) <= 1).all():
        return _UNKNOWN_RECORDER
    mean: Floats = known.mean(axis=0)
    return mean


def _codes(features: Features) -> Codes:
    return tuple(features["leads"].tolist())


def _detail(features: Features) -> Floats:
    """Format 1 templates have none."""
    if "detail" in features:
        return features["detail"]
    return np.zeros((len(features["leads"]), detail.WIDTH), np.float32)


def _distortions(captures: Sequence[Features]) -> Floats | None:
    """A row for each capture, or None if none is distorted."""
    if not any("distortion" in capture for capture in captures):
        return None
    return np.array([capture.get("distortion", _UNDISTORTED) for capture in captures])


def _joint_rows(features: Features) -> Codes:
    if "joint" not in features:
        return ()
    return (
        tuple(features["joint_rows"].tolist()) if "joint_rows" in features else joint_leads(_codes(features))
    )


def _joint_inputs(features: Features) -> tuple[Floats, Floats]:
    """The beats and intervals of a capture, or of each capture that went into a reference."""
    if "joint_beats" in features:
        return features["joint_beats"], features["intervals"]
    return joint_beats(_codes(features), features["beats"])[None], features["interval"][None]


class Memo(dict[object, Kept]):
    """Starts afresh when it is full, because probes can offer thousands of different sets of leads."""

    def __setitem__(self, key: object, value: Kept) -> None:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        super().__setitem__(key, value)


class Group:
    """The members of a batch that have the same leads. Arrays are shaped (leads, members, width)."""

    def __init__(self, members: Sequence[Features], positions: list[int]) -> None:
        self.members, self.positions = members, positions
        self.codes, self.joint_rows = _codes(members[0]), _joint_rows(members[0])
        self.vectors = _stacked([member["vectors"] for member in members])
        self.details = _stacked([_detail(member) for member in members])
        self.distortions = _distortions(members)
        self._encoded: Memo[Floats] = Memo()
        #: What a matcher has worked out from the group, under keys of its own.
        self.derived: Memo[Any] = Memo()

    @cached_property
    def recorder(self) -> Recorder:
        """The first member's, rounded."""
        return _rounded_recorder(self.members[0])

    def joint(self, rows: Codes, swapped: bool, encoder: Encoder) -> Floats:
        """The joint vectors of just these rows, as (members, width)."""
        if rows == self.joint_rows:
            return np.array([member["joint"][int(swapped)] for member in self.members], np.float32)
        if (vectors := self._encoded.get((rows, swapped))) is None:
            beats, intervals, starts = self._inputs
            shown = np.isin(np.arange(beats.shape[1]), rows)[:, None]
            each = encoder((with_arms_swapped(beats) if swapped else beats) * shown, intervals)
            certainties = lengths(each)
            total = np.add.reduceat(each * certainties[:, None], starts)
            vectors = np.asarray(total * (np.maximum.reduceat(certainties, starts) / lengths(total))[:, None])
            self._encoded[rows, swapped] = vectors
        return vectors

    @cached_property
    def _inputs(self) -> tuple[Floats, Floats, list[int]]:
        """The beats and intervals of every capture behind the members, and where each member's begin."""
        beats, intervals = zip(*map(_joint_inputs, self.members), strict=True)
        starts = [0, *accumulate(map(len, intervals[:-1]))]
        return np.concatenate(beats), np.concatenate(intervals), starts


def _stacked(arrays: Sequence[Floats]) -> Floats:
    return np.ascontiguousarray(np.array(arrays, np.float32).swapaxes(0, 1))


def by_leads(batch: Batch) -> list[Group]:
    return _grouped(batch, [(_codes(each), _joint_rows(each)) for each in batch])


def by_sensor(batch: Batch) -> list[Group]:
    return _grouped(batch, [(_codes(each), _joint_rows(each), _rounded_recorder(each)) for each in batch])


def recorders_of(batch: Batch) -> Floats:
    recorders = np.array([each.get("recorder", _UNKNOWN_RECORDER) for each in batch])
    return np.where(np.isnan(recorders), _FAR, recorders)


def _rounded_recorder(features: Features) -> Recorder:
    recorder = features.get("recorder", _UNKNOWN_RECORDER).tolist()
    return tuple([_FAR if isnan(number) else round(number) for number in recorder])


def _grouped(batch: Batch, keys: Sequence[object]) -> list[Group]:
    found = defaultdict(list)
    for position, key in enumerate(keys):
        found[key].append(position)
    return [Group([batch[at] for at in positions], positions) for positions in found.values()]
