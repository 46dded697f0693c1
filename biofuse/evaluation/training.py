"""`biofuse train`, from Python: an ECG model for your own data, judged on people whom it never saw."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from pydantic import BaseModel

from biofuse.config import Config, as_config
from biofuse.ecg import Ecg
from biofuse.ecg.encoder import CARD_FILE, ENCODER_FILE, JOINT_FILE, SHIPPED, Card, Model, load_model
from biofuse.ecg.training.examples import Example, examples_of
from biofuse.ecg.training.lead_levels import measure_lead_levels
from biofuse.errors import BiofuseError, InputError, require_extra
from biofuse.evaluation.fitting import calibration_of, trial_costs
from biofuse.evaluation.metrics.curve import Curve
from biofuse.evaluation.protocol.manifest import Row, read_manifest
from biofuse.evaluation.protocol.remarks import check_recordings, check_roles
from biofuse.evaluation.protocol.study import Extracted, Study, extract_row
from biofuse.evaluation.protocol.workers import Workers
from biofuse.evaluation.report.files import prepare_folder
from biofuse.parallel import run_all
from biofuse.plugin.calibration import ERRORS_TO_SHOW_A_RATE
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.discovery import Modalities
from biofuse.scoring.trials import Array

_FINE_TUNING_STEPS, _STEPS_FROM_NOTHING = 300, 4000
_FEWEST_TO_LEARN_FROM, _FEWEST_HELD_OUT = 10, 10
#: The rate at which the report gives the share of misses. Rarer rates do not count towards the verdict.
_RATE = 1e-3
#: In standard errors over people.
_ERRORS_TO_DIFFER = 2


class HeldOutErrors(BaseModel, frozen=True):
    """The held-out people's `eer`, and their `misses` when 0.1% of impostors pass. Failures count."""

    eer: float
    misses: float


class Training(BaseModel, frozen=True):
    """What `train` did.

    Attributes:
        model: The folder to pass as the ecg option `model`.
        learnt_from: How many people the networks saw.
        held_out: The people who were kept back, to calibrate and to judge.
        shipped: The shipped model's errors on them.
        trained: The new model's.
        verdict: How the new model compares with the shipped one, beyond what chance could give.
        notes: What limits the result.
    """

    model: Path
    learnt_from: int
    held_out: tuple[str, ...]
    shipped: HeldOutErrors
    trained: HeldOutErrors
    verdict: Literal["better", "worse", "no clear difference"]
    notes: tuple[str, ...]


def train(
    manifest: str | os.PathLike[str] | pd.DataFrame,
    out: str | os.PathLike[str],
    *,
    from_scratch: bool = False,
    steps: int | None = None,
    hold_out: float = 0.25,
    seed: int = 0,
    config: Config | str | os.PathLike[str] | None = None,
) -> Training:
    """Train an ECG model on your own recordings, and say how it and the shipped one do on people held out.

    Args:
        manifest: The recordings, with their subjects and sessions. If it has `train` rows beside `enroll`
            and `probe` rows, the model learns from the first and is judged on the others.
        out: The folder to write. It must be new, empty or an earlier model's.
        from_scratch: Begin from random weights. Otherwise the model in `config` is fine-tuned, which is the
            shipped one unless set.
        steps: How many batches to learn from: 300 to fine-tune, and 4,000 from scratch, unless set.
        hold_out: The share of people to keep back, where the manifest's roles do not say.
        seed: Chooses those people, and the batches.
        config: Settings, or the path of a file of them.

    Raises:
        MissingExtraError: The `train` extra is not installed.
        ManifestError: The manifest is malformed, or uses one recording on both sides of a test.
        InputError: The people are too few, an argument is out of range, or `out` holds other files.
    """
    require_extra("train", "torch", "onnx", "onnxscript")
    if not 0 < hold_out < 1 or seed < 0 or (steps is not None and steps < 1):
        raise InputError("hold_out must lie between 0 and 1, steps must be 1 or more, and seed 0 or more.")
    folder = _model_folder(Path(out))
    start = None if from_scratch else as_config(config).options.get("ecg", {}).get("model") or SHIPPED
    load_model(start)  # a wrong one fails before the long work
    learning, study = _cast(manifest, hold_out, seed)
    examples = gather_examples([each.row for each in learning])
    people = len({example.subject for example in examples})
    if people < _FEWEST_TO_LEARN_FROM:
        raise InputError(
            f"Training needs {_FEWEST_TO_LEARN_FROM} or more people with a usable ECG, besides those who are"
            f" held out. There are {people}."
        )

    steps = steps or (_STEPS_FROM_NOTHING if from_scratch else _FINE_TUNING_STEPS)
    with TemporaryDirectory(dir=folder) as unfinished:
        # Training seeds PyTorch's global generator and silences its exporter, so it gets its own process.
        with ProcessPoolExecutor(1) as apart:
            apart.submit(_build, examples, Path(unfinished), steps, seed, start).result()
        trained = _calibrated(Path(unfinished), learning, study)
        for name in (CARD_FILE, ENCODER_FILE, JOINT_FILE):
            if Path(unfinished, name).exists():
                Path(unfinished, name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
    models = CheckedModality("ecg", Ecg()), trained
    before, after = (study.compare(each, stale=True).evidence for each in models)
    return Training(
        model=folder,
        learnt_from=people,
        held_out=tuple(study.enrolments),
        shipped=_errors(before, study.truth),
        trained=_errors(after, study.truth),
        verdict=_verdict(before, after, study.truth),
        notes=_notes(study),
    )


def _build(examples: Sequence[Example], folder: Path, steps: int, seed: int, start: Path | None) -> None:
    from biofuse.ecg.training.learning import Plan, build_networks

    build_networks(examples, folder, Plan(steps, steps, seed, load_model(start) if start else None))


def gather_examples(rows: Sequence[Row]) -> list[Example]:
    """What the rows' recordings have to teach. An unreadable or unusable one teaches nothing."""
    return [example for found in run_all(_examples_of_row, rows, "Reading") for example in found]


def _examples_of_row(row: Row) -> list[Example]:
    try:
        signal = Workers.of(Config(), cache=False)["ecg"].load(row.sources["ecg"])
        return examples_of(signal, row.subject, row.session)
    except (BiofuseError, OSError):
        return []


def _model_folder(folder: Path) -> Path:
    if folder.resolve() == SHIPPED.resolve():
        raise InputError(f"{folder} holds the shipped model, which is never replaced. Name another folder.")
    is_model = all(os.path.isfile(folder / name) for name in (CARD_FILE, ENCODER_FILE))  # noqa: PTH113
    if any(prepare_folder(folder).glob("*")) and not is_model:
        raise InputError(f"{folder} holds other files than a model's. Name a new or an empty folder.")
    return folder


def _cast(
    source: str | os.PathLike[str] | pd.DataFrame, hold_out: float, seed: int
) -> tuple[list[Extracted], Study]:
    """The rows to learn from, and the trials of the people who are held out."""
    manifest = read_manifest(source, Modalities().names(), ["ecg"])
    workers = Workers.of(Config())
    captures = [row for row in manifest.rows if row.sources]
    rows = list(workers.map(partial(extract_row, workers), captures, "Extracting"))
    if {row.role for row in manifest.rows} == {"train", "enroll", "probe"}:
        check_roles(manifest)
        learning, study = [each for each in rows if each.row.role == "train"], Study.of(rows)
    else:
        rows = [replace(each, row=replace(each.row, role="train")) for each in rows]
        held = _people_to_hold_out(rows, hold_out, seed)
        learning = [each for each in rows if each.row.subject not in held]
        study = Study.of_training([each for each in rows if each.row.subject in held])
    check_recordings(manifest, [*learning, *study.rows()])
    if (tried := study.returning("ecg")) < _FEWEST_HELD_OUT:
        refusals = (refusal for each in rows for refusal in each.attempt.unusable.values())
        why = next((f" One that is not usable: {refusal}" for refusal in refusals), "")
        raise InputError(
            f"Calibrating needs {_FEWEST_HELD_OUT} or more people to hold out, each with two usable ECGs."
            f" There are {tried}.{why}"
        )
    return learning, study


def _people_to_hold_out(rows: Sequence[Extracted], share: float, seed: int) -> set[str]:
    """That share of the people with several visits, of those with several records, and of the rest."""
    sessions: dict[str, list[str]] = defaultdict(list)
    for each in rows:
        if each.attempt.captures:
            sessions[each.row.subject].append(each.row.session)
    kinds: dict[tuple[bool, bool], list[str]] = defaultdict(list)
    for subject, own in sorted(sessions.items()):
        kinds[len(set(own)) > 1, len(own) > 1].append(subject)
    rng, held, still_needed = np.random.default_rng(seed), set(), _FEWEST_HELD_OUT
    for (_, repeated), people in sorted(kinds.items(), reverse=True):
        chosen = rng.permutation(people)[: max(round(share * len(people)), still_needed if repeated else 0)]
        held |= set(chosen.tolist())
        still_needed -= len(chosen)
    return held


def _calibrated(folder: Path, learning: Sequence[Extracted], study: Study) -> CheckedModality:
    """Writes the model's card, and gives the model with it."""
    bare = Ecg(folder)
    usable = (each for each in [*study.rows(), *learning] if each.attempt.captures)
    everyone = {each.row.subject: each.attempt.captures["ecg"].features for each in usable}
    levels = measure_lead_levels(bare, list(everyone.values()))
    card = Card(model_id=Model(folder).model_id, lead_levels=levels)
    card.save(folder)
    raw = study.compare(CheckedModality("ecg", Ecg(folder)), stale=True, alone=True).raw
    calibration = calibration_of("ecg", raw, study.truth, Ecg().calibration)
    card.model_copy(update={"calibration": calibration}).save(folder)
    return CheckedModality("ecg", Ecg(folder))


def _errors(scores: Array, truth: Array) -> HeldOutErrors:
    curve = Curve.of_matrix(scores, truth)
    return HeldOutErrors(eer=curve.eer, misses=curve.fnmr_at(_RATE))


def _verdict(before: Array, after: Array, truth: Array) -> Literal["better", "worse", "no clear difference"]:
    """By the false-match rate at which each genuine trial passes, which is steadier than the EER."""
    gains, own = trial_costs(before, truth) - trial_costs(after, truth), truth[truth >= 0]
    by_person = np.array([gains[own == person].mean() for person in np.unique(own)])
    if abs(by_person.mean()) <= _ERRORS_TO_DIFFER * by_person.std(ddof=1) / np.sqrt(len(by_person)):
        return "no clear difference"
    return "better" if by_person.mean() > 0 else "worse"


def _notes(study: Study) -> tuple[str, ...]:
    trials = len(study.probes) * (len(study.enrolments) - 1)
    notes = [
        f"The calibration rests on {trials:,} impostor trials from your own sensor. Rates below"
        f" {ERRORS_TO_SHOW_A_RATE / trials:.1g} follow the shape of the shipped model's."
    ]
    if study.same_visit_share() > 0.5:
        notes.append("Most probes are from the visit that enrolled, so this says little about another day.")
    return tuple(notes)
