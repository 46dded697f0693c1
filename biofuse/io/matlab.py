"""The numeric and text variables of a MATLAB file.

Versions 5 to 7 are parsed here, because one wrong byte in such a file can crash SciPy's reader and the
process with it.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biofuse.errors import ReadError
from biofuse.io import limits
from biofuse.io.labels import meaning, names_rate
from biofuse.io.recording import Recording, Track
from biofuse.io.tables.columns import array_columns, tracks_of

Variable = tuple[str, np.ndarray]

_HEADER = 128
_TAG = 8
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_TYPES |= {17: "u2", 18: "u4"}  # UTF-16 and UTF-32
_CELL, _STRUCT, _CHAR, _NUMERIC = 1, 2, 4, range(6, 16)
_COMPLEX_OR_LOGICAL = 0xA00
_MAX_TEXT = 1 << 16


def open_mat(path: Path, fs: float | None) -> Recording:
    """The longest numeric variables, or those as long as one called ECG, at the rate in one called `fs`."""
    variables = _variables(path)
    numeric = [
        (name, value) for name, value in variables if value.dtype.kind in "iuf" and value.squeeze().ndim <= 2
    ]
    rates = {float(value.item()) for name, value in numeric if value.size == 1 and names_rate(name)}
    arrays = [(name, value) for name, value in numeric if value.size > 1]
    if not arrays:
        raise ReadError(f"{path} holds no vector or matrix of real numbers.")
    if len(rates) > 1 and not fs:
        raise ReadError(f"{path} states several sampling rates. Give the right one with `fs`.")
    _, length, best = max((meaning(name).kind == "ecg", max(value.shape), name) for name, value in arrays)
    labels = [value.tolist() for _, value in variables if value.dtype.kind == "U" and value.ndim == 1]
    stated = rates.pop() if rates else None

    def tracks(chosen: list[Variable]) -> list[Track]:
        columns = [column for name, value in chosen for column in array_columns(path, value, name, labels)]
        return tracks_of(path, columns, stated, fs)

    takes = [(name, value) for name, value in arrays if _is_alike(name, best, max(value.shape) / length)]
    if all(max(value.shape) == length for _, value in takes):
        return Recording.of(tracks([(name, value) for name, value in arrays if max(value.shape) == length]))
    limits.check_channels(path, len(takes))
    clocks = {max(value.shape): [(name, value)] for name, value in arrays if meaning(name).kind == "time"}
    repeats = len(dict(takes)) < len(takes)
    found = []
    for take, (name, value) in enumerate(takes, start=1):
        for track in tracks([*clocks.get(max(value.shape), []), (name, value)]):
            found.append(track._replace(name=(track.name or name) + f" ({take})" * repeats, take=take))
    return Recording.of(found)


def _is_alike(name: str, best: str, share: float) -> bool:
    """Whether a variable is a recording like the best: of its cell or struct array, numbered, or an ECG."""
    is_an_ecg = meaning(name).kind == "ecg" and not meaning(name).processed and share > 0.1
    return is_an_ecg or re.sub(r"\d", "", name) == re.sub(r"\d", "", best)


def _variables(path: Path) -> list[Variable]:
    """Real arrays and lists of strings, by name. A struct's fields count as variables."""
    limits.check_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
    with path.open("rb") as file:
        if file.read(_HEADER).endswith((b"\0\2IM", b"\2\0MI")):
            return _hdf5_variables(path)
    data = path.read_bytes()
    if 0 in data[:4]:
        from scipy.io import loadmat

        with path.open("rb") as file:  # version 4, which SciPy reads in Python
            return [item for item in loadmat(file).items() if isinstance(item[1], np.ndarray)]
    order = {b"IM": "<", b"MI": ">"}.get(data[_HEADER - 2 : _HEADER])
    if order is None:
        raise ReadError(f"{path} does not start with a MATLAB header. Check that its suffix is right.")
    parser = _Parser(path, order)
    return [each for part in parser.elements(memoryview(data)[_HEADER:]) for each in parser.variables(*part)]


def _hdf5_variables(path: Path) -> list[Variable]:
    """Version 7.3 stores each array transposed, text as code points, and a cell as references into #refs#."""
    from biofuse.io.hdf5 import attribute, datasets

    def within(item: Any, name: str) -> list[Variable]:
        """Each array counts once, so references cannot loop. One that has no name was never checked."""
        if not hasattr(item, "dtype"):
            fields = [each for each in found if each.name.startswith(f"{item.name}/")]
            return [variable for each in fields for variable in within(each, each.name.rpartition("/")[2])]
        kind = attribute(item, "MATLAB_class")
        if not unread.pop(item, False) or "MATLAB_empty" in item.attrs or kind == "logical":
            return []
        if item.dtype.kind == "O" and kind in ("cell", ""):  # a struct array's field has no class
            limits.check_parts(path, item.size)
            return _joined(name, [each for at in item[()].ravel() for each in within(item.file[at], name)])
        if item.dtype.kind not in "iuf" or (kind == "char" and item.size > _MAX_TEXT):
            return []
        values = np.asarray(item[()]).T
        return [(name, np.array(["".join(map(chr, row)) for row in values]) if kind == "char" else values)]

    with datasets(path) as found:
        unread = dict.fromkeys(found, True)
        named = [item for item in found if not item.name.startswith("/#")]
        return [variable for item in named for variable in within(item, item.name.rpartition("/")[2])]


def _joined(name: str, cells: list[Variable]) -> list[Variable]:
    """A cell array of strings is one list of labels."""
    texts = [text for _, value in cells if value.dtype.kind == "U" for text in value.tolist()]
    return [(name, np.array(texts, "U64"))] if len(texts) == len(cells) else cells


class _Parser:
    def __init__(self, path: Path, order: str) -> None:
        self.path, self.order = path, order
        self.tag = struct.Struct(f"{order}II")
        self.unpacked = self.count = 0

    def elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        at = 0
        while at + _TAG <= len(data):
            self.count += 1
            limits.check_parts(self.path, self.count)
            kind, size = self.tag.unpack_from(data, at)
            if kind >> 16:  # up to four bytes share the tag
                yield kind & 0xFFFF, data[at + 4 : at + _TAG][: kind >> 16]
                at += _TAG
                continue
            limits.check_complete(self.path, len(data) - at - _TAG, size)
            yield kind, data[at + _TAG : at + _TAG + size]
            at += _TAG + size + (0 if kind == _COMPRESSED else -size % _TAG)

    def variables(self, kind: int, body: memoryview, field: str = "") -> Iterator[Variable]:
        if kind == _COMPRESSED:
            kind, body = self._unpack(body)
        parts = list(self.elements(body)) if kind == _MATRIX else []
        if len(parts) < 4:
            return
        flags = int(self._numbers(*parts[0])[0])
        group = flags & 0xFF
        if group not in (_CELL, _STRUCT, _CHAR, *_NUMERIC) or flags & _COMPLEX_OR_LOGICAL:
            return
        shape = self._numbers(*parts[1]).tolist()
        name = field or bytes(parts[2][1]).decode("latin-1")
        if not name:
            return  # MATLAB's own workspace
        if group == _STRUCT:
            fields = np.frombuffer(parts[4][1], f"S{self._numbers(*parts[3])[0]}").tolist()
            for index, part in enumerate(parts[5:]):
                yield from self.variables(*part, fields[index % len(fields)].decode("latin-1"))
        elif group == _CELL:
            yield from _joined(name, [each for part in parts[3:] for each in self.variables(*part, name)])
        elif group in _NUMERIC:
            yield name, self._numbers(*parts[3]).reshape(shape, order="F")
        elif 0 < len(parts[3][1]) <= _MAX_TEXT:
            yield name, self._rows_of_text(*parts[3], rows=min(max(shape[0], 1), _MAX_TEXT))

    def _unpack(self, body: memoryview) -> tuple[int, memoryview]:
        """Judged by the size it declares, and never unpacked beyond that."""
        stream = zlib.decompressobj()
        kind, size = self.tag.unpack(stream.decompress(body, _TAG))
        self.unpacked += size
        limits.check_size(self.path, self.unpacked, limits.unpacked_limit(self.path))
        data = stream.decompress(stream.unconsumed_tail, size + 1)
        if not stream.eof:
            raise ValueError("a compressed variable is damaged.")
        return kind, memoryview(data)

    def _numbers(self, kind: int, body: memoryview) -> np.ndarray:
        stored = np.frombuffer(body, self.order + _TYPES[kind])
        return stored.astype(_TYPES[kind], copy=False)

    def _rows_of_text(self, kind: int, body: memoryview, rows: int) -> NDArray[np.str_]:
        points = None if kind == _UTF8 else self._numbers(kind, body).tolist()
        text = bytes(body).decode("utf-8", "replace") if points is None else "".join(map(chr, points))
        return np.array([text[row::rows] for row in range(min(rows, len(text)))])
