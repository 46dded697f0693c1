"""What loggers and exporters really write: each kind of fault, in several forms."""

import csv
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biofuse.ecg.leads import name_leads
from biofuse.errors import ReadError
from biofuse.io import read
from biofuse.io.tables import clock, text_recording
from tests.io.test_text_recording import rows

N = 3000
K = np.arange(N)
#: A converter's counts: noise, and a narrow peak every 200 samples.
ADC = (400 + 220 * np.exp(-(((K % 200) - 90) ** 2) / 8) + np.random.default_rng(0).normal(0, 6, N)).astype(
    int
)
MILLIS = 100_000 + 4 * K
UNIX = 1_700_000_000


def load(text, **options):
    return read(text if isinstance(text, bytes) else text.encode(), **options)


def ecg_of(signal):
    (column,) = name_leads(signal).values()
    return signal.columns[:, column]


def check(signal, fs=250, missing=(), expected=ADC):
    expected = np.array(expected, float)
    expected[list(missing)] = np.nan
    assert signal.fs == fs
    np.testing.assert_array_equal(ecg_of(signal), expected)


def changed(text, **lines):
    """With `_7="x"`, line 7 (from 0) becomes x."""
    listed = text.splitlines()
    for at, line in lines.items():
        listed[int(at[1:])] = line.format(listed[int(at[1:])])
    return "\n".join(listed) + "\n"


def of_day(seconds):
    return [f"2024-05-01 12:{int(each // 60):02}:{each % 60:09.6f}" for each in seconds]


CLOCKS = {
    "time_ms": lambda seconds: np.round(seconds * 1000).astype(int),
    "timestamp": lambda seconds: np.round(UNIX + seconds, 6),
    "t": lambda seconds: np.round(seconds * 1e6).astype(int),
    "board_micros": lambda seconds: np.round(seconds * 1e6).astype(int) + 5000,
    "when": of_day,
    "serial date": lambda seconds: 45_000 + seconds / 86_400,
}


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize(("count", "pause"), [(1, 3), (5, 3), (5, 60), (11, 0.4), (29, 1), (40, 0.004)])
def test_pauses_are_gaps_and_leave_the_rate(name, count, pause):
    after = np.arange(1, count + 1) * (N // (count + 1))
    seconds = K / 250 + pause * np.searchsorted(after, K, side="right")
    signal = load(f"{name},ecg\n" + rows(CLOCKS[name](seconds), ADC))
    check(signal, expected=np.insert(ADC * 1.0, np.repeat(after, round(250 * min(pause, 1))), np.nan))


def test_pauses_under_a_clock_of_whole_seconds():
    seconds = np.floor(UNIX + 0.3 + K / 250 + 3 * (K // 700))
    assert load("timestamp,ecg\n" + rows(seconds, ADC)).fs == 250


def late_clocks():
    rng, true = np.random.default_rng(1), K / 250
    stalled = true.copy()
    for start in (700, 1500, 2300):
        stalled[start:] = np.maximum(stalled[start:], true[start] + 0.3)
    packet = K // 25
    return {
        "stalls": stalled,
        "stalls, read off row by row": np.maximum.accumulate(stalled - K * 1e-4) + K * 1e-4,
        "one long stall": np.where(K < 900, true, np.maximum(true, 6.0)),
        "noise": true + rng.normal(0, 0.003, N),
        "delays": np.maximum.accumulate(true + rng.exponential(0.01, N)),
        "pairs": K // 2 * 0.008 + K % 2 * 1e-5,
        "Windows' ticks": np.ceil(true * 64) / 64,
        "late packets": packet * 0.1 + rng.uniform(0, 0.08, N)[packet] + K % 25 * rng.uniform(2e-5, 4e-5, N),
        "packets in whole milliseconds": np.round(packet * 0.1 + K % 25 * 2e-4, 3),
        "packets dated back from their arrival": true + rng.uniform(0, 0.05, N)[packet],
    }


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("seconds", late_clocks().values(), ids=late_clocks())
def test_a_late_clock_invents_no_gap(seconds, indexed):
    columns = [K % 256] * indexed + [ADC, np.round(UNIX + seconds, 6)]
    check(load("Sample Index," * indexed + "value,Timestamp\n" + rows(*columns)), pytest.approx(250, abs=1))


@pytest.mark.parametrize("seconds", late_clocks().values(), ids=late_clocks())
def test_a_late_clock_still_shows_a_pause(seconds):
    signal = load("timestamp,ecg\n" + rows(np.round(UNIX + seconds + 4 * (K >= 2000), 6), ADC))
    assert signal.fs == pytest.approx(250, rel=0.01)
    assert np.isnan(signal.samples).sum() == pytest.approx(250, abs=2)


def test_a_sample_index_knows_better_than_a_clock():
    shifted = UNIX * 1000 + 4 * K + 36 * (K // 700)
    check(load("seq,ecg,time\n" + rows(K % 256, ADC, shifted)))
    kept = np.delete(K, [100, *range(500, 520)])  # the second gap spans a wrap
    check(load("seq,ecg,time\n" + rows(kept % 256, ADC[kept], shifted[kept])), missing=set(K) - set(kept))
    check(load("seq,ecg\n" + rows(kept % 256, ADC[kept]), fs=250), missing=set(K) - set(kept))
    numbered = load("Unnamed: 0,time_ms,ecg\n" + rows(K[: len(kept)], MILLIS[kept], ADC[kept]))
    check(numbered, missing=set(K) - set(kept))


def test_a_clock_that_wraps_or_restarts():
    check(load("millis,ecg\n" + rows((60_000 + 4 * K) % 2**16, ADC)))
    for name in ("millis", "esp32_millis", "uptime_ms", "clock"):
        text = f"{name},value\n" + rows(8000 + 4 * (K % 1000), ADC)
        with pytest.raises(ReadError, match=r"runs backwards.*`fs`"):
            load(text)
        check(load(text, fs=250))


def test_rows_in_reverse_are_refused_whatever_the_rate():
    with pytest.raises(ReadError, match="runs backwards"):
        load("time_ms,ecg\n" + rows(MILLIS[::-1], ADC), fs=250)


@pytest.mark.parametrize(
    "text",
    [
        "time_ms,ecg\n" + rows(10 * K, ADC),
        "time_ms,ecg\n" + rows(np.random.default_rng(0).permutation(MILLIS), ADC),
        "time_ms,ecg\n" + rows(0 * K, ADC),
        "# Sample rate: ~200 Hz\n" + rows(K, K / 141, ADC),
        "fs = 100\nfs = 200\n" + rows(ADC),
        "fs,ecg\n" + rows([100] * N, ADC),
    ],
    ids=lambda text: text[:30],
)
def test_a_stated_rate_overrules_the_file(text):
    check(load(text, fs=250))


TIMED = "time_ms,reading,bpm\n" + rows(MILLIS, ADC, 70 + K // 1000)
PLAIN = rows(ADC)
LABELLED = "".join(f"ECG:{value}\n" for value in ADC)
SERIAL = {
    "a cut first line": (changed(rows(MILLIS, ADC), _0=f"0,{ADC[0]}"), []),
    "a cut time": (changed(TIMED, _901=f"600,{ADC[900]},70"), []),
    "a lost cell": (changed(TIMED, _901=f"{ADC[900]},70"), [900]),
    "a glued row": (changed(TIMED, _901="103600,103596,388,70"), [900]),
    "glued decimals": (changed(TIMED, _901="103600,1.5.5,70"), [900]),
    "a cut last line": (changed(TIMED, _3000="111996,4"), [N - 1]),
    "a lost line": (changed(TIMED, _901=""), [900]),
    "noise in a line": (changed(TIMED, _901='1036\0\x03"00,3\x7f'), [900]),
    "marks for rows": (changed(TIMED, _901="!", _902="!", _903="Leads off!"), [900, 901, 902]),
    "marks for values": (changed(TIMED, _901="103600,!,70", _902="103604,LEAD OFF,70"), [900, 901]),
    "messages": (changed(TIMED, _5="{}\nWiFi connected", _901="{}\nBattery: 87%, RSSI -60"), []),
    "a repeated header": (changed(TIMED, _901="{}\ntime_ms,reading,bpm"), []),
    "rows from before a reset": (rows(MILLIS[:9] + 10**6, ADC[:9], [70] * 9) + TIMED, []),
    "one column, cut": (changed(PLAIN, _0="5", _900="88", _2999="4"), [0, 900, N - 1]),
    "one column, glued": (changed(PLAIN, _900="{}401"), [900]),
    "one column, marks": (changed(PLAIN, _3="!", _900="!", _901="Leads off", _902="LO+"), [3, 900, 901, 902]),
    "one column, leads off at first": (changed(PLAIN, **{f"_{k}": "!" for k in range(900)}), range(900)),
    "one column, words at first": (changed(PLAIN, **{f"_{k}": "Leads off!" for k in range(900)}), range(900)),
    "one column, messages": ("Starting v1.2\n" + changed(PLAIN, _900="{}\nBPM: 72") + "Done\n", []),
    "a terminal's banner": (
        "=~=~= PuTTY log 2024.01.01 12:00:00 =~=~=\r\n" + PLAIN.replace("\n", "\r\n"),
        [],
    ),
    "noise at the start": (b"\0\x9c\xfe\x02l\xe0\xe3\x8c\x03\n" + PLAIN.encode(), []),
    "a terminal's colours": (changed(TIMED, _0="\x1b[32m{}\x1b[0m", _901="\x1b[0;33m{}"), []),
    "a label": (LABELLED, []),
    "a label, marks and faults": (
        changed(LABELLED, _0="G:400", _7="!", _9="ECG:4ECG:401", _11="01"),
        [7, 9, 11],
    ),
    "a label and a unit": (LABELLED.replace(":", " value = ").replace("\n", " mV\n"), []),
    "a label and a blank": (LABELLED.replace(":", " "), []),
    "labels side by side": (LABELLED.replace("ECG", "Min:0, Max:1023, ECG").replace("\n", ",BPM:70\n"), []),
    "labels between blanks": (LABELLED.replace("\n", " Filtered:12\n"), []),
    "labels in turn": (LABELLED.replace("ECG", ">raw").replace("\n", "\n>bpm:70\n"), []),
    "a terminal's times": (rows([f"{t[11:23]} ->" for t in of_day(K / 250)], ADC, delimiter=" "), []),
    "times and labels": (rows([f"[{t[11:23]}] ECG" for t in of_day(K / 250)], ADC, delimiter=":"), []),
    "times and columns": (rows([f"{t[11:23]} -> {k}" for k, t in enumerate(of_day(K / 250))], ADC), []),
}


@pytest.mark.parametrize(("text", "missing"), SERIAL.values(), ids=SERIAL)
def test_a_serial_log_reads_despite_its_faults(text, missing):
    expected = ADC.copy()
    expected[0] = 400 if text[:2] == "G:" else expected[0]
    check(load(text, fs=250), missing=missing, expected=expected)


def test_a_log_keeps_its_rate_and_its_label():
    assert all(load(text).fs == 250 for text, _ in SERIAL.values() if "time_ms" in str(text))
    assert load("fs: 250\n" + LABELLED).channels == ("ECG",)


def test_what_only_looks_like_a_fault_is_kept():
    pulses = 100 + 2000 * (K % 300 == 7)
    check(load(rows(pulses), fs=250), expected=pulses)
    noted = changed("time_ms,ecg\n" + rows(MILLIS, ADC), _91="{},72", _291="{},a beat")
    check(load(noted))
    check(load("Interval: 30 s\n" + noted))
    in_turn = load("I,V1\n" + rows(ADC, [""] * N) + rows([""] * N, ADC) + rows([""] * N, ADC), fs=250)
    assert len(in_turn.samples) == 3 * N
    check(load("time_ms,ecg,stage\n" + rows(MILLIS, ADC, np.where(K < 999, "rest ECG", "breathing"))))
    check(load("time_ms,value,type\n" + rows(MILLIS, ADC, np.where(K % 600 < 200, "V", "N"))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed(TIMED, _901="103600,high,70"), "row 902, column 2 is not a number"),
        (changed(TIMED, _901='103600,"1,234.5",70'), "row 902, column 2 is not a number"),
        (changed(PLAIN, **{f"_{k}": "1.2.3" for k in range(500, 700)}), "row 501, column 1 is not a number"),
        ("Lead I\n" + PLAIN + "Lead II\n" + PLAIN, "row 3002 starts another lead"),
    ],
    ids=range(4),
)
def test_what_is_no_serial_fault_is_refused(text, message):
    with pytest.raises(ReadError, match=message):
        load(text, fs=250)


def long_table(header, ecg="ECG", other="Heart Rate", every=250):
    lines = [header]
    for k in K:
        lines.append(f"{MILLIS[k]},{ecg},{ADC[k]}")
        if k % every == 0:
            lines.append(f"{MILLIS[k] // 1000 * 1000},{other},72")
    return "\n".join(lines)


@pytest.mark.parametrize(
    "text",
    [
        long_table("time_ms,source,value"),
        long_table("time_ms,what,v", "ecg_uV", "acc_x", every=1),
        long_table("time_ms,sensor,value", "raw", "hr"),
        long_table("time_ms,type,value", other="battery", every=N - 1),
        long_table(""),
        long_table("time_ms,unit,value", "uV", "bpm"),
        long_table("time_ms,type,ecg", other="HR"),
        long_table("time_ms,source,value").replace("ECG", "ecg", 1),
        "time_ms,source,value\n"
        + rows(MILLIS[:600], ["HR"] * 600, [72] * 600)
        + rows(MILLIS, ["ECG"] * N, ADC),
        re.sub(r",ECG(,\d+)", r"\1,", long_table("time_ms,ecg,hr", other="")),
    ],
    ids=range(10),
)
def test_another_sensors_rows_are_not_samples(text):
    check(load(text))


def test_a_long_table_of_leads():
    lines = [f"{MILLIS[k]},{lead},{ADC[k] + up}" for k in K for lead, up in (("I", 0), ("II", 9))]
    for ordered in (lines, lines[::2] + lines[1::2]):
        signal = load("time_ms,lead,value\n" + "\n".join(ordered))
        assert (signal.fs, signal.channels) == (250, ("I", "II"))
        np.testing.assert_array_equal(signal.samples, np.stack([ADC, ADC + 9], axis=1))


VOLTS = ADC / 1000 - 0.4
EXPORT = "a.acq\n4 msec/sample\n2 channels\nEDA\nmicrosiemens\nECG (.5 - 35 Hz)\nmV\n"
TWO = rows(K % 7, VOLTS.round(3), [""] * N, delimiter="\t")
THREE = rows(K / 250, K % 7, VOLTS.round(3))
HEADERS = {
    "units": "time,Status,ECG\ns,no_units,mV\n" + THREE,
    "unheard-of units": "Time,Belt,ECG\nseconds,inches,digits\n" + THREE,
    "a count alone": f"fs = 250\n{N}\n" + rows(VOLTS.round(3)),
    "units in brackets": "time,Force,ECG\n[s],[N],[mV]\n" + THREE,
    "several rows": "Dev1,Dev1,Dev1\nTime,Dev1_Accel,Dev1_ECG_LL-RA\nCAL,CAL,CAL\nsecs,m/(s^2),mV\n" + THREE,
    "a time's format": "Time,GSR,ECG\nyyyy/mm/dd hh:mm:ss.000,uS,mV\n"
    + rows(of_day(K / 250), K % 7, VOLTS.round(3)),
    "counts": EXPORT + f"CH1\tCH2\t\n{N}\t{N}\t\n" + TWO,
    "counts at two rates": EXPORT + f"CH1\tCH2\t\n{N // 2}\t{N}\t\n" + TWO,
    "counts from before a cut": EXPORT + "CH1\tCH2\t\n90000\t90000\t\n" + TWO,
    "counts beside times": EXPORT + f"milliSec,CH3,CH40\n,{N},{N}\n" + rows(4 * K, K % 7, VOLTS.round(3)),
    "counts in words": EXPORT + f"sec,CH1,CH2\n,{N} samples,{N} samples\n" + THREE,
}


@pytest.mark.parametrize("text", HEADERS.values(), ids=HEADERS)
def test_rows_of_units_and_counts_are_neither_names_nor_samples(text):
    check(load(text), expected=VOLTS.round(3))


def listed(values, separator=","):
    return separator.join(map(str, values))


@pytest.mark.parametrize(
    "text",
    [
        f'date,type,frequency,signal,doctor\n"2024-01-01 12:00:00",ECG,250,"{listed(ADC)}",\n',
        f"id,heart_rate,sampling_frequency_hz,waveform\na,70,250,[{listed(ADC, '  ')}]\n",
        f"id,fs,samples\na,250,[{listed(ADC, ',    ')}]\n",
        f"id,fs,samples\na,250,{listed(ADC, ';')}\n",
        f"id, fs, samples\n,Hz,uV\n,,\na, 250, [{listed(ADC, ' ')}]\nTotal,250,\n",
        f"id;fs;samples\na;250;{listed(ADC)}\n",
        f'Export\n\nid,fs,samples\na,250,"{np.array2string(ADC, threshold=N)}"\n',
        "timestamp,ecg\n" + rows(UNIX + K[::50] / 250, [f'"{p.tolist()}"' for p in ADC.reshape(-1, 50)]),
    ],
    ids=range(8),
)
def test_a_waveform_in_one_cell(text):
    check(load(text))


def test_waveforms_in_several_rows_are_not_joined():
    check(load(str(ADC.tolist()), fs=250))
    both = f'date,frequency,signal\n1,250,"{listed(ADC + 1)}"\n2,250,"{listed(ADC)}"\n'
    assert load(both).channels == ("signal 1", "signal 2")
    check(load(both, channel=1))
    leads = f'lead,samples\nI,"{listed(ADC[:999])}"\nV1,"{listed(ADC[:999])}"\n'
    assert load(leads, fs=250).channels == ("I", "V1")
    with pytest.raises(ReadError, match="unabridged"):
        load(f'id,samples\na,"[{listed(ADC[:99])}, ..., 5]"\n', fs=250)


@given(st.sampled_from(list(SERIAL)), st.integers(12_000, 30_000))
def test_the_size_of_a_block_changes_nothing(name, size):
    whole = load(SERIAL[name][0], fs=250)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_recording, "BLOCK_CHARACTERS", size)
        patch.setattr(clock, "_PIECE", size // 15)
        np.testing.assert_array_equal(load(SERIAL[name][0], fs=250).samples, whole.samples)


def test_the_files_that_users_reported(data):
    with (data / "reported" / "expected.csv").open() as file:
        cases = [case for case in csv.DictReader(file) if case["fs"]]
    for case in cases:
        stated = "fs=" in case["imitates"] or "runs backwards" in case["channels"]
        signal = read(data / "reported" / case["file"], fs=float(case["fs"]) if stated else None)
        length = sum(int(word) for word in case["samples"].partition("(")[0].split() if word.isdigit())
        assert (case["file"], signal.fs, len(signal.samples)) == (case["file"], float(case["fs"]), length)
        assert len(name_leads(signal)) == 1
