"""From impostors' scores under several conditions to a calibration, for either plugin."""

from collections.abc import Sequence

import numpy as np

from benchmarks.false_matches import Site, extracted, sites_of
from biofuse.evaluation import Curve
from biofuse.plugin import Batch, Calibration
from biofuse.plugin.checked import CheckedModality
from training.voice.harms import Damage

RATES = np.array([0.9, 0.5, 0.1, 0.03, 0.01, 0.001])
#: An allowance applies in full to the rates that decide anything, and fades out above them.
_REACH = np.array([0, 0, 0.5, 1, 1, 1])


def curve(modality: CheckedModality, site: Site) -> Curve:
    """Of the matcher's own scores, which no gallery has refined."""
    references = Batch(modality.merge(own)[0] for own in site.enrolments.values())
    columns = {name: column for column, name in enumerate(site.enrolments)}
    scores = modality.compare(Batch(features for _, features in site.probes), references)
    return Curve.of_matrix(scores, [columns.get(name, -1) for name, _ in site.probes])


def levels(
    modality: CheckedModality, manifest: str, damages: Sequence[Damage], allowances: tuple[float, float]
) -> np.ndarray:
    """The score for each of `RATES` that holds on this manifest, clean and with each damage on both sides.

    `allowances` are the multiples of a low rate that clean and damaged impostors may reach, while nobody else
    is enrolled to correct the scores.
    """
    (site,), found = sites_of(modality, manifest), []
    when_clean, when_damaged = allowances
    for damage in (None, *damages):
        rates = RATES * (when_damaged if damage else when_clean) ** _REACH
        found.append(np.quantile(curve(modality, extracted(modality, site, damage)).impostor, 1 - rates))
    return np.max(found, axis=0)


def tabulated(scores: np.ndarray, eer: float, per_decade: float) -> Calibration:
    return Calibration(
        dict(zip(RATES.tolist(), scores.round(2).tolist(), strict=True)), eer, per_decade=per_decade
    )
