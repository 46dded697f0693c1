"""What the voice and heart-sound benchmarks share: error rates as `biofuse eval` gives them, and replays."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from benchmarks.ecg_sets import data_folder, print_table
from benchmarks.false_matches import Site, extracted
from biofuse.engine.acquisition import lasting
from biofuse.evaluation import Figures, evaluate, measure_matrix
from biofuse.plugin import Batch
from biofuse.plugin.checked import CheckedModality
from biofuse.scoring.evidence import score_of
from biofuse.scoring.matcher import matcher_of
from training.voice.replays import REPLAYS
from training.voice.samples import extract_all

DEFAULT_RATE, DEFAULT_SCORE = 1e-3, 30
ACCURACY = ["EER", "Rank 1", "Genuine rejected", "Impostors accepted"]


def evaluated(manifest: str, name: str) -> Figures:
    return evaluate(data_folder() / f"{manifest}.csv", modalities=[name]).systems[name]


def measured(modality: CheckedModality, enrolled: Site, probed: Site, offered: Site) -> Figures:
    """For features that no manifest describes. The probes of `offered` that `probed` lacks were unusable."""
    names = list(enrolled.enrolments)
    found = matcher_of(modality, list(enrolled.enrolments.values())).score(
        [each for _, each in probed.probes]
    )
    owners = [name for name, _ in probed.probes]
    unusable = [name for name, _ in offered.probes]
    for name in owners:
        unusable.remove(name)
    scores = np.vstack([score_of(found.evidence), np.full((len(unusable), len(names)), np.nan)])
    truth = [names.index(name) if name in names else -1 for name in owners + unusable]
    return measure_matrix(scores, truth, threshold=DEFAULT_SCORE)


def cells(figures: Figures) -> list[str]:
    shares = figures.eer, figures.rank["1"], figures.gfrr_at_threshold, figures.fmr_at_threshold
    return [f"{share.value:.{digits}%}" for share, digits in zip(shares, (1, 0, 0, 2), strict=True)]


def print_damage(modality: CheckedModality, site: Site, damages: dict) -> None:
    clean, rows = extracted(modality, site), []
    for kind, damage in damages.items():
        damaged = extracted(modality, site, damage)
        for where, enrolled in (("the probe", clean), ("both", damaged)):
            rows.append([kind, where, *cells(measured(modality, enrolled, damaged, site))])
    print_table("Damaged samples", ["Damage", "On", *ACCURACY], rows)


def print_replays(modality: CheckedModality, sites: Sequence[Site], each_way: int) -> None:
    """Each recording is enrolled alone, which lets an altered copy score highest."""
    owners = [name for site in sites for name, own in site.enrolments.items() for _ in own]
    samples = [sample for site in sites for own in site.enrolments.values() for sample in own]
    owners += [name for site in sites for name, _ in site.probes]
    samples += [sample for site in sites for _, sample in site.probes]
    features = extract_all(modality.extract, samples)
    marks, people = {}, defaultdict(list)
    for at, found in enumerate(features):
        if found:
            marks[at] = modality.mark(found)
            people[owners[at]].append(at)

    def is_replay(mark, earlier: Sequence[int]) -> bool:
        same = modality.repeats(mark, Batch(lasting(marks[at]) for at in earlier))
        return same is not None and same.any()

    rng, rows = np.random.default_rng(0), []
    for way, alter in REPLAYS.items():
        matching = accepted = 0
        for at in rng.choice(list(marks), each_way, replace=False):
            other = rng.choice([each for each in marks if owners[each] != owners[at]])
            [offered] = extract_all(modality.extract, [alter(samples[at], samples[other], rng)])
            if offered and _matches(modality, offered, features[at]):
                matching += 1
                accepted += not is_replay(modality.mark(offered), people[owners[at]])
        rows.append([way, matching, accepted])
    print_table(f"Replays, {each_way} of each kind", ["Offered again", "Still match", "Accepted"], rows)
    fresh = [
        is_replay(marks[at], [each for each in own if each != at])
        for own in people.values()
        for at in own
        if len(own) > 1
    ]
    print(f"\n{sum(fresh)} of {len(fresh)} fresh recordings are taken for one of the same person's others")


def _matches(modality: CheckedModality, probe, reference) -> bool:
    score = modality.compare(Batch([probe]), Batch([reference])).item()
    return score >= modality.calibration.thresholds[DEFAULT_RATE]
