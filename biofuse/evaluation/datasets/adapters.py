"""One adapter for each public data set's own folders, and one for anyone's person/visit/file."""

import csv
import io
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import PIL.Image

from biofuse.errors import ReadError
from biofuse.evaluation.datasets.captures import Inventory, ListedCapture, counted, natural, walk
from biofuse.evaluation.protocol import visits
from biofuse.io import Excerpts, limits, read
from biofuse.io.formats import medium_of
from biofuse.io.tables.table import TableRow, one_spelling, read_table
from biofuse.io.text import read_text
from biofuse.samples import Source

PTB_XL_TABLE = "ptbxl_database.csv"
HEARTPRINT_RATE = 250
CYBHI_RATE = 1000
CINC_APPENDIX = r"Online.Appendix.training.set\.csv"
FVC_DPI = 500
#: The sensors that differ, by image size: FVC2002 DB2, FVC2004 DB3, FVC2006 DB1 and DB2.
FVC_OTHER_DPI = {(296, 560): 569, (300, 480): 512, (96, 96): 250, (400, 560): 569}

_ECG_DATE = re.compile(r"ECG date: *(\d\d?)[./](\d\d?)[./](\d{4})")
NOTES = {"readme", "notes", "license", "licence"}


def ecg_id(folder: Path) -> Inventory:
    # The second channel is a filtered copy of the first.
    return _by_header_date(walk(folder, r"(Person_\d+)/rec_\d+\.hea"), channel="ECG I")


def ptb(folder: Path) -> Inventory:
    return _by_header_date(walk(folder, r"(patient\d+)/s\d+\w*\.hea"), channel=None)


def _by_header_date(headers: Iterable[tuple[Path, re.Match[str]]], channel: str | None) -> Inventory:
    dated: list[ListedCapture] = []
    undated: list[ListedCapture] = []
    for header, match in headers:
        date = _ECG_DATE.search(header.read_text("latin-1"))
        session = f"{date[3]}-{date[2]:0>2}-{date[1]:0>2}" if date else "undated"
        capture = ListedCapture(match[1], session, {"ecg": Source(header, channel)})
        (dated if date else undated).append(capture)
    # A record with no date cannot be shown to come from another day than its owner's others.
    known = {capture.subject for capture in dated}
    kept = [capture for capture in undated if capture.subject not in known]
    notes = counted("Left out for want of a date", len(undated) - len(kept))
    return Inventory(_in_order(dated + kept), notes)


def ptb_xl(folder: Path) -> Inventory:
    table = next((path for path, _ in walk(folder, re.escape(PTB_XL_TABLE))), None)
    if table is None:
        return Inventory([])
    records = returning_patients(table)
    by_rate: dict[str, list[ListedCapture]] = {"filename_hr": [], "filename_lr": []}
    for record, column in itertools.product(records, by_rate):
        if (header := table.parent / f"{record.cells[column]}.hea").is_file():
            by_rate[column] += [ListedCapture(f"xl{_patient(record)}", _day(record), {"ecg": Source(header)})]
    # One rate throughout, or a matcher could tell people apart by it.
    captures = max(by_rate.values(), key=len)
    absent = len(records) - len(captures)
    return Inventory(_in_order(captures), counted(f"Listed in {PTB_XL_TABLE} but absent", absent))


def returning_patients(table: Path) -> list[TableRow]:
    """PTB-XL's records of the patients seen on several days, in order; all of them if there are none."""
    records = read_table(table, ("patient_id", "recording_date", "filename_lr", "filename_hr")).records
    days = defaultdict(set)
    for record in records:
        days[_patient(record)].add(_day(record))
    returning = [record for record in records if len(days[_patient(record)]) > 1]
    return sorted(returning or records, key=lambda record: record.cells["recording_date"])


def _patient(record: TableRow) -> str:
    return record.cells["patient_id"].removesuffix(".0")


def _day(record: TableRow) -> str:
    return record.cells["recording_date"][:10]


def heartprint(folder: Path) -> Inventory:
    # The date in a file's name gives the visit: the folders 3L and 3R are not in order of time.
    return _by_name_date(folder, r"Session-\w+/(?P<who>\d+)/(?P<day>\d{8})_[^/]*\.txt", "hp", HEARTPRINT_RATE)


def cybhi(folder: Path) -> Inventory:
    return _by_name_date(folder, r"long-term/(?P<day>\d{8})-(?P<who>\w+)-\w+-\w+\.txt", "", CYBHI_RATE)


def _by_name_date(folder: Path, pattern: str, prefix: str, fs: float) -> Inventory:
    captures = []
    for path, match in walk(folder, pattern):
        day = re.sub(r"(....)(..)(..)", r"\1-\2-\3", match["day"])
        captures.append(ListedCapture(prefix + match["who"].upper(), day, {"ecg": Source(path, fs=fs)}))
    return Inventory(_in_order(captures))


def _in_order(captures: Iterable[ListedCapture]) -> list[ListedCapture]:
    return sorted(captures, key=lambda capture: (natural(capture.subject), capture.session))


def cinc_2016(folder: Path) -> Inventory:
    # By name, because the validation folder repeats records of the training folders.
    headers = {match[1]: path for path, match in walk(folder, r"([a-f]\d{4,5})\.hea")}
    people = _cinc_people(folder)
    known = {name: people[name] for name in headers if name in people}
    if known:
        notes = counted("Left out for want of a person id", len(headers) - len(known))
    else:
        notes = ["No record has a person id, so each stands alone. Add the Online Appendix, or a people.csv."]
    captures = []
    for name, subject in (known or {name: name for name in headers}).items():
        channels = re.findall(r"^[^#\n]* (ECG|PCG) *$", headers[name].read_text("latin-1"), re.MULTILINE)
        sources = {channel.lower(): Source(headers[name], channel) for channel in channels or ["PCG"]}
        captures.append(ListedCapture(subject, "1", sources))
    return Inventory(sorted(captures, key=lambda capture: natural(capture.subject)), notes)


def _cinc_people(folder: Path) -> dict[str, str]:
    """Each record's person: set b's from the publisher's appendix, any other from the user's own table."""
    people = {}
    for path, _ in walk(folder, CINC_APPENDIX):
        for row in csv.DictReader(io.StringIO(read_text(path, limits.MAX_TABLE_BYTES))):
            name = (row.get("Challenge record name") or "").strip()
            subject = (row.get("Subject ID") or "").strip()
            if name.startswith("b") and subject:
                people[name] = f"b{subject}"
    for path, _ in walk(folder, r"people\.csv"):
        records = read_table(path, ("record", "subject")).records
        people |= {each.cells["record"]: each.cells["subject"] for each in records if each.cells["subject"]}
    return people


def fvc(folder: Path) -> Inventory:
    files = list(walk(folder, r"(\d+)_\d+\.(?:tiff?|bmp|png|wsq)"))
    real = [(path, match) for path, match in files if "db4" not in path.parent.name.casefold()]
    notes = []
    if len(real) < len(files):
        notes.append("DB4 is synthetic" + (", and is left out." if real else ": these are not people."))
    databases = {path.parent: path for path, _ in reversed(real or files)}
    if len(databases) > 1:
        notes.append("Impostors from another sensor are easy. For figures to compare, list one database.")
    root = next(iter(databases)).parent if len(databases) == 1 else folder
    dpi = {database: _fvc_dpi(path) for database, path in databases.items()}
    # Every database numbers its own fingers alike.
    captures = []
    for path, match in real or files:
        finger = "-".join([*Path(os.path.relpath(path.parent, root)).parts, match[1]])
        captures.append(ListedCapture(finger, "1", {"fingerprint": Source(path, dpi=dpi[path.parent])}))
    return Inventory(captures, notes, simulated=not real)


def _fvc_dpi(path: Path) -> int:
    """By size, because the files' own tags are absent or a screen's."""
    try:
        with PIL.Image.open(path) as picture:
            return FVC_OTHER_DPI.get(picture.size, FVC_DPI)
    except OSError:
        return FVC_DPI


def librispeech(folder: Path) -> Inventory:
    files = list(walk(folder, r"(\d+)-(\d+)-\d+\.(?:flac|wav|opus)"))
    learnt = {path for path, _ in files if any(part.startswith("train-") for part in path.parts[-4:-1])}
    unseen = [(path, match) for path, match in files if path not in learnt]
    notes = []
    if len(unseen) < len(files):
        seen = "The voice model learned from some of these speakers."
        notes.append("The train subsets are left out." if unseen else seen)
    captures = [
        ListedCapture(f"ls{match[1]}", match[2], {"voice": Source(path)}) for path, match in unseen or files
    ]
    return Inventory(captures, notes)


def usual_modality(path: Path) -> str:
    """What a file is taken for when the user does not say."""
    medium = medium_of(path)
    if medium == "picture" or path.suffix.lower() == ".iso":
        return "fingerprint"
    return "voice" if medium == "sound" else "ecg"


def tree(folder: Path, modality: str | None = None, fs: float | None = None) -> Inventory:
    """Pictures are fingerprints, sounds voices and the rest ECGs, unless every file is said to be `modality`.

    Within a visit, the nth file of each modality make one capture.
    """
    people: dict[str, dict[str, dict[str, list[Source]]]] = defaultdict(lambda: defaultdict(dict))
    depth = len(folder.resolve().parts)
    skipped = 0
    files = [path for path, _ in walk(folder.resolve(), r"[^/]+")]
    spelling, notes = one_spelling(path.parts[depth] for path in files if len(path.parts) >= depth + 3)
    for path in files:
        suffix = path.suffix.lower()
        if suffix != ".hea" and path.with_suffix(".hea").is_file():
            continue  # part of a WFDB record
        if len(path.parts) < depth + 3 or path.stem.casefold() in NOTES or not (modality or medium_of(path)):
            skipped += 1
            continue
        person, visit = path.parts[depth : depth + 2]
        name = modality or usual_modality(path)
        source = Source(path, fs=fs if fs and _lacks_rate(path) else None)
        people[spelling[person]][visit].setdefault(name, []).append(source)
    readings = visits.readings({visit for person in people.values() for visit in person})
    captures = []
    for person, labels in people.items():
        first = visits.earliest(labels, readings, (folder / person).joinpath)
        for visit in sorted(labels, key=lambda label: label not in first):
            for group in itertools.zip_longest(*labels[visit].values()):
                sources = {name: source for name, source in zip(labels[visit], group, strict=True) if source}
                captures.append(ListedCapture(person, min(first) if visit in first else visit, sources))
    return Inventory(captures, notes + counted("Files that are not captures in a visit's folder", skipped))


def _lacks_rate(path: Path) -> bool:
    """A manifest's rate overrules a file's own, so only a file that cannot be read without one gets it."""
    if medium_of(path) in ("picture", "sound"):
        return False
    try:
        read(path, excerpts=Excerpts(1, 1))
    except ReadError:
        return True
    return False
