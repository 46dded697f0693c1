"""Two samples against each other, with no gallery."""

import os

from biofuse.config import Config, as_config
from biofuse.engine.acquisition import Sample, acquire, offered
from biofuse.engine.answers import Judgement
from biofuse.engine.decision import Policy
from biofuse.errors import InputError, UnusableSampleError
from biofuse.gallery.records import Enrollee
from biofuse.profile import configure
from biofuse.results import Match
from biofuse.scoring.matcher import matcher_of
from biofuse.scoring.trials import match


def compare(
    *,
    simultaneous: bool = False,
    config: Config | str | os.PathLike[str] | None = None,
    **samples: tuple[Sample, Sample] | list[Sample] | None,
) -> Match:
    """Score two `samples` of each modality, as in `ecg=(first, second)`. It must not face end users.

    There is no gallery, decision, liveness or lockout: the result is what the second samples would get if
    only the first were enrolled. Several modalities are fused. With `simultaneous`, the first signals began
    together, and so did the second. Of `config`, the `profile`, `fusion` and `options` count.

    Raises:
        UnusableSampleError: A sample is too poor.
        InputError: A sample cannot be read, or the two cannot be compared.
        NotCalibratedError: A modality has no calibration without a gallery.
    """
    settings = as_config(config)
    modalities, profile = configure(settings)
    sides: dict[str, dict[str, object]] = {"first": {}, "second": {}}
    for name, pair in offered(modalities, samples or {"ecg": ()}).items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"Give two samples of each modality, as in {name}=(first, second).")
        sides["first"][name], sides["second"][name] = pair
    first, second = (acquire(modalities, side, simultaneous) for side in sides.values())
    for side, presented in zip(sides, (first, second), strict=True):
        for name, refusal in presented.unusable.items():
            raise UnusableSampleError(refusal.problem, f"The {side} {name} is unusable. {refusal.reason}")
    trials = {
        name: match(matcher_of(modalities[name], [[first.captures[name].features]]), [capture])
        for name, capture in second.captures.items()
    }
    judged = Judgement(Policy.in_force(settings, profile, modalities), second, trials, [Enrollee(0, "", {})])
    for name in sorted(trials.keys() - judged.compared(0).keys()):
        raise InputError(f"The two {name} samples cannot be compared. Use the same leads or kind of sample.")
    return judged.match(0)
