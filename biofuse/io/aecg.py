"""HL7 annotated ECG (aECG) files."""

from pathlib import Path
from typing import Any

from biofuse.errors import ReadError
from biofuse.io.labels import meaning
from biofuse.io.markup import root_of
from biofuse.io.recording import Recording, Track
from biofuse.io.text import numbers_in

_MICROVOLTS = {"nv": 1e-3, "mv": 1e3, "v": 1e6}


def open_aecg(path: Path) -> Recording:
    """The longest set of simultaneous leads, in microvolts. Representative beats are a `derivedSeries`."""
    sets = root_of(path).iterfind("{*}component/{*}series/{*}component/{*}sequenceSet")
    found = [tracks for sequences in sets if (tracks := _tracks(path, sequences))]
    if not found:
        raise ReadError(f"{path} is an HL7 aECG file without a rhythm waveform. Export it with its samples.")
    return Recording.of(max(found, key=lambda tracks: (len(tracks[0][1]), len(tracks))))


def _tracks(path: Path, sequences: Any) -> list[Track]:
    step = sequences.find(".//{*}increment")
    seconds = None if step is None else meaning(f"time {step.get('unit', 's')}").seconds
    fs = round(1 / (float(step.get("value")) * seconds), 6) if seconds else None
    tracks: list[Track] = []
    for sequence in sequences.iterfind("{*}component/{*}sequence"):
        code, digits = sequence.find("{*}code").get("code", ""), sequence.findtext("{*}value/{*}digits")
        if digits and digits.strip() and not code.startswith("TIME"):
            try:
                values = numbers_in(digits)
            except ValueError:
                raise ReadError(f"{path} has a lead whose digits are not all numbers.") from None
            values = values * _amount(sequence, "scale", 1) + _amount(sequence, "origin", 0)
            tracks.append((code.removeprefix("MDC_ECG_LEAD_"), values, fs))
    return tracks


def _amount(sequence: Any, name: str, default: float) -> float:
    amount = sequence.find(f"{{*}}value/{{*}}{name}")
    if amount is None:
        return default
    return float(amount.get("value", default)) * _MICROVOLTS.get(amount.get("unit", "").lower(), 1)
