"""Scores two ECGs on the leads that they share, on a scale that is the same for every set of leads."""

from functools import lru_cache, reduce

import numpy as np

from biofuse.ecg.conditioning import Floats
from biofuse.ecg.encoder import NEUTRAL_COSINE, Model
from biofuse.ecg.lead_sets import Codes, joint_leads, pairings
from biofuse.ecg.references import Group, by_leads, by_recorder, lengths
from biofuse.ecg.sensors import Recorder
from biofuse.plugin import Batch

#: The joint vector's share of the score. The leads, each on its own, have the rest.
_JOINT_SHARE = 0.6
#: A direction is halved in power when it holds this share of the power of a gallery's vectors.
_HALVED_AT = 0.06
#: What all of a gallery's people share counts this many times over, which all but removes it.
_WEIGHT_OF_MEAN = 4
_FEWEST_TO_WHITEN, _HALF_WHITENED = 5, 10
#: Probes can offer thousands of different sets of leads.
_REMEMBERED = 64


class Matcher:
    """Compares under one model, and among the people of a gallery if it is given some."""

    def __init__(self, model: Model, people: Batch | None = None) -> None:
        self._model, self._people = model, people
        self._scale_of = lru_cache(_REMEMBERED)(model.card.lead_levels.to_common_scale)
        self._whitening = lru_cache(_REMEMBERED)(self._fit_whitening)

    def compare(self, probes: Batch, references: Batch) -> Floats:
        """Minus infinity where no leads pair."""
        scores = np.empty((len(probes), len(references)), np.float32)
        for left in probes.prepared(by_leads):
            for right in references.prepared(by_leads if self._people is None else by_recorder):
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
        return best

    def _score(self, left: Group, right: Group, ours: Codes, theirs: Codes, swapped: bool) -> Floats:
        shared = tuple([right.codes[at] for at in theirs])
        rows: Codes = ()
        if self._model.joint_path is not None:
            shared, rows = _shared_leads(shared, left.joint_rows, right.joint_rows)
        # Several leads gain nothing by whitening.
        whitening = self._whitening(right.codes, right.recorder, *theirs) if len(theirs) == 1 else None
        probes, probes_certainty = self._laid_out(left, ours, rows, swapped, whitening)
        references, references_certainty = self._laid_out(right, theirs, rows, False, whitening)
        products, certainty = probes @ references.T, probes_certainty @ references_certainty.T
        # An uncertain pair's likeness is drawn down towards the neutral cosine, and never up.
        scores = np.minimum(products / certainty, products + NEUTRAL_COSINE * (1 - certainty))
        scale = self._scale_of(shared)
        return np.asarray(scores if scale is None else np.interp(scores, *scale), np.float32)

    def _laid_out(
        self, group: Group, leads: Codes, rows: Codes, swapped: bool, whitening: Floats | None
    ) -> tuple[Floats, Floats]:
        """Each member's vectors end to end, and their lengths, scaled so that products are means."""
        known = group.layouts.get((leads, rows, swapped))
        if known is not None and known[0] is whitening:
            return known[1:]
        parts = list(group.vectors.take(leads, axis=0))
        if whitening is not None:
            moved = parts[0] @ whitening
            parts = [moved * (lengths(parts[0]) / lengths(moved))[:, None]]  # each keeps its certainty
        if len(parts) > 1:
            share = (1 - _JOINT_SHARE if rows else 1) / len(parts)
            parts = [part * share**0.5 for part in parts]
        if rows:
            assert self._model.joint is not None
            parts.append(group.joint(rows, swapped, self._model.joint) * _JOINT_SHARE**0.5)
        if len(group.layouts) >= _REMEMBERED:
            group.layouts.clear()
        vectors, certainties = np.concatenate(parts, axis=1), np.array([lengths(part) for part in parts]).T
        group.layouts[leads, rows, swapped] = whitening, vectors, certainties
        return vectors, certainties

    def _fit_whitening(self, codes: Codes, recorder: Recorder | None, lead: int) -> Floats | None:
        """A matrix that damps what the people with these leads and this recorder have in common.

        It damps their mean and does not subtract it. Subtracting would hand everyone who is unlike them, such
        as another sensor's users or the strangers among one person's copies, the same offset, and make them
        match.
        """
        if self._people is None or recorder is None:
            return None
        peers = [
            group.vectors[lead]
            for group in self._people.prepared(by_recorder)
            if group.codes == codes
            and group.recorder
            and np.abs(np.subtract(group.recorder, recorder)).max() <= 1
        ]
        if (people := sum(map(len, peers))) < _FEWEST_TO_WHITEN:
            return None
        vectors = np.concatenate(peers)
        units = vectors / lengths(vectors)[:, None]
        mean = units.mean(axis=0)
        moments = units.T @ units / people + (_WEIGHT_OF_MEAN - 1) * np.outer(mean, mean)
        powers, axes = np.linalg.eigh(moments * (people / (people + _HALF_WHITENED)))
        matrix: Floats = axes / np.sqrt(1 + powers / _HALVED_AT) @ axes.T
        return matrix


@lru_cache(maxsize=1024)
def _shared_leads(codes: Codes, ours: Codes, theirs: Codes) -> tuple[Codes, Codes]:
    """The leads that set the score's scale, and the joint network's rows, if both sides have two or more.

    Leads that were enrolled apart were never seen together, so they count for less.
    """
    rows = tuple(row for row in joint_leads(codes) if row in ours and row in theirs)
    if len(rows) < 2:
        return (codes[:1] if len(joint_leads(codes)) >= 2 else codes), ()
    return tuple(code for code in codes if set(joint_leads((code,))) <= set(rows)), rows
