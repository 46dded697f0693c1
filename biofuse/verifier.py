"""The integrator's entry point."""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from biofuse.config import Config, as_config
from biofuse.engine.acquisition import Presentation, acquire, checked_name, offered
from biofuse.engine.decision import Policy
from biofuse.engine.enrolment import Registrar, acquire_all
from biofuse.engine.liveness import histories
from biofuse.engine.population import Population
from biofuse.engine.recognition import Recogniser
from biofuse.engine.search import Search
from biofuse.engine.template_update import serials
from biofuse.errors import InputError
from biofuse.gallery.index.entries import entry
from biofuse.gallery.sql.backends import database_at
from biofuse.gallery.store import Store
from biofuse.monitor import Monitor, MonitorSession
from biofuse.profile import Profile, configure
from biofuse.results import ByModality, Enrolment, Identification, Liveness, Match, Status, Verification

if TYPE_CHECKING:
    from biofuse.engine.administration import Administration


class Verifier:
    """Enrols people and recognises them. Threads may share one instance, and processes one gallery.

    Samples are keywords named after their modality, such as `ecg=`. Each is a path, a `Signal` or an
    `Image`; None counts as not offered. `simultaneous=True` says that the signals began together.

    Args:
        gallery: A SQLite file or a PostgreSQL URL. With none, people are kept in memory.
        create: Whether to create a gallery that does not exist.
        key: Encrypts the gallery. With none, `BIOFUSE_KEY` does, or else a key file beside the SQLite file.
        clock: Gives the seconds since 1970, for the lockout and the audit log.
        config: The settings, or a TOML file of them. The keywords after it overrule it.
        liveness, lockout, update: Switch these on or off. Only template update is off unless set.
    """

    def __init__(
        self,
        gallery: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        key: str | bytes | None = None,
        clock: Callable[[], float] = time.time,
        config: Config | str | os.PathLike[str] | None = None,
        target_fmr: float | None = None,
        fusion: str | None = None,
        optional: Collection[str] | None = None,
        profile: Profile | str | os.PathLike[str] | None = None,
        liveness: bool | None = None,
        lockout: bool | None = None,
        update: bool | None = None,
    ) -> None:
        if not callable(clock):
            raise InputError(f"clock must be a function that gives seconds, not {type(clock).__name__}.")
        fitted = profile if isinstance(profile, Profile) else None
        config = as_config(config)
        self.config = config = config.with_changes(
            target_fmr=target_fmr,
            fusion=fusion,
            optional=optional,
            profile=None if fitted else profile,
            **_switched(config, liveness=liveness, lockout=lockout, update=update),
        )
        self._modalities, self._profile = configure(config, fitted)
        self._policy = Policy.in_force(config, self._profile, self._modalities)
        database, modalities = database_at(gallery, config.gallery.timeout_seconds), self._modalities
        self._store = Store(database, key, create, clock, lambda name, t: entry(modalities.get(name), t))
        self._population = Population(self._store, modalities)
        self._search = Search(self._store, self._population, config.gallery)
        self._recogniser = Recogniser(config, self._policy, self._store, self._population)
        self._registrar = Registrar(config, self._store, self._population)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def enroll(
        self,
        subject: str,
        *,
        add: bool = False,
        replace: bool = False,
        simultaneous: bool = False,
        **samples: Any,
    ) -> Enrolment:
        """Store a person, from one sample or a list of them for each modality. All is stored, or nothing.

        A name that is taken needs `add`, which keeps the earlier samples, or `replace`, which drops them all.
        """
        if add and replace:
            raise InputError("Pass add or replace, not both.")
        checked_name(subject)
        attempts = acquire_all(self._modalities, self._offered(samples), simultaneous)
        return self._registrar.enroll(subject, attempts, add, replace)

    def verify(self, subject: str, *, simultaneous: bool = False, **samples: Any) -> Verification:
        """Decide whether the samples are `subject`'s. A poor capture gives `UNUSABLE`, not an error."""
        given = self._offered(samples)
        return self._recogniser.verify(
            checked_name(subject), lambda: acquire(self._modalities, given, simultaneous)
        )

    def identify(self, *, top: int = 5, simultaneous: bool = False, **samples: Any) -> Identification:
        """Name the person, or nobody: a stranger is named at the target rate at most. Lists `top` candidates.

        For the lockout, it is an attempt on the first candidate.
        """
        if not isinstance(top, int) or top < 1:
            raise InputError(f"top must be a whole number from 1, not {top!r}.")
        return self._recogniser.identify(self._acquire(samples, simultaneous), self._search, top)

    def compare(self, subject: str, *, simultaneous: bool = False, **samples: Any) -> Match:
        """Score the samples against `subject`, with no decision. For your own analysis: it has no lockout."""
        person = self._store.require(checked_name(subject))
        attempt = self._acquire(samples, simultaneous)
        for refusal in attempt.unusable.values():
            raise refusal
        if (match := self._recogniser.judgement(person, attempt).best()) is not None:
            return match
        raise InputError(
            f"These samples cannot be compared with {subject!r}, who enrolled other leads or modalities."
        )

    def check_liveness(
        self, subject: str | None = None, *, simultaneous: bool = False, **samples: Any
    ) -> Liveness:
        """Run every check that the samples allow, and store nothing. The replay check needs a `subject`."""
        attempt = self._acquire(samples, simultaneous)
        if subject is None:
            return self._recogniser.checker.check(attempt)
        rings = self._store.require(checked_name(subject)).rings
        return self._recogniser.checker.check(attempt, histories(rings, attempt.captures))

    def monitor(self, subject: str, *, fs: float, channels: Sequence[str] | str | None = None) -> Monitor:
        """Verify `subject` continuously, from a stream of ECG."""
        return Monitor(
            subject, fs, channels, self.config, MonitorSession(checked_name(subject), self._recogniser)
        )

    def subjects(self) -> list[str]:
        """The enrolled names, sorted."""
        return self._store.names()

    def status(self, subject: str) -> Status:
        """What a person enrolled, and how their lockout stands."""
        person, lockout = self._store.require(checked_name(subject)), self._recogniser.lockout
        return Status(
            subject=subject,
            pseudonym=person.pseudonym,
            captures=ByModality(
                {name: len(template.captures) for name, template in person.templates.items()}
            ),
            updates=len(serials(person.templates)),
            failures=person.failures.in_a_row,
            wait_seconds=lockout.wait(person.failures),
            disabled=lockout.disables(person.failures),
        )

    def unlock(self, subject: str) -> None:
        """Clear a person's failures, and with them any delay or disabling."""
        self._registrar.unlock(checked_name(subject))

    def rollback(self, subject: str, steps: int | None = None) -> int:
        """Undo the last `steps` template updates, or all of them. Returns how many were undone."""
        return self._registrar.rollback(checked_name(subject), steps)

    def delete(self, subject: str) -> None:
        """Erase a person, and the link between their name and the audit log."""
        self._store.delete(checked_name(subject))
        self._population.forget_changed()
        self._search.forget_changed()

    @cached_property
    def gallery(self) -> "Administration":
        """Bulk enrolment, checks, backups, exports, key rotation and the audit log."""
        from biofuse.engine.administration import Administration

        return Administration(self._store, self._population, self._registrar, self.config, self._profile)

    def _acquire(self, samples: Mapping[str, object], simultaneous: bool) -> Presentation:
        return acquire(self._modalities, self._offered(samples), simultaneous)

    def _offered(self, samples: Mapping[str, object]) -> dict[str, object]:
        self._store.database.require_open()
        return offered(self._modalities, samples)


def _switched(config: Config, **switches: bool | None) -> dict[str, Any]:
    """The tables of settings whose `enabled` is overruled."""
    return {name: dict(getattr(config, name), enabled=on) for name, on in switches.items() if on is not None}
