"""Adapters for the heart-sound, fingerprint and speech data sets."""

import csv
import io
import os
import re
from pathlib import Path

import PIL.Image

from biofuse.evaluation.datasets.captures import Capture, Found, header_text, natural, walk
from biofuse.io import limits
from biofuse.io.tables.table import read_table
from biofuse.io.text import read_text
from biofuse.samples import Source

CINC_APPENDIX = r"Online.Appendix.training.set\.csv"
FVC_DPI = 500
#: The sensors that differ, by image size: FVC2002 DB2, FVC2004 DB3, FVC2006 DB1 and DB2.
FVC_OTHER_DPI = {(296, 560): 569, (300, 480): 512, (96, 96): 250, (400, 560): 569}


def cinc_2016(folder: Path) -> Found:
    # By name, because the validation folder repeats records of the training folders.
    headers = {match[1]: path for path, match in walk(folder, r"([a-f]\d{4,5})\.hea")}
    people = _cinc_people(folder)
    known = {name: people[name] for name in headers if name in people}
    if known:
        unknown = len(headers) - len(known)
        notes = [f"Left out for want of a person id: {unknown}."] * bool(unknown)
    else:
        notes = ["No record has a person id, so each stands alone. Add the Online Appendix, or a people.csv."]
    captures = []
    for name, subject in (known or {name: name for name in headers}).items():
        channels = re.findall(r"^[^#\n]* (ECG|PCG) *$", header_text(headers[name]), re.MULTILINE)
        sources = {channel.lower(): Source(headers[name], channel) for channel in channels or ["PCG"]}
        captures.append(Capture(subject, "1", sources))
    return Found(sorted(captures, key=lambda capture: natural(capture.subject)), notes)


def _cinc_people(folder: Path) -> dict[str, str]:
    """Each record's person: set b's from the publisher's appendix, any other from the user's own table."""
    people = {}
    for path, _ in walk(folder, CINC_APPENDIX):
        for row in csv.DictReader(io.StringIO(read_text(path, limits.MAX_TABLE_BYTES))):
            name, subject = (
                (row.get(column) or "").strip() for column in ("Challenge record name", "Subject ID")
            )
            if name.startswith("b") and subject:
                people[name] = f"b{subject}"
    for path, _ in walk(folder, r"people\.csv"):
        records = read_table(path, ("record", "subject")).records
        people |= {
            record.cells["record"]: record.cells["subject"] for record in records if record.cells["subject"]
        }
    return people


def fvc(folder: Path) -> Found:
    files = list(walk(folder, r"(\d+)_\d+\.(?:tiff?|bmp|png|wsq)"))
    real = [(path, match) for path, match in files if "db4" not in path.parent.name.casefold()]
    notes = []
    if len(real) < len(files):
        notes.append(
            "DB4 is synthetic, and is left out." if real else "DB4 is synthetic: these are not people."
        )
    databases = {path.parent: path for path, _ in reversed(real or files)}
    if len(databases) > 1:
        notes.append("Impostors from another sensor are easy. For figures to compare, list one database.")
    root = next(iter(databases)).parent if len(databases) == 1 else folder
    dpi = {database: _fvc_dpi(path) for database, path in databases.items()}
    # Every database numbers its own fingers alike.
    captures = [
        Capture(
            "-".join([*Path(os.path.relpath(path.parent, root)).parts, match[1]]),
            "1",
            {"fingerprint": Source(path, dpi=dpi[path.parent])},
        )
        for path, match in real or files
    ]
    return Found(captures, notes, simulated=not real)


def _fvc_dpi(path: Path) -> int:
    """By size, because the files' own tags are absent or a screen's."""
    try:
        with PIL.Image.open(path) as picture:
            return FVC_OTHER_DPI.get(picture.size, FVC_DPI)
    except OSError:
        return FVC_DPI


def librispeech(folder: Path) -> Found:
    files = list(walk(folder, r"(\d+)-(\d+)-\d+\.(?:flac|wav|opus)"))
    unseen = [
        (path, match) for path, match in files if not any(p.startswith("train-") for p in path.parts[-4:-1])
    ]
    notes = []
    if len(unseen) < len(files):
        notes.append(
            "The train subsets are left out."
            if unseen
            else "The voice model learned from some of these speakers."
        )
    captures = [
        Capture(f"ls{match[1]}", match[2], {"voice": Source(path)}) for path, match in unseen or files
    ]
    return Found(captures, notes)
