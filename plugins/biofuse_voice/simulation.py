"""Made-up speakers: a glottal source through a vocal tract that moves between vowels and consonants."""

import numpy as np
from scipy import ndimage, signal

from biofuse import Signal
from biofuse_voice.frames import RATE

_SECONDS = 4
_WINDOW, _HOP = 512, 128
#: The first three formants of an average man's vowels and of a nasal, in hertz.
_VOWELS = np.array(
    [
        (280, 2250, 2950), (400, 1950, 2550), (540, 1800, 2480), (670, 1700, 2400), (720, 1100, 2450),
        (570, 860, 2400), (440, 1030, 2250), (310, 900, 2250), (490, 1350, 1700), (260, 1300, 2400),
    ]
)  # fmt: skip
_UPPER_FORMANTS = (3400, 4400, 5500, 6500, 7500, 8500, 9500)
_RIPPLE_KNOTS, _RIPPLE_DB = 40, 7


def simulate_voice(person: np.random.Generator, capture: np.random.Generator) -> Signal:
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    stature = person.random()
    pitch = 90 * 2.4**stature * person.uniform(0.9, 1.1) * capture.uniform(0.97, 1.03)
    upper = np.tile(_UPPER_FORMANTS * person.normal(1, 0.04, len(_UPPER_FORMANTS)), (len(_VOWELS), 1))
    formants = np.hstack([_VOWELS * person.normal(1, 0.05, _VOWELS.shape), upper]) * (0.94 + 0.26 * stature)
    # Side cavities give each of a person's sounds its own fine ripple; the last row is the hiss of an s.
    knots = np.linspace(0, RATE / 2, _RIPPLE_KNOTS)
    at_knots = person.normal(0, _RIPPLE_DB, (len(_VOWELS) + 1, len(knots)))
    ripples = np.array([np.interp(hertz, knots, row) for row in at_knots])
    damping, tilt = person.uniform(0.7, 1.8), person.uniform(0.9, 0.98)

    vowels, voicing, hissing = _syllables(capture)
    times = np.arange(_SECONDS * RATE) / RATE
    melody = ndimage.gaussian_filter1d(capture.standard_normal(len(vowels)), 10, mode="wrap")
    tune = np.interp(times, np.linspace(0, _SECONDS, len(melody)), melody / melody.std())
    contour = pitch * np.exp(0.1 * tune)
    pulses = np.diff(np.floor(np.cumsum(contour) / RATE), prepend=0)
    source = signal.lfilter([1], [1, -tilt], pulses - pulses.mean() + capture.normal(0, 0.01, len(times)))

    centres = ndimage.uniform_filter1d(formants[vowels], 7, axis=0)[..., None]
    widths = damping * (50 + centres / 25)
    tract = (centres**2 / (centres**2 - hertz**2 + 1j * widths * hertz)).prod(axis=1)
    tract *= 10 ** (ndimage.uniform_filter1d(ripples[vowels], 5, axis=0) / 20) / (1 + (hertz / 3000) ** 2)
    hiss = 10 ** (ripples[-1] / 20) * (hertz / 4000) ** 2 / (1 + (hertz / 4500) ** 4)

    transform = signal.ShortTimeFFT(signal.windows.hann(_WINDOW, sym=False), _HOP, RATE)

    def shaped(sound: np.ndarray, response: np.ndarray) -> np.ndarray:
        spectra = transform.stft(sound)
        wave = transform.istft(spectra * response[: spectra.shape[1]].T, k1=len(sound))
        return np.asarray(wave / wave.std())

    wave = shaped(source, tract * voicing[:, None])
    wave += 0.08 * shaped(capture.standard_normal(len(times)), hiss * hissing[:, None])
    wave += capture.normal(0, 0.003, len(times))
    return Signal((0.5 * wave / np.abs(wave).max()).astype(np.float32), RATE)


def _syllables(capture: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each hop: the vowel, and how loud the voice and the hiss are."""
    count = 6 * len(_VOWELS)
    order = np.concatenate([capture.permutation(len(_VOWELS)) for _ in range(6)])
    hisses = capture.random(count) < 0.4
    lengths = np.column_stack([capture.integers(3, 11, count), capture.integers(12, 24, count)]).ravel()
    of_consonants = np.where(hisses, 0, capture.choice([0, 0.2], count))
    voicing = np.column_stack([of_consonants, capture.uniform(0.5, 1, count)])
    hissing = np.column_stack([hisses, np.zeros(count)])
    needed = (_SECONDS * RATE + 2 * _WINDOW) // _HOP
    voice, hiss = (np.repeat(part.ravel(), lengths)[:needed] for part in (voicing, hissing))
    vowels = np.repeat(np.repeat(order, 2), lengths)[:needed]
    return vowels, ndimage.gaussian_filter1d(voice, 1.2), ndimage.gaussian_filter1d(hiss, 1.2)
