"""Scores a study that is too large to hold: each block of probes is scored, judged, tallied and dropped."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from biofuse.evaluation.metrics.tally import Tally
from biofuse.evaluation.protocol.study import Study
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.systems.system import Judge, Roster
from biofuse.fusion.folds import Part
from biofuse.scoring.matcher import Matcher
from biofuse.scoring.trials import Array, Capture, match

_PARTS, _MOST_IN_A_PART = 3, 500

#: Some rows, and each modality's probes in them.
_Block: TypeAlias = tuple[slice, Mapping[str, Sequence[Capture | None]]]


def tally_in_blocks(
    study: Study, matchers: Mapping[str, Matcher], judges: Sequence[Judge], workers: Workers, seed: int
) -> list[Tally]:
    roster, probes = Roster.of(study), {name: study.probe_captures(name) for name in matchers}
    for name, matcher in matchers.items():
        # A matcher lays its gallery out at the first probe, which every worker would otherwise do again.
        match(matcher, [next(filter(None, probes[name]), None)])
    blocks = [(rows, {name: each[rows] for name, each in probes.items()}) for rows in roster.blocks()]
    tallied = workers.score(partial(_tally, matchers, judges, roster, seed), blocks)
    return [Tally.joined(own) for own in zip(*tallied, strict=True)]


def separate_parts(truth: Array, people: int, seed: int) -> list[Part]:
    """Three separate sets of people with their probes, each small enough to hold."""
    probing = np.random.default_rng(seed).permutation(np.unique(truth[truth >= 0]))
    chosen = [probing[at::_PARTS][:_MOST_IN_A_PART] for at in range(_PARTS)]
    return [Part.of(np.isin(truth, each), np.isin(np.arange(people), each), truth) for each in chosen]


def _tally(
    matchers: Mapping[str, Matcher], judges: Sequence[Judge], roster: Roster, seed: int, block: _Block
) -> list[Tally]:
    rows, probes = block
    trials = {name: match(matchers[name], each) for name, each in probes.items()}
    systems = (each.system(trials, roster.truth[rows], rows) for each in judges)
    return [Tally.of_block(system, roster, rows, seed) for system in systems]
