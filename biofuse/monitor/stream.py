"""Cuts a stream into seconds, and keeps the last of them for the looks at its wearer."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
from numpy.typing import ArrayLike

from biofuse.errors import BiofuseError, InputError
from biofuse.gallery.audit import in_context
from biofuse.monitor.likeness import LONGEST_LOOK
from biofuse.monitor.session import MonitorSession
from biofuse.monitor.status import Change, MonitorStatus
from biofuse.monitor.wearer import Wearer
from biofuse.samples import Signal, positive
from biofuse.scoring.evidence import evidence_of, score_of

_RATES_HZ = (95, 20_000)
#: A link fills lost packets with zeros or its last value. No ECG stays the same for so many seconds.
_HELD_SECONDS = 0.5


class Monitor:
    """Follows one stream, in constant memory. `Verifier.monitor` makes it; use it from one thread at a time.

    Time is counted in samples, so the decisions do not depend on how the stream is cut into chunks.
    """

    def __init__(
        self,
        subject: str,
        fs: float,
        channels: Sequence[str] | str | None,
        sensor: str | None,
        session: MonitorSession,
    ) -> None:
        self.subject, self.fs = subject, positive(fs, "fs")
        if not _RATES_HZ[0] <= self.fs <= _RATES_HZ[1]:
            raise InputError(f"fs must be from 100 to {_RATES_HZ[1]} samples a second, not {self.fs:g}.")
        self._channels, self._gap_seconds = channels, session.config.monitor.gap_seconds
        self._sensor = Signal([], self.fs, sensor=sensor).sensor
        #: The latest whole seconds, and the pieces of the next.
        self._seconds: deque[np.ndarray] = deque(maxlen=LONGEST_LOOK + 1)
        self._pieces: list[np.ndarray] = []
        self._width = self._received = self._ticks = 0
        self._session, self._wearer = session, Wearer(session, self._last)

    @property
    def status(self) -> MonitorStatus:
        """How things stand after the last sample."""
        return self._status(())

    def feed(self, chunk: ArrayLike) -> MonitorStatus:
        """Take the next `chunk` of the stream, and give the status after it, with each change of state.

        It is any number of samples, shaped (n,) or (n, channels); anything else raises `InputError`. Lost
        ones may be NaN, zeros, a held value, or left out. Any error ends the verified state.
        """
        changes = []
        with self._failing_closed():
            columns = self._columns(chunk)
            while len(columns):
                room = round((self._ticks + 1) * self.fs) - self._received
                self._pieces.append(columns[:room].astype(np.float64))
                self._received += len(self._pieces[-1])
                if len(columns) >= room and (change := self._step(self._tick)):
                    changes.append(change)
                columns = columns[room:]
        return self._status(tuple(changes))

    def confirm(self) -> MonitorStatus:
        """Say that you have just proved by other means, such as a PIN, that the person wears the sensor.

        The monitor then follows whoever is in contact, and the person's failures are cleared. It does not
        overrule a signal with no heartbeat, a lockout, a spoof or a revocation, so check the status it gives.
        """
        with self._failing_closed():
            change = self._step(self._wearer.confirm)
        return self._status((change,) if change else ())

    def __repr__(self) -> str:
        return f"Monitor({self._wearer.state.value} at {self._received / self.fs:.1f} s)"

    @contextmanager
    def _failing_closed(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(BiofuseError):  # the gallery, which keeps the log, may be what failed
                self._step(self._wearer.interrupt)
            raise

    def _columns(self, chunk: ArrayLike) -> np.ndarray:
        if np.isscalar(chunk):
            chunk = np.reshape(chunk, 1)
        elif isinstance(chunk, Sequence) and not chunk:
            return np.empty(0)
        signal = Signal(chunk, self.fs, self._channels)
        width = signal.columns.shape[1]
        if not self._width:
            self._channels, self._width = signal.channels, width
        if width != self._width:
            raise InputError(f"The stream has {self._width} channels, and this chunk {width}.")
        return signal.columns

    def _last(self, seconds: int) -> Signal:
        """With NaN for held values, whose step from the signal's level would swamp the beats."""
        if not seconds:
            return Signal([], self.fs)
        whole = list(self._seconds)[-seconds - 1 :]  # one more, for a run that began before the look
        samples = np.concatenate(whole)
        runs = (samples != np.roll(samples, 1, axis=0)).any(axis=1).cumsum()
        samples[np.bincount(runs)[runs] >= _HELD_SECONDS * self.fs] = np.nan
        length = sum(map(len, whole[-seconds:]))
        return Signal(samples[-length:], self.fs, self._channels, sensor=self._sensor)

    def _tick(self) -> None:
        self._seconds.append(np.concatenate(self._pieces))
        self._pieces, self._ticks = [], self._ticks + 1
        latest = np.concatenate(list(self._seconds)[-self._gap_seconds :])
        self._wearer.tick(flat=not (np.fmax.reduce(latest) > np.fmin.reduce(latest)).any())

    def _step(self, step: Callable[[], None]) -> Change | None:
        before = self._wearer.state
        with in_context(self._session.context):
            step()
            if self._wearer.state is before:
                return None
            self._session.log(self._wearer.state, self._wearer.cause)
        return Change(state=self._wearer.state, reason=self._wearer.reason, seconds=self._received / self.fs)

    def _status(self, changes: tuple[Change, ...]) -> MonitorStatus:
        look = self._wearer.latest
        return MonitorStatus(
            state=self._wearer.state,
            reason=self._wearer.reason,
            seconds=self._received / self.fs,
            changes=changes,
            score=None if look is None or look.rate is None else float(score_of(evidence_of(look.rate))),
            quality=None if look is None else look.quality,
            heart_rate=None if look is None else look.shape.heart_rate,
        )
