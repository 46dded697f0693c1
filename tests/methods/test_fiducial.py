import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import eval_hermite, eval_legendre

from biofuse.ecg.methods import fiducial as parts
from biofuse.ecg.methods.delineation import Mark
from biofuse.ecg.methods.fiducial import INTERVALS
from biofuse.ecg.methods.segments import Marked

NOISE = np.random.default_rng(0).normal(size=(3, 64))


def intervals(rows):
    return dict(zip([*INTERVALS, "RR"], parts.Intervals().transform(rows)[0], strict=True))


def test_intervals(drawn):
    expected = [0.096, 0.096, 0.16, 0.152, 0.368, 0.152, 0.024, 0.024, 0.24, 0.048, 0.64]
    assert_allclose(list(intervals(drawn).values()), expected)


def test_amplitudes(drawn):
    found = parts.Amplitudes().transform(drawn)[0]
    assert_allclose(found[:7], [0.85, 1.2, 1.4, 0.7, 0, 1.2 / 0.024, -1.4 / 0.024], atol=1e-9)
    # The slope turns at S and at R, within the two samples of a central difference.
    assert_allclose(found[7:9], [(1.4 + 0.4) / 0.024 / 0.008, -(1.2 + 1.4) / 0.024 / 0.008])
    assert_allclose(np.tan(found[9:]), [-0.2, -0.4, 0.3, -1.4 / 1.2])


def test_morphology(drawn):
    found = parts.Morphology().transform(drawn)[0]
    assert_allclose(found[:4], [-0.35 / 0.128, 1.2 / 0.024, -1.4 / 0.024, 0.7 / 0.216])
    to_q, to_s = np.array([-0.024 * 2.5, -1.2]), np.array([0.024 * 2.5, -1.4])
    assert found[5] == pytest.approx(np.arccos(to_q @ to_s / np.linalg.norm(to_q) / np.linalg.norm(to_s)))
    assert found[7] == pytest.approx(0.024 * (-0.2 + 1 - 0.4), rel=0.05)


def test_the_form_factor_of_sine_waves():
    slow, fast = (np.sin(np.linspace(0, 2 * np.pi * cycles, 8000)) for cycles in (10, 30))
    assert_allclose(
        parts.FormFactor().transform([slow, slow + fast])[:, 0], [1, np.sqrt(82 * 2) / 10], rtol=0.01
    )


def test_waves_and_spans_are_cut_where_they_lie(drawn):
    assert_allclose(parts.Wave("QRS", 5).transform(drawn)[0], [0, -0.2, 1, -0.4, 0], atol=1e-9)
    span = parts.Span(-0.024, 0.028).transform(parts.Samples().transform(drawn))[0]
    assert_allclose(span[[6, 12]] - span[0], [1.2, -0.2])


def test_a_triangular_wave_has_a_squared_sinc_for_its_spectrum(drawn):
    spectrum = parts.WaveSpectra(("T",), bins=5).transform(drawn)[0]
    assert_allclose(spectrum, 0.3 * 20 * np.sinc(0.08 * 2 * np.arange(5)) ** 2, rtol=0.01)


def test_the_heart_vector_is_recovered_from_its_projections():
    x, y, z = NOISE
    leads = np.array([[x, x * np.cos(np.pi / 3) + y * np.sin(np.pi / 3), x + y, -z]])
    assert_allclose(parts.HeartVector(("I", "II", "V1", "V2")).transform(leads)[0], NOISE.ravel())


def test_derivatives_of_a_sine():
    phase = np.linspace(0, 2 * np.pi, 1000)
    found = parts.Derivatives(1).transform([np.sin(phase)]).reshape(2, -1)
    assert_allclose(found, np.array([np.sin(phase), np.cos(phase)]) / np.sqrt(500), atol=1e-4)


@given(st.lists(st.floats(-5, 5), min_size=6, max_size=6))
def test_legendre_recovers_any_polynomial(weights):
    row = sum(weight * eval_legendre(n, np.linspace(-1, 1, 40)) for n, weight in enumerate(weights))
    assert_allclose(parts.Legendre(5).transform([row])[0], weights, atol=1e-9)


def test_hermite_recovers_a_hermite_function():
    times = np.linspace(-5, 5, 80)
    row = eval_hermite(3, times) * np.exp(-(times**2) / 2) / np.sqrt(48 * np.sqrt(np.pi))
    assert_allclose(parts.Hermite(5).transform([row])[0], np.eye(6)[3], atol=1e-9)


def test_outlines_recover_their_corners():
    row = np.interp(np.arange(41), [0, 10, 20, 30, 40], [0, 3, -2, 1, 0])
    assert_allclose(parts.FirstOrder(5).transform([row])[0], [0, 3, -2, 1, 0], atol=1e-9)
    assert_allclose(parts.PiecewiseLinear(5).transform([row])[0], [0, 0.25, 0.5, 0.75, 1, 0, 3, -2, 1, 0])


def test_a_level_is_above_a_triangle_for_its_share_of_the_height():
    row = np.repeat([0, 0.3, 0.8, 1], 500)
    assert_allclose(parts.PulseActiveRatio(4).transform([row])[0], [0, 0.3, 0.8, 1], atol=0.01)
    assert_allclose(parts.PulseActiveRatio(4, 2).transform([row])[0], [0, 0.15, 0.4, 0.5], atol=0.01)


def test_transforms_have_their_closed_forms():
    samples = np.arange(16)
    assert_allclose(
        parts.Dct(4).transform([np.cos(np.pi * (samples + 0.5) * 3 / 16)]), [[0, 0, 0, 8**0.5]], atol=1e-9
    )
    assert_allclose(
        parts.Dft().transform([np.cos(2 * np.pi * samples * 2 / 16)])[0], 2 * np.eye(18)[2], atol=1e-9
    )
    assert_allclose(parts.Wavelet("haar", 2, 0).transform([[4, 2, 5, 5]])[0], [8, -2, 2**0.5, 0], atol=1e-9)


@pytest.mark.parametrize("wavelet", ["db4", "bior3.5"])
def test_wavelets_agree_with_pywavelets(wavelet):
    import pywt

    expected = np.hstack(pywt.wavedec(NOISE, wavelet, "periodization", 2)[:-1])
    assert_allclose(parts.Wavelet(wavelet, 2).transform(NOISE), expected)


def test_the_spectrogram_agrees_with_scipy():
    window = scipy.signal.get_window("hamming", 16)
    expected = scipy.signal.ShortTimeFFT(window, 4, 250).stft(NOISE[0], p0=2, p1=15)[:4].T
    assert_allclose(np.exp(parts.Stft().transform(NOISE)[0]) - 0.1, np.abs(expected).ravel())


def test_high_frequency_passes_its_band_alone():
    slow, kept, fast = (np.sin(2 * np.pi * hz * np.arange(1000) / 1000) for hz in (10, 120, 480))
    assert_allclose(
        parts.HighFrequency().transform([slow + kept + fast])[0, 100:-100], kept[100:-100], atol=0.03
    )


@pytest.mark.parametrize(
    ("correction", "qt"), [(parts.Bazett, 0.368 / 0.8), (parts.Sagie, 0.368 + 0.154 * 0.36)]
)
def test_a_qt_correction_follows_its_formula_and_moves_the_t_wave(drawn, correction, qt):
    rows = correction().transform(drawn)
    assert (intervals(rows)["QT"], intervals(rows)["QRS"]) == pytest.approx((qt, 0.096))
    beat = Marked.split(rows)
    assert 100 + beat.samples[0, 100:].argmax() == pytest.approx(beat.at(Mark.T_PEAK)[0], abs=1)


def test_linear_rate_gives_shares_of_the_beat(drawn):
    assert intervals(parts.LinearRate(1.0).transform(drawn))["QRS"] == pytest.approx(96 / 520)


def test_fourier_resampling_fits_one_cycle(drawn):
    cycle = parts.FourierResampling(100).transform(drawn)[0]
    assert cycle.argmax() == 36
    assert 50 + cycle[50:].argmax() == pytest.approx(36 + 100 * 0.24 / 0.64, abs=1)


def test_t_wave_resampling_gives_850_ms_whatever_the_rate(drawn):
    plain, slower = (
        parts.TWaveResampling().transform(rows)[0] for rows in (drawn, parts.Bazett().transform(drawn))
    )
    assert len(plain) == round(0.85 * 250)
    assert_allclose(slower, plain, atol=0.02)
    # 300 ms come before the T wave's 120, and its peak lies 180 of 260 ms into it.
    assert 150 + plain[150:].argmax() == pytest.approx(212 * (300 + 120 * 180 / 260) / 420, abs=2)
