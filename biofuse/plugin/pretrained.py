"""A model that a plugin does not ship, and that `biofuse models get` downloads."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs


def user_cache() -> Path:
    return Path(os.environ.get("BIOFUSE_CACHE") or platformdirs.user_cache_path("biofuse"))


@dataclass(frozen=True)
class Pretrained:
    """Declares a published model, as a modality's `pretrained`. Nothing is downloaded until the user asks.

    `title` gives its name, maker and licence. The `file`, of so many `megabytes`, must have this `sha256`,
    and `folder_url` is where its publisher keeps it, at a fixed revision.
    """

    title: str
    folder_url: str
    file: str
    sha256: str
    megabytes: int

    @property
    def path(self) -> Path:
        """Where the file is, if it was downloaded: in the cache, unless the user chose another folder."""
        note = self.folder_note
        return (Path(os.fsdecode(note.read_bytes())) if os.path.isfile(note) else note.parent) / self.file  # noqa: PTH113

    @property
    def is_downloaded(self) -> bool:
        """False also where the account may not look in the folder."""
        return os.path.isfile(self.path)  # noqa: PTH113

    @property
    def folder_note(self) -> Path:
        """The file in the cache that names the folder that the user chose."""
        return user_cache() / "models" / f"{self.file}.folder"
