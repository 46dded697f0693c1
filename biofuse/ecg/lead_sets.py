"""Which leads of two ECGs correspond, and what a match on just those leads is worth."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.leads import LEADS, LIMB_RELATIONS, UNNAMED

Codes: TypeAlias = tuple[int, ...]

#: How leads are stored.
CODES = {UNNAMED: -1} | {name: code for code, name in enumerate(LEADS)}
UNNAMED_ALONE = (CODES[UNNAMED],)
#: The independent leads of the standard twelve, in the joint network's order.
JOINT_LEADS = ("I", "II", "V1", "V2", "V3", "V4", "V5", "V6")
_JOINT_CODES = tuple(CODES[name] for name in JOINT_LEADS)
#: Each of the six limb leads as a sum of I and II.
LIMB_LEADS = np.vstack([np.eye(2), LIMB_RELATIONS.T]).astype(np.float32)
#: Swapping the arm electrodes inverts lead I, which the encoder ignores, and exchanges these.
_EXCHANGED = {"II": "III", "III": "II", "aVR": "aVL", "aVL": "aVR"}
_ARMS_SWAPPED = {CODES[lead]: CODES[other] for lead, other in _EXCHANGED.items()}


def pair_leads(probe: Codes, reference: Codes) -> list[tuple[int, int]]:
    """The positions of the leads that correspond."""
    if len(probe) == len(reference) == 1 and UNNAMED_ALONE in (probe, reference):
        return [(0, 0)]
    probe, reference = ((CODES["I"],) if codes == UNNAMED_ALONE else codes for codes in (probe, reference))
    return [(at, reference.index(code)) for at, code in enumerate(probe) if code in reference]


@lru_cache(maxsize=1024)
def pairings(probe: Codes, reference: Codes) -> list[tuple[Codes, ...]]:
    """The positions in the probe and in the reference: as named, and then with the arms swapped."""
    options = [pair_leads(probe, reference)]
    if _ARMS_SWAPPED.keys() <= set(probe) & set(reference):
        options.append(pair_leads(tuple(_ARMS_SWAPPED.get(code, code) for code in probe), reference))
    return [tuple(zip(*sorted(pairs, key=lambda pair: pair[1]), strict=True)) for pairs in options if pairs]


@lru_cache(maxsize=1024)
def joint_leads(codes: Codes) -> Codes:
    """The rows of `JOINT_LEADS` that these leads give. Any two limb leads give both I and II."""
    if len(_limbs(codes)) >= 2:
        codes += _JOINT_CODES[:2]
    return tuple(row for row, code in enumerate(_JOINT_CODES) if code in codes)


def joint_beats(codes: Codes, beats: Floats) -> Floats:
    """From one record's (leads, samples) to the joint network's eight rows, with zeros for absent leads."""
    joint = np.zeros((len(JOINT_LEADS), beats.shape[1]), np.float32)
    for row, code in enumerate(_JOINT_CODES):
        if code in codes:
            joint[row] = beats[codes.index(code)]
    limbs = _limbs(codes)
    if len(limbs) >= 2 and not set(_JOINT_CODES[:2]) <= set(codes):
        joint[:2] = np.linalg.pinv(LIMB_LEADS[limbs]) @ beats[[*map(codes.index, limbs)]]
    return joint


def with_arms_swapped(joint: Floats) -> Floats:
    """Lead I turns over and lead III stands in for II. The chest leads do not change."""
    swapped = joint.copy()
    swapped[..., 0, :], swapped[..., 1, :] = -joint[..., 0, :], joint[..., 1, :] - joint[..., 0, :]
    return swapped


def _limbs(codes: Codes) -> list[int]:
    return [code for code in codes if 0 <= code < len(LIMB_LEADS)]


class LeadLevels(BaseModel, frozen=True):
    """What strangers score on some sets of leads, so that one calibration can serve them all.

    `levels` maps lead names, joined by spaces, to the scores at some falling false-match rates.
    The first entry is a single lead, whose scale is the common one.
    """

    levels: Mapping[str, Sequence[float]] = {}

    def to_common_scale(self, codes: Codes) -> tuple[list[float], list[float]] | None:
        """Scores on these leads, and the common scale's that are as rare. None if they need no change.

        A set that is not listed counts as the largest that it holds, and as the worst if there are several.
        """
        if not self.levels or codes == UNNAMED_ALONE:
            return None
        names, first = {LEADS[code] for code in codes}, next(iter(self.levels))
        if names == {first}:
            return None
        held = [key for key in self.levels if set(key.split()) <= names]
        held = held or [key for key in self.levels if key in LEADS]
        most = max(len(key.split()) for key in held)
        ours = np.max([self.levels[key] for key in held if len(key.split()) == most], axis=0)
        # The scales meet at the top, where people who share a conduction fault look alike in every lead.
        return [-2, *ours, 1, 2], [-2, *self.levels[first], 1, 2]
