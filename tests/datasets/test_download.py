"""Every download here comes from a server that the test starts on loopback."""

import contextlib
import hashlib
import io
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from biofuse.evaluation.datasets import download
from biofuse.evaluation.datasets.download import DownloadError

SIGNAL = "Person_01/rec_1.dat"
ECG_ID = {
    "Person_01/rec_1.hea": b"# ECG date: 07.12.2004",
    SIGNAL: bytes(range(256)) * 1024,
    "Person_01/rec_1.atr": b"not needed",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, unquote(self.path[1:])
        server.requests.append((name, time.monotonic()))
        fault = server.faults.pop(0) if name == SIGNAL and server.faults else None
        body = server.files.get(name, b"")
        self.send_response(404 if name not in server.files else fault if isinstance(fault, int) else 200)
        self.send_header("Retry-After", server.wait)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(OSError):  # the client may have had enough
            self.wfile.write(body[:1000] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRIES", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults, server.wait = [], [], "1"
        publish(server, ECG_ID)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def publish(server, files, listing="SHA256SUMS.txt", algorithm="sha256"):
    lines = [f"{hashlib.new(algorithm, body).hexdigest()}  {name}\n" for name, body in files.items()]
    server.files = files | {listing: "".join(lines).encode()}


@pytest.fixture
def fetch(run, server):
    return lambda name="ecg-id": run(
        name, "in", "--download", "--mirror", f"http://127.0.0.1:{server.server_port}/"
    )


def times_asked(server):
    return [moment for name, moment in server.requests if name == SIGNAL]


def test_only_what_is_missing_or_damaged_is_fetched(fetch, server):
    assert "People: 1" in fetch()
    assert sorted(path.name for path in Path("in/Person_01").iterdir()) == ["rec_1.dat", "rec_1.hea"]
    fetch()
    assert len(times_asked(server)) == 1
    Path("in", SIGNAL).write_bytes(b"damaged")
    fetch()
    assert Path("in", SIGNAL).read_bytes() == ECG_ID[SIGNAL]


@pytest.mark.parametrize("fault", ["cut", 429, 503])
def test_a_broken_transfer_or_a_busy_server_is_tried_again_after_a_wait(fetch, server, fault):
    server.faults = [fault]
    fetch()
    first, second = times_asked(server)
    assert second - first >= 1
    assert Path("in", SIGNAL).read_bytes() == ECG_ID[SIGNAL]


def test_a_long_wait_is_told_and_not_cut_short(fetch, server):
    server.faults, server.wait = [429], "86400"
    with pytest.raises(DownloadError, match="asks for a wait"):
        fetch()
    assert len(times_asked(server)) == 1


def test_a_wrong_checksum_leaves_no_file(fetch, server):
    server.files[SIGNAL] = b"altered"
    with pytest.raises(DownloadError, match="hash"):
        fetch()
    assert not list(Path("in").rglob("rec_1.dat*"))


def test_a_missing_file_and_an_oversized_one(fetch, server, monkeypatch):
    del server.files[SIGNAL]
    with pytest.raises(DownloadError, match="404"):
        fetch()
    assert len(times_asked(server)) == 1
    publish(server, ECG_ID)
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    with pytest.raises(DownloadError, match="over the limit"):
        fetch()


def test_ptb_xl_fetches_only_returning_patients(fetch, server):
    table = "patient_id,recording_date,filename_lr,filename_hr\n"
    table += "1,1990-01-01,,a\n1,1991-01-01,,b\n2,1990-01-01,,c\n"
    records = {name + suffix: name.encode() for name in "abc" for suffix in (".hea", ".dat")}
    publish(server, {"ptbxl_database.csv": table.encode()} | records)
    assert "probes: 1" in fetch("ptb-xl")
    assert sorted(path.name for path in Path("in").glob("*.dat")) == ["a.dat", "b.dat"]


def test_an_archive_unpacks_inside_its_folder(fetch, server):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as members:
        for name in ("LibriSpeech/test-clean/61/1/61-1-0000.flac", "../outside.flac"):
            member = tarfile.TarInfo(name)
            member.size = 5
            members.addfile(member, io.BytesIO(b"sound"))
    publish(server, {"test-clean.tar.gz": archive.getvalue()}, "md5sum.txt", "md5")
    assert "People: 1" in fetch("librispeech")
    assert Path("in/LibriSpeech/test-clean/61/1/61-1-0000.flac").read_bytes() == b"sound"
    assert not Path("outside.flac").exists()
