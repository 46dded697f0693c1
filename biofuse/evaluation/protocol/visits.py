"""Puts the labels of a person's visits in order: numbers, dates, or names such as "visit 2"."""

import re
import warnings
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar

from dateutil import parser

from biofuse.errors import ManifestError
from biofuse.io.text import printable

#: Labels of one kind can be compared by their places; labels of different kinds cannot.
Key = tuple[str, tuple[float, ...]]
Reading = dict[str, Key | None]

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
_NUMERIC_DATE = re.compile(r"(\D*)(\d{1,4})([-/._年 ]) ?(\d{1,2})[-/._月 ] ?(\d{1,4})(?!\d)[.日,]?(.*)")
_PACKED_DATE = re.compile(r"(\d\d)(\d\d)((?:19|20)\d\d)")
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


def readings(labels: Collection[str]) -> list[Reading]:
    """Each way to read all the labels alike. There are several if dates such as 01/02/2024 leave it open.

    A label that has no place in any order gets None.
    """
    ways = [{label: _key(label, order) for label in labels} for order in ("dmy", "mdy", "ymd")]
    unread = [sum(key is None for key in way.values()) for way in ways]
    return [way for way, count in zip(ways, unread, strict=True) if count == min(unread)]


def earliest(labels: Collection[str], ways: Sequence[Reading], where: Callable[[str], object]) -> set[str]:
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


def _earliest(labels: Collection[str], way: Reading, where: Callable[[str], object]) -> set[str]:
    keys: dict[str, Key] = {}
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


def _key(label: str, order: str) -> Key | None:
    label = label.casefold()
    if len(label) > MAX_LABEL:
        return None
    if packed := _PACKED_DATE.fullmatch(label):
        # Eight digits that start with a year and a month are in order as plain numbers.
        label = label if re.match("(19|20)..(0[1-9]|1[0-2])", label) else "/".join(packed.groups())
    if _NUMBER.fullmatch(label):
        return "number", (float(label.replace(",", ".")),)
    words = re.findall(r"[^\W\d_]+", label)
    if any(_MONTHS.month(word) for word in words) and re.search(r"\d", label):
        return _moment(label)
    if date := _NUMERIC_DATE.fullmatch(label):
        return _numeric_date(date, order)
    return _counted(label) if re.search(r"\d", label) else _named("".join(words))


def _numeric_date(date: re.Match[str], order: str) -> Key | None:
    _, first, separator, second, third, time = date.groups()
    if len(first) == 4:
        order = "ymd"
    elif separator == "." and int(second) <= 12 and int(first) <= 31:
        order = "dmy"  # nobody who writes dots starts with the month
    parts = dict(zip(order, (first, second, third), strict=True))
    if len(parts["y"]) not in (2, 4) or not (1 <= int(parts["m"]) <= 12 and len(parts["d"]) <= 2):
        return None
    year = _MONTHS.convertyear(int(parts["y"]), century_specified=len(parts["y"]) == 4)
    return _moment(f"{year:04}-{parts['m']:0>2}-{parts['d']:0>2}{time}")


def _moment(text: str) -> Key | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", parser.UnknownTimezoneWarning)
            moment = parser.parse(text.upper(), _MONTHS, default=_EPOCH)
        return "date", ((moment - _EPOCH).total_seconds(),)
    except (ValueError, ArithmeticError):
        return None


def _counted(label: str) -> Key | None:
    """A name with a count in it: "visit 10", "S2b", "2nd", or "Q1 2024"."""
    numbers = re.findall(r"\d+", label)
    stem, *_, ending = re.split(r"\d+", label)
    if len(numbers) == 2 and len(numbers[1]) == 4 and len(numbers[0]) <= 2:
        numbers.reverse()
    elif len(numbers) == 2 and not stem and "/" in label and len(numbers[0]) <= 2:
        return None  # a day and a month, either way round
    ending = re.sub(r"^(st|nd|rd|th)\b|[\W_]", "", ending)
    stem = re.sub(r"[\W_]", "", stem) + ("-" if re.search(r"\s-$", stem) else "")
    if stem.endswith("-"):  # "day -7"
        stem, numbers[0] = stem[:-1], f"-{numbers[0]}"
    if len(ending) == 1 and (stem or ending in SEQUENCES[-1][:3]):  # "S3a", but not "3m" beside "1y"
        return f"{stem}#", (*map(float, numbers), ord(ending))
    return f"{stem}#{ending.removesuffix('s')}" if stem or ending else "number", tuple(map(float, numbers))


def _named(word: str) -> Key | None:
    for sequence in SEQUENCES:
        if word in sequence:
            return sequence[0], (sequence.index(word),)
    return None
