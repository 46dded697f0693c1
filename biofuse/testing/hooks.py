"""Checks of the optional methods for liveness, inspection and simulation."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from biofuse.errors import InputError, UnusableSampleError
from biofuse.plugin import Batch
from biofuse.samples import Image, Signal
from biofuse.testing.requirements import NOT_OFFERED, UntestableError, agree, arrays_of, require
from biofuse.testing.specimen import Specimen, check, stored

#: Beats that are further apart, or closer, are in some other unit than seconds.
_BEAT_INTERVAL_SECONDS = (0.15, 3.0)


@check(
    "Give beat times in seconds from the start of the sample, in rising order. Let extract_with_beats() and"
    " in_step() cope with an ECG that has no beats: in_step() then returns None."
)
def beat_times(specimen: Specimen) -> str | None:
    modality, offered = specimen.modality, False
    shortest, longest = _BEAT_INTERVAL_SECONDS
    for sample, features in zip(specimen.samples(), specimen.features(), strict=True):
        times = modality.beat_times(features)
        if times is None or len(times) < 2:
            continue
        offered, intervals = True, np.diff(times)
        end = sample.seconds if isinstance(sample, Signal) else np.inf
        require((intervals > 0).all(), "Beat times do not rise.")
        require(times[0] >= 0 and times[-1] <= end, "Beat times lie outside the recording.")
        require(shortest < np.median(intervals) < longest, "Beat times are not spaced as heartbeats are.")
        modality.in_step(features, times)
        require(not modality.in_step(features, np.empty(0)), "in_step() is True with no ECG beats to go by.")
        if specimen.modality.offers("extract_with_beats"):
            specimen.compare([modality.extract(sample, np.empty(0))], [features])
    return None if offered else NOT_OFFERED


@check(
    "Return a list of Finding(name, passed, reason), each with a name and a sentence. Where a capture holds"
    " too little evidence, passed is None, not False."
)
def liveness(specimen: Specimen) -> str | None:
    captures = [specimen.modality.liveness(each) for each in specimen.features(everyone=True)]
    findings = [finding for found in captures for finding in found]
    if not findings:
        return NOT_OFFERED
    require(all(each.name and each.reason for each in findings), "A finding lacks its name or its reason.")
    failed = [each.name for each in findings if each.passed is False]
    for name in failed:
        count = failed.count(name)
        require(
            2 * count <= len(captures),
            f"The {name} check calls {count} of {len(captures)} good samples spoofs.",
        )
    return None


@check(
    "Write mark() and repeats() together. A mark holds what is chance in one capture, not what is the"
    " person's, and repeats() gives one boolean for each earlier mark."
)
def replay(specimen: Specimen) -> str | None:
    modality = specimen.modality
    marks = [mark for each in specimen.features() if (mark := modality.mark(each)) is not None]
    if not marks:
        return NOT_OFFERED
    earlier, verdicts = stored(marks), 0
    for index, mark in enumerate(marks):
        others = earlier[:index] + earlier[index + 1 :]
        if (same := modality.repeats(mark, Batch([*others, earlier[index]]))) is not None:
            verdicts += 1
            require(not same[:-1].any(), "One sample is taken for a replay of a different one.")
            require(same[-1], "The very same sample is not recognised as a replay.")
    return None if verdicts else "passed, though repeats() found every sample too plain to judge"


@check(
    "Whatever compare() reads of a sample, mark() must cover, and repeats() must find it at any place, speed"
    " and gain at which it still matches. Choose the part to use once, in extract(), for both."
)
def altered_replay(specimen: Specimen) -> str | None:
    modality, samples, captures = specimen.modality, specimen.samples(), specimen.features()
    known = modality.mark(captures[0])
    if known is None or not modality.repeats(known, earlier := Batch(stored([known]))):
        return NOT_OFFERED
    genuine, _ = specimen.same_person()
    own = specimen.scores[0]
    a_match = np.median(specimen.scores[genuine]) if genuine.any() else (own[0] + own[1:].max()) / 2
    for how, altered in _alterations(samples[0], samples[-1]):
        with suppress(UnusableSampleError, InputError):
            features = modality.extract(altered)
            is_spoof = any(finding.passed is False for finding in modality.liveness(features))
            if not is_spoof and specimen.compare([features], captures[:1])[0, 0] >= a_match:
                mark = modality.mark(features)
                found = mark is not None and modality.repeats(mark, earlier)
                require(found, f"A sample offered again {how} still matches, and is not found as a replay.")
    return None


def _alterations(sample: object, other: object) -> Iterator[tuple[str, Signal | Image]]:
    if not isinstance(sample, Signal | Image):
        raise UntestableError(f"the kit cannot alter a {type(sample).__name__}")
    values, others = arrays_of(sample)[0].astype(np.float64), arrays_of(other)[0]
    length, blank = len(values), np.full_like(values, np.nanmedian(values))
    changed = {
        "after a blank": np.concatenate([blank, values]),
        "without its start": values[length // 4 :],
        "without its end": values[: -length // 4],
        "with its halves swapped": np.roll(values, length // 2, axis=0),
        "at a lower gain": blank + 0.5 * (values - blank),
    }
    if others.shape[1:] == values.shape[1:]:
        changed["after a piece of another"] = np.concatenate([others[: len(others) // 3], values])
    for how, array in changed.items():
        if isinstance(sample, Signal):
            yield how, Signal(array, sample.fs, sample.channels)
        else:
            yield how, Image(array.astype(sample.pixels.dtype), sample.dpi)
    if isinstance(sample, Signal):
        yield "a little faster", Signal(values, 1.06 * sample.fs, sample.channels)
        yield "a little slower", Signal(values, 0.9 * sample.fs, sample.channels)


@check("Draw on the figure that is passed in, and draw an unusable sample too: that is when users look.")
def plot(specimen: Specimen) -> str | None:
    if not specimen.modality.offers("plot"):
        return NOT_OFFERED
    from matplotlib.figure import Figure

    samples = specimen.samples()[:1]
    if isinstance(samples[0], Signal):
        samples.append(Signal(np.zeros_like(samples[0].samples), samples[0].fs, samples[0].channels))
    elif isinstance(samples[0], Image):
        samples.append(Image(np.zeros_like(samples[0].pixels), samples[0].dpi))
    for sample in samples:
        figure = Figure()
        specimen.modality.call("plot", sample, figure)
        require(figure.axes, "plot() left the figure empty.")
    return None


@check("Draw the person's traits from `person`, what varies from `capture`, and nothing from elsewhere.")
def simulation(specimen: Specimen) -> str | None:
    first = specimen.simulate(0, 0)
    if first is None:
        return NOT_OFFERED

    def same(other: object) -> bool:
        return all(map(agree, arrays_of(first), arrays_of(other)))

    require(same(specimen.simulate(0, 0)), "The same generators gave two different samples.")
    require(not same(specimen.simulate(0, 1)), "Two captures of one person are identical.")
    specimen.modality.extract(specimen.modality.load(first))
    return None
