"""Bytes and open files read as the file itself does."""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from biofuse import Verifier
from biofuse.errors import InputError, ReadError
from biofuse.io import as_path, limits, read
from biofuse.plugin import Modality
from biofuse.plugin.checked import CheckedModality
from tests.io.test_bad_files import GOOD


class Stream(io.RawIOBase):
    """Like a socket: it cannot seek, and gives a little at a time."""

    def __init__(self, content, repeat=False):
        self.content, self.repeat, self.given = io.BytesIO(content), repeat, 0

    def read(self, size=-1):
        chunk = b"1" * size if self.repeat else self.content.read(min(size, 700))
        self.given += len(chunk)
        return chunk


def values(sample):
    return sample.pixels if hasattr(sample, "pixels") else sample.samples


@pytest.mark.parametrize("name", [name for name in GOOD if not name.endswith(".hea")])
@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, io.BytesIO, Stream])
def test_an_upload_reads_as_its_file_does(tmp_path, name, form):
    (tmp_path / name).write_bytes(GOOD[name])
    np.testing.assert_array_equal(
        values(read(form(GOOD[name]), fs=250)), values(read(tmp_path / name, fs=250))
    )


@pytest.mark.parametrize("name", ["a.wav", "a.edf", "a.xlsx", "c.mat"])
@pytest.mark.parametrize("called", ["blob", "a.tmp", "a.csv", "a.mp3"])
def test_the_content_overrules_the_suffix(tmp_path, name, called):
    (tmp_path / called).write_bytes(GOOD[name])
    np.testing.assert_array_equal(read(tmp_path / called, fs=250).samples, read(GOOD[name], fs=250).samples)


def test_a_file_that_was_just_written_or_read_is_read_from_its_start():
    file = io.BytesIO()
    file.write(GOOD["a.wav"])
    assert read(file).seconds == read(file).seconds == 4
    assert not file.closed


def test_only_equal_uploads_are_simultaneous():
    assert read(GOOD["a.wav"]).record == read(io.BytesIO(GOOD["a.wav"])).record != read(GOOD["a.flac"]).record


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (GOOD["a.hea"], "is a WFDB header"), (GOOD["a.wav"][:500], "is truncated")],
    ids=len,
)
def test_errors_speak_of_the_upload(content, message):
    with pytest.raises(ReadError, match=f"^The upload {message}"):
        read(content)


def test_a_file_that_gives_no_bytes():
    class Awaited:
        async def read(self): ...

    closed = io.BytesIO()
    closed.close()
    for file, message in [(io.StringIO("1\n2\n"), "binary mode"), (closed, "closed"), (Awaited(), "await")]:
        with pytest.raises(InputError, match=message):
            read(file)


def test_an_oversized_upload_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", limits.MIB)
    endless, large = Stream(b"", repeat=True), io.BytesIO(bytes(2 * limits.MIB))
    for upload in (endless, large, large.getvalue()):
        with pytest.raises(ReadError, match="The upload is too large"):
            read(upload)
    assert (endless.given, large.tell()) == (2 * limits.MIB, 0)


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
def test_a_lent_path_leaves_nothing_behind(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(KeyError), as_path(b"secret") as path:  # noqa: PT012
        assert Path(path).read_bytes() == b"secret"
        assert any(tmp_path.iterdir()) == (platform != "linux")
        raise KeyError
    assert not path.exists()
    assert not any(tmp_path.iterdir())


class Lines(Modality):
    """A plugin with a format of its own."""

    sample_types = (list,)

    def read(self, path, **_):
        return path.read_text().split()

    def extract(self, sample): ...

    def compare(self, probes, references): ...


def test_a_plugin_that_reads_paths_takes_uploads():
    modality = CheckedModality("lines", Lines())
    assert modality.load(b"a b") == modality.load(io.BytesIO(b"a b")) == ["a", "b"]


def test_a_plugin_whose_samples_are_bytes_gets_them_as_they_are():
    class Raw(Lines):
        sample_types = (bytes,)

    assert CheckedModality("raw", Raw()).load(b"a b") == b"a b"


def test_every_sample_keyword_takes_uploads(heart):
    def upload(person, visit):
        signal = heart(person, visit)
        return f"fs = {signal.fs}\n".encode() + b"".join(b"%.4f\n" % value for value in signal.columns[:, 0])

    verifier = Verifier()
    verifier.enroll("alice", ecg=[upload(1, 0), io.BytesIO(upload(1, 1))])
    assert verifier.verify("alice", ecg=io.BytesIO(upload(1, 2))).accepted
    assert not verifier.verify("alice", ecg=upload(2, 0)).accepted
