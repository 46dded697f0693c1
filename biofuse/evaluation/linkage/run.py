"""`biofuse link`, from Python."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
from natsort import index_natsorted
from scipy.sparse import coo_array

from biofuse.config import Config, as_config
from biofuse.engine.decision import Policy
from biofuse.errors import ConfigError, InputError, writing
from biofuse.evaluation.linkage.discovery import likeness, misfiled, same_person
from biofuse.evaluation.protocol.manifest import Manifest, Row, listed_names, read_manifest
from biofuse.evaluation.protocol.study import Extracted, extract_row
from biofuse.evaluation.protocol.workers import Workers
from biofuse.io.tables.table import write_table
from biofuse.profile import configure
from biofuse.scoring.trials import Array

_HEADER = "finding,first,second,score,first_subject,second_subject,first_file,second_file,problem"


@dataclass(frozen=True, repr=False, eq=False)
class Links:
    """What `link` found. A record is known by its position in the manifest, from 0. Subjects are text.

    Attributes:
        pairs: The records that are one person's, best first: `first`, `second` and `score`.
        misfiled: The records that look like another subject's, best first: `row`, its `subject`, the `likely`
            one, and the `score` against that one's closest record.
        records: For each position, its `subject`, its `file`, and the `problem` if a sample was unusable.
        table: All the findings, as they are written. Each is "misfiled", "unusable", or a pair under
            "two subjects", with "no subject" or under "one subject".
        notes: How the manifest was read.
    """

    pairs: pd.DataFrame
    misfiled: pd.DataFrame
    records: pd.DataFrame
    table: pd.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Links({len(self.records)} records, {len(self.pairs)} pairs, {len(self.misfiled)} misfiled)"


def link(
    records: str | os.PathLike[str] | pd.DataFrame,
    out: str | os.PathLike[str] | None = None,
    *,
    fdr: float = 0.02,
    modalities: Sequence[str] | None = None,
    scheduler: str | None = None,
    config: Config | str | os.PathLike[str] | None = None,
) -> Links:
    """Find the records that are one person's, and those filed under the wrong subject. Nothing is stored.

    A record that cannot be used is one of the findings, and stops nothing.

    Args:
        records: A manifest, as a file or a DataFrame. `subject` and `session` may be absent or empty.
        out: A CSV file for the findings. It replaces only an earlier one. With None, nothing is written.
        fdr: The false discovery rate: the share of the listed pairs that may be two people's.
        modalities: Use only these. Several are fused.
        scheduler: The address of a Dask scheduler on which to extract and score.
        config: The settings, or a TOML file of them.

    Raises:
        ManifestError: The manifest is malformed.
        InputError: No record is usable, over five million pairs are alike, or `out` cannot be written.
        NotCalibratedError: A modality ships no calibration, and the batch is too small to show one.
        BiofuseError: The scheduler cannot be reached.
    """
    if not (isinstance(fdr, Real) and 0 < fdr <= 0.5):
        raise InputError(f"fdr must be a share above 0 and at most 0.5, such as 0.02, not {fdr!r:.40}.")
    settings, wanted = as_config(config), listed_names(modalities) or None
    installed, profile = configure(settings)
    manifest = read_manifest(records, installed.names(), wanted, labelled=False)
    if out is not None:
        _check_free(Path(out))
    workers = Workers.of(settings, cache=False, scheduler=scheduler).loaded(manifest.modalities)
    used = {name: workers[name] for name in manifest.modalities}
    policy = Policy(settings, Policy.in_force(settings, profile, installed).rule, used)
    if closed := [name for name in used if used[name].offers("fitted_to")]:
        raise ConfigError(f"This {closed[0]} matcher trains on named people, so it cannot link records.")
    rows = _by_position(manifest, isinstance(records, pd.DataFrame) and len(records))
    extracted = list(workers.map(partial(extract_row, workers), rows, "Extracting"))
    described = pd.DataFrame([_described(each, manifest) for each in extracted])
    if not any(each.attempt.captures for each in extracted):
        raise InputError(f"{manifest.path} has no usable record. {described.problem[0]}")
    # A record without a subject is a subject of its own.
    subjects = pd.factorize(pd.Series([row.subject or at for at, row in enumerate(rows)]))[0]
    alike = likeness(extracted, subjects, policy, workers, fdr)
    listed, named = same_person(alike, subjects, fdr), (described.subject != "").to_numpy()
    pairs = _scored(listed)
    moved = _scored(misfiled(alike, listed, subjects, named, _earliest(rows, subjects)))
    table = _table(pairs, moved, described)
    if out is not None:
        _write(Path(out), table)
    columns = {"first": "row", "first_subject": "subject", "second_subject": "likely", "score": "score"}
    wrong = table[: len(moved)][list(columns)].rename(columns=columns)
    return Links(pairs, wrong, described, table, manifest.notes)


def _by_position(manifest: Manifest, frame_rows: int) -> list[Row]:
    """A manifest leaves out empty rows, but those of a DataFrame keep their positions."""
    rows = {row.line: row for row in manifest.rows}
    lines = range(2, frame_rows + 2) or rows
    return [rows.get(line) or Row(line, "", "", "enroll", {}) for line in lines]


def _described(record: Extracted, manifest: Manifest) -> dict[str, str]:
    files = " + ".join(map(manifest.shown, record.row.sources.values()))
    problem = " ".join(map(str, record.attempt.unusable.values())) if files else "It has no sample."
    return {"subject": record.row.subject, "file": files, "problem": problem}


def _earliest(rows: Sequence[Row], subjects: Array) -> Array:
    """Whether each record is its subject's first: by date, or else by session, or else by position."""
    order = np.array(index_natsorted([(row.day is None, row.day or 0, row.session) for row in rows]))
    return np.isin(np.arange(len(rows)), order[np.unique(subjects[order], return_index=True)[1]])


def _scored(found: coo_array) -> pd.DataFrame:
    pairs = pd.DataFrame({"first": found.row, "second": found.col}, dtype=int)
    pairs["score"] = found.data.astype(float)
    return pairs.sort_values(["score", "first", "second"], ascending=[False, True, True], ignore_index=True)


def _table(pairs: pd.DataFrame, moved: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    """What most needs a person's attention comes first."""
    one, other = (records.subject.to_numpy()[pairs[side]] for side in ("first", "second"))
    unnamed, problems = (one == "") | (other == ""), records.problem[records.problem != ""]
    findings = {
        "misfiled": moved,
        "two subjects": pairs[~unnamed & (one != other)],
        "no subject": pairs[unnamed],
        "unusable": problems.reset_index().rename(columns={"index": "first"}),
        "one subject": pairs[~unnamed & (one == other)],
    }
    table = pd.concat([each.assign(finding=name) for name, each in findings.items()], ignore_index=True)
    for side in ("first", "second"):
        table = table.join(records[["subject", "file"]].add_prefix(f"{side}_"), on=side)
    return pd.DataFrame(table.astype({"second": "Int64"}), columns=_HEADER.split(","))


def _check_free(out: Path) -> None:
    """Fails before the long work, not after it."""
    if out.suffix.lower() != ".csv":
        raise InputError(f"The findings are written as CSV, so {out} must end in .csv.")
    with suppress(OSError), out.open("rb") as file:
        if file.read(len(_HEADER)) not in (b"", _HEADER.encode()):
            raise InputError(f"{out} exists and is not a table of links. Choose another name.")


def _write(out: Path, table: pd.DataFrame) -> None:
    cells = table.round({"score": 1}).astype(object).where(table.notna(), None)
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        write_table(out, list(table.columns), cells.itertuples(index=False))
