"""However a known recording is altered, whatever still matches is also recognised as the replay it is."""

from functools import partial

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from biofuse import Signal, Verifier, read
from biofuse.evaluation.attacks import replays
from biofuse.plugin.discovery import Modalities

WAYS = ["after silence", "after hiss", "cropped", "spliced", "sped", "rescaled", "inverted", "filtered"]
STEPS = st.lists(st.sampled_from([*WAYS, "one channel"]), min_size=1, max_size=4, unique=True)
SEEDS = st.integers(0, 10**6)
#: Shrinking a failure would take many minutes.
examples = partial(settings, phases=[Phase.generate])


def three_leads(signal, random):
    """The same beats seen from three sides, each with noise of its own."""
    trace = signal.samples
    leads = np.c_[trace, trace + 4 * np.gradient(trace), 0.5 * np.roll(trace, 3) - trace]
    return Signal(leads + random.normal(0, 0.01, leads.shape), signal.fs, ["I", "V2", "V5"])


def check(name, known, other, steps, random):
    altered = known
    for step in steps:
        ways = replays.alterations(altered, name == "ecg", other)
        altered = ways[step](altered, random) if step in ways else altered
    open_gallery = partial(Verifier, lockout=False, update=False, target_fmr=0.01)
    with open_gallery(liveness=False) as scoring, open_gallery() as checking:
        for verifier in (scoring, checking):
            verifier.enroll("alice", **{name: known})
        if scoring.verify("alice", **{name: altered}):
            assert not checking.check_liveness("alice", **{name: altered}).live, steps


@examples(max_examples=40)
@given(person=st.integers(0, 200), several=st.booleans(), steps=STEPS, seed=SEEDS)
def test_a_simulated_ecg(ecg, person, several, steps, seed):
    random = np.random.default_rng(seed)
    known = three_leads(ecg(person), random) if several else ecg(person)
    check("ecg", known, ecg(person + 1), steps, random)


@examples(max_examples=40)
@given(record=st.integers(0, 100), steps=STEPS, seed=SEEDS)
def test_a_real_ecg_of_twelve_leads(data, record, steps, seed):
    known, other = map(read, sorted((data / "ptb-xl").glob("*.hea"))[record : record + 2])
    check("ecg", known, other, steps, np.random.default_rng(seed))


@pytest.mark.parametrize("name", ["voice", "pcg"])
@examples(max_examples=8)
@given(person=st.integers(0, 200), steps=STEPS, seed=SEEDS)
def test_a_simulated_sound(name, person, steps, seed):
    simulate, seeded = Modalities()[name].plugin.simulate, np.random.default_rng
    known, other = (simulate(seeded(each), seeded([each, 1])) for each in (person, person + 1))
    check(name, known, other, steps, seeded(seed))
