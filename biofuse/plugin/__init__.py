"""All that a modality plugin needs. docs/plugins.md is the guide."""

from biofuse.extras import require_extra
from biofuse.plugin.batch import Batch, Features
from biofuse.plugin.calibration import Calibration
from biofuse.plugin.discovery import register, unregister
from biofuse.plugin.modality import CONTRACT_VERSION, Finding, Labels, Modality
from biofuse.plugin.network import Network
from biofuse.plugin.sound_marks import same_sound, sound_mark
from biofuse.plugin.timing import reordered

__all__ = [
    "CONTRACT_VERSION",
    "Batch",
    "Calibration",
    "Features",
    "Finding",
    "Labels",
    "Modality",
    "Network",
    "register",
    "reordered",
    "require_extra",
    "same_sound",
    "sound_mark",
    "unregister",
]
