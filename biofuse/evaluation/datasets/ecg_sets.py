"""Adapters for the ECG data sets."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from biofuse.evaluation.datasets.captures import Capture, Found, header_text, natural, walk
from biofuse.io.tables.table import Record, read_table
from biofuse.samples import Source

PTB_XL_TABLE = "ptbxl_database.csv"
HEARTPRINT_RATE = 250
CYBHI_RATE = 1000

_ECG_DATE = re.compile(r"ECG date: *(\d\d?)[./](\d\d?)[./](\d{4})")


def ecg_id(folder: Path) -> Found:
    # The second channel is a filtered copy of the first.
    return _by_header_date(walk(folder, r"(Person_\d+)/rec_\d+\.hea"), channel="ECG I")


def ptb(folder: Path) -> Found:
    return _by_header_date(walk(folder, r"(patient\d+)/s\d+\w*\.hea"), channel=None)


def _by_header_date(headers: Iterable[tuple[Path, re.Match[str]]], channel: str | None) -> Found:
    dated: list[Capture] = []
    undated: list[Capture] = []
    for header, match in headers:
        date = _ECG_DATE.search(header_text(header))
        session = f"{date[3]}-{date[2]:0>2}-{date[1]:0>2}" if date else "undated"
        capture = Capture(match[1], session, {"ecg": Source(header, channel)})
        (dated if date else undated).append(capture)
    # A record with no date cannot be shown to come from another day than its owner's others.
    known = {capture.subject for capture in dated}
    kept = [capture for capture in undated if capture.subject not in known]
    dropped = len(undated) - len(kept)
    return Found(_in_order(dated + kept), [f"Left out for want of a date: {dropped}."] * bool(dropped))


def ptb_xl(folder: Path) -> Found:
    table = next((path for path, _ in walk(folder, re.escape(PTB_XL_TABLE))), None)
    if table is None:
        return Found([])
    records = returning_patients(table)
    by_rate = [
        [
            Capture(f"xl{_patient(record)}", _day(record), {"ecg": Source(header)})
            for record in records
            if (header := table.parent / f"{record.cells[column]}.hea").is_file()
        ]
        for column in ("filename_hr", "filename_lr")
    ]
    # One rate throughout, or a matcher could tell people apart by it.
    captures = max(by_rate, key=len)
    absent = len(records) - len(captures)
    return Found(_in_order(captures), [f"Listed in {PTB_XL_TABLE} but absent: {absent}."] * bool(absent))


def returning_patients(table: Path) -> list[Record]:
    """PTB-XL's records of the patients seen on several days, in order; all of them if there are none."""
    records = read_table(table, ("patient_id", "recording_date", "filename_lr", "filename_hr")).records
    days = defaultdict(set)
    for record in records:
        days[_patient(record)].add(_day(record))
    returning = [record for record in records if len(days[_patient(record)]) > 1]
    return sorted(returning or records, key=lambda record: record.cells["recording_date"])


def _patient(record: Record) -> str:
    return record.cells["patient_id"].removesuffix(".0")


def _day(record: Record) -> str:
    return record.cells["recording_date"][:10]


def heartprint(folder: Path) -> Found:
    # The date in a file's name gives the visit: the folders 3L and 3R are not in order of time.
    files = walk(folder, r"Session-\w+/(\d+)/(\d{4})(\d\d)(\d\d)_[^/]*\.txt")
    captures = [
        Capture(f"hp{match[1]}", "-".join(match.groups()[1:]), {"ecg": Source(path, fs=HEARTPRINT_RATE)})
        for path, match in files
    ]
    return Found(_in_order(captures))


def cybhi(folder: Path) -> Found:
    files = walk(folder, r"long-term/(\d{4})(\d\d)(\d\d)-(\w+)-\w+-\w+\.txt")
    captures = [
        Capture(match[4].upper(), "-".join(match.groups()[:3]), {"ecg": Source(path, fs=CYBHI_RATE)})
        for path, match in files
    ]
    return Found(_in_order(captures))


def _in_order(captures: Iterable[Capture]) -> list[Capture]:
    return sorted(captures, key=lambda capture: (natural(capture.subject), capture.session))
