"""Batches of two views of each person, which differ as two visits do.

A real pair of records is changed in the same way on both sides, which makes a new person who has a real
change between visits. A lone record has that change simulated. Exercise, sensors and noise are simulated.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from biofuse.ecg.conditioning import LOW_PASS_EDGE_HZ, RATE
from biofuse.ecg.training.channels import Channel, through
from biofuse.ecg.training.examples import Example
from biofuse.ecg.training.waves import (
    MIDDLE,
    QRS_SAMPLES,
    TIME,
    USUAL_INTERVAL,
    qrs_height,
    rms,
    sample_at,
    without_neighbours,
)

#: The share of a batch for each number of leads: people with several records, and people with one.
_SHARES = {8: (0.64, 0.15), 1: (0.07, 0.14)}
_JOINT_SHARES = {8: (0.4, 0.6)}
#: A kind of record gets half of its share when this few people have it.
_FEW_PEOPLE = 30
#: The size of the simulated change between visits, for a real pair and for a lone record.
_SEVERITIES, _JOINT_SEVERITIES = (0.1, 0.6), (0.25, 0.8)
_LEAD_I_SHARE, _CHEST_LEAD_SHARE = 0.55, 0.28
_EXERCISE_SHARE, _JOINT_EXERCISE_SHARE, _EXERCISE_INTERVALS = 0.1, 0.04, (0.34, 0.62)
#: The share of visits at which the P or the T wave is another altogether, as in illness.
_CHANGED_WAVE_SHARE = 0.02
#: The share of views that get what is left of the noise in one of the noisiest real records.
_REAL_NOISE_SHARE = 0.15
_NOISE, _HEAVY_NOISE_SHARE, _HEAVY_NOISE, _JOINT_HEAVY_NOISE = 0.008, 0.08, 0.3, 0.12
#: How far one person's lead departs from the site's.
_PLACEMENT = 0.15
#: The share of sites with each kind of `Channel`, and of those whose electrodes show a tall T wave.
_CHANNEL_SHARES, _TALL_T_SHARE = (0.53, 0.29, 0.18), 0.1


class Drawn(NamedTuple):
    """Two views of some people: `beats` is (2, people, leads, samples), and `intervals` (2, people, 1, 1)."""

    beats: Tensor
    intervals: Tensor
    persons: Tensor


class Records:
    """Examples with the same number of leads. `persons` gives each subject a number."""

    def __init__(self, examples: Iterable[Example], persons: dict[str, int]) -> None:
        ordered = sorted(examples, key=lambda example: example[:3])
        self._persons = torch.tensor([persons[example.subject] for example in ordered])
        intervals = torch.tensor([example.interval for example in ordered])
        self._intervals = intervals.clamp(0.3, 1.6)[:, None, None]
        beats = torch.from_numpy(np.array([example.beats for example in ordered], dtype=np.float32))
        beats = without_neighbours(beats, self._intervals[:, None])
        beats -= beats[..., MIDDLE - 23 : MIDDLE - 15].mean(-1, keepdim=True)  # the PR segment
        self.beats, self.differences = (beats / qrs_height(beats[:, 0])[:, None]).unbind(1)
        self._starts, self._counts = _runs([example[:2] for example in ordered])
        visit_starts, visit_counts = _runs([example[:3] for example in ordered])
        self._visit_ends = (visit_starts + visit_counts).repeat_interleave(visit_counts)
        self._visit_counts = visit_counts.repeat_interleave(visit_counts)
        #: The people with several records, and those with one.
        self.repeated, self.lone = (self._counts > 1).nonzero()[:, 0], (self._counts == 1).nonzero()[:, 0]

    def draw(self, people: Tensor) -> Drawn:
        """Records of two visits if a person has them, or else of one visit, or else one record's halves."""
        start, count = self._starts[people], self._counts[people]
        first = start + (torch.rand(len(people)) * count).long()
        revisited = self._visit_counts[first] < count
        after = torch.where(revisited, self._visit_ends[first], first + 1)
        others = count - torch.where(revisited, self._visit_counts[first], 1)
        second = start + (after - start + (torch.rand(len(people)) * others).long()) % count
        rows, apart = torch.stack([first, second]), 0.9 * torch.randn(len(people), 1, 1)
        beats = self.beats[rows] + self.differences[rows] * torch.stack([apart, -apart])
        return Drawn(beats, self._intervals[rows], self._persons[first])


def _runs(keys: Sequence[object]) -> tuple[Tensor, Tensor]:
    """Where each run of equal keys starts, and its length."""
    counts = torch.tensor(list(Counter(keys).values()))
    return counts.cumsum(0) - counts, counts


def _bells(centres: Tensor, width: float | Tensor) -> Tensor:
    return torch.exp(-0.5 * ((TIME - centres) / width) ** 2)


def _frontal(angle: Tensor) -> Tensor:
    """A limb lead at this angle from lead I, as weights on the eight leads."""
    across = angle.sin() / math.sqrt(3)
    return torch.cat([angle.cos() - across, 2 * across, torch.zeros(len(angle), 6)], 1)


_T_WAVE, _P_WAVE = torch.sigmoid((TIME - 0.08) / 0.015), torch.sigmoid((-0.07 - TIME) / 0.01)
_QRS = 1 - _T_WAVE - _P_WAVE
_AFTER_QRS, _BEFORE_QRS = (TIME - 0.05).clamp(min=0), (TIME + 0.05).clamp(max=0)
_QRS_BELLS = _bells(torch.arange(-0.04, 0.061, 0.02)[:, None], 0.014)
_WIDE_BELLS = _bells(torch.arange(-0.3, 0.55, 0.1)[:, None], 0.07)
#: One standard deviation of each way in which a beat changes: the logarithm of its gain, and its timing.
_GAINS = torch.vstack([0.22 * _T_WAVE, 0.14 * _P_WAVE, 0.12 * _QRS_BELLS, 0.04 * _WIDE_BELLS])
_DURATIONS = torch.vstack([0.02 * TIME.clamp(-0.05, 0.05), 0.04 * _AFTER_QRS, 0.05 * _BEFORE_QRS])
_WARPS = torch.vstack([_DURATIONS, 0.008 * _WIDE_BELLS * (1 - _QRS), 0.0003 * _QRS_BELLS])
#: How the eight leads change when the heart's axis turns, and when the chest electrodes slide sideways.
_TURN = torch.vstack([_frontal(torch.tensor([[math.pi / 2], [5 * math.pi / 6]])), torch.zeros(6, 8)])
_SLIDE = pad(0.8 * (torch.ones(5).diag(1) - torch.ones(5).diag(-1)), (2, 0, 2, 0))
_LEAKAGE = 0.04 * torch.tensor([1, 1, 0.3, 0.2, 0.2, 0.2, 0.3, 0.4])
_PADDED = 256
_HZ = torch.fft.rfftfreq(_PADDED, 1 / RATE)


class Lesson(NamedTuple):
    """A batch. `sites` is equal for people who share a sensor and leads, as a gallery's people do.

    `channels` holds each person's kind of `Channel`.
    """

    beats: Tensor
    intervals: Tensor
    persons: Tensor
    sites: Tensor
    channels: Tensor


class Pairs:
    """Draws batches from examples: of one lead, or with `joint` of eight leads with some left out."""

    def __init__(self, examples: Sequence[Example], joint: bool = False) -> None:
        self._joint = joint
        persons = {subject: number for number, subject in enumerate(sorted({e.subject for e in examples}))}
        self._pools: list[tuple[Records, Tensor, bool]] = []
        weights, strangers = [], []
        for leads, shares in (_JOINT_SHARES if joint else _SHARES).items():
            if chosen := [example for example in examples if example.beats.shape[1] == leads]:
                records = Records(chosen, persons)
                self._pools += [(records, records.repeated, True), (records, records.lone, False)]
                counts = len(records.repeated), len(records.lone)
                weights += [share * n / (n + _FEW_PEOPLE) for share, n in zip(shares, counts, strict=True)]
                strangers.append(records.beats if joint else records.beats[:, :3].reshape(-1, 1, len(TIME)))
        self._shares = [weight / sum(weights) for weight in weights]
        beats = torch.cat(strangers)
        self._strangers = self._standardised(beats[None])[0]
        colours = (_HZ + 1) ** _uniform(-1.3, 1.5, 8192, 1) * ((LOW_PASS_EDGE_HZ[1] - _HZ) / 11).clamp(0, 1)
        noises = torch.fft.irfft(torch.randn(colours.shape, dtype=torch.cfloat) * colours)[:, : len(TIME)]
        self._noises = noises / rms(noises)
        left_over = torch.cat([records.differences[:, 0] for records, _, real in self._pools if real])
        noisiest = left_over[rms(left_over)[:, 0].topk(len(left_over) // 20 + 1).indices]
        self._real_noises = noisiest / rms(noisiest)

    def batch(self, people: int, site_count: int) -> Lesson:
        """About this many people, some of whom may be drawn twice. Single leads have two more sites."""
        parts, sites = [], []
        leads = _some_lead(site_count)
        for (records, pool, repeated), share in zip(self._pools, self._shares, strict=True):
            if count := round(share * people):
                drawn = records.draw(pool[torch.randint(len(pool), (count,))])
                dealt = torch.randint(site_count, (count,))
                parts.append(self._placed(drawn, repeated, leads[dealt]))
                has_several_leads = drawn.beats.shape[2] > 1
                sites.append(dealt if has_several_leads else torch.full((count,), site_count + repeated))
        beats, intervals, persons, real, severity = (torch.cat(each, 1) for each in zip(*parts, strict=True))
        site = torch.cat(sites)
        beats = self._new_people(beats, real)
        beats, intervals, effort = self._on_another_day(beats, intervals, real, severity)
        beats = self._noisy(beats, effort)
        if not self._joint:
            beats = _with_tall_t_waves(beats, intervals, site)
        beats, channels = _through_sensors(beats, site)
        if self._joint:
            beats *= _lead_masks(site_count)[site]
        return Lesson(beats, intervals, persons[0], site, channels)

    def _placed(self, drawn: Drawn, real: bool, lead: Tensor) -> tuple[Tensor, ...]:
        """Through electrodes that lie a little differently each time, and with the size of the change."""
        beats, count = drawn.beats, len(drawn.persons)
        usual = (_JOINT_SEVERITIES if self._joint else _SEVERITIES)[0 if real else 1]
        severity = usual * _normal(0.6, 2, count, 1, 1).exp()
        if beats.shape[2] > 1:
            if not self._joint:
                leads = lead + _normal(_PLACEMENT, count, 1, 8) * _LEAKAGE / _LEAKAGE[0]
            elif real:
                leads = torch.diag_embed(1 + _normal(0.15, count, 8)) + 1.5 * _movement(count)
            else:
                leads = torch.eye(8)
            # The QRS axis and the T axis wander partly on their own.
            moved, apart = leads @ (_movement(2, 2, count) * severity)
            both = torch.cat([leads + moved, leads + 0.7 * (moved + apart)], 2) @ beats
            qrs, rest = both.chunk(2, 2)
            beats = torch.lerp(rest, qrs, _QRS)
        return beats, drawn.intervals, drawn.persons[None], torch.full((1, count, 1, 1), real), severity

    def _new_people(self, beats: Tensor, real: Tensor) -> Tensor:
        """Adding one stranger to both views moves a real change between visits to someone else."""
        each = real.shape
        share = torch.where(
            real,
            _chance(0.7, *each) * _uniform(-0.3, 0.9, *each),
            _chance(0.3, *each) * _normal(0.4, *each),
        )
        beats = self._standardised(beats) + self._stranger(*each[:2]) * share
        return beats / qrs_height(beats[0])

    def _on_another_day(
        self, beats: Tensor, intervals: Tensor, real: Tensor, severity: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The beats with other wave heights and timing, their intervals, and the effort of any exercise."""
        each, both = severity.shape, real.shape
        usual = intervals * _normal(0.1, *both).exp()
        exercise = _chance(_JOINT_EXERCISE_SHARE if self._joint else _EXERCISE_SHARE, *each)
        resting = usual * (torch.randn(each) * torch.where(real, 0.06, 0.15)).exp()
        now = torch.where(exercise, _uniform(*_EXERCISE_INTERVALS, *each).minimum(usual), resting)
        now = now.clamp(0.32, 1.6)
        slowing = (now / usual).log()
        effort = exercise * (-slowing).clamp(min=0)
        # The QT interval follows the rate late: early in exercise it has hardly moved, and in recovery it
        # is shorter than the rate says. The QRS complex keeps its width.
        following = torch.where(exercise, _uniform(0.05, 0.95, *each), 0.4 + _normal(0.15, *each))
        qt = (intervals / usual) ** 0.44 * (-following * slowing).exp()
        pr = (intervals / now) ** 0.12 * (0.15 * effort).exp()
        warps = _normal(1.3, *both[:3], len(_WARPS)) + severity * torch.randn(*each[:3], len(_WARPS))
        seconds = TIME + warps @ _WARPS + _AFTER_QRS * (qt - 1) + _BEFORE_QRS * (pr - 1)
        seconds += _normal(0.003, *each)

        beats = self._reshaped(beats, severity, effort).flatten(0, 1)
        beats, flat = sample_at(beats, seconds.flatten(0, 1)), now.flatten(0, 1)
        fast = (flat[:, 0, 0] < _EXERCISE_INTERVALS[1]).nonzero()[:, 0]
        last_t_wave = sample_at((beats[fast] - beats[fast, :, -1:]) * _T_WAVE, TIME + flat[fast])
        beats[fast] += last_t_wave * (TIME < 0)
        return beats.view(*each[:2], *beats.shape[1:]), now, effort

    def _reshaped(self, beats: Tensor, severity: Tensor, effort: Tensor) -> Tensor:
        each = severity.shape
        gains = torch.randn(each[1], 1, len(_GAINS)) + severity * torch.randn(*each[:3], len(_GAINS))
        gains[..., :1] += effort * (1 + _normal(3, *each))  # the T wave
        gains[..., 1:2] += effort * (3 + _normal(2, *each))  # the P wave
        new_t, new_p = _chance(_CHANGED_WAVE_SHARE, 2, *each)
        kept = 1 - new_t * torch.rand(each) * _T_WAVE - new_p.float() * _P_WAVE
        foreign = (new_t * _normal(0.6, *each) + effort * _normal(0.35, *each)) * _T_WAVE
        foreign += new_p * _normal(0.6, *each) * _P_WAVE + severity * _normal(0.025, *each)
        beats = torch.addcmul(beats * ((gains @ _GAINS).exp() * kept), self._stranger(*each[:2]), foreign)
        if self._joint:
            return beats * (severity * _normal(0.06, *beats.shape[:3], 1)).exp()
        # Posture and effort move the S wave most, and effort lowers the ST segment.
        deeper = (severity * _normal(0.15, *each) + effort * _uniform(0, 0.5, *each)).exp() - 1
        s_wave = _bells(0.015 + _normal(0.005, *each), 0.01) * severity * _normal(0.12, *each)
        st_segment = _bells(torch.tensor(0.06), 0.04) * effort * _uniform(0, 0.3, *each)
        return beats + beats.clamp(max=0) * deeper * _QRS + s_wave - st_segment

    def _noisy(self, beats: Tensor, effort: Tensor) -> Tensor:
        each, leads = effort.shape, beats.shape[:3]
        heaviest = _JOINT_HEAVY_NOISE if self._joint else _HEAVY_NOISE
        level = _NOISE * (_normal(0.9, *each) + effort).exp()
        level += _chance(_HEAVY_NOISE_SHARE, *each) * _uniform(0, heaviest, *each)
        motion = torch.cat([effort * _normal(0.22, *leads, len(_WIDE_BELLS)), _normal(0.03, *leads, 1)], 3)
        beats = torch.addcmul(beats, self._noises[torch.randint(len(self._noises), leads)], level)
        level = _chance(_REAL_NOISE_SHARE, *each) * _normal(0.2, *each)
        beats = torch.addcmul(beats, self._real_noises[torch.randint(len(self._real_noises), leads)], level)
        return beats + motion @ torch.vstack([_WIDE_BELLS, TIME])

    def _stranger(self, *shape: int) -> Tensor:
        return self._strangers[torch.randint(len(self._strangers), shape)]

    def _standardised(self, views: Tensor) -> Tensor:
        """With the first view's QRS complex of unit height and, in a single lead, upright."""
        sign = 1.0 if self._joint else (views[0, ..., QRS_SAMPLES] ** 3).sum(-1, keepdim=True).sign()
        return views * (sign / qrs_height(views[0]))


def _some_lead(count: int) -> Tensor:
    """A lead for each person, as weights on the eight."""
    draw = torch.rand(count, 1)
    angle = torch.where(draw < _LEAD_I_SHARE, _normal(0.25, count, 1), _uniform(0, math.pi, count, 1))
    chest = one_hot(torch.randint(2, 8, (count,)), 8) + _normal(0.1, count, 8)
    return torch.where(draw > 1 - _CHEST_LEAD_SHARE, chest, _frontal(angle))[:, None]


def _movement(*shape: int) -> Tensor:
    """What moving the electrodes adds to each of the eight leads, as weights on the eight."""
    slide = _normal(0.06, *shape, 1, 1) + _normal(0.06, *shape, 8, 1)
    turn: Tensor = _TURN * _normal(0.08, *shape, 1, 1)
    return turn + _SLIDE * slide + _LEAKAGE * torch.randn(*shape, 8, 8)


def _with_tall_t_waves(beats: Tensor, intervals: Tensor, site: Tensor) -> Tensor:
    """Some electrode positions give everyone much the same T wave."""
    each = (int(site.max()) + 1, 1, 1)
    height = (_chance(_TALL_T_SHARE, *each) * _uniform(0.5, 5, *each))[site]
    stretch = (intervals / USUAL_INTERVAL) ** (0.4 * _chance(0.5, *each)[site])
    wave = _bells(_uniform(0.21, 0.3, *each)[site] * stretch, _uniform(0.025, 0.06, *each)[site])
    return beats + height * (1 + _normal(0.1, *intervals.shape)) * wave


def _through_sensors(beats: Tensor, site: Tensor) -> tuple[Tensor, Tensor]:
    """Each site has a channel of its own, and each view a slightly different bandwidth."""
    rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
    channels = rng.choice(len(Channel), int(site.max()) + 1, p=_CHANNEL_SHARES)
    low_pass, high_pass = _uniform(28, 110, 64, 1, 1), _chance(0.4, 64, 1, 1) * _uniform(0, 0.3, 64, 1, 1)
    mild = (1 + (_HZ / low_pass) ** 4) ** -0.5 / (1 + high_pass / (1j * _HZ + 1e-4))
    step = beats[..., -1:] * _T_WAVE
    spectrum = torch.fft.rfft(beats - step, _PADDED) * mild[torch.randint(64, beats.shape[:2])]
    beats = torch.fft.irfft(spectrum)[..., : len(TIME)] + step
    for number in site.unique().tolist():
        own = site == number
        beats[:, own] = torch.from_numpy(through(Channel(channels[number]), beats[:, own].numpy(), rng))
    return beats, torch.from_numpy(channels)[site]


def _lead_masks(sites: int) -> Tensor:
    """A site records all leads, the limb leads, or some others."""
    some = (torch.rand(sites, 8) < _uniform(0.1, 0.9, sites, 1)).float()
    some.scatter_(1, torch.rand(sites, 8).argsort(1)[:, :2], 1.0)
    draw, limbs = torch.rand(sites, 1), (torch.arange(8) < 2).float()
    return torch.where(draw < 0.6, 1.0, torch.where(draw < 0.72, limbs, some))[:, :, None]


def _normal(spread: float, *shape: int) -> Tensor:
    return torch.randn(shape) * spread


def _uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def _chance(share: float, *shape: int) -> Tensor:
    return torch.rand(shape) < share
