import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from biofuse.plugin import Calibration
from biofuse.scoring.evidence import rate_of


@given(step=st.floats(0.01, 2), ceiling=st.floats(1.5, 5))
def test_tied_scores_never_claim_too_low_a_rate(step, ceiling):
    """As from a matcher that counts, or that saturates."""
    scores = np.minimum(np.random.default_rng(0).normal(size=20_000), ceiling) // step
    claimed = rate_of(Calibration.from_impostors(scores).evidence(scores))
    for rate in (0.1, 0.01, 0.001):
        assert (claimed <= rate).mean() <= 1.6 * rate
