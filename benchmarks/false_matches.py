"""Whether the false-match rate holds: every modality, shared damage, gallery sizes and mixed galleries.

    python -m benchmarks.false_matches [MODALITY ...]

A figure is the share of impostors accepted over the target, at the worst of the targets that its trials can
show. Each source is measured under a calibration that left it out.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from benchmarks.ecg_sets import data_folder, print_table
from biofuse import Config, UnusableSampleError
from biofuse.engine.acquisition import lasting
from biofuse.engine.decision import Policy
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.fusion.rule import WeightedEvidence
from biofuse.plugin import Features
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.matcher import matcher_of
from biofuse.scoring.trials import Capture, match

TARGETS = (1e-2, 1e-3, 1e-4)
#: None is everyone.
SIZES = (1, 5, 10, 25, None)
#: How far the rate may exceed its target, with ten or more people of the sensor enrolled and with fewer.
ENOUGH_PEOPLE, LIMIT, LIMIT_WITH_FEW = 10, 2, 5
#: Small galleries are drawn until they have held this many people.
_PEOPLE_IN_SMALL_GALLERIES = 125
#: The first of each is the one that other sources are mixed with.
MANIFESTS = {
    "ecg": [
        "ptb-xl-b-lead-i",
        "heartprint",
        "ecg-id-same-day",
        "ecg-pcg",
        "wearable",
        "after-exercise",
        "ptb-xl-b-12-lead",
    ],
    "voice": ["voice"],
    "pcg": ["pcg", "ecg-pcg"],
    "fingerprint": ["fingerprint"],
}


@dataclass(frozen=True)
class Site:
    """One source's people, as samples or as their features."""

    name: str
    enrolments: dict[str, list]
    probes: list[tuple[str, object]]


def sites_of(modality: CheckedModality, manifest: str) -> list[Site]:
    """Each fingerprint sensor is a source of its own."""
    sites: dict[str, Site] = {}
    path = data_folder() / f"{manifest}.csv"
    for row in read_manifest(path, Modalities().names(), [modality.name]).rows:
        if source := row.sources.get(modality.name):
            name = source.path.parent.name if modality.name == "fingerprint" else manifest
            site, sample = sites.setdefault(name, Site(name, defaultdict(list), [])), modality.load(source)
            if row.role == "enroll":
                site.enrolments[row.subject].append(sample)
            else:
                site.probes.append((row.subject, sample))
    return list(sites.values())


def extracted(modality: CheckedModality, site: Site, damage: Callable | None = None) -> Site:
    """Without the samples that the damage leaves unusable: they accept nobody."""
    rng = np.random.default_rng(0)

    def usable(sample: object) -> Iterator[Features]:
        with suppress(UnusableSampleError):
            yield lasting(modality.extract(damage(sample, rng) if damage else sample))

    enrolments = {
        name: [features for sample in own for features in usable(sample)]
        for name, own in site.enrolments.items()
    }
    probes = [(name, features) for name, sample in site.probes for features in usable(sample)]
    return Site(site.name, {name: own for name, own in enrolments.items() if own}, probes)


def impostor_scores(
    modality: CheckedModality,
    site: Site,
    size: int | None,
    others: Sequence[list[Features]] = (),
) -> np.ndarray:
    """Of the site's probes against its other people, in galleries of `size` of them and the `others`."""
    names = np.random.default_rng(0).permutation(list(site.enrolments))
    size = min(size or len(names), len(names))
    probes = [Capture(features, modality.quality(features)) for _, features in site.probes]
    owners, found = np.array([name for name, _ in site.probes]), [np.empty(0)]
    for start in (
        range(0, min(len(names) - size + 1, _PEOPLE_IN_SMALL_GALLERIES), size) if size and probes else ()
    ):
        enrolled = names[start : start + size]
        matcher = matcher_of(modality, [*(site.enrolments[name] for name in enrolled), *others])
        decided = Policy(Config(), WeightedEvidence()).decide({modality.name: match(matcher, probes)})
        found.append(decided.score[:, :size][owners[:, None] != enrolled])
    scores = np.concatenate(found)
    return scores[~np.isnan(scores)]


def excess(scores: np.ndarray) -> float | None:
    """None if the trials are too few for any target."""
    ratios = [
        (scores >= -10 * np.log10(target)).mean() / target
        for target in TARGETS
        if target * len(scores) >= ERRORS_TO_SHOW_A_RATE
    ]
    return max(ratios, default=None)


def cells(name: str) -> Iterator[tuple[str, str, str, float | None, int]]:
    """Each cell's source, condition, gallery, excess and limit."""
    shipped, first = Modalities()[name], None
    damages, calibration = (import_module(f"training.{name}.{part}") for part in ("damage", "calibration"))
    for samples in (site for manifest in MANIFESTS[name] for site in sites_of(shipped, manifest)):
        modality = shipped.adapted(None, calibration.calibration(without=(samples.name,)))
        clean = extracted(modality, samples)
        first = first or clean
        conditions = {"clean": clean} | {
            kind: extracted(modality, samples, damage) for kind, damage in damages.DAMAGE.items()
        }
        for leads, subset in damages.LEAD_SUBSETS.items() if "12-lead" in samples.name else ():
            conditions[f"{leads} alone"] = fewer = extracted(modality, samples, subset)
            conditions[f"{leads} against all leads"] = replace(fewer, enrolments=clean.enrolments)
        for condition, site in conditions.items():
            galleries = {str(size or "all"): (size, ()) for size in SIZES}
            if samples.name != first.name:
                others = list(first.enrolments.values())
                galleries |= {"25 among others": (25, others), "all among others": (None, others)}
                if condition == "clean":
                    galleries["5 among others"] = (5, others)
            elif condition != "clean":  # a source's damaged people, among its other half undamaged
                half = len(site.enrolments) // 2
                damaged = dict(list(site.enrolments.items())[:half])
                others = [own for person, own in clean.enrolments.items() if person not in damaged]
                mixed = impostor_scores(modality, replace(site, enrolments=damaged), 25, others)
                yield site.name, condition, "25 among others", excess(mixed), _limit(min(half, 25))
            if not modality.calibration.cohort:  # the gallery has no say
                galleries = {"all": galleries["all"]}
            for gallery, (size, others) in galleries.items():
                scores = impostor_scores(modality, site, size, others)
                people = min(size or len(site.enrolments), len(site.enrolments))
                yield site.name, condition, gallery, excess(scores), _limit(people)


def _limit(people: int) -> int:
    return LIMIT if people >= ENOUGH_PEOPLE else LIMIT_WITH_FEW


def main() -> None:
    for name in sys.argv[1:] or MANIFESTS:
        found = [cell for cell in cells(name) if cell[3] is not None]
        worst = defaultdict(dict)
        for source, condition, gallery, ratio, _ in found:
            row = worst[source, "clean" if condition == "clean" else "worst damage"]
            row[gallery] = max(ratio, row.get(gallery, 0))
        galleries = list(dict.fromkeys(cell[2] for cell in found))
        rows = [
            [*key, *(f"{row[gallery]:.1f}" if gallery in row else "" for gallery in galleries)]
            for key, row in worst.items()
        ]
        print_table(f"{name}: impostors accepted over the target", ["Source", "Samples", *galleries], rows)
        misses = [[*cell[:3], f"{cell[3]:.1f}", cell[4]] for cell in found if cell[3] > cell[4]]
        title = f"{name}: {len(misses)} of {len(found)} cells exceed their limit"
        print_table(title, ["Source", "Samples", "Gallery", "Over the target", "Limit"], misses)


if __name__ == "__main__":
    main()
