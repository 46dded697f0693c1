"""Voice behind the plugin contract."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from biofuse import PluginError, Signal, UnusableSampleError
from biofuse.plugin import Batch, Calibration, Features, Labels, Modality, SearchedInParts, require_extra
from biofuse_voice import campplus, prompts, replay
from biofuse_voice.campplus import WIDTH
from biofuse_voice.frames import HOP, Floats, cepstra, filterbank
from biofuse_voice.own_model import OwnModel
from biofuse_voice.quality import check_sound, check_variety, is_noisy, quality_of
from biofuse_voice.supervectors import BANDS, Sounds, SpeakerModel, shipped, unit
from biofuse_voice.utterance import READ, analyse

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FRAMES = (*BANDS["wide"], *BANDS["narrow"], "filterbank")
#: A host that lacks CAM++ keeps its embeddings for those that have it.
_KEPT = (*_FRAMES, "quality", "contrast", "campplus")
_SCALE = Calibration.load(Path(__file__).with_name("calibration.json"))
_GET = "`biofuse models get voice`"
#: The label of CAM++'s search vector, which comes before those of the built-in bands.
_CAMPPLUS = -1
#: With CAM++ a gallery need only guard against its site's own faults, which few people show.
_SMALLER_COHORT = 40


class Voice(Modality, SearchedInParts):
    """Recognises a speaker whatever they say. `model` is an ONNX speaker model's file, or "built-in"."""

    sample_types = (Signal,)
    excerpts = READ
    calibration: Calibration | None = _SCALE
    pretrained = campplus.PUBLISHED

    def __init__(self, model: str | Path | None = None) -> None:
        require_extra("voice", "soxr")
        self._matcher: SpeakerModel | OwnModel = shipped()
        self._campplus: campplus.CamPlusPlus | None = None
        self._is_named = model is not None
        if model is not None and model != "built-in":
            self._use(OwnModel(Path(model)))
        elif model is None and campplus.PUBLISHED.is_downloaded:
            with suppress(PluginError):
                self._use(OwnModel(campplus.PUBLISHED.path))
            if self._campplus is None:
                raise PluginError(f"{campplus.PUBLISHED.path} is damaged, or is not CAM++. Run {_GET} again.")
        elif model is None:
            self.advice = f"The built-in voice model rejects many owners; {_GET} fetches a far better one."
        self.model_id = f"campplus-{self._matcher.model_id}" if self._campplus else self._matcher.model_id

    def _use(self, model: OwnModel) -> None:
        if (known := campplus.CamPlusPlus(model, _SCALE)).is_faithful:
            self._campplus, self.calibration = known, replace(_SCALE, cohort=_SMALLER_COHORT)
        else:
            self._matcher, self.calibration = model, None

    def extract(self, sample: Signal) -> Features:
        utterance = analyse(sample)
        check_sound(utterance)
        kinds = cepstra(utterance.wave, utterance.speech)
        check_variety(kinds["narrow"], Sounds(shipped().streams["narrow"].sounds))
        spoken = utterance.wave[: len(utterance.level) * HOP].reshape(-1, HOP)[utterance.speech].ravel()
        features = self.rederive(
            {
                **(kinds if utterance.is_wideband else {"narrow": kinds["narrow"]}),
                "filterbank": filterbank(utterance.wave, utterance.speech),
                "quality": np.array(quality_of(utterance), np.float32),
                "contrast": np.array(utterance.contrast_db, np.float32),
                "_spoken": spoken,
            }
        )
        if isinstance(self._matcher, OwnModel):
            features = {**features, "embedding": self._matcher.embed(spoken)}
        elif "campplus" not in features and is_noisy(features):
            advice = "" if self._campplus else f" {_GET} fetches a model that copes with noise."
            raise UnusableSampleError("noisy", f"It is too noisy to match. Speak somewhere quieter.{advice}")
        return {**features, **replay.traces(utterance)}

    def rederive(self, features: Features) -> Features:
        kept = {name: features[name] for name in _KEPT if name in features}
        if self._campplus and "campplus" not in kept:
            kept |= self._campplus.derive(features)
            # Before it had a calibration, CAM++ was named as a user's own model, and stored as one.
            if self._is_named and "filterbank" not in kept and len(features.get("embedding", ())) == WIDTH:
                kept["campplus"] = features["embedding"]
        return {**kept, **self._matcher.derive(kept)}

    def merge(self, captures: Sequence[Features]) -> Sequence[Features]:
        if len(captures) < 2:
            return captures
        alone = [self._without(*each) for each in zip(captures, prompts.shared_among(captures), strict=True)]
        return [{**self._pooled(alone), **prompts.as_parts(captures)}]

    def compare(self, probes: Batch, references: Batch) -> Floats:
        scores = self._scores(probes, references)
        for row, column, *cuts in prompts.shared(probes, references):
            sides = (
                Batch([self._pooled(list(map(self._without, prompts.parts(features), cut)))])
                for features, cut in zip((probes[row], references[column]), cuts, strict=True)
            )
            scores[row, column] = self._scores(*sides).item()
        return scores

    def _scores(self, probes: Batch, references: Batch) -> Floats:
        """By the best model that both sides have."""
        if self._campplus and not np.isnan(best := self._campplus.scores(probes, references)).any():
            return best
        scores = self._matcher.compare(probes, references)
        if not self._campplus:
            return scores
        scores[list(map(is_noisy, probes))] = -np.inf
        return np.where(np.isnan(best), scores, best)

    def _pooled(self, captures: Sequence[Features]) -> Features:
        if len(captures) < 2:
            return captures[0]
        pooled = {**self._matcher.merge(captures), **(campplus.merge(captures) if self._campplus else {})}
        return {**max(captures, key=self.quality), **pooled}

    def _without(self, capture: Features, cut: prompts.Mask) -> Features:
        """The capture as if those frames had not been recorded, unless too little would be left of it."""
        if not (cut.any() and prompts.leaves_enough(cut)):
            return capture
        known, key = prompts.notes_on(capture), (self.model_id, cut.tobytes())
        if key not in known:
            rest = {name: capture[name][~cut] for name in _FRAMES if name in capture}
            known[key] = self.rederive({**rest, "quality": capture["quality"]})
        return cast(Features, known[key])

    def quality(self, features: Features) -> float:
        return float(features["quality"])

    def vector(self, features: Features) -> Floats | None:
        vector = self._matcher.vector(features)
        if self._campplus and vector is not None:
            return unit(np.append(vector / 2, features.get("campplus", np.zeros(WIDTH, np.float32))))
        return vector

    def search_vectors(self, features: Features) -> tuple[Labels, NDArray[np.floating]] | None:
        if isinstance(self._matcher, OwnModel):
            return super().search_vectors(features)
        labels, vectors = self._matcher.search_vectors(features)
        if self._campplus and "campplus" in features:
            padded = np.pad(features["campplus"], (0, vectors.shape[1] - WIDTH))
            return (_CAMPPLUS, *labels), np.vstack([padded, vectors])
        return labels, vectors

    def search_pairs(self, probe: Labels, reference: Labels) -> Sequence[tuple[Labels, ...]]:
        """The best that both have. CAM++'s is paired twice, which ranks its larger cosines apart."""
        best = min(set(probe) & set(reference))
        times = 2 if best == _CAMPPLUS else 1
        return [((probe.index(best),) * times, (reference.index(best),) * times)]

    def sensor(self, features: Features) -> Floats | None:
        """Unknown under CAM++, whose scores a gallery may only make stricter."""
        if isinstance(self._matcher, OwnModel) or (self._campplus and "campplus" in features):
            return None
        return self._matcher.sensor(features)

    def mark(self, features: Features) -> Features:
        return {**replay.mark(features), "codes": prompts.codes_of(features)}

    def repeats(self, mark: Features, earlier: Batch) -> NDArray[np.bool_] | None:
        return replay.repeats(mark, earlier)

    def excuses_repeat(self, features: Features, enrolled: Batch, earlier: Batch) -> bool:
        """What the enrolment holds is never matched. What only later samples hold must not help."""

        def is_new_without(cut: prompts.Mask | None) -> bool:
            same = None if cut is None else replay.repeats(replay.mark(features, cut), earlier)
            return same is not None and not same.any()

        if is_new_without(prompts.prompt_in(features, enrolled)):
            return True
        cut = prompts.prompt_in(features, [*enrolled, *(mark for mark in earlier if "codes" in mark)])
        if cut is None or not enrolled or not is_new_without(cut):
            return False
        probes = Batch([features, self._without(features, cut)])
        whole, rest = self.compare(probes, Batch(self.merge(enrolled)))
        return bool(rest >= whole)

    def plot(self, sample: Any, figure: "Figure") -> None:
        from biofuse_voice.plot import plot_voice

        try:
            plot_voice(sample, figure)
        except UnusableSampleError:
            super().plot(sample, figure)

    def simulate(self, person: np.random.Generator, capture: np.random.Generator) -> Signal:
        from biofuse_voice.simulation import simulate_voice

        return simulate_voice(person, capture)
