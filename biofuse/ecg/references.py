"""One person's captures merged into a reference, which keeps what any subset of its leads needs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from biofuse.ecg import lead_sets
from biofuse.ecg.conditioning import Floats
from biofuse.ecg.encoder import Encoder
from biofuse.ecg.lead_sets import UNNAMED_ALONE, Codes, joint_beats, joint_leads, with_arms_swapped
from biofuse.ecg.sensors import shared_sensor
from biofuse.plugin import Batch, Features

_TINY = np.float32(1e-12)


def lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)) + _TINY)


def joint_vectors(encoder: Encoder, beats: Floats, interval: float) -> Floats:
    """For one record's (8, samples): its vector as recorded, and with the arms swapped."""
    both = np.stack([beats, with_arms_swapped(beats) * beats.any(axis=1, keepdims=True)])
    return encoder(both, np.full(2, interval, np.float32))


def merge_captures(captures: Sequence[Features]) -> list[Features]:
    """Captures of an unnamed lead stay apart from the rest, since they pair more freely."""
    unnamed = [capture for capture in captures if codes_of(capture) == UNNAMED_ALONE]
    named = [capture for capture in captures if codes_of(capture) != UNNAMED_ALONE]
    return [_merged(some) for some in (named, unnamed) if some]


def with_only(features: Features, codes: Codes) -> Features:
    """A reference that offers only these of its leads."""
    own = codes_of(features)
    rows = [own.index(code) for code in codes]
    fewer = {name: features[name][rows] for name in ("leads", "vectors")} | shared_sensor([features])
    if "joint" not in features:
        return fewer
    beats, intervals = _joint_inputs(features)
    joint = {"joint": features["joint"], "joint_rows": np.array(joint_rows(features), np.int8)}
    return fewer | joint | {"joint_beats": beats, "intervals": intervals}


def _merged(captures: Sequence[Features]) -> Features:
    if len(captures) == 1:
        (capture,) = captures
        kept = ("leads", "vectors", "recorder", "channel", "joint", "beats", "interval")
        return {name: capture[name] for name in kept if name in capture}
    weights = np.array([capture["quality"] + 0.1 for capture in captures], np.float32)
    by_lead = defaultdict(list)
    for index, capture in enumerate(captures):
        for code, vector in zip(codes_of(capture), capture["vectors"], strict=True):
            by_lead[code].append((vector, weights[index]))
    codes = sorted(by_lead)
    vectors = [_mean_vector(*map(np.array, zip(*by_lead[code], strict=True))) for code in codes]
    merged: dict[str, np.ndarray] = {"leads": np.array(codes, np.int8), "vectors": np.array(vectors)}
    merged |= shared_sensor(captures)
    if several := [index for index, capture in enumerate(captures) if "joint" in capture]:
        most = max((joint_rows(captures[index]) for index in reversed(several)), key=len)
        fullest = [index for index in several if joint_rows(captures[index]) == most]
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
    return np.asarray(total * (certainty.max() / lengths(total)))


def codes_of(features: Features) -> Codes:
    return tuple(features["leads"].tolist())


def joint_rows(features: Features) -> Codes:
    if "joint" not in features:
        return ()
    rows = features.get("joint_rows")
    return joint_leads(codes_of(features)) if rows is None else tuple(rows.tolist())


def _joint_inputs(features: Features) -> tuple[Floats, Floats]:
    """The beats and intervals of a capture, or of each capture that went into a reference."""
    if "joint_beats" in features:
        return features["joint_beats"], features["intervals"]
    return joint_beats(codes_of(features), features["beats"])[None], features["interval"][None]


def joint_vectors_of(members: Batch, rows: Codes, swapped: bool, encoder: Encoder) -> Floats:
    """Of just these rows, as (members, width). All members have the same `joint_rows`."""
    if rows == joint_rows(members[0]):
        return members.stack("joint")[:, int(swapped)]
    beats, intervals = zip(*map(_joint_inputs, members), strict=True)
    every, shown = np.concatenate(beats), np.isin(np.arange(len(lead_sets.JOINT_LEADS)), rows)[:, None]
    each = encoder((with_arms_swapped(every) if swapped else every) * shown, np.concatenate(intervals))
    starts, certainties = [0, *accumulate(map(len, intervals[:-1]))], lengths(each)
    total = np.add.reduceat(each * certainties[:, None], starts)
    return np.asarray(total * (np.maximum.reduceat(certainties, starts) / lengths(total))[:, None])
