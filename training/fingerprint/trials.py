"""The prints of fingerprint.csv, their features and their scores."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from biofuse import UnusableSampleError, read
from biofuse.plugin import Batch


@cache
def manifest():
    folder = Path(os.environ["BIOFUSE_DATA"])
    rows = pd.read_csv(folder / "fingerprint.csv").rename(columns={"fingerprint.dpi": "dpi"})
    return rows.assign(
        path=[folder / name for name in rows.fingerprint], sensor=rows.fingerprint.str.split("/").str[0]
    )


@cache
def pictures():
    return [read(path, dpi=dpi) for path, dpi in zip(manifest().path, manifest().dpi, strict=True)]


def extract_all(plugin, samples, damage=None):
    """Features for each sample, None where it is unusable."""
    random, found = np.random.default_rng(0), [None] * len(samples)
    for index, sample in enumerate(samples):
        with suppress(UnusableSampleError):
            found[index] = plugin.extract(damage(sample, random) if damage else sample)
    return found


def score_all(plugin, probes, references):
    """Every probe against every reference, with NaN where either is unusable."""
    usable = [[index for index, found in enumerate(side) if found] for side in (probes, references)]
    scores = np.full((len(probes), len(references)), np.nan)
    if all(usable):
        both = (Batch(filter(None, side)) for side in (probes, references))
        scores[np.ix_(*usable)] = plugin.compare(*both)
    return scores


def impostor_scores(plugin, prints, fingers):
    """Each pair of usable prints from different fingers, once."""
    fingers, prints = np.asarray(fingers), np.array(prints, dtype=object)
    parts = [
        score_all(plugin, prints[fingers == finger], prints[fingers > finger]).ravel()
        for finger in np.unique(fingers)
    ]
    scores = np.concatenate(parts)
    return scores[~np.isnan(scores)]
