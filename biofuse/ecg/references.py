"""One person's captures merged into a reference, and many captures or references laid out for comparing."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.encoder import Encoder
from biofuse.ecg.lead_sets import UNNAMED_ALONE, Codes, joint_beats, joint_leads, with_arms_swapped
from biofuse.ecg.sensors import Recorder, recorder_of, shared_sensor
from biofuse.plugin import Batch, Features

_TINY = np.float32(1e-12)


def lengths(vectors: Floats) -> Floats:
    found: Floats = np.sqrt(np.vecdot(vectors, vectors)) + _TINY
    return found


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
    fewer = {
        "leads": features["leads"][rows],
        "vectors": features["vectors"][rows],
        **shared_sensor([features]),
    }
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
        kept = ("leads", "vectors", "recorder", "channel", "joint", "beats", "interval")
        return {name: capture[name] for name in kept if name in capture}
    weights = np.array([capture["quality"] + 0.1 for capture in captures], np.float32)
    by_lead = defaultdict(list)
    for index, capture in enumerate(captures):
        for code, vector in zip(_codes(capture), capture["vectors"], strict=True):
            by_lead[code].append((vector, weights[index]))
    codes = sorted(by_lead)
    merged: dict[str, NDArray[Any]] = {
        "leads": np.array(codes, np.int8),
        "vectors": np.array(
            [_mean_vector(*map(np.array, zip(*by_lead[code], strict=True))) for code in codes]
        ),
        **shared_sensor(captures),
    }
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


def _codes(features: Features) -> Codes:
    return tuple(features["leads"].tolist())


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


class Group:
    """The members of a batch that have the same leads. Arrays are shaped (leads, members, width)."""

    def __init__(self, members: Sequence[Features], positions: list[int]) -> None:
        self.members, self.positions = members, positions
        self.codes, self.joint_rows = _codes(members[0]), _joint_rows(members[0])
        self.vectors = _stacked([member["vectors"] for member in members])
        #: The members' vectors as the matcher has laid them out, with the whitening that it used.
        self.layouts: dict[object, tuple[Floats | None, Floats, Floats]] = {}

    @cached_property
    def recorder(self) -> Recorder | None:
        """The first member's."""
        return recorder_of(self.members[0])

    def joint(self, rows: Codes, swapped: bool, encoder: Encoder) -> Floats:
        """The joint vectors of just these rows, as (members, width)."""
        if rows == self.joint_rows:
            return np.array([member["joint"][int(swapped)] for member in self.members], np.float32)
        beats, intervals, starts = self._inputs
        shown = np.isin(np.arange(beats.shape[1]), rows)[:, None]
        each = encoder((with_arms_swapped(beats) if swapped else beats) * shown, intervals)
        certainties = lengths(each)
        total = np.add.reduceat(each * certainties[:, None], starts)
        return np.asarray(total * (np.maximum.reduceat(certainties, starts) / lengths(total))[:, None])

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


def by_recorder(batch: Batch) -> list[Group]:
    return _grouped(batch, [(_codes(each), _joint_rows(each), recorder_of(each)) for each in batch])


def _grouped(batch: Batch, keys: Sequence[object]) -> list[Group]:
    found = defaultdict(list)
    for position, key in enumerate(keys):
        found[key].append(position)
    return [Group([batch[at] for at in positions], positions) for positions in found.values()]
