"""Checks of what the core does with features once they are enrolled."""

from copy import deepcopy

import numpy as np

from biofuse.plugin import Batch, Features
from biofuse.testing.requirements import NOT_OFFERED, agree, difference, require, share_above
from biofuse.testing.specimen import Specimen, check, stored


@check(
    "Keep all that compare(), merge(), rederive(), vector() and quality() need in the returned arrays, under"
    " names without a leading underscore, and nothing about a capture on the instance."
)
def storage(specimen: Specimen) -> None:
    fresh = specimen.features()
    expected, kept = specimen.compare(fresh, fresh), stored(fresh)
    restarted = specimen.anew()
    for probes in (fresh, kept):
        scores = specimen.compare(probes, kept, restarted)
        require(agree(expected, scores), "Scores change once a new instance reads the stored features back.")
    for before, after in zip(fresh, kept, strict=True):
        for method in (restarted.vector, restarted.quality):
            given = (np.array(method(each), np.float64) for each in (before, after))
            require(agree(*given), f"{method.__name__}() changes once the features have been stored.")


@check(
    "Return a list of one or more feature sets that stand for all the captures, and that compare() takes on"
    " either side. Leave merge() out to keep every capture."
)
def merge(specimen: Specimen) -> str | None:
    if not specimen.modality.offers("merge"):
        return NOT_OFFERED
    modality, captures = specimen.modality, stored(specimen.features(everyone=True))
    changed = difference(modality.merge(deepcopy(captures[:2])), modality.merge(deepcopy(captures[:2])))
    require(not changed, f"Merging the same captures twice changed {changed}.")
    genuine, impostor = specimen.same_person()
    for first in range(len(specimen.features())):
        person = np.arange(len(captures)) == first
        for enrolled in (person, person | genuine[first]):
            references = stored(modality.merge([deepcopy(captures[at]) for at in np.flatnonzero(enrolled)]))
            specimen.compare(references, references)
            best = specimen.compare(captures, references).max(axis=1)
            strangers = best[impostor[first] if impostor.any() else ~enrolled]
            require(
                np.isfinite(best[enrolled]).all()
                and (not len(strangers) or best[enrolled].mean() > strangers.min()),
                "Merged references match the captures that they came from no better than any other.",
            )
    return None


@check(
    "Recompute the model's arrays from the stored ones that no model affects, exactly as extract() does, and"
    " return those too, for the next model."
)
def rederive(specimen: Specimen) -> str | None:
    if not specimen.modality.offers("rederive"):
        return NOT_OFFERED
    fresh = specimen.features()
    expected, kept = specimen.compare(fresh, fresh), stored(fresh)
    for times in ("once", "twice"):
        kept = stored(map(specimen.modality.rederive, kept))
        is_same = agree(expected, specimen.compare(fresh, kept))
        require(is_same, f"Scores change when stored features are re-derived {times} under the same model.")
    return None


@check(
    "Return a vector of one length for every capture and merged reference, whose cosine rises with"
    " compare(), or leave vector() out."
)
def vector(specimen: Specimen) -> str | None:
    modality, captures = specimen.modality, specimen.features(everyone=True)
    found = [modality.vector(each) for each in [*captures, *modality.merge(specimen.features()[:1])]]
    vectors = [np.asarray(each, np.float64) for each in found if each is not None]
    if not vectors:
        return NOT_OFFERED
    require(len(vectors) == len(found), "vector() gives None for some features only.")
    lengths = sorted({len(each) for each in vectors})
    require(len(lengths) == 1, f"Vectors have different lengths: {lengths}.")
    rows = np.array(vectors[: len(captures)])
    require(rows.any(axis=1).all(), "A vector is all zeros, and has no cosine.")
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    cosines, scores = (rows @ rows.T).round(9), specimen.scores
    alike = scores > np.median(scores)
    rises = not alike.any() or share_above(cosines[alike], cosines[~alike]) > 0.5
    require(rises, "The pairs that compare() finds most alike have no higher cosines than the rest.")
    return None


@check(
    "Have among() return a new instance whose compare() takes the same features, and leave the one that it"
    " is called on alone. Have sensor() describe merged references as it does captures."
)
def gallery(specimen: Specimen) -> str | None:
    modality, captures = specimen.anew(), stored(specimen.features(everyone=True))
    if not (modality.offers("among") or modality.offers("sensor")):
        return NOT_OFFERED
    references = [modality.merge([each])[0] for each in deepcopy(captures)]
    for people in (references[:1], references):
        specimen.compare(captures, references, modality.among(Batch(people)))
    scores = specimen.compare(captures, captures, modality)
    require(agree(specimen.scores, scores), "among() changed the instance that it was called on.")
    before, after = (modality.sensors(Batch(each)) for each in (captures, references))
    is_one = after.shape == before.shape and np.allclose(before, after, rtol=0, atol=1, equal_nan=True)
    require(is_one, "sensor() takes a merged reference for another sensor's than its capture.")
    return None


@check("Return a number from 0, barely usable, to 1 for every capture, or leave quality() out.")
def quality(specimen: Specimen) -> str | None:
    lacking = [specimen.modality.quality(each) is None for each in specimen.features(everyone=True)]
    require(all(lacking) or not any(lacking), "quality() gives None for some captures only.")
    return NOT_OFFERED if all(lacking) else None


@check(
    "Have learn() return named arrays, or None when the people are too few. Have adapted() return a new"
    " instance with a model_id of its own, whose rederive() applies them."
)
def learning(specimen: Specimen) -> str | None:
    if not specimen.modality.offers("learn"):
        return NOT_OFFERED
    modality = specimen.anew()
    visits: list[list[list[Features]]] = [[[each] for each in stored(own)] for own in specimen.people()]
    model_id, learnt = modality.plugin.model_id, modality.learn(visits)
    if learnt is None:
        return "passed, though learn() found these people too few to learn from"
    adapted = modality.adapted(stored([learnt])[0], None)
    require(modality.plugin.model_id == model_id, "adapted() changed the instance that it was called on.")
    require(adapted.plugin.model_id != model_id, "adapted() keeps the model_id, so nothing is re-derived.")
    fresh = [adapted.extract(sample) for sample in specimen.samples()]
    earlier = [adapted.rederive(each) for each in stored(specimen.features())]
    is_same = agree(specimen.compare(fresh, fresh, adapted), specimen.compare(fresh, earlier, adapted))
    require(is_same, "After adapted(), people enrolled before it score differently from those since.")
    return None
