"""The commands that enrol, recognise and manage people."""

from typing import Annotated

from typer import Argument, Context, Option

import biofuse
from biofuse.cli import common
from biofuse.cli.common import Exit, Opener, Reply, SimultaneousOption, on_gallery
from biofuse.cli.samples import named_files, one_each
from biofuse.errors import InputError

_VERDICTS = {True: "passed", False: "FAILED", None: "cannot tell"}


def _before_samples(name: str) -> str:
    if name.startswith("--"):
        raise InputError(f"The person's name comes before the samples: NAME {name} FILE")
    return name


Claimed = Annotated[str, Argument(help="The person's name.", callback=_before_samples)]
Subject = Annotated[str, Argument(help="The person's name.")]


@on_gallery("profile", create=True)
def enroll(
    opened: Opener,
    context: Context,
    subject: Claimed,
    add: Annotated[bool, Option("--add", help="Add to the person's samples.")] = False,
    replace: Annotated[
        bool, Option("--replace", help="Drop the person's earlier samples of these modalities.")
    ] = False,
    supervised: common.SupervisedOption = False,
    expires: Annotated[str | None, Option(help="The last valid day or moment, such as 2031-12-31.")] = None,
    simultaneous: SimultaneousOption = False,
) -> Reply:
    """Store a person, from one or more files of each modality."""
    samples, ends = named_files(context.args), common.parse_moment(expires)
    samples |= {"add": add, "replace": replace, "supervised": supervised, "simultaneous": simultaneous}
    result = opened().enroll(subject, expires=ends, **samples)
    counts = ", ".join(f"{len(qualities)} {name}" for name, qualities in result.qualities.items())
    lines = [f"Enrolled {subject}: {counts}."]
    for match in result.matches:
        lines.append(f"These samples also match {match.subject}, with a score of {match.score:.1f}.")
    return Reply(result.to_dict(), lines)


@on_gallery("target_fmr", "fusion", "profile")
def verify(
    opened: Opener, context: Context, subject: Claimed, simultaneous: SimultaneousOption = False
) -> Reply:
    """Decide whether samples are this person's. Exits 0 on accept, 1 on reject, 2 on error, 3 if unusable."""
    samples = one_each(context.args)
    return _verified(opened().verify(subject, simultaneous=simultaneous, **samples))


@on_gallery("fusion", "profile")
def attempt(
    opened: Opener,
    context: Context,
    subject: Claimed,
    id: Annotated[str | None, Option(help="Go on with the attempt that printed this id.")] = None,
    confirm: Annotated[
        bool, Option("--confirm", help="You proved by other means who it was: learn from the samples.")
    ] = False,
    target_fmr: common.TargetOption = None,
    simultaneous: SimultaneousOption = False,
) -> Reply:
    """Verify a person from samples that come one at a time. Exits as `verify` does."""
    samples = one_each(context.args)
    if confirm and (samples or id is None):
        raise InputError("--confirm takes the --id of an attempt, and no sample.")
    begun = opened().attempt(subject, id=id, target_fmr=target_fmr)
    if confirm:
        learnt = begun.confirm()
        return Reply({"learnt": learnt}, [f"Learnt from: {', '.join(learnt) or 'nothing'}."])
    result = begun.add(simultaneous=simultaneous, **samples)
    _, lines, code = _verified(result)
    if result.needs:
        lines = [*lines, f"To go on, add {' or '.join(result.needs)} with: --id={begun.id}"]
    return Reply(result.to_dict() | {"id": begun.id}, lines, code)


@on_gallery("target_fmr", "fusion", "profile")
def identify(
    opened: Opener,
    context: Context,
    top: Annotated[int, Option(help="How many candidates to list.")] = 5,
    simultaneous: SimultaneousOption = False,
) -> Reply:
    """Name the person, or nobody. Exits 0 if someone is named, 1 if not, 2 on error, 3 if unusable."""
    samples = one_each(context.args)
    result = opened().identify(top=top, simultaneous=simultaneous, **samples)
    ranked = enumerate(result.candidates, 1)
    lines = [f"{rank}. {each.subject}: score {each.score:.1f}" for rank, each in ranked]
    return _decided(result, lines)


@on_gallery(only_reads=True)
def list_people(opened: Opener) -> Reply:
    """List who is enrolled."""
    subjects = opened().subjects()
    return Reply({"subjects": subjects}, subjects)


@on_gallery()
def delete(opened: Opener, subject: Subject) -> Reply:
    """Remove all that is stored of a person."""
    opened().delete(subject)
    return Reply({"deleted": subject}, [f"Deleted {subject}."])


@on_gallery()
def remove(
    opened: Opener, subject: Subject, modality: Annotated[str, Argument(help="Such as voice.")]
) -> Reply:
    """Erase one of a person's modalities, and keep the others."""
    opened().remove(subject, modality)
    return Reply({"subject": subject, "removed": modality}, [f"Removed {modality} from {subject}."])


def _verified(result: "biofuse.Verification") -> Reply:
    parts = result.modalities.items()
    lines = [f"{name}: score {part.score:.1f}" for name, part in parts if part.score is not None]
    return _decided(result, lines if len(lines) > 1 else [])


def _decided(result: "biofuse.Verification | biofuse.Identification", details: list[str]) -> Reply:
    subject = result.subject or "(nobody named)"
    lines = [f"{result.outcome.name} {subject}: {result.reason}", *(f"  {line}" for line in details)]
    return Reply(result.to_dict(), lines, Exit[result.outcome.name])


@on_gallery(only_reads=True)
def liveness(
    opened: Opener,
    context: Context,
    subject: Annotated[str | None, Option(help="Check for a replay of their samples too.")] = None,
    simultaneous: SimultaneousOption = False,
) -> Reply:
    """Run the liveness checks, and store nothing. Exits 0 if live, 4 if one fails, 3 if one cannot tell."""
    samples = one_each(context.args)
    verifier = opened(None) if subject is None else opened()
    result = verifier.check_liveness(subject, simultaneous=simultaneous, **samples)
    lines = [f"{'LIVE' if result.live else 'NOT LIVE'}: {result.reason}"]
    for check in result.checks:
        checked = "+".join(check.modalities)
        lines.append(f"  {checked} {check.name}, {_VERDICTS[check.passed]}: {check.reason}")
    code = Exit.ACCEPT if result.live else Exit.SPOOF if result.failed else Exit.UNUSABLE
    return Reply(result.to_dict(), lines, code)
