"""What attempts and learning gain over people's later visits, and what impostors gain from them.

python -m benchmarks.template_update

People enrol from their first visit and come back at their second. The third is scored against everyone, with
no further learning. The lockout is off throughout.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.ecg_sets import print_table
from benchmarks.gallery_people import Probe, enrol, real_people
from biofuse import Config, MixedEnrolmentError, SpoofError, UnusableSampleError, Verifier
from biofuse.evaluation import Curve
from biofuse.scoring.evidence import score_of

CLOSEST_IMPOSTORS = 10
THRESHOLD = 30


class Site:
    """A manifest's people, freshly enrolled for each experiment."""

    def __init__(self, manifest: str, folder: Path) -> None:
        self.manifest, self._folder, self._copies = manifest, folder, count()
        people, probes = real_people(manifest)
        self.names = list(people)
        next_visit = {name: min(each.session for each in own) for name, own in visits(probes).items()}
        self.second = [each for each in probes if each.session == next_visit[each.subject]]
        self.third = [each for each in probes if each.session > next_visit[each.subject]]
        self._original = Verifier(config=Config(gallery={"find_duplicates": False}))
        enrol(self._original, people)

    @contextmanager
    def enrolled(self, **settings: Any) -> Iterator[Verifier]:
        self._original.gallery.export_people(export := self._folder / f"{self.manifest}-{next(self._copies)}")
        with Verifier(
            lockout=False, config=Config(gallery={"find_duplicates": False}), **settings
        ) as verifier:
            verifier.gallery.import_people(export)
            yield verifier

    def scores(self, verifier: Verifier, probes: list[Probe]) -> np.ndarray:
        """Shaped (probes, people), with NaN for an unusable probe. It changes nothing."""
        table = np.full((len(probes), len(self.names)), np.nan)
        for row, probe in enumerate(probes):
            found = verifier._search.find(verifier._acquire({"ecg": probe.sample}, False), 1)
            if found.trials:
                table[row] = score_of(found.trials["ecg"].evidence[0])
        return table

    def truth(self, probes: list[Probe]) -> np.ndarray:
        return np.array([self.names.index(probe.subject) for probe in probes])

    def closest_impostors(self, verifier: Verifier) -> Iterator[tuple[str, Probe]]:
        closeness = np.nan_to_num(self.scores(verifier, self.second))
        closeness[np.arange(len(self.second)), self.truth(self.second)] = -1
        for column, name in enumerate(self.names):
            for row in np.argsort(-closeness[:, column])[:CLOSEST_IMPOSTORS]:
                yield name, self.second[row]


def visits(probes: list[Probe]) -> dict[str, list[Probe]]:
    grouped = defaultdict(list)
    for probe in probes:
        grouped[probe.subject].append(probe)
    return grouped


def accepts_in_turn(verifier: Verifier, name: str, probes: list[Probe], confirm: bool = False) -> bool:
    """One attempt, which takes these recordings until it ends."""
    attempt = verifier.attempt(name)
    for probe in probes:
        if not (result := attempt.add(ecg=probe.sample)).needs:
            break
    if confirm and not result:
        attempt.confirm()
    return result.accepted


def learning(site: Site, cases: int | None = None) -> None:
    def each_recording(confirm: bool) -> Callable[[Verifier], object]:
        return lambda v: [accepts_in_turn(v, probe.subject, [probe], confirm) for probe in site.second]

    def one_attempt(verifier: Verifier) -> object:
        return [accepts_in_turn(verifier, name, own, True) for name, own in visits(site.second).items()]

    def impostors(verifier: Verifier) -> object:
        return [verifier.verify(name, ecg=probe.sample) for name, probe in site.closest_impostors(verifier)]

    def thieves(verifier: Verifier) -> object:
        """Each person's password is used once by someone else."""
        others = [probes[0] for probes in visits(site.second).values()]
        pairs = zip(others, others[1:] + others[:1], strict=True)
        return [accepts_in_turn(verifier, own.subject, [thief], True) for own, thief in pairs]

    rows = []
    for label, update, second_visit in [
        ("Nothing is learnt", False, lambda _: None),
        ("Template update alone", True, each_recording(False)),
        ("`confirm` after each recording that fails", False, each_recording(True)),
        ("Both", True, each_recording(True)),
        ("Both, with one attempt for the whole visit", True, one_attempt),
        (f"Update, and the {CLOSEST_IMPOSTORS} closest impostors come instead", True, impostors),
        ("`confirm` of one impostor for each person", False, thieves),
    ][:cases]:
        with site.enrolled(update=update) as verifier:
            second_visit(verifier)
            learnt = sum(verifier.status(name).updates > 0 for name in site.names)
            curve = Curve.of_matrix(site.scores(verifier, site.third), site.truth(site.third))
        fmr, rejected = curve.at(THRESHOLD)
        rates = (curve.fnmr_at(1e-3), curve.fnmr_at(1e-2), rejected)
        rows.append([label, learnt, *(f"{rate:.1%}" for rate in rates), f"{fmr:.3%}"])
    header = ["At the second visit", "People who learnt", "Rejected at an FMR of 0.1%", "Of 1%"]
    title = f"`{site.manifest}`, the third visit: {len(site.third)} probes, {len(site.names)} people"
    print_table(title, [*header, "Rejected at the default", "FMR there"], rows)


def stepping_up(site: Site) -> None:
    own = visits(site.third)
    names, rows = list(own), []
    pairs = [
        (name, names[(at + step) % len(names)]) for at, name in enumerate(names) for step in range(1, 21)
    ]
    for label, accepts in [
        (
            "`verify` of the first recording",
            lambda v, name, probes: bool(v.verify(name, ecg=probes[0].sample)),
        ),
        ("An attempt with the first recording", lambda v, name, probes: accepts_in_turn(v, name, probes[:1])),
        ("An attempt with all of the visit's", accepts_in_turn),
    ]:
        with site.enrolled() as verifier:
            admitted = sum(accepts(verifier, name, own[name]) for name in names)
            intruders = sum(accepts(verifier, name, own[other]) for name, other in pairs)
        rows.append([label, f"{admitted} of {len(names)}", f"{intruders} of {len(pairs)}"])
    print_table("One try at the third visit", ["Try", "People let in", "Impostors let in"], rows)


def adding(manifest: str) -> list[str]:
    """Each trial is undone, so that it meets the first enrolment alone."""
    people, probes = real_people(manifest)
    names, random = list(people), np.random.default_rng(0)
    firsts = [own[0] for name, own in visits(probes).items() if name in people]

    def is_taken(name: str, probe: Probe) -> bool:
        try:
            verifier.enroll(name, add=True, ecg=probe.sample)
        except (MixedEnrolmentError, UnusableSampleError, SpoofError):
            return False
        verifier.enroll(name, replace=True, supervised=True, ecg=people[name])
        return True

    with Verifier(config=Config(gallery={"find_duplicates": False})) as verifier:
        enrol(verifier, people)
        refused = [not is_taken(probe.subject, probe) for probe in firsts]
        claims = [(name, probe) for probe in firsts for name in random.choice(names, 4).tolist()]
        taken = [is_taken(name, probe) for name, probe in claims if name != probe.subject]
    return [f"`{manifest}`", *(f"{np.mean(each):.1%} of {len(each)}" for each in (refused, taken))]


def duplicates(manifest: str, name: str) -> list[str]:
    people, probes = real_people(manifest, name)
    found = []
    with Verifier(liveness=False) as verifier:
        alarms = [
            bool(verifier.enroll(who, supervised=True, **{name: own}).matches) for who, own in people.items()
        ]
        for who, own in visits(probes).items():
            try:
                matches = verifier.enroll("alias", **{name: own[0].sample}).matches
                verifier.delete("alias")
            except UnusableSampleError:
                matches = ()
            found.append(who in [match.subject for match in matches])
    return [f"`{manifest}`", *(f"{sum(each)} of {len(each)}" for each in (found, alarms))]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        site = Site("heartprint", Path(folder))
        learning(site)
        learning(Site("ptb-xl-b-lead-i", Path(folder)), 4)
        stepping_up(site)
    rows = [adding(manifest) for manifest in ("heartprint", "ptb-xl-lead-i")]
    print_table("`add=True` with one recording", ["Set", "Own later visit refused", "Stranger's taken"], rows)
    sets = [("heartprint", "ecg"), ("ptb-xl-12-lead", "ecg"), ("fingerprint", "fingerprint")]
    header = ["Set", "Found under a second name", "New people said to match someone"]
    print_table("Enrolment's search", header, [duplicates(*each) for each in sets])


if __name__ == "__main__":
    main()
