"""Fingerprint recognition for biofuse. See docs/fingerprint.md."""

from biofuse_fingerprint.minutiae_records import Minutiae
from biofuse_fingerprint.modality import Fingerprint

__all__ = ["Fingerprint", "Minutiae"]
