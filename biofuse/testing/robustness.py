"""Checks that a plugin stands up to threads and to bad input, and leaves its arguments alone."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier
from typing import Any

import numpy as np

from biofuse.errors import InputError, PluginError, UnusableSampleError
from biofuse.plugin import Batch, Features
from biofuse.samples import Image, Signal
from biofuse.testing.requirements import BreachError, UntestableError, agree, arrays_of, difference, require
from biofuse.testing.specimen import Specimen, check

_EXTRACTIONS, _COMPARISONS = 3, 20
#: Python switches threads every 5 ms, in which time a small plugin is done.
_SWITCH_SECONDS = 1e-6


@check("One instance serves many threads: keep working data in local variables, not on self or in a module.")
def thread_safety(specimen: Specimen) -> None:
    samples, expected = specimen.samples(), specimen.features()
    scores, references = specimen.compare(expected, expected), Batch(specimen.features())
    modality, start = specimen.anew(), Barrier(len(samples))

    def work(index: int) -> None:
        start.wait()
        for _ in range(_EXTRACTIONS):
            changed = difference([expected[index]], [modality.extract(specimen.samples()[index])])
            require(not changed, f"Extracting in several threads at once changed {changed}.")
        for _ in range(_COMPARISONS):
            row = modality.compare(Batch([expected[index]]), references)[0]
            require(agree(scores[index], row, scores), "Comparing in several threads at once changed scores.")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with ThreadPoolExecutor(len(samples)) as pool:
            list(pool.map(work, range(len(samples))))
    finally:
        sys.setswitchinterval(interval)


@check(
    "Samples are the caller's, and features and batches are shared: write x = x - mean, not x -= mean, and"
    " copy a slice before you return it."
)
def input_unmodified(specimen: Specimen) -> None:
    modality = specimen.modality
    for sample, original in zip(specimen.samples(), specimen.samples(), strict=True):
        extracted = modality.extract(sample)
        for now, before in zip(arrays_of(sample), arrays_of(original), strict=False):
            require(np.array_equal(now, before, equal_nan=True), "extract() changed the sample.")
            for name, array in extracted.items():
                shared = isinstance(sample, Signal | Image) and np.may_share_memory(array, now)
                require(not shared, f"The array {name!r} is a view of the sample, which may be reused.")

    def for_each(method: Callable[[Features], object]) -> Callable[[Batch], object]:
        return lambda batch: [method(each) for each in batch]

    singly = ("rederive", "quality", "vector", "beat_times", "liveness", "mark")
    calls: dict[str, Callable[[Batch], object]] = {
        "compare": lambda batch: modality.compare(batch, batch),
        "merge": lambda batch: modality.merge(batch[:2]),
        **{name: for_each(getattr(modality, name)) for name in singly},
    }
    for name, call in calls.items():
        batch = Batch(specimen.features())
        call(batch)
        changed = difference(specimen.features(), batch)
        require(not changed, f"{name}() changed {changed} of the features it was given.")


@check(
    "Before any arithmetic, raise biofuse.UnusableSampleError(problem, reason) for a capture that is empty,"
    " too short, blank or not finite. In read(), raise biofuse.ReadError for a file that is not yours."
)
def degenerate_input(specimen: Specimen) -> None:
    _bad_files(specimen)
    modality, captures = specimen.modality, specimen.features(everyone=True)
    genuine, _ = specimen.same_person()
    match = np.median(specimen.scores[genuine] if genuine.any() else specimen.scores.diagonal())
    for what, sample, holds in _degenerate(specimen.samples()[0]):
        try:
            # What a division by zero leads to is judged below, whatever the caller's warning filters.
            with np.errstate(all="ignore"):
                try:
                    features = modality.extract(sample)
                except (UnusableSampleError, InputError):
                    continue
                modality.quality(features), modality.vector(features), modality.liveness(features)
                scores = specimen.compare([features], [features, *captures])[0]
                specimen.compare(captures[:1], modality.merge([features]))
        except PluginError as error:
            raise BreachError(f"Given {what}: {error}") from error
        require(holds == "person" or scores[1:].max() < match, f"Given {what}, it matches a real capture.")
        require(holds != "nothing" or scores[0] < match, f"Once {what} is enrolled, another one matches it.")


def _bad_files(specimen: Specimen) -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "empty").touch()
        for name in ("missing", "empty"):
            try:
                with suppress(InputError, UnusableSampleError):
                    specimen.modality.extract(specimen.modality.load(Path(folder, name)))
            except PluginError as error:
                raise BreachError(f"Given a file that is {name}: {error}") from error


def _degenerate(like: object) -> Iterator[tuple[str, Signal | Image, str]]:
    """Bad samples in the form of a good one, each with what it holds: "nothing", "noise" or "person"."""
    if not isinstance(like, Signal | Image):
        raise UntestableError(f"the kit cannot make a bad {type(like).__name__}")
    values = arrays_of(like)[0]
    floats, middle = values.astype(np.float64), len(values) // 2
    gapped, spiked = floats.copy(), floats.copy()
    gapped[middle : middle + len(values) // 20 + 1], spiked[middle] = np.nan, np.inf
    noise = np.random.default_rng(0).uniform(np.nanmin(floats), np.nanmax(floats), values.shape)
    kind = "signal" if isinstance(like, Signal) else "image"
    cases: list[tuple[str, Any, str]] = [
        (f"an empty {kind}", values[:0].copy(), "nothing"),
        (f"a tiny {kind}", values[middle : middle + 2].copy(), "noise"),
        (f"an all-zero {kind}", np.zeros_like(values), "nothing"),
        (f"a constant {kind}", np.full_like(values, np.nanmax(floats)), "nothing"),
        (f"an all-NaN {kind}", np.full_like(floats, np.nan), "nothing"),
        ("white noise", noise.astype(values.dtype), "noise"),
        (f"a real {kind} with a gap of NaN", gapped, "person"),
        (f"a real {kind} with an infinite value", spiked, "person"),
    ]
    for what, bad, holds in cases:
        sample = Signal(bad, like.fs, like.channels) if isinstance(like, Signal) else Image(bad, like.dpi)
        yield what, sample, holds
