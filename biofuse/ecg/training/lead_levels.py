"""Measures what strangers score on each set of leads. It needs one record of a person, and no labels."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from biofuse.ecg.lead_sets import CODES, JOINT_LEADS, LeadLevels
from biofuse.ecg.leads import LEADS
from biofuse.ecg.references import with_only
from biofuse.plugin import Batch, Features, Modality

_RATES = (0.5, 0.1, 1e-2, 1e-3, 1e-4, 1e-5)
#: More leads tell most strangers apart better, but not those who share a pacemaker or a conduction fault.
#: A gallery holds too few of them to show it, so at each rate this share of the advantage is not credited.
_WITHHELD = (0, 0, 0.05, 0.15, 0.35, 0.7)
_ERRORS_FOR_A_LEVEL = 10
MOST_PEOPLE = 3000
_LIMBS, _CHEST = LEADS[:6], LEADS[6:12]
#: Besides each lead, each pair of independent leads, all leads, and all but one.
_USUAL_SETS = (
    *(_LIMBS[:3], _LIMBS, _CHEST, _CHEST[:3], _CHEST[3:], JOINT_LEADS, LEADS[:12]),
    *((*limbs, lead) for limbs in (_LIMBS[:2], _LIMBS) for lead in ("V1", "V2", "V5")),
)


def measure_lead_levels(ecg: Modality, people: Sequence[Features]) -> LeadLevels:
    """From one capture of each person, under a model that has no levels yet."""
    named = [each for each in people if len(each["leads"]) > 1]
    if not named:
        return LeadLevels()
    usual = Counter(frozenset(each["leads"].tolist()) for each in named).most_common(1)[0][0]
    named = [ecg.rederive(each) for each in named if usual <= set(each["leads"].tolist())][:MOST_PEOPLE]
    half = len(named) // 2
    rates = np.array([rate for rate in _RATES if rate * half**2 >= _ERRORS_FOR_A_LEVEL])
    if not len(rates):
        return LeadLevels()
    levels: dict[str, list[float]] = {}
    for names in _sets_of([LEADS[code] for code in sorted(usual)]):
        fewer = [with_only(each, tuple(CODES[name] for name in names)) for each in named]
        scores = ecg.compare(Batch(fewer[:half]), Batch(fewer[half:]))
        own = np.quantile(scores, 1 - rates).astype(float)
        advantage = np.maximum(next(iter(levels.values()), own) - own, 0)
        levels[" ".join(names)] = (own + advantage * _WITHHELD[: len(rates)]).round(4).tolist()
    return LeadLevels(levels=levels)


def _sets_of(leads: Sequence[str]) -> list[tuple[str, ...]]:
    sets = [*combinations(leads, 1), *combinations(JOINT_LEADS, 2), *_USUAL_SETS]
    sets += [*combinations(leads, len(leads) - 1), tuple(leads)]
    return [names for names in dict.fromkeys(sets) if set(names) <= set(leads)]
