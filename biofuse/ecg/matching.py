"""Scores two ECGs on the leads that they share, on a scale that is the same for every set of leads."""

from collections import defaultdict
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.encoder import NEUTRAL_COSINE, Model
from biofuse.ecg.lead_sets import Codes, joint_leads, pairings
from biofuse.ecg.references import codes_of, joint_rows, joint_vectors_of, lengths
from biofuse.ecg.sensors import Recorder, is_one_recorder, recorder_of
from biofuse.plugin import Batch

#: The joint vector's share of the score. The leads, each on its own, have the rest.
_JOINT_SHARE = 0.6
#: A direction is halved in power when it holds this share of the power of a gallery's vectors.
_HALVED_AT = 0.02
#: What all of a gallery's people share counts this many times over, which all but removes it.
_WEIGHT_OF_MEAN = 2
_FEWEST_TO_WHITEN, _HALF_WHITENED = 5, 60
#: Probes can offer thousands of different sets of leads.
_REMEMBERED = 64


class Kind(NamedTuple):
    """What captures share that are compared in one product."""

    codes: Codes
    joint_rows: Codes
    recorder: Recorder | None


class Matcher:
    """Compares under one model, and among the people of a gallery if it is given some."""

    def __init__(self, model: Model, people: Batch | None = None) -> None:
        self._model, self._people = model, people or Batch()
        self._scale_of = lru_cache(_REMEMBERED)(model.card.lead_levels.to_common_scale)

    def compare(self, probes: Batch, references: Batch) -> Floats:
        """With the leads as named or the arms swapped, whichever is better. Minus infinity if none pair."""
        scores = np.full((len(probes), len(references)), -np.inf, np.float32)
        for ours, rows, left in probes.prepared(_by_kind):
            for theirs, columns, right in references.prepared(_by_kind):
                ways = range(len(pairings(ours.codes, theirs.codes)))
                if options := [self._score(left, right, ours, theirs, way) for way in ways]:
                    if options[0].shape == scores.shape:
                        return reduce(np.maximum, options)
                    scores[np.ix_(rows, columns)] = reduce(np.maximum, options)
        return scores

    def _score(self, left: Batch, right: Batch, ours: Kind, theirs: Kind, way: int) -> Floats:
        own, other = pairings(ours.codes, theirs.codes)[way]
        shared = tuple([theirs.codes[at] for at in other])
        rows: Codes = ()
        if self._model.joint_path is not None:
            shared, rows = _shared_leads(shared, ours.joint_rows, theirs.joint_rows)
        among = (theirs, *other) if len(other) == 1 else None  # several leads gain nothing by whitening
        probes, probes_certainty = left.prepared(self._laid_out, own, rows, way == 1, among)
        references, references_certainty = right.prepared(self._laid_out, other, rows, False, among)
        products, certainty = probes @ references.T, probes_certainty @ references_certainty.T
        # An uncertain pair's likeness is drawn down towards the neutral cosine, and never up.
        scores = np.minimum(products / certainty, products + NEUTRAL_COSINE * (1 - certainty))
        scale = self._scale_of(shared)
        return np.asarray(scores if scale is None else np.interp(scores, *scale), np.float32)

    def _laid_out(
        self, members: Batch, leads: Codes, rows: Codes, swapped: bool, among: tuple[Kind, int] | None
    ) -> tuple[Floats, Floats]:
        """Each member's vectors end to end, and their lengths, scaled so that products are means."""
        parts = [members.stack("vectors")[:, lead] for lead in leads]
        if among and (whitening := self._people.prepared(_whitening, *among)) is not None:
            moved, certainties = parts[0] @ whitening, lengths(parts[0])[:, None]
            return moved * (certainties / lengths(moved)[:, None]), certainties
        parts = [part * ((1 - _JOINT_SHARE if rows else 1) / len(parts)) ** 0.5 for part in parts]
        if rows and self._model.joint:
            parts.append(joint_vectors_of(members, rows, swapped, self._model.joint) * _JOINT_SHARE**0.5)
        return np.concatenate(parts, axis=1), np.array([lengths(part) for part in parts]).T


def _by_kind(batch: Batch) -> list[tuple[Kind, list[int], Batch]]:
    found = defaultdict(list)
    for position, each in enumerate(batch):
        found[Kind(codes_of(each), joint_rows(each), recorder_of(each))].append(position)
    return [(kind, positions, Batch([batch[at] for at in positions])) for kind, positions in found.items()]


def _whitening(people: Batch, kind: Kind, lead: int) -> Floats | None:
    """A matrix that damps what the people with these leads and this recorder have in common.

    It damps their mean and does not subtract it. Subtracting would hand everyone who is unlike them, such as
    another sensor's users or the strangers among one person's copies, the same offset, and make them match.
    """
    peers = [
        members.stack("vectors")[:, lead]
        for other, _, members in people.prepared(_by_kind)
        if other.codes == kind.codes and is_one_recorder(other.recorder, kind.recorder)
    ]
    if (count := sum(map(len, peers))) < _FEWEST_TO_WHITEN:
        return None
    vectors = np.concatenate(peers)
    units = vectors / lengths(vectors)[:, None]
    mean = units.mean(axis=0)
    moments = units.T @ units / count + (_WEIGHT_OF_MEAN - 1) * np.outer(mean, mean)
    powers, axes = np.linalg.eigh(moments * (count / (count + _HALF_WHITENED)))
    return np.asarray(axes / np.sqrt(1 + powers / _HALVED_AT) @ axes.T)


@lru_cache(maxsize=1024)
def _shared_leads(codes: Codes, ours: Codes, theirs: Codes) -> tuple[Codes, Codes]:
    """The leads that set the score's scale, and the joint network's rows, if both sides have two or more.

    Leads that were enrolled apart were never seen together, so they count for less.
    """
    rows = tuple(row for row in joint_leads(codes) if row in ours and row in theirs)
    if len(rows) < 2:
        return (codes[:1] if len(joint_leads(codes)) >= 2 else codes), ()
    return tuple(code for code in codes if set(joint_leads((code,))) <= set(rows)), rows
