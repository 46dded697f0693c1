"""The gallery's side of continuous verification."""

from biofuse.engine.acquisition import Presentation
from biofuse.engine.liveness import History, histories
from biofuse.engine.recognition import Recogniser
from biofuse.errors import InputError
from biofuse.results import Match, Outcome


class MonitorSession:
    """One person, in the modality that is followed. Each call reads them afresh."""

    def __init__(self, subject: str, recogniser: Recogniser) -> None:
        self._subject, self._recogniser, self._store = subject, recogniser, recogniser.store
        self.modalities = recogniser.population.modalities
        enrolled = self._store.require(subject).templates
        streams = [n for n in enrolled if (each := self.modalities.get(n)) and each.plugin.continuous]
        if not streams or set(recogniser.policy.required(enrolled)) - {streams[0]}:
            raise InputError(
                f"A monitor sees only an ECG, and {subject!r} enrolled {' and '.join(enrolled)}."
                " They need an ECG, with their other modalities set as optional."
            )
        self.name = streams[0]

    def match(self, attempt: Presentation) -> Match | None:
        """The capture against the person as now enrolled, with no decision. None if no leads pair."""
        return self._recogniser.judgement(self._store.require(self._subject), attempt).best(deciding=True)

    def history(self) -> dict[str, History]:
        return histories(self._store.require(self._subject), [self.name])

    def begin(self) -> str | None:
        """Count one failed attempt, which `accept` takes back. If the person is locked out, only say why."""
        while True:
            person = self._store.require(self._subject)
            if bar := self._recogniser.barred(person, "monitor"):
                return bar.reason
            if self._recogniser.count(person, [("monitor", "begun")], False, []):
                return None

    def accept(self, attempt: Presentation) -> None:
        """Clear the person's failures, and remember this attempt's mark as that of an accepted probe."""
        config, events = self._recogniser.config, [("monitor", Outcome.ACCEPT.value)]
        names = [self.name] if config.liveness.enabled else []
        marks = self._recogniser.checker.marks(attempt, "accepted", names, config.gallery)
        while not self._recogniser.count(self._store.require(self._subject), events, True, marks):
            pass
