import edfio
import numpy as np
import pytest
import scipy.io
import soundfile
import wfdb

from biofuse.ecg.leads import name_leads
from biofuse.errors import ReadError
from biofuse.io import Excerpts, read, reading

FS = 250
DIGITAL = np.random.default_rng(0).integers(-2000, 2000, (20 * FS, 3)).astype(np.int16)
NAMES = ["ECG I", "MLII", "Resp"]


def write_wfdb(path, digital=DIGITAL, storage="16", gain=1.0, baseline=0):
    width = digital.shape[1]
    wfdb.write_signals(
        path,
        np.ma.masked_equal(digital, -32768),
        fs=FS,
        kind="digital",
        formats=[storage] * width,
        channel_names=NAMES[:width],
        units=["mV"] * width,
        adc_gain=[gain] * width,
        baseline=[baseline] * width,
    )
    return path.with_suffix(".hea")


def edf_signal(values, fs, label):
    return edfio.EdfSignal(values.astype(float), fs, label=label, physical_range=(-32768, 32767))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The same recording in each binary format."""
    folder = tmp_path_factory.mktemp("formats")
    for storage in ("16", "212", "516"):
        write_wfdb(folder / f"f{storage}", storage=storage)
    write_wfdb(folder / "first", DIGITAL[:1000])
    write_wfdb(folder / "rest", DIGITAL[1000:])
    (folder / "parts.hea").write_text("parts/2 3 250 5000\nfirst 1000\nrest 4000\n")
    signals = [edf_signal(values, FS, name) for values, name in zip(DIGITAL.T, NAMES, strict=True)]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(1, None, "start")]).write(folder / "a.edf")
    np.save(folder / "a.npy", DIGITAL.T)
    scipy.io.savemat(
        folder / "a.mat", {"rec": {"data": DIGITAL, "Fs": FS, "labels": NAMES}}, do_compression=True
    )
    soundfile.write(folder / "a.wav", DIGITAL.astype(np.float32), FS, "FLOAT")
    return folder


FILES = ["f16", "f16.dat", "f212.hea", "f516.hea", "parts.hea", "a.edf", "a.npy", "a.mat", "a.wav"]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_samples(folder, name, monkeypatch):
    signal = read(folder / name, fs=FS)
    np.testing.assert_array_equal(signal.samples, DIGITAL)
    assert signal.channels == (None if name in ("a.npy", "a.wav") else tuple(NAMES))
    monkeypatch.setattr(reading, "BLOCK_VALUES", 4000)
    np.testing.assert_array_equal(read(folder / name, fs=FS, channel=[2, 0]).samples, DIGITAL[:, [2, 0]])
    excerpts = Excerpts(3, 1.3)
    expected = np.concatenate([DIGITAL[span] for span in excerpts.spans(len(DIGITAL), FS)])
    np.testing.assert_array_equal(read(folder / name, fs=FS, excerpts=excerpts).samples, expected)


@pytest.mark.parametrize(
    ("channel", "column"), [("lead i", 0), ("II", 1), ("RESP", 2), ("2", 2), (np.int64(1), 1)]
)
def test_a_channel_is_found_in_any_spelling(folder, channel, column):
    np.testing.assert_array_equal(read(folder / "f16", channel=channel).samples, DIGITAL[:, column])


@pytest.mark.parametrize("channel", ["V1", 3, -1, []])
def test_an_absent_channel_lists_those_present(folder, channel):
    with pytest.raises(ReadError, match="ECG I, MLII, Resp"):
        read(folder / "f16", channel=channel)


def test_a_fast_channel_in_a_slow_frame_keeps_its_rate(tmp_path):
    frames = np.column_stack([DIGITAL[:, 0].reshape(-1, 4), DIGITAL[::4, 2]])
    frames.astype("<i2").tofile(tmp_path / "a.dat")
    (tmp_path / "a.hea").write_text("a 2 62.5\na.dat 16x4 1 16 0 0 0 0 II\na.dat 16 1 16 0 0 0 0 Resp\n")
    signal = read(tmp_path / "a")
    assert (signal.fs, signal.channels) == (FS, ("II",))
    np.testing.assert_array_equal(signal.samples, DIGITAL[:, 0])


def test_of_several_rates_the_ecgs_is_kept(tmp_path):
    edfio.Edf([edf_signal(DIGITAL[:, 1], FS, "EEG C3"), edf_signal(DIGITAL[::2, 0], 125, "EKG")]).write(
        tmp_path / "a.edf"
    )
    assert (read(tmp_path / "a.edf").channels, read(tmp_path / "a.edf").fs) == (("EKG",), 125)
    assert read(tmp_path / "a.edf", channel="C3").fs == FS
    with pytest.raises(ReadError, match="different rates"):
        read(tmp_path / "a.edf", channel=[0, 1])


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"format": "4"}], ids=str)
@pytest.mark.parametrize("dtype", ["i2", "i4", "f4", "f8"])
def test_matlab_files_as_scipy_writes_them(tmp_path, options, dtype):
    extras = {
        "leads": np.array(NAMES, object if options.get("do_compression") else str),
        "z": 1j,
        "by": "Zoe",
    }
    scipy.io.savemat(tmp_path / "a.mat", {"val": DIGITAL.T.astype(dtype), "fs": FS} | extras, **options)
    signal = read(tmp_path / "a.mat")
    assert (signal.fs, signal.channels) == (FS, tuple(NAMES))
    np.testing.assert_array_equal(signal.samples, DIGITAL)


def test_arrays_with_a_time_column(tmp_path):
    times = np.arange(len(DIGITAL)) / FS
    np.save(tmp_path / "a.npy", np.column_stack([times, DIGITAL[:, 0]]))
    np.save(tmp_path / "b.npy", np.rec.fromarrays([times, DIGITAL[:, 0]], names="t,ecg"))
    scipy.io.savemat(tmp_path / "c.mat", {"time": times, "ecg": DIGITAL[:, :1], "r_peaks": [3, 200]})
    for name in ("a.npy", "b.npy", "c.mat"):
        signal = read(tmp_path / name)
        assert signal.fs == FS
        np.testing.assert_array_equal(signal.samples, DIGITAL[:, 0])


@pytest.mark.parametrize(
    ("name", "fs", "seconds", "leads"),
    [
        ("apple-watch/person_03.csv", 512, 20, 1),
        ("biosppy/ecg.txt", 1000, 15, 1),
        ("chapman/JS00001.mat", 500, 10, 12),
        ("cinc2016/a0001", 2000, 35.666, 1),
        ("ecg-id/Person_03/rec_1.hea", 500, 20, 1),
        ("edf/test_generator_2.edf", 200, 600, 1),
        ("opensignals/SampleECG.txt", 1000, 22.35, 1),
        ("ptb-xl/records100/00000/00001_lr", 100, 10, 12),
        ("ptbdb/patient001/s0010_re", 1000, 38.4, 15),
    ],
)
def test_publishers_files(data, name, fs, seconds, leads):
    signal = read(data / "formats" / name)
    assert (signal.fs, signal.seconds, len(name_leads(signal))) == (fs, seconds, leads)


def test_publishers_records_have_wfdbs_values(data):
    for header in (data / "formats").rglob("*.hea"):
        if header.stem != "JS01052":  # malformed at the source
            expected = wfdb.read_record(header, layout="uniform").signals.values
            np.testing.assert_array_equal(read(header).samples, expected)


def test_a_records_sound_file_is_simultaneous_with_it(data):
    assert (
        read(data / "formats/cinc2016/a0001.wav").record == read(data / "formats/cinc2016/a0001.dat").record
    )


def test_heartprints_files_end_where_their_signal_does(data):
    assert {len(read(path, fs=250).samples) for path in (data / "formats/heartprint").rglob("*.txt")} == {
        3747
    }
