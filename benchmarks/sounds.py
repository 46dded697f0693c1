"""What the tables of voice and heart sound share: error rates as `biofuse eval` gives them."""

from collections import Counter

import numpy as np

from benchmarks.measuring import percent, site
from biofuse.evaluation import measure_matrix
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.evidence import score_of
from biofuse.scoring.matcher import matcher_of
from training.damage import DAMAGE
from training.data import curve, extracted

HEADER = "Samples", "EER", "Rank 1", "Rejected", "Impostors"


def cells(modality, enrolled, probed, offered):
    """The probes of `offered` that `probed` lacks were unusable, and count as rejected."""
    names, owners = list(enrolled.enrolments), [name for name, _ in probed.probes]
    matcher = matcher_of(modality, list(enrolled.enrolments.values()))
    found = matcher.score([each for _, each in probed.probes])
    unusable = list((Counter(name for name, _ in offered.probes) - Counter(owners)).elements())
    scores = np.vstack([score_of(found.evidence), np.full((len(unusable), len(names)), np.nan)])
    everyone = list(dict.fromkeys([*names, *offered.enrolments]))  # who could not enrol is rejected too
    scores = np.pad(scores, ((0, 0), (0, len(everyone) - len(names))), constant_values=np.nan)
    figures = measure_matrix(scores, list(map(everyone.index, owners + unusable)), threshold=30)
    shares = figures.eer, figures.rank["1"], figures.gfrr_at_threshold, figures.fmr_at_threshold
    return [percent(share.value, digits) for share, digits in zip(shares, (1, 0, 0, 2), strict=True)]


def accuracy(name, manifest, kinds=()):
    modality, offered = Modalities()[name], site(manifest, name)
    clean = extracted(modality, offered)
    yield f"`{manifest}`", *cells(modality, clean, clean, offered)
    for kind in kinds:
        damaged = extracted(modality, offered, DAMAGE[name][kind])
        for where, enrolled in (("probe", clean), ("both", damaged)):
            label = f"{kind[0].upper()}{kind[1:]}, {where}"
            yield label, *cells(modality, enrolled, damaged, offered)


def peer_rates(peer, name, *manifests):
    yield "Peer", "Manifest", "EER"
    for manifest in manifests:
        yield peer.__doc__, f"`{manifest}`", percent(curve(peer, extracted(peer, site(manifest, name))).eer)
