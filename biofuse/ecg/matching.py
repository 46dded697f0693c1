"""Scores two ECGs on the leads that they share, on a scale that is the same for every set of leads."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.detail import detail_products
from biofuse.ecg.distortion import PENALTIES
from biofuse.ecg.encoder import NEUTRAL_COSINE, Model
from biofuse.ecg.lead_sets import Codes, joint_leads, pairings
from biofuse.ecg.references import Group, Memo, by_leads, by_sensor, lengths, recorders_of, transformed
from biofuse.plugin import Batch

#: The joint vector's share of the score. The leads, each on its own, have the rest.
_JOINT_SHARE = 0.6
#: Details that agree better than look-alikes' do add to the score, and others take from it.
_DETAIL_WEIGHT, _DETAIL_OF_LOOK_ALIKES = 0.3, 0.8
#: A direction is halved in power when it holds this share of the power of a gallery's vectors.
_HALVED_AT = 0.06
#: What all of a gallery's people share counts this many times over, which all but removes it.
_WEIGHT_OF_MEAN = 4
_FEWEST_TO_ADAPT, _HALF_ADAPTED = 5, 10
_NO_ROWS: Codes = ()


class _View(NamedTuple):
    """The parts of some captures that one comparison uses: some leads, and some rows of the joint network."""

    leads: Codes
    rows: Codes
    swapped: bool = False


class _Side(NamedTuple):
    """One side of a comparison, with a row for each capture, scaled so that products are means over parts."""

    whitening: list[Floats] | None
    vectors: Floats
    certainties: Floats
    #: For each lead; None if no capture has any.
    details: Floats | None
    trust_in_details: Floats


class Matcher:
    """Compares under one model, and among the people of a gallery if it is given some."""

    def __init__(self, model: Model, people: Batch | None = None) -> None:
        self._model = model
        self._people = people if people is not None and len(people) >= _FEWEST_TO_ADAPT else None
        self._whitenings: Memo[list[Floats]] = Memo()
        self._scale_of = lru_cache(maxsize=256)(model.card.lead_levels.to_common_scale)

    def compare(self, probes: Batch, references: Batch) -> Floats:
        """Minus infinity where no leads pair."""
        scores = np.empty((len(probes), len(references)), np.float32)
        for left in probes.prepared(by_leads):
            for right in references.prepared(by_leads if self._people is None else by_sensor):
                found = self._best_score(left, right)
                if found.shape == scores.shape:
                    return found
                scores[np.ix_(left.positions, right.positions)] = found
        return scores

    def _best_score(self, left: Group, right: Group) -> Floats:
        """With the leads as they are named, or with the arms swapped."""
        ways = enumerate(pairings(left.codes, right.codes))
        options = [self._score(left, right, ours, theirs, way == 1) for way, (ours, theirs) in ways]
        if not options:
            return np.full((len(left.members), len(right.members)), -np.inf, np.float32)
        best: Floats = reduce(np.maximum, options)
        if left.distortions is not None and right.distortions is not None:
            best -= (left.distortions * PENALTIES) @ right.distortions.T
        return best

    def _score(self, left: Group, right: Group, ours: Codes, theirs: Codes, swapped: bool) -> Floats:
        shared, rows = tuple([right.codes[at] for at in theirs]), _NO_ROWS
        if self._model.joint_path is not None:
            shared, rows = _shared_leads(shared, left.joint_rows, right.joint_rows)
        view = _View(theirs, rows)
        whitening = self._whitening(right, view)
        probes = self._side(left, _View(ours, rows, swapped), whitening)
        references = self._side(right, view, whitening)
        products = probes.vectors @ references.vectors.T
        certainty = probes.certainties @ references.certainties.T
        # An uncertain pair's likeness is drawn down towards the neutral cosine, and never up.
        scores = np.minimum(products / certainty, products + NEUTRAL_COSINE * (1 - certainty))
        if probes.details is not None and references.details is not None:
            usual = _DETAIL_OF_LOOK_ALIKES * probes.trust_in_details @ references.trust_in_details.T
            scores += (
                _DETAIL_WEIGHT / len(ours) * (detail_products(probes.details, references.details) - usual)
            )
        scale = self._scale_of(shared)
        return np.asarray(scores if scale is None else np.interp(scores, *scale), np.float32)

    def _side(self, group: Group, view: _View, whitening: list[Floats] | None) -> _Side:
        side: _Side | None = group.derived.get(view)
        if side is not None and side.whitening is whitening:
            return side
        parts = self._parts(group, view)
        if whitening is not None:
            parts = [transformed(part, matrices) for part, matrices in zip(parts, whitening, strict=True)]
        if len(parts) == len(view.leads) == 1:
            vectors, certainties = parts[0][0], lengths(parts[0]).T
        else:
            shares = zip(parts, (1 - _JOINT_SHARE, _JOINT_SHARE) if view.rows else (1,), strict=True)
            each = [one * (share / len(part)) ** 0.5 for part, share in shares for one in part]
            vectors, certainties = np.hstack(each), np.column_stack([lengths(one) for one in each])
        details = group.details.take(view.leads, axis=0)
        side = _Side(whitening, vectors, certainties, details if details.any() else None, lengths(details).T)
        group.derived[view] = side
        return side

    def _parts(self, group: Group, view: _View) -> list[Floats]:
        """The leads' vectors, and then any joint one, each as (parts, members, width)."""
        leads = group.vectors.take(view.leads, axis=0)
        if not view.rows:
            return [leads]
        assert self._model.joint is not None
        return [leads, group.joint(view.rows, view.swapped, self._model.joint)[None]]

    def _whitening(self, group: Group, view: _View) -> list[Floats] | None:
        """From the gallery's people who have this group's leads and recorder, if they are enough."""
        if self._people is None:
            return None
        key = group.codes, group.joint_rows, group.recorder, view
        if (found := self._whitenings.get(key)) is None:
            near, found = (np.abs(self._people.prepared(recorders_of) - group.recorder) <= 1).all(axis=1), []
            for peers in self._people.prepared(by_leads):
                chosen = near[peers.positions]
                if (peers.codes, peers.joint_rows) == key[:2] and chosen.sum() >= _FEWEST_TO_ADAPT:
                    found = [_whitening_of(part[:, chosen]) for part in self._parts(peers, view)]
            self._whitenings[key] = found
        return found or None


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
        return (codes[:1] if len(joint_leads(codes)) >= 2 else codes), ()
    return tuple(code for code in codes if set(joint_leads((code,))) <= set(rows)), rows
