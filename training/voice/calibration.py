"""Prints the voice calibration: `python -m training.voice.calibration`.

Enrolment and probe suffer alike in each condition, because that is what makes strangers sound alike.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from biofuse import Signal
from biofuse_voice import Voice
from biofuse_voice.supervectors import SpeakerModel
from training.voice import train
from training.voice.conditions import HARSH, conditions
from training.voice.trials import Trials, extract_all, print_calibration, read_samples, worst_thresholds


def trials(voice: Voice, table: pd.DataFrame) -> Trials:
    return Trials.run(voice, table, extract_all(voice.extract, table.signal))


def joined(table: pd.DataFrame) -> pd.DataFrame:
    """Each person's clips of one role as one long recording."""
    waves = table.groupby(["subject", "role"]).signal.agg(
        lambda clips: Signal(np.concatenate([clip.samples for clip in clips]), clips.iloc[0].fs)
    )
    return waves.reset_index()


def phones() -> Trials:
    """Half of speechocean762 (phones, children, accented English), under a model trained without them."""
    table = read_samples("train-voice.csv", "voice")
    left_out = table.subject.isin(table.subject[table.corpus != train.READ_SPEECH].unique()[::2])
    voice = Voice()
    with TemporaryDirectory() as folder:
        train.save(train.fit(train.make_clips(table[~left_out])), Path(folder, "model.npz"))
        voice._matcher = SpeakerModel.load(Path(folder, "model.npz"))
    test = table[left_out]
    return trials(
        voice, test.assign(role=np.where(test.groupby("subject").cumcount() < 3, "enroll", "probe"))
    )


def main() -> None:
    voice, table = Voice(), read_samples("voice.csv", "voice")
    results = {
        name: trials(voice, table.assign(signal=table.signal.map(alter)))
        for name, alter in conditions().items()
    }
    results["long recordings"] = trials(voice, joined(table))
    results["one enrolment clip"] = trials(
        voice, table[(table.role == "probe") | ~table.subject.duplicated()]
    )
    results["phones"] = phones()
    print_calibration(results, eer=results["clean"].eer)
    for name, alter in HARSH.items():
        harsh = trials(voice, table.assign(signal=table.signal.map(alter)))
        print(f"not covered, {name}: {harsh.accuracy()}; {harsh.errors(worst_thresholds(results.values()))}")


if __name__ == "__main__":
    main()
