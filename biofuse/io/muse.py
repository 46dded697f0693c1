"""GE MUSE resting ECGs, exported as XML."""

import base64
from pathlib import Path

import numpy as np

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.markup import root_of
from biofuse.io.recording import Recording, Track


def open_muse(path: Path) -> Recording:
    """The stored leads of the rhythm strip. The median beats usually come before it."""
    waveforms = root_of(path).iterfind("Waveform")
    rhythm = next((w for w in waveforms if w.findtext("WaveformType", "").strip().lower() == "rhythm"), None)
    if rhythm is None:
        raise ReadError(f"{path} is a GE MUSE file without a rhythm waveform. Export it with its samples.")
    fs = float(rhythm.findtext("SampleBase") or 0) * 10.0 ** int(rhythm.findtext("SampleExponent") or 0)
    tracks: list[Track] = []
    for lead in rhythm.iterfind("LeadData"):
        stored = base64.b64decode(lead.findtext("WaveFormData", ""))
        digital = np.frombuffer(stored, f"<i{int(lead.findtext('LeadSampleSize') or 2)}")
        limits.check_complete(path, len(digital), int(lead.findtext("LeadSampleCountTotal") or 0))
        gain = float(lead.findtext("LeadAmplitudeUnitsPerBit", "1").replace(",", "."))
        tracks.append((lead.findtext("LeadID", "").strip(), digital * gain, fs or None))
    return Recording.of(tracks)
