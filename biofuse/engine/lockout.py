"""Limits guessing, after NIST SP 800-63B-4 section 3.2.3 (Use of Biometrics). It keeps no state."""

import math
from collections.abc import Callable
from typing import NamedTuple

from biofuse.config import LockoutSettings
from biofuse.gallery.records import Access, Failures
from biofuse.results import Code

_MOST_DOUBLINGS = 64


class Bar(NamedTuple):
    """Why a person is not recognised at present, and the seconds after which that ends by itself."""

    code: Code
    reason: str
    retry_after: float | None = None


class Lockout:
    """Failed searches have a count of their own, which delays searches alone and never disables."""

    def __init__(self, settings: LockoutSettings, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._clock = clock
        self._longest = max(settings.longest_delay_seconds, settings.delay_seconds)

    def bar(self, access: Access, searching: bool = False, counted: Failures | None = None) -> Bar | None:
        """`counted` is how the failures stood once the caller's own try was counted among them.

        That try goes on through the lockout that it brought itself, but through no later one.
        """
        if self.has_expired(access):
            return Bar(Code.EXPIRED, "This enrolment has expired. An administrator can extend it.")
        if counted == access.failures or not (access.failures.in_a_row or searching):
            return None
        access, count = self.corrected(access), access.failures.in_a_row
        if self.disables(access.failures):
            reason = f"Disabled after {count} failed attempts in a row. An administrator must unlock it."
            return Bar(Code.DISABLED, reason)
        waits = self.wait(access.failures), self.wait(access.searches) if searching else 0.0
        again = f"Try again in {math.ceil(max(waits))} s"
        if waits[0]:
            return Bar(Code.DELAYED, f"Locked after {count} failed attempts in a row. {again}.", max(waits))
        if waits[1]:
            reason = f"Too many searches have failed. {again}, or verify by name."
            return Bar(Code.SEARCH_DELAYED, reason, waits[1])
        return None

    def has_expired(self, access: Access) -> bool:
        return access.expires is not None and self._clock() >= access.expires

    def disables(self, failures: Failures) -> bool:
        return self._settings.enabled and failures.in_a_row >= self._settings.disable_after

    def delay(self, failures: Failures) -> float:
        """The seconds that must pass after the last of these failures."""
        doublings = failures.in_a_row - self._settings.delay_after
        if doublings < 0 or not self._settings.enabled:
            return 0.0
        return min(self._settings.delay_seconds * 2.0 ** min(doublings, _MOST_DOUBLINGS), self._longest)

    def wait(self, failures: Failures) -> float:
        """The seconds of the delay that are still to come."""
        delay = self.delay(failures)
        return delay and min(delay, max(0.0, failures.last + delay - self._clock()))

    def corrected(self, access: Access) -> Access:
        """With no failure dated in the future. Whoever finds one stores this, so that its delay runs out."""
        now = float(self._clock())

        def dated(failures: Failures) -> Failures:
            if failures.last <= now:
                return failures
            # That far ahead, the clock was wrong then, unless it reads earlier than the enrolment now.
            was_ahead = failures.last - now > self._longest and access.enrolled_at <= now
            return failures._replace(last=access.enrolled_at if was_ahead else now)

        return access._replace(failures=dated(access.failures), searches=dated(access.searches))

    def after(self, access: Access, succeeded: bool, searching: bool = False) -> Access:
        if not self._settings.enabled:
            return access
        if succeeded:
            return cleared(access) if access.failures.in_a_row or access.searches.in_a_row else access
        now = float(self._clock())
        if not searching:
            return access._replace(failures=Failures(access.failures.in_a_row + 1, now))
        # Strangers come by whether or not this person does, so their failures wear off.
        forgotten = int(max(0, now - access.searches.last) // self._longest)
        return access._replace(searches=Failures(max(0, access.searches.in_a_row - forgotten) + 1, now))

    def events(self, before: Access, after: Access) -> list[tuple[str, str]]:
        """For the audit log."""
        if after.searches != before.searches and self.delay(after.searches):
            return [("lock", "searches")]
        if after.failures.in_a_row <= before.failures.in_a_row:
            return []
        if self.disables(after.failures):
            return [("lock", "disabled")]
        return [("lock", "delayed")] if self.delay(after.failures) else []


def cleared(access: Access) -> Access:
    return access._replace(failures=Failures(), searches=Failures())
