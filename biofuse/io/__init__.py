"""Files to samples: one reader for each format, behind `read`."""

from biofuse.io.reading import read
from biofuse.io.recording import Excerpts

__all__ = ["Excerpts", "read"]
