import numpy as np
import pytest

from biofuse import Signal
from biofuse.ecg.lead_sets import LIMB_LEADS
from biofuse.ecg.leads import LEADS


@pytest.fixture(scope="session")
def leads(heart):
    """Other leads of one rhythm: the simulated one, with its waves reweighted by a filter for each."""

    def record(names, visit=0, person=1):
        trace = heart(person, visit).samples
        own = [trace] + [trace - 0.8 * np.roll(trace, 3 + 2 * code) for code in range(1, len(LEADS))]
        own[:6] = LIMB_LEADS @ own[:2]
        return Signal(
            np.transpose([own[LEADS.index(name) if name in LEADS else 0] for name in names]), 500, names
        )

    return record
