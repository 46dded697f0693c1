"""The commands that need no gallery: compare and link."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import biofuse
from biofuse.cli.common import ConfigOption, JsonOption, ProfileOption, Reply, SimultaneousOption, settings
from biofuse.cli.evaluate import ModalitiesOption
from biofuse.cli.samples import named_files
from biofuse.errors import InputError

_FINDINGS_SHOWN = 20


def compare(
    context: Context,
    simultaneous: SimultaneousOption = False,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score two samples, as in: --ecg FIRST SECOND. It decides nothing, and exits 0 whatever the score."""
    samples = named_files(context.args)
    if {len(files) for files in samples.values()} != {2}:
        raise InputError("Give two files of each modality, as in: --ecg FIRST SECOND")
    match = biofuse.compare(simultaneous=simultaneous, config=settings(config, profile=profile), **samples)
    rate = f"{match.fmr:.2g}{', by extrapolation' if match.extrapolated else ''}"
    lines = [f"Score {match.score:.1f}. Two different people score this high at a rate of {rate}."]
    parts = [f"  {name}: score {part.score:.1f}" for name, part in match.modalities.items()]
    Reply(match.to_dict(), lines + (parts if len(parts) > 1 else [])).show(as_json)


def link(
    manifest: Annotated[Path, Argument(help="A manifest of records, with or without subjects.")],
    out: Annotated[Path | None, Option(help="The CSV file for all the findings.")] = None,
    fdr: Annotated[float, Option(help="The share of the listed pairs that may be two people's.")] = 0.02,
    modalities: ModalitiesOption = None,
    scheduler: Annotated[str | None, Option(help="Extract and score on this Dask scheduler.")] = None,
    config: ConfigOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the records that are one person's, and those that are filed under the wrong subject."""
    chosen = settings(config, profile=profile)
    found = biofuse.link(manifest, out, fdr=fdr, modalities=modalities, scheduler=scheduler, config=chosen)
    counts = found.table.finding.value_counts(sort=False).items()
    lines = [f"Records: {len(found.records)}. Pairs that are one person's: {len(found.pairs)}."]
    lines += [*found.notes, *(f"  {finding}: {count}" for finding, count in counts)]
    if (found.records.subject == "").all():
        lines.append("No record has a `subject`, so none can be called misfiled.")
    notable = found.table[found.table.finding != "one subject"]
    for each in notable.head(_FINDINGS_SHOWN).to_dict("records"):
        first, second = (
            f"{each[f'{side}_file']} ({each[f'{side}_subject'] or f'record {each[side]}'})"
            for side in ("first", "second")
        )
        fit = f" fits {second}, score {each['score']:.1f}"
        detail = f": {each['problem']}" if each["finding"] == "unusable" else fit
        lines.append(f"{each['finding'].capitalize()}: {first}{detail}")
    lines.append(f"All the findings: {out}" if out else "Add --out FILE.csv to write all the findings.")
    frames = {"pairs": found.pairs, "misfiled": found.misfiled, "records": found.records} if as_json else {}
    value = {name: frame.to_dict("records") for name, frame in frames.items()}
    Reply(value | {"notes": found.notes}, lines).show(as_json)
