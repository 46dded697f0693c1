"""What passes between the steps of an attempt: its id, and what it has taken and answered so far."""

import hashlib
import json
import re
import secrets
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter

from biofuse.engine.acquisition import Presentation, lasting
from biofuse.errors import InputError
from biofuse.gallery.keys import Keyring
from biofuse.gallery.records import Failures, Person
from biofuse.gallery.store import STORED_ATTEMPTS, serial_of
from biofuse.plugin import Features
from biofuse.plugin.codec import decode, encode
from biofuse.results import ByModality, Check, Verification
from biofuse.scoring.trials import Capture

_TICKET = struct.Struct("<Qddq")
_ID = re.compile(r"[A-Za-z0-9_-]{80}")


class Ticket(NamedTuple):
    """The terms of an attempt. Its id is these, sealed, so that nothing is stored before the first sample."""

    serial: int
    began: float
    target_fmr: float
    generation: int

    @classmethod
    def new(cls, person: Person, now: float, target_fmr: float) -> Self:
        serial = max(map(serial_of, person.attempts), default=0) + 1 + secrets.randbits(32)
        return cls(serial, now, target_fmr, person.access.generation)

    @classmethod
    def of_id(cls, text: object, person: Person, keyring: Keyring) -> Self:
        if isinstance(text, str) and _ID.fullmatch(text):
            terms = keyring.ticket_cipher().open(urlsafe_b64decode(text), person.pseudonym.encode())
            if terms is not None:
                return cls(*_TICKET.unpack(terms))
        raise InputError(f"That is not the id of an attempt by {person.name!r}. Begin a new attempt.")

    def new_id(self, person: Person, keyring: Keyring) -> str:
        sealed = keyring.ticket_cipher().seal(_TICKET.pack(*self), person.pseudonym.encode())
        return urlsafe_b64encode(sealed).decode()

    @property
    def key(self) -> str:
        return f"{self.serial:x}"

    def is_unused(self, person: Person) -> bool:
        """Whether it never stored anything, and did not just make way. No clock has a say in this."""
        has_room = len(person.attempts) < STORED_ATTEMPTS
        is_recent = has_room or self.serial > min(map(serial_of, person.attempts))
        return is_recent and self.key not in person.attempts


@dataclass(repr=False)
class HeldSample:
    """What is kept of one sample: what a template would hold, its replay mark and its liveness checks."""

    modality: str
    features: Features
    mark: Features
    quality: float | None
    #: Samples that were offered together share it.
    step: int
    checks: list[Check]
    learnt: bool = False
    #: It no longer speaks for its modality.
    aside: bool = False

    @property
    def capture(self) -> Capture:
        return Capture(self.features, self.quality)

    @property
    def presentation(self) -> Presentation:
        return Presentation({self.modality: self.capture}, marks={self.modality: self.mark})


@dataclass(repr=False)
class Progress:
    #: By digest, the most recently offered last.
    samples: dict[str, HeldSample] = field(default_factory=dict)
    #: By the digests of a request's samples, the latest last.
    answers: dict[str, dict[str, Any]] = field(default_factory=dict)
    step: int = 0
    #: How many answers had a score. Each spends a share of the target rate.
    looks: int = 0
    #: The person's failures just after this attempt was counted among them.
    counted: Failures | None = None
    closed: bool = False
    #: By an accept, or by the integrator's word.
    succeeded: bool = False

    def latest(self) -> dict[str, HeldSample]:
        """The sample that speaks for each modality."""
        last = {sample.modality: sample for sample in self.samples.values()}
        return {name: sample for name, sample in last.items() if not sample.aside}

    def has_as_latest(self, digests: Mapping[str, str]) -> bool:
        latest = self.latest()
        return all(name in latest and latest[name] is self.samples.get(digests[name]) for name in digests)

    def set_aside(self, modalities: Collection[str]) -> None:
        for sample in self.samples.values():
            sample.aside |= sample.modality in modalities

    def checks(self) -> list[Check]:
        """Of the latest samples. One that spans two modalities lapses when either is offered anew."""
        latest = self.latest()
        valid = (
            check
            for sample in latest.values()
            for check in sample.checks
            if all(name in latest and latest[name].step == sample.step for name in check.modalities)
        )
        return list(dict.fromkeys(valid))

    def answer(self, request: str | None = None) -> Verification:
        """The one that a request got, or else the latest."""
        fields = self.answers.get(request or "") or [*self.answers.values()][-1]
        result = TypeAdapter(Verification).validate_python(fields)
        return replace(result, modalities=ByModality(result.modalities))

    def to_bytes(self) -> bytes:
        about = {
            digest: [each.modality, each.quality, each.step, each.checks, each.learnt, each.aside]
            for digest, each in self.samples.items()
        }
        arrays = [part for each in self.samples.values() for part in (each.features, each.mark)]
        header = [about, self.answers, self.step, self.looks, self.counted, self.closed, self.succeeded]
        return json.dumps(header, default=Check.to_dict).encode() + b"\n" + encode(arrays)

    @classmethod
    def from_bytes(cls, plain: bytes) -> Self:
        header, _, body = plain.partition(b"\n")
        about, answers, step, looks, counted, closed, succeeded = json.loads(header)
        arrays = iter(decode(body))
        samples = {
            digest: HeldSample(name, next(arrays), next(arrays), quality, at, [*map(_check, checks)], *flags)
            for digest, (name, quality, at, checks, *flags) in about.items()
        }
        return cls(samples, answers, step, looks, counted and Failures(*counted), closed, succeeded)


def digest_of(modality: str, capture: Capture) -> str:
    """Equal for the very same sample. An altered copy differs, and meets the replay check."""
    content = modality.encode() + encode([lasting(capture.features)])
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def _check(fields: dict[str, Any]) -> Check:
    return replace(Check(**fields), modalities=tuple(fields["modalities"]))
