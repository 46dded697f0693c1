"""The prints of fingerprint.csv, and their features."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from biofuse import UnusableSampleError
from biofuse.plugin import Batch


def manifest():
    folder = Path(os.environ["BIOFUSE_DATA"])
    rows = pd.read_csv(folder / "fingerprint.csv").rename(columns={"fingerprint.dpi": "dpi"})
    return rows.assign(
        path=[folder / name for name in rows.fingerprint], sensor=rows.fingerprint.str.split("/").str[0]
    )


def extract_all(plugin, rows):
    """Features for each row, None where the print is unusable."""
    return [_extract(plugin, path, dpi) for path, dpi in zip(rows.path, rows.dpi, strict=True)]


def _extract(plugin, path, dpi):
    try:
        return plugin.extract(plugin.read(path, dpi=dpi))
    except UnusableSampleError:
        return None


def score_all(plugin, probes, references):
    """Every probe against every reference; an unusable print scores minus infinity."""
    usable = [[index for index, found in enumerate(side) if found] for side in (probes, references)]
    scores = np.full((len(probes), len(references)), -np.inf)
    scores[np.ix_(*usable)] = plugin.compare(Batch(filter(None, probes)), Batch(filter(None, references)))
    return scores
