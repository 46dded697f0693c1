"""The audit log, and its echo in the standard logger."""

import json
import logging
import math
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

from biofuse.errors import InputError
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.database import Database, log
from biofuse.results import ByModality, Decision, Event

#: What a caller says of a request.
Context = Mapping[str, object] | None

_MAX_CONTEXT = 1000
#: The table has no columns for an event's code, modalities and duration, so they are stored with its context.
_DETAILS = "biofuse.details"
#: Of the call under way: the caller's context, and when it began.
_call: ContextVar[tuple[Mapping[str, object], float | None]] = ContextVar("call", default=({}, None))


class Entry(NamedTuple):
    """What the engine says of an event. The log adds when, whom it concerns, and the call's context."""

    action: str
    outcome: str
    code: str | None = None
    modalities: Collection[str] = ()

    @classmethod
    def of(cls, action: str, result: Decision) -> "Entry":
        return cls(action, result.outcome.value, result.code.value, result.modalities)


@contextmanager
def in_context(context: Context) -> Iterator[None]:
    """Whatever this thread logs meanwhile is timed from now, and has this context added to any it has."""
    known = _call.get()[0]
    if context is not None:
        try:
            text = json.dumps({**known, **context}, default=str, allow_nan=False)
        except (TypeError, ValueError, RecursionError):
            raise InputError("context must map names to values, as in {'device': 'door-3'}.") from None
        if len(text) > _MAX_CONTEXT:
            raise InputError(f"context may take {_MAX_CONTEXT} characters as JSON, not {len(text)}.")
        known = json.loads(text)
    earlier = _call.set((known, time.perf_counter()))
    try:
        yield
    finally:
        _call.reset(earlier)


def write(database: Database, now: float, pseudonym: str, entry: Entry) -> None:
    """Inside a transaction. The logger hears of it once that is stored."""
    context, began = _call.get()
    duration = None if began is None else round(time.perf_counter() - began, 6)
    stored = json.dumps({**context, _DETAILS: [entry.code, sorted(entry.modalities), duration]})
    action, outcome = entry[:2]
    event = {"time": now, "pseudonym": pseudonym, "action": action, "outcome": outcome}
    database.run(statements.LOG, context=stored, **event)
    if log.isEnabledFor(logging.INFO):
        database.once_stored.append(partial(_announce, _event(now, pseudonym, action, outcome, stored)))


def read(
    database: Database, pseudonym: str | None, since: float | None, until: float | None, limit: int | None
) -> list[Event]:
    """The latest so many, oldest first."""
    rows = database.rows(
        statements.EVENTS_OF if pseudonym else statements.EVENTS,
        pseudonym=pseudonym,
        since=-math.inf if since is None else since,
        until=math.inf if until is None else until,
        count=sys.maxsize if limit is None else min(limit, sys.maxsize),
    )
    return [_event(*row) for row in reversed(rows)]


def _event(when: float, pseudonym: str, action: str, outcome: str, stored: str) -> Event:
    context = json.loads(stored or "{}")
    code, modalities, duration = context.pop(_DETAILS, (None, (), None))
    details = {
        "code": code,
        "modalities": tuple(modalities),
        "duration": duration,
        "context": ByModality(context),
    }
    return Event(time=when, pseudonym=pseudonym, action=action, outcome=outcome, **details)


def _announce(event: Event) -> None:
    fields = event.to_dict()
    words = [event.action, event.outcome, event.pseudonym, event.code, "+".join(event.modalities)]
    message = " ".join(filter(None, [*words, json.dumps(fields["context"]) if event.context else ""]))
    record = log.makeRecord(log.name, logging.INFO, __file__, 0, "%s", (message,), None)
    # Not `extra`, which raises if the host program's records have a field of the same name.
    record.__dict__ = fields | {"biofuse": fields} | vars(record)
    log.handle(record)
