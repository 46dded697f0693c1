"""Runs a reader in a process of its own, with limits on its time and memory.

One wrong byte can send the HDF5 library into an endless loop, and no library for these formats can be told
how much it may unpack.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.recording import Recording, Track
from biofuse.io.text import decoding

CPU_SECONDS = 5
BYTES_A_SECOND = 5 * limits.MIB
#: How much longer than its processor time a reader may take on a busy machine.
_PATIENCE = 10
#: The reader's memory, in units of the largest file that it may unpack.
_MEMORY = 5


def open_isolated(reader: str, path: Path, *arguments: Any) -> Recording:
    """`reader` names a function as "module:name". All its channels are decoded."""
    seconds = CPU_SECONDS + path.stat().st_size // BYTES_A_SECOND
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((reader, path, arguments, seconds)),
            capture_output=True,
            timeout=_PATIENCE * seconds,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            pass_fds=[int(path.name)] if path.parent == Path("/proc/self/fd") else [],
            check=True,
        )
    except (subprocess.TimeoutExpired, subprocess.CalledProcessError) as error:
        raise ReadError(f"{path} is damaged: reading it did not come to an end. Export it again.") from error
    answer = pickle.loads(child.stdout)
    if isinstance(answer, str):
        raise ReadError(answer)
    return Recording.of(answer)


def _serve() -> None:
    reader, path, arguments, seconds = pickle.load(sys.stdin.buffer)
    opener = pkgutil.resolve_name(reader)
    if sys.platform == "linux":
        import resource

        memory = _MEMORY * limits.unpacked_limit(path)
        for kind, limit in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_DATA, memory)):
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard),) * 2)
    answer: list[Track] | str
    try:
        with decoding(path):
            recording = opener(path, *arguments)
            limits.check_channels(path, len(recording.channels))
            answer = [
                (channel.name, recording.load(slice(0, channel.length), [column])[:, 0], channel.fs)
                for column, channel in enumerate(recording.channels)
            ]
    except ReadError as error:
        answer = str(error)
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
