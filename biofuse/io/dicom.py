"""DICOM waveforms, through pydicom."""

import warnings
from pathlib import Path
from typing import Any

import pydicom

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.recording import Recording


def open_dicom(path: Path) -> Recording:
    """The longest group of waveforms, which is the rhythm strip and not the median beats beside it."""
    limits.check_size(path, path.stat().st_size, limits.MAX_TABLE_BYTES)
    with warnings.catch_warnings(action="ignore"):  # about fields that break the standard's spelling
        try:
            syntax = pydicom.filereader.read_file_meta_info(path).TransferSyntaxUID
        except pydicom.errors.InvalidDicomError:
            raise ReadError(f"{path} does not start with a DICOM header.") from None
        if syntax.is_deflated or not syntax.is_little_endian:
            raise ReadError(f"{path} is stored as {syntax.name}. Export it as plain little-endian DICOM.")
        dataset = pydicom.dcmread(path, specific_tags=["WaveformSequence"])
        groups = list(dataset.get("WaveformSequence", []))
        if not groups:
            raise ReadError(f"{path} is DICOM without a waveform. Export the ECG's samples, not its picture.")
        index = max(range(len(groups)), key=lambda at: groups[at].NumberOfWaveformSamples)
        group = groups[index]
        if group.WaveformSampleInterpretation in ("MB", "AB"):
            raise ReadError(f"{path} holds companded sound. Convert it to WAV.")
        values = group.NumberOfWaveformSamples * group.NumberOfWaveformChannels
        limits.check_values(path, values)
        limits.check_complete(path, len(group.WaveformData), values * group.WaveformBitsAllocated // 8)
        channels = zip(group.ChannelDefinitionSequence, dataset.waveform_array(index).T, strict=True)
        fs = float(group.get("SamplingFrequency") or 0) or None
        return Recording.of([(_name(about), data, fs) for about, data in channels])


def _name(channel: Any) -> str:
    sources = channel.get("ChannelSourceSequence") or [{}]
    name = str(sources[0].get("CodeMeaning") or channel.get("ChannelLabel") or "")
    return name.partition(",")[0]  # as in "aVR, augmented voltage, right"
