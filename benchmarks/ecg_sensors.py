"""Whether the ECG's false-match rate holds behind front ends that no network saw, and at any heart rate.

    python -m benchmarks.ecg_sensors

Both sides of every trial pass through the front end. Where its users are scattered among others, those are
resampled to its rate, and no sensor is named, so only the beats tell the two apart.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import groupby, islice, pairwise

import numpy as np
from scipy.signal import resample_poly

from benchmarks.ecg_sets import SOURCES, experiment, print_table
from benchmarks.false_matches import Site, extracted, sites_of
from benchmarks.front_ends import BLIND_FRONT_ENDS, FRONT_ENDS, FrontEnd
from biofuse import Signal
from biofuse.ecg.analysis import analyse
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.evidence import evidence_of
from biofuse.scoring.matcher import Matcher, matcher_of, matcher_without_cohort

TARGET = 1e-3
MANIFESTS = ("heartprint", "ecg-id-same-day", "ptb-xl-b-12-lead")
PEOPLE, PROBES_EACH = 120, 2
GALLERIES = ("One enrolled", "10 among others", "25 among others", "Everyone")
HEART_RATES = (0, 52, 60, 75, 90, 250)


def in_millivolts(modality: CheckedModality, manifest: str) -> Site:
    """Some of a source's records, at one gain that makes its usual QRS complex 1 mV tall."""
    site = sites_of(modality, manifest)[0]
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


def resampled_to(fs: float) -> Callable[[Signal, np.random.Generator], Signal]:
    def front_end(columns: np.ndarray, own: float, _: object) -> tuple[np.ndarray, float]:
        ratio = Fraction(fs / own).limit_denominator(500)
        return resample_poly(columns, ratio.numerator, ratio.denominator, padtype="line"), fs

    return through(front_end)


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


def front_ends(devices: dict[str, FrontEnd]) -> None:
    modality = Modalities()["ecg"]
    for manifest in MANIFESTS:
        site, plain, rows = in_millivolts(modality, manifest), {}, []
        for name, front_end in devices.items():
            recorded = through(front_end.apply)
            fs = recorded(site.probes[0][1], np.random.default_rng(0)).fs
            if fs not in plain:
                plain[fs] = extracted(modality, replace(site, probes=[]), resampled_to(fs))
            users = extracted(modality, site, recorded)
            found = errors(modality, users, plain[fs], site)
            cells = [f"{excess:.1f} / {100 * rejected:.0f}" for excess, rejected in found]
            unusable = 100 * (1 - len(users.probes) / len(site.probes))
            rows.append([name, "bends" if front_end.bends else "linear", *cells, f"{unusable:.0f}"])
        title = f"{manifest}: impostors accepted over the target / genuine rejected %"
        print_table(title, ["Front end", "Kind", *GALLERIES, "Unusable %"], rows)


def heart_rates() -> None:
    """Impostors whose heart rate is in the same band as the victim's, pooled over all test manifests."""
    counts = np.zeros((len(HEART_RATES) - 1, 3))
    for name in SOURCES.keys() - {"ecg-160-same-visit"}:
        run = experiment(name)
        study, modality = run.study, run.modalities["ecg"]
        enrolled = [own[0]["interval"] if own else np.nan for own in study.enrolled_features("ecg")]
        probed = [each.features["interval"] if each else np.nan for each in study.probe_captures("ecg")]
        columns, rows = (np.digitize(60 / np.array(each), HEART_RATES) - 1 for each in (enrolled, probed))
        both = [
            study.compare(modality, alone=alone).evidence >= evidence_of(TARGET) for alone in (True, False)
        ]
        for band, count in enumerate(counts):
            trials = np.outer(rows == band, columns == band) & (
                study.truth[:, None] != np.arange(len(columns))
            )
            count += [trials.sum(), *(accepted[trials].sum() for accepted in both)]
    rows = [
        [
            f"{low} to {high}",
            f"{trials:,.0f}",
            *(f"{each / trials / TARGET:.1f} ({each:.0f})" for each in passed),
        ]
        for (low, high), (trials, *passed) in zip(pairwise(HEART_RATES), counts, strict=True)
    ]
    header = ["Beats a minute", "Trials", "One enrolled", "Everyone"]
    print_table("Impostors accepted over the target (their number)", header, rows)


if __name__ == "__main__":
    heart_rates()
    front_ends(BLIND_FRONT_ENDS)
    front_ends(FRONT_ENDS)
