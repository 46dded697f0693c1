"""Which channels of a recording are ECG leads, and what each is called."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from biofuse.errors import InputError
from biofuse.io.labels import is_ramp, meaning
from biofuse.io.text import printable
from biofuse.samples import Signal

# Stored templates keep positions in LEADS, so only ever append to it.
LEADS: tuple[str, ...] = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
LEADS += ("X", "Y", "Z", "V7", "V8", "V9", "V3R", "V4R", "V5R", "V6R")
#: A lone lead with no telling name.
UNNAMED = ""

_TWELVE, _FRANK = LEADS[:12], LEADS[12:15]
#: III, aVR, aVL and aVF as sums of I and II, after Einthoven and Goldberger.
LIMB_RELATIONS = np.array([[-1, -0.5, 1, -0.5], [1, -0.5, -0.5, 1]])
_RELATION_TOLERANCE = 0.15
_RELATION_SAMPLES = 10_000


def name_leads(signal: Signal) -> dict[str, int]:
    """Each lead's standard name, or `UNNAMED`, with its column. Real doubt raises `InputError`."""
    labels = signal.channels or ("",) * signal.columns.shape[1]
    if len(labels) > 1 and "i" in labels and is_ramp(signal.columns[:, labels.index("i")]):
        labels = tuple("index" if label == "i" else label for label in labels)
    if named := _by_label(labels):
        return dict(named)
    unknown = [column for column, label in enumerate(labels) if meaning(label).kind == "unknown"]
    candidates = _unprocessed(labels, [each for each in unknown if not is_ramp(signal.columns[:, each])])
    if len(candidates) == 1:
        return {UNNAMED: candidates[0]}
    if len(candidates) in (6, 12) and _in_standard_order(signal, candidates):
        return dict(zip(_TWELVE, candidates, strict=False))
    raise _doubt("It is unclear which channel is the ECG" if candidates else "No channel is an ECG", labels)


@lru_cache(maxsize=256)
def _by_label(labels: tuple[str, ...]) -> dict[str, int]:
    """The leads, if the labels alone settle them."""
    meanings = [meaning(label) for label in labels]
    if len(labels) == 1 and meanings[0].kind not in ("time", "counter"):
        return {meanings[0].lead or UNNAMED: 0}  # whatever it is called, the quality gate judges it
    claims: dict[str, list[int]] = {}
    for column, meant in enumerate(meanings):
        if meant.kind == "ecg":
            claims.setdefault(meant.lead or UNNAMED, []).append(column)
    if len(claims) > 1:
        claims.pop(UNNAMED, None)
    # Anywhere but in a full 15-lead record, a bare X, Y and Z are an accelerometer's.
    if claims.keys() >= set(_TWELVE) and set(labels) >= set(_FRANK):
        claims = claims | {lead: [labels.index(lead)] for lead in _FRANK if lead not in claims}
    leads = {}
    for lead, columns in claims.items():
        leads[lead], *rivals = _unprocessed(labels, columns)
        if rivals:
            raise _doubt(f"Several channels claim to be {f'lead {lead}' if lead else 'the ECG'}", labels)
    return leads


def _unprocessed(labels: Sequence[str], columns: list[int]) -> list[int]:
    """A filtered copy yields to its original."""
    return [column for column in columns if not meaning(labels[column]).processed] or columns


def _in_standard_order(signal: Signal, columns: Sequence[int]) -> bool:
    limbs = signal.columns[:_RELATION_SAMPLES, list(columns[:6])].astype(np.float64)
    limbs = limbs[np.isfinite(limbs).all(axis=1)]
    if len(limbs) < 2:
        return False
    misfit = (limbs[:, 2:] - limbs[:, :2] @ LIMB_RELATIONS).std(axis=0)
    return bool(misfit.max() < _RELATION_TOLERANCE * limbs[:, :2].std(axis=0).min())


def _doubt(problem: str, labels: Sequence[str]) -> InputError:
    listed = printable(", ".join(label or f"{column} (no name)" for column, label in enumerate(labels)), 1000)
    return InputError(f"{problem}: {listed}. Pick one with `channel`, or name the leads I, II, V1 and so on.")
