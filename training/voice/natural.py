"""Writes what natural speech is like: the training speakers in any room, noise, microphone and codec."""

from contextlib import suppress

import numpy as np

from biofuse import UnusableSampleError
from biofuse_voice import campplus, frames, strangeness, utterance
from training.damage import signals, voice
from training.data import recordings

if __name__ == "__main__":
    rng, signs = np.random.default_rng(0), []
    for speech in [*recordings("voice")] * 3:
        clip = signals.shortened(speech, rng, rng.uniform(3, 6))
        clip = signals.noise(clip, rng, rng.uniform(10, 30)) if rng.random() < 0.2 else clip
        with suppress(UnusableSampleError):
            found = utterance.analyse(voice.another_session(rng, bending=False)(clip, rng))
            energies = campplus.energies_of({"filterbank": frames.filterbank(found.wave, found.speech)})
            signs += [strangeness.signs_of_speech(energies)] if len(energies) > 100 else []
    powers, axes = np.linalg.eigh(np.corrcoef(signs, rowvar=False))
    whitening = axes / np.sqrt(powers + 2e-3) / np.std(signs, axis=0)[:, None]
    np.save(campplus.NATURAL, np.vstack([np.mean(signs, axis=0), whitening]).astype(np.float32))
