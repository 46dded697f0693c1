"""Files that could be read as something else, in silence: each gives the right values, or names the cause."""

import base64
import io
import re

import av
import edfio
import h5py
import numpy as np
import pydicom
import pytest
import scipy.io
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from biofuse.ecg.leads import name_leads
from biofuse.errors import ReadError
from biofuse.io import read
from biofuse.io.labels import meaning
from tests.io.test_bad_files import GOOD, WAVE, saved
from tests.io.test_exports import BOTH, hdf5
from tests.io.test_logs import ADC, UNIX, K, N, check, load
from tests.io.test_text_recording import rows


def item(**fields):
    dataset = pydicom.Dataset()
    dataset.update(fields)
    return dataset


def group(names, values, unit="uV", **fields):
    return item(
        NumberOfWaveformChannels=len(names),
        NumberOfWaveformSamples=len(values),
        SamplingFrequency=250,
        ChannelDefinitionSequence=[
            item(
                ChannelSourceSequence=[item(CodeMeaning=name)],
                ChannelSensitivity=0.001 if unit == "mV" else 1,
                ChannelSensitivityUnitsSequence=[item(CodeValue=unit)],
            )
            for name in names
        ],
        WaveformBitsAllocated=16,
        WaveformSampleInterpretation="SS",
        WaveformData=values.astype("<i2").tobytes(),
        **fields,
    )


@pytest.fixture
def dicom(tmp_path):
    def load(*groups, **options):
        dataset = item(SOPClassUID=pydicom.uid.GeneralECGWaveformStorage, SOPInstanceUID="1.2.3")
        dataset.WaveformSequence = list(groups)
        dataset.save_as(tmp_path / "a.dcm", implicit_vr=True, enforce_file_format=True)
        return read(tmp_path / "a.dcm", **options)

    return load


@pytest.mark.parametrize("micro", ["uV", "µV"])
def test_leads_in_different_units_get_the_first_ones(tmp_path, micro):
    first, second = BOTH.T
    BOTH.tofile(tmp_path / "a.dat")
    header = f"a 2 250 1000\na.dat 16 1/{micro} 16 0 0 0 0 I\na.dat 16 1000/mV 16 0 0 0 0 V1\n"
    edf = edfio.Edf(
        [
            edfio.EdfSignal(first * 1.0, 250, label="I", physical_dimension="uV"),
            edfio.EdfSignal(second / 1000, 250, label="V1", physical_dimension="mV"),
        ]
    )
    body = rows(first, second / 1000)
    for name, content in {
        "a.hea": header.encode(),
        "a.edf": edf.to_bytes().replace(b"uV", micro.encode("latin-1"), 1),
        "names.csv": f"I [{micro}],V1_mV\n{body}".encode(),
        "row.csv": f"I,V1\n{micro},mV\n{body}".encode(),
        "labchart.csv": f"ChannelTitle=,I,V1\nRange=,500 {micro},2.000 mV\n{body}".encode(),
    }.items():
        (tmp_path / name).write_bytes(content)
        signal = read(tmp_path / name, fs=250)
        assert name_leads(signal) == {"I": 0, "V1": 1}
        np.testing.assert_allclose(signal.samples, BOTH, atol=0.1, err_msg=name)


def test_dicom_groups_of_one_time_are_one_recording(dicom):
    groups = [
        group(["Aortic pressure"], np.tile(WAVE, 3), "mm[Hg]"),
        group(["Lead I", "Lead aVF"], BOTH[:300]),
        group(["Lead I"], BOTH[:, 0]),
        group(["Lead V1"], BOTH[:, 1], "mV"),
    ]
    signal = dicom(*groups)
    assert signal.channels == ("Lead I", "Lead V1")
    np.testing.assert_allclose(signal.samples, BOTH)
    assert dicom(*groups, channel="pressure").seconds == 12


def test_dicom_leads_recorded_in_turn_are_not_put_side_by_side(dicom):
    groups = group(["Lead I"], WAVE), group(["Lead V1"], WAVE[::-1], MultiplexGroupTimeOffset=4000)
    with pytest.raises(ReadError, match="several recordings: Lead I, Lead V1"):
        dicom(*groups)
    np.testing.assert_array_equal(dicom(*groups, channel="V1").samples, WAVE[::-1])


def test_dicom_padding_is_missing(dicom):
    padded = group(["Lead I"], np.append(WAVE, [-32768] * 9), WaveformPaddingValue=b"\0\x80")
    np.testing.assert_array_equal(dicom(padded).samples, np.append(WAVE, [np.nan] * 9))


@pytest.mark.parametrize(
    "name",
    ["Chest-manubrium lead per V5 placement", "Modified chest lead per V1 placement", "ECG CM5 (V5)", "MCL1"],
)
def test_a_lead_that_borrows_a_chest_electrode_is_not_that_lead(name):
    assert (meaning(name).kind, meaning(name).lead) == ("ecg", None)


def test_bdf():
    signal = read(edfio.Bdf([edfio.BdfSignal(WAVE * 1.0, 250, label="ECG")]).to_bytes())
    assert (signal.fs, signal.channels) == (250, ("ECG",))
    np.testing.assert_allclose(signal.samples, WAVE, atol=1e-3)


TAKES = [WAVE[:500], WAVE[::-1], WAVE[:700]]


def matlab_7_3(kind):
    def variables(root):
        places = [f"#refs#/{at}/data" if kind == "cell of structs" else f"#refs#/{at}" for at in range(3)]
        for place, values in zip(places, TAKES, strict=True):
            root.create_dataset(place, data=values[None]).attrs["MATLAB_class"] = np.bytes_("int16")
        root["rec/data"] = np.array([[root[f"#refs#/{at}"].ref] for at in range(3)], h5py.ref_dtype)
        if kind != "struct array":
            root["rec/data"].attrs["MATLAB_class"] = np.bytes_("cell")

    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + hdf5(variables, userblock_size=512)[128:]


def matlab(variables):
    return saved(lambda file: scipy.io.savemat(file, variables))


@pytest.mark.parametrize(
    "content",
    [
        matlab({"recordings": np.array(TAKES, object)}),
        matlab({"visits": np.array([(take,) for take in TAKES], [("ecg", object)])}),
        matlab({f"trial{at}": take for at, take in enumerate(TAKES)}),
        matlab_7_3("struct array"),
        matlab_7_3("cell of structs"),
    ],
    ids=range(5),
)
def test_several_matlab_recordings_are_listed_and_one_is_chosen(content):
    with pytest.raises(ReadError, match=r"several recordings: .*, .*, .*`channel`"):
        read(content, fs=250)
    np.testing.assert_array_equal(read(content, fs=250, channel=2).samples, TAKES[2])


#: Loud noise, and then a quiet tone that takes far fewer bits.
SOUND = np.append(np.random.default_rng(0).uniform(-0.5, 0.5, 8000), np.sin(np.arange(136_000) / 9) / 50)


def encoded(container, codec, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(SOUND[None].astype(np.float32), format="flt", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def as_a_browser_records():
    """Its clusters state no size either."""
    content = encoded("webm", "libopus", live="1")
    return re.sub(rb"(?s)\x1f\x43\xb6\x75([\x40-\x7f].|[\x20-\x3f]..)", b"\x1f\x43\xb6\x75\xff", content)


def mp3():
    return saved(lambda file: soundfile.write(file, SOUND, 48_000, format="MP3", bitrate_mode="VARIABLE"))


def mp3_without_xing():
    content = mp3()
    return content[content.index(content[:2], 100) :]


def mp3_in_wav():
    about = b"\x55\0\1\0" + (48_000).to_bytes(4, "little") + (8000).to_bytes(4, "little") + b"\1\0\0\0"
    sound = mp3_without_xing()
    body = b"WAVEfmt \x10\0\0\0" + about + b"data" + len(sound).to_bytes(4, "little") + sound
    return b"RIFF" + len(body).to_bytes(4, "little") + body


@pytest.mark.parametrize(
    "write",
    [
        mp3,
        mp3_without_xing,
        lambda: b"ID3\3\0\0\0\0\0\x10" + bytes(16) + mp3_without_xing() + b"TAG".ljust(128),
        mp3_in_wav,
        lambda: encoded("webm", "libopus"),
        lambda: encoded("webm", "libopus", live="1"),
        as_a_browser_records,
        lambda: encoded("ogg", "flac", page_duration="100000"),
        lambda: encoded("mp4", "aac"),
    ],
    ids=["mp3", "no Xing", "tagged", "in WAV", "WebM", "live WebM", "a browser's", "Ogg FLAC", "M4A"],
)
def test_sound_is_read_whole_and_half_of_it_is_refused(write):
    content = write()
    assert read(content).seconds == pytest.approx(3, abs=0.1)
    with pytest.raises(ReadError, match="truncated"):
        read(content[: len(content) // 2 + 1])


@pytest.mark.parametrize("size", [0, 2048, 0xFFFF_FFFF])
@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_a_wav_file_that_was_never_closed(size, subtype):
    whole = saved(lambda file: soundfile.write(file, SOUND[:9000], 8000, subtype, format="WAV"))
    at = whole.index(b"data") + 4
    content = whole[:4] + b"\x24\0\0\0" + whole[8:at] + size.to_bytes(4, "little") + whole[at + 4 :]
    np.testing.assert_array_equal(read(content).samples, read(whole).samples)


@pytest.mark.parametrize(
    "tail", [b"LIST\0\x10\0\0" + b"a" * 4096, b"ID3" + b"\1" * 4096, bytes(4096)], ids=len
)
def test_what_follows_a_closed_wav_file_is_not_sound(tail):
    assert read(GOOD["a.wav"] + tail).seconds == 4


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("notes", ["", "UnitName=\t*\tL\nTopValue=\t*\t1.50\nBottomValue=\t*\t-1.50\n"])
def test_labcharts_names(timed, notes):
    top = f"Interval=\t0.004 s\nChannelTitle=\tECG\tBreath\nRange=\t2.000 mV\t10.000 V\n{notes}"
    signal = load(top + rows(*[K / 250] * timed, ADC, K % 7, delimiter="\t"))
    assert signal.channels == ("ECG", "Breath")
    check(signal)


def test_a_last_row_that_was_cut_is_no_sample():
    whole = "time,ecg,resp\n" + rows(K / 250, ADC, K % 7)
    check(load(whole[:-1]))
    check(load(whole[:-4]), missing=[N - 1])
    check(load(rows(ADC)[:-2], fs=250), expected=ADC[:-1])


@pytest.mark.parametrize("header", ["time,II\n", "I,II\n", ""])
def test_words_for_a_first_value_are_named(header):
    with pytest.raises(ReadError, match="column 1 is not a number"):
        load(f"{header}about 0,5\n" + rows(K + 1, ADC), fs=250)
    assert load("II\nabout 0\n" + rows(ADC), fs=250).channels == ("II",)


def test_a_line_break_inside_a_header():
    signal = load('"Study\r\n7"\n"time\n(ms)","Lead\nII"\n' + rows(K, ADC))
    assert (signal.fs, signal.channels) == (1000, ("Lead II",))


def test_an_empty_row_between_a_title_and_the_one_name():
    check(load('Report\n""\nII\n' + rows(ADC), fs=250))


@given(every=st.integers(900, 2000), pause=st.floats(2, 60), start=st.floats(0, 1))
def test_pauses_under_a_clock_of_whole_seconds_lie_where_they_happened(every, pause, start):
    after = np.arange(every, N, every)
    seconds = np.floor(UNIX + start + K / 250 + pause * (K // every))
    signal = load("timestamp,ecg\n" + rows(seconds, ADC))
    check(signal, expected=np.insert(ADC * 1.0, np.repeat(after, 250), np.nan))


@pytest.mark.parametrize(("every", "pause"), [(2.5, 0.2), (2.5, 0.8), (3, 0.1), (2, 0.35), (2.5, 1)])
def test_regular_pauses_within_a_second_never_give_too_low_a_rate(every, pause):
    text = "timestamp,ecg\n" + rows(np.floor(UNIX + 0.3 + K / 250 + pause * (K // (250 * every))), ADC)
    try:
        found = load(text).fs
    except ReadError as error:
        found = "pauses too often" in str(error)
    assert found in (250, True)


def test_a_clock_of_whole_seconds_that_always_pauses_gives_no_rate():
    text = "timestamp,ecg\n" + rows(np.floor(UNIX + K / 250 + 1.5 * (K // 300)), ADC)
    with pytest.raises(ReadError, match="pauses too often"):
        load(text)
    assert np.isfinite(load(text, fs=250).samples).sum() == N


@pytest.mark.parametrize("other", [["(1+2j)"] * N, np.where(K % 9, "5", "5 mV")], ids=["complex", "units"])
def test_only_the_chosen_channel_must_be_numbers(other):
    text = "time,ECG analytic,ECG\n" + rows(K / 250, other, ADC)
    check(load(text, channel="ECG"))
    with pytest.raises(ReadError, match="column 2 is not a number"):
        load(text)


ENCODED = base64.b64encode(GOOD["a.png"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (ENCODED, "is base64"),
        (base64.encodebytes(GOOD["a.wav"]), "is base64"),
        (b"data:image/png;base64," + ENCODED, "is base64"),
        (ENCODED.decode(), "decode base64"),
        (ENCODED.decode()[:120], "decode base64"),
        (rows(ADC[:9]), "content as bytes"),
        (b"XDF:\4:\0\0\0\1\0<?xml", "XDF.*CSV or EDF"),
        *(
            (np.random.default_rng(0).integers(low, 256, 9000, np.uint8).tobytes(), "Image")
            for low in (0, 9, 99)
        ),
    ],
    ids=range(10),
)
def test_a_refusal_says_what_it_is_and_quotes_no_sample(given, message):
    with pytest.raises(ReadError, match=message) as caught:
        read(given)
    assert len(str(caught.value)) < 250
    assert ENCODED[:12].decode() not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "channel", "fs", "shape"),
    [
        ("labchart_units_rows.txt", "ECG", 500, (5000,)),
        ("labchart_no_time.txt", None, 500, (5000, 2)),
        ("matlab_cell_of_recordings.mat", 2, 500, (6000,)),
        ("cut_last_line.csv", "ECG", 125, (2450,)),
        ("other_column_not_numeric.xlsx", "ECG", 250, (2500,)),
        ("wav_unfinalised.wav", None, 16_000, (24_000,)),
    ],
)
def test_the_files_that_users_of_0_2_reported(data, name, channel, fs, shape):
    signal = read(data / "reported-0.2" / name, channel=channel)
    assert (signal.fs, signal.samples.shape) == (fs, shape)
    assert np.isfinite(signal.samples).all()
