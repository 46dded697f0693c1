"""Who is taken for whom."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.systems.system import Roster
from biofuse.scoring.trials import Array

#: A system with no threshold of its own is judged at this false-match rate.
STAND_IN_RATE = 0.01


class PersonErrors(NamedTuple):
    """`mostly_with` is the other person in most of their false matches, and `with_them` counts those."""

    person: str
    genuine_trials: int
    rejected: int
    false_matches_as_probe: int
    false_matches_as_reference: int
    mostly_with: str
    with_them: int


def errors_by_person(tally: Tally, roster: Roster) -> list[PersonErrors]:
    """Those with the most false matches come first."""
    tally = tally.headline if tally.obstacle else tally
    probes, others = tally.probes, tally.impostors(tally.probes.offered)
    if tally.obstacle:
        level = tally.level_at(STAND_IN_RATE) if len(others) else np.inf
        accepted, false = probes.genuine > level, others[others.score > level]
    else:
        accepted, false = probes.accepted, others[others.accepted]
    subjects, people = (np.array(names, dtype=object) for names in (roster.probe_subjects, roster.people))
    tried, rejected = Counter(subjects[probes.truth >= 0]), Counter(subjects[(probes.truth >= 0) & ~accepted])
    probing, matched = subjects[false.probe], people[false.person]
    partners: dict[str, Counter[str]] = defaultdict(Counter)
    for first, second in zip([*probing, *matched], [*matched, *probing], strict=True):
        partners[first][second] += 1
    counts = tried, rejected, Counter(probing), Counter(matched)
    found = []
    for name in dict.fromkeys([*people, *subjects]):
        (partner,) = partners[name].most_common(1) or [("", 0)]
        found.append(PersonErrors._make([name, *(each[name] for each in counts), *partner]))
    return sorted(found, key=lambda each: (-partners[each.person].total(), -each.rejected))


def first_choices(tally: Tally, chosen: Array) -> tuple[Array, Array]:
    """For each chosen probe of an enrolled person: its own column, and the one that ranks first, or -1."""
    probes = tally.probes[chosen & (tally.probes.truth >= 0)]
    return probes.truth, np.where(probes.rank == 1, probes.truth, np.where(probes.tried, probes.rival, -1))


def agreement(truth: Array, named: Array) -> dict[str, float]:
    """Cohen's kappa, the mean F1 over people, and Matthews' coefficient, with no matrix of people squared."""
    size = max(truth.max(), named.max()) + 2
    labels = truth, named, truth[truth == named]
    own, called, right = (np.bincount(each + 1, minlength=size) / len(truth) for each in labels)
    gain, spread = right.sum() - own @ called, np.sqrt((1 - own @ own) * (1 - called @ called))
    return {
        "kappa": float(gain / (1 - own @ called)) if gain else 0.0,
        "f1": float(np.mean(2 * right[own > 0] / (own + called)[own > 0])),
        "mcc": float(gain / spread) if spread else 0.0,
    }
