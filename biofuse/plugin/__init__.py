"""All that a modality plugin needs. docs/plugins.md is the guide."""

from biofuse.extras import require_extra
from biofuse.plugin.batch import Batch, Features
from biofuse.plugin.calibration import Calibration
from biofuse.plugin.damage import DamageGauge
from biofuse.plugin.discovery import register, unregister
from biofuse.plugin.modality import CONTRACT_VERSION, Finding, Labels, Modality
from biofuse.plugin.network import Network
from biofuse.plugin.silence import is_near_silence
from biofuse.plugin.sound_marks import same_sound, sound_mark, sound_variants
from biofuse.plugin.timing import reordered

__all__ = [
    "CONTRACT_VERSION",
    "Batch",
    "Calibration",
    "DamageGauge",
    "Features",
    "Finding",
    "Labels",
    "Modality",
    "Network",
    "is_near_silence",
    "register",
    "reordered",
    "require_extra",
    "same_sound",
    "sound_mark",
    "sound_variants",
    "unregister",
]
