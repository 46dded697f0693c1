"""CPU time and memory of `read` beside its peers, on short, day-long and 80 MB files. Needs Linux.

Run as `python -m benchmarks.reading`. Each case gets a fresh process, so a first read includes imports.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import scipy.io
import wfdb

from biofuse.ecg.leads import LEADS

FS = 500
DAY = 86_400
REPEATS = 9
LARGE_BYTES = 80_000_000

# Linux's own count of the peak, which does not inherit the parent's as getrusage's does.
MEASURE = """
import json, re, statistics, sys, time
from biofuse.errors import ReadError
from biofuse.io import Excerpts, read

def run():
    start = time.process_time()
    try:
        exec(sys.argv[2], globals(), {"path": sys.argv[1]})
    except ReadError:
        assert "refused" in sys.argv[3]
    return time.process_time() - start

first = run()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
later = [run() for _ in range(int(sys.argv[4]))]
print(json.dumps([first, statistics.median(later) if later else None, peak]))
"""
READ = f"read(path, fs={FS})"
EXCERPTS = "read(path, excerpts=Excerpts(8, 60))"
WFDB = "import wfdb; wfdb.read_record(path, layout='uniform')"
EDFIO = "import edfio; [signal.data for signal in edfio.read_edf(path).signals]"
SCIPY = "import scipy.io; scipy.io.loadmat(path)"
PANDAS = "import pandas; pandas.read_csv(path)"


def write_short(folder: Path, digital: np.ndarray) -> None:
    names = list(LEADS[:12])
    for storage in ("16", "516"):
        each = {"formats": storage, "units": "mV", "adc_gain": 200.0, "baseline": 0}
        options = {name: [value] * len(names) for name, value in each.items()}
        wfdb.write_signals(
            folder / f"f{storage}",
            digital,
            fs=FS,
            kind="digital",
            channel_names=names,
            missing="none",
            **options,
        )
    edf_of(digital).write(folder / "a.edf")
    np.save(folder / "a.npy", digital)
    scipy.io.savemat(folder / "a.mat", {"val": digital}, do_compression=True)
    table = pd.DataFrame(digital / 200, pd.Index(np.arange(len(digital)) / FS, name="time"), names)
    table.to_csv(folder / "a.csv")
    table.to_excel(folder / "a.xlsx")


def edf_of(digital: np.ndarray) -> edfio.Edf:
    pairs = zip(digital.T, LEADS, strict=False)
    return edfio.Edf([edfio.EdfSignal(values.astype(float), FS, label=lead) for values, lead in pairs])


def write_days(folder: Path, second: np.ndarray) -> None:
    """Sparse files: zeros decode as fast as anything else."""
    lines = [f"day.dat 16 200 16 0 0 0 0 {lead}" for lead in LEADS[:15]]
    (folder / "day.hea").write_text("\n".join([f"day 15 {FS} {DAY * FS}", *lines]))
    header = edf_of(second).to_bytes()[: -second.nbytes]
    for name, start in (("day.dat", b""), ("day.edf", header[:236] + f"{DAY:<8}".encode() + header[244:])):
        with (folder / name).open("wb") as file:
            file.write(start)
            file.truncate(len(start) + DAY * second.nbytes)
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(1 << 30)


def write_large(path: Path, header: str, lines: Callable[[range], Iterable[str]]) -> None:
    with path.open("w") as file:
        file.write(header)
        for start in itertools.count(0, 10_000):
            file.write("".join(lines(range(start, start + 10_000))))
            if file.tell() >= LARGE_BYTES:
                return


def write_tables(folder: Path, digital: np.ndarray) -> None:
    """The same 80 MB as few long numbers, and as many short ones."""
    counts = [f"{value + 500}\n" for value in digital[:10_000, 0]]
    leads = [",".join(f"{value / 200:.3f}" for value in row) + "\n" for row in digital[:10_000, :12]]
    write_large(folder / "counts.csv", "ecg\n", lambda rows: counts)
    write_large(folder / "leads.csv", ",".join(LEADS[:12]) + "\n", lambda rows: leads)
    write_large(
        folder / "timed.csv", "ms,ecg\n", lambda rows: (f"{2 * k},{counts[k % 10_000]}" for k in rows)
    )
    write_large(
        folder / "stamped.csv",
        "time,ecg\n",
        lambda rows: map("{},{}".format, np.datetime64("2024-01-01", "ms") + 2 * np.array(rows), counts),
    )


def main() -> None:
    digital = np.random.default_rng(0).integers(-40, 41, (20 * FS, 15), dtype=np.int16)
    cases = [
        ("WFDB, 16-bit", "f16.hea", READ),
        ("the same with wfdb alone", "f16.hea", WFDB),
        ("WFDB, FLAC", "f516.hea", READ),
        ("the same with wfdb alone", "f516.hea", WFDB),
        ("EDF", "a.edf", READ),
        ("the same with edfio alone", "a.edf", EDFIO),
        ("MATLAB", "a.mat", READ),
        ("the same with SciPy", "a.mat", SCIPY),
        ("CSV", "a.csv", READ),
        ("the same with pandas alone", "a.csv", PANDAS),
        ("NumPy", "a.npy", READ),
        ("Excel", "a.xlsx", READ),
        ("24 hours of 15 leads, WFDB, 8 excerpts of 60 s", "day.hea", EXCERPTS),
        ("24 hours of 15 leads, EDF, 8 excerpts of 60 s", "day.edf", EXCERPTS),
        ("the same whole, refused", "day.edf", READ),
        ("1 GiB of text, refused", "huge.csv", READ),
    ]
    large = {
        "leads.csv": "12 leads in millivolts",
        "counts.csv": "one column of counts",
        "timed.csv": "milliseconds and counts",
        "stamped.csv": "dates with times, and counts",
    }
    for file, content in large.items():
        cases += [(f"80 MB CSV, {content}", file, READ), ("the same with pandas alone", file, PANDAS)]
    print("| File | First read, ms | Later reads, ms | Peak memory, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_short(folder, digital[: 10 * FS, :12])
        write_days(folder, digital[:FS])
        write_tables(folder, digital)
        for title, file, call in cases:
            repeats = 0 if file in large else 1 if file == "a.xlsx" else REPEATS
            command = [sys.executable, "-c", MEASURE, str(folder / file), call, title, str(repeats)]
            first, later, memory = json.loads(subprocess.check_output(command))
            again = "" if later is None else f"{later * 1e3:.1f}"
            print(f"| {title} | {first * 1e3:,.0f} | {again} | {memory / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
