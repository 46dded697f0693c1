"""Where an evaluation's extraction and scoring run: here on all cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from pickle import PicklingError
from threading import RLock
from typing import Any
from uuid import uuid4

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from biofuse.config import Config
from biofuse.errors import BiofuseError
from biofuse.evaluation.protocol.cache import FeatureCache
from biofuse.evaluation.protocol.in_memory import InMemory
from biofuse.parallel import Done, Job, run_all, tracked
from biofuse.plugin import Features, Modality, require_extra
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities, register, registered
from biofuse.plugin.pretrained import user_cache
from biofuse.profile import Profile

_TASKS_ON_A_CLUSTER = 256
_CONNECT_SECONDS = 15
#: Each holds a block of scores.
_MOST_THREADS = 8
#: BLAS rounds differently for each number of its threads, and its limit is the whole process's.
_ONE_BLAS_THREAD = RLock()


@dataclass(frozen=True)
class Workers:
    """Small and picklable: each process builds its own modalities from it, once for each `run`.

    `own` holds the modalities in use that this program registered, which no other process has installed.
    """

    config: Config = field(compare=False)
    cache: Path | None
    scheduler: str | None
    run: str
    own: Mapping[str, type[Modality] | Modality] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, config: Config, cache: bool = True, scheduler: str | None = None) -> "Workers":
        if scheduler:
            require_extra("dask", "distributed")
        portable = config.with_changes(profile=config.profile and config.profile.absolute())
        return cls(portable, user_cache() / "features" if cache else None, scheduler, uuid4().hex)

    def loaded(self, names: Sequence[str]) -> "Workers":
        """For these modalities. A plugin that cannot load fails here, and does not pass for bad files."""
        workers = replace(self, own={name: each for name, each in registered().items() if name in names})
        for name in names:
            workers[name]
        return workers

    def __getitem__(self, name: str) -> CheckedModality:
        return _modality(self, name)

    def map(self, work: Callable[[Job], Done], jobs: Sequence[Job], label: str) -> Iterator[Done]:
        if self.scheduler is not None:
            return tracked(_on_cluster(self.scheduler, work, jobs), label, len(jobs))
        # A notebook's modality may hold what cannot be sent to another process, such as an open model.
        return _in_threads(work, jobs, label) if self.own else run_all(work, jobs, label)

    def score(self, work: Callable[[Job], Done], blocks: Sequence[Job]) -> list[Done]:
        """Like `map`, but in threads here: they share the gallery, and matchers compute outside the GIL."""
        if self.scheduler is not None and blocks:
            return list(self.map(work, blocks, "Scoring"))
        with _ONE_BLAS_THREAD, threadpool_limits(1, "blas"):  # as on a cluster's workers
            return list(_in_threads(work, blocks, "Scoring"))


class _Portable(CheckedModality):
    """A modality that travels by name and remembers what it extracted."""

    def __init__(self, workers: Workers, name: str) -> None:
        config = workers.config
        if name in workers.own:
            register(name, workers.own[name])
        profile = Profile() if config.profile is None else Profile.load(config.profile)
        modality = Modalities(config.options, profile.adapt)[name]
        super().__init__(name, modality.plugin, modality.calibration)
        self._workers = workers
        options = config.options.get(name, {})
        self._cache = workers.cache and FeatureCache(workers.cache, self.plugin, options, workers.run)

    def __reduce__(self) -> tuple[Any, ...]:
        return _modality, (self._workers, self.name)

    def load(self, given: object) -> Any:
        return given.loaded(self) if isinstance(given, InMemory) else super().load(given)

    def extract(self, sample: object, beat_times: np.ndarray | None = None) -> Features:
        extract = partial(super().extract, sample, beat_times)
        return self._cache.features(sample, beat_times, extract) if self._cache else extract()


@lru_cache(maxsize=16)
def _modality(workers: Workers, name: str) -> CheckedModality:
    return _Portable(workers, name)


def _in_threads(work: Callable[[Job], Done], jobs: Sequence[Job], label: str) -> Iterator[Done]:
    threads = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
    try:
        yield from tracked(threads.map(work, jobs), label, len(jobs))
    finally:
        threads.shutdown(cancel_futures=True)


def _on_cluster(address: str, work: Callable[[Job], Done], jobs: Sequence[Job]) -> Iterator[Done]:
    import cloudpickle
    from distributed import Client

    try:
        sent = cloudpickle.dumps(work)
    except (TypeError, PicklingError) as error:
        raise BiofuseError(
            f"A modality or a method cannot be sent to the cluster: {error}. Register the class, and let its"
            " constructor load the model."
        ) from None
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise BiofuseError(f"The Dask scheduler at {address} cannot be reached: {error}") from None
    with client:
        # A task's result, unlike scattered data, is computed again when the worker that held it is lost.
        # Bytes, because Dask would otherwise walk through every array in search of tasks.
        shared = client.submit(bytes, sent, pure=False)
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
