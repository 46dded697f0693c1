"""An open family of sensors. Each call draws a new one, and puts all of a site's beats through it.

No member copies a device. The family is wide so that a network cannot learn its members by heart, and must
either see through a channel or say that it cannot. Beats are shaped (views, people, leads, samples).
"""

from enum import IntEnum

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, ndimage

from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import RATE, Floats, passband

#: A beat is filtered as one period of this many samples.
_PERIOD = 320
_GLIDE = (np.cos(np.linspace(0, np.pi / 2, _PERIOD - len(BEAT_OFFSETS))) ** 2).astype(np.float32)
#: A filter's phase is worked out on a grid this much finer.
_FINER = 8
_HZ = fft.rfftfreq(_FINER * _PERIOD, 1 / RATE) + 1e-3
_OCTAVES = np.log2(_HZ.clip(1, 64)) - 3
_FRONT_END = passband(_HZ[::_FINER]).astype(np.float32)
_CAUSAL_SHARE = 0.7


class Channel(IntEnum):
    """What a sensor does to a signal."""

    PLAIN = 0
    FILTERS = 1
    BENDS = 2


def through(channel: Channel, beats: Floats, rng: Generator) -> Floats:
    """The averaged beats that the front end would give, behind a new sensor of this kind."""
    if channel is Channel.PLAIN:
        return beats
    loops = np.concatenate([beats, beats[..., :1] + (beats[..., -1:] - beats[..., :1]) * _GLIDE], axis=-1)
    if channel is Channel.FILTERS:
        return _without_delay(_filtered(loops, _some_filter(rng)))
    before, after = (_some_filter(rng) if rng.random() < 0.25 else 1 for _ in range(2))
    bent = _bent(_filtered(loops, before), rng)
    return _without_delay(_filtered(bent, after * _FRONT_END))


def _some_filter(rng: Generator) -> NDArray[np.complex64]:
    """The frequency response of one or more stages."""
    stages = [_low_pass, _high_pass, _resonance, _resonance, _equaliser, _few_taps]
    while not (chosen := rng.random(len(stages)) < (0.5, 0.5, 0.3, 0.2, 0.35, 0.12)).any():
        pass
    gains = [stage(rng) for stage, is_chosen in zip(stages, chosen, strict=True) if is_chosen]
    phased = [
        _minimum_phase(gain) if gain.min() > 0 and rng.random() < _CAUSAL_SHARE else gain for gain in gains
    ]
    return np.asarray(np.prod(phased, axis=0)[::_FINER], np.complex64)


def _low_pass(rng: Generator) -> Floats:
    return np.asarray((1 + (_HZ / _between(8, 48, rng)) ** (2 * rng.integers(1, 9))) ** -0.5)


def _high_pass(rng: Generator) -> Floats:
    return np.asarray((1 + (_between(0.3, 11, rng) / _HZ) ** (2 * rng.integers(1, 5))) ** -0.5)


def _resonance(rng: Generator) -> Floats:
    """A peak, which rings, or a notch."""
    centre, sharpness = _between(7, 62, rng), _between(0.7, 8, rng)
    height = _between(1.5, 6, rng) if rng.random() < 0.55 else _between(0.02, 0.6, rng)
    detuning = (sharpness * (_HZ / centre - centre / _HZ)) ** 2
    return np.asarray(np.sqrt((detuning + height**2) / (detuning + 1)))


def _equaliser(rng: Generator) -> Floats:
    """Smooth hills and a tilt, which at its steepest differentiates or integrates."""
    waves = np.cos(np.outer(_OCTAVES, [1, 1.6, 2.5, 4]) + rng.uniform(0, 2 * np.pi, 4))
    hills = waves @ rng.normal(0, 0.3, 4)
    return np.asarray(2 ** (hills * rng.uniform(0, 2) + _OCTAVES * rng.normal(0.1, 0.55)))


def _few_taps(rng: Generator) -> Floats:
    """A moving average, or a low-pass that is cut short, whose side lobes turn some bands over."""
    times = np.linspace(-0.5, 0.5, 33)
    taps = np.sinc(2 * times * rng.choice([0, rng.uniform(0.5, 2.5)]))
    cycles = np.outer(np.minimum(_HZ, 64), times * _between(0.016, 0.11, rng))
    return np.asarray(np.cos(2 * np.pi * cycles) @ taps / taps.sum())


def _minimum_phase(gain: Floats) -> NDArray[np.complex128]:
    """The causal filter that has these gains and the least delay, by folding their cepstrum."""
    cepstrum = fft.irfft(np.log(np.maximum(gain, 1e-9)))
    cepstrum[1:] *= 1 + np.sign(len(cepstrum) // 2 - np.arange(1, len(cepstrum)))
    return np.asarray(np.exp(fft.rfft(cepstrum)))


def _filtered(loops: Floats, response: NDArray[np.complex64] | Floats | int) -> Floats:
    return np.asarray(fft.irfft(fft.rfft(loops) * response))


def _without_delay(loops: Floats) -> Floats:
    """The site's steepest wave goes back to the middle, where the detector would put it."""
    slopes = np.diff(loops[0], axis=-1).reshape(-1, _PERIOD - 1) ** 2
    energy = ndimage.uniform_filter1d((slopes / (slopes.sum(1, keepdims=True) + 1e-20)).sum(0), 15)
    middle, reach = -BEAT_OFFSETS[0], RATE // 8
    delay = int(energy[middle - reach : middle + reach].argmax()) - reach
    return np.roll(loops, -delay, axis=-1)[..., : len(BEAT_OFFSETS)]


def _bent(loops: Floats, rng: Generator) -> Floats:
    """Single beats are bent, each with its own wander and noise, and averaged afterwards."""
    views, people, leads, _ = loops.shape
    loops = loops - np.median(loops[..., ::4], axis=-1, keepdims=True)
    # A limit may be fixed in volts, so that tall hearts reach further past it, or follow each record's size.
    sizes = np.abs(loops).max(axis=(2, 3) if rng.random() < 0.5 else 3, keepdims=True) + 1e-9
    by_person = rng.normal(0, rng.uniform(0, 0.4), (people, 1, 1))
    sizes = sizes * np.exp(by_person + rng.normal(0, 0.1, (views, people, 1, 1)))
    singles = (int(rng.integers(1, 4)), views, people, leads)
    wander = rng.normal(0, _between(0.005, 0.12, rng), (*singles, 1)).astype(np.float32)
    white = rng.standard_normal((singles[0], views, people, 1, _PERIOD), np.float32)
    noise = white * _between(0.002, 0.04, rng)
    beats = (loops / sizes).astype(np.float32) + wander + noise
    bends = [_saturated, _curved, _ranked, _followed] * 2
    bends += [_levelled, _bent_in_a_band, _gain_controlled, _crossed]
    for chosen in rng.integers(len(bends), size=1 + (rng.random() < 0.3)):
        beats = bends[chosen](beats, rng)
    return np.asarray(beats.mean(axis=0) * sizes, np.float32)


def _saturated(beats: Floats, rng: Generator) -> Floats:
    """With a knee from sharp to soft, and often another limit for each polarity."""
    above = _between(0.1, 0.9, rng)
    below = above if rng.random() < 0.5 else _between(0.04, 1, rng)
    if rng.random() < 0.6:
        return beats.clip(-below, above)
    limits = np.where(beats > 0, np.float32(above), np.float32(below))
    return np.asarray(limits * np.tanh(beats / limits))


def _curved(beats: Floats, rng: Generator) -> Floats:
    """A compander, a dead zone, a few coarse steps or a rectifier."""
    knots = np.array([-2, -0.6, -0.3, -0.15, -0.06, 0, 0.06, 0.15, 0.3, 0.6, 2])
    slopes = np.exp(rng.normal(0, 0.8, 10).cumsum()) * np.where(rng.random(10) < 0.2, 0.02, 1)
    if rng.random() < 0.5:
        slopes[:5] = slopes[:4:-1]
    if rng.random() < 0.25:
        slopes[:5] *= -1
    heights = np.r_[0, (slopes * np.diff(knots)).cumsum()]
    return np.asarray(np.interp(beats, knots, (heights - heights[5]) / np.ptp(heights[1:-1])), np.float32)


def _ranked(beats: Floats, rng: Generator) -> Floats:
    """A running median or another rank, which takes the tips off the waves."""
    return _running_rank(beats, _between(0.018, 0.085, rng), rng)


def _followed(beats: Floats, rng: Generator) -> Floats:
    """The output chases the input, at a pace that depends on which way it must go and how far."""
    rise, fall = (min(_between(0.03, 2.5, rng), 1) for _ in range(2))
    power, fastest = rng.choice([0, rng.uniform(0.3, 1.5)]).item(), _between(0.015, 0.6, rng)
    gaps = np.linspace(-3, 3, 301)
    steps = gaps * np.where(gaps > 0, rise, fall) * np.minimum(np.abs(gaps) / 0.2, 1) ** power
    steps, output = steps.clip(-fastest, fastest), np.moveaxis(beats, -1, 0).copy()
    for at in range(-_PERIOD // 8, _PERIOD - 1):
        output[at + 1] = output[at] + np.interp(output[at + 1] - output[at], gaps, steps)
    return np.moveaxis(output, 0, -1)


def _crossed(beats: Floats, rng: Generator) -> Floats:
    """Joined to a filtered copy of itself in a way that is not a sum."""
    other = _filtered(beats, _some_filter(rng))
    other *= rng.choice([-1, 1]).item() * _between(0.3, 1.5, rng) / (np.abs(other).max(axis=-1).mean() + 1e-9)
    ways = [np.maximum(beats, other), np.minimum(beats, other), beats * np.abs(other), beats + other**2]
    return np.asarray(ways[rng.integers(len(ways))])


def _levelled(beats: Floats, rng: Generator) -> Floats:
    """Less a baseline that is a running rank, which eats into the slow waves."""
    return beats - _running_rank(beats, _between(0.06, 0.4, rng), rng)


def _running_rank(beats: Floats, seconds: float, rng: Generator) -> Floats:
    size, percent = int(seconds * RATE) | 1, 50 if rng.random() < 0.7 else rng.uniform(0, 100)
    ranked = ndimage.percentile_filter(beats.ravel(), percent, size)  # far quicker in one dimension
    return np.asarray(ranked.reshape(beats.shape))


def _bent_in_a_band(beats: Floats, rng: Generator) -> Floats:
    """The quick part is limited, as by a slew rate or a spike remover, or shrunk, as by a denoiser."""
    quick = beats - ndimage.gaussian_filter1d(beats, _between(1.5, 10, rng))
    limit = _between(0.03, 0.4, rng) * float(np.abs(quick).max(axis=-1).mean())
    within = quick.clip(-limit, limit)
    return np.asarray(beats - (within if rng.random() < 0.4 else quick - within))


def _gain_controlled(beats: Floats, rng: Generator) -> Floats:
    """The gain falls with the recent size of the signal."""
    size = int(_between(0.03, 0.5, rng) * RATE)
    envelope = ndimage.uniform_filter1d(np.abs(beats), size, origin=(size - 1) // 2, mode="wrap")
    return np.asarray(beats / (1 + envelope / _between(0.02, 0.3, rng)))


def _between(low: float, high: float, rng: Generator) -> float:
    """Evenly on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())
