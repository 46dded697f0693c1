import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from biofuse.ecg.analysis import analyse
from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.training.channels import Channel, through


@given(channel=st.sampled_from([Channel.FILTERS, Channel.BENDS]), seed=st.integers(0, 10_000))
def test_any_sensor_of_the_family_changes_the_beats_and_keeps_them_whole(heart, channel, seed):
    beats = np.array([[analyse(heart(person)).beats.average for person in range(3)]] * 2)
    found, again = (through(channel, beats, np.random.default_rng(seed)) for _ in range(2))
    assert (found.shape, found.dtype) == ((2, 3, 1, len(BEAT_OFFSETS)), np.float32)
    assert (np.ptp(found, axis=-1) > 0).all()
    assert not np.allclose(found, beats)
    np.testing.assert_array_equal(found, again)
