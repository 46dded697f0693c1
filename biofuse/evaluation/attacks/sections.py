"""The report's tables of attacks and of real people, after ISO/IEC 30107-3."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from biofuse.evaluation.attacks.bench import Bench, Outcomes
from biofuse.evaluation.from_manifest import Experiment
from biofuse.evaluation.report.model import Section
from biofuse.results import Liveness

#: Each kind of attack is built from at most so many probes.
MOST_TRIED = 100

_ATTACKS = (
    "Each attack stands in for one modality of a genuine attempt. APCER is the share that passes the liveness"
    " checks; IAPAR is the share that the whole system accepts. The attacks are made in software and handed"
    " in as samples: none was played into a sensor."
)
_BONA_FIDE = (
    "BPCER is the share of the usable genuine probes that are not found live, against a history of the"
    " person's enrolment and earlier probes."
)


def attack_sections(experiment: Experiment, seed: int = 0) -> dict[str, Section]:
    bench = Bench(experiment, seed)
    bench.run(MOST_TRIED)
    return {"attacks": _attack_section(bench.tallies), "bona_fide": _bona_fide_section(bench.bona_fide)}


def _bona_fide_section(found: Sequence[Liveness]) -> Section:
    failures = defaultdict(list)
    for check in (check for liveness in found for check in liveness.checks):
        failures[f"{'+'.join(check.modalities)}: {check.name}"].append(check.passed)
    rows: list[list[str | float | None]] = [
        [
            name,
            str(len(passed)),
            _share([each is False for each in passed]),
            _share([each is None for each in passed]),
        ]
        for name, passed in failures.items()
    ]
    rows.append(
        ["called a spoof by any", str(len(found)), _share([bool(each.failed) for each in found]), None]
    )
    rows.append(["not live (BPCER)", str(len(found)), _share([not each.live for each in found]), None])
    columns = ["Check", "Probes", "Failed", "Could not tell"]
    return Section(title="Real people and liveness", explanation=_BONA_FIDE, columns=columns, rows=rows)


def _attack_section(tallies: Mapping[str, Outcomes]) -> Section:
    rows: list[list[str | float | None]] = [
        [
            kind,
            "yes" if tally.targeted else "no",
            str(len(tally.live)),
            _share(tally.live),
            _share(tally.accepted),
        ]
        for kind, tally in sorted(tallies.items(), key=lambda item: item[0].partition(":")[0])
    ]
    targeted = [tally for tally in tallies.values() if tally.targeted]
    for label, among in (
        ("worst that a check is meant for", targeted),
        ("worst of all", list(tallies.values())),
    ):
        live, accepted = [_share(each.live) for each in among], [_share(each.accepted) for each in among]
        rows.append(
            [
                label,
                "",
                "",
                *(max((x for x in shares if x is not None), default=None) for shares in (live, accepted)),
            ]
        )
    columns = ["Attack", "A check is meant for it", "Tried", "APCER", "IAPAR"]
    return Section(title="Presentation attacks", explanation=_ATTACKS, columns=columns, rows=rows)


def _share(flags: list[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
