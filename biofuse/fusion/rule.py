"""What every fusion rule offers, and the default rule."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.trials import Array, Trials, evidence_stack

#: A modality keeps this share of its weight at the lowest quality.
_WEIGHT_AT_NO_QUALITY = 0.6


class Rule(ABC):
    @abstractmethod
    def evidence(self, trials: Trials) -> Array:
        """(probes, people): standard normal for impostors, whatever is missing; NaN if everything is."""

    def order(self, trials: Trials) -> Array | None:
        """What ranks the people for each probe, highest first, where that is not the evidence."""
        return None

    def shown_evidence(self, trials: Trials) -> Array:
        """The evidence that remains when no rate is extrapolated."""
        capped = {
            name: replace(
                trait, evidence=np.minimum(trait.evidence, evidence_of(trait.calibration.lowest_rate))
            )
            for name, trait in trials.items()
            if trait.calibration is not None
        }
        return self.evidence(capped)


class WeightedEvidence(Rule):
    """Stouffer's sum, weighted by each modality's strength and the probe's quality. It needs no training.

    The weights do not depend on the scores, so no choice of what to offer or spoil helps an impostor.
    """

    def evidence(self, trials: Trials) -> Array:
        if len(trials) == 1:
            return next(iter(trials.values())).evidence
        evidence = evidence_stack(trials)
        present = ~np.isnan(evidence)
        shares = weights(trials)[:, :, None].astype(np.float32) * present
        length = np.sqrt((shares**2).sum(axis=0))
        fused: Array = (shares * np.where(present, evidence, 0)).sum(axis=0) / np.where(
            length > 0, length, np.nan
        )
        return fused


def weights(trials: Trials) -> Array:
    """(modalities, probes)"""
    floor = _WEIGHT_AT_NO_QUALITY
    return np.array([trait.strength * (floor + (1 - floor) * trait.quality) for trait in trials.values()])
