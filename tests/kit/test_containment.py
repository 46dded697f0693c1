"""A broken plugin never causes an accept, and never breaks the others."""

import inspect
import shutil
import sys

import numpy as np
import pytest

from biofuse import Outcome, PluginError, UnknownModalityError, Verifier
from biofuse.cli import people as commands
from biofuse.ecg.simulation import simulate_ecg
from biofuse.plugin import Finding
from biofuse.plugin.discovery import RESERVED_NAMES

from .faults import raising, scores
from .toys import Calibrated, Full, sample


def ecg(capture):
    return simulate_ecg(np.random.default_rng(0), np.random.default_rng(capture))


def still_serves(verifier):
    verifier.enroll("bo", sound=sample(1))
    assert verifier.verify("bo", sound=sample(1, 1))
    assert verifier.identify(sound=sample(1, 2)).subject == "bo"
    assert verifier.verify("bo", sound=sample(2)).outcome is Outcome.REJECT


@pytest.mark.parametrize(
    "members", [{"sensor": "optical"}, {"__init__": lambda self: setattr(self, "sensor", "optical")}]
)
def test_a_setting_named_sensor_is_not_taken_for_the_method(install, members):
    install("sound", type("Plugin", (Calibrated,), members))
    with Verifier() as verifier:
        still_serves(verifier)


@pytest.mark.parametrize(
    ("name", "plugin", "says"),
    [
        ("bad", "import no_such_library", "ModuleNotFoundError: No module named 'no_such_library'"),
        ("bad", "def (", "SyntaxError"),
        ("bad", "raise SystemExit(0)", "SystemExit"),
        ("bad", "Other = 1", "no attribute 'Plugin'"),
        ("bad", "class Plugin: ...", "must be a subclass"),
        ("bad", "from biofuse.plugin import Modality\nclass Plugin(Modality): ...", "abstract"),
        ("bad", type("Plugin", (Calibrated,), {"__init__": raising(OSError("no model"))}), "no model"),
        ("bad", type("Plugin", (Calibrated,), {"contract": 2}), "contract 2"),
        ("bad", type("Plugin", (Calibrated,), {"contract": 0}), "contract 0"),
        ("bad", type("Plugin", (Calibrated,), {"model_id": 3}), "model_id"),
        ("bad", type("Plugin", (Calibrated,), {"calibration": property(raising(OSError()))}), "OSError"),
        ("role", Calibrated, "collides"),
        ("Bad-Name", Calibrated, "lower-case"),
    ],
)
def test_a_plugin_that_cannot_load_fails_only_the_calls_that_name_it(install, name, plugin, says):
    install("sound", Calibrated)
    install(name, plugin)
    with Verifier() as verifier:
        still_serves(verifier)
        for call in (verifier.verify, verifier.compare):
            with pytest.raises(PluginError, match=says):
                call("bo", sound=sample(1, 3), **{name: sample(1)})
        with pytest.raises(PluginError, match=says):
            verifier.enroll("ann", sound=sample(0), **{name: sample(0)})
        assert verifier.subjects() == ["bo"]


def test_a_plugin_named_as_an_argument_does_not_take_it_over(install):
    install("sound", Calibrated)
    for name in ("subject", "simultaneous", "top"):
        install(name, Calibrated)
    with Verifier() as verifier:
        still_serves(verifier)
        assert verifier.verify(subject="bo", simultaneous=True, sound=sample(1, 3))


def test_every_argument_beside_the_samples_is_a_reserved_name():
    methods = [method for name, method in inspect.getmembers(Verifier, inspect.isfunction) if name[0] != "_"]
    signatures = [inspect.signature(method).parameters for method in methods]
    keywords = {name for each in signatures if "samples" in each for name in each}
    options = {
        name
        for command in (commands.enroll, commands.verify, commands.identify)
        for name in inspect.signature(command).parameters
    }
    assert "simultaneous" in keywords
    assert (keywords | options) - {"samples", "about", "as_json"} <= RESERVED_NAMES


def test_two_packages_with_one_name_are_both_refused(install):
    for name in ("sound", "twin", "twin"):
        install(name, Calibrated)
    with Verifier() as verifier:
        still_serves(verifier)
        with pytest.raises(PluginError, match=r"Both third_party_\d:Plugin and third_party_\d:Plugin"):
            verifier.enroll("ann", twin=sample(0))


def test_a_package_can_neither_replace_nor_disable_a_built_in(install):
    install("ecg", "raise AssertionError('never imported')")
    with Verifier() as verifier:
        verifier.enroll("ann", ecg=ecg(1))
        assert verifier.verify("ann", ecg=ecg(2))


MISBEHAVIOURS = {
    "NaN": ("compare", scores(lambda found: found * np.nan)),
    "infinity": ("compare", scores(lambda found: found + np.inf)),
    "flat scores": ("compare", scores(np.ravel)),
    "too many scores": ("compare", scores(lambda found: np.tile(found, 2))),
    "booleans": ("compare", scores(lambda found: found > -2)),
    "no scores": ("compare", scores(lambda found: None)),
    "compare raises": ("compare", raising(RuntimeError("on fire"))),
    "extract raises": ("extract", raising(MemoryError())),
    "no features": ("extract", lambda self, sample: None),
    "NaN features": ("extract", lambda self, sample: {"code": np.full(64, np.nan), "_start": np.ones(8)}),
    "NaN quality": ("quality", lambda self, features: np.nan),
    "liveness raises": ("liveness", raising(KeyError("warmth"))),
    "NaN verdict": ("liveness", lambda self, features: [Finding("warmth", np.nan, "Warm.")]),
    "mark raises": ("mark", raising(ValueError())),
    "one verdict for all marks": ("repeats", lambda self, mark, earlier: False),
}


@pytest.mark.parametrize("optional", [(), ("flaky",)], ids=["required", "optional"])
@pytest.mark.parametrize("what", MISBEHAVIOURS)
def test_a_plugin_that_misbehaves_during_an_attempt_gives_an_error(install, monkeypatch, what, optional):
    flaky = type("Flaky", (Full,), {})
    install("sound", Calibrated)
    install("flaky", flaky)
    with Verifier(optional=optional, lockout=False) as verifier:
        verifier.enroll("ann", sound=sample(0), flaky=sample(0))
        assert verifier.verify("ann", sound=sample(0, 1), flaky=sample(0, 1))
        monkeypatch.setattr(flaky, *MISBEHAVIOURS[what])
        with pytest.raises(PluginError, match="The flaky plugin's"):
            verifier.verify("ann", sound=sample(0, 2), flaky=sample(0, 2))
        with pytest.raises(PluginError, match="The flaky plugin's"):
            verifier.identify(sound=sample(0, 3), flaky=sample(0, 3))
        still_serves(verifier)
        assert verifier.verify("ann", sound=sample(0, 4)).accepted == bool(optional)


def test_a_pair_that_cannot_be_compared_is_not_accepted(install, monkeypatch):
    flaky = type("Flaky", (Calibrated,), {"compare": scores(lambda found: found - np.inf)})
    install("sound", Calibrated)
    install("flaky", flaky)
    with Verifier() as verifier:
        verifier.enroll("ann", sound=sample(0), flaky=sample(0))
        assert verifier.verify("ann", sound=sample(0, 1), flaky=sample(0, 1)).outcome is Outcome.UNUSABLE
        assert not verifier.identify(sound=sample(0, 2), flaky=sample(0, 2))


def test_a_plugin_that_exits_does_not_end_the_command_with_the_code_for_accept(install, monkeypatch):
    flaky = type("Flaky", (Calibrated,), {})
    install("flaky", flaky)
    with Verifier() as verifier:
        verifier.enroll("ann", flaky=sample(0))
        monkeypatch.setattr(flaky, "compare", lambda *_: sys.exit(0))
        with pytest.raises(PluginError, match="SystemExit"):
            verifier.verify("ann", flaky=sample(1))


def test_features_that_cannot_be_scored_are_not_enrolled_to_block_everyone_else(install, monkeypatch):
    flaky = type("Flaky", (Calibrated,), {})
    install("sound", flaky)
    with Verifier() as verifier:
        with monkeypatch.context() as once:
            once.setattr(flaky, *MISBEHAVIOURS["NaN features"])
            with pytest.raises(PluginError):
                verifier.enroll("ann", sound=sample(0))
        still_serves(verifier)


@pytest.mark.parametrize("fate", ["uninstalled", "broken"])
def test_a_person_still_needs_a_modality_whose_plugin_is_gone(install, tmp_path, fate):
    install("sound", Calibrated)
    package = install("gone", Calibrated)
    with Verifier(tmp_path / "people.db") as verifier:
        verifier.enroll("ann", sound=sample(0), gone=sample(0))
    shutil.rmtree(package)
    install("gone" if fate == "broken" else "other", "raise ImportError")

    with Verifier(tmp_path / "people.db") as verifier:
        assert verifier.verify("ann", sound=sample(0, 1)).outcome is Outcome.UNUSABLE
        assert not verifier.identify(sound=sample(0, 2))
        with pytest.raises(PluginError if fate == "broken" else UnknownModalityError):
            verifier.verify("ann", sound=sample(0, 3), gone=sample(0, 3))
        still_serves(verifier)
        verifier.delete("ann")
        assert verifier.subjects() == ["bo"]
