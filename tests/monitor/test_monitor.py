import json
import logging
import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biofuse import Config, ConfigError, InputError, Outcome, Signal, Verifier, read
from biofuse.ecg import Ecg
from biofuse.ecg.simulation import simulate_ecg
from biofuse.evaluation.attacks.artefacts import looped_beat, looped_seconds
from biofuse.monitor import State
from biofuse.monitor.likeness import Likeness, Shape
from biofuse.monitor.wearer import share_of_look

FS = 130


def ecg(person=1, day=1, seconds=15, fs=250):
    return simulate_ecg(np.random.default_rng(person), np.random.default_rng([person, day]), seconds, fs)


def strap(person=1, day=2, seconds=30):
    return ecg(person, day, seconds, FS).samples


def noise(seconds):
    return np.random.default_rng(seconds).normal(size=seconds * FS)


@pytest.fixture
def verifier():
    with Verifier() as opened:
        opened.enroll("alice", ecg=ecg(seconds=30))
        yield opened


def story(verifier, *scenes):
    status = verifier.monitor("alice", fs=FS).feed(np.concatenate(scenes))
    return [(change.state, change.seconds) for change in status.changes]


def states(verifier, *scenes):
    return [state for state, _ in story(verifier, *scenes)]


def test_the_wearer_is_verified_early_and_stays_so(verifier):
    ((state, seconds),) = story(verifier, strap(seconds=180))
    assert state is State.VERIFIED
    assert seconds <= 8
    assert verifier.status("alice").failures == 0


@pytest.mark.parametrize("off", [0.0, np.nan, np.inf])
def test_flat_leads_are_noticed_at_once_and_need_a_new_match(verifier, off):
    found = story(verifier, strap(), np.full(4 * FS, off), strap(person=2))
    assert [state for state, _ in found] == [State.VERIFIED, State.LEADS_OFF, State.WAITING, State.REJECTED]
    assert found[1][1] == 34


@pytest.mark.parametrize("lost", [0.0, np.nan, "held", "left out"])
@pytest.mark.parametrize("at", [12.0, 20.6])
def test_a_dropout_of_three_seconds_drops_nobody(verifier, lost, at):
    stream, start = strap(seconds=45) + 2048, round(at * FS)
    filling = [] if lost == "left out" else np.full(3 * FS, stream[start - 1] if lost == "held" else lost)
    found = states(verifier, stream[:start], filling, stream[start + 3 * FS :])
    assert set(found) <= {State.VERIFIED, State.UNSURE}
    assert found[-1] is State.VERIFIED


def test_a_dropout_hides_neither_a_handover_nor_a_loop(verifier):
    assert dict(story(verifier, strap(), np.zeros(3 * FS), strap(person=2)))[State.CHANGED] <= 48
    piece = strap(day=3, seconds=22)
    assert states(verifier, *[piece, np.zeros(3 * FS)] * 3)[-1] is State.SPOOF


def test_noise_has_a_grace_and_is_never_another_person(verifier):
    monitor = verifier.monitor("alice", fs=FS)
    stream = strap(seconds=110)
    assert monitor.feed(stream[: 30 * FS]).state is State.VERIFIED
    status = monitor.feed(noise(20))
    assert (status.state, status.verified, status.score) == (State.UNSURE, True, None)
    assert [change.state for change in monitor.feed(stream[50 * FS : 70 * FS]).changes] == [State.VERIFIED]
    unsure, ended = monitor.feed(noise(60)).changes
    assert (unsure.state, ended.state) == (State.UNSURE, State.LEADS_OFF)
    assert 25 < ended.seconds - 70 <= 32
    assert monitor.feed(stream[80 * FS :])


def test_the_timings_are_settings():
    with Verifier(config=Config(monitor={"grace_seconds": 0, "gap_seconds": 5})) as verifier:
        verifier.enroll("alice", ecg=ecg(seconds=30))
        ended = story(verifier, strap(), np.zeros(20 * FS))[1]
        assert ended[0] is State.LEADS_OFF
        assert 32 < ended[1] <= 35
        assert story(verifier, strap(day=3), noise(20))[1][1] <= 38


def test_the_status_describes_the_latest_look(verifier):
    stream = strap()
    status = verifier.monitor("alice", fs=FS).feed(stream)
    beats = Ecg().beat_times(Ecg().extract(Signal(stream, FS)))
    assert status.score > 30
    assert 0.5 < status.quality <= 1
    assert status.heart_rate == pytest.approx(60 / np.diff(beats).mean(), rel=0.1)
    assert json.loads(status.to_json())["state"] == "verified"


def test_a_swap_with_no_gap_is_noticed(verifier):
    found = dict(story(verifier, strap(), strap(person=2, seconds=40)))
    assert list(found) == [State.VERIFIED, State.UNSURE, State.CHANGED, State.REJECTED]
    assert found[State.CHANGED] <= 45


def test_a_handover_is_noticed_behind_a_sensor_that_smooths_heavily(data):
    """The enrolment is nobody's, so only the wearer's own looks can decide."""
    alice, bob = (read(data / "ctu" / f"{name}_gel_rest.hea").samples for name in ("06", "07"))
    alice, bob = (np.convolve(each - each.mean(), np.ones(15), "same") for each in (alice, bob))
    with Verifier() as verifier:
        verifier.enroll("alice", ecg=ecg())
        monitor = verifier.monitor("alice", fs=250)
        monitor.confirm()
        assert monitor.feed(alice).state is State.VERIFIED
        assert not monitor.feed(bob)


@pytest.mark.parametrize("name", ["102", "212"])
def test_a_heart_that_is_conducted_differently_for_a_while_is_no_other_person(verifier, data, name):
    record = read(data / "mitdb" / f"{name}.hea")
    monitor = verifier.monitor("alice", fs=record.fs)
    monitor.confirm()
    found = [change.state for change in monitor.feed(record.columns[30 * 360 : 120 * 360, 0]).changes]
    assert set(found) == {State.UNSURE, State.VERIFIED}


@pytest.mark.parametrize("seconds", [0, 1.5, 25])
def test_a_confirmed_wearer_is_followed_although_they_do_not_match(verifier, seconds):
    monitor, (before, after) = (
        verifier.monitor("alice", fs=FS),
        np.split(strap(2, 2, 90), [int(seconds * FS)]),
    )
    assert not monitor.feed(before)
    assert [change.state for change in monitor.confirm().changes] == [State.VERIFIED]
    assert verifier.status("alice").failures == 0
    assert not monitor.feed(after).changes
    assert not monitor.feed(strap(person=3, seconds=60))


def test_a_handover_straight_after_a_confirmation_is_noticed(verifier):
    monitor = verifier.monitor("alice", fs=FS)
    monitor.feed(strap(person=2, seconds=10))
    assert monitor.confirm()
    assert not monitor.feed(strap(person=3, seconds=60))


def test_confirming_overrules_no_missing_heartbeat_lock_or_revocation(verifier):
    monitor = verifier.monitor("alice", fs=FS)
    monitor.feed(np.zeros(5 * FS))
    assert monitor.confirm().state is State.LEADS_OFF
    monitor.feed(noise(8))
    assert not monitor.confirm()
    for day in range(5, 10):
        verifier.verify("alice", ecg=ecg(2, day))
    assert monitor.confirm().state is State.LOCKED
    verifier.delete("alice")
    assert monitor.confirm().state is State.REVOKED


def test_confirming_often_does_not_hide_a_loop(verifier):
    monitor, piece = verifier.monitor("alice", fs=FS), strap(person=2, seconds=11)
    for _ in range(7):
        monitor.confirm()
        monitor.feed(piece)
    assert monitor.confirm().state is State.SPOOF


def test_a_monitor_has_its_own_target(verifier):
    assert not verifier.monitor("alice", fs=FS, target_fmr=1e-12).feed(strap(seconds=10))
    assert verifier.monitor("alice", fs=FS).feed(strap(day=3, seconds=10))
    with pytest.raises(ConfigError, match="target_fmr"):
        verifier.monitor("alice", fs=FS, target_fmr=2)


def test_each_change_is_logged_with_the_context(verifier, caplog):
    with pytest.raises(InputError, match="context"):
        verifier.monitor("alice", fs=FS, context="strap-7")
    monitor = verifier.monitor("alice", fs=FS, context={"device": "strap-7"})
    with caplog.at_level(logging.INFO, "biofuse"):
        monitor.feed(np.r_[strap(seconds=15), strap(person=2, seconds=16), np.zeros(4 * FS), strap(3, 3, 2)])
        monitor.confirm()
        with pytest.raises(InputError):
            monitor.feed("lost")
        verifier.expire("alice", 1)
        monitor.confirm()
    records = [record for record in caplog.records if record.action == "monitor"]
    assert [(record.outcome, record.code) for record in records] == [
        *[
            ("accept", "accepted"),
            ("verified", "accepted"),
            ("unsure", "poor_sample"),
            ("changed", "changed"),
        ],
        *[
            ("reject", "no_match"),
            ("leads_off", "leads_off"),
            ("accept", "confirmed"),
            ("verified", "accepted"),
        ],
        *[("waiting", "waiting"), ("expired", "expired")],
    ]
    assert all(list(record.modalities) == ["ecg"] and record.duration >= 0 for record in records)
    events = [event for event in verifier.gallery.audit("alice") if event.action == "monitor"]
    assert [dict(event.context) for event in events] == [{"device": "strap-7"}] * len(records)


def test_a_runner_is_followed_far_from_the_enrolment(data):
    record = read(data / "treadmill" / "02.hea")
    with Verifier() as verifier:
        verifier.enroll("runner", ecg=Signal(record.samples[: 15 * 125], 125))
        status = verifier.monitor("runner", fs=125).feed(record.samples[15 * 125 :])
    assert {change.state for change in status.changes} <= {State.VERIFIED, State.UNSURE}
    assert status.heart_rate > 130


def test_a_whole_impostor_stream_is_one_failure(verifier):
    assert states(verifier, strap(person=2, seconds=200)) == [State.REJECTED]
    assert verifier.status("alice").failures == 1


def test_an_endless_stream_spends_less_than_the_target():
    assert 0.99 < sum(map(share_of_look, range(10_000))) <= 1


def test_new_monitors_are_no_way_around_the_lockout(verifier):
    for day in range(5):
        states(verifier, strap(2, day, 6))
    assert states(verifier, strap()) == [State.LOCKED]


def test_a_monitor_left_open_does_not_outlast_a_lockout(verifier):
    monitor = verifier.monitor("alice", fs=FS)
    monitor.feed(strap(person=2, seconds=70))
    outcomes = [verifier.verify("alice", ecg=ecg(2, day)).outcome for day in range(5, 10)]
    assert outcomes[-1] is Outcome.LOCKED
    assert monitor.feed(np.r_[np.zeros(4 * FS), strap()]).state is State.LOCKED


@pytest.mark.parametrize(
    "revoke",
    [
        lambda verifier: verifier.enroll("alice", ecg=ecg(day=7), replace=True),
        lambda verifier: verifier.delete("alice"),
        lambda verifier: (verifier.delete("alice"), verifier.enroll("alice", ecg=ecg(day=7))),
    ],
)
@pytest.mark.parametrize("verified", [True, False])
def test_revocation_ends_a_monitor_at_its_next_look(verifier, revoke, verified):
    monitor, stream = verifier.monitor("alice", fs=FS), strap(seconds=60)
    start = (20 if verified else 3) * FS
    assert monitor.feed(stream[:start]).verified is verified
    revoke(verifier)
    assert monitor.feed(stream[start : start + 2 * FS]).state is State.REVOKED
    assert monitor.feed(stream[start + 2 * FS :]).state is State.REVOKED


def test_adding_a_capture_does_not_end_a_monitor(verifier):
    monitor, stream = verifier.monitor("alice", fs=FS), strap()
    monitor.feed(stream[: 20 * FS])
    verifier.enroll("alice", ecg=ecg(day=7), add=True)
    assert monitor.feed(stream[20 * FS :])


@pytest.mark.parametrize("first", [1, 2])
def test_a_disable_ends_a_monitor_which_cannot_clear_it(first):
    with Verifier(config=Config(lockout={"disable_after": 3})) as verifier:
        verifier.enroll("alice", ecg=ecg(seconds=30))
        monitor = verifier.monitor("alice", fs=FS)
        monitor.feed(strap(person=first, seconds=8))
        for day in range(3):
            verifier.verify("alice", ecg=ecg(2, 5 + day))
        assert {change.state for change in monitor.feed(strap(day=3)).changes} == {State.LOCKED}
        assert verifier.status("alice").disabled
        verifier.unlock("alice")
        assert monitor.feed(strap(day=4))


@pytest.mark.parametrize(("remembered", "looped"), [(90, 25), (90, 11), (1, 130)])
def test_its_own_stream_looped_is_a_spoof(remembered, looped):
    """The last case loops more than the gallery remembers."""
    with Verifier(config=Config(gallery={"streamed_history": remembered})) as verifier:
        verifier.enroll("alice", ecg=ecg(seconds=30))
        live = strap(seconds=40 + looped)
        state, seconds = story(verifier, live, np.tile(live[40 * FS :], 200 // looped + 1))[-1]
    assert state is State.SPOOF
    assert 40 + looped < seconds <= 40 + 2 * looped + 40


@pytest.mark.parametrize("lag", [0, 9, 33])
def test_one_recording_serves_one_monitor(verifier, lag):
    stream, monitors = strap(seconds=100), [verifier.monitor("alice", fs=FS) for _ in range(2)]
    for start in range(0, 60 * FS, 73):
        monitors[0].feed(stream[lag * FS :][start : start + 73])
        monitors[1].feed(stream[start : start + 73])
    assert sorted(monitor.status.state for monitor in monitors) == [State.SPOOF, State.VERIFIED]


def test_a_recording_of_any_part_of_a_stream_is_a_replay(verifier):
    stream = strap(seconds=90)
    assert states(verifier, stream) == [State.VERIFIED]
    assert verifier.verify("alice", ecg=Signal(stream[52 * FS : 64 * FS], FS)).outcome is Outcome.SPOOF


def test_replays_are_final(verifier):
    assert states(verifier, strap()) == [State.VERIFIED]
    assert states(verifier, strap(), np.zeros(4 * FS), strap(day=3)) == [State.SPOOF]
    assert verifier.monitor("alice", fs=250).feed(ecg(seconds=30).samples).state is State.SPOOF


def test_a_loop_is_a_spoof_at_the_start_or_later(verifier):
    source, random = Signal(strap(seconds=70), FS), np.random.default_rng(0)
    assert states(verifier, looped_beat(source, random).samples[:, 0]) == [State.SPOOF]
    found = states(verifier, strap(day=3), looped_seconds(source, random).samples[:, 0])
    assert (found[0], found[-1]) == (State.VERIFIED, State.SPOOF)


@settings(max_examples=10)
@given(sizes=st.lists(st.integers(0, 900), min_size=1, max_size=8).filter(lambda sizes: sum(sizes) > 40))
def test_chunks_of_any_size_give_the_same_decisions(sizes):
    stream = np.r_[strap(seconds=12), np.zeros(4 * FS), strap(day=3, seconds=10)]
    with Verifier(liveness=False) as verifier:
        verifier.enroll("alice", ecg=ecg())
        monitor, cuts = verifier.monitor("alice", fs=FS), np.cumsum(np.resize(sizes, 700))
        found = [change for chunk in np.split(stream, cuts) for change in monitor.feed(chunk).changes]
        assert [(change.state, change.seconds) for change in found] == story(verifier, stream)


def test_memory_does_not_grow():
    verifier = Verifier(config=Config(gallery={"streamed_history": 1}))
    verifier.enroll("alice", ecg=ecg(seconds=30))
    monitor, kept = verifier.monitor("alice", fs=FS), []
    parts = np.split(strap(seconds=360), 3)
    tracemalloc.start()
    for part in parts:
        assert monitor.feed(part)
        kept.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert kept[2] - kept[1] < parts[0].nbytes / 2
    verifier.close()


def test_lists_single_numbers_and_several_leads(verifier):
    monitor = verifier.monitor("alice", fs=FS)
    assert not any(monitor.feed(chunk) for chunk in ([], 0.1, [0.2, 0.1]))
    assert monitor.status.seconds == 3 / FS
    both = np.c_[strap() - 0.9 * np.roll(strap(), 3), strap()]
    assert verifier.monitor("alice", fs=FS, channels=["V1", "I"]).feed(both)


def test_errors_fail_closed(verifier):
    with pytest.raises(InputError, match="fs must be"):
        verifier.monitor("alice", fs=20)
    monitor = verifier.monitor("alice", fs=FS)
    assert monitor.feed(strap())
    with pytest.raises(InputError, match="1 channels, and this chunk 2"):
        monitor.feed(np.zeros((5, 2)))
    assert not monitor.status
    assert monitor.feed(strap(day=3))


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "continuous.py"), run_name="__main__")
    said = [word.rstrip(":") for word in capsys.readouterr().out.split() if word.endswith(":")]
    assert said == ["VERIFIED", "LEADS_OFF", "VERIFIED", "UNSURE", "CHANGED", "REJECTED"]


@pytest.mark.parametrize(
    ("rates", "is_wearer"),
    [([75, 81, 87, 94, 101, 109], True), ([70, 70, 112, 112, 112, 112], False), ([70] * 6, False)],
    ids=["effort", "a faster heart", "the same pace"],
)
def test_a_changed_beat_is_the_wearers_only_as_far_as_a_gradual_rise_explains(rates, is_wearer):
    likeness = Likeness(Config().monitor.tolerance)
    likeness.begin(Shape(0, 6, {0: np.array([1.0, 0])}, 70))
    for step, rate in enumerate(rates, 1):
        changed = Shape(2 * step, 2 * step + 6, {0: np.array([0.6, 0.8])}, rate)
        likeness.follow(changed, resembles := likeness.resembles(changed))
    assert resembles == is_wearer
