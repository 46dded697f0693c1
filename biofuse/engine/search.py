"""Chooses whom `identify` compares: everyone in a small gallery, and a short list in a large one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from threading import Lock
from typing import NamedTuple

import numpy as np

from biofuse.config import GallerySettings
from biofuse.engine.acquisition import Presentation
from biofuse.engine.population import Population
from biofuse.gallery.index import Index, Numbers
from biofuse.gallery.records import Enrollee
from biofuse.gallery.sql import statements
from biofuse.gallery.store import BLOCK, Store
from biofuse.plugin import Features
from biofuse.scoring.matcher import Matcher
from biofuse.scoring.trials import Trials, match


class ShortList(NamedTuple):
    """`people` are the columns of `trials`. `size` counts all who are enrolled."""

    people: Sequence[Enrollee]
    trials: Trials
    size: int


class Search:
    """Loads nothing until it is asked, and from then on only what has changed."""

    def __init__(self, store: Store, population: Population, settings: GallerySettings) -> None:
        self._store = store
        self._population = population
        self._settings = settings
        self._lock = Lock()
        self._revision: int | None = None
        self._sizes: dict[int, int] = {}
        self._indexes: dict[str, Index] = {}
        self._everyone: list[int] | None = None
        #: The people of recent searches, the latest last.
        self._loaded: dict[int, Enrollee | None] = {}
        #: Those of the last one and their matchers, which the next often shares.
        self._listed: list[int] = []
        self._matchers: dict[str, Matcher] = {}

    def find(self, attempt: Presentation, top: int) -> ShortList:
        with self._lock:
            self._catch_up()
            size, numbers = sum(self._sizes.values()), self._everyone
            indexes = {} if numbers is not None else {name: self._index(name) for name in attempt.captures}
        if numbers is None:
            numbers = self._short_list(indexes, attempt, top)
        with self._lock:
            people = self._load(numbers)
            enrolled = [name for name in attempt.captures if any(name in each.templates for each in people)]
            matchers = {name: self._matcher(name, people) for name in enrolled}
        trials = {name: match(matcher, [attempt.captures[name]]) for name, matcher in matchers.items()}
        return ShortList(people, trials, size)

    def nearest(self, name: str, features: Features) -> tuple[list[Enrollee], int]:
        """The people whom one modality's index ranks first, and the size of the gallery.

        Whoever it cannot rank is included only in a small gallery, so this is always quick.
        """
        with self._lock:
            self._catch_up()
            size, index, is_small = sum(self._sizes.values()), self._index(name), self._everyone is not None
        numbers, _, unranked = index.nearest(features, self._settings.short_list)
        if is_small:
            numbers += [number for part in unranked for number in part.tolist()]
        with self._lock:
            return [person for person in self._load(sorted(set(numbers))) if name in person.templates], size

    def warm_up(self, names: Iterable[str]) -> None:
        with self._lock:
            self._catch_up()
            if self._everyone is not None:
                self._load(self._everyone)
            for name in names:
                self._index(name)

    def forget_changed(self) -> None:
        """Take whoever was deleted out of memory now, not at the next search."""
        with self._lock:
            if self._revision is not None:
                self._catch_up()

    def _short_list(self, indexes: Mapping[str, Index], attempt: Presentation, top: int) -> list[int]:
        # The fusion may favour someone whom no single modality ranks high, so it gets a longer list.
        count = max(top, self._settings.short_list, self._settings.exact_up_to if len(indexes) > 1 else 0)
        chosen: set[int] = set()
        ranked: list[Numbers] = []
        unranked: list[Numbers] = []
        for name, index in indexes.items():
            nearest, with_vector, without = index.nearest(attempt.captures[name].features, count)
            chosen.update(nearest)
            ranked += with_vector
            unranked += without
        if unranked:  # whoever no index can rank is compared in full
            left = np.concatenate(unranked)
            chosen.update((left[~np.isin(left, np.concatenate(ranked))] if ranked else left).tolist())
        return sorted(chosen)

    def _catch_up(self) -> None:
        store, rows = self._store, self._store.database.rows
        with store.database.lock:
            store.refresh()
            revision = store.revision
        if revision == self._revision:
            return
        changed: dict[int, list[int]] = defaultdict(list)
        if self._revision is None or revision < self._revision:  # the first search, or a restored backup
            self._indexes, self._sizes, self._loaded = {}, {}, {}
            changed.update({start: [] for start in store.blocks()})
        else:
            for (number,) in rows(statements.CHANGED, since=self._revision):
                changed[number - number % BLOCK].append(number)
                self._loaded.pop(number, None)
        self._listed, self._matchers = [], {}
        for start, numbers in changed.items():
            self._sizes[start] = rows(statements.COUNT_PEOPLE, start=start, stop=start + BLOCK)[0][0]
            for index in self._indexes.values():
                index.patch(start, numbers)
        self._everyone = None
        if sum(self._sizes.values()) <= self._settings.exact_up_to:
            self._everyone = store.numbers()
        self._revision = revision

    def _index(self, name: str) -> Index:
        if name not in self._indexes:
            self._indexes[name] = Index(self._store, self._population.modalities[name])
        return self._indexes[name]

    def _load(self, numbers: list[int]) -> list[Enrollee]:
        loaded = self._loaded
        if numbers != self._listed:
            with self._store.database.reading():
                for number in numbers:
                    loaded[number] = loaded.pop(number, None) or self._store.load(number)
            spare = len(loaded) - max(len(numbers), self._settings.exact_up_to)
            for number in list(islice(loaded, max(spare, 0))):
                del loaded[number]
            self._listed, self._matchers = numbers, {}
        return [person for number in numbers if (person := loaded[number]) is not None]

    def _matcher(self, name: str, people: list[Enrollee]) -> Matcher:
        if name not in self._matchers:
            templates = [person.templates.get(name) for person in people]
            self._matchers[name] = self._population.matcher(name, templates)
        return self._matchers[name]
