"""How often the liveness checks stop real people, and how often attacks get past them."""

from collections import defaultdict
from contextlib import suppress
from itertools import product

import numpy as np

from benchmarks.measuring import count, percent, site
from biofuse import UnusableSampleError, read
from biofuse.config import LivenessSettings
from biofuse.engine.acquisition import acquire, lasting
from biofuse.engine.liveness import Checker, History
from biofuse.evaluation.attacks.artefacts import ARTEFACTS
from biofuse.evaluation.attacks.bench import Bench
from biofuse.evaluation.attacks.replays import like, noisy
from biofuse.plugin import Batch
from biofuse.plugin.discovery import Modalities
from training.data import data_folder, experiment, people

MODALITIES = Modalities()
CHECKER = Checker(MODALITIES, LivenessSettings())
REAL = {
    "Healthy people": ("ecg-id-cross-day", "heartprint", "wearable", "after-exercise"),
    "Patients": ("ptb-xl-b-lead-i", "ptb-xl-b-12-lead", "ptb-xl-12-lead", "ecg-pcg", "ecg-ppg"),
}
#: Attacks that share a row.
ALIKE = {
    "Flat line, noise, generator or fixed-rate simulator": (
        "flat line",
        "noise",
        "function",
        "simulator, fixed",
    ),
    "A beat or some seconds looped, clean or noisy": ("one beat looped", "seconds looped"),
    "Known beats shuffled, with a made-up rhythm and noise": ("replay, shuffled",),
    "One known beat, likewise": ("replay, one beat",),
    "A replay, spliced into a stranger's": ("replay, spliced",),
    "A replay at another speed": ("replay, sped", "replay, slowed"),
    "Any other altered replay": ("replay, ",),
    "A stream looped, or fed to two monitors": ("a monitor's", "one recording"),
    "**A simulator with variability**": ("simulator with",),
    "**One unseen beat, with a made-up rhythm**": ("unseen beat",),
    "**A recording that the gallery never saw**": ("replay of",),
}


def cut(signal, seconds, start=0.0):
    return like(signal, signal.columns[round(start * signal.fs) :][: round(seconds * signal.fs)])


def presented(signal):
    return acquire(MODALITIES, {"ecg": signal})


def mark_of(sample):
    return lasting(MODALITIES["ecg"].mark(sample.captures["ecg"].features))


def checked(sample, marks):
    return CHECKER.check(sample, {"ecg": History(marks=Batch(marks))})


def records_of(manifest):
    """Each person's."""
    found = site(manifest)
    return [
        own + [each for name, each in found.probes if name == person]
        for person, own in found.enrolments.items()
    ]


def real():
    """Each record meets the marks of all the person's other records."""
    sets = {label: [own for name in names for own in records_of(name)] for label, names in REAL.items()}
    held_out = people("ecg", True)
    sets["Patients held out of training, lead I"] = [[each.pick([0]) for each in own] for own in held_out]
    streams = map(read, sorted((data_folder() / "mitdb").glob("*.hea")))
    starts = range(0, 280, 20)
    sets["Arrhythmia, in pieces of 20 s"] = [[cut(each, 20, at) for at in starts] for each in streams]
    yield "Records", "Usable", "Spoof", "Try again", "Spoof at 5 s", "Try again at 5 s"
    for label, everyone in sets.items():
        whole, brief = [], []
        for own in everyone:
            usable = [(signal, sample) for signal in own if (sample := presented(signal)).captures]
            marks = [mark_of(sample) for _, sample in usable]
            for at, (signal, sample) in enumerate(usable):
                whole.append(checked(sample, others := marks[:at] + marks[at + 1 :]))
                brief += [checked(piece, others)] if (piece := presented(cut(signal, 5))).captures else []
        spoofs, stopped = (
            [sum(map(test, each)) for each in (whole, brief)] for test in (_is_spoof, _is_stopped)
        )
        yield label, f"{len(whole):,}", spoofs[0], stopped[0] - spoofs[0], spoofs[1], stopped[1] - spoofs[1]


def _is_spoof(liveness):
    return bool(liveness.failed)


def _is_stopped(liveness):
    return not liveness.live


def _attacked(manifests, modality):
    """As `biofuse eval --attacks` does."""
    rows = {label: ([], []) for label in ALIKE}
    for name, most in manifests.items():
        bench = Bench(experiment(name, (modality,)))
        bench.run(most)
        for kind, tally in bench.tallies.items():
            live, accepted = rows[
                next(label for label, starts in ALIKE.items() if kind.partition(": ")[2].startswith(starts))
            ]
            live += tally.live
            accepted += tally.accepted
    return rows


def attacks():
    yield "Attack", "Tried", "Live", "Accepted"
    manifests = {"ecg-id-same-day": 80, "heartprint": 80, "ptb-xl-b-lead-i": 80, "ptb-xl-12-lead": 50}
    for label, (live, accepted) in _attacked(manifests, "ecg").items():
        yield label, f"{len(live):,}", percent(np.mean(live)), percent(np.mean(accepted))


def other_traits():
    yield "Trait", "Altered replays accepted"
    for name in ("fingerprint", "voice", "pcg"):
        rows = _attacked({name: 30}, name)
        yield (
            f"`{name}`",
            count(each for label, (_, accepted) in rows.items() if "*" not in label for each in accepted),
        )


def short():
    """The attacks cut to 5 s, where there is least to go by. A replay is sought in a full history."""
    random, passed = np.random.default_rng(0), defaultdict(list)
    names = "ecg-id-same-day", "heartprint", "ptb-xl-lead-i"
    signals = [each for name in names for each in [one for own in records_of(name) for one in own][:170]]
    usable = [(signal, mark_of(sample)) for signal in signals if (sample := presented(signal)).captures]
    for at, (signal, _) in enumerate(usable):
        piece = cut(signal, 5, random.uniform(0, signal.seconds - 5))
        marks = [usable[at - back][1] for back in range(120)]
        passed["Replay"].append(checked(presented(piece), marks).live)
        passed["Noisy replay"].append(checked(presented(noisy(piece, random)), marks).live)
        for kind, forge in ARTEFACTS.items():
            label = "Generator" if "looped" not in kind else "Noisy loop" if "noisy" in kind else "Loop"
            with suppress(UnusableSampleError):
                passed[label].append(CHECKER.check(presented(forge(piece, random))).live)
    yield "Attack", *passed
    yield "Live", *(percent(np.mean(live)) for live in passed.values())


def synchrony():
    """Every pair of one person's records."""
    everyone = defaultdict(list)
    for row in experiment("ecg-pcg", ("ecg", "pcg")).rows:
        if len(captures := row.attempt.captures) == 2:
            pair = captures["pcg"].features, captures["ecg"].features["beat_times"]
            everyone[row.row.subject].append(pair)
    yield "Length", "Real pairs refused", "False pairs passed"
    for seconds in (20, 10):
        passed = defaultdict(list)
        for one, other in (pair for own in everyone.values() for pair in product(own, own)):
            sound = {"envelope": one[0]["envelope"][: 100 * seconds]}
            passed[one is other].append(MODALITIES["pcg"].in_step(sound, other[1]) is not False)
        yield f"{seconds} s", count(not each for each in passed[True]), count(passed[False])
