"""Where an evaluation's extraction and scoring run: here on all cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from numpy.typing import NDArray

from biofuse.config import Config
from biofuse.errors import BiofuseError
from biofuse.evaluation.protocol.cache import FeatureCache, cache_folder, content_of
from biofuse.parallel import Done, Job, run_all, tracked
from biofuse.plugin import Features, require_extra
from biofuse.plugin.checked import CheckedModality
from biofuse.profile import configure

_TASKS_ON_A_CLUSTER = 256
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Workers:
    """Small and picklable: each process builds its own modalities from it, once for each `run`."""

    config_json: str
    cache: Path | None
    scheduler: str | None
    run: str

    @classmethod
    def of(cls, config: Config, cache: bool = True, scheduler: str | None = None) -> "Workers":
        if scheduler:
            require_extra("dask", "distributed")
        portable = config.with_changes(profile=config.profile and config.profile.absolute())
        return cls(portable.model_dump_json(), cache_folder() if cache else None, scheduler, uuid4().hex)

    def __getitem__(self, name: str) -> CheckedModality:
        return _modality(self, name)

    def map(self, work: Callable[[Job], Done], jobs: Sequence[Job], label: str) -> Iterator[Done]:
        if self.scheduler is None:
            return run_all(work, jobs, label)
        return tracked(_on_cluster(self.scheduler, work, jobs), label, len(jobs))

    def score(self, work: Callable[[Job], Done], blocks: Sequence[Job]) -> Iterator[Done]:
        """Like `map`, but in threads here: they share the gallery, and matchers compute outside the GIL."""
        if self.scheduler is not None:
            yield from self.map(work, blocks, "Scoring")
        else:
            with ThreadPoolExecutor(os.cpu_count()) as threads:
                yield from tracked(threads.map(work, blocks), "Scoring", len(blocks))


class _Portable(CheckedModality):
    """A modality that travels by name and remembers what it extracted."""

    def __init__(self, workers: Workers, name: str) -> None:
        config = Config.model_validate_json(workers.config_json)
        modality = configure(config)[0][name]
        super().__init__(name, modality.plugin, modality.calibration)
        self._workers = workers
        self._cache = (
            FeatureCache(workers.cache, self.plugin, config.options.get(name)) if workers.cache else None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _modality, (self._workers, self.name)

    def extract(self, sample: object, beat_times: NDArray[Any] | None = None) -> Features:
        if self._cache is None or (content := content_of(sample)) is None:
            return super().extract(sample, beat_times)
        stated = [getattr(sample, name, None) for name in ("fs", "channels", "dpi")]
        identity = content + repr(stated).encode() + (b"" if beat_times is None else beat_times.tobytes())
        if (features := self._cache.get(identity)) is None:
            features = super().extract(sample, beat_times)
            self._cache.put(identity, features)
        return features


@lru_cache(maxsize=16)
def _modality(workers: Workers, name: str) -> CheckedModality:
    return _Portable(workers, name)


def _on_cluster(address: str, work: Callable[[Job], Done], jobs: Sequence[Job]) -> Iterator[Done]:
    import cloudpickle
    from distributed import Client

    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise BiofuseError(f"The Dask scheduler at {address} cannot be reached: {error}") from None
    with client:
        # A task's result, unlike scattered data, is computed again when the worker that held it is lost.
        # Bytes, because Dask would otherwise walk through every array in search of tasks.
        shared = client.submit(bytes, cloudpickle.dumps(work), pure=False)
        size = -(-len(jobs) // _TASKS_ON_A_CLUSTER) or 1
        tasks = [
            client.submit(_run_task, shared, cloudpickle.dumps(jobs[start : start + size]), pure=False)
            for start in range(0, len(jobs), size)
        ]
        while tasks:
            yield from tasks.pop(0).result()


def _run_task(work: bytes, jobs: bytes) -> list[Any]:
    import cloudpickle

    return list(map(cloudpickle.loads(work), cloudpickle.loads(jobs)))
