"""Decides, second by second, who is wearing the sensor.

Until the wearer is verified, each look spends a share of the target false-match rate, and the shares of an
endless stream add up to less than all of it. The rest is for someone who takes the sensor over unnoticed.
"""

from collections.abc import Callable

from biofuse.config import Config
from biofuse.engine.acquisition import Presentation, acquire
from biofuse.engine.liveness import REPLAY, Checker
from biofuse.monitor.session import MonitorSession
from biofuse.monitor.status import State
from biofuse.plugin import Batch, Features
from biofuse.results import Liveness
from biofuse.samples import Signal
from biofuse.scoring.evidence import rate_of

LONGEST_LOOK = 20
#: Seconds of contact at the first looks, with each one's share of the target rate. More follow at this pace.
_FIRST_LOOKS = {5: 0.2, 8: 0.15, 13: 0.15, LONGEST_LOOK: 0.1}
_LATER_PACE, _LATER_SHARE = 10, 0.2
#: While verified: a look at so many seconds at this pace, of which so many in a row may be doubtful.
_HOLDING_LOOK, _HOLDING_PACE, _DOUBTS_TO_LOSE, _DOUBTFUL_RATE = 6, 2, 3, 0.01
#: And of so many long looks in a row, one must reach this share of the target rate between them.
_AUDITS_TO_LOSE, _HOLDING_SHARE = 2, 0.2
#: The reference follows the wearer's posture only while it stays this close to the template.
_ANCHOR_RATE = 0.03
#: A steady heart can look like a clock for a few seconds, so a spoof is only called after these.
_SURE_LOOK = 13
#: An attempt that was begun longer ago than this asks again whether the person is locked out.
_ATTEMPT_SECONDS = 60

_WAITING = "Collecting heartbeats."
_INCOMPARABLE = "The ECG cannot be compared with what was enrolled. Use the leads of the enrolment."


def share_of_look(look: int) -> float:
    """The share of the target rate for the look that follows so many failed ones."""
    first = list(_FIRST_LOOKS.values())
    return first[look] if look < len(first) else _LATER_SHARE * len(first) / (look * (look + 1))


class Wearer:
    """`last(n)` gives the stream's last n seconds. Times are whole seconds into the stream."""

    def __init__(self, config: Config, session: MonitorSession, last: Callable[[int], Signal]) -> None:
        self.state, self.reason = State.WAITING, _WAITING
        self._config, self._session, self._last = config, session, last
        self._checker = Checker(session.modalities, config.liveness)
        self._now = self._looks = self._doubts = self._unconfirmed = self._audited = 0
        self._suspect = False
        self._begun: int | None = None
        self._references: list[Features] = []
        self.start_again(self.state, self.reason)

    def start_again(self, state: State, reason: str) -> None:
        """Trust nothing that came before now. What has been spent of the target rate stays spent."""
        self.state, self.reason = state, reason
        self._since, self._due = self._now, self._now + (_SURE_LOOK if self._suspect else min(_FIRST_LOOKS))

    def tick(self, flat: bool) -> None:
        """Another second has come."""
        self._now += 1
        if self.state is State.SPOOF:
            return
        if flat:
            self.start_again(State.LEADS_OFF, "The signal is flat or missing. Check the electrodes.")
        elif self._now >= self._due:
            (self._hold if self.state is State.VERIFIED else self._seek)()

    def _seek(self) -> None:
        seconds = min(self._now - self._since, LONGEST_LOOK)
        attempt = self._attempt(seconds)
        if attempt.unusable:
            self.state, self.reason = State.LEADS_OFF, attempt.unusable[self._session.name].reason
            self._since, self._due = max(self._since, self._now - _HOLDING_LOOK), self._now + _HOLDING_PACE
            return
        later = [look for look in _FIRST_LOOKS if look > seconds]
        self._due = self._now + (later[0] - seconds if later else _LATER_PACE)
        if self._begun is None and self._is_locked():
            return
        liveness = self._liveness(attempt)
        if any(seconds >= _SURE_LOOK or check.name == REPLAY for check in liveness.failed):
            self.state, self.reason = State.SPOOF, liveness.reason
            return
        self._suspect |= not liveness.live
        if not liveness.live or (self._suspect and seconds < _SURE_LOOK):
            self._due = max(self._due, self._since + _SURE_LOOK)
            self.state, self.reason = State.WAITING, _WAITING if seconds < _SURE_LOOK else liveness.reason
            return
        match, share = self._session.match(attempt), share_of_look(self._looks)
        self._looks += 1
        if match is None:
            self.state, self.reason = State.WAITING, _INCOMPARABLE
        elif match.fmr <= share * self._config.target_fmr:
            self._accept(attempt)
        elif not later:
            self.state, self.reason = State.REJECTED, "The wearer does not match."
        elif self.state not in (State.CHANGED, State.REJECTED):
            self.state, self.reason = State.WAITING, _WAITING

    def _accept(self, attempt: Presentation) -> None:
        if self._now - (self._begun or 0) > _ATTEMPT_SECONDS and self._is_locked():
            return
        self._session.accept(attempt)
        self.state, self.reason = State.VERIFIED, "The wearer matches."
        self._references = [attempt.captures[self._session.name].features]
        self._begun, self._suspect = None, False
        self._looks = self._doubts = self._unconfirmed = 0
        self._audited, self._due = self._now, self._now + _HOLDING_PACE

    def _hold(self) -> None:
        """Quick looks notice a plainly different wearer."""
        self._due = self._now + _HOLDING_PACE
        attempt = self._attempt(_HOLDING_LOOK)
        doubtful = min(self._rates(attempt)) > max(_DOUBTFUL_RATE, self._config.target_fmr)
        self._doubts = self._doubts + 1 if doubtful else 0
        if self._doubts >= _DOUBTS_TO_LOSE:
            self._lose(attempt)
        elif self._now - self._audited >= LONGEST_LOOK:
            self._audit()

    def _audit(self) -> None:
        """Long looks hold the wearer to the target rate, and to the liveness checks."""
        self._audited, attempt = self._now, self._attempt(LONGEST_LOOK)
        enrolled, verified = self._rates(attempt)
        chances = _AUDITS_TO_LOSE * (1 + len(self._references))
        confirmed = min(enrolled, verified) <= self._config.target_fmr * _HOLDING_SHARE / chances
        self._unconfirmed = 0 if confirmed else self._unconfirmed + 1
        if self._unconfirmed >= _AUDITS_TO_LOSE:
            self._lose(attempt)
        elif attempt.captures and (liveness := self._liveness(attempt)).failed:
            self._suspect = True
            self.start_again(State.WAITING, liveness.reason)
        elif confirmed and enrolled <= _ANCHOR_RATE:
            self._references[1:] = [attempt.captures[self._session.name].features]

    def _rates(self, attempt: Presentation) -> tuple[float, float]:
        """The false-match rates against the template, and against the wearer as they were when verified."""
        if attempt.unusable:
            return 1.0, 1.0
        modality, match = self._session.modalities[self._session.name], self._session.match(attempt)
        closest = modality.compare(
            Batch([attempt.captures[self._session.name].features]), Batch(self._references)
        ).max()
        verified = (
            1.0 if modality.calibration is None else float(rate_of(modality.calibration.evidence(closest)))
        )
        return 1.0 if match is None else match.fmr, verified

    def _lose(self, attempt: Presentation) -> None:
        if attempt.unusable:
            self.start_again(State.LEADS_OFF, attempt.unusable[self._session.name].reason)
        else:
            self.start_again(State.CHANGED, "The heartbeats are no longer those of the verified wearer.")

    def _is_locked(self) -> bool:
        refusal = self._session.begin()
        self._begun = self._now if refusal is None else None
        if refusal is not None:
            self.start_again(State.LOCKED, refusal)
        return refusal is not None

    def _attempt(self, seconds: int) -> Presentation:
        return acquire(self._session.modalities, {self._session.name: self._last(seconds)})

    def _liveness(self, attempt: Presentation) -> Liveness:
        if not self._config.liveness.enabled:
            return Liveness(live=True, reason="Not checked.", checks=())
        return self._checker.check(attempt, self._session.history())
