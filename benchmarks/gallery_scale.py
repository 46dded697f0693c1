"""What a SQLite gallery costs as it grows, and what its search index misses.

python -m benchmarks.gallery_scale [--sizes 1000 100000 1000000]

Heartprint's real people are enrolled first, and their probes search the gallery. The rest are generated:
their vectors are drawn from a Gaussian fitted to Heartprint's. A million need about 3 GB of disk.
Times are CPU time, unless they say wall.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import cycle, product
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from benchmarks.gallery_people import Probe, enrol, real_people
from benchmarks.processes import run_measured
from biofuse import Signal, Verifier
from biofuse.ecg.simulation import simulate_ecg
from biofuse.gallery.records import StoredTemplate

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
    """Generates people. All but their vector is some real capture's."""

    def __init__(self, verifier: Verifier) -> None:
        self._store, self._random = verifier._store, np.random.default_rng(0)
        templates = [self._store.require(name).templates["ecg"] for name in verifier.subjects()]
        self._model_id, self._real = (
            templates[0].model_id,
            [each for one in templates for each in one.captures],
        )
        self._vectors = np.array([each["vectors"][0] for each in self._real])
        self.width = self._vectors.shape[1]

    def grow_to(self, size: int) -> None:
        store, real = self._store, self._vectors
        while (count := min(CHUNK, size - store.last_number())) > 0:
            drawn = self._random.multivariate_normal(real.mean(0), np.cov(real.T), count)
            chosen = self._random.integers(len(real), size=count)
            drawn *= (np.linalg.norm(real[chosen], axis=1) / np.linalg.norm(drawn, axis=1))[:, None]
            with store.changing():
                for number, (vector, at) in enumerate(zip(drawn, chosen, strict=True), store.last_number()):
                    features = {**self._real[at], "vectors": vector[None].astype(np.float32)}
                    templates = {"ecg": StoredTemplate(self._model_id, [features])}
                    store.save(store.add(f"generated {number}"), [("enroll", "new")], templates=templates)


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


def time_calls(verifier: Verifier, baseline: Verifier, size: int, width: int) -> None:
    samples = [simulated(0, size + capture) for capture in range(REPEATS)]
    others = {f"newcomer {number}": simulated(size + number, 0) for number in range(REPEATS)}
    both, matrix = (verifier, baseline), np.random.default_rng(0).random((size, width), np.float32)
    identify, bare = in_turns(
        others.values(), lambda ecg: verifier.identify(ecg=ecg), lambda _: matrix @ matrix[0]
    )
    verify = in_turns(samples, *(lambda ecg, v=v: v.verify("simulated 0", ecg=ecg) for v in both))
    enroll = in_turns(others, *(lambda name, v=v: v.enroll(name, ecg=others[name]) for v in both))
    for each, name in product(both, others):
        each.delete(name)
    for call, (here, there) in {"verify": verify, "enroll": enroll}.items():
        print(f"  {call} {here:.2f} ms, {here / there:.2f} times that among the real people alone")
    print(f"  identify {identify:.1f} ms, {identify / bare:.2f} times a bare product of {bare:.2f} ms")


def recall(verifier: Verifier, probes: list[Probe], size: int) -> None:
    """A person whom fewer than one in `size` outscore would tend to come first in a search of everyone."""
    settings, index = verifier.config.gallery, verifier._search._index("ecg")
    strong = short = long = 0
    for probe in probes:
        features = verifier._modalities["ecg"].extract(probe.sample)
        number = verifier._store.require(probe.subject).number
        long += number in index.nearest(features, settings.exact_up_to)[0]
        if verifier.compare(probe.subject, ecg=probe.sample).fmr < 1 / size:
            strong += 1
            short += number in index.nearest(features, settings.short_list)[0]
    print(
        f"  of {strong} probes that score enough to come first, the short list holds the person for {short}"
    )
    print(f"  of all {len(probes)}, a fusion's list of {settings.exact_up_to} holds the person for {long}")


def first_voice_search(folder: Path, size: int = 10_000) -> None:
    """For time and memory alone: the people are copies of one clip each of the test manifest's."""
    people, probes = real_people("voice", "voice")
    with Verifier(file := folder / "voices.db", liveness=False) as verifier:
        enrol(verifier, people, "voice")
        store = verifier._store
        templates = [store.require(name).templates["voice"] for name in people]
        with store.changing():
            for number, template in zip(range(len(people), size), cycle(templates)):
                copy = template.changed(captures=template.captures[:1])
                store.save(store.add(f"copy {number}"), [], templates={"voice": copy})
    clip = probes[0].sample
    soundfile.write(folder / "probe.wav", clip.samples, int(clip.fs))
    cost = run_measured(
        [sys.executable, "-m", "biofuse", "identify", "-g", file, "--voice", folder / "probe.wav"]
    )
    print(f"`biofuse identify` by voice among {size:,}: {cost.seconds:.1f} s wall, {cost.megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    sizes = parser.parse_args().sizes
    with tempfile.TemporaryDirectory() as folder:
        first_voice_search(Path(folder))
    people, probes = real_people("heartprint")
    with tempfile.TemporaryDirectory() as folder, Verifier(file := Path(folder, "people.db")) as filling:
        enrol(filling, people)
        crowd = Crowd(filling)
        filling.enroll("simulated 0", ecg=simulated(0, 0))
        filling.gallery.backup(small := Path(folder, "small.db"))
        for size in sizes:
            crowd.grow_to(size)
            filling._store.database.checkpoint()
            print(f"{size:,} people, {file.stat().st_size / 2**20:,.0f} MB on disk")
            with Verifier(file, lockout=False) as verifier, Verifier(small, lockout=False) as baseline:
                time_calls(verifier, baseline, size, crowd.width)
            with Verifier(file, lockout=False, liveness=False) as verifier:
                recall(verifier, probes[::2], size)
            for call in ("verify", "identify"):
                cost = run_measured([sys.executable, "-c", OPEN_AND, file, call])
                print(
                    f"  first {call} of a process: {cost.seconds:.1f} s wall, {cost.megabytes:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
