"""Samples that stand in a DataFrame's cells, in place of paths."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from biofuse.io import as_path
from biofuse.io.recording import Channel, select
from biofuse.plugin.checked import CheckedModality
from biofuse.samples import Image, Signal, Source

#: By row number and column.
Cells = dict[tuple[int, str], object]


@dataclass(frozen=True)
class InMemory(Source):
    """A sample with its row's options. `path` is no file, and only names it in messages and tables."""

    sample: Any = field(default=None, repr=False, compare=False)

    def loaded(self, modality: CheckedModality) -> Any:
        sample = self.sample
        if isinstance(sample, bytes):
            with as_path(sample) as path:
                return modality.load(Source(path, self.channel, self.fs, self.dpi, self.sensor))
        if isinstance(sample, np.ndarray) and (self.fs or self.dpi):
            sample = Signal(sample, self.fs) if self.fs else Image(sample)
        if isinstance(sample, Image) and self.dpi:
            sample = sample.with_dpi(self.dpi)
        if isinstance(sample, Signal):
            fs, sensor = self.fs or sample.fs, self.sensor or sample.sensor
            sample = Signal(sample.samples, fs, sample.channels, record=sample.record, sensor=sensor)
            if self.channel:
                names = sample.channels or [""] * sample.columns.shape[1]
                channels = [Channel(name, 0, fs) for name in names]
                sample = sample.pick(select(self.path, channels, self.channel))
        return modality.load(sample)


def digest_of(source: Source) -> bytes:
    """For a plugin's own type of sample. In memory, only its row identifies it."""
    return blake2b(bytes(source.path) if isinstance(source, InMemory) else source.path.read_bytes()).digest()


def taken_out(frame: pd.DataFrame, modalities: Collection[str]) -> tuple[pd.DataFrame, Cells]:
    """The frame with a description in place of each sample, and the samples."""
    frame, names = frame.copy(), {name.casefold() for name in modalities}
    samples: Cells = {}
    for place, (label, column) in enumerate(list(frame.items())):
        if (name := str(label).strip().casefold()) in names and column.dtype == object:
            cells = column.to_numpy(copy=True)
            for line, cell in enumerate(cells, start=2):
                if isinstance(cell, bytes) or not (
                    pd.api.types.is_scalar(cell) or isinstance(cell, os.PathLike | list | tuple)
                ):
                    samples[line, name], cells[line - 2] = cell, f"{type(cell).__name__} in row {line}"
            frame.isetitem(place, cells)
    return frame, samples


def holding(listed: Source, sample: object) -> Source:
    """The source of a cell that held `sample`. What its row states overrules the sample's own."""
    stated = {name: value for name, value in vars(listed).items() if name != "path" and value is not None}
    if isinstance(sample, Source):
        return replace(sample, **stated)
    return InMemory(listed.path, **stated, sample=sample)
