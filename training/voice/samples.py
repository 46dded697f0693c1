"""Reads a manifest's recordings, for the voice and heart-sound scripts."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

import biofuse
from biofuse.plugin import Features


def read_samples(
    manifest: str, column: str, corpus: str | None = None, at_most: int | None = None
) -> pd.DataFrame:
    """The manifest, with each row's signal under "signal" and its folder under "corpus"."""
    folder = Path(os.environ["BIOFUSE_DATA"])
    table = pd.read_csv(folder / manifest)
    table["corpus"] = [Path(path).parts[0] for path in table[column]]
    if corpus is not None:
        table = table[table.corpus == corpus]
    if at_most is not None:
        table = table.sample(at_most, random_state=0)
    table["signal"] = [biofuse.read(folder / path) for path in table[column]]
    return table


def extract_all(extract: Callable[..., Features], *arguments: Iterable) -> list[Features | None]:
    """Like `map`, with None for an unusable sample."""
    found = []
    for given in zip(*arguments, strict=True):
        try:
            found.append(extract(*given))
        except biofuse.UnusableSampleError:
            found.append(None)
    return found
