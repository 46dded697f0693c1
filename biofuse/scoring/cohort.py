"""Refines a modality's false-match rates with the people of a gallery.

Each probe and each reference is measured against the same few enrolled people (symmetric normalisation),
which takes out what the site's sensor and population add to every score.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import InputError
from biofuse.plugin import Batch, Calibration, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.evidence import evidence_of

MIN_PEOPLE = 20
#: For a modality that ships no calibration.
UNCALIBRATED_SIZE = 200
#: Someone who matches a member at this rate may be that member under another name.
_SAME_PERSON = float(evidence_of(1e-3))
#: The shipped rates keep a say, because a cohort has too few people to show the tail.
_MOST_TRUST = 0.85
_PEOPLE_FOR_HALF_TRUST = 20
_LEAST_SPREAD = 0.3
#: The most that evidence may rise, at these levels. A cohort cannot see the rare look-alikes that fill the
#: far tail: to it they are merely unusual, which would flatter them most.
_LEVELS, _MOST_GAINS = (0.0, 2.2, 4.4), (2.0, 1.0, 0.0)
#: People who share a rare condition make the normalised tail as heavy as Student's t with this freedom.
_TAIL_FREEDOM = 40.0


class Standing(NamedTuple):
    """How some captures score against the cohort, and how far that can be trusted."""

    mean: NDArray[np.float64]
    spread: NDArray[np.float64]
    trust: NDArray[np.float64]


class Member(NamedTuple):
    capture: Features
    reference: Features

    @classmethod
    def of(cls, modality: CheckedModality, captures: Sequence[Features]) -> "Member":
        return cls(captures[0], modality.merge(captures)[0])


class Cohort:
    """Some distinct enrolled people, in one modality. Immutable."""

    def __init__(self, modality: CheckedModality, members: Sequence[Member] = ()) -> None:
        self._modality = modality
        self._given = modality.calibration
        self.members = tuple(members)
        self._captures = Batch(member.capture for member in members)
        self._references = Batch(member.reference for member in members)

    def joined_by(self, member: Member) -> "Cohort":
        return Cohort(self._modality, [*self.members, member])

    def admits(self, member: Member) -> bool:
        """Copies of one person are kept out: they would pass for a population and skew everyone's rates."""
        if len(self.members) >= (UNCALIBRATED_SIZE if self._given is None else self._given.cohort):
            return False
        if not self.members:
            return True
        probes = Batch(member)
        scores = self._modality.compare(probes, self._references)
        if self._given is not None:
            return bool(self._given.evidence(scores.max()) < _SAME_PERSON)
        # With no scale to go by, a copy is one that scores nearly as it does against itself.
        itself, closest = float(self._modality.compare(probes, probes)[1, 1]), float(scores[1].max())
        return closest == -np.inf or itself - closest > 0.02 * (itself - float(np.median(scores[1])))

    @cached_property
    def calibration(self) -> Calibration | None:
        """The one given, or else what the members' scores against each other show."""
        if self._given is not None or len(self.members) < MIN_PEOPLE:
            return self._given
        scores = self._modality.compare(self._captures, self._references)
        try:
            return Calibration.from_impostors(scores[np.triu_indices(len(scores), 1)])
        except InputError:  # the scores hardly vary
            return None

    def probe_standing(self, probes: Batch) -> Standing | None:
        if len(self.members) < MIN_PEOPLE or self.calibration is None:
            return None
        return standing(self._modality.compare(probes, self._references), self.calibration)

    def reference_standing(self, references: Batch) -> Standing | None:
        if len(self.members) < MIN_PEOPLE or self.calibration is None:
            return None
        return standing(self._modality.compare(self._captures, references).T, self.calibration)


def standing(scores: NDArray[Any], calibration: Calibration) -> Standing:
    """From scores shaped (captures, other people), with minus infinity where there is none."""
    # The highest score may be the person's own.
    evidence = calibration.evidence(np.sort(scores, axis=1)[:, :-1])
    comparable = evidence > -np.inf
    people = comparable.sum(axis=1)
    evidence = np.where(comparable, evidence, 0)
    mean, square = np.array([evidence, evidence**2]).sum(axis=2) / np.maximum(people, 1)
    spread = np.sqrt(np.maximum(square - mean**2, _LEAST_SPREAD**2))
    trust = (people >= MIN_PEOPLE - 1) * _MOST_TRUST * people / (people + _PEOPLE_FOR_HALF_TRUST)
    return Standing(mean, spread, trust)


def refine(evidence: NDArray[np.float64], probes: Standing, references: Standing) -> NDArray[np.float64]:
    """`evidence`, shaped (probes, references), moved towards what the cohort says of it."""
    finite = np.maximum(evidence, -100.0)
    by_probe = (finite - probes.mean[:, None]) / probes.spread[:, None]
    normalised = (by_probe + (finite - references.mean) / references.spread) / 2
    tamed = np.sign(normalised) * np.sqrt(_TAIL_FREEDOM * np.log1p(normalised**2 / _TAIL_FREEDOM))
    trust = np.minimum(probes.trust[:, None], references.trust)
    refined: NDArray[np.float64] = evidence + np.minimum(
        trust * (tamed - finite), np.interp(finite, _LEVELS, _MOST_GAINS)
    )
    return refined
