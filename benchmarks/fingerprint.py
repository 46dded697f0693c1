"""Fingerprints beside nbis-py: `python -m benchmarks.fingerprint [--neural]`."""

import sys
import time

import cv2
import nbis
import numpy as np
from threadpoolctl import threadpool_limits

from biofuse.evaluation import Curve, measure_matrix
from biofuse.plugin import Batch
from biofuse_fingerprint import Fingerprint
from training.fingerprint.trials import extract_all, manifest, score_all


def timed(work, count):
    """The result, and CPU milliseconds for each of `count` items."""
    start = time.process_time()
    return work(), 1000 * (time.process_time() - start) / count


def report(name, scores, probes, references, note=""):
    genuine = probes.subject.to_numpy()[:, None] == references.subject.to_numpy()
    blocks = [
        np.ix_(probes.sensor == sensor, references.sensor == sensor) for sensor in probes.sensor.unique()
    ]
    within = np.array([100 * Curve.of_matrix(scores[at], genuine[at].argmax(axis=1)).eer for at in blocks])
    figures = measure_matrix(scores, genuine.argmax(axis=1))
    print(
        f"{name}: EER {figures.eer}, within sensors {within.mean():.2f}% "
        f"{within.round(1)}, rank {figures.rank} {note}",
        flush=True,
    )


def measure(name, plugin, probes, references):
    enrolled = extract_all(plugin, references)

    found, extracting = timed(lambda: extract_all(plugin, probes), len(probes))
    scores, comparing = timed(lambda: score_all(plugin, found, enrolled), len(probes) * len(references))
    genuine = probes.subject.to_numpy()[:, None] == references.subject.to_numpy()
    pairs = [
        (a, enrolled[own])
        for a, own in zip(found, genuine.argmax(axis=1), strict=True)
        if a and enrolled[own]
    ]
    _, single = timed(lambda: [plugin.compare(Batch([a]), Batch([b])) for a, b in pairs], len(pairs))
    refused = [np.mean(scores[genuine] < plugin.calibration.thresholds[rate]) for rate in (1e-2, 1e-3)]
    note = (
        f"\n  extract {extracting:.1f} ms, compare {comparing:.3f} ms, one genuine pair alone {single:.2f} ms"
    )
    report(
        name, scores, probes, references, f"{note}, FNMR {refused[0]:.1%} at 1e-2, {refused[1]:.1%} at 1e-3"
    )
    vectors = [[plugin.vector(one or enrolled[0]) * bool(one) for one in side] for side in (found, enrolled)]
    report("  vector", np.inner(*vectors), probes, references)
    return found


def measure_nbis(probes, references):
    settings = nbis.NbisExtractorSettings(
        min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    extractor = nbis.new_nbis_extractor(settings)
    enrolled = [extractor.extract_minutiae(path.read_bytes()) for path in references.path]
    found, extracting = timed(
        lambda: [extractor.extract_minutiae(p.read_bytes()) for p in probes.path], len(probes)
    )
    scores, comparing = timed(
        lambda: [[a.compare(b) for b in enrolled] for a in found], len(found) * len(enrolled)
    )
    own = {subject: enrolled[index] for index, subject in enumerate(references.subject)}
    _, single = timed(
        lambda: [a.compare(own[b]) for a, b in zip(found, probes.subject, strict=True)], len(found)
    )
    note = (
        f"\n  extract {extracting:.1f} ms, compare {comparing:.3f} ms, one genuine pair alone {single:.2f} ms"
    )
    report("nbis-py", np.array(scores, float), probes, references, note)


def main():
    cv2.setNumThreads(1)
    rows = manifest()
    probes, references = rows[rows.role == "probe"], rows[rows.role == "enroll"]
    with threadpool_limits(1):
        measure("biofuse", Fingerprint(), probes, references)
        measure_nbis(probes, references)
        if "--neural" in sys.argv:
            measure("biofuse with LEADER", Fingerprint(neural=True), probes, references)


if __name__ == "__main__":
    main()
