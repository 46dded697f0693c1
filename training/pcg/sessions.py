"""Groups of training people whose heart sounds all pass through one stethoscope and one kind of damage."""

from dataclasses import replace
from functools import partial
from zlib import crc32

import numpy as np

from biofuse_pcg import conditioning, pictures
from biofuse_pcg.segmentation import segment
from biofuse_pcg.simulation import simulate_pcg
from training.damage import signals
from training.damage.pcg import kinds
from training.data import read_samples

PEOPLE, TAKES = 12, 4
#: Slowed, a child's heart has an adult's pace and pitch, and is another person's.
CHILDREN_SPEEDS, ADULT_SPEEDS = (0.62, 1.1), (0.85, 1.25)


def people(manifest: str, held_out: bool = False) -> list[list]:
    """Each person's recordings, for the sixth who are held out for validation, or for the rest."""
    grouped = read_samples(f"{manifest}.csv", "pcg").groupby("subject").signal
    chosen = (own for name, own in grouped if (crc32(name.encode()) % 6 == 0) == held_out)
    return [list(own) for own in chosen if len(own) > 1]


def shared_damage(rng: np.random.Generator, speeds: tuple[float, float]) -> signals.Damage:
    drawn = kinds(rng)
    chosen = {*rng.choice(list(drawn), rng.choice(3, p=(0.3, 0.5, 0.2)))}
    chosen |= {"stethoscope"} if rng.random() < 0.5 else set()
    sped = partial(signals.sped, factor=rng.uniform(*speeds) if rng.random() < 0.75 else 1)
    # In the order listed, so that a filter never meets a sampling rate that a codec has changed.
    return signals.chain(sped, *(harm for kind, harm in drawn.items() if kind in chosen))


def sessions(count: int):
    """Whether each is of children, which takes are one recording, and each take's features.

    A child's takes are two halves of one chest site and then other sites. An adult's are all of one site.
    """
    rng, adults = np.random.default_rng(0), people("train-pcg")
    children = [own for own in people("train-pcg-children") if min(each.seconds for each in own) > 8]
    made_up = [[simulate_pcg(np.random.default_rng(at), rng) for _ in range(TAKES)] for at in range(480)]
    for corpus in ([children] * 12 + [adults] * 3 + [made_up]) * (count // 16):
        takes = []
        for own in (corpus[at] for at in rng.choice(len(corpus), PEOPLE, replace=False)):
            first, *others = (own[at] for at in rng.permutation(len(own)))
            halves = [replace(first, samples=half) for half in np.array_split(first.samples, 2)]
            takes += (halves + others * 2 if corpus is children else [first, *others] * 2)[:TAKES]
        damage = shared_damage(rng, CHILDREN_SPEEDS if corpus is children else ADULT_SPEEDS)
        yield corpus is children, list(map(id, takes)), [measure(damage(each, rng)) for each in takes]


def measure(sound):
    wave = conditioning.standardised(signals.wave_of(sound), sound.fs)
    return pictures.describe(wave, segment(conditioning.envelope(wave)))
