"""How often a short list loses a slower matcher's first candidate, on real people.

python -m benchmarks.gallery_recall

These galleries are small, so the index is forced on them, with a list of a few people.
"""

from contextlib import suppress

from benchmarks.gallery_people import real_people
from biofuse import BiofuseError, Config, Verifier
from biofuse.engine.acquisition import Presentation

SHORT_LISTS = (2, 5, 10)


def firsts(people: dict[str, list[Presentation]], probes: list[Presentation], **settings: int) -> list[str]:
    with Verifier(config=Config(gallery=settings), liveness=False, lockout=False) as verifier:
        for name, attempts in people.items():
            with suppress(BiofuseError):
                verifier._registrar.enroll(name, attempts)
        results = [verifier._recogniser.identify(probe, verifier._search, 1) for probe in probes]
    return [result.candidates[0].subject if result.candidates else "" for result in results]


def main() -> None:
    for manifest, modality in [("voice", "voice"), ("pcg", "pcg"), ("ptb-xl-12-lead", "ecg")]:
        people, probes = real_people(manifest, modality)
        attempts, truth = [probe.attempt for probe in probes], [probe.row.subject for probe in probes]
        exact = firsts(people, attempts)
        print(f"{manifest}, {len(people)} people: rank-1 {share(exact, truth)} by exact search")
        for count in SHORT_LISTS:
            listed = firsts(people, attempts, exact_up_to=1, short_list=count)
            print(
                f"  list of {count}: the same first for {share(listed, exact)}, rank-1 {share(listed, truth)}"
            )


def share(ours: list[str], theirs: list[str]) -> str:
    return f"{sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours):.1%}"


if __name__ == "__main__":
    main()
