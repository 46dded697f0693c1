"""The data sets that biofuse knows: how each is laid out, split, credited and fetched."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from biofuse.errors import InputError, suggestion
from biofuse.evaluation.datasets import adapters, captures
from biofuse.evaluation.datasets.adapters import tree
from biofuse.evaluation.datasets.captures import Split, first_capture, later_visits, same_visit
from biofuse.evaluation.datasets.download import Remote
from biofuse.evaluation.protocol.manifest import Manifest, Role, Row

PHYSIONET = "https://physionet.org/files"
_ROLES: tuple[Role, Role] = ("enroll", "probe")


@dataclass(frozen=True)
class Dataset:
    """`example` is a path in the publisher's layout, and the first of the `protocols` is the default.

    `caveat` is what to know before quoting a figure. Only a set under an open licence has a `remote`.
    """

    name: str
    find: Callable[[Path], captures.Inventory]
    example: str
    protocols: Mapping[str, Split]
    credit: str = ""
    caveat: str = ""
    remote: Remote | None = None

    def protocol(self, name: str | None) -> Split:
        """None is the default."""
        if name is not None and name not in self.protocols:
            raise InputError(f"{self.name} has no protocol {name!r}; it has {', '.join(self.protocols)}.")
        return self.protocols[name or next(iter(self.protocols))]

    def listing(self, folder: Path, protocol: str | None = None) -> Manifest:
        """The captures at any depth in `folder`, without copies of one another, and notes on them."""
        assign = self.protocol(protocol)
        advice = " Add --download to fetch it." if self.remote else ""
        try:
            found = self.find(folder)
            if not found.captures:
                raise InputError(f"{folder} holds no {self.name} files, such as {self.example}.{advice}")
            found = captures.without_copies(found)
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
        people = defaultdict(list)
        for capture in found.captures:
            people[capture.subject].append(capture)
        rows = tuple(
            Row(0, each.subject, each.session, role, each.sources)
            for own in people.values()
            for role, chosen in zip(_ROLES, assign(own), strict=True)
            for each in chosen
        )
        notes = [note for note in (self.credit, self.caveat, *found.notes) if note]
        if not any(row.role == "probe" for row in rows):
            notes.append("Nobody has a later capture to probe with, so there is nothing to evaluate yet.")
        return Manifest(folder, (), rows, simulated=found.simulated, notes=tuple(notes))


def _returning_records(folder: Path) -> list[str]:
    records = adapters.returning_patients(folder / adapters.PTB_XL_TABLE)
    return [record.cells["filename_hr"] + suffix for record in records for suffix in (".hea", ".dat")]


_FIRST_OF_VISIT = partial(later_visits, enrolments=1)
_ONE_RECORD_ENROLS: dict[str, Split] = {
    "cross-day": _FIRST_OF_VISIT,
    "same-day": same_visit,
    "all": first_capture,
}
_FIRST_VISIT_ENROLS = {"cross-day": later_visits, "same-day": same_visit}

DATASETS = (
    Dataset(
        "ecg-id",
        adapters.ecg_id,
        "Person_01/rec_1.hea",
        {"all": first_capture} | _ONE_RECORD_ENROLS,
        "ECG-ID: Lugovaya 2005, PhysioNet.",
        remote=Remote(f"{PHYSIONET}/ecgiddb/1.0.0", r"Person_\d+/rec_\d+\.(hea|dat)"),
    ),
    Dataset(
        "ptb",
        adapters.ptb,
        "patient001/s0010_re.hea",
        _ONE_RECORD_ENROLS,
        "PTB Diagnostic: Bousseljot et al. 1995, PhysioNet.",
        remote=Remote(f"{PHYSIONET}/ptbdb/1.0.0", r"patient\d+/\w+\.(hea|dat|xyz)"),
    ),
    Dataset(
        "ptb-xl",
        adapters.ptb_xl,
        f"{adapters.PTB_XL_TABLE} beside records500/00000/00001_hr.hea",
        {"cross-day": _FIRST_OF_VISIT},
        "PTB-XL: Wagner et al. 2020, PhysioNet.",
        "The shipped ECG model learned from part of PTB-XL, so its figures here may flatter it.",
        Remote(f"{PHYSIONET}/ptb-xl/1.0.3", r"ptbxl_database\.csv|LICENSE\.txt", more=_returning_records),
    ),
    Dataset(
        "heartprint",
        adapters.heartprint,
        "Session-1/001/20120509_0457_02_ECG.txt",
        _FIRST_VISIT_ENROLS,
        "Heartprint: Islam et al. 2022, figshare 20105354.",
    ),
    Dataset(
        "cybhi",
        adapters.cybhi,
        "long-term/20120106-AA-A0-35.txt",
        {"cross-day": later_visits},
        "CYBHi: Silva et al. 2014.",
        "This adapter follows the published layout, but is untried on the real files.",
    ),
    Dataset(
        "cinc2016",
        adapters.cinc_2016,
        "training-b/b0001.hea",
        {"all": first_capture},
        "CinC Challenge 2016: Liu et al. 2016, PhysioNet.",
        "The heart-sound model learned from part of set b, so its figures here may flatter it.",
        Remote(
            f"{PHYSIONET}/challenge-2016/1.0.0",
            rf"training-b/b\d+\.(hea|wav)|annotations/{adapters.CINC_APPENDIX}",
        ),
    ),
    Dataset(
        "fvc",
        adapters.fvc,
        "DB1_B/101_1.tif",
        {"all": first_capture},
        "FVC: University of Bologna BioLab and partners.",
    ),
    Dataset(
        "librispeech",
        adapters.librispeech,
        "test-clean/61/70968/61-70968-0000.flac",
        {"cross-chapter": partial(later_visits, enrolments=3)},
        "LibriSpeech: Panayotov et al. 2015.",
        remote=Remote("https://www.openslr.org/resources/12", r"test-clean\.tar\.gz", "md5sum.txt"),
    ),
    Dataset("tree", tree, "alice/2024-03-01/rest.csv", _FIRST_VISIT_ENROLS),
)


def find_dataset(name: str) -> Dataset:
    """In any letter case, and with or without hyphens."""

    def bare(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    for dataset in DATASETS:
        if bare(dataset.name) == bare(name):
            return dataset
    names = [dataset.name for dataset in DATASETS]
    raise InputError(f"There is no data set {name!r}; there are {', '.join(names)}.{suggestion(name, names)}")
