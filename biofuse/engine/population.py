"""The gallery's templates made ready for matching. Only what has changed is prepared again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from biofuse.engine.acquisition import Presentation
from biofuse.engine.refitting import Refitting
from biofuse.errors import MissingExtraError, UnknownModalityError
from biofuse.gallery import entries, statements
from biofuse.gallery.records import Template, Update, new_stamp
from biofuse.gallery.store import Store
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.cohort import Cohort, Member, Standing
from biofuse.scoring.matcher import Matcher
from biofuse.scoring.trials import Trials, match


class _Reference(dict[str, Any]):
    """Features that remember their standing in a cohort, which costs one comparison for each member."""

    standing: tuple[object, Sequence[float]] = (None, ())


class _Cohort(Cohort):
    """`places` holds each member's number and stamp, with None for one whose record is damaged."""

    def __init__(self, modality: CheckedModality, places: Mapping[tuple[int, int], Member | None]) -> None:
        super().__init__(modality, [member for member in places.values() if member is not None])
        self.places = places
        self.matchers: WeakKeyDictionary[Template, Matcher] = WeakKeyDictionary()
        self._token = object()

    def reference_standing(self, references: Batch) -> Standing | None:
        ours: Sequence[_Reference] = references  # type: ignore[assignment]
        known = [reference.standing for reference in ours]
        if new := [at for at, (token, _) in enumerate(known) if token is not self._token]:
            standing = super().reference_standing(Batch(ours[at] for at in new))
            if standing is None:
                return None
            for at, row in zip(new, np.transpose(standing).tolist(), strict=True):
                known[at] = ours[at].standing = (self._token, row)
        return Standing(*np.array([row for _, row in known]).T)


class Population:
    def __init__(self, store: Store, modalities: Modalities) -> None:
        self.modalities = modalities
        self._store = store
        store.entry = self.entry
        #: Each with the gallery's stamp when it was last found unchanged.
        self._cohorts: dict[str, tuple[int, _Cohort]] = {}
        self._references: WeakKeyDictionary[Template, list[Features]] = WeakKeyDictionary()
        self._refitting = Refitting(store, self.current)

    def current(self, name: str, template: Template) -> Template:
        """The template under the installed model."""
        modality = self.modalities[name]
        if template.model_id == modality.plugin.model_id:
            return template
        return replace(
            template,
            model_id=modality.plugin.model_id,
            captures=[modality.rederive(features) for features in template.captures],
            updates=[Update(serial, modality.rederive(features)) for serial, features in template.updates],
            stamp=new_stamp(),
        )

    def installed(self, name: str) -> CheckedModality | None:
        """None where the gallery outlived the plugin."""
        try:
            return self.modalities[name]
        except (UnknownModalityError, MissingExtraError):
            return None

    def entry(self, name: str, template: Template) -> bytes:
        """For the search index."""
        modality = self.installed(name)
        return (
            entries.UNKNOWN if modality is None else entries.entry(modality, self.references(name, template))
        )

    def references(self, name: str, template: Template) -> list[Features]:
        references = self._references.get(template)
        if references is None:
            merged = self.modalities[name].merge(self.current(name, template).features)
            references = self._references[template] = [_Reference(features) for features in merged]
        return references

    def trials(self, templates: Mapping[str, Template], attempt: Presentation) -> Trials:
        """The attempt against one person."""
        trials = {}
        for name, capture in attempt.captures.items():
            if (template := templates.get(name)) is not None:
                refits = self.modalities[name].offers("fitted_to")
                matchers = {} if refits else self.cohort(name).matchers
                if (matcher := matchers.get(template)) is None:
                    matcher = matchers[template] = self.matcher(name, [template])
                trials[name] = match(matcher, [capture])
        return trials

    def matcher(self, name: str, templates: Sequence[Template | None]) -> Matcher:
        if self.modalities[name].offers("fitted_to"):
            return self._refitting.matcher(self.modalities[name], templates)
        people = [[] if template is None else self.references(name, template) for template in templates]
        return Matcher(self.modalities[name], self.cohort(name), people)

    def admits(self, name: str, captures: Sequence[Features]) -> bool:
        """Whether a new person joins the cohort. Call it inside `Store.changing`."""
        return self.cohort(name).admits(Member.of(self.modalities[name], captures))

    def cohort(self, name: str) -> _Cohort:
        store = self._store
        stamp, cohort = self._cohorts.get(name, (None, None))
        if cohort is not None and stamp == store.stamp:
            return cohort
        with store.database.reading():
            store.refresh()
            places = store.database.rows(statements.MEMBERS, modality=name)
            if cohort is None or places != list(cohort.places):
                known = {} if cohort is None else cohort.places
                members = {
                    place: known[place] if place in known else self._member(name, place[0])
                    for place in places
                }
                cohort = _Cohort(self.modalities[name], members)
            self._cohorts[name] = (store.stamp, cohort)
        return cohort

    def forget_changed(self) -> None:
        self._refitting.forget()
        for name in list(self._cohorts):
            self.cohort(name)

    def _member(self, name: str, number: int) -> Member | None:
        """From the enrolment alone, so that one person's updates do not move others' scores."""
        person = self._store.load(number)
        template = None if person is None else person.templates.get(name)
        if template is None or not template.in_cohort:
            return None
        return Member.of(self.modalities[name], self.current(name, template).captures)
