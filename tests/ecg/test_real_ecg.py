import numpy as np
import pytest
import wfdb

from biofuse import Outcome, UnusableSampleError, Verifier, read
from biofuse.ecg.analysis import analyse
from biofuse.ecg.conditioning import RATE, condition
from biofuse.ecg.detection import detect
from biofuse.evaluation import evaluate


@pytest.mark.parametrize(
    ("manifest", "eer", "unusable"),
    [
        ("ecg-id-same-day", 0.012, 0.01),
        ("ecg-id-cross-day", 0.03, 0.01),
        ("heartprint", 0.081, 0.01),
        ("ptb-xl-lead-i", 0.084, 0.01),
        ("ptb-xl-12-lead", 0.05, 0.01),
        ("ecg-pcg", 0.12, 0.035),
    ],
)
def test_half_of_the_peers_error_at_an_honest_threshold(data, manifest, eer, unusable):
    figures = evaluate(data / f"{manifest}.csv", modalities="ecg").systems["ecg"]
    assert figures.eer.value <= eer
    assert figures.failure_to_acquire.value <= unusable
    assert figures.fmr_at_threshold.value <= 0.002


def test_beats_are_found_in_arrhythmias(data):
    hits = total = 0
    for header in (data / "mitdb").glob("*.hea"):
        signal, labels = read(header), wfdb.read_annotations(header.with_suffix(".atr"))
        truth = labels.sample[[symbol in "NLRBAaJSVrFejnE/fQ?" for symbol in labels.symbol]] / signal.fs
        found = detect(condition(signal.columns, signal.fs))[0] / RATE
        gaps = np.abs(truth[:, None] - found)
        hits += len(set(gaps.argmin(axis=1)[gaps.min(axis=1) <= 0.15]))
        total += len(truth) + len(found)
    assert 2 * hits / total >= 0.998


@pytest.mark.parametrize(
    ("pattern", "channel"),
    [("bidmc/*.hea", "PLETH"), ("cinc2016/a00*.hea", "PCG"), ("librispeech/1*.opus", None)],
)
def test_other_signals_are_no_ecg(data, pattern, channel):
    paths = sorted(data.glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(UnusableSampleError):
            analyse(read(path, channel=channel))


def test_twelve_leads_verify_lead_one_of_a_later_day(data):
    with Verifier(target_fmr=0.01) as verifier:
        verifier.enroll("patient", ecg=data / "ptb-xl/00012.hea")
        assert (
            verifier.verify("patient", ecg=read(data / "ptb-xl/00200.hea", channel="I")).outcome
            is Outcome.ACCEPT
        )
        assert not verifier.verify("patient", ecg=read(data / "ptb-xl/00017.hea", channel="I"))
