"""Refines a modality's false-match rates with the people of a gallery.

A calibration is for the worst sensor known. The people nearest to a probe, and those nearest to a reference,
show how much more or less crowded it really is there, and the evidence is moved by that much. Anyone may make
it stricter. Only people who were recorded with the same sensor may make it looser: to all others a newcomer
looks rare, although the next user of that sensor may be very like them.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import InputError
from biofuse.plugin import Batch, Calibration, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.runs import Runs

Person = TypeVar("Person")

#: A modality that ships no calibration takes one from this many people, or more, up to the second number.
_FEWEST_TO_CALIBRATE, _MOST_TO_CALIBRATE = 20, 200
#: People who enrol one after another tend to share a sensor, so a large gallery is sampled in such runs.
_RUN = 32
#: Someone who matches an earlier person at this rate is taken for that person under another name.
_SAME_PERSON = float(evidence_of(1e-5))
_PEOPLE_AT_ONCE = 256
#: The nearest fifth shows the general level, and the nearest few a small group of look-alikes.
_NEAR_SHARE, _NEAREST = 5, 8
_WEIGHT_OF_NEAREST = 0.4
#: Two other people earn half a say in making a score stricter. Making it looser takes more than three.
_HALF_TRUST_STRICTER, _HALF_TRUST_LOOSER, _FEWEST_TO_LOOSEN = 2, 4, 3
#: A few dozen people show the usual level well, but seldom hold the look-alikes who decide the rare rates.
_TRUST_OF_DOZENS, _TRUST_A_PERSON = 0.55, 1 / 150
#: Once each capture's own level is taken out, impostors spread less than the calibration expects.
_NARROWING = 0.1
#: The most that evidence may rise, at these levels. A cohort cannot see the rare look-alikes that fill the
#: far tail: to it they are merely unusual, which would flatter them most.
_LEVELS, _MOST_GAINS = (2.1, 2.6, 4.4), (1.5, 1.1, 0.4)


class Member(NamedTuple):
    """One enrolled person's first capture and first reference."""

    capture: Features
    reference: Features

    @classmethod
    def of(cls, modality: CheckedModality, captures: Sequence[Features]) -> "Member":
        return cls(captures[0], modality.merge(captures)[0])


class Standing(NamedTuple):
    """How one reference stands in a cohort."""

    crowding: float = 0.0
    #: The least crowding that the person's run allows any pair with it.
    least: float = -np.inf
    #: Its place among the members, or -1.
    member: int = -1


def cohort_sample(
    modality: CheckedModality, last_number: int, people_from: Callable[[int, int], Sequence[Person]]
) -> list[Person]:
    """Everyone, or of a gallery that exceeds the modality's cohort, runs of people from first to last.

    People are numbered from 1 as they enrol. `people_from(number, count)` lists so many from that number on.
    """
    most = _MOST_TO_CALIBRATE if modality.calibration is None else modality.calibration.cohort
    everyone = people_from(1, most + 1) if most else []
    if len(everyone) <= most:
        return list(everyone)
    run = min(_RUN, max(most // 4, 1))
    # A power of two, so that the runs stay where they are while the gallery grows.
    stride = run << int(np.ceil(np.log2(last_number / max(most - run, run))))
    starts = [*range(1, last_number - run + 1, stride), last_number - run + 1]
    return list(dict.fromkeys(person for start in starts for person in people_from(start, run)))


class Cohort:
    """The distinct people among some who enrolled one modality. It does not change once it is made.

    `earlier` saves comparing again the people with whom both cohorts begin.
    """

    def __init__(
        self, modality: CheckedModality, people: Sequence[Member] = (), earlier: "Cohort | None" = None
    ) -> None:
        self.modality = modality
        self._people = people
        self._is_copy = _find_copies(modality, people, earlier._verdicts_on(people) if earlier else [])
        self.members = [person for person, is_copy in zip(people, self._is_copy, strict=True) if not is_copy]
        self._references = Batch(member.reference for member in self.members)
        self._sensors = modality.sensors(self._references)

    def __getstate__(self) -> dict[str, Any]:
        # These may hold a model.
        return {name: value for name, value in vars(self).items() if name not in ("_adapted", "_runs")}

    def compare(self, probes: Batch, references: Batch) -> NDArray[Any]:
        """As the modality compares among these people."""
        return self._adapted.compare(probes, references)

    @cached_property
    def _adapted(self) -> CheckedModality:
        return self.modality.among(self._references) if self.members else self.modality

    @cached_property
    def calibration(self) -> Calibration | None:
        """The one given, or else what the members' scores against each other show."""
        if self.modality.calibration is not None or len(self.members) < _FEWEST_TO_CALIBRATE:
            return self.modality.calibration
        scores = self.compare(Batch(member.capture for member in self.members), self._references)
        try:
            return Calibration.from_impostors(scores[np.triu_indices(len(scores), 1)])
        except InputError:  # the scores hardly vary
            return None

    def scores(self, captures: Batch) -> NDArray[Any] | None:
        """Against the members, or None if those are too few to have a say."""
        if self.calibration is None or len(self.members) < 3:
            return None
        return self.compare(captures, self._references)

    def crowding(self, captures: Batch, scores: NDArray[Any] | None) -> NDArray[np.float64]:
        """For each capture, how much higher its `scores` are than the calibration expects."""
        if self.calibration is None or scores is None:
            return np.zeros(len(captures))
        if self._sensors is None or (sensors := self.modality.sensors(captures)) is None:
            return crowding(scores, self.calibration, None)
        return crowding(
            scores, self.calibration, (np.abs(sensors[:, :, None] - self._sensors.T) <= 1).all(axis=1)
        )

    def standings(self, references: Batch) -> list[Standing]:
        found = []
        for start in range(0, len(references), _PEOPLE_AT_ONCE):
            some = Batch(references[start : start + _PEOPLE_AT_ONCE])
            if (scores := self.scores(some)) is None:
                return [Standing()] * len(references)
            # The nearest member is the person, or stands in for one whom the cohort's sample left out.
            each = zip(
                some, self.crowding(some, scores).tolist(), scores.argmax(axis=1).tolist(), strict=True
            )
            found += [self._standing(*parts) for parts in each]
        return found

    def _standing(self, reference: Features, crowding: float, nearest: int) -> Standing:
        assert self.calibration is not None
        level = -np.inf if self._sensors is None else self._runs.level(nearest)
        member = self._references[nearest]
        is_member = reference.keys() == member.keys() and all(
            reference[name].tobytes() == member[name].tobytes() for name in member
        )
        return Standing(crowding, float(self.calibration.evidence(level)), nearest if is_member else -1)

    @cached_property
    def _runs(self) -> Runs:
        return Runs(self.compare, self._references)

    def _verdicts_on(self, people: Sequence[Member]) -> list[bool]:
        pairs = enumerate(zip(self._people, people, strict=False))
        return self._is_copy[: next((at for at, (ours, theirs) in pairs if ours is not theirs), len(people))]


def _find_copies(modality: CheckedModality, people: Sequence[Member], known: list[bool]) -> list[bool]:
    """Copies of one person would pass for a population, and skew everyone's rates."""
    is_copy, references = list(known), Batch(person.reference for person in people)
    for start in range(len(known), len(people), _PEOPLE_AT_ONCE):
        scores = modality.compare(Batch(references[start : start + _PEOPLE_AT_ONCE]), references)
        for at, row in enumerate(scores, start):
            closest = float(row[:at].max(initial=-np.inf))
            if modality.calibration is not None:
                is_copy.append(bool(modality.calibration.evidence(closest) >= _SAME_PERSON))
            else:  # with no scale to go by, a copy scores nearly as it does against itself
                is_copy.append(
                    closest > -np.inf and row[at] - closest <= 0.02 * (row[at] - np.median(row[:at]))
                )
    return is_copy


def crowding(
    scores: NDArray[Any], calibration: Calibration, same_sensor: NDArray[np.bool_] | None
) -> NDArray[np.float64]:
    """From scores shaped (captures, people), with minus infinity where there is none.

    `same_sensor`, in that shape, says who may make a capture's scores looser. With None, nobody may.
    """
    excess, others = _excess(scores, calibration)
    stricter = np.maximum(excess, 0) * others / (others + _HALF_TRUST_STRICTER)
    if same_sensor is None:
        return stricter
    if not same_sensor.all():
        excess, others = _excess(np.where(same_sensor, scores, -np.inf), calibration)
        stricter = np.maximum(stricter, excess * others / (others + _HALF_TRUST_STRICTER))
    covering = np.maximum(others - _FEWEST_TO_LOOSEN, 0)
    trust = np.minimum(
        covering / (covering + _HALF_TRUST_LOOSER), _TRUST_OF_DOZENS + others * _TRUST_A_PERSON
    )
    return np.asarray(stricter - (np.maximum(-excess, 0) + _NARROWING) * trust)


def _excess(scores: NDArray[Any], calibration: Calibration) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """How far each row's nearest people lie above the highest of so many standard normals; and how many."""
    # The highest score is left out: it may be the person's own.
    ranked = np.sort(scores, axis=1)[:, -2::-1]
    others = (ranked > -np.inf).sum(axis=1)
    nearest = calibration.evidence(ranked[:, : max(ranked.shape[1] // _NEAR_SHARE, _NEAREST)])
    excess = np.zeros(len(scores))
    for count in set(others[others >= 2].tolist()):
        rows, (weights, expected) = others == count, _rank_weights(count)
        excess[rows] = np.minimum(nearest[rows, : len(weights)], _SAME_PERSON) @ weights - expected
    return excess, others


@lru_cache(maxsize=256)
def _rank_weights(people: int) -> tuple[NDArray[np.float64], float]:
    """The weight of each of the nearest people, and what the calibration expects of their weighted mean."""
    near, nearest = min(people, max(people // _NEAR_SHARE, _NEAREST)), min(people, _NEAREST)
    weights = np.full(near, (1 - _WEIGHT_OF_NEAREST) / near)
    weights[:nearest] += _WEIGHT_OF_NEAREST / nearest
    expected = evidence_of((np.arange(near) + 0.625) / (people + 0.25))  # Blom's normal scores
    return weights, float(weights @ expected)


def refine(
    evidence: NDArray[np.float64],
    probes: NDArray[np.float64],
    references: NDArray[np.float64],
    least: NDArray[np.float64] | float = -np.inf,
) -> NDArray[np.float64]:
    """`evidence`, shaped (probes, references), less its two sides' mean `crowding`, of `least` or more."""
    both = np.maximum((probes[:, None] + references) / 2, least)
    return np.asarray(evidence + np.minimum(-both, np.interp(evidence, _LEVELS, _MOST_GAINS)))
