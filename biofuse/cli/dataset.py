"""`biofuse dataset`: a publisher's folder to a manifest."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from biofuse.cli.common import JsonOption, Reply, say
from biofuse.cli.evaluate import evaluate
from biofuse.errors import InputError

if TYPE_CHECKING:
    from biofuse.evaluation.protocol.manifest import Manifest

NAMES = "ecg-id, ptb, ptb-xl, heartprint, cybhi, cinc2016, fvc, librispeech, or tree for person/visit/file"


def dataset(
    name: Annotated[str, Argument(help=f"One of {NAMES}.")],
    folder: Annotated[Path, Argument(help="Where the files are, or are to be downloaded.")],
    out: Annotated[Path | None, Option(help="The manifest to write.", show_default="NAME.csv")] = None,
    protocol: Annotated[str | None, Option(help="Another split, such as cross-day or same-day.")] = None,
    report: Annotated[Path | None, Option(help="Also evaluate the manifest into this folder.")] = None,
    download: Annotated[bool, Option("--download", help="Fetch an openly licensed set first.")] = False,
    mirror: Annotated[str | None, Option(help="Download from a copy of the publisher's folder.")] = None,
    modality: Annotated[str | None, Option(help="For a tree: what every file holds.")] = None,
    fs: Annotated[float | None, Option(help="For a tree: the rate of files that state none.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Turn a public data set, as its publisher lays it out, into a manifest."""
    from biofuse.evaluation.datasets.adapters import tree
    from biofuse.evaluation.datasets.catalogue import find_dataset
    from biofuse.evaluation.datasets.download import download as fetch
    from biofuse.samples import positive

    chosen = find_dataset(name)
    chosen.protocol(protocol)  # refused now, not after a download
    if modality is not None or fs is not None:
        if chosen.find is not tree:
            raise InputError(f"--modality and --fs are for a tree; {chosen.name} needs neither.")
        rate = None if fs is None else positive(fs, "--fs")
        chosen = replace(chosen, find=partial(tree, modality=modality, fs=rate))
    if download:
        if chosen.remote is None:
            hint = f" Get it from its publisher. {chosen.credit}" if chosen.credit else ""
            raise InputError(f"--download fetches only sets under an open licence, and not {name}.{hint}")
        fetch(chosen.remote, folder, mirror)
    elif mirror:
        raise InputError("--mirror says where to download from. Add --download.")
    listing = chosen.listing(folder, protocol)
    manifest = out or Path("-".join(filter(None, (chosen.name, protocol))) + ".csv")
    _write(listing, manifest, replacing=out is not None)
    roles = Counter(row.role for row in listing.rows)
    people = len({row.subject for row in listing.rows})
    counts = {"people": people, "enrolments": roles["enroll"], "probes": roles["probe"]}
    summary = ", ".join(f"{what}: {count}" for what, count in counts.items())
    for line in (f"Wrote {manifest}. {summary.capitalize()}.", *listing.notes):
        say(line, error=as_json)
    if report is not None:
        evaluate(manifest, report, as_json=as_json)
    Reply({"manifest": str(manifest), **counts, "notes": listing.notes}, []).show(as_json)


def _write(listing: "Manifest", manifest: Path, replacing: bool) -> None:
    """A manifest that may have been edited is replaced only when the user names it."""
    from biofuse.evaluation.protocol.manifest import write_manifest

    draft = manifest.parent / f"{manifest.name}.part"
    try:
        manifest.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_manifest(draft, listing.rows, "simulated" if listing.simulated else None)
            if not replacing and manifest.exists() and manifest.read_bytes() != draft.read_bytes():
                raise InputError(f"{manifest} exists, with other rows. Name it with --out to replace it.")
            draft.replace(manifest)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{manifest} cannot be written: {error}. Choose another with --out.") from error
