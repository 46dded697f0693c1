"""What is kept of one person, as the rest of biofuse sees it."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from biofuse.gallery.keys import Cipher
from biofuse.plugin import Features
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.codec import decode, encode

Kind: TypeAlias = Literal["enrolled", "accepted", "failed"]


def new_stamp() -> int:
    return secrets.randbits(63)


class Update(NamedTuple):
    """A capture from an accept. Those of one accept share their `serial`, which rises."""

    serial: int
    features: Features


@dataclass(frozen=True, repr=False, eq=False)
class StoredTemplate:
    """One person in one modality. `captures` are the enrolment, the anchor that no update displaces."""

    model_id: str
    captures: Sequence[Features]
    in_cohort: bool
    updates: Sequence[Update] = ()
    #: Tells this template from every other, earlier ones of the same person included.
    stamp: int = field(default_factory=new_stamp)

    @property
    def features(self) -> list[Features]:
        return [*self.captures, *(update.features for update in self.updates)]

    def under(self, modality: CheckedModality) -> Self:
        """The template under the installed model."""
        if self.model_id == modality.plugin.model_id:
            return self
        captures = [modality.rederive(features) for features in self.captures]
        updates = [Update(serial, modality.rederive(features)) for serial, features in self.updates]
        return self.changed(model_id=modality.plugin.model_id, captures=captures, updates=updates)

    def changed(self, **parts: Any) -> Self:
        return replace(self, stamp=new_stamp(), **parts)

    def to_bytes(self) -> bytes:
        about = [self.model_id, self.in_cohort, [update.serial for update in self.updates]]
        return json.dumps(about).encode() + b"\n" + encode(self.features)

    @classmethod
    def from_bytes(cls, plain: bytes, stamp: int) -> Self:
        about, _, body = plain.partition(b"\n")
        model_id, in_cohort, serials = json.loads(about.decode())
        features = decode(body)
        count = len(features) - len(serials)
        return cls(model_id, features[:count], in_cohort, list(map(Update, serials, features[count:])), stamp)


class Failures(NamedTuple):
    """How many attempts failed in a row, and when the last one did."""

    in_a_row: int = 0
    last: float = 0.0


class Ring(NamedTuple):
    """The latest marks of one kind, oldest first. `first` is the serial number of the oldest."""

    first: int = 0
    marks: tuple[Features, ...] = ()


class NewMark(NamedTuple):
    """A mark to remember, in a ring that holds `keep` at most."""

    modality: str
    kind: Kind
    features: Features
    keep: int


Rings: TypeAlias = Mapping[tuple[str, Kind], Ring]


@dataclass(repr=False, eq=False, slots=True)
class Enrollee:
    """What matching needs of a person. `number` rises in the order of enrolment and is never used again."""

    number: int
    name: str
    templates: Mapping[str, StoredTemplate]


@dataclass(repr=False, eq=False, slots=True)
class Person(Enrollee):
    """A person as read at one moment. `head` is their sealed row, which every write replaces."""

    failures: Failures
    rings: Rings
    head: bytes
    cipher: Cipher
    tag: bytes
    pseudonym: str


def with_marks(rings: Rings, marks: Sequence[NewMark]) -> Rings:
    grown = dict(rings)
    for modality, kind, features, keep in marks:
        first, earlier = grown.get((modality, kind), Ring())
        dropped = max(0, len(earlier) + 1 - keep)
        grown[modality, kind] = Ring(first + dropped, (*earlier[dropped:], features))
    return grown


def label(table: str, *columns: Any) -> bytes:
    """Binds a sealed value to its place. The person's own key binds it to them."""
    return "/".join([table, *map(str, columns)]).encode()
