"""What keeps an evaluation honest: the trials that it refuses, and what a reader must know of the rest."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from biofuse.errors import ManifestError
from biofuse.evaluation.protocol.manifest import Manifest
from biofuse.evaluation.protocol.study import Extracted, Study
from biofuse.evaluation.report.model import Failure
from biofuse.scoring.trials import Array

_NOTES = {
    "virtual people": "These people are virtual: each joins the traits of unrelated persons, so the traits"
    " are independent by construction.",
    "simulated": "These people are simulated. The figures say nothing about real ones.",
}
_INCOMPARABLE = "incomparable", "It cannot be compared with this person's enrolment: another lead?"


def check_roles(manifest: Manifest) -> None:
    subjects = {
        role: {row.subject for row in manifest.rows if row.role == role}
        for role in ("enroll", "probe", "train")
    }
    if shared := subjects["train"] & (subjects["enroll"] | subjects["probe"]):
        raise ManifestError(
            f"{manifest.path}: {min(shared)!r} is both a training person and a test person"
            f" ({len(shared)} in all), which would flatter the figures. Give each person one part."
        )
    if len(subjects["enroll"]) < 2 or not subjects["probe"] & subjects["enroll"]:
        raise ManifestError(
            f"{manifest.path} needs two or more enrolled people and a probe from one of them. Without a role"
            " column, only a person's later visits probe, so it needs repeat visits."
        )


def check_recordings(manifest: Manifest, rows: Sequence[Extracted]) -> None:
    """Refuse a recording that would be compared with itself, or both learnt from and tested."""
    first_use: dict[tuple[str, object], Extracted] = {}
    for extracted in rows:
        # The path as well: another channel of one file is the same recording.
        paths = [(name, extracted.row.sources[name].path.resolve()) for name in extracted.contents]
        for name, content in [*extracted.contents.items(), *paths]:
            earlier, row = first_use.setdefault((name, content), extracted).row, extracted.row
            if earlier.role != row.role:
                raise ManifestError(
                    f"{manifest.path}: rows {earlier.line} ({earlier.role}) and {row.line} ({row.role})"
                    f" hold the same {name} recording, {row.sources[name].path.name}."
                    " Remove one: it would match itself."
                )


def labels_and_notes(manifest: Manifest, study: Study) -> tuple[list[str], list[str]]:
    share = study.same_visit_share()
    visit = "same-visit" if share == 1 else "partly same-visit" if share else "cross-visit"
    origins = list(compress(_NOTES, [manifest.virtual, manifest.simulated]))
    same = f"{share:.0%} of the genuine probes come from the enrolment's visit, which flatters them."
    strangers = len({probe.row.subject for probe in study.probes} - study.enrolments.keys())
    impostors = (
        f"{strangers} more people only probe. They are the strangers, whose trials are also given apart."
        if strangers
        else "Impostors are enrolled people too, unless a note says so. `--strangers 0.5` leaves half out."
    )
    notes = [*manifest.notes, *([same] if share else []), *map(_NOTES.__getitem__, origins), impostors]
    return [visit, *origins], notes


def failures(
    manifest: Manifest, rows: Sequence[Extracted], study: Study, genuine: Mapping[str, Array]
) -> list[Failure]:
    """`genuine` has, for each modality, each probe's score against its own person."""
    found = [
        (each.row, name, refusal.problem, refusal.reason)
        for each in rows
        for name, refusal in each.attempt.unusable.items()
    ]
    for name, scores in genuine.items():
        enrolled = [bool(captures) for captures in study.enrolled_features(name)]
        found += [
            (probe.row, name, *_INCOMPARABLE)
            for probe, own, score in zip(study.probes, study.truth, scores, strict=True)
            if own >= 0 and enrolled[own] and name in probe.attempt.captures and np.isnan(score)
        ]
    shown = manifest.shown
    return [Failure(at.line, at.role, name, shown(at.sources[name]), *why) for at, name, *why in found]


def gaps(study: Study, required: Sequence[str]) -> Iterator[str]:
    for name in required:
        enrolled = [any(name in each.row.sources for each in rows) for rows in study.enrolments.values()]
        pairs = zip(study.probes, study.truth, strict=True)
        if count := sum(own >= 0 and enrolled[own] and name not in probe.row.sources for probe, own in pairs):
            yield (
                f"Probes that lack their person's {name} are misses when fused ({count} in all)."
                " The `optional` setting changes that."
            )
