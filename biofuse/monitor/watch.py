"""The gallery's side of continuous verification."""

from dataclasses import dataclass

from biofuse.engine.acquisition import Presentation
from biofuse.engine.decision import Policy
from biofuse.engine.history import histories
from biofuse.engine.liveness import History
from biofuse.engine.population import Population
from biofuse.engine.recognition import Gate
from biofuse.gallery.store import Store
from biofuse.plugin.discovery import Modalities
from biofuse.results import Match, Outcome


@dataclass(frozen=True, repr=False)
class Watch:
    """A `MonitorSession`. Each call reads the person afresh, so a stream outlives no deletion."""

    subject: str
    store: Store
    population: Population
    policy: Policy
    gate: Gate
    remembers: bool

    @property
    def modalities(self) -> Modalities:
        return self.population.modalities

    def match(self, attempt: Presentation) -> Match | None:
        trials = self.gate.decisive(
            self.population.trials(self.store.require(self.subject).templates, attempt)
        )
        return next(iter(self.policy.matches(trials, attempt, [self.subject])), None) if trials else None

    def history(self) -> History:
        return histories(self.store.require(self.subject).rings, ["ecg"])["ecg"]

    def begin(self) -> str | None:
        while True:
            person = self.store.require(self.subject)
            refusal = self.gate.refusal(person, "monitor")
            if refusal or self.gate.count(person, [("monitor", "begun")], False, []):
                return refusal

    def accept(self, attempt: Presentation) -> None:
        marks = self.gate.marker.marks(attempt, "accepted", ["ecg"]) if self.remembers else []
        events = [("monitor", Outcome.ACCEPT.value)]
        while not self.gate.count(self.store.require(self.subject), events, True, marks):
            pass
