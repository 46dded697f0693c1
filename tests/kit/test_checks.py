"""The kit passes sound plugins, and each of its checks catches a plugin that is broken in that way."""

import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from biofuse import Image, InputError, Signal, Source, UnknownModalityError, UnusableSampleError
from biofuse.plugin import Modality
from biofuse.testing import ConformanceError, check_modality, parametrize_with_checks
from biofuse.testing.conformance import CHECKS

from .faults import FAULTS
from .toys import Calibrated, Full, Least, people, sample, unit

NAMES = [check.name for check in CHECKS]


class Distance(Least):
    def compare(self, probes, references):
        return 1 - super().compare(probes, references)


def test_a_plugin_with_every_part_passes_every_check():
    assert check_modality(Full) == dict.fromkeys(NAMES, "passed")


def test_the_least_plugin_passes_and_is_told_what_it_leaves_out():
    outcomes = check_modality(Least, people())
    assert set(outcomes.values()) == {"passed", "not offered"}
    assert outcomes["vector"] == outcomes["calibration"] == "not offered"


@pytest.mark.parametrize(
    ("check", "says", "plugin"), FAULTS, ids=[f"{check}-{says}" for check, says, _ in FAULTS]
)
def test_a_fault_is_caught_by_its_check_with_a_fix(check, says, plugin):
    with pytest.raises(ConformanceError) as caught:
        check_modality(plugin, people(), skip=[name for name in NAMES if name != check])
    assert says in caught.value.failures[check]
    assert f"\n{check}: " in str(caught.value)
    assert "Fix: " in str(caught.value)


def test_every_check_has_a_fault_that_it_catches():
    assert {check for check, _, _ in FAULTS} == set(NAMES)


def test_all_failures_come_at_once():
    broken = type("Broken", (Distance,), {"quality": lambda self, features: 7})
    with pytest.raises(AssertionError) as caught:
        check_modality(broken, people())
    assert {"score_direction", "quality"} <= caught.value.failures.keys()


def test_a_crash_in_extract_is_reported_once_with_its_traceback():
    broken = type("Broken", (Least,), {"extract": lambda self, sample: 1 / 0})
    with pytest.raises(ConformanceError) as caught:
        check_modality(broken, people())
    assert list(caught.value.failures) == ["features"]
    assert isinstance(caught.value.__cause__.__cause__, ZeroDivisionError)


def test_the_callers_samples_survive_a_plugin_that_writes_to_them():
    _, _, plugin = next(fault for fault in FAULTS if fault[1] == "changed the sample")
    samples = [sample(0), sample(1)]
    with pytest.raises(ConformanceError) as caught:
        check_modality(plugin, samples)
    assert list(caught.value.failures) == ["input_unmodified"]
    assert np.array_equal(samples[0].samples, sample(0).samples)


def test_a_plugin_is_a_class_an_instance_or_an_installed_name(install):
    install("toy", Calibrated)
    outcomes = [check_modality(plugin, people()) for plugin in (Calibrated, Calibrated(), "toy")]
    assert outcomes[0] == outcomes[1] == outcomes[2]
    with pytest.raises(UnknownModalityError, match="Did you mean 'toy'"):
        check_modality("toys")
    with pytest.raises(ConformanceError, match="subclass"):
        check_modality(object(), people())


def test_samples_are_objects_or_paths_flat_or_grouped(tmp_path):
    files = []
    for person in range(3):
        files.append([tmp_path / f"{person}-{capture}.npy" for capture in range(2)])
        for capture, file in enumerate(files[-1]):
            signal = sample(person, capture)
            np.save(file, np.column_stack([np.arange(len(signal.samples)) / signal.fs, signal.samples]))
    grouped = check_modality(Calibrated, people())
    assert grouped["calibration"] == grouped["score_direction"] == "passed"
    assert check_modality(Calibrated, files) == grouped
    assert check_modality(Calibrated, {"a": map(str, files[0]), "b": [Source(files[1][0])]}) == grouped

    flat = check_modality(Calibrated, (own[0] for own in files))
    assert flat["calibration"].startswith("skipped")
    assert "group the samples" in flat["score_direction"]
    with pytest.raises(ConformanceError, match="score_direction"):
        check_modality(Distance, [sample(0), sample(1)])


def test_a_few_unusable_samples_are_left_out_and_named():
    samples = [sample(0), Signal(np.zeros(9), 100), sample(1)]
    assert check_modality(Least, samples)["features"] == "passed, without the unusable samples [2]"


@pytest.mark.parametrize(
    ("samples", "says"),
    [
        (None, "no simulate"),
        ([], "two or more"),
        ([sample(0)], "two or more"),
        ("one.wav", "must be a list"),
        (sample(0), "must be a list"),
        ([sample(0), "no-such-file.wav"], "Sample 2: "),
        ([sample(0), Image(np.zeros((4, 4)))], "Sample 2: .* not Image"),
    ],
)
def test_bad_samples_are_the_callers_mistake_and_not_the_plugins(samples, says):
    with pytest.raises(InputError, match=says):
        check_modality(Least, samples)


def test_a_check_is_skipped_by_its_exact_name():
    assert check_modality(Least, people(), skip=["storage"])["storage"] == "skipped: as asked"
    with pytest.raises(InputError, match="no check 'threads'"):
        check_modality(Least, people(), skip=["threads"])


class Points(NamedTuple):
    values: np.ndarray


def test_pictures_and_a_plugins_own_sample_type_are_checked():
    class Pictures(Least):
        sample_types = (Image,)

        def extract(self, sample):
            if sample.pixels.shape != (32, 32):
                raise UnusableSampleError("too_small", "Take a larger picture.")
            return super().extract(Signal(sample.pixels.ravel(), 100))

    class Templates(Modality):
        sample_types = (Points,)
        compare = Least.compare

        def extract(self, sample):
            return {"code": unit(sample.values)}

    signals = [sample(person).samples for person in range(3)]
    pictures = check_modality(Pictures, [Image(each.reshape(32, 32)) for each in signals])
    assert pictures["degenerate_input"] == "passed"
    templates = check_modality(Templates, [Points(each) for each in signals])
    assert templates["degenerate_input"] == "skipped: the kit cannot make a bad Points"


def test_the_parametriser_fails_and_skips_each_check_on_its_own():
    cases = parametrize_with_checks([Distance, Calibrated], [sample(0), sample(1)]).args[1]
    cases = {case.id: case.values for case in cases}
    assert list(cases) == [f"{plugin}-{name}" for plugin in ("Distance", "Calibrated") for name in NAMES]

    plugin, check = cases["Distance-score_direction"]
    with pytest.raises(ConformanceError, match="negate a distance"):
        check(plugin)
    check(Least)
    plugin, check = cases["Distance-storage"]
    check(plugin)
    plugin, check = cases["Calibrated-calibration"]
    with pytest.raises(pytest.skip.Exception, match="grouped by person"):
        check(plugin)


def test_the_kit_does_not_need_pytest():
    code = "import sys; from biofuse.testing import check_modality; sys.exit('pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
