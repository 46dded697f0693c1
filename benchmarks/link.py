"""How well `link` finds the records of one person and those that are misfiled, and what it costs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measuring import count, percent, process_cost
from biofuse import link
from training.data import rows_of


def _records(manifest):
    rows = rows_of(manifest)
    names = np.array([row.subject for row in rows])
    return pd.DataFrame({"ecg": [row.sources["ecg"] for row in rows]}), names


def pairs():
    yield "Manifest", "Records", "True pairs", "Found, %", "Listed pairs that are right, %"
    for manifest in ("ptb-xl-b-12-lead", "ptb-xl-crowd", "ptb-xl-12-lead", "ptb-xl-b-lead-i", "heartprint"):
        records, names = _records(manifest)
        listed, true = link(records).pairs, np.triu(names[:, None] == names, 1).sum()
        right = names[listed["first"]] == names[listed["second"]]
        yield f"`{manifest}`", len(names), true, percent(right.sum() / true), percent(right.mean())


def misfiled():
    yield "Wrong names", "Found", "Others flagged"
    records, names = _records("ptb-xl-b-12-lead")
    for way in (
        "Another patient's",
        "Shuffled",
        "Exchanged in twos",
        "Exchanged in twos, never a first record",
    ):
        wrong, flagged = [], []
        for random in map(np.random.default_rng, range(5)):
            among = np.flatnonzero(pd.Series(names).duplicated() | ("never" not in way))
            chosen, given = random.choice(among, 30, replace=False), names.copy()
            others = {"Another patient's": random.choice(among, 30), "Shuffled": np.roll(chosen, 1)}
            given[chosen] = names[others.get(way, chosen[::-1])]
            wrong += list(given != names)
            flagged += list(records.index.isin(link(records.assign(subject=given)).misfiled.row))
        yield way, count(np.array(flagged)[wrong]), count(np.array(flagged)[~np.array(wrong)])


def cost():
    yield "Records", "Seconds", "Peak MB"
    with TemporaryDirectory() as folder:
        paths = [row.sources["ecg"].path for row in rows_of("train-ecg")[:20_000]]
        pd.DataFrame({"ecg": paths}).to_csv(manifest := Path(folder, "records.csv"))
        yield f"{len(paths):,}", *process_cost("-m", "biofuse", "link", manifest)
