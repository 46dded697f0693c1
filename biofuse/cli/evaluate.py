"""The researcher's commands: eval, fit, train, methods and pair."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from biofuse import evaluation
from biofuse.cli import common
from biofuse.cli.common import ConfigOption, JsonOption, Reply, TargetOption, settings

ModalitiesOption = Annotated[list[str] | None, Option(help="Only these modalities, such as ecg,voice.")]
_VERDICTS = {
    "better": "The new model beats the shipped one.",
    "worse": "The new model is worse than the shipped one. Keep the shipped one.",
    "no clear difference": "The new model does not clearly beat the shipped one: the gap could be chance.",
}


def evaluate(
    manifest: Annotated[Path, Argument(help="A manifest of captures, or a file of scores.")],
    out: Annotated[Path, Option(help="The folder for the page, the tables, the charts and the scores.")],
    second: Annotated[
        Path | None, Argument(help="PyEER's impostor scores after the genuine, or Kaldi's trials.")
    ] = None,
    modalities: ModalitiesOption = None,
    fusion: Annotated[
        list[str] | None, Option(help="Further fusion rules, such as logistic,and; or all.")
    ] = None,
    method: Annotated[
        list[str] | None, Option(help="Published ECG methods: NAME,... or all or a .toml file.")
    ] = None,
    strangers: Annotated[float | None, Option(help="Leave this share of people unenrolled.")] = None,
    probe_seconds: Annotated[float | None, Option(help="Use only the start of each probe.")] = None,
    by: Annotated[
        list[str] | None, Option(help="Break the figures down by these columns, or by time with gap.")
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        Option(metavar="SYSTEM BASELINE", help="Show how two systems differ, with p-values."),
    ] = None,
    seed: Annotated[int, Option(help="For the resampling, and whatever learns by chance.")] = 0,
    repeats: Annotated[int, Option(help="Run what learns by chance under so many seeds.")] = 1,
    fit: Annotated[bool, Option("--fit", help="Measure what `biofuse fit` gains, by person.")] = False,
    attacks: Annotated[bool, Option("--attacks", help="Try loops, simulators and replays.")] = False,
    cache: Annotated[bool, Option(help="Keep extracted features, encrypted, for the next run.")] = True,
    scheduler: Annotated[str | None, Option(help="Extract and score on this Dask scheduler.")] = None,
    target_fmr: TargetOption = None,
    config: ConfigOption = None,
    profile: common.ProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure error rates on a manifest, and write a report."""
    chosen = settings(config, target_fmr=target_fmr, profile=profile)
    report = evaluation.evaluate(
        [manifest, second] if second else manifest,
        out,
        modalities=modalities,
        fusion=fusion or (),
        method=method or None,
        strangers=strangers,
        probe_seconds=probe_seconds,
        by=by or (),
        seed=seed,
        repeats=repeats,
        fit=fit,
        attacks=attacks,
        cache=cache,
        scheduler=scheduler,
        config=chosen,
    )
    if compare:
        report.sections["comparison"] = report.comparison(*compare)
    _show(report, f"Report: {out / 'report.html'}", as_json)


def fit(
    manifest: Annotated[Path, Argument(help="A manifest of your own people, with repeat visits.")],
    out: Annotated[Path, Option(help="The profile to write.")],
    modalities: ModalitiesOption = None,
    fusion: Annotated[
        list[str] | None, Option(help="The fusion rules to train; logistic unless set.")
    ] = None,
    target_fmr: TargetOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Adapt to your own sensor and people, and write a profile."""
    chosen = settings(config, target_fmr=target_fmr)
    _, report = evaluation.fit(manifest, out, modalities=modalities, fusion=fusion or (), config=chosen)
    _show(report, f"Profile: {out}", as_json)


def pair(
    manifests: Annotated[list[Path], Argument(help="Manifests of different modalities.")],
    out: Annotated[Path, Option(help="The manifest to write.")],
    seed: Annotated[int, Option(min=0, help="Another seed joins other people.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Join unrelated people's traits into virtual people, to try fusion without paired data."""
    people = evaluation.pair(manifests, out, seed)
    lines = [f"Wrote {people} virtual people to {out}."]
    Reply({"manifest": str(out), "people": people}, lines).show(as_json)


def _show(report: "evaluation.Report", last_line: str, as_json: bool) -> None:
    from biofuse.cli.terminal import show_report

    if not as_json:
        show_report(report)
    Reply(report.model_dump(mode="json"), [last_line]).show(as_json)


def train(
    manifest: Annotated[Path, Argument(help="A manifest of your own people, best with repeat visits.")],
    out: Annotated[Path, Option(help="The folder to write the model to.")],
    from_scratch: Annotated[bool, Option("--from-scratch", help="Begin from random weights.")] = False,
    steps: Annotated[int | None, Option(min=1, help="300 unless set, or 4000 from scratch.")] = None,
    hold_out: Annotated[float, Option(help="The share of people kept back to judge by.")] = 0.25,
    seed: Annotated[int, Option(min=0, help="Chooses those people, and the batches.")] = 0,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fine-tune the ECG model on your own recordings, and say whether that helped."""
    done = evaluation.train(
        manifest, out, from_scratch=from_scratch, steps=steps, hold_out=hold_out, seed=seed, config=config
    )
    lines = [f"Learnt from {done.learnt_from} people, and tried on {len(done.held_out)} others."]
    for name, each in [("Shipped", done.shipped), ("Trained", done.trained)]:
        lines += [f"{name}: EER {each.eer:.1%}, and {each.misses:.0%} missed at a false-match rate of 0.1%."]
    use = f"Model: {done.model}. To use it, give this path as `model` under [options.ecg] in your settings."
    Reply(done.model_dump(mode="json"), [*lines, _VERDICTS[done.verdict], *done.notes, use]).show(as_json)


def methods(
    name: Annotated[str | None, Argument(help="Print this method's recipe, to start your own from.")] = None,
    parts: Annotated[bool, Option("--parts", help="List the parts that recipes are made of.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the published ECG methods that `eval --method` and a Verifier can run."""
    from biofuse.ecg.methods.recipes import PAPERS, as_toml, catalogue, find_recipes, list_parts

    lines = []
    if parts:
        for job, named in list_parts().items():
            lines += [f"{job}:", *(f"  {part:26}{', '.join(each)}".rstrip() for part, each in named.items())]
        Reply(list_parts(), lines).show(as_json)
    recipes = find_recipes([name]) if name else list(catalogue().values())
    if name:
        lines = "\n".join(map(as_toml, recipes)).splitlines()
    else:
        lines = [f"{recipe.name:21}{recipe.summary} ({recipe.paper})" for recipe in recipes]
        lines += ["", *(f"{short}: {citation}" for short, citation in PAPERS.items())]
    listed = [recipe.model_dump(mode="json") | {"citation": recipe.citation} for recipe in recipes]
    Reply(listed, lines).show(as_json)
