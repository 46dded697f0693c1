"""Who enrols, who probes, and who is a stranger that nothing has learnt to tell from the gallery."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from biofuse.engine.acquisition import Presentation, acquire, lasting
from biofuse.errors import BiofuseError, InputError, UnusableSampleError
from biofuse.evaluation.protocol.cache import content_of
from biofuse.evaluation.protocol.in_memory import digest_of
from biofuse.evaluation.protocol.manifest import Row
from biofuse.evaluation.protocol.workers import Workers
from biofuse.fusion.folds import Part
from biofuse.plugin import Features
from biofuse.plugin.checked import CheckedModality
from biofuse.samples import Signal
from biofuse.scoring.matcher import matcher_of, matcher_without_cohort
from biofuse.scoring.trials import Array, Capture, Comparisons, match


@dataclass(frozen=True)
class Extracted:
    """`contents` identifies each modality's recording by its values, so that a renamed copy is recognised."""

    row: Row
    attempt: Presentation
    contents: dict[str, bytes]


def cropped(sample: Any, row: Row, probe_seconds: float | None) -> Any:
    """The start of a probe's recording. An enrolment or a picture stays whole."""
    if probe_seconds is None or row.role != "probe" or not isinstance(sample, Signal):
        return sample
    start = sample.samples[: round(min(probe_seconds, sample.seconds) * sample.fs)]
    return Signal(start, sample.fs, sample.channels, record=sample.record, sensor=sample.sensor)


def extract_row(workers: Workers, row: Row, probe_seconds: float | None = None) -> Extracted:
    """By the code that `Verifier` uses. One bad file stops nothing."""
    modalities = {name: workers[name] for name in row.sources}
    samples, failed, contents = {}, {}, {}
    for name, source in row.sources.items():
        try:
            samples[name] = modalities[name].load(source)
            contents[name] = content_of(samples[name]) or digest_of(source)
        except UnusableSampleError as refusal:
            failed[name] = refusal
        except (BiofuseError, OSError) as error:
            failed[name] = UnusableSampleError("unreadable", str(error))
    samples = {name: cropped(sample, row, probe_seconds) for name, sample in samples.items()}
    attempt = acquire(modalities, samples, tolerant=True)
    attempt.unusable.update(failed)
    for name, capture in attempt.captures.items():  # what only liveness needs is most of a study's memory
        attempt.captures[name] = replace(capture, features=lasting(capture.features))
    return Extracted(row, attempt, {name: contents[name] for name in attempt.captures if name in contents})


@dataclass(frozen=True, repr=False)
class Study:
    """Every probe is compared with every enrolled person."""

    enrolments: dict[str, list[Extracted]]
    probes: list[Extracted]

    @classmethod
    def of(cls, rows: Sequence[Extracted]) -> "Study":
        enrolments = defaultdict(list)
        for extracted in rows:
            if extracted.row.role == "enroll":
                enrolments[extracted.row.subject].append(extracted)
        return cls(dict(enrolments), [extracted for extracted in rows if extracted.row.role == "probe"])

    @classmethod
    def of_training(cls, rows: Sequence[Extracted]) -> "Study":
        """The `train` rows as trials: each person's first visit enrols or, if it is all, its first row."""
        people = defaultdict(list)
        for extracted in rows:
            if extracted.row.role == "train":
                people[extracted.row.subject].append(extracted)
        cast = []
        for own in people.values():
            first = [each.row.session == own[0].row.session for each in own]
            for at, each in enumerate(own):
                enrols = at == 0 or (first[at] and not all(first))
                cast.append(replace(each, row=replace(each.row, role="enroll" if enrols else "probe")))
        return cls.of(cast)

    @cached_property
    def truth(self) -> Array:
        """Each probe's own column, or -1 for a person who never enrolled."""
        columns = {subject: column for column, subject in enumerate(self.enrolments)}
        return np.array([columns.get(probe.row.subject, -1) for probe in self.probes], dtype=np.intp)

    def rows(self) -> list[Extracted]:
        return [*chain.from_iterable(self.enrolments.values()), *self.probes]

    def part(self, part: Part) -> "Study":
        subjects = list(self.enrolments)
        enrolments = {subjects[column]: self.enrolments[subjects[column]] for column in part.people}
        return Study(enrolments, [self.probes[row] for row in part.probes])

    def visits(self, name: str) -> list[list[list[Features]]]:
        """Each person's usable captures, enrolments and probes alike, grouped by visit."""
        people: dict[str, dict[str, list[Features]]] = defaultdict(lambda: defaultdict(list))
        for each in self.rows():
            if name in each.attempt.captures:
                people[each.row.subject][each.row.session].append(each.attempt.captures[name].features)
        return [list(visits.values()) for visits in people.values()]

    def enrolled_features(self, name: str) -> list[list[Features]]:
        """Each person's usable enrolment captures."""
        return [
            [each.attempt.captures[name].features for each in rows if name in each.attempt.captures]
            for rows in self.enrolments.values()
        ]

    def returning(self, name: str) -> int:
        """How many people have both a usable enrolment and a usable probe."""
        enrolled = self.enrolled_features(name)
        pairs = zip(self.probe_captures(name), self.truth, strict=True)
        return len({own for probe, own in pairs if probe and own >= 0 and enrolled[own]})

    def probe_captures(self, name: str) -> list[Capture | None]:
        return [probe.attempt.captures.get(name) for probe in self.probes]

    def compare(self, modality: CheckedModality, stale: bool = False, alone: bool = False) -> Comparisons:
        """Scores as a `Verifier` gives them once everyone has enrolled, or if each person were `alone`.

        `stale` features are re-derived.
        """
        people, probes = self.enrolled_features(modality.name), self.probe_captures(modality.name)
        if stale:
            people = [[modality.rederive(features) for features in captures] for captures in people]
            probes = [each and replace(each, features=modality.rederive(each.features)) for each in probes]
        if alone:
            return match(matcher_without_cohort(modality, people), probes)
        return match(matcher_of(modality, people, self.enrolments), probes)

    def same_visit_share(self) -> float:
        """Of the genuine trials, those whose probe comes from a visit that also enrolled."""
        visits = {(subject, each.row.session) for subject, rows in self.enrolments.items() for each in rows}
        same = [(probe.row.subject, probe.row.session) in visits for probe in self.probes]
        return sum(same) / max(1, int((self.truth >= 0).sum()))


def without_enrolments(rows: Sequence[Row], share: float, seed: int) -> list[Row]:
    """Of the people who both enrol and probe, this share only probes."""
    if not (isinstance(share, Real) and 0 <= share < 1):
        raise InputError(f"strangers must be a share of the people, from 0 to below 1, not {share!r}.")
    enrolments = {row.subject: row for row in reversed(rows) if row.role == "enroll"}
    people = sorted(enrolments.keys() & {row.subject for row in rows if row.role == "probe"})
    count = max(round(share * len(people)), int(share > 0))
    if count and (count == len(people) or len(enrolments) - count < 2):
        raise InputError(f"strangers={share:g} leaves too few of these {len(people)} people enrolled.")
    chosen = {people[at] for at in np.random.default_rng(seed).permutation(len(people))[:count]}
    kept = [row for row in rows if row.subject not in chosen or row.role != "enroll"]
    for at, row in enumerate(kept):
        if row.subject in chosen:  # what only the enrolment says of a person, such as their sex, still holds
            known = enrolments[row.subject].details
            kept[at] = replace(row, details={key: row.details[key] or known[key] for key in known})
    return kept


def by_halves(
    score: Callable[[list[Sequence[Any]]], Array], people: Sequence[Sequence[Any]], truth: Array
) -> tuple[Array, Array]:
    """Each half of the `people` enrols in turn, and the other half are its strangers.

    `score` fits to some people's captures and scores every probe, with NaN for those who have none. This
    gives each person's scores from the half that holds them, and which of those trials are strangers'.
    """
    order = np.random.default_rng(0).permutation(len(people))
    half = order[np.argsort(~np.isin(order, truth), kind="stable")].argsort() % 2
    galleries = [[own if at == each else [] for own, at in zip(people, half, strict=True)] for each in (0, 1)]
    if min(sum(map(bool, gallery)) for gallery in galleries) < 2:
        raise InputError("Too few people are enrolled for half of them to be strangers.")
    return np.fmax(*map(score, galleries)), (truth < 0)[:, None] | (half[truth, None] != half)
