"""Whatever is wrong with a file, the caller gets one line."""

import contextlib
import io
import struct
import zipfile
import zlib

import edfio
import numpy as np
import openpyxl
import PIL.Image
import pytest
import scipy.io
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from biofuse.errors import InputError, ReadError
from biofuse.io import Excerpts, limits, read
from biofuse.io.formats import SUFFIXES

WAVE = np.random.default_rng(0).integers(-2000, 2000, 1000).astype(np.int16)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(file):
    book = openpyxl.Workbook()
    for value in WAVE[:50].tolist():
        book.active.append([value])
    book.save(file)


GOOD = {
    "a.hea": b"a 1 250 1000\nsignal.dat 16 200(0)/mV 16 0 0 0 0 II\n",
    "b.hea": b"b 1 250 1000\nsignal.dat 212 200 12 0 0 0 0 II\n",
    "a.edf": edfio.Edf([edfio.EdfSignal(WAVE.astype(float), 250, label="ECG")]).to_bytes(),
    "a.npy": saved(lambda file: np.save(file, WAVE)),
    "c.mat": saved(lambda file: scipy.io.savemat(file, {"ecg": WAVE}, do_compression=True)),
    "d.mat": saved(
        lambda file: scipy.io.savemat(file, {"rec": {"names": np.array(["I"], object), "v": WAVE}})
    ),
    "a.wav": saved(lambda file: soundfile.write(file, WAVE, 250, format="WAV")),
    "a.flac": saved(lambda file: soundfile.write(file, WAVE, 250, format="FLAC")),
    "a.png": saved(lambda file: PIL.Image.fromarray(WAVE.astype(np.uint8).reshape(25, 40)).save(file, "PNG")),
    "a.xlsx": saved(workbook),
    "a.csv": b"Sample rate,250 Hz\nt,ecg\n" + b"".join(b"%g,%d\n" % (k / 250, WAVE[k]) for k in range(40)),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bad")


@pytest.fixture(scope="module")
def load(folder):
    def load(name, content, signal=None, **options):
        (folder / "signal.dat").write_bytes(WAVE.tobytes() if signal is None else signal)
        (folder / name).write_bytes(content)
        return read(folder / name, **{"fs": 250} | options)

    return load


@contextlib.contextmanager
def refused(message=None):
    with pytest.raises(ReadError, match=message) as caught:
        yield
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("suffix", sorted(SUFFIXES - {".dat"}))
def test_an_empty_file(load, suffix):
    with refused("is empty"):
        load(f"empty{suffix}", b"")


@pytest.mark.parametrize("name", sorted(GOOD.keys() - {"a.csv"}))
def test_a_truncated_file(load, name):
    load(name, GOOD[name])
    with refused():
        if name.endswith(".hea"):
            load(name, GOOD[name], signal=WAVE[:500].tobytes())
        else:
            load(name, GOOD[name][: len(GOOD[name]) * 2 // 3])


@pytest.mark.parametrize("name", GOOD)
def test_a_picture_and_a_recording_are_not_taken_for_each_other(load, name):
    with refused("picture, though it is called"):
        load(name, GOOD["a.npy" if name == "a.png" else "a.png"])


@pytest.mark.parametrize("name", GOOD)
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 520),
            st.integers(0, 2),
            st.binary(max_size=2) | st.sampled_from([b"9999", b"-", b",", b'"', b"\n"]),
        ),
        max_size=3,
    )
)
def test_a_damaged_file_is_read_or_refused(load, name, edits):
    content = bytearray(GOOD[name])
    for position, length, replacement in edits:
        start = position % len(content)
        content[start : start + length] = replacement
    try:
        message = repr(load(name, content))
    except ReadError as error:
        message = str(error)
    assert message.isprintable()


def test_a_cut_ogg_file(load):
    whole = saved(lambda file: soundfile.write(file, np.tile(WAVE, 40), 8000, format="OGG"))
    assert load("a.ogg", whole, fs=None).seconds == 5
    with refused("truncated"):
        load("a.ogg", whole[: len(whole) * 2 // 3], fs=None)


def test_junk_called_mp3_prints_nothing(load, capfd):
    with refused():
        load("a.mp3", WAVE.tobytes())
    assert capfd.readouterr().err == ""


def test_a_matlab_variable_of_no_known_type(load):
    """SciPy's reader ends the process on this."""
    tag = struct.pack("<II", 3, WAVE.nbytes)
    with refused("damaged"):
        load("d.mat", GOOD["d.mat"].replace(tag, b"\x63" + tag[1:]))


def png_claiming(side):
    header = b"IHDR" + struct.pack(">II", side, side) + GOOD["a.png"][24:29]
    return GOOD["a.png"][:12] + header + struct.pack(">I", zlib.crc32(header)) + GOOD["a.png"][33:]


def mat_claiming(size):
    packed = zlib.compress(struct.pack("<II", 14, size))
    return GOOD["c.mat"][:128] + struct.pack("<II", 15, len(packed)) + packed


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.hea", b"a 5000 250 1000\n", "5,000 channels"),
        ("a.hea", GOOD["a.hea"].replace(b"1000", b"9" * 12), "31 days"),
        ("a.hea", GOOD["a.hea"].replace(b"250", b"1e9"), "at most 1,000,000 Hz"),
        ("a.hea", GOOD["a.hea"].replace(b"signal", b"absent"), "'absent.dat' beside it"),
        ("a.hea", GOOD["a.hea"].replace(b"signal", b"../signal"), "a.hea"),
        ("a.hea", GOOD["a.hea"] + b"#" * 2**20, "too large"),
        ("a.edf", GOOD["a.edf"][:252] + b"9999", "9,999 channels"),
        ("a.npy", saved(lambda file: np.save(file, np.zeros((300, 300), np.int8))), "300 channels"),
        ("a.npy", saved(lambda file: np.save(file, np.array([{}]))), "objects"),
        ("a.csv", (b"1," * 300 + b"\n") * 300, "channels; the limit"),
        ("c.mat", mat_claiming(2**31), "too large"),
        ("a.png", png_claiming(8000), "50,000,000 pixels"),
        ("a.png", png_claiming(10_000), "50,000,000 pixels"),
        ("a.png", png_claiming(100_000), "50,000,000 pixels"),
        ("a.wsq", b"\xff\xa0\xff\xa2\0\x11\0\xff\xff\xff\xff\xff", "50,000,000 pixels"),
        ("lone.dat", b"\1\2", "lone.hea"),
        ("a.pdf", b"%PDF", "PDF document.*CSV or EDF"),
        ("a.csv", b"\x1f\x8b\x08", "Unpack it"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        ("a.jpg", b"\0\0\0\x18ftypheic", "Convert it to PNG"),
        ("a.json", b'{"ecg": [1, 2]}', "JSON.*CSV"),
        ("a.xml", b'<?xml version="1.0"?><restingecgdata/>', "neither HL7 aECG nor GE MUSE"),
        ("a.npz", saved(lambda file: np.savez(file, WAVE)), "numpy.save"),
        ("a.scp", b"\7\1\0\3", "Convert a recording to CSV or EDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_from_the_header(load, name, content, message):
    with refused(message):
        load(name, content, fs=None if name.endswith(".hea") else 250)


def test_excerpts_of_a_recording_too_long_to_load(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 600)
    for name in ("a.hea", "a.edf", "a.npy", "a.flac"):
        with refused("too long to load whole"):
            load(name, GOOD[name])
        assert len(load(name, GOOD[name], excerpts=Excerpts(2, 1)).samples) == 500


def test_a_workbook_is_measured_unpacked(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", limits.MIB)
    file = io.BytesIO(GOOD["a.xlsx"])
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", b" " * 2**21)
    with refused("too large"):
        load("a.xlsx", file.getvalue())


@pytest.mark.parametrize("path", ["absent.hea", "memory://record.hea", ".", "", "a\0b", "x" * 5000], ids=len)
def test_only_local_files_are_read(path):
    with refused("is not a file"):
        read(path)


def test_a_path_of_the_wrong_type():
    with pytest.raises(InputError, match="not ndarray"):
        read(WAVE)
