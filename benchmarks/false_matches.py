"""Whether the false-match rate holds: every modality, shared damage, gallery sizes and mixed galleries.

A figure is the share of impostors accepted over the target, at the worst of the targets that its trials can
show. Each source is measured under a calibration that left it out.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from biofuse.plugin import Features
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.evidence import score_of
from biofuse.scoring.matcher import matcher_of
from training.calibration import CALIBRATIONS
from training.damage import DAMAGE
from training.data import Site, extracted, sites_of
from training.ecg.calibration import calibration as ecg_calibration

TARGETS = (1e-2, 1e-3, 1e-4)
#: Small galleries are drawn until they have held this many people.
_PEOPLE_IN_SMALL_GALLERIES = 125


def impostor_scores(
    modality: CheckedModality, site: Site, size: int | None, others: Sequence[list[Features]] = ()
) -> np.ndarray:
    """Of the site's probes against its other people, in galleries of `size` of them and the `others`."""
    names = np.random.default_rng(0).permutation(list(site.enrolments))
    size = min(size or len(names), len(names))
    owners, found = np.array([name for name, _ in site.probes]), [np.empty(0)]
    starts = range(0, min(len(names) - size + 1, _PEOPLE_IN_SMALL_GALLERIES), size or 1)
    for enrolled in (names[start : start + size] for start in starts if size and site.probes):
        matcher = matcher_of(modality, [*(site.enrolments[name] for name in enrolled), *others])
        evidence = matcher.score([features for _, features in site.probes]).evidence
        found.append(evidence[:, :size][owners[:, None] != enrolled])
    return score_of((scores := np.concatenate(found))[~np.isnan(scores)])


def excess(scores: np.ndarray) -> float:
    """Zero if the trials are too few for any target."""
    shown = [target for target in TARGETS if target * len(scores) >= ERRORS_TO_SHOW_A_RATE]
    return max(((scores >= -10 * np.log10(target)).mean() / target for target in shown), default=0)


def shared_damage(name: str, *manifests: str):
    """The first manifest's people are the others, among whom the rest are also enrolled."""
    shipped, others = Modalities()[name], []
    calibrate = {"ecg": ecg_calibration, **CALIBRATIONS}[name]
    galleries = {"Alone": 1, "Ten": 10} if shipped.calibration.cohort else {}
    galleries["Everyone"] = None
    mixed = ["25 among others"] * (len(manifests) > 1)
    yield "Source", *galleries, *mixed, "Worst damage"
    for samples in (site for each in manifests for site in sites_of(shipped, each, name == "fingerprint")):
        modality = shipped.adapted(None, calibrate(without=(samples.name,)))
        harms = {"none": None, **DAMAGE[name]}
        sites = {kind: extracted(modality, samples, harm) for kind, harm in harms.items()}
        cases = [(size, ()) for size in galleries.values()] + [(25, others)] * len(mixed)
        found = np.array(
            [[excess(impostor_scores(modality, each, *case)) for case in cases] for each in sites.values()]
        )
        ends = zip(found[0], found.max(axis=0), strict=True)
        cells = [f"{clean:.1f}, {worst:.1f}" for clean, worst in ends]
        yield f"`{samples.name}`", *cells, list(sites)[found.max(axis=1).argmax()]
        others = others or list(sites["none"].enrolments.values())


ecg = partial(shared_damage, "ecg", "ptb-xl-b-lead-i", "heartprint", "ecg-id-same-day", "ecg-pcg", "wearable")
