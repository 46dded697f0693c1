"""Continuous verification on real records.

A stream is one long record, or a visit's records end to end. A swap joins two people's with no gap, at the
same level and gain, so that only the heartbeats give it away.
"""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache, partial

import numpy as np
from scipy.signal import resample_poly

from benchmarks.blind_front_ends import BLIND_FRONT_ENDS
from benchmarks.measuring import percent
from biofuse import BiofuseError, Config, Signal, Verifier, read
from biofuse.monitor.status import TRUSTED
from training.data import data_folder, rows_of

STRAP_HZ, STRAP_CHUNK = 130, 73
IMPOSTOR_STREAMS, IMPOSTOR_SECONDS = 150, 120
ACTIVITIES = ("rest", "arms", "walk", "squats")
SWAPS, INTRUDER_SECONDS = 50, 60
CONFIRMED_AT, DROPOUT_EVERY = 20, 60
# Each stream is tried several times, so nothing of it may be remembered or counted.
FORGETFUL = Config(lockout={"enabled": False}, liveness={"skipped": ["replay"]})


def spliced(pieces):
    joined = []
    for piece in pieces:
        piece = (piece - np.median(piece)) / np.ptp(np.quantile(np.diff(piece), [0.005, 0.995]))
        joined.append(piece - piece[0] + (joined[-1][-1] if joined else 0))
    return np.concatenate(joined)


def as_strap(signal):
    lead = signal.columns[:, 0]
    known = np.flatnonzero(np.isfinite(lead))
    filled = np.interp(np.arange(len(lead)), known, lead[known])
    return resample_poly(filled, STRAP_HZ, round(signal.fs), padtype="line")


def from_manifest(name):
    enrolments, streams = defaultdict(list), defaultdict(list)
    for row in rows_of(name):
        signal = read(row.sources["ecg"].path, channel=row.sources["ecg"].channel)
        if row.role == "enroll":
            enrolments[row.subject].append(signal)
        else:
            streams[row.subject, row.session].append(signal)
    return enrolments, [(subject, spliced(map(as_strap, each))) for (subject, _), each in streams.items()]


def from_long_records(folder, enrolled_seconds, left_out=()):
    """The start of each record enrols."""
    paths = sorted(path for path in (data_folder() / folder).glob("*.hea") if path.stem not in left_out)
    straps, start = {path.stem: as_strap(read(path)) for path in paths}, enrolled_seconds * STRAP_HZ
    enrolments = {name: [Signal(each[:start], STRAP_HZ)] for name, each in straps.items()}
    return enrolments, [(name, spliced([each[start:]])) for name, each in straps.items()]


def from_wearable():
    """Each kind of electrode is enrolled anew, on the first 20 s at rest."""
    enrolments, streams = {}, []
    for rest in sorted((data_folder() / "ctu").glob("*_rest.hea")):
        name = rest.stem.removesuffix("_rest")
        first, *others = (as_strap(read(rest.with_stem(f"{name}_{each}"))) for each in ACTIVITIES)
        enrolments[name] = [Signal(first[: 20 * STRAP_HZ], STRAP_HZ)]
        streams.append((name, spliced([first[20 * STRAP_HZ :], *others])))
    return enrolments, streams


def person_of(name):
    return re.sub(r"_(gel|metal|textile)$", "", name)


SETS = {
    "wearable": from_wearable,
    "treadmill": partial(from_long_records, "treadmill", 15),
    "mitdb": partial(from_long_records, "mitdb", 30, left_out=["202"]),  # 201 and 202 are one person's
    "heartprint": partial(from_manifest, "heartprint"),
    "ecg-pcg": partial(from_manifest, "ecg-pcg"),
}
#: What becomes of the samples that a dropout loses.
DROPOUTS = {
    "None": lambda lost: lost,
    "NaN": lambda lost: lost * np.nan,
    "Zeros": lambda lost: lost * 0,
    "A held value": lambda lost: lost * 0 + lost[0],
    "Left out": lambda lost: lost[:0],
}
COLUMNS = "Verified in 20 s", "Time verified", "False alarms an hour"
SWAP_COLUMNS = "Handovers missed", "Seconds to notice"


@cache
def behind(front_end):
    """The enrolments of `wearable` and `treadmill`, and the streams of half of their people."""
    enrolments, streams = {}, []
    for own, theirs in (SETS["wearable"](), SETS["treadmill"]()):
        for name, stream in theirs:
            start = own[name][0].samples
            whole = spliced([start, stream])[:, None]
            whole /= np.median(np.ptp(whole[: 15 * STRAP_HZ].reshape(10, -1), axis=1))  # beats of 1 mV
            recorded = BLIND_FRONT_ENDS[front_end].apply(whole, STRAP_HZ, np.random.default_rng(0))
            whole = as_strap(Signal(*recorded))
            enrolments[name] = [Signal(whole[: len(start)], STRAP_HZ)]
            if int(name) % 2 == 0 if name.isdigit() else int(person_of(name)) > 5:
                streams.append((name, spliced([whole[len(start) :]])))
    return enrolments, streams


def are_strangers(name, other):
    """Both wear one kind of electrode. Several runners look like one person, so they meet gel's wearers."""
    if name.isdigit() and len(name) == 2:
        return other.endswith("_gel")
    return name != other and person_of(name) + other.removeprefix(person_of(other)) == name


def enrolled(enrolments, subjects, company=()):
    """A gallery for each subject. One who cannot enrol has none, and counts as never verified."""
    verifiers = {}
    for subject in subjects:
        verifier = Verifier(config=FORGETFUL)
        for name in [subject, *(name for name in company if are_strangers(subject, name))]:
            with suppress(BiofuseError):
                verifier.enroll(name, ecg=enrolments[name])
        if subject in verifier.subjects():
            verifiers[subject] = verifier
    return verifiers


def changes(verifiers, subject, stream):
    """A wearer whom the ECG has not verified in time is confirmed."""
    monitor, start = verifiers[subject].monitor(subject, fs=STRAP_HZ), CONFIRMED_AT * STRAP_HZ
    first = monitor.feed(stream[:start]).changes
    matched = any(change.state in TRUSTED for change in first)
    confirmed = () if matched else monitor.confirm().changes
    return matched, [*first, *confirmed, *monitor.feed(stream[start:]).changes]


def following(verifiers, streams, tally):
    """Each stream with the spans of seconds in which it was trusted."""
    for subject, stream in streams:
        tally["streams"] += 1
        matched, found = changes(verifiers, subject, stream) if subject in verifiers else (False, [])
        turns, end = [], len(stream) / STRAP_HZ
        for change in found:
            if (change.state in TRUSTED) != len(turns) % 2:
                turns.append(change.seconds)
        if turns and turns[0] < end:
            spans = np.reshape([*turns, end][: len(turns) + len(turns) % 2], (-1, 2))
            trusted = np.diff(spans).sum()
            tally.update(matched=matched, alarms=len(turns) // 2, trusted=trusted, seconds=end - turns[0])
            yield subject, stream, spans


def seconds_to_notice_swaps(verifiers, followed, strangers, random, swaps=SWAPS):
    """Each swap comes at a random moment at which the wearer was trusted."""
    for turn in range(swaps):
        subject, stream, spans = followed[turn % len(followed)]
        lengths = np.diff(spans)[:, 0] + 1e-6
        swap = random.uniform(*random.choice(spans, p=lengths / lengths.sum()))
        others = [each for name, each in strangers if are_strangers(subject, name)]
        intruder = others[random.integers(len(others))]
        intruder = np.roll(intruder, -random.integers(len(intruder)))[: INTRUDER_SECONDS * STRAP_HZ]
        worn = stream[: round(swap * STRAP_HZ)]
        after = changes(verifiers, subject, np.r_[worn, intruder - intruder[0] + worn[-1]])[1]
        lost = [change.seconds for change in after if change.seconds > swap and change.state not in TRUSTED]
        yield lost[0] - swap if lost and after[-1].state not in TRUSTED else np.inf


def impostors_verified(verifiers, strangers, random):
    count = 0
    for claimed in random.choice(list(verifiers), IMPOSTOR_STREAMS).tolist():
        others = [each for name, each in strangers if are_strangers(claimed, name)]
        stream = others[random.integers(len(others))][: IMPOSTOR_SECONDS * STRAP_HZ]
        found = verifiers[claimed].monitor(claimed, fs=STRAP_HZ).feed(stream).changes
        count += any(change.state in TRUSTED for change in found)
    return f"{count} of {IMPOSTOR_STREAMS}"


def cells(tally, noticed=()):
    yield f"{tally['matched']} of {tally['streams']}"
    yield percent(tally["trusted"] / tally["seconds"], 0)
    yield f"{tally['alarms'] / tally['trusted'] * 3600:.1f}"
    if noticed:
        yield from (f"{np.isinf(noticed).sum()} of {len(noticed)}", f"{np.median(noticed):.0f}")


def streams():
    yield "Set", *COLUMNS, *SWAP_COLUMNS, "Impostors verified"
    for name, load in SETS.items():
        (enrolments, own), random, tally = load(), np.random.default_rng(0), Counter()
        verifiers = enrolled(enrolments, enrolments)
        strangers = from_wearable()[1] if name == "treadmill" else own
        followed = list(following(verifiers, own, tally))
        noticed = list(seconds_to_notice_swaps(verifiers, followed, strangers, random))
        yield f"`{name}`", *cells(tally, noticed), impostors_verified(verifiers, strangers, random)


def unseen():
    """Each stream meets every front end, alone and in a gallery by turns."""
    yield "Set", "Gallery", *COLUMNS, *SWAP_COLUMNS
    tallies, noticed, random = defaultdict(Counter), defaultdict(list), np.random.default_rng(0)
    for turn, (enrolments, own) in enumerate(map(behind, BLIND_FRONT_ENDS)):
        strangers = [each for each in own if not each[0].isdigit()]
        for number, (subject, stream) in enumerate(own, turn):
            row = "`treadmill`" if subject.isdigit() else "`wearable`", ("Alone", "Shared")[number % 2]
            verifiers = enrolled(enrolments, [subject], enrolments if number % 2 else ())
            if followed := list(following(verifiers, [(subject, stream)], tallies[row])):
                noticed[row] += seconds_to_notice_swaps(verifiers, followed, strangers, random, swaps=1)
    yield from ((*row, *cells(tallies[row], noticed[row])) for row in sorted(tallies))


def dropouts():
    yield "Lost samples", *COLUMNS
    for kind, fill in DROPOUTS.items():
        tally, random = Counter(), np.random.default_rng(0)
        for turn, name in enumerate(BLIND_FRONT_ENDS):
            enrolments, own = behind(name)
            for subject, stream in own[turn::10]:
                start = random.integers(25 * STRAP_HZ, 60 * STRAP_HZ)
                starts = np.arange(start, len(stream), DROPOUT_EVERY * STRAP_HZ)
                first, *rest = np.split(stream + 5, starts)  # a converter's zero is far from the baseline
                parts = [np.r_[fill(each[: 3 * STRAP_HZ]), each[3 * STRAP_HZ :]] for each in rest]
                broken = [(subject, np.concatenate([first, *parts]))]
                list(following(enrolled(enrolments, [subject]), broken, tally))
        yield kind, *cells(tally)
