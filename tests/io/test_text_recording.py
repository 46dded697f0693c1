import csv
import datetime
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biofuse.ecg.leads import name_leads
from biofuse.errors import ReadError
from biofuse.io import read

N = 1200
WAVE = np.round(np.random.default_rng(0).normal(0, 100, N), 3)
COUNTS = np.random.default_rng(1).integers(100, 1000, N)
INDEX = np.arange(N)


def rows(*columns, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def stamps(fs, start="2024-01-01T23:59:59", spelling="%Y-%m-%dT%H:%M:%S.%f"):
    first = datetime.datetime.fromisoformat(start)
    return [(first + datetime.timedelta(seconds=k / fs)).strftime(spelling) for k in range(N)]


APPLE = (
    'Name\nDate of Birth,"Jan 1, 1900"\nRecorded Date,2024-01-01 12:00:00 +0000\nSoftware Version,1.90\n'
    f'Device,"Watch6,7"\nSample Rate,512.508 hertz\n\n\nLead,Lead I\nUnit,µV\n\n{rows(WAVE)}'
)
GERMAN = "Name,A B\nMessrate,512,508 Hertz\n\nAbleitung,Ableitung I\nEinheit,µV\n\n" + rows(WAVE).replace(
    ".", ","
)
TIMED = "time,resp,Lead II\n" + rows(np.round(INDEX / 360, 3), COUNTS, WAVE)
POLAR = "Phone timestamp;sensor timestamp [ns];timestamp [ms];ecg [uV]\n" + rows(
    stamps(130),
    599636646177065964 + np.round(INDEX * 1e9 / 130).astype(np.int64),
    INDEX / 0.13,
    WAVE,
    delimiter=";",
)
DEVICE = {
    "sensor": ["RESP", "ECG"],
    "column": ["nSeq", "I1", "A1", "A2"],
    "label": ["A1", "A2"],
    "comments": "",
}
OPENSIGNALS = f"# OpenSignals Text File Format\n# {json.dumps({'a': DEVICE | {'sampling rate': 1000}})}\n" + (
    "# EndOfHeader\n" + rows(INDEX % 16, INDEX * 0, COUNTS, WAVE, [""] * N, delimiter="\t")
)
BIOSPPY = (
    f"# Simple Text Format\n# Sampling Rate (Hz):= 1000.00\n# Resolution:= 12\n# Labels:= ECG\n{rows(WAVE)}"
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "recording.csv"

    def load(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        return read(path, **options)

    return load


def assert_is_wave(signal, fs, lead):
    ((name, column),) = name_leads(signal).items()
    assert (signal.fs, name) == (fs, lead)
    np.testing.assert_allclose(signal.columns[:, column], WAVE, rtol=1e-12)


FILES = {
    "apple": (APPLE, 512.508, "I"),
    "apple in German": (GERMAN, 512.508, "I"),
    "apple under an unknown label": (
        APPLE.replace("Sample Rate", "Näytetaajuus").replace("hertz", "Hz"),
        512.508,
        "I",
    ),
    "polar": (POLAR, 130, ""),
    "opensignals": (OPENSIGNALS, 1000, ""),
    "biosppy": (BIOSPPY, 1000, ""),
    "rounded seconds": (TIMED, 360, "II"),
    "milliseconds": ("Zeit [ms],EKG\n" + rows(INDEX, WAVE), 1000, ""),
    "milliseconds unsaid": ("timestamp,value\n" + rows(INDEX * 4, WAVE), 250, ""),
    "unix milliseconds": ("timestamp,ecg\n" + rows(1_700_000_000_000 + INDEX, WAVE), 1000, ""),
    "no header": (rows(INDEX / 500, WAVE), 500, ""),
    "dates over midnight": ("when,ECG\n" + rows(stamps(250), WAVE), 250, ""),
    "whole seconds": ("Time,ECG\n" + rows(stamps(200, spelling="%d/%m/%Y %H:%M:%S"), WAVE), 200, ""),
    "a row of units": ("'Elapsed time','MLII'\n'seconds','mV'\n" + rows(INDEX / 250, WAVE), 250, "II"),
    "blanks": ("time (s)  Lead I\n" + rows(INDEX / 500, WAVE, delimiter="   "), 500, "I"),
    "savetxt": ("# t V5\n" + rows(INDEX / 500, WAVE, delimiter=" "), 500, "V5"),
    "a column of notes": ("t,ecg,note\n" + rows(INDEX / 500, WAVE, ["rest"] * N), 500, ""),
    "a note with the rate": (
        "Filter: 150 Hz\nSampling interval: 2 ms\nsample,ecg\n" + rows(INDEX, WAVE),
        500,
        "",
    ),
    "a column with the rate": ("fs,value\n" + rows([500] * N, WAVE), 500, ""),
    "numbered columns": ("0,1\n" + rows(INDEX / 500, WAVE), 500, ""),
    "a footer": (TIMED + "\nTotal,1,2\nEnd of export\n", 360, "II"),
    "a row for each channel": (
        "time," + rows(*(INDEX / 500)[:, None]) + "I," + rows(*WAVE[:, None]),
        500,
        "I",
    ),
}


@pytest.mark.parametrize(("text", "fs", "lead"), FILES.values(), ids=FILES)
def test_files_that_give_their_rate(load, text, fs, lead):
    assert_is_wave(load(text), fs, lead)
    assert_is_wave(load(text, fs=300), 300, lead)


RATELESS = {
    "one column": rows(WAVE),
    "decimal commas": rows(WAVE).replace(".", ","),
    "a title": "Sorted by date\n" + rows(WAVE),
    "one row": rows(*WAVE[:, None]),
    "a counter": "sample,ecg\n" + rows(INDEX * 2, WAVE),
    "a counter called i": "i,ecg\n" + rows(INDEX, WAVE),
    "a counter called time": "time,ecg\n" + rows(INDEX, WAVE),
    "an unnamed counter": rows(INDEX % 256, WAVE),
    "pandas": pd.DataFrame(WAVE).to_csv(),
    "a filter's frequency": "Low-pass,150 Hz\nHeart rate,120 bpm\necg\n" + rows(WAVE),
    "a rate that may be in thousands": "Sample rate: 1,000 Hz\necg\n" + rows(WAVE),
}


@pytest.mark.parametrize("text", RATELESS.values(), ids=RATELESS)
def test_a_rate_is_never_guessed(load, text):
    with pytest.raises(ReadError, match="no sampling rate"):
        load(text)
    assert_is_wave(load(text, fs=300), 300, "")


@given(
    text=st.sampled_from([APPLE, TIMED]),
    marks=st.sampled_from([",.", ";,", ";.", "\t,", "\t.", ",,"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["Study 7, März 2024"], []]]),
    padded=st.booleans(),
)
def test_any_way_of_saving_reads_the_same(load, text, marks, quoting, newline, encoding, title, padded):
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=marks[0], quoting=quoting, lineterminator=newline)
    for row in [*title, *csv.reader(io.StringIO(text))]:
        writer.writerow([cell.replace(".", marks[1]) for cell in row] + [""] * (3 - len(row)) * padded)
    clean, signal = load(text), load(saved.getvalue(), encoding)
    assert (signal.fs, signal.channels) == (clean.fs, clean.channels)
    np.testing.assert_array_equal(signal.samples, clean.samples)


def test_two_columns_of_integers_are_not_one_of_decimals(load):
    np.testing.assert_array_equal(load(rows(INDEX, COUNTS), fs=250).samples, COUNTS)
    np.testing.assert_array_equal(
        load("I,II\n" + rows(COUNTS, COUNTS[::-1]), fs=250, channel="I").samples, COUNTS
    )


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    book.active.append(["Version", 2])
    sheet = book.create_sheet()
    for row in [["ECG export"], [], ["Time (s)", "Lead I"], *zip(INDEX / 500, WAVE, strict=True)]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert_is_wave(read(tmp_path / "a.xlsx"), 500, "I")


def test_missing_values_and_dropouts_keep_their_place(load):
    lines = rows(INDEX / 250, WAVE).splitlines()
    lines[10], lines[20], lines[500:573] = "0.04,", "0.08,#DIV/0!", []
    signal = load("\n".join(["t,ecg", *lines]))
    expected = WAVE.copy()
    expected[[10, 20, *range(500, 573)]] = np.nan
    assert signal.fs == 250
    np.testing.assert_allclose(signal.samples, expected)


def test_samples_stamped_as_their_packets_arrive(load):
    arrival = INDEX // 73 * 73 / 130 + INDEX % 73 * 1e-5
    signal = load("time (s),ecg\n" + rows(arrival, WAVE))
    assert signal.fs == pytest.approx(130, rel=0.03)
    assert len(signal.samples) == N


@given(st.integers(100, 2000), st.integers(3, 6), st.sampled_from([0, 1_700_000_000]))
def test_rounded_times_give_the_rate(load, fs, digits, start):
    signal = load("time,ecg\n" + rows(np.round(start + INDEX / fs, digits), WAVE))
    assert signal.fs == pytest.approx(fs, rel=0.003)
    assert len(signal.samples) == N


@pytest.mark.parametrize("length", [3747, 2000])
def test_beat_positions_and_padding_are_not_signal(load, length):
    values = np.concatenate([np.resize(WAVE, length), [40, 263, 489, 715, 650], np.zeros(3750)])
    assert len(load(rows(values), fs=250).samples) == length


@pytest.mark.parametrize(
    ("header", "encoding"),
    [("Время,ЭКГ", "cp1251"), ("t,мВ", "cp1251"), ("时间,心电图", "gbk"), ("時間,心電図", "cp932")],
)
def test_another_code_page_is_refused_and_not_garbled(load, header, encoding):
    text = f"{header}\n{rows(INDEX / 500, WAVE)}"
    assert load(text).channels == (header.split(",")[1],)
    with pytest.raises(ReadError, match="Save it as UTF-8"):
        load(text, encoding)


@pytest.mark.parametrize("name", ["µV", "Dérivation créée", "Größe", "derivação", "« é »", "cœur €"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_western_names_survive(load, name, encoding):
    assert load(f"t,ECG {name}\n{rows(INDEX / 500, WAVE)}", encoding).channels == (f"ECG {name}",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \n", "is empty"),
        ("time,ecg\n", "no columns of numbers"),
        ("Dear diary,\nnothing today.\n", "no columns of numbers"),
        ("t,ecg\n0 s,12.5\n" + rows(INDEX / 500, WAVE), "row 2, column 1 is not a number"),
        ("resp,ecg\n" + rows(COUNTS, ["(12.5)"] * N), "row 2, column 2 is not a number"),
        ("t;ecg\n" + rows(INDEX, [f"{2 * count:,}" for count in COUNTS], delimiter=";"), "thousands"),
        ("time\n" + rows(INDEX), "no signal"),
        ("t,ecg\n" + rows(INDEX / 500, WAVE) * 2, "runs backwards"),
        (
            "fs = 250\ntime (s),ecg\n" + rows(INDEX / 500, WAVE),
            "states 250 Hz, but its time column runs at 500",
        ),
        ("ecg\n" + rows(WAVE) + "12.5mV\n" + rows(WAVE), "row 1202, column 1 is not a number"),
    ],
    ids=lambda value: value[:25],
)
def test_faults_are_named_without_quoting_samples(load, text, message):
    with pytest.raises(ReadError, match=message) as caught:
        load(text)
    assert "12.5" not in str(caught.value)


def test_thousands_separators_in_a_clock_are_named(tmp_path):
    rows = [f"{20_000 + 4 * row:,};{row % 7}" for row in range(2000)]
    (tmp_path / "a.csv").write_text("\n".join(["time [ms];ecg", *rows]))
    with pytest.raises(ReadError, match="thousands separators"):
        read(tmp_path / "a.csv")
    assert read(tmp_path / "a.csv", fs=250).fs == 250
