"""The one path from samples to a stored answer: liveness, matching, the decision, lockout and learning.

`verify` and `identify` take one look, which spends the whole target. An `Attempt` takes several, and stores
its `Progress` between them.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from biofuse.engine.acquisition import Presentation, lasting
from biofuse.engine.answers import Judgement, lacking
from biofuse.engine.decision import Policy
from biofuse.engine.liveness import histories, new_mark
from biofuse.engine.progress import HeldSample, Progress, Ticket, digest_of
from biofuse.gallery.audit import Entry
from biofuse.gallery.records import NO_MARKS, Access, AttemptRow, Kind, NewMark, Person
from biofuse.plugin import Batch
from biofuse.results import Code, Decision, Identification, Liveness, Outcome, Verification
from biofuse.scoring.trials import Capture

if TYPE_CHECKING:
    from biofuse.engine.recognition import Recogniser

_WANTING = (Code.MISSING_SAMPLE, Code.INCOMPARABLE, Code.MISSING_PLUGIN)


class Look:
    """At one person, as read at one moment. With a `ticket`, it is one of a stored attempt's looks."""

    def __init__(
        self,
        recogniser: "Recogniser",
        policy: Policy,
        person: Person,
        progress: Progress | None = None,
        ticket: Ticket | None = None,
    ) -> None:
        self._recogniser, self._policy, self._person, self._ticket = recogniser, policy, person, ticket
        self._progress = progress or Progress()
        self._checking = policy.config.liveness.enabled
        self._fresh: list[HeldSample] = []
        self._latest = Presentation()

    def take(self, presented: Presentation, digests: Mapping[str, str] | None = None) -> Liveness | None:
        """Make these the latest samples, and check them. One that the `digests` know keeps its own checks.

        An unusable sample is not checked: leads that came off are no attack.
        """
        checker, progress = self._recogniser.checker, self._progress
        joint = checker.together(presented) if self._checking else []
        # Or else signals that must be offered together could pass one at a time, each beside a flat line.
        progress.set_aside(presented.unusable)
        for name, history in histories(self._person, presented.captures).items():
            key, capture = digests[name] if digests else name, presented.captures[name]
            if (sample := progress.samples.pop(key, None)) is None:
                if self._is_spared(name, capture):
                    failed = self._person.rings.get((name, "failed"), NO_MARKS).marks  # they come last
                    history = history._replace(marks=Batch(history.marks[: -len(failed) or None]))
                checks = checker.alone(presented, name, history) if self._checking else []
                features, mark = lasting(capture.features), lasting(presented.marks.get(name) or {})
                sample = HeldSample(name, features, mark, capture.quality, progress.step, checks)
                self._fresh.append(sample)
            if shared := [check for check in joint if name in check.modalities]:
                sample.checks = [check for check in sample.checks if check.modalities == (name,)] + shared
                sample.step = progress.step
            sample.aside, progress.samples[key] = False, sample
        held = {name: sample.capture for name, sample in progress.latest().items()}
        self._latest = Presentation(held | presented.captures, presented.unusable)
        return checker.judge(progress.checks()) if self._checking and held else None

    def judge(self) -> Judgement:
        """Of the latest sample of each modality."""
        person, latest = self._person, self._latest
        compares = self._ticket or not lacking(self._policy, person.templates, latest.captures)
        trials = self._recogniser.population.trials(person.templates, latest) if compares else {}
        number = self._progress.looks + 1 if self._ticket else None
        return Judgement(self._policy, latest, trials, [person], look=number)

    def record(self, action: str, result: Decision, judged: Judgement, column: int = 0) -> bool:
        """Store what a result leaves behind. False if the person has changed meanwhile."""
        unusable, marks, learnt = result.outcome is Outcome.UNUSABLE, [], []
        # What has no score, or matched and only lacks a modality, is no wrong guess.
        counts = not unusable or (result.score is not None and result.code not in _WANTING)
        # But an attempt that is left open must not be a free try.
        counts |= bool(self._ticket and judged.compared(0) and result.code is not Code.UNPROVEN)
        # Without an attempt to hold them, the same samples come back with one more, which is no replay.
        if result.liveness is not None and not result.accepted and (self._ticket or not unusable):
            # What failed a check of its own will fail it again, and needs no place in the history.
            spoilt = [check.modalities for check in result.liveness.failed]
            marks = self._marks([each for each in self._fresh if (each.modality,) not in spoilt], "failed")
        if result.outcome is Outcome.SPOOF:
            self._progress.samples.clear()
        if isinstance(result, Verification):
            rates = self._recogniser.updater.earned(self._policy, self._person, self._latest, result)
            learnt = self.learnable(rates)
        access, succeeded = self._person.access, result.accepted if counts else None
        if result.score is not None and (vetoing := judged.vetoing(column)):
            access = self._sparing(access, vetoing)
        if succeeded is False and isinstance(result, Identification):
            access = self._recogniser.lockout.after_search(access, judged.reaches_threshold(column))
            succeeded = None
        return self.save(Entry.of(action, result), succeeded, learnt, marks, access)

    def learnable(self, rates: Mapping[str, float]) -> list[HeldSample]:
        """Of all the attempt's samples, the live ones that match the enrolment at these rates."""
        if not (rates and self._checking):
            return []
        checker, updater, samples = self._recogniser.checker, self._recogniser.updater, self._progress.samples
        tries = Counter(sample.modality for sample in samples.values())
        live = [each for each in samples.values() if not each.learnt and checker.judge(each.checks).live]
        alike = partial(updater.resembling, self._person)
        return [each for each in live if alike(each.presentation, rates, tries[each.modality])]

    def save(
        self,
        event: Entry | tuple[str, str],
        succeeded: bool | None,
        learnt: Sequence[HeldSample] = (),
        marks: Sequence[NewMark] = (),
        access: Access | None = None,
    ) -> bool:
        """An attempt counts once, however many looks it takes. With `succeeded` None, this one does not."""
        recogniser, person, progress = self._recogniser, self._person, self._progress
        lockout, access = recogniser.lockout, access or person.access
        if succeeded and not progress.succeeded:
            access = lockout.after(access, True)._replace(timers={})
            progress.counted, progress.succeeded = None, True
            # Failures could flush these from their own ring.
            marks = [*marks, *self._marks(list(progress.samples.values()), "accepted")]
        elif succeeded is False and progress.counted is None:
            access = lockout.after(access, False)
            progress.counted = access.failures
        for sample in learnt:
            sample.learnt = True
        lesson = recogniser.updater.lesson(person, [(each.modality, each.presentation) for each in learnt])
        events, row = [event, *lesson.events, *lockout.events(person.access, access)], None
        progress.step += 1
        if self._ticket:
            ends = math.ceil(self._ticket.began + recogniser.config.attempt.seconds)
            row = AttemptRow(self._ticket.key, progress.step, ends, progress.to_bytes())
        return recogniser.store.save(person, events, access, [*marks, *lesson.marks], lesson.templates, row)

    def _sparing(self, access: Access, vetoing: Sequence[str]) -> Access:
        """A sample that another vetoed may come again until an accept, for as long as an attempt lasts."""
        now = float(self._recogniser.store.clock())
        captures = self._latest.captures
        spared = [digest_of(name, each) for name, each in captures.items() if name not in vetoing]
        timers = {**dict.fromkeys(spared, now), **access.timers}
        return access._replace(timers={name: at for name, at in timers.items() if self._is_recent(at)})

    def _is_spared(self, name: str, capture: Capture) -> bool:
        timers = self._person.access.timers
        return bool(timers) and self._is_recent(timers.get(digest_of(name, capture), -math.inf))

    def _is_recent(self, since: float) -> bool:
        return abs(self._recogniser.store.clock() - since) <= self._policy.config.attempt.seconds

    def _marks(self, samples: Sequence[HeldSample], kind: Kind) -> list[NewMark]:
        marked = [each for each in samples if each.mark and each.modality in self._person.templates]
        return [new_mark(each.modality, kind, each.mark, self._policy.config.gallery) for each in marked]
