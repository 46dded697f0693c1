"""A plugin as the core sees it: every call is checked, so a faulty one raises and never matches."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import BiofuseError, InputError, PluginError
from biofuse.io import as_path, is_upload
from biofuse.plugin.batch import Batch, Features
from biofuse.plugin.calibration import Calibration
from biofuse.plugin.modality import Finding, Modality
from biofuse.plugin.protocols import DEFAULTS, offers
from biofuse.plugin.sensor_names import name_of, named, named_after, without_name
from biofuse.samples import Signal, Source, with_sensor

#: Keeps a person's history small whatever the plugin.
MAX_MARK_BYTES = 131_072
_ARRAYS = (np.ndarray, np.generic)


class CheckedModality:
    def __init__(self, name: str, plugin: Modality, calibration: Calibration | None = None) -> None:
        self.name = name
        self.plugin = plugin
        self.calibration = calibration or plugin.calibration

    def offers(self, method: str) -> bool:
        return offers(self.plugin, method)

    def among(self, people: Batch) -> "CheckedModality":
        plugin = self.call("among", people)
        if not isinstance(plugin, Modality):
            raise self._fault("among", "must return a Modality")
        return CheckedModality(self.name, plugin, self.calibration)

    def adapted(self, learnt: Features | None, calibration: Calibration | None) -> "CheckedModality":
        plugin = self.plugin if learnt is None else self.call("adapted", learnt)
        return CheckedModality(self.name, plugin, calibration)

    def fitted_to(self, people: Sequence[Sequence[Features]]) -> "CheckedModality":
        return CheckedModality(self.name, self.call("fitted_to", people))

    def learn(self, people: Sequence[Sequence[Sequence[Features]]]) -> Features | None:
        learnt = self.call("learn", people)
        return None if learnt is None else self._checked(learnt, "learn")

    def load(self, given: object) -> Any:
        """The sample itself, whether it was given, named by a path, or uploaded as a file's content."""
        if is_upload(given) and not isinstance(given, self.plugin.sample_types):
            with as_path(given) as path:
                return self.load(path)
        if isinstance(given, str | os.PathLike):
            given = Source(Path(given))
        if isinstance(given, Source):
            read = self.call("read", given.path, channel=given.channel, fs=given.fs, dpi=given.dpi)
            given = with_sensor(read, given.sensor)
        if not isinstance(given, self.plugin.sample_types):
            kinds = " or ".join(kind.__name__ for kind in self.plugin.sample_types)
            fault = f"{self.name} takes one {kinds}, or a file's path or bytes, not {type(given).__name__}."
            if hasattr(given, "shape"):
                fault += " Wrap an array: Signal(samples, fs) or Image(pixels, dpi)."
            raise InputError(fault)
        return given

    def extract(self, sample: object, beat_times: np.ndarray | None = None) -> Features:
        if beat_times is None:
            features = self._checked(self.call("extract", sample), "extract")
        else:
            timed = self.call("extract_with_beats", sample, beat_times)
            features = self._checked(timed, "extract_with_beats")
        return named(features, sample.sensor if isinstance(sample, Signal) else None)

    def rederive(self, features: Features) -> Features:
        derived = self.call("rederive", without_name(features))
        return named_after(self._checked(derived, "rederive"), [features])

    def merge(self, captures: Sequence[Features]) -> list[Features]:
        references = self.call("merge", list(map(without_name, captures)))
        if not isinstance(references, Sequence) or not references:
            raise self._fault("merge", "must return a list of at least one set of features")
        return [named_after(self._checked(features, "merge"), captures) for features in references]

    def compare(self, probes: Batch, references: Batch) -> np.ndarray:
        shape = (len(probes), len(references))
        if 0 in shape:
            return np.empty(shape)
        scores = self.call("compare", probes, references)
        if not isinstance(scores, np.ndarray) or scores.shape != shape or scores.dtype.kind not in "fiu":
            raise self._fault(
                "compare", f"must return an array of numbers shaped (probes, references), {shape}"
            )
        if not scores.max() < np.inf:
            raise self._fault("compare", "returned NaN or infinity")
        return scores

    def quality(self, features: Features) -> float | None:
        quality = self.call("quality", features)
        if quality is not None and not (isinstance(quality, float | int | np.floating) and 0 <= quality <= 1):
            raise self._fault("quality", "must return None or a number from 0 to 1")
        return None if quality is None else float(quality)

    def vector(self, features: Features) -> np.ndarray | None:
        vector: np.ndarray | None = self.call("vector", features)
        if vector is not None and not (np.ndim(vector) == 1 and np.isfinite(vector).all()):
            raise self._fault("vector", "must return None or a one-dimensional array of finite numbers")
        return vector

    def sensors(self, captures: Batch) -> NDArray[np.float32]:
        """A row for each capture: its sensor's name, and what the plugin says. NaN is unknown."""
        said = [self.call("sensor", each) for each in captures]
        shapes = {np.shape(each) for each in said if each is not None} or {(1,)}
        if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
            raise self._fault("sensor", "must return None or one-dimensional arrays of one length")
        unknown = np.full(shape, np.nan)
        known = np.array([unknown if each is None else each for each in said], np.float32)
        return np.hstack([list(map(name_of, captures)), np.where(np.isfinite(known), known, np.nan)])

    def beat_times(self, features: Features) -> np.ndarray | None:
        times: np.ndarray | None = self.call("beat_times", features)
        if times is not None and not (
            isinstance(times, np.ndarray) and times.ndim == 1 and np.isfinite(times).all()
        ):
            raise self._fault("beat_times", "must return None or a one-dimensional array of seconds")
        return times

    def liveness(self, features: Features, enrolled: Sequence[Features] = ()) -> list[Finding]:
        """Both hooks are asked. What is known of the person overrules a general check of the same name."""
        general = self._findings(self.call("liveness", features))
        personal = self._findings(self.call("liveness_of_person", features, Batch(enrolled)))
        overruled = {finding.name for finding in personal}
        return [finding for finding in general if finding.name not in overruled] + personal

    def mark(self, features: Features) -> Features | None:
        mark = self.call("mark", features)
        if mark is None:
            return None
        mark = self._checked(mark, "mark")
        if sum(array.nbytes for name, array in mark.items() if not name.startswith("_")) > MAX_MARK_BYTES:
            raise self._fault("mark", f"must return at most {MAX_MARK_BYTES} bytes")
        return mark

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        same: NDArray[np.bool_] | None = self.call("repeats", mark, earlier)
        fits = isinstance(same, np.ndarray) and same.dtype == bool and same.shape == (len(earlier),)
        if same is not None and not fits:
            raise self._fault(
                "repeats", "must return None or an array with one boolean for each earlier mark"
            )
        return same

    def in_step(self, features: Features, beat_times: np.ndarray) -> bool | None:
        return self._verdict(self.call("in_step", features, beat_times), "in_step")

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """One method of the contract, by its name."""
        try:
            if callable(own := getattr(self.plugin, method, None)):
                return own(*arguments, **keywords)
            return DEFAULTS[method](self.plugin, *arguments, **keywords)
        except BiofuseError:
            raise
        except (Exception, SystemExit) as error:  # exiting with 0 would read as an accept
            raise self._fault(method, f"raised {type(error).__name__}: {error}") from error

    def _checked(self, features: object, method: str) -> Features:
        if not isinstance(features, Mapping) or not features:
            raise self._fault(method, "must return a mapping of names to NumPy arrays")
        checked = {}
        for name, array in features.items():
            numeric = isinstance(array, _ARRAYS) and array.dtype.kind in "biuf"
            if not (isinstance(name, str) and numeric):
                raise self._fault(method, f"must return named arrays of real numbers, which {name!r} is not")
            checked[name] = array if type(array) is np.ndarray else np.asarray(array)
        return checked

    def _findings(self, found: object) -> list[Finding]:
        if not isinstance(found, Sequence) or not all(isinstance(each, Finding) for each in found):
            raise self._fault("liveness", "must return a list of biofuse.plugin.Finding")
        return [Finding(str(name), self._verdict(is_so, "liveness"), str(why)) for name, is_so, why in found]

    def _verdict(self, passed: object, method: str) -> bool | None:
        if not isinstance(passed, bool | np.bool_ | None):
            raise self._fault(
                method, f"must give a verdict of True, False or None, not {type(passed).__name__}"
            )
        return None if passed is None else bool(passed)

    def _fault(self, method: str, what: str) -> PluginError:
        return PluginError(f"The {self.name} plugin's {method}() {what}.")
