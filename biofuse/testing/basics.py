"""Checks of what every plugin does: load, extract and compare."""

import numpy as np

from biofuse.plugin import Batch
from biofuse.samples import Image, Signal
from biofuse.scoring.evidence import evidence_of
from biofuse.testing import requirements
from biofuse.testing.requirements import NOT_OFFERED, agree, arrays_of, difference, require, share_above
from biofuse.testing.specimen import Specimen, check, stored

#: A sample with fewer values may be a template already.
_RECORDING_VALUES = 1000
#: A few samples cannot measure a rate. They can show a calibration on the wrong scale.
_STRICT_RATE, _LAX_RATE = 1e-3, 0.1


@check(
    "Subclass biofuse.plugin.Modality, give every constructor argument a default, and derive model_id from"
    " the model alone."
)
def declaration(specimen: Specimen) -> None:
    is_same = specimen.modality.plugin.model_id == specimen.anew().plugin.model_id
    require(is_same, "model_id differs between two instances, so features are re-derived at every start.")


@check(
    "Return a dict of numeric NumPy arrays that describe the capture. Give an array a name that starts with"
    " an underscore only if it must not be stored, as the recording itself must not."
)
def features(specimen: Specimen) -> str | None:
    for sample, kept in zip(specimen.samples(), stored(specimen.features()), strict=True):
        require(kept, "Every array's name starts with an underscore, so nothing would be stored.")
        if isinstance(sample, Signal | Image) and (raw := arrays_of(sample)[0]).size >= _RECORDING_VALUES:
            for name, array in kept.items():
                copied = agree(raw.ravel().astype(np.float64), array.ravel())
                require(not copied, f"The array {name!r} is the raw recording, and would be stored.")
    return f"passed, without the unusable samples {specimen.refused}" if specimen.refused else None


@check(
    "Return an array with a row for each probe and a column for each reference, also when there is only"
    " one: avoid squeeze(). Mark a pair that cannot be compared with minus infinity, never NaN."
)
def shapes(specimen: Specimen) -> None:
    captures = specimen.features()
    one, another = captures[:1], captures[1:2]
    for probes, references in [(one, another), (one, captures), (captures, one)]:
        specimen.compare(probes, references)
    require(np.isfinite(specimen.scores.diagonal()).all(), "A capture cannot be compared with itself.")


@check("Seed any random generator inside the call, and keep no state from one call to the next.")
def determinism(specimen: Specimen) -> None:
    first = specimen.features()
    for modality in (specimen.modality, specimen.anew()):
        again = [modality.extract(sample) for sample in reversed(specimen.samples())][::-1]
        changed = difference(first, again)
        require(not changed, f"Extracting one sample twice changed {changed}.")
    once, again_scored = specimen.compare(first, first), specimen.compare(first, first)
    require(agree(once, again_scored), "Comparing the same features twice gave different scores.")


@check(
    "Score each pair from its two feature sets alone, with probes in rows. Do not normalise, pad or rank"
    " across a batch: the core normalises against the gallery."
)
def pair_independence(specimen: Specimen) -> None:
    captures, scores = specimen.features(everyone=True), specimen.scores
    last = len(captures) - 1
    pairs = [([0], [last]), ([last], [0]), ([1], [1])]
    for rows, columns in [*pairs, ([last, 0], [1, 1, 0]), ([1, 0], [last, 0])]:
        apart = specimen.compare([captures[row] for row in rows], [captures[column] for column in columns])
        is_same = agree(apart, scores[np.ix_(rows, columns)], among=scores)
        require(is_same, "A pair's score changes with the other captures in the batch, or with their order.")
    # The core lays the references out once, and scores every later probe against that batch.
    references = Batch(specimen.features(everyone=True))
    for row in (0, last):
        reused = specimen.modality.compare(Batch([captures[row]]), references)
        require(agree(scores[row], reused[0], among=scores), "Scores change when a batch is used again.")


@check(
    "Higher must mean more alike: negate a distance. If it does, check whose the samples are, and give a weak"
    " trait more people."
)
def score_direction(specimen: Specimen) -> str | None:
    scores = specimen.scores
    own, others = scores.diagonal(), scores[~np.eye(len(scores), dtype=bool)]
    require(share_above(own, others) > 0.5, "Captures match themselves no better than they match others.")
    genuine, impostor = specimen.same_person()
    if not (genuine.any() and impostor.any()):
        return "passed, on each capture against itself only: group the samples by person to check more"
    is_higher = share_above(scores[genuine], scores[impostor]) > 0.5
    require(is_higher, "One person's captures score no higher against each other than against others'.")
    return None


@check("Build it from the scores that compare() gives different people: Calibration.from_impostors(scores).")
def calibration(specimen: Specimen) -> str | None:
    if specimen.modality.calibration is None:
        return NOT_OFFERED
    evidence = specimen.modality.calibration.evidence(specimen.scores)
    is_met = evidence.diagonal().max() >= evidence_of(_LAX_RATE)
    require(is_met, f"Even against itself, no capture reaches a false-match rate of {_LAX_RATE:g}.")
    _, impostor = specimen.same_person()
    if not impostor.any():
        raise requirements.UntestableError("it needs samples of two or more people, grouped by person")
    passing = (evidence[impostor] >= evidence_of(_STRICT_RATE)).mean()
    require(passing <= 0.5, f"Most pairs of different people reach a false-match rate of {_STRICT_RATE:g}.")
    return None
