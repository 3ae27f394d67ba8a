"""The store's vectors in RAM. Nothing here is saved: it is read from the store, and follows it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .database import Database

ROWS_PER_READ = 8192
CODE_WORDS = 4  # Of 64 bits.
SHORTLIST = 1024
SCANNED_WHOLE = 8 * SHORTLIST  # Up to this many vectors, one product serves a batch of queries sooner.


class Pair(NamedTuple):
    query: int
    number: int
    cosine: float


class StoredVectors:
    """Finds the nearest vectors in a table.

    Each vector also has a code: its side of 256 random planes. Two codes differ in proportion to the angle, so a scan
    of the codes, a 24th of the bytes, shortlists the vectors whose cosines are worth computing.
    """

    def __init__(self, db: Database, table: str) -> None:
        self.db = db
        self.table = table
        self.numbers: list[int] = []
        self.vectors = torch.zeros(0, 0, dtype=torch.float16)
        self.codes = np.zeros((CODE_WORDS, 0), np.uint64)

    def nearest(self, queries: Tensor, min_cosine: float, count: int) -> list[Pair]:
        """Up to `count` pairs of a query and a row of the table, nearest first. Some rows may have been removed."""
        self._read_new_rows()
        if not self.numbers:
            return []
        found = []
        for query, code in enumerate(_codes(queries).T):
            places = self._shortlist(code, max(SHORTLIST, count))
            cosines = (self.vectors.index_select(0, torch.from_numpy(places)).float() @ queries[query]).numpy()
            is_near = cosines >= min_cosine
            found.append((np.full(is_near.sum(), query), places[is_near], cosines[is_near].clip(max=1)))
        columns = [np.concatenate(parts) for parts in zip(*found, strict=True)]
        best = np.argsort(-columns[-1], kind="stable")[:count]
        rows = zip(*(column[best].tolist() for column in columns), strict=True)
        return [Pair(query, self.numbers[place], cosine) for query, place, cosine in rows]

    def nearest_to_each(self, queries: Tensor, count: int) -> list[list[Pair]]:
        """For each query, its `count` nearest rows, as in `nearest`."""
        self._read_new_rows()
        size = len(self.numbers)
        if not 0 < size <= SCANNED_WHOLE:
            found = [self.nearest(query[None], -1, count) for query in queries]
            return [[pair._replace(query=query) for pair in pairs] for query, pairs in enumerate(found)]
        best = (queries @ self.vectors[:size].float().T).clamp(max=1).topk(min(count, size))
        return [
            [Pair(query, self.numbers[place], cosine) for place, cosine in zip(places, cosines, strict=True)]
            for query, (places, cosines) in enumerate(zip(best.indices.tolist(), best.values.tolist(), strict=True))
        ]

    def _shortlist(self, code: np.ndarray, size: int) -> np.ndarray:
        distances = np.zeros(len(self.numbers), np.int16)
        for words, word in zip(self.codes, code, strict=True):
            distances += np.bitwise_count(words[: len(distances)] ^ word)
        step = 1 + len(distances) // (16 * size)  # A sample places the cut well enough.
        limit = np.searchsorted(np.bincount(distances[::step]).cumsum(), size // step)
        return np.flatnonzero(distances <= limit)

    def _read_new_rows(self) -> None:
        query = f"SELECT number, vector FROM {self.table} WHERE number > ? ORDER BY number LIMIT {ROWS_PER_READ}"
        while rows := self.db.rows(query, self.numbers[-1] if self.numbers else 0):
            data = bytearray().join(row["vector"] for row in rows)
            new = torch.frombuffer(data, dtype=torch.float16).view(len(rows), -1)
            start = len(self.numbers)
            end = start + len(rows)
            if end > len(self.vectors):
                self._grow(2 * end, new.shape[1])  # With room to spare, so that an added verdict costs one row.
            self.vectors[start:end] = new
            self.codes[:, start:end] = _codes(new)
            self.numbers += [row["number"] for row in rows]

    def _grow(self, size: int, width: int) -> None:
        used = len(self.numbers)
        vectors = torch.empty(size, width, dtype=torch.float16)
        vectors[:used] = self.vectors[:used].reshape(used, width)
        self.vectors = vectors
        self.codes = np.pad(self.codes[:, :used], [(0, 0), (0, size - used)])


def as_bytes(vector: Tensor) -> bytes:
    return vector.half().numpy().tobytes()


def _codes(vectors: Tensor) -> np.ndarray:
    """(words, vectors)"""
    sides = (vectors.float() @ _planes(vectors.shape[1]) > 0).numpy()
    return np.packbits(sides, axis=1).view(np.uint64).T


@cache
def _planes(width: int) -> Tensor:
    return torch.randn(width, 64 * CODE_WORDS, generator=torch.Generator().manual_seed(0))
