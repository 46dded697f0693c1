"""Keeps extracted features between evaluations.

Each entry is encrypted with a key derived from the recording itself, so the cache tells nothing to anyone
who does not already hold the recordings.
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import numpy as np
import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from biofuse.plugin import Features
from biofuse.plugin.codec import decode, encode
from biofuse.samples import Image, Signal

_KEPT_SECONDS = 30 * 86_400
_NONCE_BYTES = 12


def cache_folder() -> Path:
    return Path(os.environ.get("BIOFUSE_CACHE") or platformdirs.user_cache_path("biofuse")) / "features"


def content_of(sample: object) -> bytes | None:
    """A digest of a sample's values, or None for a plugin's own type."""
    if not isinstance(sample, Signal | Image):
        return None
    values = np.ascontiguousarray(sample.samples if isinstance(sample, Signal) else sample.pixels)
    return blake2b(
        values.data, salt=blake2b(f"{values.dtype}{values.shape}".encode(), digest_size=16).digest()
    ).digest()


class FeatureCache:
    """One plugin's entries. Editing the plugin, biofuse or the options starts a new, empty cache.

    A cache that cannot be read or written only costs time.
    """

    def __init__(self, root: Path, plugin: object, options: object) -> None:
        modules = {"biofuse", *(kind.__module__.partition(".")[0] for kind in type(plugin).__mro__)}
        code = [_edits(name) for name in sorted(modules - sys.stdlib_module_names)]
        state = repr((type(plugin).__qualname__, getattr(plugin, "model_id", ""), options, code))
        self._folder = root / blake2b(state.encode(), digest_size=12).hexdigest()
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.utime(self._folder)
            for folder in root.glob("[0-9a-f]" * 24):
                if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(folder)

    def get(self, identity: bytes) -> Features | None:
        path, cipher = self._entry(identity)
        try:
            sealed = path.read_bytes()
            return decode(cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))[0]
        except (OSError, InvalidTag, ValueError):
            return None

    def put(self, identity: bytes, features: Features) -> None:
        path, cipher = self._entry(identity)
        nonce = os.urandom(_NONCE_BYTES)
        with suppress(OSError):  # a half-written entry fails its tag and is extracted again
            path.write_bytes(nonce + cipher.encrypt(nonce, encode([features]), None))

    def _entry(self, identity: bytes) -> tuple[Path, AESGCM]:
        derived = blake2b(identity).digest()
        return self._folder / derived[:20].hex(), AESGCM(derived[32:])


def _edits(module: str) -> list[tuple[str, int, int]]:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    files = file.parent.rglob("*") if file.name == "__init__.py" else [file]
    kept = sorted(each for each in files if each.is_file() and "__pycache__" not in each.parts)
    return [(each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in kept]
