"""What a SQLite gallery costs as it grows, and what its search index misses.

python -m benchmarks.gallery_scale [--sizes 1000 100000 1000000]

The real people of three test manifests are enrolled first. The rest are generated: their vectors are drawn
from a Gaussian fitted to Heartprint's, whose probes search them. A million need about 2 GB of disk.
Times are CPU time, unless they say wall.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.gallery_people import Probe, real_people
from benchmarks.processes import run_measured
from biofuse import BiofuseError, Signal, Verifier
from biofuse.ecg.simulation import simulate_ecg
from biofuse.engine.acquisition import lasting
from biofuse.gallery.records import StoredTemplate
from biofuse.scoring.matcher import Matcher

CHUNK = 10_000
REPEATS = 40
OPEN_AND = """
import sys, numpy as np, biofuse
from biofuse.ecg.simulation import simulate_ecg
ecg = simulate_ecg(np.random.default_rng(0), np.random.default_rng(), 10)
verifier = biofuse.Verifier(sys.argv[1], lockout=False)
verifier.verify("simulated 0", ecg=ecg) if sys.argv[2] == "verify" else verifier.identify(ecg=ecg)
"""


def simulated(person: int, capture: int) -> Signal:
    return simulate_ecg(np.random.default_rng(person), np.random.default_rng([person, capture, 1]), 10)


class Crowd:
    """Generates people, and keeps each probe's best match among everyone, by the full matcher."""

    def __init__(self, verifier: Verifier, probes: list[Probe]) -> None:
        self._verifier, self._random = verifier, np.random.default_rng(0)
        self.probes = [probe for probe in probes if probe.attempt.captures]
        self.features = [lasting(probe.attempt.captures["ecg"].features) for probe in self.probes]
        self.size = len(verifier.subjects())
        self._evidence = np.full(len(self.probes), -np.inf)
        self.best = np.full(len(self.probes), "", dtype=object)
        self._compare({name: verifier._store.require(name).templates["ecg"] for name in verifier.subjects()})

    def grow_to(self, size: int) -> None:
        store, real = self._verifier._store, np.array([each["vectors"][0] for each in self.features])
        model_id = self._verifier._modalities["ecg"].plugin.model_id
        while self.size < size:
            drawn = self._random.multivariate_normal(
                real.mean(0), np.cov(real.T), min(CHUNK, size - self.size)
            )
            drawn = (drawn / np.linalg.norm(drawn, axis=1, keepdims=True)).astype(np.float32)
            people = {
                f"generated {number}": StoredTemplate(
                    model_id, [{**self.features[0], "vectors": vector[None]}], False
                )
                for number, vector in enumerate(drawn, self.size)
            }
            with store.changing():
                for name, template in people.items():
                    store.save(store.add(name), [("enroll", "new")], templates={"ecg": template})
            self._compare(people)
            self.size += len(people)

    def _compare(self, people: dict[str, StoredTemplate]) -> None:
        population = self._verifier._population
        references = [population.references("ecg", template) for template in people.values()]
        matcher = Matcher(population.cohort("ecg"), references)
        evidence = matcher.score(self.features).evidence
        better = evidence.max(axis=1) > self._evidence
        self._evidence[better] = evidence.max(axis=1)[better]
        self.best[better] = np.array(list(people), dtype=object)[evidence.argmax(axis=1)][better]


def in_turns(inputs: Iterable[Any], *calls: Callable[[Any], object]) -> list[float]:
    """Each call's median in milliseconds. Taking turns gives them all the same noise."""
    spent = []
    for each in inputs:
        moments = [time.process_time()]
        for call in calls:
            call(each)
            moments.append(time.process_time())
        spent.append(np.diff(moments))
    return (1000 * np.median(spent, axis=0)).tolist()


def time_calls(file: Path, small: Path, size: int, width: int) -> None:
    samples = [simulated(0, size + capture) for capture in range(REPEATS)]
    others = {f"newcomer {number}": simulated(size + number, 0) for number in range(REPEATS)}
    with Verifier(file, lockout=False) as verifier, Verifier(small, lockout=False) as baseline:
        both = (verifier, baseline)
        verify = in_turns(samples, *(lambda ecg, v=v: v.verify("simulated 0", ecg=ecg) for v in both))
        enroll = in_turns(others, *(lambda name, v=v: v.enroll(name, ecg=others[name]) for v in both))
        for each, name in product(both, others):
            each.delete(name)
        matrix = np.random.default_rng(0).random((size, width), np.float32)
        identify, bare = in_turns(
            others.values(), lambda ecg: verifier.identify(ecg=ecg), lambda _: matrix @ matrix[0]
        )
    for call, (here, there) in {"verify": verify, "enroll": enroll}.items():
        print(f"  {call} {here:.2f} ms, {here / there:.2f} times that among the real people alone")
    print(f"  identify {identify:.1f} ms, {identify / bare:.2f} times a bare product of {bare:.2f} ms")
    for call in ("verify", "identify"):
        cost = run_measured([sys.executable, "-c", OPEN_AND, file, call])
        print(f"  a new process, to its first {call}: {cost.seconds:.1f} s wall, {cost.megabytes:.0f} MB")


def recall(file: Path, crowd: Crowd) -> None:
    with Verifier(file) as verifier:
        settings, search = verifier.config.gallery, verifier._search
        index = search._index("ecg")

        def listed(names: Iterable[str], count: int) -> str:
            found = [
                verifier._store.require(name).number in index.nearest(probe, count)[0]
                for name, probe in zip(names, crowd.features, strict=True)
            ]
            return f"{sum(found)} of {len(found)}"

        first = listed(crowd.best, settings.short_list)
        print(f"  the short list of {settings.short_list} holds exact search's first for {first} probes")
        own = listed([probe.row.subject for probe in crowd.probes], settings.exact_up_to)
        print(f"  a fusion's list of {settings.exact_up_to} holds the right person for {own}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    sizes = parser.parse_args().sizes
    people, probes = real_people("heartprint")
    people |= real_people("ptb-xl-lead-i")[0] | real_people("ecg-id-same-day")[0]
    with tempfile.TemporaryDirectory() as folder, Verifier(file := Path(folder, "people.db")) as verifier:
        for name, attempts in people.items():
            with suppress(BiofuseError):
                verifier._registrar.enroll(name, attempts)
        verifier.enroll("simulated 0", ecg=simulated(0, 0))
        verifier.gallery.backup(small := Path(folder, "small.db"))
        crowd = Crowd(verifier, [probe for probe in probes[::2] if probe.row.subject in verifier.subjects()])
        for size in sizes:
            crowd.grow_to(size)
            print(f"{size:,} people, {file.stat().st_size / 2**20:,.0f} MB on disk")
            time_calls(file, small, size, crowd.features[0]["vectors"].shape[1])
            recall(file, crowd)


if __name__ == "__main__":
    main()
