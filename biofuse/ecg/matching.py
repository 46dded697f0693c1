"""Scores two ECGs on the leads that they share, on a scale that is the same for every set of leads."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.detail import detail_products
from biofuse.ecg.encoder import NEUTRAL_COSINE, Model
from biofuse.ecg.lead_sets import Codes, joint_leads, pairings
from biofuse.ecg.references import Group, Recorder, by_leads, by_sensor, lengths, recorders_of, transformed
from biofuse.plugin import Batch

#: The joint vector's share of the score. The leads, each on its own, have the rest.
_JOINT_SHARE = 0.5
#: Details that agree better than look-alikes' do add to the score, and others take from it.
_DETAIL_WEIGHT, _DETAIL_OF_LOOK_ALIKES = 0.3, 0.8
#: A direction is halved in power when it holds this share of the power of a gallery's vectors.
_HALVED_AT = 0.1
#: What all of a gallery's people share counts this many times over, which all but removes it.
_WEIGHT_OF_MEAN = 3
_FEWEST_TO_ADAPT, _HALF_ADAPTED = 5, 10


class _View(NamedTuple):
    """The parts of some captures that one comparison uses: some leads, and some rows of the joint network."""

    leads: Codes
    rows: Codes
    swapped: bool = False


class Matcher:
    """Compares under one model, and among the people of a gallery if it is given some."""

    def __init__(self, model: Model, people: Batch | None = None) -> None:
        self._model, self._people = model, people
        self._whitenings: dict[object, list[Floats] | None] = {}
        self._scales: dict[Codes, tuple[list[float], list[float]] | None] = {}

    def compare(self, probes: Batch, references: Batch) -> Floats:
        """Minus infinity where no leads pair."""
        scores = np.full((len(probes), len(references)), -np.inf, dtype=np.float32)
        for left in probes.prepared(by_leads):
            for recorder, right in references.prepared(by_sensor):
                ways = enumerate(pairings(left.codes, right.codes))
                options = [self._score(left, right, recorder, *pairs, way == 1) for way, pairs in ways]
                if options:
                    scores[left.positions[:, None], right.positions] = np.maximum(options[0], options[-1])
        return scores

    def _score(
        self, left: Group, right: Group, recorder: Recorder, ours: Codes, theirs: Codes, swapped: bool
    ) -> Floats:
        shared, rows = _shared_leads(
            tuple(right.codes[at] for at in theirs), left.joint_rows, right.joint_rows
        )
        view = _View(theirs, rows)
        whitening = self._whitening(right, recorder, view)
        kept = right.derived.get(view)
        if kept is None or kept[0] is not whitening:
            kept = right.derived[view] = whitening, self._flat(right, view, whitening)
        vectors, certainties = self._flat(left, _View(ours, rows, swapped), whitening)
        products, certainty = vectors @ kept[1][0].T, certainties @ kept[1][1].T
        # An uncertain pair's likeness is drawn down towards the neutral cosine, and never up.
        scores = np.minimum(products / certainty, products + NEUTRAL_COSINE * (1 - certainty))
        if left.details is not None and right.details is not None:
            agreement = detail_products(
                [left.details[at] for at in ours], [right.details[at] for at in theirs]
            )
            trust = left.trust_in_details[list(ours)].T @ right.trust_in_details[list(theirs)] / len(ours)
            scores += _DETAIL_WEIGHT * (agreement - _DETAIL_OF_LOOK_ALIKES * trust)
        if shared not in self._scales:
            self._scales[shared] = self._model.card.lead_levels.to_common_scale(shared)
        scale = self._scales[shared]
        return np.asarray(scores if scale is None else np.interp(scores, *scale), np.float32)

    def _parts(self, group: Group, view: _View) -> list[Floats]:
        """The leads' vectors, and then any joint one, each as (parts, members, width)."""
        leads = group.vectors[list(view.leads)]
        if not view.rows:
            return [leads]
        assert self._model.joint is not None
        return [leads, group.joint(view.rows, self._model.joint)[[int(view.swapped)]]]

    def _flat(self, group: Group, view: _View, whitening: list[Floats] | None) -> tuple[Floats, Floats]:
        """A row of vectors and one of their lengths for each member, scaled so that products are means."""
        parts = self._parts(group, view)
        if whitening is not None:
            parts = [transformed(part, matrices) for part, matrices in zip(parts, whitening, strict=True)]
        if len(parts) == len(view.leads) == 1:
            return parts[0][0], lengths(parts[0]).T
        shares = (1 - _JOINT_SHARE, _JOINT_SHARE) if view.rows else (1,)
        each = [
            one * (share / len(part)) ** 0.5
            for part, share in zip(parts, shares, strict=True)
            for one in part
        ]
        return np.hstack(each), np.column_stack([lengths(one) for one in each])

    def _whitening(self, group: Group, recorder: Recorder, view: _View) -> list[Floats] | None:
        """From the gallery's people who have these leads and this recorder, if they are enough."""
        if self._people is None or len(self._people) < _FEWEST_TO_ADAPT:
            return None
        key = group.codes, group.joint_rows, recorder, view
        if key not in self._whitenings:
            near = (np.abs(self._people.prepared(recorders_of) - recorder) <= 1).all(axis=1)
            self._whitenings[key] = next(
                (
                    [_whitening_of(part[:, near[peers.positions]]) for part in self._parts(peers, view)]
                    for peers in self._people.prepared(by_leads)
                    if (peers.codes, peers.joint_rows) == key[:2]
                    and near[peers.positions].sum() >= _FEWEST_TO_ADAPT
                ),
                None,
            )
        return self._whitenings[key]


def _whitening_of(vectors: Floats) -> Floats:
    """For each part of (parts, people, width), a matrix that damps what these people have in common.

    It damps their mean and does not subtract it. Subtracting would hand everyone who is unlike them, such as
    another sensor's users or the strangers among one person's copies, the same offset, and make them match.
    """
    units, people = vectors / lengths(vectors)[..., None], vectors.shape[1]
    mean = units.mean(axis=1, keepdims=True)
    moments = units.mT @ units / people + (_WEIGHT_OF_MEAN - 1) * mean.mT @ mean
    powers, axes = np.linalg.eigh(moments * (people / (people + _HALF_ADAPTED)))
    matrices: Floats = axes / np.sqrt(1 + powers / _HALVED_AT)[:, None] @ axes.mT
    return matrices


@lru_cache(maxsize=1024)
def _shared_leads(codes: Codes, ours: Codes, theirs: Codes) -> tuple[Codes, Codes]:
    """The leads that set the score's scale, and the joint network's rows, if both sides have two or more.

    Leads that were enrolled apart were never seen together, so they count for less.
    """
    rows = tuple(row for row in joint_leads(codes) if row in ours and row in theirs)
    if len(rows) < 2:
        return codes[:1], ()
    return tuple(code for code in codes if set(joint_leads((code,))) <= set(rows)), rows
