"""The evaluation's answers are a `Verifier`'s, trial by trial."""

import numpy as np
import pytest

from biofuse import Config, Verifier
from biofuse.evaluation import evaluate
from biofuse.evaluation.protocol.manifest import read_manifest, write_manifest
from biofuse.evaluation.protocol.workers import Workers

#: The evaluation measures matching, so the checks that remember earlier attempts are off.
MATCHING_ONLY = {"liveness": {"enabled": False}, "lockout": {"enabled": False}}


@pytest.fixture(autouse=True)
def _extract_once(monkeypatch):
    """A `Verifier` would extract each probe again for every person that it is tried against."""
    from biofuse.evaluation.protocol.cache import content_of
    from biofuse.plugin.checked import CheckedModality

    extract, known = CheckedModality.extract, {}

    def remembered(self, sample, beat_times=None):
        key = self.name, content_of(sample), beat_times is None
        if key not in known:
            known[key] = extract(self, sample, beat_times)
        return known[key]

    monkeypatch.setattr(CheckedModality, "extract", remembered)


def few_people(data, folder, name, modalities, config, people):
    """The rows of some people who can all enrol, with two probes each and two strangers."""
    rows = read_manifest(data / f"{name}.csv", ["ecg", "fingerprint", "voice", "pcg"], modalities).rows
    subjects = list(dict.fromkeys(row.subject for row in rows if row.role == "probe"))[: people + 2]
    kept = [
        row
        for at, subject in enumerate(subjects)
        for role, most in (("enroll", int(at < people)), ("probe", 2 if at % 4 == 0 or at >= people else 0))
        for row in [row for row in rows if (row.subject, row.role) == (subject, role)][:most]
    ]
    write_manifest(folder / "all.csv", kept)
    failures = evaluate(folder / "all.csv", config=config).failures
    unenrolled = {kept[failure.row - 2].subject for failure in failures if failure.role == "enroll"}
    return [row for row in kept if row.role == "probe" or row.subject not in unenrolled]


@pytest.mark.parametrize(
    ("manifest", "modalities", "people", "settings"),
    [
        ("heartprint", ["ecg"], 24, {}),
        ("voice", ["voice"], 24, {}),
        ("pcg", ["pcg"], 24, {}),
        ("fingerprint", ["fingerprint"], 8, {}),
        ("ecg-pcg", ["ecg", "pcg"], 12, {"target_fmr": 0.02}),
        ("ecg-pcg", ["ecg", "pcg"], 12, {"target_fmr": 0.02, "optional": ["pcg"]}),
        ("chimeric", ["ecg", "fingerprint", "voice"], 8, {}),
        ("chimeric", ["ecg", "voice"], 8, {"fusion": "cascade", "target_fmr": 0.05}),
        ("chimeric", ["ecg", "voice"], 8, {"fusion": "borda", "target_fmr": 0.05}),
        ("chimeric", ["ecg", "voice"], 8, {"fusion": "sum", "veto": {"voice": 0.01}}),
    ],
)
def test_verify_and_identify_decide_as_the_evaluation(data, tmp_path, manifest, modalities, people, settings):
    config = Config(**MATCHING_ONLY, **settings)
    rows = few_people(data, tmp_path, manifest, modalities, config, people)
    write_manifest(tmp_path / "manifest.csv", rows)
    system = "fused" if len(modalities) > 1 else modalities[0]
    found = evaluate(tmp_path / "manifest.csv", config=config).scores(system)

    workers, accepted, named = Workers.of(config), [], []
    with Verifier(config=config) as verifier:
        for row in rows:
            if row.role == "enroll":
                verifier.enroll(row.subject, **row.sources)
        for row in rows:
            if row.role == "probe":
                samples = {name: workers[name].load(source) for name, source in row.sources.items()}
                accepted.append([verifier.verify(person, **samples).accepted for person in found.people])
                named.append(verifier.identify(**samples).subject)
    np.testing.assert_array_equal(found.accepted, accepted)
    assert [found.people[column] if column >= 0 else None for column in found.named] == named
    assert found.accepted.any()
    assert not found.accepted.all()
