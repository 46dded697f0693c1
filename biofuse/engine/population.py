"""The gallery's templates made ready for matching. Only what has changed is prepared again."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from biofuse.engine.acquisition import Presentation
from biofuse.gallery.records import StoredTemplate
from biofuse.gallery.store import Store
from biofuse.plugin import Batch, Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.codec import encode
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.cohort import Cohort, Member, Standing, cohort_size
from biofuse.scoring.matcher import Matcher, matcher_without_cohort
from biofuse.scoring.trials import Trials, match


class _Reference(dict[str, Any]):
    """Features that remember their standing in a cohort, which costs one comparison for each member."""

    standing: tuple[object, Standing] = (None, Standing())


#: By each person's number and template stamp, with None for one whose record is damaged.
_Places = Mapping[tuple[int, int], Member | None]


class _GalleryCohort(Cohort):
    def __init__(self, modality: CheckedModality, places: _Places, earlier: Cohort | None) -> None:
        super().__init__(modality, [member for member in places.values() if member is not None], earlier)
        self.places = places
        self.matchers: WeakKeyDictionary[StoredTemplate, Matcher] = WeakKeyDictionary()
        self._token = object()

    def of(self, places: _Places) -> "_GalleryCohort":
        """This cohort again if only stamps have changed, since a new one must work everything out anew."""
        if list(map(id, places.values())) != list(map(id, self.places.values())):
            return _GalleryCohort(self.modality, places, self)
        self.places = places
        return self

    def standings(self, references: Batch) -> list[Standing]:
        ours: Sequence[_Reference] = references  # type: ignore[assignment]
        known = [reference.standing for reference in ours]
        if new := [at for at, (token, _) in enumerate(known) if token is not self._token]:
            for at, standing in zip(new, super().standings(Batch(ours[at] for at in new)), strict=True):
                known[at] = ours[at].standing = (self._token, standing)
        return [standing for _, standing in known]


class Population:
    def __init__(self, store: Store, modalities: Modalities) -> None:
        self.modalities = modalities
        self._store = store
        #: Each with the gallery's stamp when it was last found unchanged.
        self._cohorts: dict[str, tuple[int, _GalleryCohort]] = {}
        self._references: WeakKeyDictionary[StoredTemplate, list[Features]] = WeakKeyDictionary()
        self._refitting = Refitting(store)

    def references(self, name: str, template: StoredTemplate) -> list[Features]:
        references = self._references.get(template)
        if references is None:
            merged = template.references(self.modalities[name])
            references = self._references[template] = [_Reference(features) for features in merged]
        return references

    def trials(self, templates: Mapping[str, StoredTemplate], attempt: Presentation) -> Trials:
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

    def matcher(self, name: str, templates: Sequence[StoredTemplate | None]) -> Matcher:
        if self.modalities[name].offers("fitted_to"):
            return self._refitting.matcher(self.modalities[name], templates)
        people = [[] if template is None else self.references(name, template) for template in templates]
        return Matcher(self.cohort(name), people)

    def cohort(self, name: str) -> _GalleryCohort:
        store, modality = self._store, self.modalities[name]
        stamp, cohort = self._cohorts.get(name, (None, None))
        if cohort is not None and stamp == store.stamp:
            return cohort
        with store.database.reading():
            store.refresh()
            places = store.drawn_people(name, cohort_size(modality))
            if cohort is None:
                cohort = _GalleryCohort(modality, self._members(name, places, {}), None)
            elif places != list(cohort.places):
                cohort = cohort.of(self._members(name, places, cohort.places))
            self._cohorts[name] = (store.stamp, cohort)
        return cohort

    def forget_changed(self) -> None:
        self._refitting.forget()
        for name in list(self._cohorts):
            self.cohort(name)

    def _members(self, name: str, places: Sequence[tuple[int, int]], known: _Places) -> _Places:
        """Whoever only had an update stays the very same member."""
        members, by_number = {}, {number: member for (number, _), member in known.items()}
        for number, stamp in places:
            member = earlier = by_number.get(number)
            if (number, stamp) not in known:
                member = self._member(name, number)
                if member and earlier and encode(member) == encode(earlier):
                    member = earlier
            members[number, stamp] = member
        return members

    def _member(self, name: str, number: int) -> Member | None:
        """From the enrolment alone, so that one person's updates do not move others' scores."""
        person = self._store.load(number)
        template = None if person is None else person.templates.get(name)
        if template is None:
            return None
        return Member.of(self.modalities[name], template.under(self.modalities[name]).captures)


class Refitting:
    """Fits closed-set matchers at the first comparison after a change, so enrolling many costs one fit."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = Lock()
        #: By modality and by whether template updates are included: the gallery's stamp, and the fit.
        self._fits: dict[tuple[str, bool], tuple[int, CheckedModality]] = {}

    def matcher(self, modality: CheckedModality, templates: Sequence[StoredTemplate | None]) -> Matcher:
        # A template without updates meets a fit without any, so that no update vouches for the next.
        updated = any(template.updates for template in templates if template is not None)
        people = [_captures(modality, template, updated) for template in templates]
        return matcher_without_cohort(self._fitted(modality, updated), people)

    def forget(self) -> None:
        self._fits.clear()

    def _fitted(self, modality: CheckedModality, updated: bool) -> CheckedModality:
        store, key = self._store, (modality.name, updated)
        with store.snapshot():
            stamp, known = store.stamp, self._fits.get(key)
            if known is not None and known[0] == stamp:
                return known[1]
            everyone = [store.load(number) for number in store.numbers()]
        with self._lock:  # threads that arrive together wait for one fit
            known = self._fits.get(key)
            if known is None or known[0] != stamp:
                templates = (person.templates.get(modality.name) for person in everyone if person is not None)
                people = [_captures(modality, each, updated) for each in templates if each is not None]
                known = self._fits[key] = stamp, modality.fitted_to(people)
        return known[1]


def _captures(
    modality: CheckedModality, template: StoredTemplate | None, updated: bool
) -> Sequence[Features]:
    if template is None:
        return []
    return template.under(modality).features if updated else template.under(modality).captures
