"""Enrols many people: their samples are read on all cores, and stored in order, a batch at a time."""

from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import islice
from typing import Any
from uuid import UUID, uuid4

from biofuse.config import Config
from biofuse.engine.acquisition import Presentation
from biofuse.engine.enrolment import Registrar, acquire_all, checked_name, offered
from biofuse.errors import AlreadyEnrolledError, InputError, SpoofError, UnusableSampleError
from biofuse.gallery.reports import BulkEnrolment
from biofuse.gallery.store import Store
from biofuse.parallel import run_all
from biofuse.plugin.discovery import Modalities
from biofuse.profile import Profile, configure
from biofuse.results import ByModality

#: An interruption loses this many people's work at most.
_BATCH = 50
_ONE_PERSONS_FAULT = (InputError, SpoofError, UnusableSampleError)


def enroll_many(
    store: Store,
    registrar: Registrar,
    config: Config,
    profile: Profile,
    people: Mapping[str, Mapping[str, Any]],
) -> BulkEnrolment:
    store.refresh()
    waiting = [name for name in people if store.failures(checked_name(name)) is None]
    work = partial(_acquire, uuid4(), config.model_dump_json(), profile.model_dump_json())
    acquired = zip(waiting, run_all(work, [people[name] for name in waiting], "Enrolling"), strict=True)
    enrolled, refused = 0, {}
    while batch := list(islice(acquired, _BATCH)):
        with store.changing():
            for name, attempts in batch:
                if isinstance(attempts, str):
                    refused[name] = attempts
                    continue
                try:
                    registrar.enroll(name, attempts)
                    enrolled += 1
                except AlreadyEnrolledError:  # by another process, meanwhile
                    pass
                except _ONE_PERSONS_FAULT as error:
                    refused[name] = str(error)
    skipped = len(people) - enrolled - len(refused)
    return BulkEnrolment(enrolled=enrolled, skipped=skipped, refused=ByModality(refused))


def _acquire(
    run: UUID, config_json: str, profile_json: str, samples: Mapping[str, Any]
) -> list[Presentation] | str:
    """One person's captures, or why there are none."""
    modalities = _modalities(run, config_json, profile_json)
    try:
        return acquire_all(modalities, offered(modalities, samples), simultaneous=False)
    except _ONE_PERSONS_FAULT as error:
        return str(error)


@lru_cache(maxsize=1)
def _modalities(run: UUID, config_json: str, profile_json: str) -> Modalities:
    """Loaded once in each process for each run: plugins and model files may change between runs."""
    return configure(Config.model_validate_json(config_json), Profile.model_validate_json(profile_json))[0]
