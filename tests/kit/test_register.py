"""A running program can add a modality without installing anything."""

import pytest

from biofuse import PluginError, UnknownModalityError, Verifier
from biofuse.plugin import register, unregister

from .toys import Calibrated, sample


@pytest.fixture(autouse=True)
def _nothing_stays_registered():
    yield
    unregister("notebook")


@pytest.mark.parametrize("modality", [Calibrated, Calibrated()], ids=["class", "instance"])
def test_a_registered_modality_verifies(modality):
    register("notebook", modality)
    with Verifier() as verifier:
        verifier.enroll("alice", notebook=sample(1))
        assert verifier.verify("alice", notebook=sample(1, 1))
        assert not verifier.verify("alice", notebook=sample(2))
    unregister("notebook")
    with Verifier() as verifier, pytest.raises(UnknownModalityError):
        verifier.enroll("alice", notebook=sample(1))


@pytest.mark.parametrize(
    ("name", "modality", "says"),
    [("ecg", Calibrated, "installed"), ("subject", Calibrated, "collides"), ("notebook", dict, "subclass")],
)
def test_what_cannot_be_registered_is_told_why(name, modality, says):
    with pytest.raises(PluginError, match=says):
        register(name, modality)
