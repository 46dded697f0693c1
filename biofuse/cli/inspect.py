"""Shows what a modality makes of one file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from biofuse.cli.common import ConfigOption, Exit, JsonOption, Reply, plain_text, settings
from biofuse.errors import InputError, UnusableSampleError


def inspect(
    file: Annotated[Path, Argument(help="A recording or a picture.")],
    modality: Annotated[
        str | None, Option(help="Unless set: fingerprint for a picture, voice for sound, else ecg.")
    ] = None,
    out: Annotated[Path | None, Option(help="The plot to write; NAME-inspect.png here unless set.")] = None,
    channel: Annotated[str | None, Option(help="The channel to read.")] = None,
    fs: Annotated[float | None, Option(help="The sampling rate. It overrules the file's.")] = None,
    dpi: Annotated[float | None, Option(help="A picture's resolution.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Plot a capture as the matcher sees it, and judge its quality. Exits 3 if it is unusable."""
    from matplotlib.figure import Figure

    from biofuse.evaluation.datasets.adapters import usual_modality
    from biofuse.profile import configure
    from biofuse.samples import Source

    chosen = configure(settings(config))[0][modality or usual_modality(file)]
    sample = chosen.load(Source(file, channel, fs, dpi))
    quality, problem = None, None
    try:
        quality = chosen.quality(chosen.extract(sample))
        verdict = "Usable." if quality is None else f"Usable, with a quality of {quality:.2f} out of 1."
    except UnusableSampleError as refusal:
        problem, verdict = refusal.problem, f"Unusable. {refusal.reason}"

    figure, plot = Figure(figsize=(12, 8), layout="constrained"), out or Path(f"{file.stem}-inspect.png")
    if plot.exists() and file.exists() and plot.samefile(file):
        raise InputError(f"The plot would overwrite {file}. Choose another --out.")
    chosen.call("plot", sample, figure)
    figure.suptitle(plain_text(f"{file.name} as {chosen.name}: {verdict}"), parse_math=False, wrap=True)
    try:
        figure.savefig(plot)
    except (OSError, ValueError) as error:
        raise InputError(f"The plot {plot} cannot be written: {error}") from None
    found = {"modality": chosen.name, "usable": problem is None, "quality": quality, "problem": problem}
    lines = [f"{file} as {chosen.name}: {verdict}", f"Plot: {plot}"]
    code = Exit.ACCEPT if problem is None else Exit.UNUSABLE
    Reply(found | {"reason": verdict, "plot": str(plot)}, lines, code).show(as_json)
