"""Fingerprint accuracy and speed, beside nbis-py."""

from functools import cache, partial

import cv2
import numpy as np

from benchmarks.false_matches import shared_damage
from benchmarks.measuring import count, in_turns, percent
from biofuse.evaluation import Curve, measure_matrix
from biofuse.plugin import Batch
from biofuse.plugin.discovery import Modalities
from biofuse_fingerprint import Minutiae
from biofuse_fingerprint.photos import is_photo
from training.damage.fingerprint import TINTS, colour_photo, tinted
from training.data import rows_of

OURS = Modalities()["fingerprint"]


@cache
def listed():
    """Each print's file and finger, and whether it enrols."""
    rows = rows_of("fingerprint", "fingerprint")
    fingers = np.array([row.subject for row in rows])
    enrols = np.array([row.role == "enroll" for row in rows])
    return [row.sources["fingerprint"] for row in rows], fingers, enrols


false_matches = partial(shared_damage, "fingerprint", "fingerprint")


def extract(source):
    return OURS.extract(OURS.load(source))


def compare(probes, references):
    return OURS.compare(Batch(probes), Batch(references))


def peer_extract(source):
    return _nbis().extract_minutiae(source.path.read_bytes())


def peer_compare(probes, references):
    return np.array([[probe.compare(other) for other in references] for probe in probes], float)


@cache
def _nbis():
    import nbis

    settings = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": False, "ppi": None}
    return nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0.0, **settings))


@cache
def prints(extractor):
    return np.array(list(map(extractor, listed()[0])))


def accuracy():
    sources, fingers, enrols = listed()
    truth = np.array([fingers[enrols].tolist().index(finger) for finger in fingers[~enrols]])
    sensors = np.array([source.path.parent.name for source in sources])
    templates = np.array([OURS.extract(Minutiae(each["minutiae"])) for each in prints(extract)])
    yield "Prints", "EER", "EER on the worst sensor", "Rank 1", "Rejected", "Impostors"
    for name, found, score in (
        ("Pictures", prints(extract), compare),
        ("Templates", templates, compare),
        ("nbis-py", prints(peer_extract), peer_compare),
    ):
        scores, worst = score(found[~enrols], found[enrols]), 0
        for sensor in set(sensors):
            rows, columns = sensors[~enrols] == sensor, sensors[enrols] == sensor
            own = Curve.of_matrix(scores[np.ix_(rows, columns)], truth[rows] - columns.argmax())
            worst = max(worst, own.eer)
        figures = measure_matrix(scores, truth, threshold=OURS.calibration.thresholds[1e-3])
        errors = percent(figures.gfrr_at_threshold.value), percent(figures.fmr_at_threshold.value, 2)
        shares = figures.eer.value, worst, figures.rank["1"].value
        yield name, *map(percent, shares), *(errors if score is compare else "--")


def photos():
    rng, images = np.random.default_rng(1), [OURS.load(source) for source in listed()[0][1::4]]
    yield "Made-up pictures", "Refused as a photo"
    yield "Colour photos", count(is_photo(colour_photo(each, rng).pixels) for each in images)
    yield "Tinted prints", count(is_photo(tinted(each, tint).pixels) for each in images for tint in TINTS)


def speed():
    sources, _, enrols = listed()
    cv2.setNumThreads(1)
    ours, theirs, probes = prints(extract), prints(peer_extract), np.flatnonzero(~enrols)[::5]
    references = Batch(ours[enrols])
    yield "ms", "biofuse", "nbis-py"
    yield "Reading and extraction", *(f"{each:.1f}" for each in in_turns(sources[::5], extract, peer_extract))
    both = (
        lambda at: OURS.compare(Batch([ours[at]]), references),
        lambda at: peer_compare([theirs[at]], theirs[enrols]),
    )
    yield "One print against 60", *(f"{each:.1f}" for each in in_turns(probes, *both))
