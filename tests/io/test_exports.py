"""What phones, hospitals and labs export, and what such a file must not be able to do as an upload."""

import base64
import io
import struct
import zlib
from importlib.resources import files

import av
import h5py
import numpy as np
import pydicom
import pytest
import soundfile

from biofuse.ecg.leads import LEADS, name_leads
from biofuse.errors import MissingExtraError, ReadError
from biofuse.io import isolated, limits, read
from tests.io.test_bad_files import GOOD, WAVE, mat_claiming, png_claiming, saved

BOTH = np.stack([WAVE, WAVE[::-1]], axis=1)
TONE = np.sin(np.arange(48_000) * 2 * np.pi * 440 / 48_000).astype(np.float32) / 2


def recorded(container, codec, video=False, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=48_000, layout="mono")
        if video:
            pictures = output.add_stream("mpeg4", rate=1, width=64, height=64)
            output.mux(pictures.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))))
        frame = av.AudioFrame.from_ndarray(TONE[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


@pytest.mark.parametrize(
    "write",
    [
        lambda: recorded("mp4", "aac"),
        lambda: recorded("mp4", "aac", video=True),
        lambda: recorded("mp4", "aac", movflags="frag_keyframe+empty_moov"),
        lambda: recorded("adts", "aac"),
        lambda: recorded("adts", "aac", write_id3v2="1"),
        lambda: recorded("webm", "libopus", live="1"),
        lambda: recorded("ogg", "libopus"),
    ],
    ids=["m4a", "video", "Safari", "aac", "tagged aac", "Chrome", "Firefox"],
)
def test_what_phones_and_browsers_record(tmp_path, write, capfd):
    (tmp_path / "blob.wav").write_bytes(write())
    for signal in (read(tmp_path / "blob.wav"), read(write())):
        assert (signal.fs, signal.seconds) == (48_000, pytest.approx(1, abs=0.05))
        assert np.abs(np.fft.rfft(signal.samples, 48_000)).argmax() == 440
    assert capfd.readouterr().err == ""


def test_an_amr_voice_note():
    signal = read(b"#!AMR\n" + (b"\x3c" + bytes(range(31))) * 50)
    assert (signal.fs, signal.seconds) == (8000, 1)


def muse(kinds=("Median", "Rhythm"), doctype='SYSTEM "restecg.dtd"'):
    def waveform(kind):
        leads = "".join(
            f"<LeadData><LeadAmplitudeUnitsPerBit>2,0</LeadAmplitudeUnitsPerBit><LeadID>{lead}</LeadID>"
            f"<WaveFormData>\n{base64.encodebytes(values.astype('<i2').tobytes()).decode()}</WaveFormData>"
            "</LeadData>"
            for lead, values in zip(("I", "II"), BOTH[: 99 if kind == "Median" else None].T, strict=True)
        )
        return f"<Waveform><WaveformType>{kind}</WaveformType><SampleBase>500</SampleBase>{leads}</Waveform>"

    return (
        f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE RestingECG {doctype}>\n'
        f"<RestingECG><PatientLastName>Müller</PatientLastName>{''.join(map(waveform, kinds))}</RestingECG>"
    ).encode("latin-1")


def aecg():
    def series(values):
        leads = "".join(
            f'<component><sequence><code code="MDC_ECG_LEAD_{lead}"/><value><origin value="0" unit="uV"/>'
            f'<scale value="0.002" unit="mV"/><digits>{" ".join(map(str, digits))}</digits></value>'
            "</sequence></component>"
            for lead, digits in zip(("I", "II"), values.T, strict=True)
        )
        return (
            '<component><sequenceSet><component><sequence><code code="TIME_RELATIVE"/><value>'
            '<increment value="2" unit="ms"/></value></sequence></component>'
            f"{leads}</sequenceSet></component>"
        )

    return (
        f'<AnnotatedECG xmlns="urn:hl7-org:v3"><component><series>{series(BOTH)}<derivation><derivedSeries>'
        f"{series(BOTH[:99])}</derivedSeries></derivation></series></component></AnnotatedECG>"
    ).encode()


def dicom():
    def item(**fields):
        dataset = pydicom.Dataset()
        dataset.update(fields)
        return dataset

    def group(values):
        return item(
            NumberOfWaveformChannels=2,
            NumberOfWaveformSamples=len(values),
            SamplingFrequency=500,
            ChannelDefinitionSequence=[
                item(ChannelSourceSequence=[item(CodeMeaning=name)], ChannelSensitivity=2)
                for name in ("Lead I (Einthoven)", "Lead II")
            ],
            WaveformBitsAllocated=16,
            WaveformSampleInterpretation="SS",
            WaveformData=values.astype("<i2").tobytes(),
        )

    dataset = item(SOPClassUID=pydicom.uid.GeneralECGWaveformStorage, SOPInstanceUID="1.2.3")
    dataset.WaveformSequence = [group(BOTH[:99]), group(BOTH)]
    return saved(lambda file: dataset.save_as(file, implicit_vr=True, enforce_file_format=True))


def biopac():
    """AcqKnowledge 3.7, after BIOPAC's application note 156."""
    graph = struct.pack("<hllhhhd", 0, 38, 1894, 2, 0, 0, 2.0).ljust(1894, b"\0")
    channels = [
        struct.pack("<lh40s42xlddh140xh", 252, at, name, len(BOTH), 2.0, 0.0, at, 1)
        for at, name in enumerate([b"ECG I", b"ECG II"])
    ]
    return b"".join([graph, *channels, struct.pack("<6h", 4, 0, 2, 2, 2, 2), BOTH.astype("<i2").tobytes()])


def hdf5(fill, **options):
    file = io.BytesIO()
    with h5py.File(file, "w", **options) as root:
        fill(root)
    return file.getvalue()


def opensignals(fill=None):
    def device(root):
        raw = root.create_group("00:07:80:00:00:01/raw")
        raw.parent.attrs["sampling rate"] = 500
        if fill:
            return fill(raw)
        raw["nSeq"] = np.arange(len(BOTH))[:, None]
        for at, lead in enumerate(("I", "II")):
            raw[f"channel_{at + 1}"] = 2 * BOTH[:, [at]]
            raw[f"channel_{at + 1}"].attrs["sensor"] = f"ECG {lead}"
        return None

    return hdf5(device)


def matlab():
    def variables(root):
        def put(name, values, kind):
            root.create_dataset(name, data=values, compression="gzip").attrs["MATLAB_class"] = np.bytes_(kind)
            return root[name].ref

        put("rec/val", 2.0 * BOTH.T, "double")
        put("rec/Fs", [[500.0]], "double")
        leads = [put(f"#refs#/{lead}", np.full((len(lead), 1), 73, "u2"), "char") for lead in ("I", "II")]
        put("rec/leads", np.array([leads], h5py.ref_dtype), "cell")

    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + hdf5(variables, userblock_size=512)[128:]


@pytest.mark.parametrize("write", [muse, aecg, dicom, biopac, opensignals, matlab])
def test_what_hospitals_and_labs_export(tmp_path, write):
    signal = read(write())
    assert (signal.fs, name_leads(signal)) == (500, {"I": 0, "II": 1})
    np.testing.assert_allclose(signal.samples, 2.0 * BOTH)
    (tmp_path / "export").write_bytes(write())
    chosen = read(tmp_path / "export", channel="II", fs=250)
    assert (chosen.fs, chosen.samples.tolist()) == (250, signal.samples[:, 1].tolist())
    with pytest.raises(ReadError):
        read(write()[: len(write()) * 2 // 3])


def test_files_that_the_real_programs_wrote():
    cart = read(files("pydicom") / "data/test_files/waveform_ecg.dcm")
    assert (cart.fs, cart.seconds, tuple(name_leads(cart))) == (1000, 10, LEADS[:12])
    path = files("scipy") / "io/matlab/tests/data/testhdf5_7.4_GLNX86.mat"
    np.testing.assert_allclose(read(path, fs=1).samples, np.linspace(0, 2 * np.pi, 9))


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setattr("biofuse.errors.find_spec", lambda module: None)
    for write in (muse, matlab):
        with pytest.raises(MissingExtraError, match=r"\[formats\]"):
            read(write())


def test_a_stated_rate_overrules_a_header(tmp_path):
    (tmp_path / "signal.dat").write_bytes(WAVE.tobytes())
    for name, content in (GOOD | {"c.hea": GOOD["a.hea"].replace(b"250", b"1e9")}).items():
        (tmp_path / name).write_bytes(content)
        assert name == "a.png" or read(tmp_path / name, fs=333).fs == 333


def test_an_upload_reaches_no_other_file(tmp_path):
    sound, raw, other = tmp_path / "a.aac", tmp_path / "a.bin", tmp_path / "a.h5"
    sound.write_bytes(recorded("adts", "aac"))
    raw.write_bytes(WAVE.tobytes())
    other.write_bytes(hdf5(lambda root: root.create_dataset("x", data=WAVE)))
    layout = h5py.VirtualLayout(WAVE.shape, WAVE.dtype)
    layout[:] = h5py.VirtualSource(other, "x", WAVE.shape)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{sound}\n#EXT-X-ENDLIST\n".encode()
    for upload, message in [
        (playlist, "playlist"),
        (f"ffconcat version 1.0\nfile {sound}\n".encode(), "playlist"),
        (b"\xff\xf1" + playlist, "damaged"),
        (f"a 1 250 1000\n{raw} 16\n".encode(), "WFDB header|no columns|no sampling rate"),
        (muse(doctype=f'[<!ENTITY a SYSTEM "{raw.as_uri()}">]'), "entities"),
        (
            opensignals(lambda group: group.update(channel_1=h5py.ExternalLink(other, "x"))),
            "not from OpenSig",
        ),
        (opensignals(lambda group: group.create_virtual_dataset("channel_1", layout)), "other files"),
        (opensignals(lambda g: g.create_dataset("channel_1", [9], "i2", external=str(raw))), "other files"),
    ]:
        with pytest.raises(ReadError, match=message):
            read(upload)


def swollen_chunk(raw):
    """It says that it holds 2 kB, and unpacks to 700 MB."""
    packer = zlib.compressobj()
    part = packer.compress(bytes(limits.MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    stored = raw.create_dataset("channel_1", [1000], "i2", chunks=(1000,), compression="gzip")
    stored.id.write_direct_chunk([0], part + part[2:] * 700)


def test_a_small_upload_cannot_unpack_without_end(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_VALUES", 100_000)
    monkeypatch.setattr(limits, "MAX_MEDIA_VALUES", 10_000)
    silence = saved(lambda file: soundfile.write(file, np.zeros(200_000), 8000, format="FLAC"))
    for upload, message in [
        (silence, "too long"),
        (recorded("webm", "libopus"), "too long"),
        (png_claiming(5000), "16,000,000 pixels"),
        (mat_claiming(200 * limits.MIB), "too large"),
        (opensignals(lambda raw: raw.create_dataset("channel_1", [10**8], "f8", chunks=True)), "too large"),
        (opensignals(swollen_chunk), "cannot be read"),
        (muse().replace(b"<Waveform>", b"<a/>" * 600_000 + b"<Waveform>", 1), "parts"),
    ]:
        with pytest.raises(ReadError, match=message):
            read(upload)


def test_a_reader_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(isolated, "CPU_SECONDS", 2)
    content = bytearray(opensignals())
    heap = content.index(b"GCOL")
    content[heap + 16 : heap + 32] = bytes(16)  # an empty object, on which the library loops
    with pytest.raises(ReadError, match="did not come to an end"):
        read(content)
