"""Compares every record with every other, in blocks, and decides which are one person's or are misfiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
from scipy.sparse import coo_array, csgraph, csr_array, eye_array, hstack, triu, vstack

from biofuse.engine.decision import Policy
from biofuse.errors import InputError, NotCalibratedError
from biofuse.evaluation.protocol.study import Extracted
from biofuse.evaluation.protocol.workers import Workers
from biofuse.plugin import Batch
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.cohort import Cohort, Member, cohort_size, lot_of
from biofuse.scoring.evidence import rate_of, rate_of_score
from biofuse.scoring.matcher import Matcher
from biofuse.scoring.trials import Array, Capture, match

#: Strangers far outnumber true pairs between these false-match rates, so their count tests the calibration.
CHECKED_RATES = (1e-3, 1e-2)
#: A matcher may lay its columns out anew for each kind of probe, such as each set of leads.
_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 64, 4000
#: Each record keeps about so many strangers at most, so that memory grows only as the batch does.
_STRANGERS_KEPT = 30
_MOST_ALIKE = 5_000_000
#: The chance, on the worst sensor known, that a stranger is left out of the cohort for matching one of it.
_MISTAKEN_FOR_A_MEMBER = 0.5
#: However few of a batch's strangers reach the checked rates, the far tail may hold look-alikes.
_LEAST_SHARE = 0.25
#: Two records fit badly below this score, which one stranger in a hundred reaches.
_BAD_FIT = 20
#: One fits another subject well if a stranger would match any record of the batch so closely at this rate.
_GOOD_FIT = 0.2


@dataclass(frozen=True, repr=False)
class Likeness:
    """The `pairs` that may be one person's, the earlier record first, and each record's best `own` score.

    That is NaN if its subject has no other record. The counts are of the pairs that could be compared, those
    of them within one subject, and those that scored between the `CHECKED_RATES`.
    """

    pairs: coo_array
    own: Array
    compared: float
    compared_within: float
    checked: float


def likeness(
    records: Sequence[Extracted], subjects: Array, policy: Policy, workers: Workers, rate: float
) -> Likeness:
    """`subjects` numbers each record's. No pair is kept whose false-match rate is above `rate`."""
    captures = [each.attempt.captures for each in records]
    cohorts = {name: _cohort(workers[name], records) for name in sorted(set().union(*captures))}
    blocks = [(at, captures[at : at + _ROWS_AT_ONCE]) for at in range(0, len(captures), _ROWS_AT_ONCE)]
    parts, alike = [], 0
    for start in range(0, len(captures), _COLUMNS_AT_ONCE):
        columns = slice(start, start + _COLUMNS_AT_ONCE)
        matchers = {name: _matcher(cohort, captures[columns]) for name, cohort in cohorts.items()}
        work = partial(_score_block, matchers, columns, subjects, policy, rate)
        kept, own, counts = zip(*workers.score(work, blocks), strict=True)
        parts.append((vstack(kept), np.concatenate(own), np.sum(counts, axis=0) / 2))
        if (alike := alike + parts[-1][0].nnz / 2) > _MOST_ALIKE + _STRANGERS_KEPT * len(captures):
            raise InputError(f"Over {_MOST_ALIKE:,} pairs are alike. Link fewer records of each person.")
    kept, own, counts = zip(*parts, strict=True)
    scores = hstack(kept, format="csr")
    # Each pair was scored both ways. The lower counts, so the order of the rows does not.
    both_ways = triu(scores.minimum(scores.T), format="coo")
    return Likeness(both_ways, np.fmax.reduce(own), *np.sum(counts, axis=0))


def _cohort(modality: CheckedModality, records: Sequence[Extracted]) -> Cohort:
    """One record of each person, or their own records would make them look ordinary."""
    # Drawn by their content, so that the order of the rows does not count.
    lots = {
        each.contents.get(modality.name) or lot_of(each.row.line): capture.features
        for each in records
        if (capture := each.attempt.captures.get(modality.name))
    }
    members = [Member.of(modality, [lots[lot]]) for lot in sorted(lots)[: cohort_size(modality)]]
    if modality.calibration is not None:
        drawn, kept = Batch(member.reference for member in members), np.ones(len(members), dtype=bool)
        rates = rate_of(modality.calibration.evidence(modality.compare(drawn, drawn)))
        for at, own in enumerate(rates):
            kept[at] = not (kept[:at] & (own[:at] * len(members) <= _MISTAKEN_FOR_A_MEMBER)).any()
        members = list(compress(members, kept))
    return Cohort(modality, members)


def _matcher(cohort: Cohort, records: Sequence[Mapping[str, Capture]]) -> Matcher:
    captures = [each.get(cohort.modality.name) for each in records]
    matcher = Matcher(cohort, [cohort.modality.merge([each.features]) if each else [] for each in captures])
    # A matcher lays its gallery out at the first probe, which every worker would otherwise do again.
    match(matcher, [next(filter(None, captures), None)])
    return matcher


def _score_block(
    matchers: Mapping[str, Matcher],
    columns: slice,
    subjects: Array,
    policy: Policy,
    rate: float,
    block: tuple[int, Sequence[Mapping[str, Capture]]],
) -> tuple[csr_array, Array, list[int]]:
    start, captures = block
    trials = {name: match(matchers[name], [each.get(name) for each in captures]) for name in matchers}
    decided = policy.decide(trials)
    if decided.obstacle:
        raise NotCalibratedError(decided.obstacle)
    scores, rows = decided.score, np.arange(start, start + len(captures))
    scores[rows[:, None] == np.arange(len(subjects))[columns]] = np.nan
    rates, within = rate_of_score(scores), subjects[rows, None] == subjects[columns]
    kept = rates <= np.where(within, rate, min(rate, _STRANGERS_KEPT / len(subjects)))
    counted = rates >= 0, (rates >= 0) & within, (rates > CHECKED_RATES[0]) & (rates <= CHECKED_RATES[1])
    own = np.fmax.reduce(scores, axis=1, where=within, initial=np.nan)
    return csr_array(np.where(kept, scores, 0)), own, [int(each.sum()) for each in counted]


def same_person(alike: Likeness, subjects: Array, fdr: float) -> coo_array:
    """The discoveries, and the other pairs inside the groups that those join, unless they fit badly.

    Pairs within a subject and across subjects are tested apart. Otherwise all the false discoveries that the
    many expected pairs allow would fall among the few that someone acts on.
    """
    pairs, share = alike.pairs, _share_of_calibrated(alike)
    within = subjects[pairs.row] == subjects[pairs.col]
    joins = np.zeros(pairs.nnz, dtype=bool)
    for family, tests in ((within, alike.compared_within), (~within, alike.compared - alike.compared_within)):
        joins |= family & (pairs.data >= _threshold(_only(pairs, family), tests * share, fdr))
    groups = _groups(_only(pairs, joins))
    return _only(pairs, joins | (groups[pairs.row] == groups[pairs.col]) & (pairs.data >= _BAD_FIT))


def misfiled(alike: Likeness, listed: coo_array, subjects: Array, named: Array, first: Array) -> coo_array:
    """A row for each misfiled record, with its score against its best match under another subject.

    `listed` holds the pairs of one person, `named` the records with a subject, and `first` each subject's
    earliest record.
    """
    both = (alike.pairs + alike.pairs.T).tocoo()
    fits = rate_of_score(both.data) * len(subjects) * _share_of_calibrated(alike) <= _GOOD_FIT
    fits &= (alike.own[both.row] < _BAD_FIT) & named[both.col] & (subjects[both.row] != subjects[both.col])
    best_first = np.flatnonzero(fits)[np.argsort(-both.data[fits], kind="stable")]
    suspects = _only(both, best_first[np.unique(both.row[best_first], return_index=True)[1]])
    # Two swapped records cast the same doubt on their true partners, who fit the wrong subject through them.
    # So each person gets the subject that leaves most records where they are, and then most earliest ones.
    people, size = _groups(listed + suspects), len(subjects)
    staying = coo_array(((1 + first / size)[named], (people[named], subjects[named])), shape=both.shape)
    choices = hstack([staying, eye_array(size) / size**3], format="csr")  # or no subject at all
    homes = csgraph.min_weight_full_bipartite_matching(choices, maximize=True)[1]
    return _only(suspects, homes[people[suspects.row]] == subjects[suspects.col])


def _share_of_calibrated(alike: Likeness) -> float:
    """A calibration is for the worst sensor known. The batch shows what share of its rates holds here."""
    expected = alike.compared * (CHECKED_RATES[1] - CHECKED_RATES[0])
    return float(np.clip((alike.checked + ERRORS_TO_SHOW_A_RATE) / max(expected, 1), _LEAST_SHARE, 1))


def _threshold(pairs: coo_array, tests: float, fdr: float) -> float:
    """Benjamini and Hochberg's, counting only the pairs that join two groups.

    Counted in full, one person's hundred records would be 4,950 discoveries, and excuse a hundred false ones.
    """
    scores = -np.sort(csgraph.minimum_spanning_tree(-pairs).data)
    passed = rate_of_score(scores) * tests <= fdr * np.arange(1, len(scores) + 1)
    return float(scores[passed].min(initial=np.inf))


def _groups(pairs: coo_array) -> Array:
    return np.asarray(csgraph.connected_components(pairs, directed=False)[1])


def _only(pairs: coo_array, chosen: Array) -> coo_array:
    return coo_array((pairs.data[chosen], (pairs.row[chosen], pairs.col[chosen])), shape=pairs.shape)
