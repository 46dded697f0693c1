"""The figures of docs/figures/fingerprint.md: `python -m benchmarks.fingerprint [PART ...]`.

The parts are accuracy, speed, search and replay, which run by default, and neural.
"""

import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.ecg_sets import print_table
from biofuse import Config, Image, Verifier
from biofuse.evaluation import Curve, measure_matrix
from biofuse.plugin import Batch, register
from biofuse_fingerprint import Fingerprint, Minutiae
from biofuse_fingerprint.descriptors import derive
from biofuse_fingerprint.extraction import canvas
from biofuse_fingerprint.geometry import CELL, COS, DIRECTION, SIN, TRUST, X, Y
from training.fingerprint import alterations
from training.fingerprint.trials import extract_all, impostor_scores, manifest, pictures, score_all

PLUGIN = Fingerprint()
THRESHOLD = PLUGIN.calibration.thresholds[1e-3]
IMPRESSIONS, OTHERS = 8, 10_000
#: The manifest lists each finger's impressions together, and the first enrols.
FINGER = np.arange(len(manifest())) // IMPRESSIONS
ENROLS = (manifest().role == "enroll").to_numpy()


@cache
def prints():
    return np.array(extract_all(PLUGIN, pictures()))


@cache
def nbis_extractor():
    import nbis

    settings = nbis.NbisExtractorSettings(
        min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    return nbis.new_nbis_extractor(settings)


def nbis_prints(paths):
    return np.array([nbis_extractor().extract_minutiae(path.read_bytes()) for path in paths])


def nbis_scores(probes, references):
    return np.array([[probe.compare(other) for other in references] for probe in probes], float)


def accuracy_row(name, scores, threshold=None):
    truth, sensors = FINGER[~ENROLS], manifest().sensor.to_numpy()
    within = []
    for sensor in np.unique(sensors):
        rows, columns = sensors[~ENROLS] == sensor, sensors[ENROLS] == sensor
        within.append(Curve.of_matrix(scores[np.ix_(rows, columns)], truth[rows] - columns.argmax()).eer)
    figures = measure_matrix(scores, truth, threshold=threshold)
    at_default = figures.gfrr_at_threshold, figures.fmr_at_threshold
    shares = [figures.eer.value, np.mean(within), max(within), figures.rank["1"].value]
    return [name, *(f"{share:.2%}" for share in shares), *(f"{r.value:.2%}" if r else "" for r in at_default)]


def accuracy():
    found, peer = prints(), nbis_prints(manifest().path)
    templates = np.array(extract_all(PLUGIN, [Minutiae(each["minutiae"]) for each in found]))
    rows = [
        accuracy_row("Pictures", score_all(PLUGIN, found[~ENROLS], found[ENROLS]), THRESHOLD),
        accuracy_row("Templates", score_all(PLUGIN, templates[~ENROLS], templates[ENROLS]), THRESHOLD),
        accuracy_row("nbis-py", nbis_scores(peer[~ENROLS], peer[ENROLS])),
    ]
    header = ["", "EER", "Within sensors", "Worst sensor", "Rank-1", "Genuine rejected", "Impostors accepted"]
    print_table("Accuracy", header, rows)


def neural():
    """The network is slow, so this takes two impressions of each finger."""
    chosen, rows = np.flatnonzero(np.arange(len(FINGER)) % IMPRESSIONS < 2), []
    for name, plugin in (("Default", PLUGIN), ("LEADER", Fingerprint(neural=True))):
        found, spent = timed(extract_all, plugin, [pictures()[at] for at in chosen])
        genuine = score_all(plugin, found[1::2], found[::2]).diagonal()
        curve = Curve(genuine, impostor_scores(plugin, found, FINGER[chosen]))
        (loose, strict), (_, missed) = curve.at([plugin.calibration.thresholds[1e-2], THRESHOLD])
        rows.append([name, f"{missed:.1%}", f"{loose:.2%}", f"{strict:.2%}", f"{spent / len(found):.0f} ms"])
    print_table("LEADER", ["", "Genuine rejected", "Accepted at 1%", "Accepted at 0.1%", "Extraction"], rows)


def timed(work, *arguments):
    """The result, and the processor's milliseconds."""
    start = time.process_time()
    return work(*arguments), 1000 * (time.process_time() - start)


FIRST_CALL = """
import sys, time
from biofuse import Verifier
with Verifier() as verifier:
    verifier.enroll("alice", fingerprint=sys.argv[1])
    assert verifier.verify("alice", fingerprint=sys.argv[2]).accepted
print(time.process_time())
"""


def speed():
    """The two take turns on each print, so that both meet the same load."""
    references = Batch(prints()[ENROLS])
    peers, spent = nbis_prints(manifest().path[ENROLS]), []
    for at in np.flatnonzero(~ENROLS)[::5]:
        path, dpi, own = manifest().path[at], manifest().dpi[at], slice(FINGER[at], FINGER[at] + 1)
        ours, extracting = timed(lambda: PLUGIN.extract(PLUGIN.read(path, dpi=dpi)))  # noqa: B023
        theirs, peer_extracting = timed(nbis_prints, [path])
        comparing = timed(PLUGIN.compare, Batch([ours]), references)[1] / len(peers)
        peer_comparing = timed(nbis_scores, theirs, peers)[1] / len(peers)
        alone = timed(PLUGIN.compare, Batch([ours]), Batch(references[own]))[1]
        peer_alone = timed(nbis_scores, theirs, peers[own])[1]
        spent.append([(extracting, peer_extracting), (comparing, peer_comparing), (alone, peer_alone)])
    names = ["Reading and extraction", "One comparison among 60", "One genuine pair alone"]
    rows = [
        [name, f"{ours:.2f} ms", f"{peer:.2f} ms", f"{peer / ours:.1f}"]
        for name, (ours, peer) in zip(names, np.mean(spent, axis=0), strict=True)
    ]
    command = [sys.executable, "-c", FIRST_CALL, *manifest().path[:2]]
    first = float(subprocess.run(command, check=True, capture_output=True).stdout)
    rows.append(["A new process imports, enrols and verifies", f"{first:.1f} s", "", ""])
    print_table("Speed", ["", "biofuse", "nbis-py", "Times as fast"], rows)


@dataclass(frozen=True)
class Generated:
    """A made-up finger: the mirror image of a real print's ridge flow, with new minutiae drawn along it."""

    seed: int


class WithGenerated(Fingerprint):
    sample_types = (Image, Generated)

    def extract(self, sample):
        if isinstance(sample, Image):
            return super().extract(sample)
        random, real = np.random.default_rng(sample.seed), prints()[sample.seed % len(prints())]
        field, minutiae = real["field"][:, ::-1].astype(np.float64), real["minutiae"].copy()
        field[..., SIN] *= -1
        trust = field[..., TRUST]
        cells = np.unravel_index(
            random.choice(trust.size, len(minutiae), p=trust.ravel() / trust.sum()), trust.shape
        )
        minutiae[:, [Y, X]] = CELL * (np.transpose(cells) + random.random((len(minutiae), 2)))
        orientation = np.arctan2(field[cells][:, SIN], field[cells][:, COS]) / 2
        minutiae[:, DIRECTION] = orientation + np.pi * random.integers(0, 2, len(minutiae))
        return derive(minutiae, field)


def search():
    register("finger", WithGenerated)
    config = Config(gallery={"find_duplicates": False}, lockout={"enabled": False})
    names, probes, rows = manifest().subject, np.flatnonzero(~ENROLS), []
    for others in (0, OTHERS):
        with Verifier(config=config) as verifier:
            for seed in range(others):
                verifier.enroll(f"generated {seed}", finger=Generated(seed))
            # Half of the fingers first search as strangers, before they enrol.
            for at in np.flatnonzero(ENROLS)[::2]:
                verifier.enroll(names[at], finger=pictures()[at])
            strangers = [at for at in probes if FINGER[at] % 2]
            mistaken = sum(verifier.identify(finger=pictures()[at]).accepted for at in strangers)
            for at in np.flatnonzero(ENROLS)[1::2]:
                verifier.enroll(names[at], finger=pictures()[at])
            found = [timed(lambda at: verifier.identify(finger=pictures()[at]), at) for at in probes]
        named = np.array([result.subject if result.accepted else "" for result, _ in found])
        right = named == names[probes].to_numpy()
        wrong, typical = ((named != "") & ~right).sum(), np.median([spent for _, spent in found])
        rows.append(
            [others, f"{right.mean():.1%}", wrong, f"{mistaken} of {len(strangers)}", f"{typical:.0f} ms"]
        )
    print_table(
        "identify", ["Generated others", "Named", "Named wrongly", "Strangers named", "One search"], rows
    )


def replay():
    def three_at_once(pixels, random):
        for at in np.sort(random.choice(len(alterations.RIGID), 3, replace=False)):
            pixels = alterations.RIGID[at](pixels, random)
        return pixels

    def template_of_a_turned_copy(pixels, random):
        return alterations.as_template(alterations.turned(pixels, random), random)

    def offered(way):
        def altered(picture, random):
            sample = way(canvas(picture.pixels, picture.dpi), random)
            return sample if isinstance(sample, Minutiae) else Image(sample, 500)

        return extract_all(PLUGIN, [pictures()[at] for at in np.flatnonzero(ENROLS)], altered)

    marks = np.array([PLUGIN.mark(each) for each in prints()]).reshape(-1, IMPRESSIONS)
    rows = []
    for way in (
        *alterations.RIGID,
        alterations.bent,
        three_at_once,
        alterations.as_template,
        template_of_a_turned_copy,
    ):
        caught = [
            PLUGIN.repeats(PLUGIN.mark(copy), Batch(own)).any()
            for copy, known, own in zip(offered(way), prints()[ENROLS], marks, strict=True)
            if copy and PLUGIN.compare(Batch([copy]), Batch([known])).item() >= THRESHOLD
        ]
        rows.append([way.__name__.replace("_", " ").capitalize(), len(caught), sum(caught)])
    templates = np.array([PLUGIN.mark({"minutiae": each["minutiae"]}) for each in prints()])
    for name, known in (("pictures", marks), ("templates", templates.reshape(marks.shape))):
        pairs = np.concatenate(
            [PLUGIN.repeats(own[at], Batch(own[:at])) for own in known for at in range(1, IMPRESSIONS)]
        )
        rows.append([f"Two real touches, as {name}", len(pairs), pairs.sum()])
    print_table("Replay", ["Offered", "Tried", "Called a replay"], rows)


def main():
    cv2.setNumThreads(1)
    parts = {part.__name__: part for part in (accuracy, speed, search, replay, neural)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or ["accuracy", "speed", "search", "replay"]:
            parts[name]()


if __name__ == "__main__":
    main()
