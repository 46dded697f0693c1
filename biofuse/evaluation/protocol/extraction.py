"""Features for every row of a manifest, by the code that `Verifier` uses. One bad file stops nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b

from biofuse.engine.acquisition import Presentation, acquire
from biofuse.errors import BiofuseError, UnusableSampleError
from biofuse.evaluation.protocol.cache import content_of
from biofuse.evaluation.protocol.manifest import Row
from biofuse.evaluation.protocol.workers import Workers


@dataclass(frozen=True)
class Extracted:
    """`contents` identifies each modality's recording by its values, so that a renamed copy is recognised."""

    row: Row
    attempt: Presentation
    contents: dict[str, bytes]


def extract_rows(rows: Sequence[Row], workers: Workers) -> list[Extracted]:
    return list(workers.map(partial(extract_row, workers), rows, "Extracting"))


def extract_row(workers: Workers, row: Row) -> Extracted:
    modalities = {name: workers[name] for name in row.sources}
    samples, failed, contents = {}, {}, {}
    for name, source in row.sources.items():
        try:
            samples[name] = modalities[name].load(source)
            contents[name] = content_of(samples[name]) or blake2b(source.path.read_bytes()).digest()
        except UnusableSampleError as refusal:
            failed[name] = refusal
        except (BiofuseError, OSError) as error:
            failed[name] = UnusableSampleError("unreadable", str(error))
    attempt = acquire(modalities, samples, tolerant=True)
    attempt.unusable.update(failed)
    return Extracted(row, attempt, {name: contents[name] for name in attempt.captures if name in contents})
