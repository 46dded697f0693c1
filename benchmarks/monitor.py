"""Continuous verification on spliced real records: `python -m benchmarks.monitor`.

A stream is a visit's records end to end, or a person's one long record. A swap joins two people's with no
gap, at the same level and gain, so that only the heartbeats give it away.
"""

import time
import tracemalloc
from collections import defaultdict

import numpy as np
from scipy.signal import resample_poly

from benchmarks.ecg_sets import data_folder
from biofuse import BiofuseError, Config, Signal, Verifier, read
from biofuse.evaluation.attacks.replays import values
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.monitor import State

DATA = data_folder()
STRAP_HZ, STRAP_CHUNK = 130, 73
IMPOSTOR_STREAMS, IMPOSTOR_SECONDS = 600, 120
# Each stream is tried several times, so nothing of it may be remembered or counted.
FORGETFUL = Config(lockout={"enabled": False}, liveness={"skipped": ["replay"]})


def spliced(pieces):
    joined = []
    for piece in pieces:
        piece = (piece - np.median(piece)) / np.ptp(np.quantile(np.diff(piece), [0.005, 0.995]))
        joined.append(piece - piece[0] + (joined[-1][-1] if joined else 0))
    return np.concatenate(joined)


def as_strap(signal):
    return resample_poly(values(signal)[:, 0], STRAP_HZ, round(signal.fs), padtype="line")


def from_manifest(name):
    enrolments, visits = defaultdict(list), defaultdict(list)
    for row in read_manifest(DATA / f"{name}.csv", ["ecg"], ["ecg"]).rows:
        signal = read(row.sources["ecg"].path, channel=row.sources["ecg"].channel)
        (enrolments[row.subject] if row.role == "enroll" else visits[row.subject, row.session]).append(signal)
    return enrolments, [(subject, spliced(map(as_strap, each))) for (subject, _), each in visits.items()]


def from_mitdb():
    """The first half minute enrols. Records 201 and 202 are one person's."""
    records = {path.stem: read(path) for path in sorted((DATA / "mitdb").glob("*.hea")) if path.stem != "202"}
    enrolments = {
        name: [Signal(each.samples[: round(30 * each.fs)], each.fs)] for name, each in records.items()
    }
    return enrolments, [(name, spliced([as_strap(each)[30 * STRAP_HZ :]])) for name, each in records.items()]


def changes(verifier, subject, stream):
    return verifier.monitor(subject, fs=STRAP_HZ).feed(stream).changes


def spread(seconds):
    return f"median {np.median(seconds):.0f} s, 90% within {np.quantile(seconds, 0.9):.0f} s"


def measure(label, enrolments, streams):
    random, verifier = np.random.default_rng(0), Verifier(config=FORGETFUL)
    for subject, signals in enrolments.items():
        try:
            verifier.enroll(subject, ecg=signals)
        except BiofuseError:
            print(f"{label}: {subject} could not enrol, and their streams count as never verified")
    people = set(verifier.subjects())
    firsts, noticed, alarms, held = [], [], defaultdict(int), 0.0
    for subject, stream in (each for each in streams if each[0] in people):
        found = changes(verifier, subject, stream)
        ends = [change.seconds for change in found[1:]] + [len(stream) / STRAP_HZ]
        accepts = [change.seconds for change in found if change.state is State.VERIFIED]
        firsts += accepts[:1]
        for index, change in enumerate(found):
            if change.state is State.VERIFIED:
                held += ends[index] - change.seconds
                for alarm in found[index + 1 : index + 2]:
                    alarms[alarm.state.value] += 1
        swap = min(len(stream) / STRAP_HZ, 40) - random.uniform(0, 2)
        before = [change.state for change in found if change.seconds <= swap]
        if before[-1:] == [State.VERIFIED]:
            others = [each for name, each in streams if name != subject]
            intruder = np.resize(others[random.integers(len(others))], 60 * STRAP_HZ)
            after = changes(verifier, subject, spliced([stream[: round(swap * STRAP_HZ)], intruder]))
            lost = [
                change for change in after if change.seconds > swap and change.state is not State.VERIFIED
            ]
            noticed.append(lost[0].seconds - swap if lost else np.inf)
    false_accepts = 0
    for _ in range(IMPOSTOR_STREAMS):
        subject, stream = streams[random.integers(len(streams))]
        claimed = random.choice(sorted(people - {subject}))
        found = changes(verifier, str(claimed), stream[: IMPOSTOR_SECONDS * STRAP_HZ])
        false_accepts += any(change.state is State.VERIFIED for change in found)

    length = np.median([len(stream) for _, stream in streams]) / STRAP_HZ
    print(f"{label}: {len(streams)} streams of a median {length:.0f} s")
    print(f"  verified: {len(firsts)}, {spread(firsts)}")
    print(f"  swaps: {len(noticed)}, {np.isinf(noticed).sum()} missed; {spread(np.minimum(noticed, 60))}")
    hours = held / 3600
    print(f"  false alarms: {sum(alarms.values()) / hours:.1f} an hour; {dict(alarms)} in {hours:.2f} h")
    print(f"  impostor streams ever verified: {false_accepts} of {IMPOSTOR_STREAMS}", flush=True)


def speed():
    record = read(DATA / "mitdb" / "100.hea")
    stream = np.resize(as_strap(record)[30 * STRAP_HZ :], 1200 * STRAP_HZ)
    for leads, fs, chunk in ((1, STRAP_HZ, STRAP_CHUNK), (1, STRAP_HZ, 1), (12, 500, 250)):
        names = ["I", "II", "III", "aVR", "aVL", "aVF", *(f"V{n}" for n in range(1, 7))][:leads]
        wide = np.repeat(resample_poly(stream, fs, STRAP_HZ)[:, None], leads, axis=1)
        verifier = Verifier(config=FORGETFUL)
        verifier.enroll("a", ecg=Signal(np.repeat(record.columns[:10_000], leads, axis=1), record.fs, names))
        monitor, start = verifier.monitor("a", fs=fs, channels=names), time.process_time()
        for at in range(0, 240 * fs, chunk):
            monitor.feed(wide[at : at + chunk])
        pace = 240 / (time.process_time() - start)
        tracemalloc.start()
        held = []
        for part in np.split(wide[240 * fs :], 4):
            monitor.feed(part)
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        print(f"{leads} leads at {fs} Hz in chunks of {chunk}: {pace:.0f} times real time; bytes kept {held}")


def main() -> None:
    measure("mitdb, same recording", *from_mitdb())
    for name in ("ecg-id-cross-day", "heartprint", "ecg-pcg"):
        measure(name, *from_manifest(name))
    speed()


if __name__ == "__main__":
    main()
