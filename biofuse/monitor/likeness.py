"""The wearer as this stream has shown them, which follows a gradual change of posture or effort."""

from dataclasses import dataclass

import numpy as np

from biofuse.engine.acquisition import Presentation
from biofuse.gallery.records import StoredTemplate
from biofuse.monitor.session import MonitorSession

LONGEST_LOOK = 20
#: So many long looks are kept, for a wearer who goes back to an earlier posture or pace.
_POSTURES = 3


@dataclass(frozen=True, repr=False)
class Look:
    """The stream from `start` to `end`. Without a `template` it was unusable.

    `rate` is its false-match rate as the wearer, or None where nothing could be compared.
    """

    start: int
    end: int
    presented: Presentation
    template: StoredTemplate | None = None
    rate: float | None = None
    quality: float | None = None
    heart_rate: float | None = None

    def reaches(self, rate: float) -> bool:
        return self.rate is not None and self.rate <= rate

    @property
    def problem(self) -> str:
        return next(iter(self.presented.unusable.values())).reason


class Likeness:
    """A look that holds both the wearer and an intruder would bridge the two. So a look is learnt only once
    a wholly later one has resembled the wearer too.
    """

    def __init__(self, session: MonitorSession) -> None:
        self._session = session
        self._postures: list[StoredTemplate] = []
        self._recent: list[StoredTemplate] = []
        self._unproven: list[Look] = []

    def rates(self, template: StoredTemplate) -> list[float]:
        return self._session.rates_against(template, [*self._postures, *self._recent])

    def begin(self, look: Look) -> None:
        """With the look that verified the wearer."""
        self._recent = [look.template] if look.template else []

    def follow(self, look: Look) -> None:
        """With a look that resembles the wearer."""
        for earlier in self._unproven:
            if earlier.template and earlier.end <= look.start:
                if earlier.end - earlier.start == LONGEST_LOOK:
                    self._keep_posture(earlier.template)
                else:
                    self._recent = [earlier.template]
        self._unproven = [*(earlier for earlier in self._unproven if earlier.end > look.start), look]

    def drop_unproven(self) -> None:
        self._unproven.clear()

    def _keep_posture(self, template: StoredTemplate) -> None:
        """With no room left, it replaces the one that is most like it."""
        if len(self._postures) >= _POSTURES:
            del self._postures[int(np.argmin(self._session.rates_against(template, self._postures)))]
        self._postures.append(template)
