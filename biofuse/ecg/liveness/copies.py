"""Knows an ECG that was built from the beats of an earlier one, in any order and under any rhythm.

Beats that were reordered or retimed each have a twin with the same grain. A single beat that was copied over
and over leaves its own grain as the usual one, where a living heart's averages out.
"""

import math
from typing import NamedTuple

import numpy as np

from biofuse.ecg.judges import judge
from biofuse.ecg.liveness.grain import BANDS_HZ, signs_of_life
from biofuse.ecg.liveness.marks import STEPS, Known
from biofuse.ecg.liveness.repeats import Array, unit_rows
from biofuse.plugin import Features

#: The evidence that twins must give, beyond the log of the number of beats searched.
_TWIN_EVIDENCE = 25.0
#: The evidence for one copied beat that needs no judge.
_COPY_EVIDENCE = 14.0
#: Of a beat's grain, this share of the values is in effect independent.
_FREE_SHARE = 0.6
#: A lasting pattern comes in several beats, so a twin must beat a multiple of the next likest, and chance.
_RIVAL, _CHANCE_EVIDENCE = 1.5, 1.5
#: Cosines below the first are chance, and a series whose squared excesses sum to less has no twins.
_CHANCE_COSINE, _LEAST_PROMISE = 0.35, 0.15
#: Sizes within this ratio differ by chance.
_SAME_SIZE = 1.4
#: Filters and alignment leave these shares of the usual grain and of a beat's own in a true copy.
_LEFT_OF_USUAL, _LEFT_OF_OWN = 0.03, 0.2
#: So many beats are examined, if their cosine reaches this.
_CANDIDATES, _LEAST_COSINE = 6, 0.33
#: What a cell's misfit costs, and what it is expected to be. With less evidence, the judge is not asked.
_MISFIT_COST, _USUAL_MISFIT, _LEAST_EVIDENCE = 0.4, 0.75, -3.0
#: The judge learnt from few samples of many leads, and is too wary of them by up to this.
_LEADS_ALLOWANCE = 3.5
_FEWEST_BEATS, _FEWEST_CELLS = 3, 10
#: Cells of a smaller size were left out of the grain.
_TINY, _UNSEEN = np.float32(1e-12), 2e-12


class Copy(NamedTuple):
    """That every beat is one beat of a known `series`: the evidence in nats, and the signs for the judge."""

    series: int
    evidence: float
    signs: Array


def copied_from(mark: Features, known: Known, same_leads: bool) -> int | None:
    """The index of the mark that gave the beats of any of `mark`'s leads."""
    leads = len(mark["_grain"])
    searched = math.log(len(known.times) * len(known.grain) * (1 if same_leads else leads))
    for ours in [slice(None)] if same_leads else [slice(lead, lead + 1) for lead in range(leads)]:
        weight, series = twin_evidence(mark["_grain"][ours], mark["_grain_size"][ours], known)
        if weight > _TWIN_EVIDENCE + searched:
            return known.owners[series]
    found = signs_of_copying(mark, known, same_leads)
    # Trying every lead against every other gives chance more room.
    room = 0 if same_leads else math.log(leads * len(known.grain)) / 2
    bar = -_LEADS_ALLOWANCE * (1 - leads**-0.5) if same_leads else room
    if found and (found.evidence > _COPY_EVIDENCE + room or judge("copy", found.signs) > bar):
        return known.owners[found.series]
    return None


def twin_evidence(grain: Array, size: Array, known: Known) -> tuple[float, int]:
    """That some of these beats are those of one known series, and which."""
    # Where our beats vary more than theirs, noise may have been added, and the cell says less.
    trust = np.minimum(known.grain_size.max(axis=1, keepdims=True) / size, 1).repeat(2, axis=2)
    ours = unit_rows(grain * trust)
    closest = np.maximum.reduceat(ours @ known.grain_directions.swapaxes(1, 2), known.starts, axis=2)
    promise = (np.maximum(closest - _CHANCE_COSINE, 0) ** 2).sum(axis=1)
    lead, series = divmod(int(promise.argmax()), promise.shape[1])
    if promise[lead, series] < _LEAST_PROMISE or known.counts[series] < 2:
        return 0.0, series
    trust = np.minimum(_SAME_SIZE * known.grain_size[lead, series] / size[lead % len(size)], 1).repeat(2)
    ours, theirs = (
        unit_rows(grain[lead % len(grain)] * trust),
        unit_rows(known.grain[lead, known.beats(series)] * trust),
    )
    powers = (np.sign(ours) * trust) ** 2
    seen = np.sign(theirs).T ** 2
    shared = (powers @ seen) ** 2 / (powers**2 @ seen + _TINY)
    weights = -_FREE_SHARE / 2 * shared * np.log(1.01 - np.maximum(ours @ theirs.T, 0) ** 2)
    ranked, by_twin = np.sort(weights, axis=1), np.zeros(len(theirs))
    np.maximum.at(by_twin, weights.argmax(axis=1), ranked[:, -1] - _RIVAL * ranked[:, -2] - _CHANCE_EVIDENCE)
    return float(by_twin.sum()), series


def signs_of_copying(mark: Features, known: Known, same_leads: bool) -> Copy | None:
    """For the lead that is most like a copy of one known beat. None if no beat comes near."""
    grain, size, count = mark["_grain"], mark["_grain_size"], np.count_nonzero(mark["_usual"])
    # One step from the median towards the mean, which is less noisy.
    step = grain.sum(axis=1, keepdims=True).view(np.complex64) * (size * (3 / grain.shape[1]))
    means = mark["_usual_grain"].view(np.complex64) + step
    if count < _FEWEST_BEATS or (candidates := _candidates(means, size, known, same_leads)) is None:
        return None
    ours, leads, places = candidates
    series = known.ends.searchsorted(places, "right")
    mean, size, squeezed = (
        means[ours, 0],
        size[ours, 0],
        (known.grain[leads, places] / STEPS).view(np.complex64),
    )
    usual, their_size = known.usual_grain[leads, series], known.grain_size[leads, series]
    own, apart = squeezed * their_size / (1.001 - np.abs(squeezed)), mean - usual
    seen = (size > _UNSEEN) & (squeezed != 0)

    # The copied beat's complex held noise too, and every cell is measured against it.
    sizes = np.abs(np.array([apart, mean, own, usual + own]))
    blur = (
        size**2 * (1.6 / count + sizes[1] ** 2)
        + (_LEFT_OF_USUAL * sizes[1]) ** 2
        + (_LEFT_OF_OWN * sizes[2]) ** 2
        + _TINY
    )
    misses = np.abs(apart - own) ** 2 + blur
    # What the misses would be for a chance phase, so a change of heart, however large, gives no evidence.
    # A quiet beat is nearer to any clean mean than its own series' is, so zero serves as a middle too.
    by_chance = np.sqrt(blur + (sizes[:2] - sizes[2:]) ** 2) * np.sqrt(blur + (sizes[:2] + sizes[2:]) ** 2)
    agreement, misfit = np.log(by_chance.min(axis=0) / misses), np.log(misses / blur)
    weights = np.vecdot(agreement - _MISFIT_COST * (misfit - _USUAL_MISFIT), seen)
    best = int(weights.argmax())
    cells = int(np.count_nonzero(seen[best]))
    if weights[best] < _LEAST_EVIDENCE or cells < _FEWEST_CELLS:
        return None

    noisier = np.log((size[best] + _TINY) / their_size[best]).clip(-4, 4)
    by_cell = np.array([agreement[best], misfit[best], np.log1p(sizes[0, best] ** 2 / blur[best]), noisier])
    by_band = (by_cell * seen[best]).reshape(len(by_cell), -1, len(BANDS_HZ)).sum(axis=1) / cells
    ahead, searched = weights[best] - np.sort(weights)[-2:][0], np.log([len(known.times), len(grain)])
    overall = np.arcsinh([weights[best], ahead, cells, *searched])
    life = signs_of_life(mark["_bands"][ours[best], mark["_usual"]].view(np.complex64))
    return Copy(int(series[best]), float(weights[best]), np.concatenate([by_band.ravel(), overall, life]))


def _candidates(
    means: Array, size: Array, known: Known, same_leads: bool
) -> tuple[Array, Array, Array] | None:
    """Our leads, their leads and the places of beats that depart from the usual as the `means` do."""
    if not same_leads:  # every lead against every other
        means, size = means[:, None], size[:, None]
    apart = means - known.usual_grain
    apart *= (size > _UNSEEN) / (np.abs(apart) + known.grain_size + size / 3)
    cosines = np.vecdot(
        unit_rows(apart.view(np.float32)).repeat(known.counts, axis=-2), known.grain_directions
    )
    likely = np.flatnonzero(cosines > _LEAST_COSINE)
    if not len(likely):
        return None
    likely = likely[cosines.take(likely).argsort()[-_CANDIDATES:]]
    *leads, places = np.unravel_index(likely, cosines.shape)
    return leads[0], leads[-1], places
