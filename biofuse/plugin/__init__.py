"""All that a modality plugin needs. docs/plugins.md is the guide."""

from biofuse.errors import require_extra
from biofuse.plugin.batch import Batch, Features
from biofuse.plugin.calibration import Calibration
from biofuse.plugin.discovery import register, unregister
from biofuse.plugin.modality import CONTRACT_VERSION, Finding, Modality
from biofuse.plugin.network import Network
from biofuse.plugin.pretrained import Pretrained
from biofuse.plugin.protocols import (
    ClosedSet,
    GalleryAware,
    Heartbeat,
    Labels,
    Learning,
    PersonalLiveness,
    SearchedInParts,
)
from biofuse.plugin.timing import keeps_time, reordered
from biofuse.sound.gauge import DamageGauge
from biofuse.sound.marks import same_sound, sound_mark, sound_variants
from biofuse.sound.silence import is_near_silence

__all__ = [
    "CONTRACT_VERSION",
    "Batch",
    "Calibration",
    "ClosedSet",
    "DamageGauge",
    "Features",
    "Finding",
    "GalleryAware",
    "Heartbeat",
    "Labels",
    "Learning",
    "Modality",
    "Network",
    "PersonalLiveness",
    "Pretrained",
    "SearchedInParts",
    "is_near_silence",
    "keeps_time",
    "register",
    "reordered",
    "require_extra",
    "same_sound",
    "sound_mark",
    "sound_variants",
    "unregister",
]
