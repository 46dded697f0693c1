"""The samples on a command line. A plugin's name is an option as soon as the plugin is installed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from biofuse.errors import InputError

TAKES_SAMPLES: dict[str, Any] = {
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
    "epilog": "Name each sample by its modality: --ecg FILE, --voice FILE. Where a file needs it, add"
    " --ecg.channel NAME, --ecg.fs HZ, --ecg.sensor NAME or --fingerprint.dpi DPI.",
}


def named_files(words: Sequence[str]) -> dict[str, Any]:
    """A `Source` for each of the files after each `--MODALITY`."""
    from biofuse.samples import SOURCE_OPTIONS, Source, positive

    options: dict[str, list[str]] = {}
    if words and not words[0].startswith("--"):
        raise InputError(f"Name the modality of {words[0]!r}, as in: --ecg {words[0]}")
    for word in words:
        if word.startswith("--"):
            option, _, word = word[2:].partition("=")
            values = options.setdefault(option.replace("-", "_"), [])
        values += filter(None, [word])
    for option, given in options.items():
        modality, dot, detail = option.partition(".")
        if dot and (modality not in options or detail not in SOURCE_OPTIONS or len(given) != 1):
            raise InputError(
                f"--{option} must be one value for the channel, fs, dpi or sensor of a --{modality} FILE."
            )
        if option in SOURCE_OPTIONS:
            raise InputError(f"Say which modality --{option} is for, as in: --ecg.{option}")
        if not given:
            raise InputError(f"--{option} is not an option, or lacks its file.")
    sources = {}
    for name in (name for name in options if "." not in name):
        channel, fs, dpi, sensor = (options.get(f"{name}.{each}", [None])[0] for each in SOURCE_OPTIONS)
        rate, resolution = positive(fs, "fs") if fs else None, positive(dpi, "dpi") if dpi else None
        sources[name] = [Source(Path(file), channel, rate, resolution, sensor) for file in options[name]]
    return sources


def one_each(words: Sequence[str]) -> dict[str, Any]:
    """One sample for each modality."""
    for name, sources in (samples := named_files(words)).items():
        if len(sources) > 1:
            raise InputError(f"Give one {name} sample at a time, not {len(sources)}.")
    return {name: sources[0] for name, sources in samples.items()}
