import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import freqz, lfilter

from biofuse.ecg.methods import nonfiducial as parts
from biofuse.ecg.methods.nonfiducial import decompose

SECONDS = np.arange(1000) / 250
SLOW, FAST = np.sin(2 * np.pi * 3 * SECONDS), np.sin(2 * np.pi * 30 * SECONDS + 0.3)
NOISE = np.random.default_rng(0).normal(size=20_000)


def test_autocorrelation_is_the_surveys_equation():
    assert_allclose(parts.Autocorrelation(3).transform([[1, 2, 3]])[0], [1, 8 / 14, 3 / 14])


def test_the_lpc_spectrum_of_a_known_process():
    poles = [1, -0.9, 0.5]
    row = lfilter([1], poles, NOISE)
    expected = np.abs(freqz([1], poles, 2 * np.pi * np.arange(40) / 256)[1]) ** 2 / row.var()
    assert_allclose(parts.LpcSpectrum(order=2).transform([row])[0], np.log(expected), atol=0.06)


def test_mfcc_agrees_with_librosa():
    librosa = pytest.importorskip("librosa")
    from scipy.fft import dct
    from scipy.signal import get_window

    bank = librosa.filters.mel(sr=250, n_fft=256, n_mels=24, fmax=42, htk=True, norm=None)
    power = np.abs(np.fft.rfft(NOISE[:256] * get_window("hamming", 256))) ** 2
    expected = dct(10 * np.log10(bank @ power), norm="ortho")[:16]
    assert_allclose(parts.Mfcc().transform([NOISE[:256]])[0], expected, atol=1e-3)


def test_a_ramp_without_delay_runs_along_the_grids_diagonal():
    grid = parts.PhaseSpace(delay=0, blur=0).transform([np.arange(100.0)]).reshape(30, 30, 30)
    assert np.argwhere(grid).tolist() == [[cell] * 3 for cell in range(30)]


def test_a_quarter_period_of_delay_draws_a_circle():
    sine = np.sin(2 * np.pi * np.arange(400) / 80)
    first, second, third = np.nonzero(
        parts.PhaseSpace(delay=20, blur=0).transform([sine]).reshape(30, 30, 30)
    )
    assert_allclose(np.hypot(first - 14.5, second - 14.5), 15, atol=0.8)
    assert_allclose(first + third, 29, atol=1)


def test_three_leads_are_the_three_axes():
    ramp = np.arange(100.0)
    grid = parts.LeadPhaseSpace(("X", "Y", "Z"), blur=0).transform([[ramp, -ramp, 0 * ramp]])
    assert np.argwhere(grid.reshape(30, 30, 30)).tolist() == [[cell, 29 - cell, 0] for cell in range(30)]


def test_a_circle_has_one_dimension_and_no_chaos():
    dimension, exponent, rms = parts.Chaos().transform([np.sin(0.0777 * np.arange(2000))])[0]
    assert (dimension, exponent, rms) == pytest.approx((1, 0, 0.5**0.5), abs=0.06)


def test_the_logistic_map_doubles_an_error_each_step():
    row = [0.3]
    for _ in range(500):
        row.append(4 * row[-1] * (1 - row[-1]))
    assert parts.Chaos(delay=1, horizon=4).transform([row])[0, 1] == pytest.approx(np.log(2), abs=0.05)


def test_noise_fills_the_plane():
    uniform = np.random.default_rng(0).random((1, 1000))
    assert parts.Chaos(delay=1).transform(uniform)[0, 0] == pytest.approx(2, abs=0.12)


def test_modes_part_two_tones_and_add_up():
    modes = decompose(SLOW + FAST, 3)
    assert_allclose(modes.sum(axis=0), SLOW + FAST, atol=1e-12)
    assert_allclose(modes[0, 100:-100], FAST[100:-100], atol=0.1)
    assert_allclose(parts.SlowestMode(2).transform([SLOW + FAST])[0, 100:-100], SLOW[100:-100], atol=0.1)


def test_the_hilbert_spectrum_follows_a_change_of_pitch():
    row = np.sin(2 * np.pi * np.cumsum(np.where(SECONDS < 2, 10, 30)) / 250)
    spectrum = parts.HilbertSpectrum(times=4, bands=5).transform([row]).reshape(4, 5)
    assert (10 * spectrum.argmax(axis=1)).tolist() == [10, 10, 30, 30]


def test_ensemble_modes_hold_each_tone():
    spectra = parts.EnsembleModeSpectra(noise=0.02).transform([SLOW + FAST]).reshape(4, -1)
    hz = np.arange(24) * 250 / 128
    assert hz[spectra[0].argmax()] == pytest.approx(30, abs=1)
    assert hz[spectra[1:].sum(axis=0).argmax()] == pytest.approx(3, abs=hz[1])


def test_symbols_span_eight_bits():
    assert parts.Symbols().transform([[-1, -0.6, 1]]).tolist() == [[0, 51, 255]]
