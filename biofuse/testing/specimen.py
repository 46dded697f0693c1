"""A plugin and its samples, with what the checks need of them worked out once."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from biofuse.engine.acquisition import lasting
from biofuse.errors import BiofuseError, InputError, UnusableSampleError
from biofuse.plugin import Batch, Features, Modality
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.codec import decode, encode
from biofuse.plugin.discovery import Modalities, check_declaration, construct
from biofuse.testing.requirements import UntestableError, require

Plugin: TypeAlias = type[Modality] | Modality | str
Samples: TypeAlias = Iterable[Any] | Mapping[Any, Any] | None

_SIMULATED_PEOPLE, _SIMULATED_CAPTURES = 4, 2
#: The checks that repeat work keep to this many captures, so that their cost stays flat.
_FEW = 4


class SamplesError(InputError):
    """The caller's samples are at fault, not the plugin."""


def name_of(plugin: Plugin) -> str:
    if isinstance(plugin, str):
        return plugin
    return plugin.__name__ if isinstance(plugin, type) else type(plugin).__name__


def settled(samples: Samples) -> list[Any] | dict[Any, Any] | None:
    """With iterators, such as a folder's `glob`, run to their end, so that the samples can be used twice."""

    def listed(entry: object) -> object:
        return list(entry) if isinstance(entry, Iterator) else entry

    if isinstance(samples, str | os.PathLike) or not isinstance(samples, Iterable | None):
        raise InputError("samples must be a list of samples or paths, or such a list for each person.")
    if isinstance(samples, Mapping):
        return {person: listed(entry) for person, entry in samples.items()}
    return None if samples is None else [listed(entry) for entry in samples]


def stored(features: Iterable[Features]) -> list[Features]:
    """As they come back from a gallery."""
    return decode(encode([lasting(each) for each in features]))


class Specimen:
    """Hands the plugin copies only, so that one fault fails one check."""

    def __init__(self, plugin: Plugin, samples: Samples) -> None:
        self.name = name_of(plugin)
        self._plugin = plugin
        self._given = settled(samples)
        self.simulated = samples is None
        #: The numbers, from 1, of the samples that the plugin found unusable.
        self.refused: list[int] = []

    def anew(self) -> CheckedModality:
        """Another instance, unless an instance is what was given."""
        if isinstance(self._plugin, str):
            return Modalities()[self._plugin]
        if isinstance(self._plugin, Modality):
            check_declaration(self.name, self._plugin)
            return CheckedModality(self.name, self._plugin)
        return CheckedModality(self.name, construct(self.name, self._plugin, {}))

    @cached_property
    def modality(self) -> CheckedModality:
        return self.anew()

    def simulate(self, person: int, capture: int) -> Any:
        generators = np.random.default_rng([0, person]), np.random.default_rng([1, person, capture])
        return self.modality.call("simulate", *generators)

    def samples(self) -> list[Any]:
        return [deepcopy(sample) for _, sample, _ in self._few()]

    def features(self, everyone: bool = False) -> list[Features]:
        return [deepcopy(features) for _, _, features in (self._usable if everyone else self._few())]

    def compare(
        self, probes: Iterable[Features], references: Iterable[Features], by: CheckedModality | None = None
    ) -> np.ndarray:
        batches = (Batch(map(deepcopy, each)) for each in (probes, references))
        return (by or self.modality).compare(*batches).astype(np.float64)

    @cached_property
    def scores(self) -> np.ndarray:
        """Every capture against every capture."""
        return self.compare(self.features(everyone=True), self.features(everyone=True))

    def same_person(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The genuine and the impostor pairs among `scores`. Both are empty for a flat list."""
        people = np.array([-1 if person is None else person for person, _, _ in self._usable])
        same = people[:, None] == people
        return same & (people >= 0) & ~np.eye(len(people), dtype=bool), ~same

    def people(self) -> list[list[Features]]:
        """Each person's captures. Raises `UntestableError` for a flat list."""
        people: dict[int | None, list[Features]] = {}
        for person, _, features in self._usable:
            people.setdefault(person, []).append(deepcopy(features))
        if len(people) < 2:
            raise UntestableError("it needs samples of two or more people, grouped by person")
        return list(people.values())

    def _few(self) -> list[tuple[int | None, Any, Features]]:
        return self._usable[:_FEW]

    @cached_property
    def _usable(self) -> list[tuple[int | None, Any, Features]]:
        usable, refused, reason = [], [], ""
        for number, (person, sample) in enumerate(self._loaded, 1):
            try:
                usable.append((person, sample, deepcopy(self.modality.extract(deepcopy(sample)))))
            except UnusableSampleError as refusal:
                refused.append(number)
                reason = reason or f"Sample {number}: {refusal.reason}"
        message = f"extract() refused {len(refused)} of {len(self._loaded)} samples. {reason}"
        require(len(usable) >= max(2, len(refused)), message)
        self.refused = refused
        return usable

    @cached_property
    def _loaded(self) -> list[tuple[int | None, Any]]:
        labelled = self._labelled()
        if len(labelled) < 2:
            raise SamplesError(f"The checks need two or more samples, not {len(labelled)}.")
        loaded = []
        for number, (person, given) in enumerate(labelled, 1):
            try:
                loaded.append((person, self.modality.load(given)))
            except BiofuseError as error:
                if self.simulated or not isinstance(error, InputError):
                    raise
                raise SamplesError(f"Sample {number}: {error}") from error
        return loaded

    def _labelled(self) -> Sequence[tuple[int | None, Any]]:
        given = self._simulated() if self._given is None else self._given
        entries = list(given.values() if isinstance(given, Mapping) else given)
        kinds = self.modality.plugin.sample_types
        groups = [isinstance(entry, list | tuple) and not isinstance(entry, kinds) for entry in entries]
        if not (any(groups) or isinstance(given, Mapping)):
            return [(None, entry) for entry in entries]
        return [
            (person, sample)
            for person, (entry, is_group) in enumerate(zip(entries, groups, strict=True))
            for sample in (entry if is_group else [entry])
        ]

    def _simulated(self) -> list[list[Any]]:
        people = [
            [self.simulate(person, capture) for capture in range(_SIMULATED_CAPTURES)]
            for person in range(_SIMULATED_PEOPLE)
        ]
        if people[0][0] is None:
            raise SamplesError(f"{self.name} has no simulate(), so pass samples: two each of a few people.")
        return people


class ConformanceCheck(NamedTuple):
    """`run` returns a remark or None, and raises `BreachError` if the plugin fails."""

    name: str
    fix: str
    run: Callable[[Specimen], str | None]


def check(fix: str) -> Callable[[Callable[[Specimen], str | None]], ConformanceCheck]:
    """Makes a function a check of that name."""
    return lambda run: ConformanceCheck(run.__name__, fix, run)
