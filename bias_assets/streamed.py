"""Arrays that may be larger than memory. Past a size they lie in a temporary file, and are read a block at a time."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import IO, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from bias_assets.scratch import SCRATCH

IN_MEMORY_BYTES = 2**28
BLOCK_ROWS = 512
Array = NDArray[Any]

_maps: WeakSet[mmap.mmap] = WeakSet()


def blocks(rows: Any) -> Iterator[Any]:
    """Slices of an array, a list or a DataFrame. What one has read from a file leaves memory before the next."""
    for start in range(0, len(rows), BLOCK_ROWS):
        yield rows[start : start + BLOCK_ROWS]
        for mapped in _maps:
            mapped.madvise(mmap.MADV_DONTNEED)


class Spool:
    """Collects rows, and gives them back as an array or as vectors."""

    def __init__(self) -> None:
        self._held: list[Array] = []
        self._file: IO[bytes] | None = None
        self._bytes = 0

    def add(self, rows: Array) -> None:
        self._held.append(rows)
        self._bytes, self._dtype, self._shape = self._bytes + rows.nbytes, rows.dtype, rows.shape[1:]
        if self._bytes > IN_MEMORY_BYTES:
            self._file = self._file or tempfile.TemporaryFile(dir=SCRATCH.get())  # noqa: SIM115
            self._file.writelines(np.ascontiguousarray(part).data for part in self._held)
            self._held.clear()

    def array(self) -> Array:
        if self._file is None:
            return np.concatenate(self._held) if self._held else np.zeros(0, np.float32)
        with self._file as file:
            file.flush()
            _maps.add(mapped := mmap.mmap(file.fileno(), 0))
        return np.frombuffer(mapped, self._dtype).reshape(-1, *self._shape).view(_OnDisk)

    def vectors(self, lengths: Sequence[int]) -> list[Array]:
        flat = np.asarray(self.array())
        return [flat[start:end] for start, end in pairwise([0, *np.cumsum(lengths).tolist()])]


def gather(parts: Iterable[Array]) -> Array:
    """Like np.concatenate."""
    spool = Spool()
    for part in parts:
        spool.add(part)
    return spool.array()


def stack(vectors: Iterable[Array]) -> Array:
    """Like np.stack."""
    return gather(map(np.stack, blocks(list(vectors))))


def mean_row(rows: Array) -> Array:
    return (np.sum([block.sum(axis=0, dtype=float) for block in blocks(rows)], axis=0) / len(rows)).astype(rows.dtype)


class _OnDisk(np.ndarray[Any, Any]):
    """Products and choices of rows go by blocks. Anything else works too, but reads the whole file into memory."""

    def __matmul__(self, other: Any) -> Any:
        return np.concatenate([block @ other for block in blocks(np.asarray(self))])

    def __rmatmul__(self, other: Any) -> Any:
        return sum(weights.T @ block for weights, block in zip(blocks(other.T), blocks(np.asarray(self)), strict=True))

    def __getitem__(self, chosen: Any) -> Any:
        whole = np.asarray(self)
        if not isinstance(chosen, np.ndarray):
            return whole[chosen]
        rows = np.arange(len(whole))[chosen]
        return np.concatenate([whole[:0], *(whole[some] for some in blocks(rows))])
