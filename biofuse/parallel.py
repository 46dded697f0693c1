"""Spreads many small jobs over all cores, with a progress bar."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

from biofuse.errors import silenced

Job = TypeVar("Job")
Done = TypeVar("Done")

#: Fewer jobs than this do not repay the two seconds that worker processes take to start.
FEWEST_FOR_PROCESSES = 300


def run_all(work: Callable[[Job], Done], jobs: Sequence[Job], label: str) -> Iterator[Done]:
    """Each job's result, in order. `work` must be picklable."""
    if len(jobs) < FEWEST_FOR_PROCESSES:
        yield from tracked(map(work, jobs), label, len(jobs))
        return
    # joblib replaces a worker that grew by loading a library. Raised as an error, its warning would end the
    # thread that collects the results, and this call would never return.
    with silenced("joblib"):
        yield from tracked(Parallel(-1, return_as="generator")(map(delayed(work), jobs)), label, len(jobs))


def tracked(items: Iterable[Done], label: str, total: int | None = None) -> Iterator[Done]:
    """The items, with a progress bar if there is a terminal to draw it on."""
    console = Console(stderr=True)
    yield from track(items, label, total, console=console, transient=True, disable=not console.is_terminal)
