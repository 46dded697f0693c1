"""What the lines above a table's numbers say: Apple Watch, OpenSignals, BioSPPy, or anybody's notes."""

import csv
import json
import re
from collections.abc import Sequence
from typing import Any

from biofuse.io.labels import meaning, with_units, words_of

_NUMBER = r"(?P<number>\d+(?:[.,]\d+){0,2}(?:e[-+]?\d+)?)"
_ENTRY = re.compile(rf"(?P<label>[^\d]*?){_NUMBER}\s*(?P<unit>[^\W\d]*)[\W_]*")
_RATE_LABEL = re.compile(
    r"sampl\w*[ _]?(rate|freq)|samples? ?(per |/)s|abtast(rate|freq)|messrate|chantillonnage|muestreo|"
    r"campionamento|amostragem|дискретизации|采样|取樣|サンプ|^\W*(fs|sfreq|srate|rate)\b"
)
_PERIOD_LABEL = re.compile(r"(sampl\w*[ _]?|abtast)(period|interval)|^\W*(interval|dt|delta.?[tx])\b")
_PER_SAMPLE = re.compile(rf"(?P<label>\W*){_NUMBER}\s*(?P<unit>[^\W\d]+)\s*(?:/|per )\s*sample\b")
_INLINE_RATE = re.compile(rf"(?P<label>\bfs|sampl\w* (?:rate|frequency|at))\W+{_NUMBER}\s*(?P<unit>k?hz)\b")
_OTHER_FREQUENCY = re.compile(r"filt|pass|notch|band|cut|mains|line|power|netz|secteur|hum|heart|\b[lh]pf?\b")
_HERTZ = re.compile(r"k?hz|hertz|herc\w*|герц\w*|гц|赫兹|赫茲|ヘルツ|헤르츠")
#: Below this, a frequency under an unknown label is some filter's.
_MIN_UNLABELLED_RATE = 100.0
_MAX_LEAD_WORDS = 3
_LABELS = re.compile(r"\W*(?:labels|columns)\s*:?=(.*)", re.IGNORECASE)


def stated_rate(lines: Sequence[str]) -> float | None:
    """A rate under a label that says so or, failing that, the only high frequency under a foreign label."""
    labelled = {float(device["sampling rate"]) for device in _devices(lines)}
    foreign = set()
    for line in lines:
        text = line[:300].casefold()
        period = _PER_SAMPLE.match(text)
        entry = period or _ENTRY.fullmatch(text) or _INLINE_RATE.search(text)
        value = _number(entry["number"]) if entry else None
        if entry is None or value is None:
            continue
        label, unit = entry["label"], entry["unit"]
        hertz = value * (1000 if "khz" in label + unit else 1)
        if period or _PERIOD_LABEL.search(label):
            seconds = value * (meaning(f"time {label} {unit}").seconds or 0)
            if 0 < seconds < 1:  # a longer interval is something else's, such as a report's
                labelled.add(round(1 / seconds, 6))
        elif _RATE_LABEL.search(label) or unit == "sps":
            labelled.add(hertz)
        elif _HERTZ.fullmatch(unit) and hertz >= _MIN_UNLABELLED_RATE and not _OTHER_FREQUENCY.search(label):
            foreign.add(hertz)
    if len(labelled) > 1:
        raise ValueError("it states several sampling rates. Give the right one with `fs`.")
    rates = labelled or foreign
    return rates.pop() if len(rates) == 1 else None


def stated_names(lines: Sequence[str]) -> list[str | None] | None:
    """Column names from an OpenSignals or BioSPPy header. None stands for a column that is no signal."""
    names: list[str | None] = []
    for device in _devices(lines):
        sensors = dict(zip(device["label"], device["sensor"], strict=False))
        names += [f"{sensors[at]} ({at})" if at in sensors else None for at in device["column"]]
    for line in lines:
        if not names and (labels := _LABELS.match(line)):
            names = [name.strip(' "') for name in re.split(r"[\t,;]", labels[1]) if name.strip(' "')]
    return names or None


def labchart_names(lines: Sequence[str]) -> list[str]:
    """The channels in LabChart's rows, such as "ChannelTitle=". Its time and date columns have no name."""
    split = (re.split("\t" if "\t" in line else "[,;]", line) for line in lines)
    cells = ([cell.strip(' "') for cell in row] for row in split)
    rows = {label: rest for label, *rest in cells}
    names = list(filter(None, rows.get("ChannelTitle=", [])))
    units = [cell.rpartition(" ")[2] for cell in rows.get("Range=", [])]
    own = rows.get("UnitName=", [])
    return with_units(names, [own[at] if own[at:] and own[at] != "*" else u for at, u in enumerate(units)])


def with_listed_channels(lines: Sequence[str], names: Sequence[str]) -> list[str]:
    """Where "2 channels" is followed by each one's name and unit, those names replace CH1 and CH2."""
    places = [at for at, name in enumerate(names) if re.fullmatch(r"CH\d+", name)]
    named = list(names)
    for at, line in enumerate(lines):
        if re.fullmatch(rf"\W*{len(places)} channels?\W*", line):
            listed = [entry.strip(',;\t "') for entry in lines[at + 1 : at + 1 + 2 * len(places)]]
            # An empty line of units is not among `lines`, and then the rest are out of step.
            if len(listed) == 2 * len(places) and not re.search(r"CH\d", listed[-1]):
                plain = [re.sub(r" *\([^()]*Hz[^()]*\)", "", name) for name in listed[::2]]
                for place, name in zip(places, with_units(plain, listed[1::2]), strict=True):
                    named[place] = name
    return named


def stated_lead(lines: Sequence[str]) -> str | None:
    """The lead in a line such as "Lead,Lead I"."""
    leads = {meaning(line).lead for line in lines if 1 < len(words_of(line)) <= _MAX_LEAD_WORDS} - {None}
    return leads.pop() if len(leads) == 1 else None


def _devices(lines: Sequence[str]) -> list[dict[str, Any]]:
    """The devices in OpenSignals' line of JSON, in the order of their columns."""
    for line in lines:
        if "sampling rate" in line and "column" in line and "{" in line:
            text = next(csv.reader([line]))[0] if line.startswith('"') else line
            devices = json.JSONDecoder().raw_decode(text, text.index("{"))[0].values()
            return sorted(devices, key=lambda device: device.get("position", 0))
    return []


def _number(text: str) -> float | None:
    if re.fullmatch(r"[1-9]\d?[.,]\d{3}", text):
        return None  # "1,000" may or may not be in thousands, so the caller must say
    *whole, fraction = re.split(r"[.,]", text)
    return float(f"{''.join(whole)}.{fraction}" if whole else fraction)
