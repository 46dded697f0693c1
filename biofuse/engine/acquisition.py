"""From the samples of one attempt to their features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from biofuse.errors import BiofuseError, UnusableSampleError
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.samples import Signal
from biofuse.scoring.trials import Capture


@dataclass(frozen=True)
class Presentation:
    """What was offered at one time, by modality."""

    captures: dict[str, Capture] = field(default_factory=dict)
    unusable: dict[str, UnusableSampleError] = field(default_factory=dict)


def acquire(
    modalities: Modalities | Mapping[str, CheckedModality],
    given: Mapping[str, object],
    simultaneous: bool = False,
    tolerant: bool = False,
) -> Presentation:
    """Read and extract each sample. A poor capture is only noted; other errors raise, unless `tolerant`."""
    attempt = Presentation()
    beat_times: dict[str | None, Any] = {}
    # The ECG goes first: its beats help to segment whatever was recorded with it.
    for name in sorted(given, key=lambda name: name != "ecg"):
        modality = modalities[name]
        try:
            sample = modality.load(given[name])
            moment = ("together" if simultaneous else sample.record) if isinstance(sample, Signal) else None
            features = modality.extract(sample, beat_times.get(moment))
        except UnusableSampleError as refusal:
            attempt.unusable[name] = refusal
            continue
        except BiofuseError as error:
            if not tolerant:
                raise
            attempt.unusable[name] = UnusableSampleError("error", str(error))
            continue
        attempt.captures[name] = Capture(features, modality.quality(features), moment)
        if name == "ecg" and moment is not None:
            beat_times[moment] = modality.beat_times(features)
    return attempt
