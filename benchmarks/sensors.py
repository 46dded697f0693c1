"""Whether the ECG's false-match rate holds behind front ends that no network saw, and at any heart rate.

Both sides of every trial pass through the front end. Where its users are scattered among others, those are
resampled to its rate, and no sensor is named, so only the beats tell the two apart.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import groupby, islice, pairwise

import numpy as np

from benchmarks.blind_front_ends import BLIND_FRONT_ENDS
from benchmarks.front_ends import FRONT_ENDS, FrontEnd
from benchmarks.measuring import percent
from biofuse import Signal
from biofuse.ecg.analysis import analyse
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.matcher import Matcher, matcher_of, matcher_without_cohort
from training.damage.signals import resampled
from training.data import ECG_SOURCES, Site, experiment, extracted, sites_of

TARGET = 1e-3
MANIFESTS = ("heartprint", "ecg-id-same-day", "ptb-xl-b-12-lead")
PEOPLE, PROBES_EACH = 120, 2
GALLERIES = ("Alone", "10 among others", "25 among others", "Everyone")
HEART_RATES = (0, 52, 60, 75, 90, 250)


@cache
def in_millivolts(manifest: str) -> Site:
    """Some of a source's records, at one gain that makes its usual QRS complex 1 mV tall."""
    site = sites_of(Modalities()["ecg"], manifest)[0]
    enrolments = {name: own[:1] for name, own in islice(site.enrolments.items(), PEOPLE)}
    probes = groupby(sorted(site.probes, key=lambda probe: probe[0]), key=lambda probe: probe[0])
    few = [probe for name, own in probes if name in enrolments for probe in islice(own, PROBES_EACH)]
    height = np.median([_qrs_height(own[0]) for own in islice(enrolments.values(), 30)])

    def scaled(signal: Signal) -> Signal:
        centred = np.nan_to_num(signal.samples - np.nanmedian(signal.samples, axis=0))
        return replace(signal, samples=centred / height)

    return Site(
        manifest,
        {name: [scaled(own[0])] for name, own in enrolments.items()},
        [(name, scaled(signal)) for name, signal in few],
    )


def _qrs_height(signal: Signal) -> float:
    around = (analyse(signal).beat_times[:, None] + np.linspace(-0.06, 0.06, 31)) * signal.fs
    return np.nanmedian(np.ptp(signal.columns[:, 0].take(around.astype(int), mode="clip"), axis=1))


def through(front_end: Callable) -> Callable[[Signal, np.random.Generator], Signal]:
    def recorded(signal: Signal, rng: np.random.Generator) -> Signal:
        columns, fs = front_end(signal.columns.astype(float), signal.fs, rng)
        return Signal(columns, fs, signal.channels)

    return recorded


def galleries(
    modality: CheckedModality, users: Site, others: Site, size: int
) -> Iterator[tuple[Matcher, list]]:
    """Each user once, in groups of this size, among everyone else on a plain sensor."""
    names = list(users.enrolments)
    for start in range(0, len(names) - size + 1, size):
        group = names[start : start + size]
        rest = [own for name, own in others.enrolments.items() if name not in group]
        yield matcher_of(modality, [users.enrolments[name] for name in group] + rest), group


def errors(modality: CheckedModality, users: Site, others: Site, offered: Site) -> list[tuple[float, float]]:
    """For each of `GALLERIES`: impostors accepted over the target, and the share of genuine trials rejected.

    An unusable sample is a rejection, and is left out of the impostors' trials.
    """
    names, people = list(users.enrolments), list(users.enrolments.values())
    if len(names) < 2 or not users.probes:
        return [(0, 1)] * len(GALLERIES)
    owners, found = np.array([name for name, _ in users.probes])[:, None], []
    for matchers in (
        [(matcher_without_cohort(modality, people), names)],
        galleries(modality, users, others, min(10, len(names))),
        galleries(modality, users, others, min(25, len(names))),
        [(matcher_of(modality, people), names)],
    ):
        impostors, genuine = [], []
        for matcher, group in matchers:
            evidence = matcher.score([probe for _, probe in users.probes]).evidence[:, : len(group)]
            accepted = evidence >= evidence_of(TARGET)
            impostors.extend(accepted[owners != group])
            genuine.extend(accepted[owners == group])
        usable = (owners == names).sum() / len(offered.probes)
        found.append((np.mean(impostors) / TARGET, 1 - usable * np.mean(genuine or [0])))
    return found


@cache
def plain(manifest: str, fs: float) -> Site:
    enrolments = replace(in_millivolts(manifest), probes=[])
    return extracted(Modalities()["ecg"], enrolments, partial(resampled, fs=fs))


def behind(front_end: FrontEnd, manifest: str) -> list[tuple[float, float]]:
    modality, site, recorded = Modalities()["ecg"], in_millivolts(manifest), through(front_end.apply)
    others = plain(manifest, recorded(site.probes[0][1], np.random.default_rng(0)).fs)
    return errors(modality, extracted(modality, site, recorded), others, site)


def unseen():
    yield "Front end", *GALLERIES, "Rejected, everyone"
    for name, front_end in BLIND_FRONT_ENDS.items():
        found = np.array([behind(front_end, manifest) for manifest in MANIFESTS])
        worst = (f"{each:.1f}" for each in found[..., 0].max(axis=0))
        yield name + " (bends)" * front_end.bends, *worst, percent(found[0, -1, 1], 0)


def seen():
    """Those that were in view when the rule was tuned."""
    yield "The worst of", *GALLERIES
    for kind, bends in ("linear", False), ("bending", True):
        chosen = [each for each in FRONT_ENDS.values() if each.bends == bends]
        found = np.array([behind(each, manifest) for each in chosen for manifest in MANIFESTS])
        yield f"{len(chosen)} {kind} ones", *(f"{each:.1f}" for each in found[..., 0].max(axis=0))


def heart_rates():
    """Impostors whose heart rate is in the same band as the victim's, pooled over all test manifests."""
    counts = np.zeros((len(HEART_RATES) - 1, 3))
    for name in ECG_SOURCES.keys() - {"ecg-160-same-visit"}:
        run = experiment(name)
        study, modality = run.study, run.modalities["ecg"]
        enrolled = [own[0]["interval"] if own else np.nan for own in study.enrolled_features("ecg")]
        probed = [each.features["interval"] if each else np.nan for each in study.probe_captures("ecg")]
        columns, rows = (np.digitize(60 / np.array(each), HEART_RATES) - 1 for each in (enrolled, probed))
        both = [
            study.compare(modality, alone=alone).evidence >= evidence_of(TARGET) for alone in (True, False)
        ]
        for band, count in enumerate(counts):
            impostors = study.truth[:, None] != np.arange(len(columns))
            trials = np.outer(rows == band, columns == band) & impostors
            count += [trials.sum(), *(accepted[trials].sum() for accepted in both)]
    yield "Beats a minute", *(f"{low} to {high}" for low, high in pairwise(HEART_RATES))
    yield "Trials", *(f"{each:,.0f}" for each in counts[:, 0])
    for label, passed in zip(("Alone", "Everyone"), counts.T[1:], strict=True):
        yield label, *(f"{each:.1f}" for each in passed / counts[:, 0] / TARGET)
