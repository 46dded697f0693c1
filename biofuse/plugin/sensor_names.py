"""Keeps the name that an integrator gave a sensor among a capture's features, for every modality alike."""

import unicodedata
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from biofuse.plugin.batch import Features

_KEY = "sensor_name"
_UNNAMED, _MIXED = np.zeros(2, np.float32), np.full(2, np.nan, np.float32)


def named(features: Features, name: str | None) -> Features:
    """With two numbers that differ by more than 1 between names. Letter case and blanks do not count."""
    if not name:
        return features
    spelling = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    digest = blake2b(spelling.encode(errors="surrogatepass"), digest_size=8).digest()
    return {**features, _KEY: (np.frombuffer(digest, "<u4") >> 10).astype(np.float32) * 2 + 2}


def name_of(features: Features) -> np.ndarray:
    return features.get(_KEY, _UNNAMED)


def without_name(features: Features) -> Features:
    return {key: array for key, array in features.items() if key != _KEY} if _KEY in features else features


def named_after(derived: Features, captures: Sequence[Features]) -> Features:
    """What was derived from several sensors' captures has an unknown sensor."""
    if not any(_KEY in each for each in captures):
        return derived
    first = name_of(captures[0])
    return {**derived, _KEY: first if all((name_of(each) == first).all() for each in captures) else _MIXED}
