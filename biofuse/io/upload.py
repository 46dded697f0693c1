"""Samples that arrive as bytes or as an open file."""

import ctypes
import hashlib
import inspect
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeGuard

from biofuse.errors import InputError
from biofuse.io import limits

Upload = bytes | bytearray | memoryview | IO[bytes]

_LABEL = "The upload"
_CLOSE_ON_EXEC = 1
_NAME = re.compile(rf"{limits.UPLOAD_PREFIX}[0-9a-f]{{32}}")


def is_upload(given: object) -> TypeGuard[Upload]:
    """Whether it is a file's content, as bytes or an open file, and not a path or a sample."""
    return isinstance(given, bytes | bytearray | memoryview) or callable(getattr(given, "read", None))


@contextmanager
def as_path(upload: Upload) -> Iterator[Path]:
    """Lend an upload a path without a suffix, for code that reads files.

    On Linux the file exists only in this process's memory, and elsewhere in a private temporary folder. An
    open file is read from where it stands, or from its start if that is its end, and is left open. An
    `InputError` raised in the block says "The upload" in place of the path.
    """
    content = _content(upload)
    with _transient_file(f"{limits.UPLOAD_PREFIX}{hashlib.sha256(content).hexdigest()[:32]}") as path:
        path.write_bytes(content)
        del content
        try:
            yield path
        except InputError as error:
            error.args = (str(error).replace(str(path), _LABEL),)
            raise


def identity_of(path: Path) -> str:
    """What tells one file from another: its real path, or for an upload a digest of its content."""
    resolved = path.resolve()
    digest = _NAME.search(resolved.name)
    return digest[0] if digest else str(resolved)


def _content(upload: Upload) -> bytes | bytearray:
    if isinstance(upload, bytes | bytearray | memoryview):
        limits.check_size(_LABEL, memoryview(upload).nbytes, limits.MAX_UPLOAD_BYTES)
        return upload.tobytes() if isinstance(upload, memoryview) else upload
    if inspect.iscoroutinefunction(upload.read):
        raise InputError("This file must be awaited. Pass the bytes that `await file.read()` gives.")
    content = bytearray()
    try:
        if hasattr(upload, "seekable") and upload.seekable():
            start = upload.tell()
            upload.seek(0, os.SEEK_END)
            end = upload.tell()
            upload.seek(start if start < end else 0)
            limits.check_size(_LABEL, end - upload.tell(), limits.MAX_UPLOAD_BYTES)
        while chunk := upload.read(limits.MIB):
            content += chunk
            limits.check_size(_LABEL, len(content), limits.MAX_UPLOAD_BYTES)
    except InputError:
        raise
    except (TypeError, UnicodeError):
        raise InputError('This file is open as text. Open it in binary mode, with "rb".') from None
    except (OSError, ValueError) as error:
        raise InputError(f"This file is closed, or cannot be read: {error}") from error
    return content


@contextmanager
def _transient_file(name: str) -> Iterator[Path]:
    if sys.platform == "linux":
        # Not `os.memfd_create`, which a Python that was built for old systems lacks, as conda's does.
        descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOSE_ON_EXEC)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        with os.fdopen(descriptor, "rb") as file:
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, name)
