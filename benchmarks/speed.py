"""Time and peak memory of each feature, through the API and as whole processes, with BioSPPy and NeuroKit2.

Run it on an idle machine. Each `verify` gets a new recording, since a repeated one is a replay.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import wfdb

from benchmarks.ecg_sets import data_folder, experiment, print_table
from benchmarks.processes import run_measured
from biofuse import BiofuseError, Config, Signal, Verifier, read
from biofuse.engine.decision import Policy
from biofuse.fusion.rule import WeightedEvidence
from biofuse.scoring.trials import part

FS, SECONDS = 500, 10


def milliseconds(calls: Iterable[Callable[[], object]]) -> float:
    """The median, which the first calls' loading does not move."""
    spent = []
    for call in calls:
        started = time.perf_counter()
        call()
        spent.append(1000 * (time.perf_counter() - started))
    return statistics.median(spent)


def alternating(
    calls: Iterable[Callable[[], object]], between: Iterable[Callable[[], object]]
) -> list[float]:
    """Each call's median when the two take turns, and so find the processor's caches cold."""
    spent = [[milliseconds([each]) for each in pair] for pair in zip(calls, between, strict=True)]
    return np.median(spent, axis=0).tolist()


def ecg_id_pairs() -> dict[str, tuple[Signal, Signal]]:
    study = experiment("ecg-id-same-day").study
    both = {probe.row.subject: (study.enrolments[probe.row.subject][0], probe) for probe in study.probes}
    return {
        name: tuple(Signal(read(each.row.sources["ecg"].path).samples[: FS * SECONDS], FS) for each in rows)
        for name, rows in both.items()
    }


def enrolled(verifier: Verifier, people: dict[str, dict[str, object]]) -> tuple[float, list[str]]:
    def enrol(name: str) -> None:
        try:
            verifier.enroll(name, **people[name])
        except BiofuseError:  # a few real captures are unusable
            return

    return milliseconds(lambda name=name: enrol(name) for name in people), verifier.subjects()


def warmed(verifier: Verifier, people: dict[str, dict[str, object]], probes: dict[str, Signal]) -> list[str]:
    names = enrolled(verifier, people)[1]
    for name in names:
        verifier.compare(name, ecg=probes[name])
    return names


def ecg_through_the_api(folder: Path) -> None:
    import neurokit2
    from biosppy.signals import ecg

    pairs = ecg_id_pairs()
    probes = {name: probe for name, (_, probe) in pairs.items()}
    peer = milliseconds(lambda each=each: ecg.ecg(each.samples, FS, show=False) for each in probes.values())
    cleaning = (
        lambda each=each: neurokit2.ecg_peaks(neurokit2.ecg_clean(each.samples, FS), FS)
        for each in probes.values()
    )
    times = {"BioSPPy `ecg.ecg`": peer, "NeuroKit2, clean and find peaks": milliseconds(cleaning)}
    for place, gallery in (("in memory", None), ("SQLite file", folder / "speed.db")):
        with Verifier(gallery) as verifier:
            times[f"`enroll`, {place}"], names = enrolled(
                verifier, {name: {"ecg": each[0]} for name, each in pairs.items()}
            )
            for name in names:  # a warm verifier has met the person before
                verifier.compare(name, ecg=probes[name])
            times[f"`verify`, {place}"] = milliseconds(
                lambda name=name: verifier.verify(name, ecg=probes[name]) for name in names
            )
    firsts = {name: {"ecg": each[0]} for name, each in pairs.items()}
    with Verifier() as verifier:
        names = warmed(verifier, firsts, probes)
        in_turns, peer_in_turns = alternating(
            (lambda name=name: verifier.verify(name, ecg=probes[name]) for name in names),
            (lambda name=name: ecg.ecg(probes[name].samples, FS, show=False) for name in names),
        )
    with Verifier() as verifier:
        names = warmed(verifier, firsts, probes)
        times["`attempt` and `add`"] = milliseconds(
            lambda name=name: verifier.attempt(name).add(ecg=probes[name]) for name in names
        )
    with Verifier() as verifier:
        names = warmed(verifier, firsts, probes)
        times[f"`identify` among {len(names)}"] = milliseconds(
            lambda name=name: verifier.identify(ecg=probes[name]) for name in names
        )
        times["`check_liveness`"] = milliseconds(
            lambda name=name: verifier.check_liveness(ecg=probes[name]) for name in names
        )
        long = Signal(read(data_folder() / "mitdb" / "100.hea").samples, 360)
        inputs = {
            "100 s": Signal(long.samples[:36_000], 360),
            "24 hours": Signal(np.tile(long.samples, 288), 360),
            "12 leads": read(data_folder() / "ptb-xl" / "00012.hea"),
        }
        for label, signal in inputs.items():
            times[f"`compare`, {label}"] = milliseconds(
                [lambda signal=signal: verifier.compare(names[0], ecg=signal)] * 9
            )
    rows = [[label, f"{spent:.2f}", f"{peer / spent:.1f}"] for label, spent in times.items()]
    rows.append(
        ["`verify` in memory, in turns with BioSPPy", f"{in_turns:.2f}", f"{peer_in_turns / in_turns:.1f}"]
    )
    print_table(
        f"Warm calls on {SECONDS} s of ECG at {FS} Hz", ["Call", "ms", "Times as fast as BioSPPy"], rows
    )


def others_through_the_api() -> None:
    rows, three = [], ("ecg", "fingerprint", "voice")
    for manifest, names in (
        ("chimeric", ("fingerprint",)),
        ("chimeric", ("voice",)),
        ("pcg", ("pcg",)),
        ("chimeric", three),
    ):
        run = experiment(manifest, names)

        def loaded(row, run=run):
            return {name: run.modalities[name].load(source) for name, source in row.sources.items()}

        with Verifier(lockout=False) as verifier:
            enrol, people = enrolled(
                verifier, {name: loaded(each[0].row) for name, each in run.study.enrolments.items()}
            )
            probes = [
                (each.row.subject, loaded(each.row))
                for each in run.study.probes[:40]
                if each.row.subject in people
            ]
            verify = milliseconds(
                lambda name=name, given=given: verifier.verify(name, **given) for name, given in probes
            )
            identify = milliseconds(
                lambda given=given: verifier.identify(**given) for _, given in probes[:10]
            )
        rows.append([" + ".join(names), *(f"{spent:.1f}" for spent in (enrol, verify, identify))])
    print_table(
        "Warm calls in memory, ms, 42 to 60 people",
        ["Modalities", "`enroll`", "`verify`", "`identify`"],
        rows,
    )

    run, policy = experiment("chimeric", three), Policy(Config(), WeightedEvidence())
    trials = part(run.trials, np.array([0]), np.array([0]))
    fused, alone = (
        milliseconds([lambda each=each: policy.decide(each).accepted] * 500)
        for each in (trials, {"ecg": trials["ecg"]})
    )
    print(f"\nThe default fusion of three modalities adds {fused - alone:.2f} ms to a decision.")


def as_processes(folder: Path) -> None:
    data, biofuse = data_folder(), [sys.executable, "-m", "biofuse"]
    for number, signal in enumerate(next(iter(ecg_id_pairs().values()))):
        options = {"fs": FS, "kind": "physical", "formats": "16", "channel_names": ["I"], "units": ["mV"]}
        wfdb.write_signals(folder / f"record{number}", signal.columns.astype(float), **options)
    first, second, gallery = folder / "record0.hea", folder / "record1.hea", ["--gallery", folder / "cli.db"]
    prints = [data / "fvc2002-db1" / f"101_{number}.png" for number in (1, 2)]
    commands = {
        '`python -c "import neurokit2"`': [sys.executable, "-c", "import neurokit2"],
        "`--help`": [*biofuse, "--help"],
        "`enroll`, ECG": [*biofuse, "enroll", "a", "--ecg", first, *gallery],
        "`verify`, ECG": [*biofuse, "verify", "a", "--ecg", second, *gallery],
        "`enroll`, fingerprint": [*biofuse, "enroll", "b", "--fingerprint", prints[0], *gallery],
        "`verify`, fingerprint": [*biofuse, "verify", "b", "--fingerprint", prints[1], *gallery],
        "`liveness`": [*biofuse, "liveness", "--ecg", second],
        "`inspect`": [*biofuse, "inspect", second, "--out", folder / "plot.png"],
        "`eval heartprint.csv --no-cache`": [
            *biofuse,
            "eval",
            data / "heartprint.csv",
            "--out",
            folder,
            "--no-cache",
        ],
        "`eval chimeric.csv --no-cache`": [
            *biofuse,
            "eval",
            data / "chimeric.csv",
            "--out",
            folder,
            "--no-cache",
        ],
        "`fit heartprint.csv`": [*biofuse, "fit", data / "heartprint.csv", "--out", folder / "site.json"],
    }
    costs = {label: run_measured(command) for label, command in commands.items()}
    rows = [[label, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}"] for label, cost in costs.items()]
    print_table("Whole processes", ["Command", "Seconds", "Peak MB"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ecg_through_the_api(Path(folder))
        others_through_the_api()
        as_processes(Path(folder))


if __name__ == "__main__":
    main()
