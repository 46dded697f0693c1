"""The people of a gallery with whom each capture is also compared, to refine its false-match rates."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import InputError
from biofuse.plugin import Batch, Calibration, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.codec import encode
from biofuse.scoring.crowding import SAME_PERSON, Peers, Sensors, crowding, refine

#: A modality that ships no calibration takes one from this many people, or more, up to the second number.
_FEWEST_TO_CALIBRATE, _MOST_TO_CALIBRATE = 20, 200
_FEWEST_TO_REFINE = 3
#: A copy matches as the same person, or lies within this share of the way from a self-match to the usual.
_COPY_MARGIN = 0.02
_PEOPLE_AT_ONCE = 256


class Member(NamedTuple):
    """One enrolled person's first capture and first reference."""

    capture: Features
    reference: Features

    @classmethod
    def of(cls, modality: CheckedModality, captures: Sequence[Features]) -> "Member":
        return cls(captures[0], modality.merge(captures)[0])


class Standing(NamedTuple):
    """How crowded it is around one reference, and its place among a cohort's members, or -1."""

    crowding: Sequence[float] = (0.0, 0.0)
    member: int = -1


def cohort_size(modality: CheckedModality) -> int:
    """Of a gallery with more people than this, the cohort is those with the lowest lots."""
    return _MOST_TO_CALIBRATE if modality.calibration is None else modality.calibration.cohort


def lot_of(name: object) -> bytes:
    """The same in every gallery and evaluation, whatever the order of enrolment."""
    return blake2b(ascii(str(name)).encode(), digest_size=16).digest()


class Cohort:
    """The distinct people among some who enrolled one modality, in whatever order. It does not change.

    `earlier` saves comparing again the people whom both cohorts have.
    """

    def __init__(
        self, modality: CheckedModality, people: Sequence[Member] = (), earlier: "Cohort | None" = None
    ) -> None:
        self.modality = modality
        self._people = people
        self._plain = self._plain_scores(earlier)
        self.members = [people[at] for at in np.flatnonzero(~self._copies()).tolist()]
        self._references = Batch(member.reference for member in self.members)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_adapted"}  # it holds a model

    def compare(self, probes: Batch, references: Batch) -> np.ndarray:
        """As the modality compares among these people."""
        return self._adapted.compare(probes, references)

    @property
    def calibration(self) -> Calibration | None:
        """The one given, or else what the members' scores against each other show."""
        return self.modality.calibration or self._own_calibrations[0]

    def scores(self, captures: Batch) -> np.ndarray | None:
        """Against the members, or None if those are too few to have a say."""
        if self.calibration is None or len(self.members) < _FEWEST_TO_REFINE:
            return None
        return self.compare(captures, self._references)

    def crowding(self, captures: Batch, scores: np.ndarray | None) -> NDArray[np.float64]:
        """From the captures' `scores` against the members."""
        if self.calibration is None or scores is None:
            return np.zeros((len(captures), 2))
        return crowding(scores, self.calibration, self._peers(captures))

    def standings(self, references: Batch) -> list[Standing]:
        found = []
        for start in range(0, len(references), _PEOPLE_AT_ONCE):
            some = Batch(references[start : start + _PEOPLE_AT_ONCE])
            if (scores := self.scores(some)) is None:
                return [Standing()] * len(references)
            levels, nearest = self.crowding(some, scores).tolist(), scores.argmax(axis=1).tolist()
            for reference, level, at in zip(some, levels, nearest, strict=True):
                is_member = encode([reference]) == encode([self._references[at]])
                found.append(Standing(level, at if is_member else -1))
        return found

    def evidence(self, scores: np.ndarray, probes: np.ndarray, references: np.ndarray) -> np.ndarray:
        """From scores shaped (probes, references), and each side's crowding. NaN without a calibration."""
        if self.calibration is None:
            return np.full(scores.shape, np.nan)
        refined = refine(self.calibration.evidence(scores), probes, references)
        again = None if self.modality.calibration else self._own_calibrations[1]
        return refined if again is None else again.evidence(refined)

    @cached_property
    def _own_calibrations(self) -> tuple[Calibration | None, Calibration | None]:
        """Of the members' scores, and of their refined evidence, which spreads less than the scores did."""
        if len(self.members) < _FEWEST_TO_CALIBRATE:
            return None, None
        captures = Batch(member.capture for member in self.members)
        scores, strangers = self.compare(captures, self._references), ~np.eye(len(captures), dtype=bool)
        try:
            plain = _of_pairs(scores[strangers])
            # Each capture stands for a stranger's, who has no reference of their own.
            probes = crowding(np.where(strangers, scores, -np.inf), plain, self._peers(captures))
            among = self.compare(self._references, self._references)
            sides = probes, crowding(among, plain, self._peers(self._references))
            return plain, _of_pairs(refine(plain.evidence(scores), *sides)[strangers], caution=1)
        except InputError:  # the scores hardly vary
            return None, None

    @cached_property
    def _adapted(self) -> CheckedModality:
        return self.modality.among(self._references) if self.members else self.modality

    @cached_property
    def _sensors(self) -> Sensors:
        return Sensors(self.modality.sensors(self._references))

    def _peers(self, captures: Batch) -> Peers:
        return self._sensors.peers(self.modality.sensors(captures))

    def _plain_scores(self, earlier: "Cohort | None") -> NDArray[np.float32]:
        """Everyone against everyone, as the modality compares with no gallery."""
        known: dict[int, int] = {id(each): at for at, each in enumerate(earlier._people if earlier else ())}
        places = np.array([known.get(id(person), -1) for person in self._people], dtype=np.intp)
        scores, new = np.empty((len(places), len(places)), np.float32), np.flatnonzero(places < 0)
        if earlier and len(new) < len(places):
            scores = earlier._plain.take(places, axis=0).take(places, axis=1)
        references = Batch(person.reference for person in self._people)
        for start in range(0, len(new), _PEOPLE_AT_ONCE):
            rows = new[start : start + _PEOPLE_AT_ONCE]
            some = Batch(references[row] for row in rows)
            scores[rows] = self.modality.compare(some, references)
            if len(new) < len(places):
                scores[:, rows] = self.modality.compare(references, some)
        return scores

    def _copies(self) -> NDArray[np.bool_]:
        """Copies of one person would pass for a population. The one most like itself stands for all."""
        scores, itself = self._plain, self._plain.diagonal()
        usual = scores[scores > -np.inf].mean() if (scores > -np.inf).any() else 0
        least = itself - _COPY_MARGIN * (itself.clip(min=usual) - usual)
        if self.modality.calibration is not None:
            least = np.minimum(least, self.modality.calibration.scores(SAME_PERSON))
        alike = scores >= least[:, None]
        alike = (alike | alike.T) & ~np.eye(len(scores), dtype=bool)
        is_copy = np.zeros(len(scores), dtype=bool)
        twins = np.flatnonzero(alike.any(axis=1)).tolist()
        for at in sorted(twins, key=lambda at: (-round(float(itself[at]), 4), encode(self._people[at][1:]))):
            if not is_copy[at]:
                is_copy |= alike[at]
        return is_copy


def _of_pairs(scores: np.ndarray, caution: float = 0) -> Calibration:
    """Each pair of people comes twice, and counts once."""
    return Calibration.from_impostors(np.sort(scores)[1::2], caution=caution)
