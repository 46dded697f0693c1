"""The time of each call and of whole processes. Run it on an idle machine."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import enrol, in_turns, process_cost, site
from biofuse import Signal, Verifier
from biofuse.ecg.simulation import simulate_ecg
from training.data import data_folder, rows_of

FS, SAMPLES = 500, 5000


def ecg():
    """Each `verify` gets a new recording, since a repeated one is a replay."""
    from biosppy.signals.ecg import ecg as biosppy

    pairs = site("ecg-id-same-day")
    probes = {name: Signal(probe.samples[:SAMPLES], FS) for name, probe in pairs.probes}
    people = {name: [Signal(pairs.enrolments[name][0].samples[:SAMPLES], FS)] for name in probes}

    def peer(name):
        biosppy(probes[name].samples, FS, show=False)

    def timed(call, gallery=None, *between):
        with enrol(Verifier(gallery), people) as verifier:
            for name in verifier.subjects():  # a warm verifier has met the person before
                verifier.compare(name, ecg=probes[name])
            return in_turns(
                verifier.subjects(), lambda name: call(verifier, name, ecg=probes[name]), *between
            )

    with TemporaryDirectory() as folder:
        (alone,) = in_turns(probes, peer)
        times = {
            "`verify`": (*timed(Verifier.verify), alone),
            "`verify`, in turns with BioSPPy": timed(Verifier.verify, None, peer),
            "`verify`, SQLite file": (*timed(Verifier.verify, Path(folder, "speed.db")), alone),
            f"`identify` among {len(people)}": (
                *timed(lambda verifier, _, ecg: verifier.identify(ecg=ecg)),
                alone,
            ),
        }
    yield "Call", "ms", "BioSPPy's ms", "Times as fast"
    for label, (ours, theirs) in times.items():
        yield label, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"


def history():
    """Of one simulated person, whose history fills as they come back."""
    samples = [simulate_ecg(np.random.default_rng(0), np.random.default_rng(at), 10) for at in range(200)]
    with Verifier(lockout=False) as full, Verifier(lockout=False) as empty:
        for at in range(60):
            for verifier in (full, empty):
                person, capture = np.random.default_rng(at), np.random.default_rng(999)
                verifier.enroll(str(at), ecg=simulate_ecg(person, capture, 10))
        for sample in samples[:120]:
            full.verify("0", ecg=sample)

        def anew(_):
            empty.delete("0")
            empty.enroll("0", ecg=samples[0])
            empty.compare("0", ecg=samples[1])

        calls = [lambda ecg, each=each: each.verify("0", ecg=ecg) for each in (empty, full)]
        yield "Replay history", "One mark", "Full"
        yield "`verify`, ms", *(f"{each:.2f}" for each in in_turns(samples[120:], anew, *calls)[1:])


def others():
    yield "ms", "`verify`", "`identify` among 42 to 60"
    for name in ("fingerprint", "voice", "pcg"):
        found = site(name, name)
        with enrol(Verifier(lockout=False), found.enrolments, name) as verifier:
            enrolled = verifier.subjects()
            probes = [(who, {name: sample}) for who, sample in found.probes if who in enrolled][:80]
            (verify,) = in_turns(
                probes[::2], lambda probe, verifier=verifier: verifier.verify(probe[0], **probe[1])
            )
            (identify,) = in_turns(
                probes[1::2], lambda probe, verifier=verifier: verifier.identify(**probe[1])
            )
        yield f"`{name}`", f"{verify:.1f}", f"{identify:.1f}"


def processes():
    first, second = (row.sources["ecg"].path for row in rows_of("heartprint")[:2])
    yield "Command", "Seconds", "Peak MB"
    with TemporaryDirectory() as folder:
        manifest, gallery = data_folder() / "heartprint.csv", ["--gallery", Path(folder, "cli.db")]
        for label, command in {
            "`enroll`": ["enroll", "a", "--ecg", first, *gallery],
            "`verify`": ["verify", "a", "--ecg", second, *gallery],
            "`eval heartprint.csv --no-cache`": ["eval", manifest, "--out", folder, "--no-cache"],
            "`fit heartprint.csv`": ["fit", manifest, "--out", Path(folder, "site.json")],
        }.items():
            yield label, *process_cost("-m", "biofuse", *command)
