"""ECG and the bundled plugins keep the contract that a third party's must."""

from collections import defaultdict

import pytest

from biofuse import MissingExtraError
from biofuse.evaluation.protocol.manifest import read_manifest
from biofuse.testing import check_modality, parametrize_with_checks

MANIFESTS = {"ecg": "ecg-id-same-day", "fingerprint": "fingerprint", "voice": "voice", "pcg": "pcg"}


@parametrize_with_checks(list(MANIFESTS))
def test_on_simulated_people(plugin, check):
    try:
        check(plugin)
    except MissingExtraError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", MANIFESTS)
def test_on_real_people(data, name):
    people = defaultdict(list)
    for row in read_manifest(data / f"{MANIFESTS[name]}.csv", [name]).rows:
        people[row.subject].append(row.sources[name])
    try:
        outcomes = check_modality(name, [sources[:2] for sources in people.values()][:4])
    except MissingExtraError as error:
        pytest.skip(str(error))
    assert not [outcome for outcome in outcomes.values() if outcome.startswith("skipped")]
