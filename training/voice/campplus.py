"""Writes what CAM++ is known by, and its calibrations. `BIOFUSE_CAMPPLUS` names its file."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from biofuse.plugin import Batch
from biofuse.plugin.discovery import Modalities
from biofuse_voice import Voice, campplus
from biofuse_voice.own_model import OwnModel
from biofuse_voice.simulation import simulate_voice
from training.calibration import RATES, allowed
from training.damage.voice import DAMAGE
from training.data import Site, extracted, sites_of

#: For pairs with no narrowband side, one and two: the enrolments' damage, the probes', and the multiple of a
#: low rate that impostors may reach. Clean speech gets room for people who are more alike than these.
PAIRS = (
    [(None, None, 1 / 3)],
    [(None, None, 1), (None, "telephone", 1)],
    [("telephone", "telephone", 1), ("GSM", "GSM", 1)],
)


def levels(voice: Voice, enrolled: Site, probed: Site, multiple: float) -> np.ndarray:
    owners, probes = zip(*probed.probes, strict=True)
    references = Batch(voice.merge(own)[0] for own in enrolled.enrolments.values())
    cosines = campplus.CamPlusPlus.cosines(Batch(probes), references)
    impostors = cosines[np.array(owners)[:, None] != list(enrolled.enrolments)]
    return np.nanquantile(impostors, 1 - allowed(multiple))


def main() -> None:
    rng, path = np.random.default_rng, Path(os.environ["BIOFUSE_CAMPPLUS"])
    voices = [simulate_voice(rng(person), rng([person, 0])).samples[8000:12_000] for person in range(8)]
    sound = (2**15 * np.concatenate(voices)).astype(np.int16)
    facts = {"sound": sound, "embedding": OwnModel(path).embed(sound / np.float32(2**15)), "rates": RATES}
    np.savez(campplus.FACTS, **facts, thresholds=[-RATES] * len(PAIRS))  # so that the model is known
    voice, (samples,) = Voice(path), sites_of(Modalities()["voice"], "voice")
    site = cache(lambda kind: extracted(voice, samples, DAMAGE.get(kind)))
    found = [[levels(voice, site(one), site(other), times) for one, other, times in row] for row in PAIRS]
    np.savez(campplus.FACTS, **facts, thresholds=np.round([np.max(row, axis=0) for row in found], 3))


if __name__ == "__main__":
    main()
