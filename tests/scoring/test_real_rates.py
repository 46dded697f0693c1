"""A slice of `benchmarks/false_matches.py`, under the shipped calibrations."""

from functools import cache
from importlib import import_module

import pytest

from benchmarks import false_matches
from biofuse.plugin.discovery import Modalities

pytestmark = pytest.mark.usefixtures("data")


@cache
def site(name, manifest, damage=None, people=None):
    modality = Modalities()[name]
    whole = false_matches.sites_of(modality, manifest)[0]
    enrolments = dict(list(whole.enrolments.items())[:people])
    probes = [probe for probe in whole.probes if probe[0] in enrolments][:150]
    harm = damage and import_module(f"training.{name}.damage").DAMAGE[damage]
    return false_matches.extracted(modality, false_matches.Site(manifest, enrolments, probes), harm)


def excess(name, users, size, before=(), after=()):
    return false_matches.excess(false_matches.impostor_scores(Modalities()[name], users, size, before, after))


@pytest.mark.parametrize(
    ("name", "manifest", "damage"),
    [
        ("ecg", "heartprint", None),
        ("ecg", "ecg-id-same-day", "a tall T wave"),
        ("ecg", "ecg-id-same-day", "muscle noise"),
        ("ecg", "heartprint", "clipped"),
        ("ecg", "ptb-xl-b-12-lead", "band of 5 to 25 Hz"),
        ("voice", "voice", "white noise at 15 dB"),
        ("pcg", "pcg", "white noise at 15 dB"),
        ("fingerprint", "fingerprint", "blur"),
    ],
)
def test_the_rate_holds_under_shared_damage(name, manifest, damage):
    users = site(name, manifest, damage, 40)
    assert excess(name, users, 1) <= false_matches.LIMIT_WITH_FEW
    assert excess(name, users, None) <= false_matches.LIMIT


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize(
    ("manifest", "damage"),
    [("heartprint", None), ("wearable", None), ("heartprint", "disguised as the hospital's")],
)
def test_the_rate_holds_beside_another_sensors_people(manifest, damage, place):
    patients = list(site("ecg", "ptb-xl-b-lead-i").enrolments.values())
    assert excess("ecg", site("ecg", manifest, damage, 40), 20, **{place: patients}) <= false_matches.LIMIT
