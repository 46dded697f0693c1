"""Keeps closed-set matchers fitted to the gallery."""

from collections.abc import Callable, Sequence
from threading import Lock

from biofuse.gallery import statements
from biofuse.gallery.records import Template
from biofuse.gallery.store import Store
from biofuse.plugin import Features
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.matcher import Matcher, closed_set_matcher


class Refitting:
    """Fits at the first comparison after a change, so that enrolling many people costs one fit."""

    def __init__(self, store: Store, current: Callable[[str, Template], Template]) -> None:
        self._store = store
        self._current = current
        self._lock = Lock()
        #: By modality and by whether template updates are included: the gallery's stamp, and the fit.
        self._fits: dict[tuple[str, bool], tuple[int, CheckedModality]] = {}

    def matcher(self, modality: CheckedModality, templates: Sequence[Template | None]) -> Matcher:
        # A template without updates meets a fit without any, so that no update vouches for the next.
        updated = any(template.updates for template in templates if template is not None)
        people = [self._captures(modality, template, updated) for template in templates]
        return closed_set_matcher(self._fitted(modality, updated), people)

    def forget(self) -> None:
        self._fits.clear()

    def _fitted(self, modality: CheckedModality, updated: bool) -> CheckedModality:
        store, key = self._store, (modality.name, updated)
        with store.snapshot():
            stamp, known = store.stamp, self._fits.get(key)
            if known is not None and known[0] == stamp:
                return known[1]
            everyone = [store.load(number) for (number,) in store.database.rows(statements.EVERYONE)]
        with self._lock:  # threads that arrive together wait for one fit
            known = self._fits.get(key)
            if known is None or known[0] != stamp:
                templates = (person.templates.get(modality.name) for person in everyone if person is not None)
                people = [self._captures(modality, each, updated) for each in templates if each is not None]
                known = self._fits[key] = stamp, modality.fitted_to(people)
        return known[1]

    def _captures(
        self, modality: CheckedModality, template: Template | None, updated: bool
    ) -> Sequence[Features]:
        if template is None:
            return []
        current = self._current(modality.name, template)
        return current.features if updated else current.captures
