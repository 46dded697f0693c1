"""The command that trains an ECG model."""

from pathlib import Path
from typing import Annotated

import typer

from biofuse.cli.common import ConfigOption, JsonOption, say, say_json

_VERDICTS = {
    "better": "The new model beats the shipped one.",
    "worse": "The new model is worse than the shipped one. Keep the shipped one.",
    "no clear difference": "The new model does not clearly beat the shipped one: the gap could be chance.",
}


def train(
    manifest: Annotated[Path, typer.Argument(help="A manifest of your own people, best with repeat visits.")],
    out: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Begin from random weights.")] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="300 unless set, or 4000 from scratch.")] = None,
    hold_out: Annotated[float, typer.Option(help="The share of people kept back to judge by.")] = 0.25,
    seed: Annotated[int, typer.Option(min=0, help="Chooses those people, and the batches.")] = 0,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fine-tune the ECG model on your own recordings, and say whether that helped."""
    from biofuse.evaluation import training

    done = training.train(
        manifest, out, from_scratch=from_scratch, steps=steps, hold_out=hold_out, seed=seed, config=config
    )
    if as_json:
        say_json(done.model_dump(mode="json"))
        return
    say(f"Learnt from {done.learnt_from} people, and tried on {len(done.held_out)} others.")
    for name, errors in [("Shipped", done.shipped), ("Trained", done.trained)]:
        say(f"{name}: EER {errors.eer:.1%}, and {errors.misses:.0%} missed at a false-match rate of 0.1%.")
    for line in (_VERDICTS[done.verdict], *done.notes):
        say(line)
    say(f"Model: {done.model}. To use it, give this path as `model` under [options.ecg] in your settings.")
