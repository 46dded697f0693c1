"""The liveness figures: `python -m benchmarks.liveness [real attacks short simulators synchrony speed]`.

`simulators` needs `pip install neurokit2`. The pulse rows of `attacks` need examples/biofuse-ppg installed.
"""

import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import permutations

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.ecg_sets import data_folder
from biofuse import Signal, UnusableSampleError, Verifier, read
from biofuse.config import LivenessSettings
from biofuse.ecg.analysis import analyse
from biofuse.ecg.liveness.series import liveness_features
from biofuse.engine.acquisition import Presentation, acquire
from biofuse.engine.liveness import Checker, History
from biofuse.evaluation.attacks.artefacts import ARTEFACTS
from biofuse.evaluation.attacks.replays import like, noisy
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.evaluation.run import evaluate
from biofuse.plugin.discovery import Modalities

DATA = data_folder()
ECG_MANIFESTS = ["ecg-id-same-day", "ecg-id-cross-day", "heartprint", "ptb-xl-lead-i", "ptb-xl-12-lead"]
ECG_MANIFESTS += ["ecg-160-same-visit", "ecg-pcg", "ecg-ppg"]
FULL_HISTORY = 120
MODALITIES = Modalities()
CHECKER = Checker(MODALITIES, LivenessSettings())


def cut(signal, seconds, start=0.0):
    first = round(start * signal.fs)
    return like(signal, signal.columns[first : first + round(min(seconds, signal.seconds) * signal.fs)])


def attempt_of(signal):
    return acquire(MODALITIES, {"ecg": signal})


def mark_of(attempt):
    return CHECKER.mark("ecg", attempt.captures["ecg"].features)


def manifest_records(name, every=slice(None)):
    rows = read_manifest(DATA / f"{name}.csv", ["ecg"], ["ecg"]).rows[every]
    return [(row.subject, row.role != "enroll", MODALITIES["ecg"].load(row.sources["ecg"])) for row in rows]


def real_sets():
    """Each set's (person, is a probe, signal)."""
    for name in ECG_MANIFESTS:
        yield name, manifest_records(name)
    mitdb = [(path.stem, True, read(path)) for path in sorted((DATA / "mitdb").glob("*.hea"))]
    yield "mitdb, 5 minutes", mitdb
    pieces = [(who, True, cut(signal, 20, at)) for who, _, signal in mitdb for at in range(0, 300, 20)]
    yield "mitdb, 20 s pieces", pieces
    yield "mitdb, paced only", [each for each in pieces if each[0] in ("102", "104", "107", "217")]
    # These two had no part in choosing the thresholds, except the rule for samples of under 6 s.
    yield "ludb", [(path.stem, True, read(path).pick([0])) for path in sorted((DATA / "ludb").rglob("*.hea"))]
    unseen = manifest_records("train-ecg", slice(3, None, 6))
    yield "train-ecg, a sixth, lead I", [(who, True, signal.pick([0])) for who, _, signal in unseen]


def real():
    """Each probe meets a full history: the person's other records, made up with other people's."""
    print("Real ECGs: usable, called a spoof, not live. Whole | first 10 s | first 5 s")
    for name, records in real_sets():
        whole = [attempt_of(signal) for _, _, signal in records]
        marks = {at: mark_of(attempt) for at, attempt in enumerate(whole) if attempt.captures}
        cells = []
        for seconds in (np.inf, 10, 5):
            found = []
            for at, (person, is_probe, signal) in enumerate(records):
                attempt = whole[at] if seconds >= signal.seconds else attempt_of(cut(signal, seconds))
                if is_probe and attempt.captures:
                    others = sorted(marks.keys() - {at}, key=lambda other: records[other][0] != person)
                    history = History([], [marks[other] for other in others[:FULL_HISTORY]])
                    found.append(CHECKER.check(attempt, {"ecg": history}))
            spoofs = Counter(each.failed[0].name for each in found if each.failed)
            cells.append(
                f"{len(found)}, {spoofs.total()} {dict(spoofs) or ''}, {sum(not each for each in found)}"
            )
        print(f"  {name}: {' | '.join(cells)}", flush=True)


def attacks():
    """`biofuse eval --attacks`, with the ECG manifests pooled."""
    jobs = [(name, ["ecg"]) for name in ECG_MANIFESTS[:5]] + [("ecg-pcg", None)]
    jobs += [("ecg-ppg", None)] * ("ppg" in MODALITIES.names())
    jobs += [(name, None) for name in ("pcg", "voice", "fingerprint")]
    pooled = defaultdict(lambda: np.zeros(3))
    for name, modalities in jobs:
        sections = evaluate(DATA / f"{name}.csv", modalities=modalities, attacks=True).sections
        for kind, _, tried, *shares in sections["attacks"].rows:
            if tried:
                pooled[kind] += int(tried) * np.array([1, *(share or 0 for share in shares)])
        failed = {row[0]: f"{row[2]:.1%} of {row[1]}" for row in sections["bona_fide"].rows if row[2]}
        print(f"Real people in {name}: {failed or 'none failed'}", flush=True)
    print("Attacks: tried, APCER, IAPAR")
    for kind, (tried, live, accepted) in pooled.items():
        print(f"  {kind}: {tried:.0f}, {live / tried:.1%}, {accepted / tried:.1%}")


def short():
    """The attacks cut to 5 s, where there is least to go by."""
    random, passed = np.random.default_rng(0), defaultdict(list)
    sets = ("ecg-id-same-day", "heartprint", "ptb-xl-lead-i")
    signals = [signal for name in sets for _, _, signal in manifest_records(name, slice(170))]
    usable = [(signal, mark_of(attempt)) for signal in signals if (attempt := attempt_of(signal)).captures]
    for at, (signal, mark) in enumerate(usable):
        piece = cut(signal, 5, random.uniform(0, signal.seconds - 5))
        history = {"ecg": History([mark], [usable[at - back][1] for back in range(1, FULL_HISTORY)])}
        passed["replay"].append(CHECKER.check(attempt_of(piece), history).live)
        passed["replay, noisy"].append(CHECKER.check(attempt_of(noisy(piece, random)), history).live)
        for kind, forge in ARTEFACTS.items():
            with suppress(UnusableSampleError):
                passed[kind].append(CHECKER.check(attempt_of(forge(piece, random))).live)
    print("Attacks of 5 s:", {kind: f"{np.mean(live):.1%} of {len(live)}" for kind, live in passed.items()})


def simulators():
    import neurokit2

    random = np.random.default_rng(1)
    for method, variability, count in [
        ("simple", 0, 100),
        ("ecgsyn", 0, 200),
        ("ecgsyn", 1, 50),
        ("ecgsyn", 5, 50),
    ]:
        live = 0
        for seed in range(1000, 1000 + count):
            fs, rate = int(random.choice([250, 360, 500, 1000])), int(random.integers(50, 111))
            noise = random.choice([0, 0.01, 0.05, 0.1])
            made = neurokit2.ecg_simulate(10, None, fs, noise, rate, variability, method, seed)
            live += CHECKER.check(attempt_of(Signal(made, fs))).live
        print(f"NeuroKit2 {method}, heart_rate_std={variability}: {live} of {count} live")


def synchrony():
    """Every pair of one person's records. The weights are refitted, leaving each fifth of the people out."""
    from biofuse_pcg.synchrony import cues, keeps_time

    people = defaultdict(list)
    for row in read_manifest(DATA / "ecg-pcg.csv", ["ecg", "pcg"]).rows:
        if len(captures := acquire(MODALITIES, row.sources).captures) == 2:
            envelope = captures["pcg"].features["envelope"].astype(np.float64)
            people[row.subject].append((envelope, captures["ecg"].features["beat_times"]))
    for seconds in (20, 10):
        trials = [
            (index % 5, sound is beats, sound[0][: 100 * seconds], beats[1])
            for index, own in enumerate(people.values())
            for sound, beats in [*zip(own, own, strict=True), *permutations(own, 2)]
        ]
        folds, true = np.array([trial[:2] for trial in trials]).T
        shipped = np.array([keeps_time(*trial[2:]) is not False for trial in trials])
        found = np.array(
            [np.full(3, np.nan) if (each := cues(*trial[2:])) is None else each for trial in trials]
        )
        refitted, told = np.ones(len(trials), dtype=bool), ~np.isnan(found[:, 0])
        scaled = found / found[told].std(axis=0)
        for fold in range(5):
            seen, unseen = told & (folds != fold), told & (folds == fold)
            model = LogisticRegression(class_weight="balanced").fit(scaled[seen], true[seen])
            refitted[unseen] = model.predict(scaled[unseen]) == 1
        for label, passed in (("shipped", shipped), ("refitted", refitted)):
            rejected, accepted = ~passed[true == 1], passed[true == 0]
            print(
                f"Synchrony, {seconds} s, {label}: {rejected.mean():.1%} of {len(rejected)} real pairs"
                f" rejected, {accepted.mean():.1%} of {len(accepted)} false ones accepted"
            )


def speed():
    signals = [cut(signal, 10) for _, _, signal in manifest_records("ecg-id-same-day")]
    cases = [
        (signal, analyse(signal), attempt) for signal in signals if (attempt := attempt_of(signal)).captures
    ]
    marks = [mark_of(attempt) for _, _, attempt in cases]
    verifier = Verifier(liveness=False, lockout=False)
    verifier.enroll("a", ecg=signals[0])

    def checks(history):
        return lambda _, __, attempt: CHECKER.check(Presentation(attempt.captures), {"ecg": history})

    for label, work in {
        "verify without liveness": lambda signal, *_: verifier.verify("a", ecg=signal),
        "beat series, part of extraction": lambda signal, analysis, _: liveness_features(signal, analysis),
        "checks, one mark": checks(History(marks[:1])),
        "checks, a full history": checks(History(marks[:1], marks[1 : FULL_HISTORY + 1])),
    }.items():
        timings = []
        for case in cases[FULL_HISTORY + 1 :] * 10:
            start = time.process_time()
            work(*case)
            timings.append(time.process_time() - start)
        print(f"{label}: {1000 * np.median(timings):.3f} ms")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["real", "attacks", "short", "simulators", "synchrony", "speed"]:
        globals()[part]()
