"""What template update gains over Heartprint's later visits, and what impostors gain from it.

python -m benchmarks.template_update

It calls the Verifier's parts with captures that are extracted once. The lockout is off throughout.
"""

from contextlib import suppress

import numpy as np

from benchmarks.gallery_people import Probe, real_people
from biofuse import BiofuseError, Verifier
from biofuse.engine.acquisition import Presentation
from biofuse.evaluation.metrics.rates import eer_of
from biofuse.scoring.evidence import score_of

ATTEMPTS_BY_IMPOSTORS = 50


def enrolled(people: dict[str, list[Presentation]], target_fmr: float) -> Verifier:
    verifier = Verifier(target_fmr=target_fmr, update=True, lockout=False)
    for name, attempts in people.items():
        with suppress(BiofuseError):  # such a person's probes count as misses
            verifier._registrar.enroll(name, attempts)
    return verifier


def scores(verifier: Verifier, names: list[str], probes: list[Probe]) -> np.ndarray:
    """(probes, people), with 0 where there is none. It changes nothing."""
    table = np.zeros((len(probes), len(names)))
    for row, probe in enumerate(probes):
        found = verifier._search.find(probe.attempt, 1)
        if found.trials:
            table[row, [names.index(person.name) for person in found.people]] = score_of(
                found.trials["ecg"].evidence[0]
            )
    return np.nan_to_num(table)


def offer(verifier: Verifier, name: str, probe: Probe) -> bool:
    with suppress(BiofuseError):
        return verifier._recogniser.verify(name, lambda: probe.attempt).accepted
    return False


def truth_of(names: list[str], probes: list[Probe]) -> np.ndarray:
    return np.array([probe.row.subject for probe in probes])[:, None] == np.array(names)


def show(title: str, table: np.ndarray, truth: np.ndarray, target_fmr: float) -> None:
    eer = eer_of(table, np.where(truth.any(axis=1), truth.argmax(axis=1), -1))
    passed = table >= -10 * np.log10(target_fmr)
    print(
        f"  {title:<36} EER {eer:6.2%}  FNMR {1 - passed[truth].mean():6.1%}  FMR {passed[~truth].mean():.3%}"
    )


def updated(verifier: Verifier) -> int:
    return sum(verifier.status(name).updates > 0 for name in verifier.subjects())


def gain(people: dict[str, list[Presentation]], probes: list[Probe], target_fmr: float) -> None:
    names = list(people)
    second, third = ([probe for probe in probes if probe.row.session == visit] for visit in "23")
    with enrolled(people, target_fmr) as verifier:
        fixed = scores(verifier, names, second + third)
        running = []
        for probe in second + third:
            if probe is third[0]:
                later, count = scores(verifier, names, third), updated(verifier)
            running.append(scores(verifier, names, [probe])[0])
            offer(verifier, probe.row.subject, probe)
    print(f" Visit 3 ({len(third)} probes), after visit 2 updated {count} of {len(names)} people:")
    show("no update", fixed[len(second) :], truth_of(names, third), target_fmr)
    show("update", later, truth_of(names, third), target_fmr)
    print(f" All {len(running)} probes in order, so that updates from the same visit count too:")
    show("no update", fixed, truth_of(names, second + third), target_fmr)
    show("update", np.array(running), truth_of(names, second + third), target_fmr)


def drag(people: dict[str, list[Presentation]], probes: list[Probe], target_fmr: float) -> None:
    """Each person is offered the closest of other people's visit 2, closest first, to lead them away."""
    names = list(people)
    second, third = ([probe for probe in probes if probe.row.session == visit] for visit in "23")
    with enrolled(people, target_fmr) as verifier:
        closeness = np.where(truth_of(names, second), -1, scores(verifier, names, second))
        before = scores(verifier, names, third)
        accepted = sum(
            offer(verifier, name, second[row])
            for column, name in enumerate(names)
            for row in np.argsort(-closeness[:, column])[:ATTEMPTS_BY_IMPOSTORS]
        )
        unaided = (closeness >= -10 * np.log10(target_fmr)).sum()
        print(
            f" Visit 3, after {ATTEMPTS_BY_IMPOSTORS} impostor attempts on each person: {accepted} were"
            f" accepted ({unaided} without update), and updated {updated(verifier)} people"
        )
        show("before", before, truth_of(names, third), target_fmr)
        show("after", scores(verifier, names, third), truth_of(names, third), target_fmr)


def main() -> None:
    people, probes = real_people("heartprint")
    for target_fmr in (1e-3, 1e-2):
        print(f"target_fmr={target_fmr:g}")
        gain(people, probes, target_fmr)
        drag(people, probes, target_fmr)


if __name__ == "__main__":
    main()
