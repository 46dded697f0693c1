import numpy as np
import pytest

from biofuse.ecg.averaging import BEAT_OFFSETS
from biofuse.ecg.conditioning import RATE
from biofuse.ecg.methods.delineation import CENTRE, Mark
from biofuse.ecg.methods.segments import Marked

#: The corners of a beat drawn with straight lines: milliseconds from R, and height.
CORNERS = {
    Mark.P_ONSET: (-200, 0),
    Mark.P_PEAK: (-152, 0.15),
    Mark.P_OFFSET: (-104, 0),
    Mark.QRS_ONSET: (-48, 0),
    Mark.Q: (-24, -0.2),
    Mark.R: (0, 1),
    Mark.S: (24, -0.4),
    Mark.QRS_OFFSET: (48, 0),
    Mark.T_ONSET: (160, 0),
    Mark.T_PEAK: (240, 0.3),
    Mark.T_OFFSET: (320, 0),
}


@pytest.fixture(scope="session")
def corners():
    return CORNERS


@pytest.fixture
def drawn():
    """That beat as one marked row, with an RR interval of 0.64 s."""
    times, heights = np.array(list(CORNERS.values())).T
    samples = np.interp(BEAT_OFFSETS * 1000 / RATE, times, heights)
    return Marked(samples[None], np.array([0.64]), CENTRE + np.append(times, 0)[None] * RATE / 1000).joined()


@pytest.fixture
def clusters():
    """Six people with twenty rows each, who differ in the first three of eight correlated features."""
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(6), 20)
    rows = random.normal(size=(120, 8)) @ (np.eye(8) + 0.2 * random.normal(size=(8, 8)))
    rows[:, :3] += random.normal(0, 5, (6, 3))[people]
    return rows, people
