"""Files to samples: one reader for each format, behind `read`."""

from biofuse.io.reading import read
from biofuse.io.recording import Excerpts
from biofuse.io.upload import Upload, as_path, is_upload

__all__ = ["Excerpts", "Upload", "as_path", "is_upload", "read"]
