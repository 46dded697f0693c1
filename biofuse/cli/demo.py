"""A tour on simulated people, which needs no download."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import biofuse
from biofuse import evaluation
from biofuse.cli.common import say


def demo(
    out: Annotated[Path, Option(help="The folder for the cohort, its manifest and the report.")] = Path(
        "biofuse-demo"
    ),
    people: Annotated[int, Option(min=3, max=10_000, help="How many people to simulate.")] = 12,
    seed: Annotated[int, Option(min=0, help="Another seed makes other people.")] = 0,
) -> None:
    """Enrol, verify, identify and evaluate simulated people, and leave their files to try the commands on."""
    from biofuse.cli.terminal import show_report
    from biofuse.evaluation.demo import simulating_modalities, write_cohort

    modalities, left_out = simulating_modalities()
    names = [modality.name for modality in modalities]
    say(f"Simulating {people} people ({', '.join(names)}). None is real, so no figure below is a real one.")
    for name, why in left_out.items():
        say(f"Left out {name}. {why}")
    # A modality with no calibration is evaluated, but cannot take part in a decision.
    names = [modality.name for modality in modalities if modality.calibration is not None]
    files: dict[tuple[str, str], dict[str, Any]] = {
        (row.subject, row.session): {name: row.sources[name] for name in names}
        for row in write_cohort(out, modalities, people, seed)
    }

    def show(what: str, result: Any) -> None:
        scored = {name: part.score for name, part in result.modalities.items() if part.score is not None}
        scores = ", ".join(f"{name} {score:.0f}" for name, score in scored.items())
        each = f" ({scores})" if scores and len(result.modalities) > 1 else ""
        say(f"  {what:<42}{result.outcome.name:<8}{result.reason}{each}")

    say("")
    say("By ECG alone, with everyone but carol enrolled:")
    with biofuse.Verifier() as verifier:
        for (subject, visit), samples in files.items():
            if visit == "1" and subject != "carol":
                verifier.enroll(subject, ecg=samples["ecg"])
        show("alice, on another day", verifier.verify("alice", ecg=files["alice", "2"]["ecg"]))
        show("bob, claiming to be alice", verifier.verify("alice", ecg=files["bob", "2"]["ecg"]))
        show("alice's enrolment, replayed", verifier.verify("alice", ecg=files["alice", "1"]["ecg"]))
        for subject in ("bob", "carol"):
            found = verifier.identify(ecg=files[subject, "3"]["ecg"])
            show(f"who is this? ({subject}): {found.subject or 'nobody'}", found)
    if len(names) > 1:
        say("")
        say(f"Fused from {', '.join(names)}:")
        with biofuse.Verifier() as verifier:
            verifier.enroll("alice", **files["alice", "1"])
            show("alice, on another day", verifier.verify("alice", **files["alice", "2"]))
            copied = files["alice", "3"] | {"ecg": files["bob", "2"]["ecg"]}
            show("bob, with copies of alice's other traits", verifier.verify("alice", **copied))

    say("")
    show_report(evaluation.evaluate(out / "manifest.csv", out / "report", cache=False))
    say(f"Report: {out / 'report' / 'report.html'}")
    say("")
    say("Now try:")
    say(f"  cd {shlex.quote(str(out))}")
    say("  biofuse enroll alice --ecg alice/ecg-1.hea")
    say("  biofuse verify alice --ecg alice/ecg-2.hea")
    say("  biofuse inspect alice/ecg-2.hea")
    for advice in filter(None, (modality.plugin.advice for modality in modalities)):
        say(advice)
