"""Moved."""

from biofuse.extras import require_extra as require_extra
