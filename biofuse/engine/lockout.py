"""Limits guessing, after NIST SP 800-63B section 5.2.2. It keeps no state."""

import math
from collections.abc import Callable

from biofuse.config import LockoutSettings
from biofuse.gallery.records import Failures

_MOST_DOUBLINGS = 64


class Lockout:
    def __init__(self, settings: LockoutSettings, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._clock = clock

    def disables(self, failures: Failures) -> bool:
        return self._settings.enabled and failures.in_a_row >= self._settings.disable_after

    def delay(self, failures: Failures) -> float:
        """The seconds that must pass after the last of these failures."""
        settings = self._settings
        doublings = failures.in_a_row - settings.delay_after
        if doublings < 0 or not settings.enabled:
            return 0.0
        longest = max(settings.longest_delay_seconds, settings.delay_seconds)
        return min(settings.delay_seconds * 2.0 ** min(doublings, _MOST_DOUBLINGS), longest)

    def wait(self, failures: Failures) -> float:
        """The seconds of the delay that are still to come."""
        delay = self.delay(failures)
        return delay and max(0.0, failures.last + delay - self._clock())

    def refusal(self, failures: Failures) -> str | None:
        """Why no attempt is taken now, if none is."""
        count = failures.in_a_row
        if self.disables(failures):
            return f"Disabled after {count} failed attempts in a row. An administrator must unlock it."
        if wait := self.wait(failures):
            return f"Locked after {count} failed attempts in a row. Try again in {math.ceil(wait)} s."
        return None

    def after(self, failures: Failures, succeeded: bool) -> Failures:
        if not self._settings.enabled:
            return failures
        return Failures() if succeeded else Failures(failures.in_a_row + 1, float(self._clock()))

    def events(self, before: Failures, after: Failures) -> list[tuple[str, str]]:
        """For the audit log."""
        if after.in_a_row <= before.in_a_row:
            return []
        if self.disables(after):
            return [("lock", "disabled")]
        return [("lock", "delayed")] if self.delay(after) else []
