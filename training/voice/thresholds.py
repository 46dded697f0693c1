"""From impostors' scores under several conditions to a calibration, for either plugin."""

from collections.abc import Sequence

import numpy as np

from benchmarks.false_matches import Site, extracted, sites_of
from biofuse.evaluation import Curve
from biofuse.plugin import Batch, Calibration
from biofuse.plugin.checked import CheckedModality
from training.voice.harms import Damage

RATES = np.array([0.9, 0.5, 0.1, 0.03, 0.01, 0.001])
#: With nobody else enrolled to correct it, heavy damage on both sides may exceed a low rate by this much.
ALLOWANCES = np.array([1, 1, 2, 3, 3, 3])


def curve(modality: CheckedModality, site: Site) -> Curve:
    """Of the matcher's own scores, which no gallery has refined."""
    references = Batch(modality.merge(own)[0] for own in site.enrolments.values())
    columns = {name: column for column, name in enumerate(site.enrolments)}
    scores = modality.compare(Batch(features for _, features in site.probes), references)
    return Curve.of_matrix(scores, [columns.get(name, -1) for name, _ in site.probes])


def levels(modality: CheckedModality, manifest: str, damages: Sequence[Damage]) -> np.ndarray:
    """The score for each of `RATES` that holds on this manifest, clean and with each damage on both sides."""
    (site,) = sites_of(modality, manifest)
    found = [np.quantile(curve(modality, extracted(modality, site)).impostor, 1 - RATES)]
    for damage in damages:
        impostors = curve(modality, extracted(modality, site, damage)).impostor
        found.append(np.quantile(impostors, 1 - ALLOWANCES * RATES))
    return np.max(found, axis=0)


def tabulated(scores: np.ndarray, eer: float, per_decade: float) -> Calibration:
    return Calibration(
        dict(zip(RATES.tolist(), scores.round(2).tolist(), strict=True)), eer, per_decade=per_decade
    )
