"""How often a short list loses a slower matcher's first candidate, on real people.

python -m benchmarks.gallery_recall

These galleries are small, so the index is forced on them, with a list of a few people.
"""

import tempfile
from pathlib import Path

from benchmarks.gallery_people import Probe, enrol, real_people
from biofuse import Config, Verifier

SHORT_LISTS = (2, 5, 10)


def firsts(gallery: Path, name: str, probes: list[Probe], **settings: int) -> list[str]:
    with Verifier(gallery, config=Config(gallery=settings), liveness=False, lockout=False) as verifier:
        results = [verifier.identify(top=1, **{name: probe.sample}) for probe in probes]
    return [result.candidates[0].subject if result.candidates else "" for result in results]


def main() -> None:
    for manifest, name in [("voice", "voice"), ("pcg", "pcg"), ("ptb-xl-12-lead", "ecg")]:
        people, probes = real_people(manifest, name)
        with tempfile.TemporaryDirectory() as folder:
            with Verifier(gallery := Path(folder, "people.db"), liveness=False) as verifier:
                enrol(verifier, people, name)
            exact, truth = firsts(gallery, name, probes), [probe.subject for probe in probes]
            print(f"{manifest}, {len(people)} people: rank-1 {share(exact, truth)} by exact search")
            for count in SHORT_LISTS:
                listed = firsts(gallery, name, probes, exact_up_to=1, short_list=count)
                print(f"  list of {count}: the same first for {share(listed, exact)}")


def share(ours: list[str], theirs: list[str]) -> str:
    return f"{sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours):.1%}"


if __name__ == "__main__":
    main()
