"""From a matcher's own scores to false-match rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter
from scipy.special import ndtri

from biofuse.errors import InputError

#: A rate counts as shown by the data once this many impostors reached it.
ERRORS_TO_SHOW_A_RATE = 3
_TABULATED_RATES = (0.9, 0.5, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
_LOWEST_RATE_EXPONENT = 30
_TAIL_CAUTION = 1.4
_TIED, _HIGHEST_RATE = 1.5, 0.99


@dataclass(frozen=True)
class Calibration:
    """How often other people reach a score, measured on the worst sensor known.

    Attributes:
        thresholds: For each false-match rate, the score that this share of impostors reaches.
            Rates below the lowest one listed are extrapolated, and marked so.
        eer: The equal error rate to expect across visits. Fusion weighs the modality by it.
        cohort: The most enrolled people with whom each probe is also compared, to refine the rates for
            the site's own sensor and people. Zero keeps the rates as given.
        per_decade: The score that each further tenfold drop in the rate costs, past the lowest rate listed.
            Without it, each costs somewhat more than the last ones listed did.
        measured_to: The lowest listed rate that was measured on people whom the model never saw, if others
            follow it. Those count as extrapolated too.
    """

    thresholds: Mapping[float, float]
    eer: float = 0.2
    cohort: int = 200
    per_decade: float | None = None
    measured_to: float | None = None

    def __post_init__(self) -> None:
        rates = sorted(self.thresholds, reverse=True)
        scores = np.array([self.thresholds[rate] for rate in rates], dtype=np.float64)
        if len(rates) < 2 or not (rates[-1] > 0 and rates[0] < 1):
            raise InputError(f"A calibration needs two or more rates between 0 and 1, not {rates}.")
        if not (np.isfinite(scores).all() and (np.diff(scores) > 0).all()):
            raise InputError(f"A calibration's scores must rise as the rate falls, not be {scores.tolist()}.")
        if not 0 < self.eer <= 0.5:
            raise InputError(f"A calibration's eer must be above 0 and at most 0.5, not {self.eer}.")
        if self.per_decade is not None and not 0 < self.per_decade < np.inf:
            raise InputError(f"A calibration's per_decade must be above 0, not {self.per_decade}.")

    @classmethod
    def from_impostors(
        cls, scores: ArrayLike, *, eer: float = 0.2, cohort: int = 200, caution: float = 0.0
    ) -> "Calibration":
        """Tabulate each rate that three or more of these `scores` between different people reached.

        Scores that are not finite are left out, and too few or too even ones raise `InputError`. `caution`
        sets each score higher by so many standard errors. `eer` and `cohort` are the attributes.
        """
        values = np.asarray(scores, dtype=np.float64).ravel()
        values = values[np.isfinite(values)]
        rates = [rate for rate in _TABULATED_RATES if rate * len(values) >= ERRORS_TO_SHOW_A_RATE]
        counts = np.array(rates) * len(values)
        counts = np.maximum(counts - caution * np.sqrt(counts), 0)
        levels = np.quantile(values, 1 - counts / len(values)).tolist() if rates else []
        # Where scores tie, more impostors reach a level than lie above it.
        reached = {level: min(float((values >= level).mean()), _HIGHEST_RATE) for level in levels}
        rate_at = {
            level: reached[level] if reached[level] > _TIED * rate else rate
            for level, rate in zip(reversed(levels), reversed(rates), strict=True)
        }
        return cls({rate: level for level, rate in rate_at.items()}, eer, cohort)

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        """Read what `save` wrote to `path`."""
        return TypeAdapter(cls).validate_json(path.read_bytes())

    def save(self, path: Path) -> None:
        """Write it to `path` as JSON, for a plugin to ship."""
        path.write_bytes(TypeAdapter(Calibration).dump_json(self) + b"\n")

    @property
    def lowest_rate(self) -> float:
        """The lowest rate that is not extrapolated."""
        return max(min(self.thresholds), self.measured_to or 0)

    def evidence(self, scores: ArrayLike) -> NDArray[np.float64]:
        """Put the matcher's `scores`, of any shape, on the scale where impostors are standard normal."""
        values = np.asarray(scores, dtype=np.float64)
        levels, deviates = self._curve
        return np.where(np.isneginf(values), -np.inf, np.interp(values, levels, deviates))

    def scores(self, evidence: ArrayLike) -> NDArray[np.float64]:
        """Put `evidence` back on the matcher's own scale."""
        levels, deviates = self._curve
        return np.asarray(np.interp(np.asarray(evidence, dtype=np.float64), deviates, levels))

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        rates = sorted(self.thresholds, reverse=True)
        levels = [self.thresholds[rate] for rate in rates]
        # A fixed price for each tenfold drop is an exponential tail, which is heavier than a normal one.
        start = max(0, len(rates) - 3)
        listed = (levels[-1] - levels[start]) / np.log10(rates[start] / rates[-1])
        per_decade = self.per_decade or _TAIL_CAUTION * listed
        decades = np.arange(1, _LOWEST_RATE_EXPONENT + np.log10(rates[-1]))
        levels += list(levels[-1] + per_decade * decades)
        rates += list(rates[-1] / 10**decades)
        deviates = -ndtri(rates)
        per_deviate = (levels[1] - levels[0]) / (deviates[1] - deviates[0])
        floor = -100.0
        lowest_level = levels[0] + per_deviate * (floor - deviates[0])
        return np.array([lowest_level, *levels]), np.array([floor, *deviates])
