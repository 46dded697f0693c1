"""CPU time and memory of `read`: each format, day-long records, and refusals. Needs no data.

Run as `python -m benchmarks.reading`. Each case gets a fresh process, so a first read includes imports.
"""

import json
import subprocess
import sys
import tempfile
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

MEASURE = """
import json, statistics, sys, time, tracemalloc
from biofuse.errors import ReadError
from biofuse.io import Excerpts, read

def run():
    start = time.process_time()
    try:
        exec(sys.argv[2], globals(), {"path": sys.argv[1]})
    except ReadError:
        assert "refused" in sys.argv[3]
    return time.process_time() - start

first, later = run(), statistics.median(run() for _ in range(int(sys.argv[4])))
tracemalloc.start()
run()
print(json.dumps([first, later, tracemalloc.get_traced_memory()[1]]))
"""
READ = f"read(path, fs={FS})"
EXCERPTS = "read(path, excerpts=Excerpts(8, 60))"
PEER = "import wfdb; wfdb.read_record(path, layout='uniform')"


def write_short(folder: Path, digital: np.ndarray) -> None:
    names = list(LEADS[:12])
    for storage in ("16", "212", "516"):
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


def main() -> None:
    digital = np.random.default_rng(0).integers(-40, 41, (3600 * FS, 15), dtype=np.int16)
    cases = [
        ("WFDB, 16-bit", "f16.hea", READ),
        ("the same with wfdb alone", "f16.hea", PEER),
        ("WFDB, FLAC", "f516.hea", READ),
        ("the same through wfdb", "f516.hea", PEER),
        ("WFDB, format 212", "f212.hea", READ),
        *((suffix, f"a{suffix}", READ) for suffix in (".edf", ".npy", ".mat", ".csv", ".xlsx")),
        ("1 hour of one lead, .csv", "hour.csv", READ),
        ("24 hours of 15 leads, WFDB, 8 excerpts of 60 s", "day.hea", EXCERPTS),
        ("24 hours of 15 leads, EDF, 8 excerpts of 60 s", "day.edf", EXCERPTS),
        ("the same whole, refused", "day.edf", READ),
        ("1 GiB of text, refused", "huge.csv", READ),
    ]
    print("| File | First read, ms | Later reads, ms | Memory, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_short(folder, digital[: 10 * FS, :12])
        write_days(folder, digital[:FS])
        pd.Series(digital[:, 0] / 200, name="ecg").to_csv(folder / "hour.csv", index=False)
        for title, file, call in cases:
            repeats = 1 if file in ("hour.csv", "a.xlsx") else REPEATS
            command = [sys.executable, "-c", MEASURE, str(folder / file), call, title, str(repeats)]
            first, later, memory = json.loads(subprocess.check_output(command))
            print(f"| {title} | {first * 1e3:.0f} | {later * 1e3:.1f} | {memory / 1e6:.1f} |")


if __name__ == "__main__":
    main()
