"""The vectors by which a large gallery is searched: their entry for each person, and the scan in memory."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biofuse.gallery.records import StoredTemplate, label
from biofuse.gallery.sql import statements
from biofuse.gallery.sql.schema import VECTORS
from biofuse.gallery.store import BLOCK, Store, report_damage
from biofuse.plugin import Features, Labels
from biofuse.plugin.checked import CheckedModality

Numbers = NDArray[np.int64]
Floats = NDArray[np.float32]

_STORED = np.dtype("<f2")
#: For a template whose plugin is not installed. No model has this id, so it is derived when first needed.
_UNKNOWN = b"[null,[],0]\n"
#: A scan takes as long as reading its bytes, and an encoder's vectors seldom fill all of their dimensions.
#: So a matrix of this many people drops the directions that together hold this share of their variance.
_FEWEST_TO_REDUCE = 4096
_LOST_VARIANCE = 1e-2
#: Whoever would lose more than this share of the average person's variance is kept whole.
_MOST_LOST_BY_ONE = 5e-2
#: Finding the directions costs the cube of the width, which for wider vectors outweighs any scan.
_WIDEST_TO_PACK = 512
#: With more changes than this in a block, reading it again is quicker than patching it.
_PATCHED_AT_MOST = 500
_PAGE = 1024


class EntryHeader(NamedTuple):
    """What entries that share a matrix have in common. `references` is empty if there is no vector."""

    model_id: str | None
    references: Sequence[Sequence[int]]
    width: int


def unit_vectors(modality: CheckedModality, features: Features) -> tuple[Labels, Floats] | None:
    found = modality.call("search_vectors", features)
    if found is None:
        return None
    labels, vectors = found
    lengths = np.sqrt(np.square(vectors, dtype=np.float32).sum(axis=1, keepdims=True))
    return labels, (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


def entry(modality: CheckedModality | None, template: StoredTemplate) -> bytes:
    """A line of JSON that gives the `EntryHeader`, then the vectors."""
    if modality is None:
        return _UNKNOWN
    references = template.references(modality)
    found = [each for features in references if (each := unit_vectors(modality, features)) is not None]
    if len(found) < len(references):
        found = []
    width = found[0][1].shape[1] if found else 0
    header = EntryHeader(modality.plugin.model_id, [labels for labels, _ in found], width)
    vectors = (vectors.astype(_STORED).tobytes() for _, vectors in found)
    return b"".join([json.dumps(header, separators=(",", ":")).encode(), b"\n", *vectors])


class Matrix(NamedTuple):
    """The entries of some people who share a header.

    `vectors` is (vectors of a person, dimensions, people), in the rows of `basis` if there is one.
    """

    header: EntryHeader
    references: tuple[Labels, ...]
    numbers: Numbers
    vectors: Floats
    basis: Floats | None = None

    @classmethod
    def of(cls, line: bytes, bodies: Mapping[int, bytes]) -> "Matrix":
        header = EntryHeader(*json.loads(line))
        shape = (len(bodies), sum(map(len, header.references)), header.width)
        vectors = np.frombuffer(b"".join(bodies.values()), _STORED).reshape(shape).transpose(1, 2, 0)
        references = tuple(map(tuple, header.references))
        numbers = np.array(list(bodies), np.int64)
        return cls(header, references, numbers, vectors.astype(np.float32, order="C"))

    def without(self, numbers: Collection[int]) -> "Matrix":
        return self._only(~np.isin(self.numbers, list(numbers)))

    def reduced(self) -> list["Matrix"]:
        """The same people, most of them in fewer dimensions where that loses next to nothing."""
        if len(self.numbers) < _FEWEST_TO_REDUCE or not self.references:
            return [self]
        variance = self.vectors.var(axis=2).sum(axis=1).mean()
        moments = (self.vectors @ self.vectors.swapaxes(1, 2)).mean(axis=0) / len(self.numbers)
        energies, directions = np.linalg.eigh(moments.astype(np.float64))
        dropped = int((energies.cumsum() < _LOST_VARIANCE * variance).sum())
        if not 0 < dropped < len(energies):
            return [self]
        basis = directions.T.astype(np.float32, order="C")
        lost = np.square(basis[:dropped] @ self.vectors).sum(axis=1).max(axis=0)
        fits = lost < _MOST_LOST_BY_ONE * variance
        smaller = self._replace(vectors=basis[dropped:] @ self.vectors, basis=basis[dropped:])
        return [smaller._only(fits), self._only(~fits)]

    def _only(self, chosen: NDArray[np.bool_]) -> "Matrix":
        if chosen.all():
            return self
        return self._replace(numbers=self.numbers[chosen], vectors=self.vectors.compress(chosen, axis=2))


def joined(matrices: Sequence[Matrix]) -> Matrix:
    numbers = np.concatenate([each.numbers for each in matrices])
    vectors = np.concatenate([each.vectors for each in matrices], axis=2)
    return matrices[0]._replace(numbers=numbers, vectors=vectors)


def packed(pages: Sequence[Matrix]) -> Sequence[Matrix]:
    """Matrices that share a header, laid out for the quickest scan."""
    return pages if pages[0].header.width > _WIDEST_TO_PACK else joined(pages).reduced()


class Index:
    """Kept in blocks that are replaced and never changed, so a change is cheap and a search needs no lock."""

    def __init__(self, store: Store, modality: CheckedModality) -> None:
        self._store = store
        self._modality = modality
        self._blocks = {start: self._read_block(start) for start in store.blocks()}

    def patch(self, start: int, changed: Collection[int]) -> None:
        """Read these people of one block again."""
        if len(changed) > _PATCHED_AT_MOST:
            matrices = self._read_block(start)
        else:
            matrices = [matrix.without(changed) for matrix in self._blocks.get(start, [])]
            for new in self._read((number, number + 1) for number in changed):
                # Only matrices of like size are joined, so a newcomer seldom costs a copy of the block.
                for at, old in reversed(list(enumerate(matrices))):
                    is_alike = old.header == new.header and old.basis is None
                    if is_alike and len(old.numbers) <= 4 * len(new.numbers):
                        new = joined([matrices.pop(at), new])
                matrices.append(new)
        self._blocks = self._blocks | {start: [matrix for matrix in matrices if len(matrix.numbers)]}

    def nearest(self, probe: Features, count: int) -> tuple[list[int], list[Numbers], list[Numbers]]:
        """The closest people, all who were ranked, and those who have no vector to be ranked by.

        A mean over more leads spreads less, so each number of paired leads has a ranking of its own.
        """
        found = unit_vectors(self._modality, probe)
        best: dict[int, _Best] = defaultdict(lambda: _Best(count))
        ranked, unranked = [], []
        for matrices in self._blocks.values():
            for matrix in matrices:
                if found is None or not matrix.references or matrix.header.width != found[1].shape[1]:
                    unranked.append(matrix.numbers)
                    continue
                cosines = self._cosines(matrix, *found)
                for paired, scores in cosines.items():
                    best[paired].offer(matrix.numbers, scores)
                if cosines:
                    ranked.append(matrix.numbers)
        return [number for each in best.values() for number in each.numbers.tolist()], ranked, unranked

    def _cosines(self, matrix: Matrix, labels: Labels, vectors: Floats) -> dict[int, Floats]:
        """By how many vectors paired: the sum of their cosines, for each person's best such pairing."""
        best: dict[int, Floats] = {}
        first, vectors = 0, vectors if matrix.basis is None else vectors @ matrix.basis.T
        for reference in matrix.references:
            for ours, theirs in self._modality.call("search_pairs", labels, reference):
                pairs = zip(ours, theirs, strict=True)
                one, *more = (vectors[own] @ matrix.vectors[first + other] for own, other in pairs)
                total, paired = sum(more, one), len(ours)
                best[paired] = np.maximum(total, best[paired]) if paired in best else total
            first += len(reference)
        return best

    def _read_block(self, start: int) -> list[Matrix]:
        """A page at a time, since its rows are held several times over until they are a matrix."""
        pages: dict[str, list[Matrix]] = defaultdict(list)
        for first in range(start, start + BLOCK, _PAGE):
            for matrix in self._read([(first, min(first + _PAGE, start + BLOCK))]):
                pages[repr(matrix.header)].append(matrix)
        return [matrix for alike in pages.values() for matrix in packed(alike) if len(matrix.numbers)]

    def _read(self, ranges: Iterable[tuple[int, int]]) -> list[Matrix]:
        store, name = self._store, self._modality.name
        with store.database.reading():
            store.refresh()
            cipher = store.keyring.cipher
            rows = [
                row
                for start, stop in ranges
                for row in store.database.rows(statements.ENTRIES, start=start, stop=stop, modality=name)
            ]
        bound = label(VECTORS.name, name)
        entries: dict[bytes, dict[int, bytes]] = defaultdict(dict)
        for number, salt, sealed in rows:
            header, _, body = (cipher(salt).open(sealed, bound) or b"").partition(b"\n")
            entries[header][number] = body
        for header in [header for header in entries if not self._is_current(header)]:
            for number in entries.pop(header):
                if not header:
                    report_damage(number)
                if (person := store.load(number)) is not None and name in person.templates:
                    derived, _, body = entry(self._modality, person.templates[name]).partition(b"\n")
                    entries[derived][number] = body
        return [Matrix.of(*each) for each in entries.items()]

    def _is_current(self, header: bytes) -> bool:
        return bool(header) and EntryHeader(*json.loads(header)).model_id == self._modality.plugin.model_id


class _Best:
    """The highest scores so far. Few later ones pass their lowest, so a million are never sorted."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._floor = -np.inf
        self._scores: Floats = np.empty(0, np.float32)
        self.numbers: Numbers = np.empty(0, np.int64)

    def offer(self, numbers: Numbers, scores: Floats) -> None:
        (passing,) = (scores > self._floor).nonzero()
        if not len(passing):
            return
        scores = np.concatenate([self._scores, scores[passing]])
        numbers = np.concatenate([self.numbers, numbers[passing]])
        if len(scores) > self._count:
            kept = scores.argpartition(-self._count)[-self._count :]
            scores, numbers, self._floor = scores[kept], numbers[kept], float(scores[kept[0]])
        self._scores, self.numbers = scores, numbers
