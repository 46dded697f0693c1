"""What one recording gives the networks to learn from."""

from typing import NamedTuple

import numpy as np

from biofuse.ecg.analysis import analyse
from biofuse.ecg.conditioning import Floats
from biofuse.ecg.lead_sets import JOINT_LEADS
from biofuse.errors import InputError, UnusableSampleError
from biofuse.samples import Signal

#: A record whose beats depart from their average by this share of its power teaches only noise.
_MOST_SCATTER = 0.7


class Example(NamedTuple):
    """One record's eight independent leads, or one lead of it.

    `beats` holds the average and half the difference between the record's halves, as (2, leads, samples).
    `lead` is empty for eight leads: only the same lead of one person makes a pair.
    """

    subject: str
    lead: str
    session: str
    interval: float
    beats: Floats


def examples_of(signal: Signal, subject: str, session: str) -> list[Example]:
    """What one record has to teach, which is nothing if it is unusable."""
    try:
        analysis = analyse(signal)
    except UnusableSampleError:
        return []
    except InputError:  # the leads have no standard names, as on a Holter tape
        if signal.columns.shape[1] == 1:
            raise
        return [
            example._replace(lead=f"column {column}")
            for column, lead in enumerate(signal.columns.T)
            for example in examples_of(Signal(lead, signal.fs), subject, session)
        ]
    found, names = analysis.beats, analysis.leads
    if np.median(found.scatter) > _MOST_SCATTER:
        return []
    first, second = (half.mean(axis=0) for half in np.array_split(found.shapes, 2))
    beats = np.stack([found.average, (first - second) / 2]) / np.abs(found.average).max()
    if set(JOINT_LEADS) <= set(names):
        return [Example(subject, "", session, found.interval, beats[:, [*map(names.index, JOINT_LEADS)]])]
    return [
        Example(subject, name or "I", session, found.interval, beats[:, [row]])
        for row, name in enumerate(names)
    ]
