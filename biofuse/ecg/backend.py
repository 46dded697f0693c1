"""What `biofuse fit` learns for ECG: to discount the directions in which one person's vectors move.

This is within-class covariance normalisation (Hatch et al. 2006), shrunk because a site has few people.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.references import lengths
from biofuse.plugin import Features

_SHRINKAGE = 0.7
#: Changes within a visit are weaker evidence of what changes between visits.
_WITHIN_VISIT_WEIGHT = 0.7
#: Removing all of the site's mean would exaggerate the vectors that lie close to it.
_CENTRING = 0.4


def learn_backend(people: Sequence[Sequence[Sequence[Features]]]) -> Features | None:
    """From each person's captures, grouped by visit. None if nobody was recorded twice."""
    changes, means = [], []
    for visits in people:
        for lead in _by_lead(visits):
            visit_means = np.array([vectors.mean(axis=0) for vectors in lead])
            means.append(visit_means.mean(axis=0))
            changes.append(visit_means - means[-1])
            changes += [
                _WITHIN_VISIT_WEIGHT * (each - mean) for each, mean in zip(lead, visit_means, strict=True)
            ]
    if not changes or not (stacked := np.concatenate(changes).astype(np.float64)).any():
        return None
    variances, axes = np.linalg.eigh(stacked.T @ stacked)
    whitening = axes / np.sqrt(variances / variances.mean() + _SHRINKAGE) @ axes.T
    return {"centre": _CENTRING * np.mean(means, axis=0), "whitening": whitening.astype(np.float32)}


def apply_backend(backend: Features, vectors: Floats) -> Floats:
    moved = (vectors - backend["centre"]) @ backend["whitening"]
    as_certain: Floats = moved * (lengths(vectors) / lengths(moved))[:, None]
    return as_certain


def _by_lead(visits: Sequence[Sequence[Features]]) -> list[list[Floats]]:
    """For each lead, each visit's vectors."""
    found: dict[int, dict[int, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    for visit, captures in enumerate(visits):
        for capture in captures:
            for code, vector in zip(capture["leads"].tolist(), capture["vectors"], strict=True):
                found[code][visit].append(vector)
    return [[np.array(vectors) for vectors in lead.values()] for lead in found.values()]
