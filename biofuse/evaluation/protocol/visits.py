"""Puts the labels of a person's visits in order: numbers, dates, or names such as "visit 2"."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from dateutil import parser
from natsort import natsort_keygen, ns

from biofuse.errors import ManifestError
from biofuse.io.text import printable

#: Labels of one kind can be compared by their places; labels of different kinds cannot.
VisitKey = tuple[str, tuple[float, ...]]
VisitOrder = dict[str, VisitKey | None]

SEQUENCES = (
    ("first", "second", "third", "fourth", "fifth", "sixth"),
    ("baseline", "followup"),
    ("before", "after"),
    ("pre", "post"),
    ("test", "retest"),
    tuple("abcdefgh"),
)
MAX_LABEL = 100

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_NUMERIC_DATE = re.compile(r"\D*(\d{1,4})([-/._年 ]) ?(\d{1,2})[-/._月 ] ?(\d{1,4})(?!\d)[.日,]?(.*)")
_YEAR_FIRST = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)")
_YEAR_LAST = re.compile(r"(\d\d)(\d\d)((?:19|20)\d\d)")
_DATE = "a date"
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class _Months(parser.parserinfo):
    """English, German, French, Spanish, Italian, Portuguese and Dutch."""

    JUMP: ClassVar = [*parser.parserinfo.JUMP, "de", "er"]  # type: ignore[misc]
    MONTHS: ClassVar[list[Any]] = [  # type: ignore[misc]
        tuple(names.split())
        for names in (
            "jan january januar janv janvier ene enero gen gennaio janeiro januari",
            "feb february februar févr février febrero febbraio fev fevereiro februari",
            "mar march mär mrz märz mars marzo março mrt maart",
            "apr april avr avril abr abril aprile",
            "may mai mayo mag maggio maio mei",
            "jun june juni juin junio giu giugno junho",
            "jul july juli juil juillet julio lug luglio julho",
            "aug august août ago agosto augustus",
            "sep sept september septembre septiembre set settembre setembro",
            "oct october okt oktober octobre octubre ott ottobre out outubro",
            "nov november novembre noviembre novembro",
            "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
        )
    ]


_MONTHS = _Months()
_natural = natsort_keygen(alg=ns.SIGNED)


def readings(labels: Collection[str]) -> list[VisitOrder]:
    """Each way to read all the labels alike. There are several if dates such as 01/02/2024 leave it open.

    A label that has no place in any order gets None.
    """
    ways = [{label: _key(label, order) for label in labels} for order in ("dmy", "mdy", "ymd")]
    unread = [sum(key is None for key in way.values()) for way in ways]
    return [way for way, count in zip(ways, unread, strict=True) if count == min(unread)]


def earliest(labels: Collection[str], ways: Sequence[VisitOrder], where: Callable[[str], object]) -> set[str]:
    """Every spelling of the first of one person's visits. `where` locates a label for an error."""
    if len(labels) == 1:
        return set(labels)
    first, *others = (_earliest(labels, way, where) for way in ways)
    for other in others:
        if other != first:
            one, another, *_ = sorted(first | other)
            raise ManifestError(
                f"{where(one)}: the dates {one!r} and {another!r} are ambiguous: which came first "
                "depends on the order of day, month and year. Write them as YYYY-MM-DD."
            )
    return first


def day(label: str, ways: Sequence[VisitOrder]) -> float | None:
    """Days since 2000 began, for a date on which all the ways agree."""
    key, *others = {way[label] for way in ways}
    return key[1][0] if key and key[0] == _DATE and not others else None


def _earliest(labels: Collection[str], way: VisitOrder, where: Callable[[str], object]) -> set[str]:
    keys: dict[str, VisitKey] = {}
    for label in labels:
        key = way[label]
        if key is None or key[0] != next(iter(keys.values()), key)[0]:
            other = next(other for other in labels if other != label)
            raise ManifestError(
                f"{where(label)}: it is unclear whether {printable(label)!r} comes before "
                f"{printable(other)!r}. Use numbers, or dates as YYYY-MM-DD, or add a role column."
            )
        keys[label] = key
    first = min(keys.values())
    return {label for label, key in keys.items() if key == first}


def _key(label: str, order: str) -> VisitKey | None:
    label = label.casefold()
    if len(label) > MAX_LABEL:
        return None
    if packed := _YEAR_FIRST.fullmatch(label) or _YEAR_LAST.fullmatch(label):
        label = "/".join(packed.groups())
    words = re.findall(r"[^\W\d_]+", label)
    if not re.search(r"\d", label):
        word = "".join(words)
        return next(((names[0], (names.index(word),)) for names in SEQUENCES if word in names), None)
    if any(map(_MONTHS.month, words)):
        return _moment(label)
    if date := _NUMERIC_DATE.fullmatch(label):
        first, separator, second, third, time = date.groups()
        # Nobody who writes dots starts with the month.
        order = "ymd" if len(first) == 4 else "dmy" if separator == "." and int(second) <= 12 else order
        parts = dict(zip(order, (first, second, third), strict=True))
        year = _MONTHS.convertyear(int(parts["y"]))
        is_date = len(parts["y"]) in (2, 4) and int(parts["m"]) <= 12
        return _moment(f"{year}-{parts['m']:0>2}-{parts['d']:0>2}{time}") if is_date else None
    if re.fullmatch(r"\d\d?/\d\d?", label):
        return None  # a day and a month, either way round
    if _NUMBER.fullmatch(label):
        return "", (float(label.replace(",", ".")),)
    label = re.sub(r"^(\D*\d\d?)\D(\d{4})$", r"\2 \1", label)  # "Q1 2024": the year counts first
    label = re.sub(r"(?<=\d)(st|nd|rd|th)\b|(?<=\S)-(?=\d)|\.", " ", label)  # only "day -7" has a sign
    pieces: tuple[Any, ...] = _natural(label)  # texts and numbers in turn
    *names, ending = (re.sub(r"[\W_]", "", text) for text in (*pieces, "")[::2])
    if len(ending) == 1 and (names[0] or ending in "abc"):  # "S3a", but not "3m" beside "1y"
        return "".join(names), (*pieces[1::2], ord(ending))
    return "".join(names) + ending.removesuffix("s"), pieces[1::2]


def _moment(text: str) -> VisitKey | None:
    try:
        # A zone that is only named counts as UTC. Left to itself, dateutil would warn.
        moment = parser.parse(text.upper(), _MONTHS, default=_EPOCH, tzinfos=lambda _, offset: offset or 0)
        return _DATE, ((moment - _EPOCH) / timedelta(1),)
    except (ValueError, ArithmeticError):
        return None
