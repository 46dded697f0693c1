"""A template's entry in the search index: its references as labelled unit vectors."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.plugin import Features, Labels
from biofuse.plugin.checked import CheckedModality

STORED = np.dtype("<f2")
#: For a template whose plugin is not installed. No model has this id, so it is derived when first needed.
UNKNOWN = b"[null,[],0]\n"


class Layout(NamedTuple):
    """What entries that share a matrix have in common. `references` is empty if there is no vector."""

    model_id: str | None
    references: Sequence[Sequence[int]]
    width: int


def parts(modality: CheckedModality, features: Features) -> tuple[Labels, NDArray[np.float32]] | None:
    found = modality.call(modality.plugin.search_vectors, features)
    if found is None:
        return None
    labels, vectors = found
    lengths = np.sqrt(np.square(vectors, dtype=np.float32).sum(axis=1, keepdims=True))
    return labels, (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


def pair(modality: CheckedModality, probe: Labels, reference: Labels) -> list[tuple[Labels, ...]]:
    """Each way in which the vectors may correspond: their positions in the probe, and in the reference."""
    return list(modality.call(modality.plugin.search_pairs, probe, reference))


def entry(modality: CheckedModality, references: Sequence[Features]) -> bytes:
    """A line of JSON that gives the `Layout`, then the vectors."""
    found = [each for features in references if (each := parts(modality, features)) is not None]
    if len(found) < len(references):
        found = []
    layout = Layout(
        modality.plugin.model_id, [labels for labels, _ in found], found[0][1].shape[1] if found else 0
    )
    header = json.dumps(layout, separators=(",", ":")).encode()
    return b"".join([header, b"\n", *(vectors.astype(STORED).tobytes() for _, vectors in found)])
