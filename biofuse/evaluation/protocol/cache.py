"""Keeps extracted features between evaluations.

Each entry is encrypted with a key derived from the recording itself, so the cache tells nothing to anyone
who does not already hold the recordings.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import blake2b
from inspect import isfunction
from itertools import islice
from pathlib import Path
from types import CodeType

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from biofuse.plugin import Features, Modality
from biofuse.plugin.codec import decode, encode
from biofuse.samples import Image, Signal
from biofuse.scoring.trials import Array

_KEPT_SECONDS = 30 * 86_400
_NONCE_BYTES, _RUN_BYTES = 12, 8
#: An option such as "." may name a folder that is far larger than any model's.
_MOST_FILES = 10_000


def content_of(sample: object) -> bytes | None:
    """A digest of a sample's values, or None for a plugin's own type."""
    if not isinstance(sample, Signal | Image):
        return None
    values = np.ascontiguousarray(sample.samples if isinstance(sample, Signal) else sample.colours)
    layout = blake2b(f"{values.dtype}{values.shape}".encode(), digest_size=16).digest()
    return blake2b(values.data, salt=layout).digest()


class FeatureCache:
    """One plugin's entries, which must never outlive the model that made them.

    A change to biofuse, the plugin's code or folder, the options, or a file that an option names starts a
    new, empty cache. A plugin may keep its weights anywhere, though. So before the entries of an earlier run
    are trusted, one of them for each kind of sample is extracted again, and must come out the same.

    A cache that cannot be read or written only costs time.
    """

    def __init__(self, root: Path, plugin: Modality, options: Mapping[str, object], run: str) -> None:
        kinds = type(plugin).__mro__
        packages = {kind.__module__.partition(".")[0] for kind in kinds}
        modules = {"biofuse", *packages} - sys.stdlib_module_names
        files = [*map(_home, sorted(modules)), *_paths_in(options)]
        methods = [_code(each.__code__) for kind in kinds for each in vars(kind).values() if isfunction(each)]
        stamps = list(map(_stamps, files))
        state = repr((type(plugin).__qualname__, plugin.model_id, options, methods, stamps))
        self._folder = root / blake2b(state.encode(), digest_size=12).hexdigest()
        self._run = blake2b(run.encode(), digest_size=_RUN_BYTES).digest()
        #: By the run that wrote an entry, and the kind of sample.
        self._trusted: dict[tuple[bytes, str], bool] = {}
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.utime(self._folder)
            for folder in root.glob("[0-9a-f]" * 24):
                if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(folder)

    def features(self, sample: object, beat_times: Array | None, extract: Callable[[], Features]) -> Features:
        """What `extract` would give for this sample."""
        if (content := content_of(sample)) is None:
            return extract()
        stated = repr([getattr(sample, name, None) for name in ("fs", "channels", "dpi", "sensor")])
        beats = b"" if beat_times is None else beat_times.tobytes()
        derived = blake2b(content + stated.encode() + beats).digest()
        path, cipher = self._folder / derived[:20].hex(), AESGCM(derived[32:])
        entry = _read(path, cipher)
        writer, stored = entry[:_RUN_BYTES], entry[_RUN_BYTES:]
        origin = writer, f"{getattr(sample, 'channels', None)}{beat_times is None}"
        if writer == self._run or self._trusted.get(origin):
            return decode(stored)[0]
        features = extract()
        fresh = encode([features])
        if not (entry and self._trusted.setdefault(origin, fresh == stored)):
            nonce = os.urandom(_NONCE_BYTES)
            with suppress(OSError):  # a half-written entry fails its tag and is extracted again
                path.write_bytes(nonce + cipher.encrypt(nonce, self._run + fresh, None))
        return features


def _read(path: Path, cipher: AESGCM) -> bytes:
    """Empty if the entry is missing or damaged."""
    try:
        sealed = path.read_bytes()
        return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except (OSError, InvalidTag, ValueError):
        return b""


def _home(module: str) -> Path | None:
    """A package's folder or a module's file. A notebook has neither."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return None
    return Path(file).parent if Path(file).stem == "__init__" else Path(file)


def _paths_in(setting: object) -> list[Path]:
    if isinstance(setting, Mapping | list | tuple):
        parts = setting.values() if isinstance(setting, Mapping) else setting
        return [path for part in parts for path in _paths_in(part)]
    return [Path(setting)] if isinstance(setting, str | Path) and os.path.exists(setting) else []  # noqa: PTH110


def _stamps(path: Path | None) -> list[tuple[str, int, int, int]]:
    """Of a file, or of those in a folder. A copy can keep a file's size and date, but not its ctime."""
    if path is None:
        return []
    files = [path, *islice(path.rglob("*"), _MOST_FILES)]
    found = {each: each.stat() for each in files if "__pycache__" not in each.parts and each.is_file()}
    return sorted(
        (file.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in found.items()
    )


def _code(value: object) -> object:
    """What a function does, whichever cell or line it stands in."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, list(map(_code, value.co_consts))
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
