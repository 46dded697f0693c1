"""Compares ECGs lead by lead, pairing the leads by name."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.leads import LEADS, UNNAMED
from biofuse.plugin import Batch, Features

Codes: TypeAlias = tuple[int, ...]

JOINT_LEADS = ("I", "II", "V1", "V2", "V3", "V4", "V5", "V6")
#: How leads are stored.
CODES = {UNNAMED: -1} | {name: code for code, name in enumerate(LEADS)}
_UNNAMED_ALONE = (CODES[UNNAMED],)
#: Swapping the arm electrodes inverts lead I, which the encoder ignores, and exchanges these.
_ARMS_SWAPPED = {
    CODES[a]: CODES[b] for a, b in [("II", "III"), ("III", "II"), ("aVR", "aVL"), ("aVL", "aVR")]
}
#: Strangers' mean cosine spreads less over many leads. At each cosine, this lift puts twelve leads' strangers
#: where one lead's are, in the training corpus. It fades at the top, where people who share a
#: conduction fault look alike in every lead.
_COSINES, _LIFTS = (0.25, 0.41, 0.51, 0.59, 0.71, 0.87, 1.0), (0.0, 0.12, 0.17, 0.18, 0.13, 0.04, 0.0)


def pair_leads(probe: Codes, reference: Codes) -> list[tuple[int, int]]:
    """The positions of the leads that correspond."""
    if len(probe) == len(reference) == 1 and _UNNAMED_ALONE in (probe, reference):
        return [(0, 0)]
    probe, reference = ((CODES["I"],) if codes == _UNNAMED_ALONE else codes for codes in (probe, reference))
    return [(at, reference.index(code)) for at, code in enumerate(probe) if code in reference]


def compare_leads(probes: Batch, references: Batch) -> Floats:
    """The mean cosine over paired leads, or minus infinity where none pair."""
    scores = np.full((len(probes), len(references)), -np.inf, dtype=np.float32)
    for probe_leads, rows, left in probes.prepared(_by_leads):
        for reference_leads, columns, right in references.prepared(_by_leads):
            options = [_mean_cosine(left, right, *pairs) for pairs in pairings(probe_leads, reference_leads)]
            if options:
                scores[rows[:, None], columns] = np.maximum(options[0], options[-1])
    return scores


def merge_leads(captures: Sequence[Features]) -> list[Features]:
    """Average each lead's vectors, by quality. Unnamed leads stay apart, since they pair more freely."""
    sums: dict[int, Floats] = {}
    for capture in captures:
        for code, vector in zip(capture["leads"].tolist(), capture["vectors"], strict=True):
            sums[code] = sums.get(code, 0) + vector * (capture["quality"] + np.float32(0.1))
    merged: list[Features] = []
    for codes in (sorted(sums.keys() - _UNNAMED_ALONE), list(sums.keys() & _UNNAMED_ALONE)):
        if codes:
            vectors = np.array([sums[code] / np.linalg.norm(sums[code]) for code in codes])
            merged.append({"leads": np.array(codes, dtype=np.int8), "vectors": vectors})
    return merged


def _by_leads(batch: Batch) -> list[tuple[Codes, NDArray[np.intp], Floats]]:
    members = defaultdict(list)
    for index, features in enumerate(batch):
        members[tuple(features["leads"].tolist())].append(index)
    return [
        (codes, np.array(indices), np.array([batch[index]["vectors"] for index in indices]))
        for codes, indices in members.items()
    ]


@lru_cache(maxsize=1024)
def pairings(probe: Codes, reference: Codes) -> list[tuple[Codes, ...]]:
    options = [pair_leads(probe, reference)]
    if _ARMS_SWAPPED.keys() <= set(probe) & set(reference):
        options.append(pair_leads(tuple(_ARMS_SWAPPED.get(code, code) for code in probe), reference))
    return [tuple(zip(*sorted(pairs, key=lambda pair: pair[1]), strict=True)) for pairs in options if pairs]


def _mean_cosine(left: Floats, right: Floats, left_leads: Codes, right_leads: Codes) -> Floats:
    count = len(left_leads)
    chosen = right if count == right.shape[1] else right[:, right_leads]  # a large gallery is not copied
    total = left[:, left_leads].reshape(len(left), -1) @ chosen.reshape(len(right), -1).T
    mean: Floats = total / np.float32(count)
    if count > 1:
        mean += min(1, 1.1 * (1 - 1 / count)) * np.interp(mean, _COSINES, _LIFTS)
    return mean
