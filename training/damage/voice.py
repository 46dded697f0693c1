"""The kinds of damage to speech."""

from functools import partial

import numpy as np

from training.damage import signals
from training.damage.signals import Damage, chain

TELEPHONE = chain(
    partial(signals.filtered, kind="bandpass", hertz=(300, 3400)),
    partial(signals.codec, rate=8000, container="WAV", subtype="ULAW"),
)
DAMAGE: dict[str, Damage] = {
    "white noise at 15 dB": partial(signals.noise, snr_db=15),
    "one talker at 10 dB": partial(signals.talkers, snr_db=10, seed=7),
    "babble at 10 dB": partial(signals.talkers, snr_db=10, count=6),
    "echo after 1.4 ms": partial(signals.echo, seconds=0.0014, gain=0.7),
    "echo after 60 ms": partial(signals.echo, seconds=0.06, gain=0.6),
    "a reverberant room": partial(signals.room, seconds=0.6, direct_db=0),
    "low-pass at 2 kHz": partial(signals.filtered, kind="lowpass", hertz=2000),
    "telephone": TELEPHONE,
    "MP3 near its lowest bit rate": partial(signals.codec, rate=16_000, container="MP3", level=0.9),
    "3% clipped": partial(signals.clipped, share=0.03),
    "2 s clips": partial(signals.shortened, seconds=2),
    "GSM": partial(signals.codec, rate=8000, container="WAV", subtype="GSM610"),
    "a tenth of the packets lost": partial(signals.dropouts, share=0.1),
    "crackle at 15 dB": partial(signals.clicks, snr_db=15, a_second=40),
    "Opus at 6 kbit/s": partial(signals.codec, rate=16_000, container="OGG", subtype="OPUS", level=1.0),
    "a fan's flutter": partial(signals.tremolo, hertz=30, depth=0.7),
    "aliasing": partial(signals.aliased, step=3),
}


def another_session(rng: np.random.Generator, bending: bool = True) -> Damage:
    """The rooms, microphones and devices that the speaker model's training recordings lack."""
    between, seed = rng.uniform, int(rng.integers(20, 240))
    chances = [
        (0.4, partial(signals.room, seconds=between(0.1, 0.7), direct_db=between(0, 18), seed=seed)),
        (0.25, partial(signals.talkers, snr_db=between(7, 22), count=rng.integers(3, 8), seed=seed)),
        (0.3, partial(signals.noise, snr_db=between(7, 35), tilt_db=between(-6, 0), spread_db=4, seed=seed)),
        (1, partial(signals.response, spread_db=between(1, 5), seed=rng.integers(10**9))),
        (0.08 * bending, partial(signals.clipped, share=between(0.005, 0.2))),
        (0.06 * bending, partial(signals.denoised, strength=between(1, 8))),
        (0.05 * bending, partial(signals.quantised, bits=between(6, 9))),
        (0.2, partial(signals.filtered, kind="highpass", hertz=between(60, 300))),
        (0.1, partial(signals.filtered, kind="lowpass", hertz=between(6300, 7800), order=10)),
        (0.14, partial(signals.codec, rate=16_000, container="MP3", level=between(0.5, 0.99))),
    ]
    return chain(*(harm for chance, harm in chances if rng.random() < chance))


def kinds(rng: np.random.Generator) -> dict[str, Damage]:
    """Each kind of damage that training sees, with settings drawn at random."""
    # The seed also picks the talkers, and these leave out the ones that DAMAGE uses.
    between, seed = rng.uniform, int(rng.integers(20, 240))

    def spread(low: float, high: float) -> float:
        return float(np.exp(between(np.log(low), np.log(high))))

    stop = spread(400, 4000)
    return {
        "hiss": partial(signals.noise, snr_db=between(5, 35), tilt_db=between(-1, 1)),
        "noise": partial(
            signals.noise, snr_db=between(3, 30), tilt_db=between(-7, 2), spread_db=6, seed=seed
        ),
        # A second voice is the hardest damage to tell from the first, so it gets several kinds.
        **{
            f"talker at about {level} dB": partial(signals.talkers, snr_db=level + between(-2, 2), seed=seed)
            for level in (6, 10, 14, 19)
        },
        "crackle": partial(signals.clicks, snr_db=between(8, 30), a_second=spread(3, 300)),
        "babble": partial(signals.talkers, snr_db=between(5, 22), count=rng.integers(2, 7), seed=seed),
        "hum": partial(signals.hum, snr_db=between(5, 25), hertz=spread(50, 400), harmonics=30),
        "reflection": partial(signals.echo, seconds=spread(0.0003, 0.008), gain=between(0.3, 0.9)),
        "near echo": partial(signals.echo, seconds=spread(0.0008, 0.02), gain=between(0.5, 0.9)),
        "echo": partial(signals.echo, seconds=spread(0.008, 0.3), gain=between(0.3, 0.8)),
        "room": partial(signals.room, seconds=between(0.1, 1), direct_db=between(-8, 12), seed=seed),
        "microphone": partial(signals.response, spread_db=between(3, 12), tilt_db=between(-4, 4), seed=seed),
        "low-pass": partial(
            signals.filtered, kind="lowpass", hertz=spread(1200, 7500), order=rng.integers(2, 11)
        ),
        "high-pass": partial(
            signals.filtered, kind="highpass", hertz=spread(100, 1000), order=rng.integers(2, 7)
        ),
        "band-stop": partial(signals.filtered, kind="bandstop", hertz=(stop, stop * between(1.2, 1.9))),
        "telephone": TELEPHONE,
        "MP3": partial(
            signals.codec, rate=rng.choice([8000, 16_000, 16_000]), container="MP3", level=between(0.6, 0.99)
        ),
        "Vorbis": partial(signals.codec, rate=16_000, container="OGG", level=between(0.8, 1)),
        "GSM": DAMAGE["GSM"],
        "dropouts": partial(signals.dropouts, share=between(0.02, 0.2), seconds=spread(0.005, 0.08)),
        "clipping": partial(signals.clipped, share=between(0.005, 0.035)),
        "saturation": partial(signals.saturated, drive=spread(1, 30)),
        "few bits": partial(signals.quantised, bits=between(4, 8)),
        "gain control": partial(signals.levelled, power=between(-0.7, 1.5), seconds=spread(0.02, 0.3)),
        "denoising": partial(signals.denoised, strength=spread(1, 20)),
        "dispersion": partial(signals.dispersed, pole=between(-0.5, 0.9), stages=rng.integers(2, 20)),
        "speed": partial(signals.sped, factor=spread(0.8, 1.25)),
        "short": partial(signals.shortened, seconds=between(1.2, 3)),
    }
