"""What a channel's label says that it holds."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

#: "other" is known not to be an ECG; "unknown" says nothing either way.
Kind = Literal["ecg", "time", "counter", "other", "unknown"]

MAX_LABEL = 200
RAMP_SAMPLES = 2000


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECONDS = dict.fromkeys(_words("s sec secs second seconds sek sekunden secondes segundos secondi"), 1.0)
_SECONDS |= dict.fromkeys(_words("ms msec millis millisec millisecond milliseconds millisekunden"), 1e-3)
_SECONDS |= dict.fromkeys(_words("us μs usec micros microsec microsecond microseconds"), 1e-6)
_SECONDS |= dict.fromkeys(_words("ns nanos nanosecond nanoseconds"), 1e-9)
_SECONDS |= dict.fromkeys(_words("min minute minutes"), 60.0)
_VOLTS = _words("mv uv μv volt volts millivolt millivolts microvolt microvolts adc adu au nu")
_OTHER_UNITS = _words(
    "v g c bpm hz ohm ohms kpa mmhg deg counts lsb bit bits arb no unit units raw cal samples"
)
_TIME_FORMAT = _words("yyyy yy dd hh mm ss mmm sss fff")
_TIME = re.compile(
    r"time|zeit|temps|tiempo|tempo\b|tijd|czas|время|时间|時間|時刻|\b(t|ts|tid|date|datum|elapsed|millis|micros)\b"
)
_COUNTER = _words("n no nr num number index idx id row seq nseq sequence counter count frame packet unnamed")
_ROW = _words("id row unnamed")
_SOURCE = _words(
    "source type kind signal channel sensor stream variable metric measurement parameter name unit"
)
_SAMPLE = _words("sample samples échantillon muestra")
_OTHER = re.compile(
    r"resp|breath|atem|atmung|thora[xc]|abdo|flow|pleth|ppg|puls|spo2|sao2|accel|gyro|magnet|temp|press|pcg|"
    r"phono|sound|audio|rate\b|qualit|peak|onset|offset|phase|marker|event|annot|label|status|batter|trigger|"
    r"\b(acc|gyr|mag)[xyz]?\b|\b[agm][xyz]\b|"
    r"\b(rsp|edr|bvp|hr|hrv|bpm|rr|rri|ibi|eeg|emg|eog|eda|gsr|abp|bp|cvp|art|co2|mic|mg|g|st|off|mmhg)\b"
)
_ECG = re.compile(
    r"[eé]lectrocardiogra[a-z]+|elektrokardiogramm|ecg|ekg|экг|心电图?|心電図?|"
    r"lead|ableitung|d[eé]rivation|derivaci[oó]n|derivazione|derivação|afleiding|отведение|导联|第|誘導"
)
_PROCESSED = re.compile(r"\b(filt|gefilt|clean|denois|smooth|processed)\w*")
_FILLER = _words("raw unfiltered mdc ref signal channel ch limb chest frank amplitude voltage value") | _VOLTS
_UNUSUAL_LEAD = re.compile(r"v|(mcl|mv|modv|cm|cc|cs)\d?|ml\d|[ae]s|ai")
#: "Chest-manubrium lead per V5 placement" shares one electrode with V5, and is another lead.
_BIPOLAR = re.compile(r"\b(placement|modified|manubrium|bipolar|mcl\d?|c[mcs]\d)\b")
#: A label's unit of voltage. A bare V must be in brackets, since it is also a lead.
VOLTAGE = re.compile(
    r"[\s_/]*(?:[(\[]|(?<=[\s_/])(?!v\b))(n|nano|u|\xc2?[µμ]|micro|m|milli|)v(?:olts?)?[)\]]?$", re.I
)
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "n": 1e-9, "nano": 1e-9}

_RATE = re.compile(r"(fs|sr|sf|sfreq|srate|samp(le|ling)?(rate|freq|frequency))(hz)?")

_LEADS = {name.lower(): name for name in ("I", "II", "III", "aVR", "aVL", "aVF")}
_LEADS |= {prefix + name.lower(): name for prefix in ("ml", "d", "l") for name in ("I", "II", "III")}
_LEADS |= {"lara": "I", "llra": "II", "llla": "III", "vx": "X", "vy": "Y", "vz": "Z"}
_LEADS |= {f"v{n}": f"V{n}" for n in range(1, 10)} | {f"v{n}r": f"V{n}R" for n in range(3, 7)}


@dataclass(frozen=True)
class Meaning:
    """Where the label tells, `lead` is an ECG lead's standard name and `seconds` its unit of time."""

    kind: Kind
    lead: str | None = None
    processed: bool = False
    seconds: float | None = None


def words_of(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", label[:MAX_LABEL]))
    return re.findall(r"[^\W_]+", re.sub(r"(milli|micro|nano) (?=sec|volt)", r"\1", spaced.casefold()))


def names_rate(label: str) -> bool:
    return bool(_RATE.fullmatch("".join(words_of(label))))


def is_unit(label: str) -> bool:
    """Or a time's format, or a count such as "5000 samples"."""
    words = {word for word in words_of(label.replace("a.u.", "au")) if not word.isdigit()}
    return words <= {*_SECONDS, *_VOLTS, *_OTHER_UNITS, *_TIME_FORMAT} and words != {"no"}


def volts_of(label: str) -> float | None:
    """The size of the unit that a label ends in, as "V1 (mV)" does."""
    unit = VOLTAGE.search(unicodedata.normalize("NFKC", label[-MAX_LABEL:]))
    return _PREFIXES.get(unit[1].lower(), 1e-6) if unit else None


def with_units(names: Sequence[str], units: Sequence[str]) -> list[str]:
    """The names, with each lead's unit in brackets where the leads do not share one."""
    leads = [at for at, name in enumerate(names[: len(units)]) if meaning(name).kind == "ecg"]
    labelled = {at: f"{names[at]} ({units[at].strip('()[] ')})" for at in leads}
    differ = len(set(map(volts_of, labelled.values())) - {None}) > 1
    return [labelled.get(at, name) if differ else name for at, name in enumerate(names)]


def names_source(label: str) -> bool:
    """Whether a column of this name says which signal each row belongs to."""
    return bool(_SOURCE.intersection(words_of(label)))


def numbers_rows(label: str) -> bool:
    """Whether a counter of this name was added by whoever saved the table, and not by the sensor."""
    return bool(_ROW.intersection(words_of(label)))


@lru_cache(maxsize=4096)
def meaning(label: str) -> Meaning:
    words = words_of(label)
    # A lead may be named by its electrodes, as in "LA-RA". "Vx-RL" is any chest lead, and not Frank's X.
    text = re.sub(r"\b(la|ll) (ra|la)\b", r"\1\2", " ".join(words)).replace("vx rl", "v")
    marked = bool(_ECG.search(text))
    seconds = next((_SECONDS[word] for word in words if word in _SECONDS), None)
    if _TIME.search(re.sub("real ?time|time ?series", "", text)) or (words and set(words) <= _SECONDS.keys()):
        return Meaning("time", seconds=seconds)
    counted = set(words) - {"0"} | ({"number"} if "#" in label else set())
    if counted & _COUNTER and counted <= _COUNTER | _SAMPLE:
        return Meaning("counter")
    if _OTHER.search(text) or (not marked and text in ("x", "y", "z")):
        return Meaning("other")
    plain, processed = _PROCESSED.subn(" ", text)
    rest = [word for word in _ECG.sub(" ", plain).split() if word not in _FILLER]
    spellings = ["".join(rest), "".join(word for word in rest if word != "v"), *(rest if marked else ())]
    for spelling in spellings:
        if marked and spelling in ("x", "y", "z"):
            spelling = f"v{spelling}"
        if spelling in _LEADS and not (spelling.startswith("v") and _BIPOLAR.search(text)):
            return Meaning("ecg", _LEADS[spelling], bool(processed))
    if marked or _UNUSUAL_LEAD.fullmatch(spellings[0]):
        return Meaning("ecg", None, bool(processed))
    return Meaning("unknown", processed=bool(processed), seconds=seconds)


def counts_samples(label: str) -> bool:
    """Whether a rising column of this name numbers the samples, and so says nothing of time."""
    kind = meaning(label).kind
    return kind == "counter" or (kind != "time" and not _SAMPLE.isdisjoint(words_of(label)))


def is_ramp(column: np.ndarray) -> bool:
    """Whether values rise like a clock or a counter, which may wrap round or restart. No sensor's do."""
    start = column[:RAMP_SAMPLES].astype(np.float64)
    steps = np.diff(start[np.isfinite(start)])
    if len(steps) < 3:
        return False
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(np.mean(steps == 1) > 0.9 or (falls <= min(rises / 30, 5) and rises > len(steps) / 100))
