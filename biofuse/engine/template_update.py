"""Lets a template follow its person over the years, on a leash held by the enrolment."""

from collections.abc import Mapping
from dataclasses import replace

from biofuse.config import UpdateSettings
from biofuse.engine.acquisition import Presentation, lasting
from biofuse.engine.answers import Judgement
from biofuse.engine.decision import Policy
from biofuse.engine.population import Population
from biofuse.gallery.records import Person, StoredTemplate, Update
from biofuse.results import Verification

#: In a fusion, a modality is updated only if it matches its own enrolment at this rate or better.
#: Otherwise a stolen finger would carry the thief's ECG into the template.
_OWN_RATE = 0.01
#: A looser threshold than this lets more impostors in, but must not let them into the template.
_LEAST_SCORE = 30.0


class Updater:
    def __init__(self, settings: UpdateSettings, policy: Policy, population: Population) -> None:
        self._settings = settings
        self._policy = policy
        self._population = population

    def updated(
        self, person: Person, attempt: Presentation, result: Verification
    ) -> dict[str, StoredTemplate] | None:
        """The person's new templates, if this attempt earns an update.

        The enrolment alone must accept it too. So one update never vouches for the next, and no chain of
        small steps leads away from the person who enrolled.
        """
        if not (self._settings.enabled and result.accepted and result.liveness):
            return None
        least = max(result.threshold, _LEAST_SCORE)
        if (result.score or 0) < least + self._settings.margin:
            return None
        if any(template.updates for template in person.templates.values()):
            anchors = {name: replace(template, updates=()) for name, template in person.templates.items()}
            trials = self._population.trials(anchors, attempt)
            answer = Judgement(self._policy, attempt, trials, [person]).answer(0, None)
            result = Verification(subject=person.name, **answer)
        trusted = [
            name for name, part in result.modalities.items() if part.fmr is not None and part.fmr <= _OWN_RATE
        ]
        if not (result.accepted and (result.score or 0) >= least and trusted):
            return None
        templates, serial = dict(person.templates), max(serials(person.templates), default=0) + 1
        for name in trusted:
            template = templates[name].under(self._population.modalities[name])
            updates = [*template.updates, Update(serial, lasting(attempt.captures[name].features))]
            templates[name] = template.changed(updates=updates[-self._settings.keep :])
        return templates


def serials(templates: Mapping[str, StoredTemplate]) -> list[int]:
    """One for each accept that left an update, oldest first."""
    return sorted({update.serial for template in templates.values() for update in template.updates})


def without(templates: Mapping[str, StoredTemplate], undone: list[int]) -> dict[str, StoredTemplate]:
    def rolled_back(template: StoredTemplate) -> StoredTemplate:
        kept = [update for update in template.updates if update.serial not in undone]
        return template if len(kept) == len(template.updates) else template.changed(updates=kept)

    return {name: rolled_back(template) for name, template in templates.items()}
