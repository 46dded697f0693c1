"""Everything biofuse raises derives from `BiofuseError`."""

import difflib
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any


class BiofuseError(Exception):
    """The root of the family. The message names the cause and, where there is one, the fix."""


class InputError(BiofuseError, ValueError):
    """An argument cannot be what the call needs."""


class ReadError(InputError):
    """A file is missing, damaged, or does not hold what was asked of it."""


class ManifestError(InputError):
    """A manifest is malformed, or describes an evaluation that would mislead."""


class ConfigError(InputError):
    """A setting is unknown or out of range."""


class UnknownModalityError(InputError):
    """No installed plugin has this name."""


class UnknownSubjectError(InputError):
    """Nobody of this name is enrolled."""


class AlreadyEnrolledError(InputError):
    """The name is taken, and the caller asked neither to add nor to replace."""


class MixedEnrolmentError(InputError):
    """The samples of one enrolment are unlike each other, or unlike what the person enrolled before."""


class UnusableSampleError(BiofuseError):
    """A capture was read but is too poor, or the wrong kind of signal, to recognise anyone by.

    `problem` is a short stable code, such as "too_short". `reason` is the message: why, and what to do.
    """

    def __init__(self, problem: str, reason: str) -> None:
        super().__init__(problem, reason)
        self.problem = problem
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


class SpoofError(BiofuseError):
    """A sample offered for enrolment failed a liveness check."""


class NotCalibratedError(BiofuseError):
    """A modality's scores cannot be turned into a false-match rate yet, so it cannot decide."""


class GalleryError(BiofuseError):
    """The gallery cannot be opened, read or written."""


class GalleryKeyError(GalleryError):
    """The key is missing, too weak, or not this gallery's."""


class DamagedRecordError(GalleryError):
    """Something stored of one person was altered, moved or removed."""


class PluginError(BiofuseError):
    """A modality plugin failed to load or broke its contract."""


class MissingExtraError(PluginError):
    """A feature needs libraries that are not installed."""


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A question that offers the nearest known word, or nothing."""
    nearest = difflib.get_close_matches(word[:100], list(known), n=1, cutoff=cutoff)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def nearest_or_all(word: object, known: Collection[str], cutoff: float = 0.6) -> str:
    return suggestion(str(word), known, cutoff) or f" There are: {', '.join(map(repr, known))}."


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Ignores the warnings of a library, or of "one|another", by adding a filter and taking it away again.

    `warnings.catch_warnings` puts a whole old list back, which leaves another thread's filters in force.
    """
    filters: Any = warnings.filters
    entry = ("ignore", None, Warning, re.compile(rf"({library})\b"), 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # the program may have reset its filters
            filters.remove(entry)


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError` unless the top-level `modules` of biofuse's `extra` are installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f'This needs {", ".join(missing)}. In biofuse\'s source folder, run: pip install ".[{extra}]"'
        )
