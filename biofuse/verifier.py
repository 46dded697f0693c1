"""The integrator's entry point."""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from biofuse.config import Config, as_config
from biofuse.engine.acquisition import Presentation, Sample, acquire, checked_name, offered
from biofuse.engine.answers import Judgement
from biofuse.engine.attempt import Attempt
from biofuse.engine.decision import Policy
from biofuse.engine.enrolment import Registrar, acquire_all
from biofuse.engine.liveness import histories
from biofuse.engine.lockout import cleared
from biofuse.engine.moments import Moment, seconds_of
from biofuse.engine.population import Population
from biofuse.engine.recognition import Recogniser
from biofuse.engine.search import Search
from biofuse.errors import InputError
from biofuse.gallery.audit import Context, in_context
from biofuse.gallery.index import entry
from biofuse.gallery.sql.backends import database_at
from biofuse.gallery.store import Store
from biofuse.monitor import Monitor
from biofuse.monitor.session import MonitorSession
from biofuse.profile import Profile, configure
from biofuse.results import ByModality, Enrolment, Identification, Liveness, Match, Status, Verification

if TYPE_CHECKING:
    from biofuse.engine.administration import Administration


class Verifier:
    """Enrols people and recognises them. Threads may share one instance, and processes one gallery.

    The methods share some arguments. `subject` is a person's name, and one that is not enrolled raises
    `UnknownSubjectError`. The `samples` are keywords named after their modality, such as `ecg=`: each a
    `Signal`, an `Image`, a path, a `Source`, or a file's bytes or open binary file. None counts as not
    offered, and one that cannot be read raises `InputError`. For a type checker, cast a plugin's own kind of
    sample to `Any`. `simultaneous` says that the signals began together, as those of one record always do.
    `target_fmr` is a target for that call alone, as for a riskier action, and `NotCalibratedError` says that
    a modality cannot show it. `context` is a small dict, such as `{"device": "door-3"}`, that is stored
    unencrypted with the audit log's event. Every call raises `GalleryError` if the gallery cannot be used.

    Args:
        gallery: A SQLite file or a PostgreSQL URL. With none, people are kept in memory.
        create: Whether to create a gallery that does not exist.
        key: Encrypts the gallery. With none, `BIOFUSE_KEY` does, or else a key file beside the SQLite file.
        clock: Gives the seconds since 1970, for the lockout, expiry and the audit log.
        config: The settings, or a TOML file of them. The keywords after it overrule it.
        target_fmr: The share of impostors that may be accepted; 0.001 unless set.
        fusion: The rule that joins several modalities.
        optional: The modalities that a person may leave out although they enrolled them.
        profile: What `biofuse fit` learnt about this site, or its file.
        liveness: Switches the liveness checks, which are on unless set.
        lockout: Switches the lockout, which is on unless set.
        update: Switches template update, which is off unless set.

    Attributes:
        config: The settings in force.

    Raises:
        ConfigError: A setting is unknown or out of range.
        GalleryError: The gallery cannot be opened. `GalleryKeyError` says that the key is at fault.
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
        self._recogniser = Recogniser(self._policy, self._store, self._population)
        self._registrar = Registrar(self._policy, self._store, self._population, self._search)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the gallery. People who were kept in memory are forgotten."""
        self._store.close()

    def warm_up(self, *modalities: str, search: bool = False) -> None:
        """Load now what the first call would otherwise wait for, and with `search` the search index too.

        Without named `modalities`, it takes those that anyone enrolled, or all in an empty gallery. A named
        one that fails to load raises. Nothing is stored or logged.
        """
        known = () if modalities else self._store.modalities() or self._modalities.names()
        names = modalities or [name for name in known if self._modalities.get(name)]
        for name in names:
            self._recogniser.warm_up(name)
        if search:
            self._search.warm_up(names)

    def enroll(
        self,
        subject: str,
        *,
        add: bool = False,
        replace: bool = False,
        supervised: bool = False,
        expires: Moment | None = None,
        simultaneous: bool = False,
        context: Context = None,
        **samples: Sample | Sequence[Sample] | None,
    ) -> Enrolment:
        """Store a person, all or nothing, and give the samples' quality and any other people whom they match.

        Args:
            subject: Their name, which is any text of up to 256 characters.
            add: The name may be taken, and its earlier samples stay.
            replace: The name may be taken, and its earlier samples of these modalities go. Others stay.
            supervised: Someone you trust saw the person give these samples. They are then stored even if they
                are unlike each other or the enrolment, or show a heart as steady as a clock.
            expires: When the enrolment ends, as for `expire`. With None, that stays as it is.
            simultaneous: The signals began together. Of lists, the first ones did, and so on.
            context: For the audit log.
            **samples: For each modality, one sample or a list of up to 100.

        Raises:
            AlreadyEnrolledError: The name is taken, and neither `add` nor `replace` is set.
            MixedEnrolmentError: The samples seem to be different people's.
            UnusableSampleError: A sample is too poor.
            SpoofError: A sample failed a liveness check.
            InputError: A sample cannot be read.
        """
        if add and replace:
            raise InputError("Pass add or replace, not both.")
        checked_name(subject)
        ends = seconds_of(expires, self._store.clock(), "expires")
        with in_context(context):
            presented = acquire_all(self._modalities, self._offered(samples), simultaneous)
            matches = self._registrar.duplicates(subject, presented)
            stored = self._registrar.enroll(subject, presented, add, replace, supervised, ends)
        qualities = {name: tuple(each.quality for each in captures) for name, captures in stored.items()}
        return Enrolment(subject=subject, qualities=ByModality(qualities), matches=tuple(matches))

    def verify(
        self,
        subject: str,
        *,
        target_fmr: float | None = None,
        simultaneous: bool = False,
        context: Context = None,
        **samples: Sample | None,
    ) -> Verification:
        """Decide whether the samples are this person's. A poor one gives `UNUSABLE`, and no error."""
        given = self._offered(samples)
        with in_context(context):
            return self._recogniser.verify(checked_name(subject), given, simultaneous, target_fmr)

    def attempt(
        self, subject: str, *, id: str | None = None, target_fmr: float | None = None, context: Context = None
    ) -> Attempt:
        """Begin one try that takes samples one by one. Nothing is stored or counted before the first.

        With its `id`, go on with one, which keeps its own target and may have begun in another process. An id
        that is not this person's raises `InputError`.
        """
        return Attempt(self._recogniser, checked_name(subject), id, target_fmr, context)

    def identify(
        self,
        *,
        top: int = 5,
        target_fmr: float | None = None,
        simultaneous: bool = False,
        context: Context = None,
        **samples: Sample | None,
    ) -> Identification:
        """Name the person, or nobody, and list the `top` candidates. A stranger is named at about the target.

        Failed searches raise the threshold of searches that lead to the same person, and never of `verify`.
        """
        if not isinstance(top, int) or top < 1:
            raise InputError(f"top must be a whole number from 1, not {top!r}.")
        with in_context(context):
            presented = self._acquire(samples, simultaneous)
            return self._recogniser.identify(presented, self._search, top, target_fmr)

    def compare(self, subject: str, *, simultaneous: bool = False, **samples: Sample | None) -> Match:
        """Give scores with no decision, liveness or lockout, and store nothing. It must not face end users.

        A poor sample raises `UnusableSampleError`, and one that cannot be compared `InputError`.
        """
        person = self._store.require(checked_name(subject))
        presented = self._acquire(samples, simultaneous)
        for refusal in presented.unusable.values():
            raise refusal
        trials = self._population.trials(person.templates, presented)
        if (match := Judgement(self._policy, presented, trials, [person]).best()) is not None:
            return match
        raise InputError(
            f"These samples cannot be compared with {subject!r}, who enrolled other leads or modalities."
        )

    def check_liveness(
        self, subject: str | None = None, *, simultaneous: bool = False, **samples: Sample | None
    ) -> Liveness:
        """Give the verdict of each liveness check, and store nothing. The replay check needs a subject."""
        presented = self._acquire(samples, simultaneous)
        if subject is None:
            return self._recogniser.checker.check(presented)
        person = self._store.require(checked_name(subject))
        return self._recogniser.checker.check(presented, histories(person, presented.captures))

    def monitor(
        self,
        subject: str,
        *,
        fs: float,
        channels: Sequence[str] | str | None = None,
        sensor: str | None = None,
        target_fmr: float | None = None,
        context: Context = None,
    ) -> Monitor:
        """Give a monitor to feed with a stream of ECG, whose `fs`, `channels` and `sensor` are a `Signal`'s.

        It raises `InputError` if the person cannot be accepted by an ECG alone.
        """
        session = MonitorSession(checked_name(subject), self._recogniser, target_fmr, context)
        return Monitor(subject, fs, channels, sensor, session)

    def subjects(self) -> list[str]:
        """List the names of all who are enrolled, in order."""
        return sorted(self._store.accesses())

    def status(self, subject: str) -> Status:
        """Say what a person enrolled, and how their lockout and expiry stand."""
        return self._recogniser.status(self._store.require(checked_name(subject)))

    def unlock(self, subject: str, *, context: Context = None) -> None:
        """Clear a person's failures, and with them any delay or disabling."""
        with in_context(context):
            self._registrar.change_access(checked_name(subject), "unlock", cleared)

    def expire(self, subject: str, when: Moment | None, *, context: Context = None) -> None:
        """Set `when` an enrolment ends. From then on the person is `LOCKED`, until it is extended.

        That is a `datetime`, a `timedelta` from now, seconds since 1970, the last valid `date`, or None for
        never; anything else raises `InputError`. Without a time zone, local time is meant.
        """
        ends = seconds_of(when, self._store.clock(), "expires")
        with in_context(context):
            name = checked_name(subject)
            self._registrar.change_access(name, "expire", lambda access: access._replace(expires=ends))

    def rollback(self, subject: str, steps: int | None = None, *, context: Context = None) -> int:
        """Undo all template updates, or the latest `steps`, and count them. Attempts and monitors end."""
        with in_context(context):
            return self._registrar.rollback(checked_name(subject), steps)

    def remove(self, subject: str, modality: str, *, context: Context = None) -> None:
        """Erase one `modality` of a person, whose plugin need not be installed, and keep the others.

        It raises `InputError` if they did not enrol that one, or enrolled no other.
        """
        with in_context(context):
            self._registrar.remove(checked_name(subject), modality)
        self._registrar.erase_traces()

    def delete(self, subject: str, *, context: Context = None) -> None:
        """Erase a person, and the link between their name and the audit log."""
        with in_context(context):
            self._store.delete(checked_name(subject))
        self._registrar.erase_traces()

    @cached_property
    def gallery(self) -> "Administration":
        """Bulk enrolment, checks, backups, exports, key rotation and the audit log."""
        from biofuse.engine.administration import Administration

        return Administration(self._recogniser, self._registrar, self._profile)

    def _acquire(self, samples: Mapping[str, object], simultaneous: bool) -> Presentation:
        return acquire(self._modalities, self._offered(samples), simultaneous)

    def _offered(self, samples: Mapping[str, object]) -> dict[str, object]:
        self._store.database.require_open()
        return offered(self._modalities, samples)


def _switched(config: Config, **switches: bool | None) -> dict[str, Any]:
    """The tables of settings whose `enabled` is overruled."""
    return {name: dict(getattr(config, name), enabled=on) for name, on in switches.items() if on is not None}
