"""Decides, second by second, who is wearing the sensor.

Until the wearer is verified, each look spends a share of the target false-match rate, and the shares of an
endless stream add up to less than all of it. From then on unbroken contact is evidence too, so it is enough
that they resemble themselves as they were a little earlier.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from biofuse.engine.liveness import REPLAY
from biofuse.gallery.records import StoredTemplate
from biofuse.monitor.likeness import LONGEST_LOOK, Likeness, Look, Shape
from biofuse.monitor.session import Barred, MonitorSession
from biofuse.monitor.status import FINAL, TRUSTED, State
from biofuse.results import Code, Liveness
from biofuse.samples import Signal

#: Seconds of contact at the first looks, with each one's share of the target rate. More follow at this pace.
_FIRST_LOOKS = {5: 0.25, 8: 0.2, 13: 0.2, LONGEST_LOOK: 0.15}
_LATER_PACE, _LATER_SHARE = 10, 0.2
#: A search spends nothing on a look of lower quality.
_TOO_POOR = 0.25
#: A steady heart can look like a clock for a few seconds, so a spoof is only called after these.
_SURE_LOOK = 13
#: A run of ectopic beats is a steady stranger too, so nobody is called another in fewer seconds.
_PATIENCE = 10

_WAITING = "Collecting heartbeats."
_NOISY = "The signal is too noisy to verify anyone. Keep still for a moment."
_MATCHES = "The wearer matches."
_UNSURE = "Still in contact, but the signal does not show who it is."
_INCOMPARABLE = "The ECG cannot be compared with what was enrolled. Use the leads of the enrolment."


def share_of_look(look: int) -> float:
    """The share of the target rate for the look that follows so many failed ones."""
    first = list(_FIRST_LOOKS.values())
    return first[look] if look < len(first) else _LATER_SHARE * len(first) / (look * (look + 1))


class Wearer:
    """`last(n)` gives the stream's last n seconds. Times are whole seconds into the stream."""

    def __init__(self, session: MonitorSession, last: Callable[[int], Signal]) -> None:
        self.state, self.reason = State.WAITING, _WAITING
        self.latest: Look | None = None
        #: Why the state is a spoof, once it is.
        self.cause: Code | None = None
        self._settings, self._target = session.config.monitor, session.config.target_fmr
        self._session, self._last = session, last
        #: `_contact` is when the signal was last flat.
        self._now = self._looks = self._contact = 0
        #: When a look last held a heartbeat, resembled the wearer, was live too, and went through the checks.
        self._beating = self._resembled = self._confirmed = self._audited = 0
        self._suspect = self._counted = False
        self._likeness = Likeness(self._settings.tolerance)
        #: The last long look that confirmed the wearer, by which a runner can match again after a break.
        self._portrait: StoredTemplate | None = None
        self.start_again(self.state, self.reason)

    def start_again(self, state: State, reason: str) -> None:
        """The wearer must match afresh, from now. What has been spent of the target rate stays spent."""
        self.state, self.reason = state, reason
        self._since, self._due = self._now, self._now + (_SURE_LOOK if self._suspect else min(_FIRST_LOOKS))

    def tick(self, flat: bool) -> None:
        """Another second has come. `flat` says that the signal has been gone for longer than a gap may be."""
        self._now += 1
        if self.state in FINAL:
            return
        if flat:
            self.latest, self._contact = None, self._now
            self.start_again(State.LEADS_OFF, "The signal is flat or missing. Check the electrodes.")
        elif self._now >= self._due:
            self._unless_barred(self._hold if self.state in TRUSTED else self._seek)

    def confirm(self) -> None:
        """Whoever is in contact now is the person."""
        if self.state not in FINAL and not 0 < self._contact == self._now:
            self._unless_barred(self._take_on_trust)

    def interrupt(self) -> None:
        if self.state not in FINAL:
            self.start_again(State.WAITING, "The stream was interrupted by an error.")

    def _unless_barred(self, step: Callable[[], None]) -> None:
        try:
            self._session.refresh()
            step()
        except Barred as bar:
            self.latest = None
            self.start_again(bar.state, bar.reason)

    def _take_on_trust(self) -> None:
        seconds = min(self._now - self._contact, self._settings.look_seconds)
        look = self._look(seconds)
        # Where there has been time to find a heartbeat and none shows, the sensor may be lying on a table.
        if look.template or seconds < self._settings.look_seconds:
            self._session.count("confirmed", succeeded=True)
            self._trust(look, "The wearer was confirmed by other means.")

    def _seek(self) -> None:
        seconds = min(self._now - self._since, LONGEST_LOOK)
        look = self.latest = self._look(seconds, self._portrait)
        if look.template is None or (look.quality is not None and look.quality < _TOO_POOR):
            self.state = State.WAITING if look.template else State.LEADS_OFF
            self.reason = _NOISY if look.template else look.problem
            self.latest = replace(look, rate=None)
            self._since = max(self._since, self._now - self._settings.look_seconds)
            self._due = self._now + self._settings.pace_seconds
            return
        later = [length for length in _FIRST_LOOKS if length > seconds]
        self._due = self._now + (later[0] - seconds if later else _LATER_PACE)
        while self._is_live(look):
            if not look.reaches(share_of_look(self._looks) * self._target):
                self._miss(look, is_last=not later)
                return
            if self._session.accept(look.presented):
                self._suspect = False
                self._trust(look, _MATCHES)
                return
            self._session.refresh()  # another monitor may just have taken the same recording

    def _is_live(self, look: Look) -> bool:
        seconds, liveness = look.shape.end - look.shape.start, self._session.liveness(look.presented)
        if _is_replay(liveness) or (liveness.failed and seconds >= _SURE_LOOK):
            self._end_as_spoof(liveness)
            return False
        self._suspect |= not liveness.live
        if liveness.live and (seconds >= _SURE_LOOK or not self._suspect):
            return True
        self._due, self.latest = max(self._due, self._since + _SURE_LOOK), None
        self.state, self.reason = State.WAITING, _WAITING if seconds < _SURE_LOOK else liveness.reason
        return False

    def _miss(self, look: Look, is_last: bool) -> None:
        if look.rate is None:
            self.state, self.reason = State.WAITING, _INCOMPARABLE
            return
        self._looks += 1
        if is_last:
            self.state, self.reason = State.REJECTED, "The wearer does not match."
        elif self.state not in (State.CHANGED, State.REJECTED):
            self.state, self.reason = State.WAITING, _WAITING
        self._count_failure(Code.NO_MATCH)

    def _trust(self, look: Look, reason: str) -> None:
        if self.state not in TRUSTED:  # or else frequent confirming would put the liveness checks off
            self._audited, self._due = self._now, self._now + self._settings.pace_seconds
        self.state, self.reason = State.VERIFIED, reason
        self._likeness.begin(look.shape)
        self._looks, self._counted = 0, False
        self._beating = self._resembled = self._confirmed = self._now

    def _hold(self) -> None:
        """Short looks notice a plainly different wearer, and tell that from noise."""
        self._due = self._now + self._settings.pace_seconds
        look = self.latest = self._look(self._settings.look_seconds)
        resembles = self._resembles(look)
        self._likeness.follow(look.shape, resembles)
        if resembles:
            self.state, self.reason, self._resembled = State.VERIFIED, _MATCHES, self._now
        elif self._now - self._resembled >= _PATIENCE and self._likeness.is_someone_else(look.shape):
            self.start_again(State.CHANGED, "The heartbeats are no longer those of the verified wearer.")
            return
        if self._now - self._audited >= LONGEST_LOOK:
            self._audit()
        if self.state not in TRUSTED:
            return
        if look.template is not None:
            self._beating = self._now
        grace = self._settings.grace_seconds
        overdue = self._now - self._confirmed > self._settings.confirm_seconds
        if self._now - self._beating > grace / 2:  # without a heartbeat, nothing shows that there is contact
            self.start_again(State.LEADS_OFF, look.problem)
        elif overdue or self._now - self._resembled > grace:
            self.start_again(State.WAITING, "The wearer could not be confirmed in time.")
        elif self._now - self._resembled >= self._settings.look_seconds:
            self.state, self.reason = State.UNSURE, _UNSURE

    def _resembles(self, look: Look) -> bool:
        return look.reaches(self._settings.follow_fmr or self._target) or self._likeness.resembles(look.shape)

    def _audit(self) -> None:
        """Long looks see through noise, and take each second through the liveness checks once."""
        self._audited, look = self._now, self._look(LONGEST_LOOK)
        if look.template is None:
            return
        while (liveness := self._session.liveness(look.presented)).live:
            if self._session.remember(look.presented):
                break
            self._session.refresh()
        if _is_replay(liveness) or (liveness.failed and self._suspect):
            self._end_as_spoof(liveness)
        elif liveness.failed:
            self._suspect, self.latest = True, None
            self.start_again(State.WAITING, liveness.reason)
        elif liveness.live and self._resembles(look):
            self._confirmed, self._suspect = self._now, False
            if self._resembled == self._now:
                self._portrait = look.template
            self._resembled = max(self._resembled, self._now - LONGEST_LOOK // 2)

    def _look(self, seconds: int, portrait: StoredTemplate | None = None) -> Look:
        modality, presented = self._session.modality, self._session.acquire(self._last(seconds))
        if (capture := presented.captures.get(modality.name)) is None:
            return Look(Shape(self._now - seconds, self._now), presented)
        template, rate = self._session.as_template(capture.features), self._session.rate(presented, portrait)
        beats = modality.beat_times(capture.features)
        heart_rate = None if beats is None or len(beats) < 2 else 60 / float(np.median(np.diff(beats)))
        shape = Shape(self._now - seconds, self._now, self._session.vectors(capture.features), heart_rate)
        return Look(shape, presented, template, rate, capture.quality)

    def _end_as_spoof(self, liveness: Liveness) -> None:
        self.cause = Code.REPLAY if _is_replay(liveness) else Code.NOT_LIVE
        self._count_failure(self.cause)
        self.state, self.reason, self.latest = State.SPOOF, liveness.reason, None

    def _count_failure(self, code: Code) -> None:
        """However long a search for the wearer takes, it is one attempt."""
        if not self._counted:
            self._session.count(code, succeeded=False)
            self._counted = True


def _is_replay(liveness: Liveness) -> bool:
    return any(check.name == REPLAY for check in liveness.failed)
